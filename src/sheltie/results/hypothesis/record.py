"""Tests of one hypothesis: of a signal strength, or of the background alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

lazy from matplotlib.figure import Figure

from sheltie.display.table import Cell, Measured, StandIn, Table
from sheltie.display.text import number_or_infinity
from sheltie.results.limit.record import BAND_LABELS
from sheltie.results.record import MethodRecord, or_dash, with_errors
lazy from sheltie.results.hypothesis.plots import draw_distributions


@dataclass(frozen=True)
class Distributions:
    """The statistic's probability in each bin between `edges`, with and without the signal."""

    edges: tuple[float, ...]
    signal: tuple[float, ...]
    background: tuple[float, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class _Test(MethodRecord):
    """A test, with the observed value of its `statistic`. That may be infinite: null in JSON."""

    statistic: float | None = None

    @classmethod
    def _infinities(cls, numbers: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
        if "statistic" not in numbers or numbers["statistic"] is not None:
            return {}
        # Data that the background cannot give send −2 ln L(μ)/L(0) down, and q₀ up.
        is_ratio_of_hypotheses = settings["statistic"] in ("tevatron", "lep")
        return {"statistic": -math.inf if is_ratio_of_hypotheses else math.inf}

    def _footer(self, is_blinded: bool) -> list[str]:
        lines = super()._footer(is_blinded)
        if self.statistic is None:
            return lines
        return [f"The observed statistic is {number_or_infinity(self.statistic)}.", *lines]


@dataclass(frozen=True, kw_only=True, repr=False)
class HypothesisTest(_Test):
    """CLs = CLs+b / CLb at one μ, and its five `expected` values under the background alone.

    The observed values are None for a blinded model. So is `cls` if no toy resolved CLb, and so
    are an expected value and the `distributions` where the method has none to give. The errors
    are those of the Monte Carlo.
    """

    kind = "test"
    cls: float | None = None
    cls_error: float | None = None
    clsb: float | None = None
    clsb_error: float | None = None
    clb: float | None = None
    clb_error: float | None = None
    expected: tuple[float | None, ...]
    expected_error: tuple[float | None, ...] | None = None
    distributions: Distributions | None = None

    def _table_of(self, results: Sequence[Self]) -> Table:
        observed = [] if self.statistic is None else ["CLs", "CLs+b", "CLb"]
        labels = [*observed, *(f"expected CLs {label}" for label in BAND_LABELS)]
        return Table(
            f"CLs at {self._hypothesis} {self._how}",
            ["", *(result.method for result in results)],
            list(zip(labels, *(result._cells() for result in results), strict=True)),
            self._footer(self.statistic is None),
        )

    @property
    def _hypothesis(self) -> str:
        return f"{self.settings['poi']} = {self.settings['mu']:g}"

    def _cells(self) -> list[Cell]:
        errors = [self.cls_error, self.clsb_error, self.clb_error]
        observed = with_errors([self.cls, self.clsb, self.clb], errors)
        expected = list(map(or_dash, with_errors(self.expected, self.expected_error)))
        return expected if self.statistic is None else observed + expected

    def _figure_of(self, results: Sequence[Self]) -> Figure:
        binned = {
            r.method: (r.distributions.edges, r.distributions.signal, r.distributions.background)
            for r in results
            if r.distributions is not None
        }
        return draw_distributions(
            binned, self.settings["statistic"], self._hypothesis, self.statistic
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Significance(_Test):
    """The p-value of the background alone, and Z = max(0, Φ⁻¹(1 − p)).

    `expected_p` and `expected_z` are those at five quantiles under the signal, from the most
    significant to the least. The observed values are None for a blinded model. A Z is None where
    its p is 0, and both are None where the method has no number. The errors are those of the
    Monte Carlo.
    """

    kind = "significance"
    p: float | None = None
    p_error: float | None = None
    z: float | None = None
    z_error: float | None = None
    expected_p: tuple[float | None, ...]
    expected_p_error: tuple[float | None, ...] | None = None
    expected_z: tuple[float | None, ...]

    def _table_of(self, results: Sequence[Self]) -> Table:
        observed = [] if self.statistic is None else ["observed"]
        labels = [*observed, *(f"expected {label}" for label in reversed(BAND_LABELS))]
        columns = [column for result in results for column in result._columns()]
        signal = f"{self.settings['poi']} = {self.settings['mu']:g}"
        return Table(
            f"Significance against the background alone {self._how}",
            ["", *(f"{name} ({result.method})" for result in results for name in "pZ")],
            list(zip(labels, *columns, strict=True)),
            [
                f"The expected values are those with a signal of {signal}.",
                *self._footer(self.statistic is None),
            ],
        )

    def _columns(self) -> list[list[Cell]]:
        p = with_errors([self.p], [self.p_error]) + with_errors(
            self.expected_p, self.expected_p_error
        )
        z = [*with_errors([self.z], [self.z_error or None]), *self.expected_z]
        p, z = list(map(or_dash, p)), list(map(_z_cell, p, z, strict=True))
        return [p[1:], z[1:]] if self.statistic is None else [p, z]


@dataclass(frozen=True, kw_only=True, repr=False)
class Sigma(MethodRecord):
    """The standard deviation of μ̂, from the `asimov` statistic and from the `curvature`.

    These are Eqs. 17 and 4 of Burns and Fisher; see `sheltie.sigma`.
    """

    kind = "sigma"
    asimov: float
    curvature: float

    def tables(self) -> list[Table]:
        poi, mu, true_mu = (self.settings[key] for key in ("poi", "mu", "true_mu"))
        title = f"Standard deviation of the fitted {poi} (Asimov set of {poi} = {true_mu:g})"
        rows = [(f"statistic at {poi} = {mu:g}", self.asimov), ("curvature", self.curvature)]
        return [Table(title, ["from the", "σ"], rows)]


def _z_cell(p: Cell, z: Cell) -> Cell:
    # A p of 0 with an error says only that no toy reached the tail.
    return StandIn("∞", math.inf) if p in (0, Measured(0, 0)) else or_dash(z)
