"""The ways in which a parameter can change a sample's yields.

Modifiers with the same name share their parameter. Per-bin modifiers have one parameter for
each bin, named ``name[0]``, ``name[1]`` and so on. Wherever bins are expected, a list, an array
or a histogram will do.
"""

from dataclasses import dataclass, field
from typing import Literal

from sheltie.model.arrays import Array, as_bins, as_errors
from sheltie.model.binning import Binning, binning_of, common_binning


@dataclass(frozen=True, slots=True)
class NormFactor:
    """A factor θ on the whole sample, or 1/θ with ``power=-1``. Free unless given a constraint."""

    name: str
    power: Literal[1, -1] = field(default=1, kw_only=True)


@dataclass(frozen=True, slots=True)
class Lumi:
    """A factor θ on the whole sample, with a Gaussian constraint 1 ± `uncertainty`."""

    uncertainty: float
    name: str = field(default="lumi", kw_only=True)


@dataclass(frozen=True, slots=True)
class NormSys:
    """A factor on the whole sample that is `up` at θ = 1 and `down` at θ = −1.

    Beyond ±1 it is up^θ or down^−θ. `interpolation` joins the two sides:

    - ``code4``: by a polynomial in the factor, between −1 and 1 (HistFactory's default).
    - ``code1``: with a kink at 0.
    - ``combine``: smoothly in the logarithm, between −0.5 and 0.5 (a datacard's lnN).

    ``collie`` is no factor: it is the flat case of the `HistoSys` of that name.
    """

    name: str
    up: float
    down: float
    interpolation: Literal["code4", "code1", "combine", "collie"] = field(
        default="code4", kw_only=True
    )


@dataclass(frozen=True, slots=True, eq=False)
class HistoSys:
    """A shift that turns the yields into `up` at θ = 1 and into `down` at θ = −1.

    With u = up − nominal and d = nominal − down, it is θ (u + d)/2 + e(θ) (u − d)/2, where the
    even function e depends on `interpolation`:

    - ``code4p``: |θ|, rounded off where |θ| < `width` (HistFactory's default, and Combine's).
    - ``code0``: |θ|.
    - ``collie``: 4θ² / (1 + 3|θ|). The sample is then floored at zero.
    """

    name: str
    up: Array
    down: Array
    interpolation: Literal["code4p", "code0", "collie"] = field(default="code4p", kw_only=True)
    width: float = field(default=1.0, kw_only=True)
    binning: Binning = field(init=False, repr=False)

    def __post_init__(self) -> None:
        sides = {"'up'": binning_of(self.up), "'down'": binning_of(self.down)}
        object.__setattr__(self, "binning", common_binning(f"'{self.name}'", sides))
        object.__setattr__(self, "up", as_bins(self.up, f"'up' of '{self.name}'"))
        object.__setattr__(self, "down", as_bins(self.down, f"'down' of '{self.name}'"))


@dataclass(frozen=True, slots=True, eq=False)
class BinErrors:
    """A modifier made from one absolute error per bin. Bins without error have a fixed θ."""

    name: str
    errors: Array
    binning: Binning = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "binning", binning_of(self.errors))
        object.__setattr__(self, "errors", as_errors(self.errors, f"the errors of '{self.name}'"))


@dataclass(frozen=True, slots=True, eq=False)
class StatError(BinErrors):
    """Template statistics: a factor per bin, shared by a channel's samples that carry the name.

    Its relative width is √(Σ errors²) / |Σ yields| over those samples.
    """

    constraint: Literal["gaussian", "poisson"] = field(default="gaussian", kw_only=True)


@dataclass(frozen=True, slots=True, eq=False)
class ShapeSys(BinErrors):
    """A factor per bin on one sample, with relative width errors / |yields|."""

    constraint: Literal["gaussian", "poisson"] = field(default="poisson", kw_only=True)


@dataclass(frozen=True, slots=True, eq=False)
class StatShift(BinErrors):
    """Template statistics as in Combine: each bin gains θ √(Σ (F × errors)²), with θ ~ N(0, 1).

    The sum is over a channel's samples that carry the name, and F is a sample's current rate
    factor, so the width moves during a fit.
    """


@dataclass(frozen=True, slots=True)
class ShapeFactor:
    """A free factor per bin. Channels that carry the name share it bin by bin."""

    name: str


# A plain union, since `isinstance` takes no alias.
Modifier = NormFactor | Lumi | NormSys | HistoSys | StatError | ShapeSys | StatShift | ShapeFactor


def is_collie(modifier: Modifier) -> bool:
    """Whether `modifier` uses Collie's morph."""
    return isinstance(modifier, NormSys | HistoSys) and modifier.interpolation == "collie"
