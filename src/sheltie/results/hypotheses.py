"""Tests of one hypothesis: of a signal strength, or of the background alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

lazy from matplotlib.figure import Figure

from sheltie.report.table import Cell, Table, number
from sheltie.results.limits import BAND_LABELS
from sheltie.results.record import MethodRecord, with_errors
lazy from sheltie.report.distributions import draw_distributions


@dataclass(frozen=True)
class Distributions:
    """The statistic's probability in each bin between `edges`, with and without the signal."""

    edges: tuple[float, ...]
    signal: tuple[float, ...]
    background: tuple[float, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class HypothesisTest(MethodRecord):
    """CLs = CLs+b / CLb at one μ, and its five `expected` values under the background alone.

    The observed values are None for a blinded model. So is `cls` if no toy resolved CLb, and so
    is an expected value that the toys did not resolve. The errors are those of the Monte Carlo.
    """

    statistic: float | None = None
    cls: float | None = None
    cls_error: float | None = None
    clsb: float | None = None
    clsb_error: float | None = None
    clb: float | None = None
    clb_error: float | None = None
    expected: tuple[float | None, ...]
    expected_error: tuple[float | None, ...] | None = None
    distributions: Distributions

    def _table_of(self, results: Sequence[Self]) -> Table:
        observed = [] if self.statistic is None else ["CLs", "CLs+b", "CLb"]
        labels = [*observed, *(f"expected CLs {label}" for label in BAND_LABELS)]
        return Table(
            f"CLs at {self._hypothesis} {self._how}",
            ["", *(result.method for result in results)],
            list(zip(labels, *(result._cells() for result in results), strict=True)),
            [*_observed_statistic(self.statistic), *self._footer(self.statistic is None)],
        )

    @property
    def _hypothesis(self) -> str:
        return f"{self.settings['poi']} = {self.settings['mu']:g}"

    def _cells(self) -> list[Cell]:
        errors = [self.cls_error, self.clsb_error, self.clb_error]
        observed = with_errors([self.cls, self.clsb, self.clb], errors)
        expected = with_errors(self.expected, self.expected_error)
        return expected if self.statistic is None else observed + expected

    def _figure_of(self, results: Sequence[Self]) -> Figure:
        binned = {
            r.method: (r.distributions.edges, r.distributions.signal, r.distributions.background)
            for r in results
        }
        return draw_distributions(
            binned, self.settings["statistic"], self._hypothesis, self.statistic
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Significance(MethodRecord):
    """The p-value of the background alone, and Z = max(0, Φ⁻¹(1 − p)).

    `expected_p` and `expected_z` are those at five quantiles under the signal, from the most
    significant to the least. The observed values are None for a blinded model, and a Z is None
    where no toy reached the tail. The errors are those of the Monte Carlo.
    """

    statistic: float | None = None
    p: float | None = None
    p_error: float | None = None
    z: float | None = None
    z_error: float | None = None
    expected_p: tuple[float, ...]
    expected_p_error: tuple[float, ...] | None = None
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
                *_observed_statistic(self.statistic),
                *self._footer(self.statistic is None),
            ],
        )

    def _columns(self) -> list[list[Cell]]:
        p = with_errors([self.p], [self.p_error]) + with_errors(
            self.expected_p, self.expected_p_error
        )
        z = [*with_errors([self.z], [self.z_error or None]), *self.expected_z]
        return [p[1:], z[1:]] if self.statistic is None else [p, z]


@dataclass(frozen=True, kw_only=True, repr=False)
class Sigma(MethodRecord):
    """The standard deviation of μ̂, from the `asimov` statistic and from the `curvature`.

    These are Eqs. 17 and 4 of Burns and Fisher; see `sheltie.sigma`.
    """

    asimov: float
    curvature: float

    def tables(self) -> list[Table]:
        poi, mu, true_mu = (self.settings[key] for key in ("poi", "mu", "true_mu"))
        title = f"Standard deviation of the fitted {poi} (Asimov set of {poi} = {true_mu:g})"
        rows = [(f"statistic at {poi} = {mu:g}", self.asimov), ("curvature", self.curvature)]
        return [Table(title, ["from the", "σ"], rows)]


def _observed_statistic(value: float | None) -> list[str]:
    return [] if value is None else [f"The observed statistic is {number(value)}."]
