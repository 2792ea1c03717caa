"""Tests of one hypothesis: of a signal strength, or of the background alone."""

from dataclasses import dataclass

from sheltie.results.record import MethodRecord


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


@dataclass(frozen=True, kw_only=True, repr=False)
class Sigma(MethodRecord):
    """The standard deviation of μ̂, from the `asimov` statistic and from the `curvature`."""

    asimov: float
    curvature: float
