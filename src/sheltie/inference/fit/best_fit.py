"""The fit to the data with every parameter free, and μ of either sign."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sheltie.engine import Fitter, Likelihood
from sheltie.inference.ensemble import Ensemble
from sheltie.inference.fit.floors import floored_bins
from sheltie.inference.hypothesis import FREE, Hypothesis
from sheltie.inference.methods import Toys
from sheltie.inference.notes import notes_on_point
from sheltie.inference.profile import Profile, Starts
from sheltie.inference.statistics import Statistic
from sheltie.inference.toys.blocks import Mixture, Test
from sheltie.inference.toys.pool import Pool, Progress
from sheltie.inference.toys.tails import Tails
from sheltie.model import Array, Model
from sheltie.model.model import require_model

ROUND_SHARE = 1 / 16  # of the toys before it; a long run then has few rounds, and can reuse most
NO_SIGNAL = 1e-40  # events per unit of μ; small enough for a signal in any unit


class FitStatistic(Statistic):
    """A statistic whose toys are plain ones, thrown at one fit."""

    least_round: ClassVar[int] = 1000  # toys; with fewer, setting up each block's fits would show
    # With μ free below zero, a fit may follow a flat valley for ever. A note counts such toys.
    most_failed = 1.0


@dataclass(frozen=True, eq=False)
class BestFit:
    """A minimum of the deviance on the data, and the `fitter` that serves further fits."""

    fitter: Fitter
    point: Array
    deviance: float

    @property
    def likelihood(self) -> Likelihood:
        return self.fitter.likelihood

    def tails(
        self,
        statistic: FitStatistic,
        observed: Sequence[float],
        method: Toys,
        n_toys: int,
        progress: Progress | None,
        hypothesis: Hypothesis = FREE,
    ) -> tuple[list[Tails], int]:
        """The tails of `statistic` from plain frequentist toys at this fit, and their seed.

        The rounds do not depend on `n_toys`, so a saved run that is asked for more reuses them.
        """
        tests = [
            Test(hypothesis, self.point[None], value, Starts(self.point)) for value in observed
        ]
        ensemble = Ensemble(self.likelihood, "frequentist")
        pool = Pool(statistic, self.fitter, ensemble, tests[0], method, progress)
        while (n_left := n_toys - pool.n_planned) > 0:
            size = max(statistic.least_round, int(ROUND_SHARE * pool.n_planned))
            pool.add(Mixture.plain(self.point[None]), min(size, n_left))
        return pool.tails({0: tests})[0], pool.work.seed

    @property
    def notes(self) -> list[str]:
        """The model's notes, and those on blinding, negative yields and ranges."""
        likelihood, model = self.likelihood, self.likelihood.model
        mu = 0.0 if likelihood.poi is None else self.point[likelihood.poi]
        notes = [*model.notes, *notes_on_point(self.fitter, self.point[None], mu)]
        if model.blinded and not model.stand_ins:
            notes.append(
                "The model is blinded: this is a fit to its Asimov data. Its errors are those to "
                "be expected once the real data are fitted, and not those of a prediction."
            )
        if _flat_range_of_mu(likelihood, self.point) is not None:
            notes.append(
                f"No bin with signal has events, so every lower value of '{model.poi}' fits as "
                "well as the one given, at which their yields reach zero."
            )
        return notes


def free_fitter(model: Model, *, keep_fixed: bool = False) -> Fitter:
    """A fitter of `model` that leaves μ, if there is one, without bounds."""
    require_model(model)
    return Fitter(Likelihood(model, keep_fixed=keep_fixed), (-math.inf, math.inf))


def best_fit(model: Model, label: str = "the data") -> BestFit:
    """Descend from the nominal values, with restarts. `label` names the data if that fails."""
    fitter = free_fitter(model)
    return best_fit_from(fitter, fitter.likelihood.nominal, label)


def best_fit_from(
    fitter: Fitter, start: Array, label: str = "the data", hypothesis: Hypothesis = FREE
) -> BestFit:
    """Like `best_fit`, from another `start` and under any `hypothesis`."""
    likelihood = fitter.likelihood
    fit = Profile(fitter, likelihood.observed, label, starts=Starts(start)).fit(hypothesis)
    point = fit.points[0]
    if (
        likelihood.poi not in hypothesis.values
        and (rise := _flat_range_of_mu(likelihood, point)) is not None
    ):
        point[likelihood.poi] += rise
    return BestFit(fitter, point, float(fit.deviance[0]))


def _flat_range_of_mu(likelihood: Likelihood, point: Array) -> float | None:
    """If all bins with signal are floored, no lower μ fits worse. How far can μ then rise?"""
    if likelihood.poi is None:
        return None
    raised = point.copy()
    raised[likelihood.poi] += (step := 1 + abs(point[likelihood.poi]))
    here, there = likelihood.yields(np.array([point, raised]))
    signal = (there - here) / step * likelihood.tables.exposure
    has_signal = np.abs(signal) > NO_SIGNAL
    if not has_signal.any() or np.any(
        has_signal & ((signal < 0) | ~floored_bins(likelihood, point))
    ):
        return None
    return float(np.min(-here[has_signal] / signal[has_signal]))
