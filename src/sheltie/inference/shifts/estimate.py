"""The result of a fit by any program: values, their covariance and their names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sheltie.errors import InputError
from sheltie.lists import quoted
from sheltie.model import Array
from sheltie.model.names import suggest

ROUNDING = 1e-6  # of a correlation; what a matrix may lack of being symmetric and positive


@dataclass(frozen=True, eq=False, init=False)
class Estimate:
    """Parameter `values` and their `covariance` matrix.

    Estimates are matched by `names`, which are "0", "1", … unless given.

    >>> nested.Estimate([1.2, 0.4], [[0.04, 0.01], [0.01, 0.09]], names=["a", "b"]).errors
    array([0.2, 0.3])
    """

    values: Array
    covariance: Array
    names: tuple[str, ...]

    def __init__(
        self, values: ArrayLike, covariance: ArrayLike, names: Sequence[str] | None = None
    ) -> None:
        vector = np.atleast_1d(as_numbers(values, "the values"))
        matrix = np.atleast_2d(as_numbers(covariance, "the covariance"))
        n = len(vector)
        if vector.ndim != 1 or matrix.shape != (n, n):
            raise InputError(
                "an estimate needs n values and an n × n covariance, but the shapes are "
                f"{vector.shape} and {matrix.shape}"
            )
        given = range(n) if names is None else [names] if isinstance(names, str) else names
        labels = tuple(map(str, given))
        if not len(labels) == len(set(labels)) == n:
            raise InputError(f"{n} values need {n} different names")
        _check_covariance(matrix)
        object.__setattr__(self, "values", vector)
        object.__setattr__(self, "covariance", (matrix + matrix.T) / 2)
        object.__setattr__(self, "names", labels)

    @property
    def errors(self) -> Array:
        """The standard deviations."""
        return np.sqrt(np.diag(self.covariance))

    def select(self, names: Sequence[str]) -> Estimate:
        """The estimate of the parameters in `names`, with the others marginalised."""
        rows = self.positions(names)
        return Estimate(self.values[rows], self.covariance[np.ix_(rows, rows)], names)

    def positions(self, names: Sequence[str]) -> list[int]:
        """Where each of `names` stands in `values`."""
        position = {name: k for k, name in enumerate(self.names)}
        for name in names:
            if name not in position:
                raise InputError(f"there is no parameter '{name}'{suggest(name, self.names)}")
        return [position[name] for name in names]


def in_common(estimates: Sequence[Estimate]) -> tuple[list[Estimate], list[str]]:
    """The `estimates` of the parameters that all of them have, and a note on any others."""
    shared = set.intersection(*(set(estimate.names) for estimate in estimates))
    unnamed = [e.names for e in estimates if e.names == tuple(map(str, range(len(e.names))))]
    if len(set(unnamed)) > 1:
        raise InputError("estimates of different lengths need names, by which they are matched")
    if not shared:
        raise InputError("the estimates have no parameter in common; they are matched by name")
    names = [name for name in estimates[0].names if name in shared]
    others = [name for estimate in estimates for name in estimate.names if name not in shared]
    notes = [f"Left out, since not every fit has them: {quoted(others)}."] if others else []
    return [e if list(e.names) == names else e.select(names) for e in estimates], notes


def as_numbers(array: ArrayLike, label: str) -> Array:
    """A copy of `array` as finite floats."""
    try:
        numbers = np.array(array, float)
    except TypeError, ValueError:
        raise InputError(f"{label} must be an array of numbers") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{label} must be finite")
    return numbers


def _check_covariance(matrix: Array) -> None:
    scale = np.sqrt(np.abs(np.diag(matrix))) + 1e-150
    correlation = matrix / np.outer(scale, scale)
    if np.abs(correlation - correlation.T).max(initial=0) > ROUNDING:
        raise InputError("the covariance is not symmetric")
    if (np.linalg.eigvalsh(correlation) < -ROUNDING * len(matrix)).any():
        raise InputError("the covariance gives some combination of parameters a negative variance")
