"""The verb for CLs at one signal strength."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from sheltie.inference.analysis import Analysis
from sheltie.inference.laws import Law, cls_of
from sheltie.inference.limits.asymptotic import scores_at
from sheltie.inference.methods import Asymptotic, Toys, check_between
from sheltie.inference.notes import caution_on, notes_on, notes_on_observed, notes_on_rivals
from sheltie.inference.profile import TIE
from sheltie.inference.toys.pool import Progress
from sheltie.inference.toys.signal_tests import SingleTest, prepared, toy_settings
from sheltie.inference.toys.tails import RESOLVED, Tails, spread
from sheltie.inference.toys.tally import BACKGROUND
from sheltie.model import Array, Model
from sheltie.results.hypothesis.record import Distributions, HypothesisTest
from sheltie.results.limit.record import BAND

PRECISION = 0.02
TOY_BINS, CURVE_BINS = 50, 400
TOYS_PER_BIN = 40  # with fewer, the bins are made twice as wide
FEW_TOYS = 10  # a tail with fewer plain toys is unresolved
EXCLUDED = 1e-3  # how much lower CLs is than this does not matter


def test(
    model: Model, method: Asymptotic | Toys, *, mu: float = 1.0, progress: Progress | None = None
) -> HypothesisTest:
    """CLs = CLs+b / CLb at the signal strength `mu`, with its expected band.

    CLs+b and CLb are P(statistic ≥ observed) with and without the signal. Toys are importance
    sampled until CLs has the precision of `method`, unless that fixes `n_toys`.

    >>> round(test(model, Toys(seed=1), mu=1.5).cls, 2)
    0.02
    """
    check_between("mu", mu, 0, math.inf)
    analysis, statistic, settings = prepared(model, method)
    settings["mu"], mus = mu, np.array([float(mu)])
    law = statistic.law(analysis, mus)
    q = None if model.blinded else float(statistic.of(analysis.data, mus)[0])

    def headline(other: Analysis) -> Array:
        return np.maximum(cls_of(*scores_at(other, statistic, mus, np.array([0.5]))), EXCLUDED)

    def headline_error(tails: Tails) -> float:
        cls, error = _cls(tails.at_quantile(BACKGROUND, 0.5) if q is None else tails.observed())
        return error / cls if cls and error is not None else math.inf

    notes = notes_on(analysis, statistic, [mu])
    notes += [*notes_on_rivals(analysis, mu, headline), *notes_on_observed(statistic, q)]
    if isinstance(method, Asymptotic):
        numbers = {**_asymptotic(law, q), "caution": caution_on(analysis, mu)}
    else:
        settings |= toy_settings(method, PRECISION)
        toys = SingleTest(analysis, statistic, mu, method, progress, headline_error, PRECISION)
        notes += toys.notes
        numbers = _expected(toys, _span(law, q)) | ({} if q is None else _observed(toys, notes))
    return HypothesisTest(
        digest=model.digest, settings=settings, notes=tuple(notes), statistic=q, **numbers
    )


test.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it on import


def _asymptotic(law: Law, q: float | None) -> dict[str, Any]:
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


def _expected(toys: SingleTest, span: tuple[float, float]) -> dict[str, Any]:
    def at(quantile: float) -> tuple[float | None, float | None]:
        clsb, clb = tails = toys.tails.at_quantile(BACKGROUND, quantile)
        if clsb[0] == 0 < clb[0]:  # then no replica has a toy in the tail either
            return 0.0, (toys.error_of(clsb) or RESOLVED) / float(clb[0])
        return _cls(tails)

    expected, errors = zip(*map(at, BAND), strict=True)
    n_bins = TOY_BINS if toys.pool.n_toys >= TOYS_PER_BIN * TOY_BINS else TOY_BINS // 2
    edges = np.linspace(*span, n_bins + 1)
    binned = _binned(edges, toys.tails.tally.histogram(edges - toys.pool.work.origin(toys.test)))
    return {
        "expected": expected,
        "expected_error": errors,
        "distributions": binned,
        **toys.pool.summary,
    }


def _observed(toys: SingleTest, notes: list[str]) -> dict[str, Any]:
    """CLs and its two tails. What there is to say about them is added to `notes`."""
    observed, n_plain = toys.tails.observed(), toys.n_plain
    (clsb, clb), (cls, cls_error) = observed[:, 0].tolist(), _cls(observed)
    clsb_error, clb_error = (toys.error_of(replicas) for replicas in observed)
    if n_plain and cls is not None:
        cls_error = math.hypot(clsb_error, cls * clb_error) / clb
    if clb == 0 or (n_plain and clb * n_plain < FEW_TOYS - 0.5):
        cls = cls_error = None
        notes.append(toys.unresolved("CLb", clb) + " CLs is not given.")
    elif clsb == 0 or (n_plain and clsb * n_plain < FEW_TOYS - 0.5):
        notes.append(toys.unresolved("CLs+b", clsb))
    return {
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


def _span(law: Law, q: float | None) -> tuple[float, float]:
    """A range of the statistic that shows both distributions and the observed value."""
    low, high = law.span()
    if q is not None:
        margin = (high - low) / 20
        low, high = min(low, q - margin) if q < low else low, max(high, q + margin)
    return low, max(high, low + 10 * TIE)


def _binned(edges: Array, probabilities: Array) -> Distributions:
    return Distributions(tuple(edges.tolist()), *map(tuple, probabilities.tolist()))
