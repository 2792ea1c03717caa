"""The toys behind the p-values of shifts: how many to throw, and what is kept of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtri, ndtr

from sheltie.errors import InputError
from sheltie.inference.fit.best_fit import BestFit, FitStatistic
from sheltie.inference.hypothesis import FREE, Hypothesis
from sheltie.inference.methods import Asymptotic, Toys, require_method
from sheltie.inference.notes import notes_on_toys
from sheltie.inference.profile import TIE
from sheltie.inference.shifts.algebra import Shift
from sheltie.inference.toys.pool import Progress
from sheltie.inference.toys.tally import Tally
from sheltie.model import Array, Model
from sheltie.results.shifts.parts import Histogram, Scatter
from sheltie.results.tails import ToyTail

N_TOYS = 2000  # they give a p-value of 0.05 to 10%
N_HISTOGRAM_BINS, HISTOGRAM_TAIL = 30, 1e-3  # it reaches a fifth beyond the χ² of that p-value
N_SCATTERED, MOST_PLOTTED = 200, 3  # toys and parameters; more would crowd the plot
LEAST_PLOTTED = 0.01  # of the widest shift, each over its error; a narrower one would not show
SLACK = 1.1  # a precision within this factor of that wanted earns no note
BLINDED = (
    "The model is blinded, so only what is expected is given: the widths and errors that fits to "
    "all of the real data will have."
)


class Calibration:
    """What toys say of the `observed` values of a `statistic`, if `method` asks for any.

    They are thrown at the `truth`: enough for the precision wanted if p is near `rough_p`.
    """

    def __init__(
        self,
        truth: BestFit,
        statistic: FitStatistic,
        observed: Sequence[float],
        method: Asymptotic | Toys,
        rough_p: float,
        progress: Progress | None,
        hypothesis: Hypothesis = FREE,
    ) -> None:
        self.tails: list[ToyTail | None] = [None] * len(observed)
        self.notes: list[str] = []
        self._first: Tally | None = None
        if isinstance(method, Asymptotic):
            return
        ties = [value - TIE * abs(value) for value in observed]  # the fits' noise grows with χ²
        n_toys = _number_of_toys(method, rough_p)
        tails, seed = truth.tails(statistic, ties, method, n_toys, progress, hypothesis)
        found = [own.plain(seed) for own in tails]
        if truth.likelihood.model.blinded:
            found = [replace(tail, p=None, p_error=None) for tail in found]
        self.tails, self._first = list(found), tails[0].tally
        self.notes = _notes_on_tail(method, found[-1])

    def sigma(self, n_parameters: int) -> list[float | None]:
        """Half the range of the central 68% of each parameter's shifts, if there were toys.

        A standard deviation would be spoilt by one toy in which μ runs off below the floor.
        """
        if self._first is None:
            return [None] * n_parameters
        low, high = np.quantile(self._first.details, ndtr([-1, 1]), axis=0)
        return ((high - low) / 2).tolist()

    def histogram(self, ndof: int) -> Histogram | None:
        """Of the first test, over a range that suits a χ² with `ndof` degrees of freedom."""
        if self._first is None:
            return None
        edges = np.linspace(0, 1.2 * chdtri(max(ndof, 1), HISTOGRAM_TAIL), N_HISTOGRAM_BINS + 1)
        return Histogram(tuple(edges.tolist()), tuple(self._first.histogram(edges)[0].tolist()))

    def scatter(self, shift: Shift, errors: Array, first: Iterable[str | None]) -> Scatter:
        """For plots: the parameters in `first`, then those that move most for their `errors`."""
        ratio, is_first = shift.sigma / errors, np.isin(shift.names, list(map(str, first)))
        order = np.lexsort((-ratio, ~is_first))
        chosen = order[ratio[order] > LEAST_PLOTTED * ratio.max()][:MOST_PLOTTED]
        shifts = self._first.details[:N_SCATTERED, chosen].tolist() if self._first else []
        return Scatter(
            tuple(shift.names[k] for k in chosen),
            tuple(map(tuple, shift.covariance[np.ix_(chosen, chosen)].tolist())),
            tuple(map(tuple, shifts)),
        )


def check_method(method: Asymptotic | Toys) -> None:
    """Raise InputError unless `method` suits a test of shifts."""
    require_method(method)
    if method.ensemble != "frequentist":
        raise InputError("shifts need frequentist toys: the constraints must fluctuate like data")
    if method.statistic is not None:
        raise InputError(f"shifts have their own statistic, and cannot use '{method.statistic}'")


def unless_blinded(model: Model, values: Sequence[float] | Array) -> list[Any]:
    """Observed `values` as a result may show them: as None if the model is blinded."""
    return [None] * len(values) if model.blinded else np.asarray(values).tolist()


def toy_settings(method: Asymptotic | Toys) -> dict[str, Any]:
    """What decides the number of toys."""
    if isinstance(method, Asymptotic):
        return {}
    if method.precision:
        return {"precision": method.precision, "max_toys": method.max_toys}
    return {"n_toys": _number_of_toys(method, 1.0)}


def _notes_on_tail(method: Toys, tail: ToyTail) -> list[str]:
    """Notes on failed fits, and on a p-value that the toys did not pin down."""
    notes = notes_on_toys(tail.n_toys, tail.n_failed)
    if tail.p == 0:
        notes.append(
            f"None of {tail.n_toys:,} toys reached the data, so p is below "
            f"{tail.bound:.2g} at 95% confidence."
        )
    elif tail.p and tail.p_error and tail.p_error > SLACK * tail.p * (method.precision or math.inf):
        notes.append(
            f"{tail.n_toys:,} toys gave p a precision of {tail.p_error / tail.p:.2g}, not the "
            f"{method.precision:g} wanted. Ask for a larger number of toys to go on."
        )
    return notes


def notes_on_cautions(cautions: Iterable[str]) -> list[str]:
    """One note with all reasons to doubt the asymptotic p-value."""
    reasons = "; ".join(cautions)
    return [f"The χ² law may not hold, so rely on toys: {reasons}."] if reasons else []


def _number_of_toys(method: Toys, rough_p: float) -> int:
    if method.n_toys:
        return method.n_toys
    if not method.precision:
        return min(N_TOYS, method.max_toys or N_TOYS)
    needed = (1 - rough_p) / max(rough_p, 1e-12) / method.precision**2
    return min(max(math.ceil(needed), N_TOYS), method.toy_budget(method.precision))
