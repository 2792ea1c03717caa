"""The verbs for upper limits."""

import math
from collections.abc import Iterator, Sequence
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
from sheltie.inference.limits.toy_search import PRECISION, LimitSearch
from sheltie.inference.methods import Asymptotic, Toys, check_between, checked_band
from sheltie.inference.notes import caution_on, notes_on, notes_on_rivals, notes_on_toys
from sheltie.inference.toys.pool import Progress
from sheltie.inference.toys.signal_tests import prepared, toy_settings
from sheltie.model import Array, Model
from sheltie.results.comparison.record import Comparison
from sheltie.results.limit.record import BAND, CLsCurve, Limit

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

    >>> round(limit(model, Asymptotic()).observed, 2)
    1.3
    """
    return next(_limits(model, method, cl, quantiles, progress, compared=False))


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
    limits = _limits(model, method, cl, quantiles, progress, compared=True)
    asymptotic, most = next(limits), None
    for toys in limits:
        comparison, n_toys = Comparison.of(asymptotic, toys), toys.n_toys or 0
        most = most or MORE_TO_DECIDE * n_toys
        if comparison.verdict != "undecided" or method.precision or n_toys * 1.5 > most:
            break
    return comparison


def _limits(
    model: Model,
    method: Asymptotic | Toys,
    cl: float,
    quantiles: Sequence[float],
    progress: Progress | None,
    *,
    compared: bool,
) -> Iterator[Limit]:
    """The asymptotic limit if it is wanted; the toy limit; and that again after further rounds."""
    check_between("the confidence level", cl, 0, 1)
    band = np.array(checked_band(quantiles))
    if isinstance(method, Toys) and method.n_toys is not None:
        raise InputError("a limit runs to a precision: give max_toys instead of n_toys")
    analysis, statistic, settings = prepared(model, method)
    settings |= {"cl": cl, "quantiles": band.tolist()}
    steps = asymptotic_limits(analysis, statistic, cl, band)
    try:
        limits, mus, _ = next(steps)
        guesses = np.where(np.isfinite(limits), limits, mus[-1] / 10)  # where CLs has levelled off
        noted = float(mus[np.abs(mus - guesses[-1]).argmin()])
    except ComputationError:  # the toys may have limits all the same
        if compared or isinstance(method, Asymptotic):
            raise
        guesses = np.full(len(band) + (not model.blinded), noted := first_guess(analysis))

    def headline(other: Analysis) -> Array:
        """The median and observed limits, but for a factor: the excess is about 2 ln μ."""
        scores = scores_at(other, statistic, np.array([noted]), np.array([0.5]))
        return np.exp(-np.clip(excess_of(scores, cl), -10, 10) / 2)

    on_rivals = list(notes_on_rivals(analysis, noted, headline))

    def record(crossings: Crossings, notes: list[str], **fields: Any) -> Limit:
        # Both methods describe the same fit, so that their notes merge side by side.
        limits, curves = crossings.limits.tolist(), list(map(tuple, crossings.cls.tolist()))
        largest = max(filter(math.isfinite, limits), default=0.0)
        notes = [*on_rivals, *[NO_LIMIT] * (math.inf in limits), *notes]
        return Limit(
            digest=model.digest,
            notes=(*notes_on(analysis, statistic, [noted], largest), *notes),
            observed=None if model.blinded else limits.pop(),
            expected=tuple(limits),
            curve=CLsCurve(
                tuple(crossings.mus.tolist()),
                None if model.blinded else curves.pop(),
                tuple(curves),
            ),
            **fields,
        )

    if compared or isinstance(method, Asymptotic):
        yield record(next(steps), [], settings=settings, caution=caution_on(analysis, guesses[2]))
    if isinstance(method, Toys):
        search = LimitSearch(analysis, statistic, cl, band, guesses, method, progress)
        for crossings, errors, precision in search.precise_enough():
            yield record(
                crossings,
                notes_on_toys(search.pool.n_toys, search.pool.n_failed, precision, search.wanted),
                settings=settings | toy_settings(method, PRECISION),
                observed_error=None if model.blinded else float(errors[-1]),
                expected_error=tuple(errors[: len(band)].tolist()),
                **search.pool.summary,
            )
