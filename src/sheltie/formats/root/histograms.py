"""Histograms from ROOT files. docs/inputs.md states the rules."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy import uproot

from sheltie.atomic import PathLike
from sheltie.errors import InputError
from sheltie.formats.files import unreadable
from sheltie.formats.root.bin_labels import Labels, describe, is_same_order, labels_of, positions
from sheltie.formats.root.buffer import buffer_notes, buffered_entries
from sheltie.lists import quoted
from sheltie.model import Array
from sheltie.model.binning import edges_of, is_same_binning
from sheltie.model.names import suggest

MAX_OBJECT_SIZE = 64 * 2**20  # uncompressed; far above a histogram with the most bins allowed
HISTOGRAM_CLASS = re.compile(r"TH[123][CSILFD]")


@dataclass(frozen=True, slots=True, eq=False)
class Histogram:
    """The bins of a TH1, TH2 or TH3 in one row, with the last axis running fastest.

    Without stored errors, `variances` are |values| as in ROOT and `has_sumw2` is False; they are
    right if the histogram `is_unweighted`. `axes` holds the edges of each axis, and `outside` the
    sum of all under- and overflow bins. `labels` are those of each axis now, and `written` those
    that it has in the file.
    """

    name: str
    values: Array
    variances: Array
    axes: tuple[Array, ...]
    has_sumw2: bool
    outside: float
    is_unweighted: bool
    was_buffered: bool
    labels: tuple[Labels, ...]
    written: tuple[Labels, ...]

    @property
    def edges(self) -> Array | None:
        """The bin edges, or None if there are several axes."""
        return edges_of(self.axes)

    @property
    def errors(self) -> Array:
        """The square roots of `variances`. A damaged Sumw2 shows only when it is needed."""
        if not (valid := np.isfinite(self.variances) & (self.variances >= 0)).all():
            b = int(np.argmin(valid))
            raise InputError(f"{self.name} has a Sumw2 of {self.variances[b]:g} in bin {b}")
        return np.sqrt(self.variances)

    def remarks(self, *, is_data: bool = False) -> dict[str, str]:
        """What a user should know about a nominal template or the data, by kind of remark."""
        remarks = {}
        if self.outside:
            # Notes outlive blinding, so they must not quote the data.
            events = "events" if is_data else f"{self.outside:.4g} events"
            remarks["overflow"] = (
                f"{self.name} has {events} in its under- and overflow, which are left out."
            )
        if (negative := np.flatnonzero(self.values < 0)).size:
            remarks["negative"] = (
                f"{self.name} is negative in bin {negative[0]}, and is used as it is."
            )
        if not all(map(is_same_order, self.labels, self.written, strict=True)):
            remarks["labels"] = (
                f"The bins of {self.name} are in another order than the data's, and are matched "
                "by label."
            )
        if is_data and not self._holds_counts():
            remarks["weighted"] = (
                f"The data, {self.name}, are weighted or not whole numbers. They are taken as "
                "Poisson counts, without rounding, and their stored errors are not used."
            )
        return remarks

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.remarks().values())

    @property
    def data_notes(self) -> tuple[str, ...]:
        return tuple(self.remarks(is_data=True).values())

    def _holds_counts(self) -> bool:
        is_whole = np.allclose(self.values, np.round(self.values), rtol=0, atol=1e-6)
        is_weighted = self.has_sumw2 and not np.allclose(self.variances, self.values, rtol=1e-4)
        return is_whole and not is_weighted

    def like(self, reference: Histogram) -> Histogram:
        """This histogram with the bins of `reference`, to which labelled ones are matched.

        An axis without labels is taken to be in the order in which `reference` was written, as
        a variation is in that of its nominal.
        """
        result = self
        if len(self.axes) == len(reference.axes):
            for axis, wanted in enumerate(reference.labels):
                labels = self.labels[axis]
                if not labels and len(reference.written[axis]) == len(self.axes[axis]) - 1:
                    labels = reference.written[axis]
                if not is_same_order(labels, wanted):
                    result = result._reordered(axis, labels, reference)
        result.check_binning(reference)
        common = zip(reference.labels, self.labels, strict=True)
        return replace(result, labels=tuple(theirs or own for theirs, own in common))

    def _reordered(self, axis: int, labels: Labels, reference: Histogram) -> Histogram:
        shape = [len(edges) - 1 for edges in self.axes]
        order = positions(labels, reference.labels[axis])
        if np.delete(self.values.reshape(shape), [b for b in order if b >= 0], axis).any():
            raise InputError(
                f"the bins cannot be matched: {reference.name} has "
                f"{describe(reference.labels[axis])}, but {self.name} has {describe(labels)}"
            )
        # A label that it lacks takes the empty bin that is added at the end.
        padding = [(0, int(k == axis)) for k in range(len(shape))]
        values, variances = (
            np.pad(bins.reshape(shape), padding).take(order, axis).ravel()
            for bins in (self.values, self.variances)
        )
        axes = (*self.axes[:axis], reference.axes[axis], *self.axes[axis + 1 :])
        return replace(self, values=values, variances=variances, axes=axes)

    def check_binning(self, other: Histogram) -> None:
        """Raise an InputError that names both histograms, unless they have the same bins."""
        if not is_same_binning(self.axes, other.axes):
            raise InputError(
                f"the binnings differ: {self.name} has {self._binning()}, "
                f"but {other.name} has {other._binning()}"
            )

    def _binning(self) -> str:
        shape = " × ".join(str(len(edges) - 1) for edges in self.axes)
        shown = (
            np.array2string(e, threshold=12, formatter={"all": "{:g}".format}) for e in self.axes
        )
        return f"{shape} bins with edges {' × '.join(shown)}"


class SharedBins:
    """The bins of a region, which are those of its `reference` histogram."""

    def __init__(self, reference: Histogram) -> None:
        self.reference = reference
        self._first_labelled: dict[int, Histogram] = {}  # for the axes that it has no labels on

    def match(self, histogram: Histogram) -> Histogram:
        """`histogram` with these bins."""
        matched = histogram.like(self.reference)
        for axis, labels in enumerate(matched.labels):
            if labels and not self.reference.labels[axis]:
                first = self._first_labelled.setdefault(axis, matched)
                if not is_same_order(first.labels[axis], labels):
                    raise InputError(
                        f"{first.name} has {describe(first.labels[axis])} and {matched.name} "
                        f"{describe(labels)}, but {self.reference.name} has none to match them to"
                    )
        return matched


class RootFile:
    """An open ROOT file. Folders are read when first needed, and only once.

    A key is ``folder/name;cycle``, or ``folder/name`` for the highest cycle. ROOT itself takes
    the cycle that the folder lists first, which in files written by uproot is the lowest. With
    `like_root` so does this class, and `older` collects the keys for which that mattered.
    """

    def __init__(self, path: PathLike, *, like_root: bool = False) -> None:
        self.path, self.like_root = Path(path), like_root
        self.older: list[str] = []
        self.buffered: list[str] = []  # the names of the histograms read that had a filled buffer
        with ExitStack() as stack:
            try:
                # Given a name, uproot would look for a URL or an object's key in it.
                self._file = stack.enter_context(self.path.open("rb"))
                is_root = self._file.read(4) == b"root"
            except OSError as error:
                raise unreadable(path, error) from None
            if not is_root:
                raise InputError(f"{path}: this is not a ROOT file")
            with self._decoding("its list of contents"):
                top = uproot.open(
                    self._file, object_cache=None, array_cache=None, use_threads=False
                )
            stack.pop_all()
        self._folders: dict[str, Any] = {"": top}
        self._first_cycles: dict[str, dict[str, str]] = {}  # by folder and name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def __contains__(self, key: str) -> bool:
        return self._record(key) is not None

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The keys of all histograms, without cycles."""
        with self._decoding("its list of contents"):
            classes = self._folders[""].classnames(cycle=False)
        return tuple(key for key, name in classes.items() if HISTOGRAM_CLASS.fullmatch(name))

    def class_name(self, key: str) -> str:
        """The ROOT class of the object at `key`, such as ``TH1D``."""
        return str(self._existing(key).fClassName)

    def histogram(self, key: str) -> Histogram:
        """The histogram at `key`. A wrong key is an InputError with the nearest ones."""
        record, name = self._existing(key), f"'{key}' in {self.path.name}"
        if not HISTOGRAM_CLASS.fullmatch(record.fClassName):
            raise InputError(
                f"{self.path}: '{key}' is a {record.fClassName}, not a TH1, TH2 or TH3"
            )
        if record.fObjlen > MAX_OBJECT_SIZE:
            raise InputError(
                f"{self.path}: '{key}' is larger than the limit of {MAX_OBJECT_SIZE >> 20} MB"
            )
        with self._decoding(f"'{key}'"):
            histogram = _convert(record.get(), name)
        valid = np.isfinite(histogram.values)
        if not valid.all():
            b = int(np.argmin(valid))
            raise InputError(f"{self.path}: '{key}' is {histogram.values[b]} in bin {b}")
        if histogram.was_buffered:
            self.buffered.append(name)
        return histogram

    def _existing(self, key: str) -> Any:
        if (record := self._record(key)) is None:
            raise InputError(f"{self.path}: there is no histogram '{key}'{suggest(key, self.keys)}")
        return record

    def _record(self, key: str) -> Any:
        """The TKey at `key`, or None."""
        parent, _, name = "/".join(filter(None, key.split("/"))).rpartition("/")
        if parent not in self._folders:
            record = self._record(parent)
            if record is None or not record.fClassName.startswith("TDirectory"):
                return None
            with self._decoding(f"the folder '{parent}'"):
                self._folders[parent] = record.get()
        try:
            record = self._folders[parent].key(name)
        except KeyError:
            return None
        if self.like_root and record.fCycle > 1 and record.fName == name:
            first = self._first_listed(parent, name)
            if first.fCycle != record.fCycle:
                self.older.append(f"{key};{first.fCycle}")
            return first
        return record

    def _first_listed(self, parent: str, name: str) -> Any:
        folder = self._folders[parent]
        if parent not in self._first_cycles:
            keys = reversed(folder.keys(recursive=False))
            self._first_cycles[parent] = {key.rpartition(";")[0]: key for key in keys}
        return folder.key(self._first_cycles[parent][name])

    @contextmanager
    def _decoding(self, what: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception:  # uproot and its decompressors raise many types on damaged bytes
            raise InputError(
                f"{self.path}: cannot read {what}; the file is truncated or damaged"
            ) from None


def _convert(source: Any, name: str) -> Histogram:
    cells = np.array(source.values(flow=True), dtype=float)
    sumw2 = np.array(source.member("fSumw2"), dtype=float)
    is_stored = sumw2.size == cells.size
    squares = sumw2.reshape(cells.shape, order="F") if is_stored else abs(cells)
    # ROOT fills these in when a bin is first read, and starts a Sumw2 if they have weights.
    entries, weights = buffered_entries(source, name)
    np.add.at(cells, entries, weights)
    np.add.at(squares, entries, weights**2)
    is_stored |= bool(np.any(weights != 1))

    inside = (slice(1, -1),) * cells.ndim
    values, variances = cells[inside].flatten(), squares[inside].flatten()
    cells[inside] = 0
    is_whole = bool(np.all(values == np.round(values)))
    # Some writers fill Sumw2 with the contents. Only whole numbers can truly have such errors.
    is_copy = np.allclose(variances, abs(values), rtol=1e-6, atol=0) and not is_whole
    labels = tuple(map(labels_of, source.axes))
    return Histogram(
        name,
        values,
        variances,
        axes=tuple(np.array(axis.edges(), dtype=float) for axis in source.axes),
        has_sumw2=is_stored and not is_copy,
        outside=float(cells.sum()),
        is_unweighted=not is_stored and is_whole and bool(values.any() and values.min() >= 0),
        was_buffered=bool(weights.size),
        labels=labels,
        written=labels,
    )


class RootFiles(ExitStack):
    """Opens each file once, and closes them all at the end of a ``with`` block."""

    def __init__(self, *, like_root: bool = False) -> None:
        super().__init__()
        self._like_root = like_root
        self._open: dict[Path, RootFile] = {}

    def __getitem__(self, path: PathLike) -> RootFile:
        path = Path(path)
        if path not in self._open:
            self._open[path] = self.enter_context(RootFile(path, like_root=self._like_root))
        return self._open[path]

    @property
    def notes(self) -> list[str]:
        """A note if a histogram was read that is not its key's newest, and one on buffers."""
        older = [key for file in self._open.values() for key in file.older]
        note = (
            "Some keys were written more than once, with the oldest listed first. As in ROOT that "
            f"one is read, where uproot would read the newest: {quoted(older, 2)}."
        )
        buffered = [name for file in self._open.values() for name in file.buffered]
        return [note] * bool(older) + buffer_notes(buffered)
