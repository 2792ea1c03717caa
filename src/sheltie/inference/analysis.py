"""A model with a signal, under one ensemble: its fits to data, and what follows from them."""

import copy
import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from sheltie.engine import Fits, Fitter, Likelihood
from sheltie.engine.likelihood import NO_YIELD
from sheltie.errors import InputError, NoSignalError
from sheltie.inference.ensemble import Ensemble, EnsembleName
from sheltie.inference.hypothesis import Hypothesis
from sheltie.inference.profile import Profile, Starts
from sheltie.inference.restarts import Restarts
from sheltie.model import Array, Model
from sheltie.model.model import require_model

NO_BACKGROUND = 1e-11  # events; the deviance does not tell less from none
HOPELESS = 10  # a deviance per bin that no fluctuation explains


class Analysis:
    """The `data`'s profile, and the true points and Asimov sets at each value μ of the `poi`."""

    def __init__(self, model: Model, ensemble: EnsembleName) -> None:
        require_signal(model)
        self.model, self.poi = model, model.index(str(model.poi))
        self.likelihood = Likelihood(model)
        self.fitter = Fitter(self.likelihood, (-math.inf, math.inf))
        self.ensemble = Ensemble(self.likelihood, ensemble)
        self.data = Profile(self.fitter, self.likelihood.observed)
        self._asimov: dict[float, Profile] = {}
        if not np.any(self.signal):
            raise NoSignalError(f"'{model.poi}' scales no yield, so there is no signal to test")

    def at(self, mu: float) -> Hypothesis:
        return Hypothesis.of({self.poi: mu})

    def fits(self, mus: Iterable[float]) -> Fits:
        """The fits to the data at `mus`."""
        return self.data.fit_each([self.at(mu) for mu in mus])

    def truths(self, mus: Iterable[float]) -> Array:
        """The point at which toys are thrown, for each of `mus`."""
        return self.ensemble.truths(self.fits(mus).points)

    def asimov(self, mu: float) -> Profile:
        """The profile of the Asimov set of `mu`."""
        if mu not in self._asimov:
            data = self.ensemble.asimov(self.truths([mu])[0])
            self._asimov[mu] = Profile(self.fitter, data, f"the Asimov set of μ = {mu:g}")
        return self._asimov[mu]

    def near_minimum(self, point: Array) -> Analysis:
        """This analysis as it would be if all fits to the data only descended from `point`."""
        other = copy.copy(self)
        other.data = Profile(
            self.fitter, self.data.data, starts=Starts(point), restarts=Restarts.none()
        )
        other._asimov = {}
        return other

    @cached_property
    def signal(self) -> Array:
        """What μ = 1 adds to each bin, at nominal."""
        points = np.array([self.at(mu).imposed_on(self.likelihood.nominal) for mu in (0, 1)])
        without, with_signal = self.likelihood.yields(points)
        signal = (with_signal - without) * self.likelihood.tables.exposure
        return np.where(np.abs(signal) > NO_YIELD, signal, 0)

    @cached_property
    def has_no_background(self) -> Array:
        """For each bin, whether it is in use and the background's fit to data leaves it empty."""
        yields = self.likelihood.yields(self.fits([0]).points[0])
        return (yields < NO_BACKGROUND) & (self.likelihood.tables.exposure > 0)

    def bins_without_background(self, mu: float) -> Array:
        """The bins that have signal, and no background even in a fit to that signal's events."""
        bins = np.flatnonzero(self.has_no_background & (self.signal > 0))
        if not bins.size:
            return bins
        yields = self.likelihood.yields(self.asimov(mu).fit(self.at(0)).points[0])
        return bins[yields[bins] < NO_BACKGROUND]

    @cached_property
    def rejects_background(self) -> bool:
        """Whether the background alone fits the data so badly that its fit means little."""
        return bool(self.fits([0]).deviance[0] > HOPELESS * (self.likelihood.n_bins + 10))


def require_signal(model: Model) -> None:
    """Raise InputError unless `model` has a parameter of interest."""
    require_model(model)
    if model.poi is None:
        raise InputError(
            "the model has no signal: add one with a patch, or name the parameter of interest"
        )
