"""What a config says, before any histogram is read. Each `place` is for error messages."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sheltie.formats.signals import Coordinates
from sheltie.model import Modifier, Setting

# Pairs of a region's and a sample's name.
type Selection = frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Region:
    """A channel. `rebin` is a number of bins to merge, or the edges to keep."""

    name: str
    place: str
    path: str
    rebin: int | tuple[float, ...] = 1
    range: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Process:
    """A sample or the data, with the patterns that lead to its histograms."""

    name: str
    place: str
    path: str
    file: str
    nominal: str
    variation: str
    regions: tuple[str, ...]
    scale: float = 1.0
    is_signal: bool = False


@dataclass(frozen=True, slots=True)
class Point:
    """One signal: the `values` that it fills into patterns, and a `scale` on its yields."""

    name: str
    values: dict[str, str] = field(default_factory=dict)
    coordinates: Coordinates = field(default_factory=dict)
    scale: float = 1.0


@dataclass(frozen=True, slots=True)
class Variation:
    """A systematic that is read from histograms. `sides` maps up and down to their labels."""

    name: str
    place: str
    kind: Literal["shape", "fractions"]
    sides: dict[str, str]


@dataclass(frozen=True, slots=True)
class TemplateStatistics:
    """Which samples get an uncertainty from Sumw2, and of what kind.

    With `takes_counts`, whole numbers without Sumw2 are taken for unweighted simulated events.
    """

    selection: Selection
    treatment: Literal["fitted", "smeared", "ignored"] = "fitted"
    constraint: Literal["gaussian", "poisson"] = "gaussian"
    takes_counts: bool = True


@dataclass(frozen=True, slots=True)
class Analysis:
    """A whole config. `effects` lists what changes each (region, sample), in order."""

    path: Path
    regions: list[Region]
    samples: list[Process]
    data: Process | None
    statistics: TemplateStatistics
    points: dict[str, Point]
    default: str | None = None
    poi: str = "mu"
    effects: dict[tuple[str, str], list[Modifier | Variation]] = field(default_factory=dict)
    interpolation: dict[str, Any] = field(default_factory=dict)
    settings: list[tuple[str, Setting]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
