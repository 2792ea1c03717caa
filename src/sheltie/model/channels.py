"""Samples, and the channels that hold them beside the data."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from sheltie.errors import InputError
from sheltie.model.arrays import Array, as_bins, as_tuple, edges_of
from sheltie.model.modifiers import Modifier


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """One process in one channel: its nominal `yields` and what may change them.

    `floor` says what happens where shifts make a bin of this sample negative: nothing
    (``none``), it becomes zero (``zero``), or it becomes zero and the sample is scaled back to
    its nominal integral (``renormalise``). `edges` come from `yields` if that is a histogram.
    """

    name: str
    yields: Array
    modifiers: Sequence[Modifier] = ()
    _: KW_ONLY
    floor: Literal["none", "zero", "renormalise"] = "none"
    edges: Array | None = None

    def __post_init__(self) -> None:
        if self.edges is None:
            object.__setattr__(self, "edges", edges_of(self.yields))
        object.__setattr__(self, "yields", as_bins(self.yields, f"the yields of '{self.name}'"))
        object.__setattr__(
            self, "modifiers", as_tuple(self.modifiers, f"the modifiers of '{self.name}'")
        )


@dataclass(frozen=True, slots=True, eq=False)
class Channel:
    """A signal or control region: its `samples` and the observed `data`.

    `edges` serve only to label bins. The bins listed in `dropped`, counted from 0, are left out
    of the likelihood; their parameters stay.
    """

    name: str
    samples: Sequence[Sample]
    data: Array
    _: KW_ONLY
    edges: Array | None = None
    dropped: Sequence[int] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "samples", as_tuple(self.samples, f"the samples of '{self.name}'"))
        object.__setattr__(self, "dropped", tuple(sorted({int(b) for b in self.dropped})))
        object.__setattr__(self, "edges", self._common_edges())
        object.__setattr__(self, "data", as_bins(self.data, f"the data of '{self.name}'"))

    @property
    def n_bins(self) -> int:
        """The number of bins, dropped ones included."""
        return len(self.data)

    def _common_edges(self) -> Array | None:
        own = edges_of(self.data) if self.edges is None else as_bins(self.edges, "edges")
        known = [("the data", own), *((f"'{s.name}'", s.edges) for s in self.samples)]
        first, edges = next(((name, e) for name, e in known if e is not None), ("", None))
        for name, other in known:
            if edges is None or other is None:
                continue
            if len(other) != len(edges) or not np.allclose(other, edges, rtol=1e-6, atol=1e-12):
                raise InputError(f"channel '{self.name}': {first} and {name} differ in binning")
        return edges
