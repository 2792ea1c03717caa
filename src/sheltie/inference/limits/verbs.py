"""The verbs for upper limits."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sheltie.errors import ComputationError, InputError
from sheltie.inference.analysis import Analysis
from sheltie.inference.limits.asymptotic import (
    Crossings,
    asymptotic_limits,
    excess_of,
    first_guess,
    scores_at,
)
from sheltie.inference.limits.toy_search import Estimate, LimitSearch
from sheltie.inference.methods import Asymptotic, Toys, check_between, checked_band
from sheltie.inference.notes import caution_on, notes_on, notes_on_rivals, notes_on_toys
from sheltie.inference.toy_run import Progress, ToyRun
from sheltie.model import Array, Model
from sheltie.results.comparison.record import Comparison
from sheltie.results.limit.record import BAND, CLsCurve, Limit

PRECISION = 0.01
MORE_TO_DECIDE = 10  # times as many toys, at most, to turn "undecided" into a verdict
NO_LIMIT = "Where there is no limit, the nuisances can cancel or mimic a signal of any strength."


def limit(
    model: Model,
    method: Asymptotic | Toys,
    *,
    cl: float = 0.95,
    quantiles: Sequence[float] = BAND,
    progress: Progress | None = None,
) -> Limit:
    """The upper limit on μ: the largest μ with CLs = CLs+b / CLb ≥ 1 − `cl`.

    The expected limits are at five `quantiles` of the background alone around 0.5, by default
    Φ(−2) … Φ(2). Combine's are (0.025, 0.16, 0.5, 0.84, 0.975). `progress` is called with the
    number of toys done and the number expected.

    >>> limit(model, Asymptotic()).observed
    >>> limit(model, Toys(precision=0.005, seed=1)).expected_error
    """
    question = _Question(model, method, cl, quantiles)
    if isinstance(method, Asymptotic):
        return question.asymptotic()
    try:
        guesses = question.guesses
    except ComputationError:  # the toys may have limits all the same
        guesses = np.full(len(quantiles) + (not model.blinded), first_guess(question.analysis))
    return next(question.toys(method, guesses, progress))


def compare(
    model: Model,
    method: Toys | None = None,
    *,
    cl: float = 0.95,
    quantiles: Sequence[float] = BAND,
    progress: Progress | None = None,
) -> Comparison:
    """The asymptotic and the toy limits, their ratio, and whether they agree within 5%.

    The asymptotics use the statistic and ensemble of `method`; the rest is as for `limit`. If
    the verdict is undecided and `method` asks for no precision, up to ten times as many toys are
    thrown to decide it.
    """
    method = Toys() if method is None else method
    if not isinstance(method, Toys):
        raise InputError("compare takes Toys(...), and derives the asymptotic method from it")
    question = _Question(model, method, cl, quantiles)
    asymptotic, most = question.asymptotic(), None
    for toys in question.toys(method, question.guesses, progress):
        comparison, n_toys = Comparison.of(asymptotic, toys), toys.n_toys or 0
        most = most or MORE_TO_DECIDE * n_toys
        if comparison.verdict != "undecided" or method.precision or n_toys * 1.5 > most:
            break
    return comparison


class _Question:
    """The limit on one model, to be answered by either method."""

    def __init__(
        self, model: Model, method: Asymptotic | Toys, cl: float, quantiles: Sequence[float]
    ) -> None:
        check_between("the confidence level", cl, 0, 1)
        quantiles = checked_band(quantiles)
        if isinstance(method, Toys) and method.n_toys is not None:
            raise InputError("a limit runs to a precision: give max_toys instead of n_toys")
        self.analysis, self._noted_mu = Analysis(model, method), 0.0
        self.cl, self.quantiles = cl, np.array(quantiles, float)
        self.settings = {**self.analysis.settings, "cl": cl, "quantiles": self.quantiles.tolist()}

    @cached_property
    def crossings(self) -> Crossings:
        return asymptotic_limits(self.analysis, self.cl, self.quantiles)

    @property
    def guesses(self) -> Array:
        """The asymptotic limits, or where there is none, a μ at which CLs has levelled off."""
        limits, mus, _ = self.crossings
        return np.where(np.isfinite(limits), limits, mus[-1] / 10)

    def asymptotic(self) -> Limit:
        caution = caution_on(self.analysis, self.guesses[len(BAND) // 2])
        return self._record(self.crossings, self.settings, [], caution=caution)

    def toys(self, method: Toys, guesses: Array, progress: Progress | None) -> Iterator[Limit]:
        """The toy limit once it is precise enough, and then after each further round."""
        run = ToyRun(self.analysis, method, float(guesses[len(BAND) // 2]), progress)
        wanted = method.precision or PRECISION
        budget = method.toy_budget(wanted)
        for estimate in LimitSearch(run, self.cl, self.quantiles, guesses).rounds(budget):
            if estimate.precision <= wanted:
                yield self._toy_record(estimate, run, wanted)
            needed = estimate.n_toys * (estimate.precision / wanted) ** 2
            run.expected_toys = min(math.ceil(needed), budget)
        yield self._toy_record(estimate, run, wanted)

    def _toy_record(self, estimate: Estimate, run: ToyRun, wanted: float) -> Limit:
        n_band, errors = len(BAND), estimate.errors.tolist()
        return self._record(
            estimate.crossings,
            self.settings | run.settings(wanted),
            notes_on_toys(estimate.n_toys, estimate.n_failed, estimate.precision, wanted),
            observed_error=errors[n_band] if len(errors) > n_band else None,
            expected_error=tuple(errors[:n_band]),
            n_toys=estimate.n_toys,
            n_failed=estimate.n_failed,
            seed=run.seed,
        )

    @cached_property
    def _notes_on_rivals(self) -> list[str]:
        mu = self._noted_mu

        def headline(analysis: Analysis) -> Array:
            """The median and observed limits, but for a factor: the excess is about 2 ln μ."""
            scores = scores_at(analysis, np.array([mu]), np.array([0.5]))
            return np.exp(-excess_of(scores, self.cl) / 2)

        return list(notes_on_rivals(self.analysis, mu, headline))

    def _record(
        self, crossings: Crossings, settings: dict[str, Any], notes: list[str], **more: Any
    ) -> Limit:
        n_band, model = len(BAND), self.analysis.model
        limits, curves = crossings.limits.tolist(), list(map(tuple, crossings.cls.tolist()))
        # Both methods describe the same fit, so that their notes merge side by side.
        self._noted_mu = self._noted_mu or float(
            crossings.mus[np.abs(crossings.mus - min(limits[-1], crossings.mus[-1])).argmin()]
        )
        largest = max(filter(math.isfinite, limits), default=0.0)
        notes = [
            *notes_on(self.analysis, [self._noted_mu], largest),
            *self._notes_on_rivals,
            *[NO_LIMIT] * (math.inf in limits),
            *notes,
        ]
        return Limit(
            digest=model.digest,
            settings=settings,
            notes=tuple(notes),
            observed=None if model.blinded else limits[n_band],
            expected=tuple(limits[:n_band]),
            curve=CLsCurve(
                tuple(crossings.mus.tolist()),
                None if model.blinded else curves[n_band],
                tuple(curves[:n_band]),
            ),
            **more,
        )
