"""The search for the asymptotic limits: all six at once, so that their fits share batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from sheltie.errors import ComputationError
from sheltie.inference.analysis import Analysis
from sheltie.inference.laws import cls_of
from sheltie.inference.statistics import SignalStatistic
from sheltie.model import Array

ACCURACY = 1e-6  # relative, on each limit
ROUGH = 0.01  # the same, for a first guess at the toy limits
MAX_STEPS = 80
LONGEST_STEP = 10.0  # as a factor on μ
FARTHEST = 1e8  # times the first guess; a limit beyond it counts as none
LEVEL = 0.02  # σ; an excess that rises less over a factor of ten in μ has levelled off
NARROW_SEARCH = np.geomspace(0.01, 10, 40)  # times the first guess, if steps jumped the exclusion


class Crossings(NamedTuple):
    """Limits, and the CLs curves they were read from. Each target is one row.

    The targets are the expected quantiles and then, unless the model is blinded, the data.
    """

    limits: Array  # [target] infinite where no μ is excluded
    mus: Array  # [μ] rising
    cls: Array  # [target, μ]


def asymptotic_limits(
    analysis: Analysis, statistic: SignalStatistic, cl: float, quantiles: Array
) -> Iterator[Crossings]:
    """Solve CLs(μ) = 1 − `cl` for each target: well enough to start toys from, and then in full."""
    n_targets = len(quantiles) + (not analysis.model.blinded)
    mus, scores = np.zeros(0), np.zeros((2, n_targets, 0))
    scale = first_guess(analysis)
    wanted, accuracies = np.array([scale]), [ACCURACY, ROUGH]
    is_gaussian = not statistic.is_positive
    for _ in range(MAX_STEPS):
        mus, first = np.unique(np.append(mus, wanted), return_index=True)
        new = scores_at(analysis, statistic, wanted, quantiles)
        scores = np.concatenate([scores, new], axis=2)[..., first]
        excess = excess_of(scores, cl)
        ends = [_end_of_first_exclusion(row) if is_gaussian else len(mus) for row in excess]
        limits, errors = np.transpose(
            [_next_guess(mus[:end], row[:end]) for row, end in zip(excess, ends, strict=True)]
        )
        if not is_gaussian:
            has_none = (errors > ACCURACY * limits) & _never_excluded(
                analysis, statistic, mus, excess, scale
            )
            limits[has_none] = np.inf
        while not np.any(errors > accuracies[-1] * limits):
            yield Crossings(limits, mus, cls_of(*scores))
            if accuracies.pop() == ACCURACY:
                return
        wanted = np.unique(limits[errors > ACCURACY * limits])
        farthest = FARTHEST if is_gaussian else FARTHEST * LONGEST_STEP
        if not 1 / FARTHEST < wanted.max() / scale < farthest:
            if not is_gaussian or np.isin(scale * NARROW_SEARCH, mus).all():
                break
            wanted = scale * NARROW_SEARCH
    cause = "the nuisances may be able to cancel or mimic any signal"
    if is_gaussian:
        cause += ", or the data lie too far out for the Gaussian formula: try toys alone"
    raise ComputationError(
        f"the asymptotic CLs does not cross {1 - cl:g} between μ = {mus[0]:.3g} and {mus[-1]:.3g}; "
        + cause
    )


def excess_of(scores: Array, cl: float) -> Array:
    """How far past exclusion the `scores` of CLs+b and CLb are, in σ: all but linear in μ."""
    return ndtri_exp(np.log1p(-cl) + log_ndtr(scores[1])) - scores[0]


def _never_excluded(
    analysis: Analysis, statistic: SignalStatistic, mus: Array, excess: Array, scale: float
) -> Array:
    """For each target, whether it levels off short of exclusion, as a pull removes the signal."""
    is_short = excess[:, -1] < 0
    if mus[-1] >= FARTHEST * scale:
        return is_short
    if not (earlier := np.flatnonzero(mus <= mus[-1] / 10)).size:
        return np.zeros(len(excess), bool)
    low, rise = mus[earlier[-1:]], excess[:, -1] - excess[:, earlier[-1]]
    # The excess is also level where μ is too small to be seen, or below the best fit.
    is_seen = statistic.of(analysis.asimov(0), low)[0] > LEVEL
    is_beyond_fit = (
        low[0] > analysis.data.fit(statistic.denominator(np.inf)).points[0, analysis.poi]
    )
    return is_short & (rise < np.minimum(LEVEL, -excess[:, -1])) & is_seen & is_beyond_fit


def first_guess(analysis: Analysis) -> float:
    """Twice the statistical error on μ."""
    background = analysis.asimov(0).data[: analysis.likelihood.n_bins]
    sigma = np.sum(analysis.signal**2 / (background + 1)) ** -0.5
    return float(2 * sigma)


def scores_at(
    analysis: Analysis, statistic: SignalStatistic, mus: Array, quantiles: Array
) -> Array:
    """The scores of CLs+b and CLb, as [2, target, μ]."""
    law, background = statistic.law(analysis, mus), ndtri(quantiles)
    scores = np.stack(
        np.broadcast_arrays(
            law.expected_scores(background, under_signal=False), background[:, None]
        )
    )
    if analysis.model.blinded:
        return scores
    observed = np.array(law.scores(statistic.of(analysis.data, mus)))
    return np.concatenate([scores, observed[:, None]], axis=1)


def _end_of_first_exclusion(excess: Array) -> int:
    """Far out, the wider of two Gaussians wins and CLs rises again. That is no allowed region."""
    was_excluded = np.maximum.accumulate(excess > 0)
    return int(np.argmax(np.append(was_excluded & (excess <= 0), True)))


def _next_guess(mus: Array, excess: Array) -> tuple[float, float]:
    """Where `excess` last rises through zero, and a bound on the error of that estimate."""
    allowed = np.flatnonzero(excess <= 0)
    low = mus[allowed[-1]] if len(allowed) else 0.0
    high = mus[mus > low].min(initial=np.inf)
    if len(mus) == 1:
        # The excess is about −2 at μ = 0.
        return mus[0] / np.clip(1 + excess[0] / 2, 1 / LONGEST_STEP, LONGEST_STEP), np.inf

    # Below μ̂ the excess is flat, and says nothing about where it will cross zero.
    useful = np.flatnonzero((mus >= low) | (excess > -1))
    nearest = useful[np.argsort(np.abs(excess[useful]))[:3]]
    if low and excess[nearest[0]] < -1:
        return (2 * low if high == np.inf else (low + high) / 2), np.inf
    if len(nearest) == 1:
        return 1.2 * low, np.inf
    x, y = mus[nearest], excess[nearest]
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = np.diff(x) / np.diff(y)
        line = x[0] - y[0] * slopes[0]
        # The next term of the inverse interpolation both improves the estimate and judges it.
        bend = y[0] * y[1] * (slopes[1] - slopes[0]) / (y[2] - y[0]) if len(x) > 2 else np.nan
        guesses = (line + bend, line)
    for guess in guesses:
        if max(low, mus[0] / LONGEST_STEP) <= guess <= min(high, mus[-1] * LONGEST_STEP):
            is_near = abs(y[0]) < 3e-3 and np.isfinite(bend)
            # At a kink, guesses can creep up to an end of the bracket without narrowing it.
            if not is_near and min(guess - low, high - guess) < 0.01 * (high - low) < np.inf:
                break
            error = abs(bend) if is_near else abs(guess - x[0]) / 4 + ROUGH * guess / 2
            return guess, min(error, high - low)
    if low and high < np.inf:
        return float(np.sqrt(low * high)), high - low
    return (low * 3 if low else high / 3), np.inf
