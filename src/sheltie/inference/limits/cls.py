"""The verb for CLs at one signal strength."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from sheltie.inference.analysis import Analysis
from sheltie.inference.laws import Laws, cls_of, laws
from sheltie.inference.limits.asymptotic import scores_at
from sheltie.inference.methods import Asymptotic, Toys, check_between
from sheltie.inference.notes import (
    ZERO_STATISTIC,
    caution_on,
    notes_on,
    notes_on_rivals,
    notes_on_toys,
)
from sheltie.inference.statistics import TIE
from sheltie.inference.toy_run import Progress, ToyRun
from sheltie.inference.toys.single_test import run_test
from sheltie.inference.toys.tails import Tails, spread
from sheltie.inference.toys.tally import BACKGROUND
from sheltie.model import Array, Model
from sheltie.results.hypothesis.record import Distributions, HypothesisTest
from sheltie.results.limit.record import BAND

PRECISION = 0.02
TOY_BINS, CURVE_BINS = 50, 400
FEW_TOYS = 10


def test(
    model: Model, method: Asymptotic | Toys, *, mu: float = 1.0, progress: Progress | None = None
) -> HypothesisTest:
    """CLs = CLs+b / CLb at the signal strength `mu`, with its expected band.

    CLs+b and CLb are P(statistic ≥ observed) with and without the signal. Toys are importance
    sampled until CLs has the precision of `method`, unless that fixes `n_toys`.

    >>> test(model, Toys(seed=1), mu=2).cls
    """
    check_between("mu", mu, 0, math.inf)
    analysis = Analysis(model, method)
    settings = {**analysis.settings, "mu": mu}
    law = laws(analysis, np.array([float(mu)]))
    q = None if model.blinded else float(analysis.data.values(np.array([float(mu)]))[0])
    notes = [*notes_on(analysis, [mu]), *notes_on_rivals(analysis, mu, lambda a: _headline(a, mu))]
    if q is not None and q < TIE and not analysis.statistic.is_ratio_of_hypotheses:
        notes.append(ZERO_STATISTIC)
    if isinstance(method, Asymptotic):
        numbers = {**_asymptotic(law, q), "caution": caution_on(analysis, mu)}
    else:
        run, wanted = ToyRun(analysis, method, mu, progress), method.precision or PRECISION
        settings |= run.settings(wanted)
        numbers = _toys(run, mu, wanted, _span(law, q), notes)
    return HypothesisTest(
        digest=model.digest, settings=settings, notes=tuple(notes), statistic=q, **numbers
    )


test.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it on import


def _headline(analysis: Analysis, mu: float) -> Array:
    """The asymptotic median and observed CLs, except where that is too small to matter."""
    return np.maximum(cls_of(*scores_at(analysis, np.array([mu]), np.array([0.5]))), 1e-3)


def _asymptotic(law: Laws, q: float | None) -> dict[str, Any]:
    background = ndtri(np.array(BAND))
    expected = cls_of(law.expected_scores(background, under_signal=False)[:, 0], background)
    edges = np.linspace(*_span(law, q), CURVE_BINS + 1)
    tails = ndtr(np.array(law.scores(edges)))
    if edges[0] == 0:
        tails[:, 0] = 1  # the first bin holds the spike at zero
    numbers = {
        "expected": tuple(expected.tolist()),
        "distributions": _binned(edges, -np.diff(tails)),
    }
    if q is not None:
        scores = np.array(law.scores(np.array([q])))[:, 0]
        clsb, clb = ndtr(scores).tolist()
        numbers |= {"cls": float(cls_of(*scores)), "clsb": clsb, "clb": clb}
    return numbers


def _toys(
    run: ToyRun, mu: float, wanted: float, span: tuple[float, float], notes: list[str]
) -> dict[str, Any]:
    """The numbers of a toy test. What there is to say about them is added to `notes`."""
    is_blinded, n_plain = run.analysis.model.blinded, run.method.n_toys

    def headline_error(tails: Tails) -> float:
        cls, error = _cls(tails.at_quantile(BACKGROUND, 0.5) if is_blinded else tails.observed())
        return error / cls if cls and error is not None else math.inf

    tails = run_test(run, mu, wanted, headline_error)
    tally = tails.tally
    expected, errors = zip(*(_cls(tails.at_quantile(BACKGROUND, p)) for p in BAND), strict=True)
    edges = np.linspace(*span, TOY_BINS + 1)
    values = tally.values + run.experiment.origin(run.analysis.data.values(np.array([mu]))[0])
    counts = [np.histogram(values, edges, weights=w / w.sum())[0] for w in tally.weights]
    numbers = {"expected": expected, "expected_error": errors, **run.summary(tally)}
    numbers["distributions"] = _binned(edges, np.array(counts))
    reached = 0 if n_plain else headline_error(tails)
    notes += notes_on_toys(tally.n_toys, tally.n_failed, reached, wanted)
    if is_blinded:
        return numbers

    observed = tails.observed()
    (clsb, clb), (cls, cls_error) = observed[:, 0].tolist(), _cls(observed)
    clsb_error, clb_error = (run.error_of(replicas) for replicas in observed)
    if n_plain and cls is not None:
        cls_error = math.hypot(clsb_error, cls * clb_error) / clb
    if clb == 0 or (n_plain and clb * n_plain < FEW_TOYS - 0.5):
        cls = cls_error = None
        notes.append(run.unresolved("CLb", clb) + " CLs is not given.")
    elif clsb == 0 or (n_plain and clsb * n_plain < FEW_TOYS - 0.5):
        notes.append(run.unresolved("CLs+b", clsb))
    return numbers | {
        **{"cls": cls, "clsb": clsb, "clb": clb},
        **{"cls_error": cls_error, "clsb_error": clsb_error, "clb_error": clb_error},
    }


def _cls(tails: Array) -> tuple[float | None, float | None]:
    """CLs and its error from the replicas of CLs+b and CLb."""
    clsb, clb = tails
    if clb[0] == 0:
        return None, None
    replicas = clsb[clb > 0] / clb[clb > 0]
    return float(replicas[0]), spread(replicas)


def _span(law: Laws, q: float | None) -> tuple[float, float]:
    """A range of the statistic that shows both distributions and the observed value."""
    if law.name in ("tevatron", "lep"):
        low = float(law.signal_mean[0] - 4 * law.signal_width[0])
        high = float(law.background_mean[0] + 4 * law.background_width[0])
    else:
        a = float(law.separation[0])
        low, high = 0.0, (a**2 + 7 * a if law.name == "qtilde" else (a + 3.5) ** 2)
    if q is not None:
        margin = (high - low) / 20
        low, high = min(low, q - margin) if q < low else low, max(high, q + margin)
    return low, max(high, low + 10 * TIE)


def _binned(edges: Array, probabilities: Array) -> Distributions:
    return Distributions(tuple(edges.tolist()), *map(tuple, probabilities.tolist()))
