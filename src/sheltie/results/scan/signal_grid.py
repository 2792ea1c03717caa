"""Points placed on the axes of a scan, and what their limits exclude."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sheltie.errors import InputError
from sheltie.model import Array
from sheltie.model.names import suggest
from sheltie.results.points.entry import EXPECTED, PointResult, measured
from sheltie.results.points.record import PointResults, headline_limits
from sheltie.results.scan import zero_crossings
from sheltie.results.scan.theory import Theory


@dataclass(frozen=True, kw_only=True, repr=False)
class SignalGrid(PointResults):
    """The numbers of a `Scan`, from which its tables and plots are made."""

    theory: Theory | None = None
    chosen_axes: tuple[str, ...] = ()

    def with_axes(self, *variables: str) -> Self:
        """This scan, shown over one or two of its `variables`, in this order."""
        for label in variables:
            if label not in self.variables:
                raise InputError(f"there is no variable {label!r}{suggest(label, self.variables)}")
        scan = replace(self, chosen_axes=variables)
        scan.require_axes()
        return scan.with_theory(self.theory) if self.theory else scan

    def with_theory(self, theory: Theory) -> Self:
        """This scan, with its limits as cross-sections and set against the prediction."""
        if not isinstance(theory, Theory):
            raise InputError(f"expected a Theory, such as read_theory returns, not {theory!r}")
        self.require_axes()
        named = [v for v in self.variables if v.casefold() == str(theory.variable).casefold()]
        if not named and len(self.axes) > 1:
            raise InputError(f"the theory's variable must be named {' or '.join(self.axes)}")
        variable = (named or self.axes)[0]
        if variable not in self.axes:
            raise InputError(f"the theory is over {variable}, and the scan over {self.axes[0]}")
        values = self.places[:, self.axes.index(variable)]
        low, high = theory.values[0], theory.values[-1]
        if values.min() < low or values.max() > high:
            raise InputError(
                f"the theory covers {variable} from {low:g} to {high:g}, but the points run from "
                f"{values.min():g} to {values.max():g}"
            )
        return replace(self, theory=replace(theory, variable=variable))

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The variables to show: by default those that vary, or the first if they vary together."""
        if self.chosen_axes:
            return self.chosen_axes
        seen = {v: {p.coordinates[v] for p in self._having([v])} for v in self.variables}
        varying = tuple(v for v in seen if len(seen[v]) > 1) or self.variables[:1]
        if len(varying) == 2 and not zero_crossings.spans_area(
            _places(self._having(varying), varying)
        ):
            return varying[:1]
        return varying

    @cached_property
    def placed(self) -> list[PointResult]:
        """The points that have a value on each of the `axes`, sorted by those values."""
        return sorted(self._having(self.axes), key=lambda p: [p.coordinates[v] for v in self.axes])

    @cached_property
    def places(self) -> Array:
        """The coordinates of the `placed` points, as [point, axis]."""
        return _places(self.placed, self.axes)

    @property
    def scales(self) -> list[str]:
        """For each axis, whether it is interpolated and drawn as ``linear`` or ``log``."""
        return [
            "log" if zero_crossings.Scale.of(v).is_logarithmic else "linear" for v in self.places.T
        ]

    def require_axes(self, wanted: int | None = None) -> None:
        """Raise InputError unless the points form a line or a plane, with `wanted` axes."""
        axes = ", ".join(self.axes)
        if not self.axes:
            raise InputError("the points have no coordinates, such as a mass, to show them over")
        if len(self.axes) > 2 or len(set(self.axes)) < len(self.axes):
            raise InputError(f"the points vary in {axes}; choose one or two as the axes")
        if not self.placed:
            raise InputError(f"no point has a value for each of {axes}; choose the axes")
        if len(np.unique(self.places, axis=0)) < len(self.places):
            raise InputError(f"several points have the same {axes}; keep one of each by name")
        if len(self.axes) == 2 and not zero_crossings.spans_area(self.places):
            raise InputError(f"the points lie on one line in {axes}; choose one axis")
        if wanted not in (None, len(self.axes)):
            kind = "contours" if len(self.axes) == 2 else "excluded ranges"
            raise InputError(f"this scan is over {axes}, so it has {kind}")

    @property
    def has_axes(self) -> bool:
        """Whether the points can be plotted."""
        try:
            self.require_axes()
        except InputError:
            return False
        return True

    def limits(self, method: str | None = None, which: str = "observed") -> Array:
        """The limit at each `placed` point: on μ, or with a `theory` on the cross-section.

        It is infinite where no μ is excluded, and NaN where there is no result.
        """
        for given, known in ((method or self.methods[0], self.methods), (which, self._limit_names)):
            if given not in known:
                raise InputError(f"this scan has no {given!r} limits, only {', '.join(known)}")
        found = (point.limit(method or self.methods[0]) for point in self.placed)
        return np.array([measured(limit, which).value for limit in found], float) * self.unit

    @property
    def unit(self) -> Array:
        """What μ = 1 stands for at each `placed` point."""
        if self.theory is None:
            return np.ones(len(self.placed))
        return self.theory.normalisation(self._theory_values)

    @property
    def predicted(self) -> Array:
        """At each `placed` point, the value below which `limits` exclude it."""
        return self.unit if self.theory is None else self.theory.at(self._theory_values)

    def excluded(
        self, method: str | None = None, which: str = "observed"
    ) -> list[tuple[float, float]]:
        """The excluded ranges of a scan over one variable, with ln(limit) interpolated linearly."""
        self.require_axes(1)
        x, logarithms = self.places[:, 0], np.log(self.limits(method, which))
        if self.theory is None:
            return zero_crossings.negative_ranges(x, logarithms)
        # The prediction may be known between the points too.
        finer = np.union1d(x, np.clip(self.theory.values, x[0], x[-1]))
        margins = zero_crossings.interpolate(finer, x, logarithms - np.log(self.unit))
        margins += np.log(self.theory.normalisation(finer) / self.theory.at(finer))
        return zero_crossings.negative_ranges(finer, margins)

    def margins(self, method: str | None = None, which: str = "observed") -> Array:
        """ln(limit / prediction) at each `placed` point, which is negative if it is excluded."""
        return np.log(self.limits(method, which) / self.predicted)

    def contours(self, method: str | None = None, which: str = "observed") -> list[Array]:
        """The borders of the region that a scan over two variables excludes, as [vertex, axis]."""
        self.require_axes(2)
        return zero_crossings.zero_contours(self.places, self.margins(method, which))

    @cached_property
    def _limit_names(self) -> list[str]:
        return list(dict.fromkeys([*headline_limits(self)[:-1], *EXPECTED]))

    @property
    def _theory_values(self) -> Array:
        assert self.theory is not None
        return _places(self.placed, [str(self.theory.variable)])[:, 0]

    def _having(self, variables: Sequence[str]) -> list[PointResult]:
        return [point for point in self.points if point.coordinates.keys() >= set(variables)]


def _places(points: Sequence[PointResult], axes: Sequence[str]) -> Array:
    return np.array([[point.coordinates[v] for v in axes] for point in points], float)
