"""The parts of a result on shifts. Equation numbers are those of Gratton and Challinor."""

from dataclasses import dataclass

from sheltie.results.tails import AsymptoticTail, ToyTail


@dataclass(frozen=True)
class Histogram:
    """The fraction of toys whose χ² lies in each bin between `edges`."""

    edges: tuple[float, ...]
    fractions: tuple[float, ...]


@dataclass(frozen=True)
class Scatter:
    """For a few parameters, the expected `covariance` of their shifts, and some toys' `shifts`."""

    names: tuple[str, ...]
    covariance: tuple[tuple[float, ...], ...]
    shifts: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class ParameterShift:
    """`shift` = `subset` − `full`, with its width `sigma` from Eq. 13.

    `toy_sigma` is half the range of the central 68% of the toys' shifts.
    """

    name: str
    full: float | None
    subset: float | None
    shift: float | None
    sigma: float
    full_error: float
    subset_error: float
    toy_sigma: float | None


@dataclass(frozen=True)
class ExtensionShift:
    """`shift` = `extended` − `restricted`, with its width `sigma` from Eq. 29."""

    name: str
    extended: float | None
    restricted: float | None
    shift: float | None
    sigma: float
    extended_error: float
    toy_sigma: float | None


@dataclass(frozen=True)
class Direction:
    """One independent way for the parameters to shift.

    `vector` is a shift of one standard deviation, with an entry for each listed parameter, and
    `width` is its size over the subset's error. The data have moved by `pull` times `vector`.
    """

    width: float
    pull: float | None
    vector: tuple[float, ...]


@dataclass(frozen=True)
class ChannelShift:
    """The test of the shift when only the channel `name` is dropped, and any `caution` on it."""

    name: str
    chi2: float
    ndof: int
    asymptotic: AsymptoticTail
    toys: ToyTail | None
    caution: str | None
