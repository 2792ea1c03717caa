"""What a datacard says, as records that remember their line."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from sheltie.formats.formulas import Product
from sheltie.formats.places import Place

FROM_HISTOGRAM = -1.0  # as a rate or an observation
DATA = "data_obs"
POI = "r"


@dataclass(frozen=True, slots=True)
class Column:
    """One process in one channel."""

    channel: str
    process: str
    is_signal: bool
    rate: float

    def __str__(self) -> str:
        return f"'{self.process}' in '{self.channel}'"


@dataclass(frozen=True, slots=True)
class Shapes:
    """A shapes line: patterns for a file and for its histograms. `file` is None for FAKE."""

    place: Place
    file: str | None = None
    nominal: str = ""
    varied: str | None = None


@dataclass(frozen=True, slots=True)
class Nuisance:
    """A row of the table. `entries` has, by column, the numbers or (down, up) pairs that are not 0.

    `count` is the N of a gmN.
    """

    place: Place
    name: str
    kind: Literal["lnN", "lnU", "gmN", "shape", "shape?"]
    entries: dict[int, float | tuple[float, float]]
    count: float = 0.0


@dataclass(frozen=True, slots=True)
class RateParam:
    """A factor on `columns`: a free parameter that starts at `value`, or a product of others.

    `pairs` are the (channel, process) that the line names, in Combine's order, columns or not.
    """

    place: Place
    name: str
    columns: tuple[int, ...]
    value: float | Product
    bounds: tuple[float, float]
    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Param:
    """A Gaussian constraint on a factor."""

    place: Place
    name: str
    mean: float
    sigma: float
    bounds: tuple[float, float]


@dataclass(frozen=True, slots=True)
class AutoMCStats:
    """The options for one channel's template statistics. Hist-mode 1 `normalises` variations."""

    place: Place
    threshold: float
    includes_signal: bool
    normalises: bool


@dataclass
class Card:
    """One datacard. The keys of `shapes` are (channel, process), and either may be ``*``."""

    path: Path
    observations: dict[str, float]
    columns: list[Column]
    shapes: dict[tuple[str, str], Shapes]
    observation_place: Place
    rate_place: Place
    nuisances: list[Nuisance] = field(default_factory=list)
    rate_params: list[RateParam] = field(default_factory=list)
    params: list[Param] = field(default_factory=list)
    groups: dict[str, dict[str, Place]] = field(default_factory=dict)
    auto_mc_stats: dict[str, AutoMCStats] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def indices(self) -> dict[str, dict[str, int]]:
        """The position of each column, by channel and process."""
        indices: dict[str, dict[str, int]] = {name: {} for name in self.observations}
        for index, column in enumerate(self.columns):
            indices[column.channel][column.process] = index
        return indices

    @cached_property
    def processes(self) -> dict[str, None]:
        """The names of all processes, in order."""
        return {column.process: None for column in self.columns}

    @property
    def needs_mass(self) -> bool:
        """Whether a shapes line has ``$MASS``."""
        patterns = (text for s in self.shapes.values() for text in (s.file, s.nominal, s.varied))
        return any("$MASS" in pattern for pattern in patterns if pattern)
