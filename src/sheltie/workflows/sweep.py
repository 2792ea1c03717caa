"""Both limits across a family of models, to see where the asymptotic formulae stop holding."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

lazy from distributed import Client

from sheltie.atomic import PathLike
from sheltie.errors import InputError
from sheltie.inference.methods import Asymptotic, Toys
from sheltie.model import Model
from sheltie.model.point import MAX_POINTS, Point
from sheltie.results.limit.record import BAND
from sheltie.results.sweep.record import Sweep
from sheltie.workflows.many_points import run_points


def sweep(
    family: Callable[..., Model],
    variables: Mapping[str, Iterable[float]],
    method: Asymptotic | Toys | None = None,
    *,
    cl: float = 0.95,
    quantiles: Sequence[float] = BAND,
    compare: bool = True,
    workers: int | None = None,
    output: PathLike | None = None,
    client: Client | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """The toy and asymptotic limits, their ratio and the verdict, for each model of a `family`.

    `variables` maps one or two labels to their values. `family` is called with one value of each,
    in that order, for every combination, and returns the model. A point that fails keeps its
    error and does not stop the others. The options are those of `scan`, and a point's name is made
    of its labels and values.

    >>> family = lambda k: scale_systematics(model, k, "jes")
    >>> [point.name for point in sweep(family, {"factor on jes": [0, 2]}, Asymptotic())]
    ['factor on jes = 0', 'factor on jes = 2']
    """
    if not callable(family):
        raise InputError(
            f"the family must be a function that returns a Model, not a {type(family).__name__}"
        )
    if not isinstance(variables, Mapping) or len(variables) not in (1, 2):
        raise InputError("a sweep needs one or two variables, as in {'bins': [1, 2, 4]}")
    axes = {label: _values_of(label, values) for label, values in variables.items()}
    points = (_point(family, axes, values) for values in itertools.product(*axes.values()))
    return run_points(
        Sweep,
        points,
        method,
        cl=cl,
        quantiles=quantiles,
        compare=compare,
        workers=workers,
        output=output,
        client=client,
        progress=progress,
    )


def _values_of(label: str, given: Any) -> list[float]:
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise InputError(f"the variable {label!r} needs a list of numbers, not {given!r}")
    values = list(itertools.islice(given, MAX_POINTS + 1))
    if not values:
        raise InputError(f"the variable {label!r} has no values")
    for value in values:
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"the values of {label!r} must be finite numbers, unlike {value!r}")
    return values


def _point(family: Callable[..., Model], labels: Iterable[str], values: tuple[float, ...]) -> Point:
    # Rounded, so that 0.1 + 0.2 and 0.3 are one point to a saved run.
    coordinates = {k: float(f"{float(v):z.12g}") for k, v in zip(labels, values, strict=True)}
    name = " & ".join(f"{label} = {value:.12g}" for label, value in coordinates.items())
    return Point(name, coordinates, partial(family, *values))
