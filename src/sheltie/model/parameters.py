"""Parameters, their constraints, and the settings that override their defaults."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True, slots=True)
class Gaussian:
    """An auxiliary measurement `centre` ± `sigma` of the parameter."""

    centre: float
    sigma: float


@dataclass(frozen=True, slots=True)
class Poisson:
    """An auxiliary `count` whose mean is `tau` times the parameter."""

    count: float
    tau: float


@dataclass(frozen=True, slots=True)
class Uniform:
    """A flat prior between the bounds: no penalty in fits, but drawn in hybrid toys.

    Without stated bounds it spans [−5, 5], or [0, 10] for a factor.
    """


type Constraint = Gaussian | Poisson | Uniform


@dataclass(frozen=True, slots=True)
class Parameter:
    """One number of a model, with the settings that apply to it.

    A `floated` parameter has no penalty in fits, but hybrid toys draw it from its constraint.
    A `smeared` one is fixed in fits, but all toys draw it. `group` is the name of its modifier.
    """

    name: str
    group: str
    init: float
    bounds: tuple[float, float]
    constraint: Constraint | None = None
    fixed: bool = False
    floated: bool = False
    smeared: bool = False

    @property
    def is_fitted(self) -> bool:
        """Whether fits may move it."""
        return not (self.fixed or self.smeared)

    @property
    def has_penalty(self) -> bool:
        """Whether its constraint is a term of the likelihood in fits."""
        measured = isinstance(self.constraint, Gaussian | Poisson)
        return measured and self.is_fitted and not self.floated


@dataclass(frozen=True, slots=True)
class Setting:
    """Overrides for the `Parameter` called `name`, or for every bin of a per-bin modifier.

    None keeps the default. Of two settings for one parameter, the later wins.
    """

    name: str
    _: KW_ONLY
    init: float | None = None
    bounds: tuple[float, float] | None = None
    constraint: Constraint | None = None
    fixed: bool | None = None
    floated: bool | None = None
    smeared: bool | None = None


def covering_bounds(parameters: Sequence[Parameter]) -> tuple[float, float]:
    """The smallest range that holds those of all `parameters`."""
    return min(p.bounds[0] for p in parameters), max(p.bounds[1] for p in parameters)
