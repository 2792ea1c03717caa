"""Finding a config's histograms, and giving them their region's binning."""

import glob
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from sheltie.errors import InputError
from sheltie.formats.config.description import Point, Process, Region
from sheltie.formats.root.histograms import Histogram, RootFiles, SharedBins
from sheltie.model import Array
from sheltie.model.names import suggest

PLACEHOLDER = re.compile(r"\{\{|\}\}|\{\s*(\w*)\s*\}")
EDGE_TOLERANCE = 1e-3  # of the narrowest bin, since edges are typed with a few digits


def fill(pattern: str, values: Mapping[str, str]) -> str:
    """`pattern` with each ``{word}`` replaced. Doubled braces stand for single ones."""

    def replacement(match: re.Match[str]) -> str:
        word = match[1]
        if word is not None and word not in values:
            raise InputError(f"{pattern!r} has the unknown {{{word}}}{suggest(word, values)}")
        return match[0][0] if word is None else values[word]

    return PLACEHOLDER.sub(replacement, pattern)


class Templates(RootFiles):
    """The histograms of one signal point. Those in `known` are not read again."""

    def __init__(self, folder: Path, point: Point, known: Mapping[tuple[str, str], Histogram]):
        super().__init__()
        self.folder, self.known = folder, known
        self.values = {**point.values, "signal": point.name}
        self.used: dict[tuple[str, str], Histogram] = {}
        self._paths: dict[str, Path] = {}

    def nominal(self, region: Region, process: Process) -> Histogram:
        values = self._values(region, process)
        return self._read(
            fill(process.file, values | {"variation": "nominal"}), fill(process.nominal, values)
        )

    def varied(self, region: Region, process: Process, systematic: str, label: str) -> Histogram:
        values = self._values(region, process) | {"systematic": systematic}
        values["variation"] = fill(label, values)
        return self._read(fill(process.file, values), fill(process.variation, values))

    def _values(self, region: Region, process: Process) -> dict[str, str]:
        values = self.values | {"region": fill(region.path, self.values)}
        return values | {"sample": fill(process.path, values)}

    def _read(self, file: str, key: str) -> Histogram:
        histogram = self.used.get((file, key)) or self.known.get((file, key))
        if histogram is None:
            if file not in self._paths:
                self._paths[file] = self._find(file)
            histogram = self[self._paths[file]].histogram(key)
        self.used[file, key] = histogram
        return histogram

    def _find(self, file: str) -> Path:
        if "*" not in file:
            return self.folder / file
        found = sorted(glob.glob(glob.escape(file).replace("[*]", "*"), root_dir=self.folder))
        if len(found) != 1:
            some = f" ({', '.join(found[:3])})" if found else ""
            raise InputError(f"{file!r} must match one file, but matches {len(found)}{some}")
        return self.folder / found[0]


class Binning:
    """A region's `range` and `rebin`, worked out for the bins of a `reference` histogram."""

    def __init__(self, region: Region, reference: Histogram) -> None:
        self.reference, self._shared = reference, SharedBins(reference)
        self.used = range(len(reference.values))  # the reference's bins that are not cut away
        self.is_unchanged = region.rebin == 1 and region.range is None
        self.has_range = region.range is not None or isinstance(region.rebin, tuple)
        if self.is_unchanged:
            return
        if (edges := reference.edges) is None:
            raise InputError(f"'rebin' and 'range' need one axis, but {reference.name} has more")
        low, high = region.range or (-np.inf, np.inf)
        first = self._edge(edges, max(low, edges[0]))
        last = self._edge(edges, min(high, edges[-1]))
        if isinstance(region.rebin, tuple):
            kept = np.array([self._edge(edges, edge) for edge in region.rebin])
            if region.range is not None and not (kept[0] == first and kept[-1] == last):
                raise InputError("the edges in 'rebin' must start and end where 'range' does")
        elif (last - first) % region.rebin:
            raise InputError(f"{last - first} bins cannot be merged in groups of {region.rebin}")
        else:
            kept = np.arange(first, last + 1, region.rebin)
        if len(kept) < 2 or not np.diff(kept).all():
            raise InputError(f"'range' or 'rebin' leaves a bin of {reference.name} without width")
        self.kept, self.used = kept, range(kept[0], kept[-1])

    def _edge(self, edges: Array, value: float) -> int:
        index = int(np.argmin(np.abs(edges - value)))
        if abs(edges[index] - value) > EDGE_TOLERANCE * np.diff(edges).min():
            raise InputError(
                f"{value:g} is not a bin edge of {self.reference.name}; "
                f"the nearest is {edges[index]:g}"
            )
        return index

    def merge(self, bins: Array) -> Array:
        """Sums over the new bins."""
        return bins if self.is_unchanged else np.add.reduceat(bins[: self.kept[-1]], self.kept[:-1])

    def apply(self, histogram: Histogram) -> Histogram:
        """`histogram`, which must have the reference's bins, with the new ones."""
        histogram = self._shared.match(histogram)
        if self.is_unchanged:
            return histogram
        return replace(
            histogram,
            values=self.merge(histogram.values),
            variances=self.merge(histogram.variances),
            axes=(histogram.axes[0][self.kept],),
            outside=0.0 if self.has_range else histogram.outside,
        )
