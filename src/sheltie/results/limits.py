"""Upper limits on μ."""

from dataclasses import dataclass

from sheltie.results.record import MethodRecord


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
    """

    observed: float | None = None
    observed_error: float | None = None
    expected: tuple[float, ...]
    expected_error: tuple[float, ...] | None = None
    curve: CLsCurve
