"""The verb for the significance of an excess."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from sheltie.inference.analysis import Analysis
from sheltie.inference.laws import laws
from sheltie.inference.methods import Asymptotic, Toys, check_between
from sheltie.inference.notes import (
    ZERO_STATISTIC,
    caution_on,
    notes_on,
    notes_on_rivals,
    notes_on_toys,
    some_bins,
)
from sheltie.inference.statistics import TIE
from sheltie.inference.toy_run import Progress, ToyRun
from sheltie.inference.toys.blocks import INFINITE
from sheltie.inference.toys.single_test import run_test
from sheltie.inference.toys.tails import RESOLVED, Tails, spread
from sheltie.inference.toys.tally import BACKGROUND, SIGNAL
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

    >>> significance(model, Toys(seed=1)).z
    """
    check_between("mu", mu, 0, math.inf)
    analysis = Analysis(model, method, is_discovery=True)
    settings = {**analysis.settings, "mu": mu}
    q = None if model.blinded else float(analysis.data.values(np.array([float(mu)]))[0])
    notes = [*notes_on(analysis, []), *notes_on_rivals(analysis, 0.0, lambda a: _headline(a, mu))]
    if (bare := np.flatnonzero(analysis.bare_bins(mu))).size:
        notes.append(
            f"There is signal but no background in {some_bins(model, bare)}. One event there "
            "gives p = 0, and the asymptotic formulae cannot give the other expected values."
        )
    if q is not None and q < TIE and not analysis.statistic.is_ratio_of_hypotheses:
        notes.append(ZERO_STATISTIC)
    n_notes_on_model = len(notes)
    if isinstance(method, Asymptotic):
        numbers = {**_asymptotic(analysis, mu, q), "caution": caution_on(analysis, mu)}
    else:
        run, wanted = ToyRun(analysis, method, mu, progress), method.precision or PRECISION
        settings |= run.settings(wanted)
        numbers = _toys(run, mu, wanted, notes)
    impossible = np.flatnonzero(analysis.has_no_background & (model.data > NO_EVENTS))
    if impossible.size and not model.blinded:
        q = math.inf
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


def _headline(analysis: Analysis, mu: float) -> Array:
    """The asymptotic median and observed Z, except where they are too small to matter."""
    q = None if analysis.model.blinded else float(analysis.data.values(np.array([mu]))[0])
    numbers = _asymptotic(analysis, mu, q)
    return np.maximum([numbers["expected_z"][2] or 0, numbers.get("z", 0)], 1)


def _asymptotic(analysis: Analysis, mu: float, q: float | None) -> dict[str, Any]:
    law = laws(analysis, np.array([float(mu)]))
    # A signal lowers the ratios of hypotheses, so for them the lower tail counts.
    sign = -1 if analysis.statistic.is_ratio_of_hypotheses else 1
    z = -sign * law.expected_scores(sign * ndtri(np.array(BAND)), under_signal=True)[:, 0]
    numbers: dict[str, Any] = {
        "expected_p": tuple(ndtr(-z).tolist()),
        "expected_z": tuple(np.maximum(z, 0).tolist()),
    }
    events = analysis.asimov(mu).data[np.flatnonzero(analysis.bare_bins(mu))].sum()
    if events > NEGLIGIBLE_EVENTS:
        p = tuple(0.0 if quantile < -math.expm1(-events) else None for quantile in BAND)
        numbers = {"expected_p": p, "expected_z": (None,) * len(BAND)}
    if q is not None:
        observed = float(-sign * law.scores(np.array([q]))[1][0])
        numbers |= {"p": float(ndtr(-observed)), "z": max(0.0, observed)}
    return numbers


def _toys(run: ToyRun, mu: float, wanted: float, notes: list[str]) -> dict[str, Any]:
    """The numbers of a toy significance. What there is to say about them is added to `notes`."""
    is_blinded, n_plain = run.analysis.model.blinded, run.method.n_toys

    def headline_error(tails: Tails) -> float:
        p = (tails.at_quantile(SIGNAL, 0.5) if is_blinded else tails.observed())[BACKGROUND]
        return spread(p / p[0]) if p[0] else math.inf

    tails = run_test(run, mu, wanted, headline_error)
    expected = [tails.at_quantile(SIGNAL, quantile)[BACKGROUND] for quantile in BAND]
    # An empty tail is exact where the statistic is infinite, and elsewhere only unresolved.
    tally = tails.tally
    infinite = (
        tally.weights[SIGNAL, np.abs(tally.values) > INFINITE / 2].sum()
        / tally.totals[SIGNAL].sum()
    )
    errors = [
        0.0 if quantile <= infinite else spread(p) if p[0] else run.error_of(p) or RESOLVED
        for quantile, p in zip(BAND, expected, strict=True)
    ]
    numbers = {
        "expected_p": tuple(float(p[0]) for p in expected),
        "expected_p_error": tuple(errors),
        "expected_z": tuple(_z(p[0]) for p in expected),
        **run.summary(tails.tally),
    }
    reached = 0 if n_plain else headline_error(tails)
    notes += notes_on_toys(tails.tally.n_toys, tails.tally.n_failed, reached, wanted)
    if is_blinded:
        return numbers

    replicas = tails.observed()[BACKGROUND]
    p, error = float(replicas[0]), run.error_of(replicas)
    z = _z(p)
    if z is None:
        notes.append(run.unresolved("p", p))
        return numbers | {"p": p, "p_error": error}
    z_error = error * math.sqrt(2 * math.pi) * math.exp(z**2 / 2) if z else 0.0
    return numbers | {"p": p, "p_error": error, "z": z, "z_error": z_error}


def _z(p: float) -> float | None:
    return max(0.0, -float(ndtri(p))) if p else None
