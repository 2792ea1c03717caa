"""The result of one point among many."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from sheltie.display.table import Measured
from sheltie.results.comparison.record import Comparison, Ratio, Verdict
from sheltie.results.limit.record import Limit
from sheltie.results.old_kinds import kind_of
from sheltie.results.record import plain

# Where each limit stands among the expected ones.
EXPECTED = frozendict(minus2=0, minus1=1, median=2, plus1=3, plus2=4)


@dataclass(frozen=True)
class PointResult:
    """One point, with its `result` or else the `error` that stopped it.

    `asymptotic`, `toys`, `ratio` and `verdict` are None where they were not computed.
    """

    name: str
    coordinates: Mapping[str, float]
    result: Comparison | Limit | None = None
    error: str | None = None

    @property
    def asymptotic(self) -> Limit | None:
        """The asymptotic limit."""
        return self.limit("asymptotic")

    @property
    def toys(self) -> Limit | None:
        """The toy limit."""
        return self.limit("toys")

    @property
    def ratio(self) -> Ratio | None:
        """As in `Comparison`."""
        return self.result.ratio if isinstance(self.result, Comparison) else None

    @property
    def verdict(self) -> Verdict | None:
        """As in `Comparison`."""
        return self.result.verdict if isinstance(self.result, Comparison) else None

    def limit(self, method: str) -> Limit | None:
        """The limit from the `method` ``asymptotic`` or ``toys``."""
        if isinstance(self.result, Comparison):
            return self.result.toys if method == "toys" else self.result.asymptotic
        return self.result if self.result and self.result.method == method else None

    def to_dict(self) -> dict[str, Any]:
        """The name and the coordinates, beside the keys of the result or the ``error``."""
        outcome = self.result.to_dict() if self.result else {"error": self.error}
        return {"name": self.name, "coordinates": plain(self.coordinates), **outcome}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        coordinates = {label: float(value) for label, value in content["coordinates"].items()}
        if "error" in content:
            return cls(str(content["name"]), coordinates, error=str(content["error"]))
        record = Comparison if kind_of(content) == Comparison.kind else Limit
        return cls(str(content["name"]), coordinates, record.from_dict(content))


def measured(source: Any, which: str) -> Measured:
    """The ``observed`` value or one of the `EXPECTED` ones, of a limit or a ratio or None."""
    if source is None:
        return Measured(None, None)
    if which == "observed":
        return Measured(source.observed, source.observed_error)
    k = EXPECTED[which]
    return Measured(source.expected[k], source.expected_error and source.expected_error[k])
