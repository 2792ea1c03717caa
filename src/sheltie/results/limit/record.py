"""Upper limits on μ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

lazy from matplotlib.figure import Figure

from sheltie.display.table import Cell, Table, limit_cell
from sheltie.results.record import MethodRecord, with_errors
lazy from sheltie.results.limit.plots import Curves, draw_cls_curves

BAND_LABELS = ("-2σ", "-1σ", "median", "+1σ", "+2σ")
BAND = tuple((1 + math.erf(k / math.sqrt(2))) / 2 for k in range(-2, 3))


def band_labels(quantiles: Sequence[float]) -> Sequence[str]:
    """The names of five `quantiles`: in σ if they are the usual ones, and else in per cent."""
    if all(abs(quantile - usual) < 1e-6 for quantile, usual in zip(quantiles, BAND, strict=True)):
        return BAND_LABELS
    return [f"{100 * quantile:.4g}%" for quantile in quantiles]


@dataclass(frozen=True)
class CLsCurve:
    """CLs at the signal strengths `mu` that the search visited, in rising order."""

    mu: tuple[float, ...]
    observed: tuple[float, ...] | None
    expected: tuple[tuple[float, ...], ...]  # [quantile, mu]


@dataclass(frozen=True, kw_only=True, repr=False)
class Limit(MethodRecord):
    """A CLs upper limit on μ: the largest μ that is not excluded.

    `expected` lists the limits at the five quantiles of the background-only distribution, from
    the lowest to the highest. `observed` is None for a blinded model. The errors are those of
    the Monte Carlo, and None for asymptotics.

    Where no μ is excluded, that limit and its error are `math.inf`: "no limit" in a table, and
    null in JSON.
    """

    kind = "limit"
    observed: float | None = None
    observed_error: float | None = None
    expected: tuple[float, ...]
    expected_error: tuple[float, ...] | None = None
    curve: CLsCurve

    @classmethod
    def unbounded(
        cls,
        method: Literal["asymptotic", "toys"],
        *,
        digest: str,
        settings: Mapping[str, Any],
        blinded: bool,
        notes: Sequence[str] = (),
        seed: int | None = None,
    ) -> Self:
        """The result of a model that excludes no μ at all, such as one without signal.

        Only toys record the `seed`, though none are thrown.
        """
        observed, expected = None if blinded else math.inf, (math.inf,) * len(BAND)
        limit = cls(
            digest=digest,
            settings=settings,
            notes=tuple(notes),
            observed=observed,
            expected=expected,
            curve=CLsCurve((), None if blinded else (), ((),) * len(BAND)),
        )
        if method == "asymptotic":
            return limit
        counts: dict[str, Any] = {"n_toys": 0, "n_drawn": 0, "n_failed": 0}
        return replace(limit, observed_error=observed, expected_error=expected, seed=seed, **counts)

    @classmethod
    def _infinities(cls, numbers: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
        restored: dict[str, Any] = {
            key: [math.inf if value is None else value for value in numbers[key]]
            for key in numbers.keys() & {"expected", "expected_error"}
        }
        if "observed" in numbers and numbers["observed"] is None:
            restored |= dict.fromkeys(numbers.keys() & {"observed", "observed_error"}, math.inf)
        return restored

    def _table_of(self, results: Sequence[Self]) -> Table:
        is_blinded, band = self.observed is None, band_labels(self.settings["quantiles"])
        labels = ["observed"] * (not is_blinded) + [f"expected {q}" for q in band]
        return Table(
            f"{100 * self.settings['cl']:g}% CLs upper limit on {self.settings['poi']} {self._how}",
            ["", *(result.method for result in results)],
            list(zip(labels, *(result._cells() for result in results), strict=True)),
            self._footer(is_blinded),
        )

    def _cells(self) -> list[Cell]:
        observed = with_errors([self.observed], [self.observed_error])
        expected = with_errors(self.expected, self.expected_error)
        return list(map(limit_cell, observed * (self.observed is not None) + expected))

    def _figure_of(self, results: Sequence[Self]) -> Figure:
        curves = [
            Curves(r.method, r.curve.mu, r.curve.observed, r.curve.expected, r.observed, r.expected)
            for r in results
        ]
        band = band_labels(self.settings["quantiles"])
        return draw_cls_curves(curves, self.settings["poi"], self.settings["cl"], band)
