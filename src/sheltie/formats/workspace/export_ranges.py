"""Ends for open ranges, since JSON has no infinity and pyhf's own default ranges can bind.

They lie beyond the reach of any fit, but no further: Minuit loses its way in a huge range.
"""

import math
from collections import defaultdict

import numpy as np

from sheltie.model import Gaussian, Model, NormFactor, Parameter, Poisson, ShapeFactor
from sheltie.model.nominal import nominal_yields

SIGMAS = 30.0  # of a constraint; no fit pulls so far
MARGIN = 10.0  # on the value at which a free factor alone would explain the data
UNKNOWN_REACH = 1e6  # of a factor that scales no yield at the start


class FiniteRanges:
    """The ranges of one model's parameters, as pyhf needs them."""

    def __init__(self, model: Model) -> None:
        self._poi = model.poi
        # For each free factor, the events in its bins and the yields that it scales.
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for channel in model.channels:
            for entry in nominal_yields(model, channel):
                pairs = np.transpose([channel.data * (entry.yields != 0), abs(entry.yields)])
                for modifier in entry.sample.modifiers:
                    if isinstance(modifier, NormFactor):
                        self._sums[modifier.name] += pairs.sum(axis=0)
                    elif isinstance(modifier, ShapeFactor):
                        for b, pair in enumerate(pairs):
                            self._sums[f"{modifier.name}[{b}]"] += pair

    def start_and_range(self, parameter: Parameter) -> tuple[float, list[float]]:
        """The range holds the start. That of μ begins at 0, since pyhf takes q̃'s bound from it."""
        init, (low, high) = float(parameter.init), parameter.bounds
        if parameter.name == self._poi:
            init, low, high = max(init, 0.0), 0.0, max(high, 10.0)
        centre, reach = self._centre_and_reach(parameter)
        low = float(low) if math.isfinite(low) else centre - reach
        high = float(high) if math.isfinite(high) else centre + reach
        return init, [min(low, init), max(high, init)]

    def _centre_and_reach(self, parameter: Parameter) -> tuple[float, float]:
        match parameter.constraint:
            case Gaussian(centre, sigma):
                return centre, SIGMAS * sigma
            case Poisson(count, tau):
                return count / tau, (SIGMAS * math.sqrt(count) + SIGMAS**2 / 2) / tau
        events, yields = self._sums[parameter.name].tolist()
        start = 1.0 if parameter.name == self._poi else abs(parameter.init)
        if not start * yields:
            return 0.0, UNKNOWN_REACH
        # A factor has no reason to predict many more events than there are.
        reach = MARGIN * start * max(1.0, (events + MARGIN) / yields)
        return 0.0, 10.0 ** math.ceil(math.log10(reach))
