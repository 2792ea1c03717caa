"""A model under one statistic and ensemble: what asymptotics and toys both start from."""

import copy
from functools import cached_property

import numpy as np

from sheltie.engine import Likelihood
from sheltie.engine.likelihood import NO_YIELD
from sheltie.errors import ComputationError, InputError, NoSignalError
from sheltie.inference.ensemble import Ensemble, Source
from sheltie.inference.methods import Method, StatisticName, require_method
from sheltie.inference.restarts import PILOT_TOYS, Restarts, needed_restarts
from sheltie.inference.statistics import Profile, Statistic
from sheltie.model import Array, Model
from sheltie.model.model import require_model

NO_BACKGROUND = 1e-11  # events; the deviance does not tell less from none
ABSURD = 1000  # times the expected events
HOPELESS = 10  # a deviance per bin


class Analysis:
    """The fits to the data, and the hypotheses and Asimov sets that follow from them."""

    def __init__(self, model: Model, method: Method, *, is_discovery: bool = False) -> None:
        require_method(method)
        require_signal(model)
        self.model, self.is_discovery = model, is_discovery
        self.likelihood = Likelihood(model)
        self.statistic = Statistic(self.likelihood, _statistic_for(method, is_discovery))
        self.ensemble = Ensemble(self.likelihood, method.ensemble)
        self.data = Profile(self.statistic, self.likelihood.observed, "the data")
        self._asimov: dict[float, Profile] = {}
        if not np.any(self.signal):
            raise NoSignalError(f"'{model.poi}' scales no yield, so there is no signal to test")

    @property
    def settings(self) -> dict[str, object]:
        return {
            "poi": self.model.poi,
            "statistic": self.statistic.name,
            "ensemble": self.ensemble.name,
        }

    @cached_property
    def signal(self) -> Array:
        """What μ = 1 adds to each bin, at nominal."""
        without, with_signal = self.likelihood.yields(self.statistic.nominal_points(np.arange(2.0)))
        signal = (with_signal - without) * self.likelihood.tables.exposure
        return np.where(np.abs(signal) > NO_YIELD, signal, 0)

    @cached_property
    def has_no_background(self) -> Array:
        """For each bin, whether it is in use and the background's fit to data leaves it empty."""
        yields = self.likelihood.yields(self.data.at([0.0]).points[0])
        return (yields < NO_BACKGROUND) & (self.likelihood.tables.exposure > 0)

    @cached_property
    def rejects_background(self) -> bool:
        """Whether the background alone fits the data so badly that its fit means little."""
        return bool(self.data.at([0.0]).deviance[0] > HOPELESS * self.likelihood.n_bins + 100)

    def bare_bins(self, mu: float) -> Array:
        """Whether each bin has signal, and no background even in a fit to that signal's events."""
        is_bare = self.has_no_background & (self.signal > 0)
        if is_bare.any():
            is_bare &= self.likelihood.yields(self.asimov(mu).at([0.0]).points[0]) < NO_BACKGROUND
        return is_bare

    def restarts(self, mu: float) -> Restarts:
        """The further starts that toys need, found from pilot toys that are always the same."""
        if self.statistic.name == "lep":
            return Restarts.none()
        points, rng = self.hypotheses([0.0, mu]), np.random.default_rng(0)
        data = np.vstack([self.ensemble.draw(Source(p), PILOT_TOYS, rng).data for p in points])
        self._require_plausible(data, points[1])
        return needed_restarts(self.statistic.fitter, data, points, self.statistic.poi)

    def _require_plausible(self, toys: Array, point: Array) -> None:
        """Many large variations on one sample multiply, into toys that no fit can follow."""
        n_bins = self.likelihood.n_bins
        expected = self.ensemble.asimov(point)[:n_bins]
        typical = np.quantile(toys[:, :n_bins], 0.75, axis=0)
        if typical[b := int(np.argmax(typical / (expected + 10)))] > ABSURD * (expected[b] + 10):
            raise ComputationError(
                f"drawn together, the priors give a quarter of the toys over {typical[b]:.0e} "
                f"events in {self.model.bin_label(b)}, where {expected[b]:.2g} are expected; "
                "use the frequentist ensemble"
            )

    def in_valley(self, point: Array) -> Analysis:
        """This analysis as it would be if all fits to the data stayed near the minimum `point`."""
        other = copy.copy(self)
        other.data, other._asimov = Profile(self.statistic, self.data.data, "the data", point), {}
        return other

    def hypotheses(self, mus: Array | list[float]) -> Array:
        """The point at which toys are thrown, for each of `mus`."""
        return self.ensemble.hypotheses(self.data.at(mus).points)

    def distances(self, mu: float, points: Array) -> Array:
        """How many standard deviations lie between the toys of `mu` and those of `points`."""
        own = self.hypotheses([mu])
        deviance = self.likelihood.deviance(self.ensemble.asimov(own[0]), np.vstack([own, points]))
        return np.sqrt(np.maximum(deviance[1:] - deviance[0], 0))

    def asimov(self, mu: float) -> Profile:
        """The fits to the Asimov set of the hypothesis `mu`."""
        if mu not in self._asimov:
            data = self.ensemble.asimov(self.hypotheses([mu])[0])
            self._asimov[mu] = Profile(self.statistic, data, f"the Asimov set of μ = {mu:g}")
        return self._asimov[mu]


def require_signal(model: Model) -> None:
    """Raise InputError unless `model` has a parameter of interest."""
    require_model(model)
    if model.poi is None:
        raise InputError(
            "the model has no signal: add one with a patch, or name the parameter of interest"
        )


def _statistic_for(method: Method, is_discovery: bool) -> StatisticName:
    name = method.statistic or ("q0" if is_discovery else "qtilde")
    if name == "q0" and not is_discovery:
        raise InputError("q0 tests the background alone, so it gives a significance and no CLs")
    if name in ("qtilde", "q") and is_discovery:
        raise InputError(f"{name} tests a signal; for a significance use q0, tevatron or lep")
    return name
