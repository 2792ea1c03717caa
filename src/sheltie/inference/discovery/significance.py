"""The verb for the significance of an excess."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from sheltie.inference.analysis import Analysis
from sheltie.inference.methods import Asymptotic, Toys, check_between
from sheltie.inference.notes import (
    caution_on,
    notes_on,
    notes_on_observed,
    notes_on_rivals,
    some_bins,
)
from sheltie.inference.statistics import SignalStatistic
from sheltie.inference.toys.pool import Progress
from sheltie.inference.toys.signal_tests import SingleTest, prepared, toy_settings
from sheltie.inference.toys.tails import RESOLVED, Tails, spread
from sheltie.inference.toys.tally import BACKGROUND, INFINITE, SIGNAL
from sheltie.model import Array, Model
from sheltie.model.validation import NO_EVENTS
from sheltie.results.hypothesis.record import Significance
from sheltie.results.limit.record import BAND

PRECISION = 0.05
# So little signal in bins without background adds under 0.01 to the Asimov statistic.
NEGLIGIBLE_EVENTS = 1e-4


def significance(
    model: Model, method: Asymptotic | Toys, *, mu: float = 1.0, progress: Progress | None = None
) -> Significance:
    """The p-value of the background alone, and Z = max(0, Φ⁻¹(1 − p)).

    `mu` is the signal strength behind the expected values, and the one that ``tevatron`` and
    ``lep`` set against the background. Toys are importance sampled, so that 5σ takes thousands
    of them, until p has the precision of `method`, unless that fixes `n_toys`.

    >>> round(significance(model, Asymptotic()).z, 2)
    0.63
    """
    check_between("mu", mu, 0, math.inf)
    analysis, statistic, settings = prepared(model, method, is_discovery=True)
    settings["mu"] = mu
    q = None if model.blinded else float(statistic.of(analysis.data, [mu])[0])

    def headline(other: Analysis) -> Array:
        """The median and the observed Z. How far below 1 they are does not matter."""
        numbers = _asymptotic(other, statistic, mu)
        return np.maximum([numbers["expected_z"][2] or 0, numbers.get("z", 0)], 1)

    def headline_error(tails: Tails) -> float:
        p = (tails.at_quantile(SIGNAL, 0.5) if q is None else tails.observed())[BACKGROUND]
        return spread(p / p[0]) if p[0] else math.inf

    notes = notes_on(analysis, statistic, [])
    notes += [*notes_on_rivals(analysis, 0, headline), *notes_on_observed(statistic, q)]
    if (bins := analysis.bins_without_background(mu)).size:
        notes.append(
            f"There is signal but no background in {some_bins(model, bins)}. One event there "
            "gives p = 0, and the asymptotic formulae cannot give the other expected values."
        )
    n_notes_on_model = len(notes)
    if isinstance(method, Asymptotic):
        numbers = {**_asymptotic(analysis, statistic, mu), "caution": caution_on(analysis, mu)}
    else:
        settings |= toy_settings(method, PRECISION)
        toys = SingleTest(analysis, statistic, mu, method, progress, headline_error, PRECISION)
        notes += toys.notes
        numbers = _expected(toys, notes) | ({} if q is None else _observed(toys, notes))
    impossible = np.flatnonzero(analysis.has_no_background & (model.data > NO_EVENTS))
    if impossible.size and not model.blinded:
        q = statistic.sign * math.inf
        numbers |= {"p": 0.0, "z": None, "z_error": None}
        numbers |= {"p_error": 0.0} if isinstance(method, Toys) else {}
        del notes[n_notes_on_model:]  # those on the toys' precision no longer apply
        notes.append(
            f"The background alone cannot give the data in {model.bin_label(impossible[0])}, so p "
            "is zero and Z is infinite. Check whether a background is missing there."
        )
    return Significance(
        digest=model.digest, settings=settings, notes=tuple(notes), statistic=q, **numbers
    )


def _asymptotic(analysis: Analysis, statistic: SignalStatistic, mu: float) -> dict[str, Any]:
    law, sign = statistic.law(analysis, np.array([float(mu)])), statistic.sign
    z = -sign * law.expected_scores(sign * ndtri(np.array(BAND)), under_signal=True)[:, 0]
    numbers: dict[str, Any] = {
        "expected_p": tuple(ndtr(-z).tolist()),
        "expected_z": tuple(np.maximum(z, 0).tolist()),
    }
    events = analysis.asimov(mu).data[analysis.bins_without_background(mu)].sum()
    if events > NEGLIGIBLE_EVENTS:
        p = tuple(0.0 if quantile < -math.expm1(-events) else None for quantile in BAND)
        numbers = {"expected_p": p, "expected_z": (None,) * len(BAND)}
    if not analysis.model.blinded:
        observed = float(-sign * law.scores(statistic.of(analysis.data, [mu]))[1][0])
        numbers |= {"p": float(ndtr(-observed)), "z": max(0.0, observed)}
    return numbers


def _expected(toys: SingleTest, notes: list[str]) -> dict[str, Any]:
    expected = [toys.tails.at_quantile(SIGNAL, quantile)[BACKGROUND] for quantile in BAND]
    # An empty tail is exact where the statistic is infinite, and elsewhere only unresolved.
    infinite = toys.tails.tally.histogram(np.array([INFINITE / 2, 2 * INFINITE]))[SIGNAL, 0]
    errors = [
        0.0 if quantile <= infinite else spread(p) if p[0] else toys.error_of(p) or RESOLVED
        for quantile, p in zip(BAND, expected, strict=True)
    ]
    if any(error > p[0] for p, error in zip(expected, errors, strict=True)):
        notes.append("An expected p that is smaller than its error is unresolved, and has no Z.")
    return {
        "expected_p": tuple(float(p[0]) for p in expected),
        "expected_p_error": tuple(errors),
        "expected_z": tuple(
            _z(p[0]) if error <= p[0] else None for p, error in zip(expected, errors, strict=True)
        ),
        **toys.pool.summary,
    }


def _observed(toys: SingleTest, notes: list[str]) -> dict[str, Any]:
    """p and Z. What there is to say about them is added to `notes`."""
    replicas = toys.tails.observed()[BACKGROUND]
    p, error = float(replicas[0]), toys.error_of(replicas)
    z = _z(p)
    if z is None:
        notes.append(toys.unresolved("p", p))
        return {"p": p, "p_error": error}
    z_error = error * math.sqrt(2 * math.pi) * math.exp(z**2 / 2) if z else 0.0
    return {"p": p, "p_error": error, "z": z, "z_error": z_error}


def _z(p: float) -> float | None:
    return max(0.0, -float(ndtri(p))) if p else None
