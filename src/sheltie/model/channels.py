"""Samples, and the channels that hold them beside the data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral
from typing import Literal

import numpy as np

from sheltie.errors import InputError
from sheltie.model.arrays import Array, as_bins, as_tuple
from sheltie.model.binning import Binning, binning_of, common_binning, edges_of
from sheltie.model.modifiers import BinErrors, HistoSys, Modifier, ShapeSys, StatError

type Floor = Literal["morph", "zero", "renormalise", "none"]


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """One process in one channel: its nominal `yields` and what may change them.

    `floor` says what keeps its bins from going below zero:

    - ``morph``: a morph cannot take a bin below zero, as in ROOT. A bin whose nominal yield is
      negative is exempt.
    - ``zero``: the same without that exemption, as in Combine with ``autoMCStats``.
    - ``renormalise``: as ``zero``, and the sample is scaled back to its nominal integral, as its
      templates are beforehand.
    - ``none``: nothing, as in pyhf. A bin's total over the samples is floored in any case.
    """

    name: str
    yields: Array
    modifiers: Sequence[Modifier] = ()
    _: KW_ONLY
    floor: Floor = "morph"
    binning: Binning = field(init=False, repr=False)

    def __post_init__(self) -> None:
        modifiers = as_tuple(self.modifiers, f"the modifiers of '{self.name}'")
        binnings = {"its yields": binning_of(self.yields)} | {
            f"'{m.name}'": m.binning
            for m in modifiers
            if isinstance(m, HistoSys | BinErrors) and m.binning
        }
        object.__setattr__(self, "binning", common_binning(f"sample '{self.name}'", binnings))
        object.__setattr__(self, "yields", as_bins(self.yields, f"the yields of '{self.name}'"))
        object.__setattr__(self, "modifiers", modifiers)


@dataclass(frozen=True, slots=True, eq=False)
class Channel:
    """A signal or control region: its `samples` and the observed `data`.

    `edges` serve only to label bins, and come from any histogram that is given. The bins listed
    in `dropped`, counted from 0, are left out of the likelihood; their parameters stay.
    """

    name: str
    samples: Sequence[Sample]
    data: Array
    _: KW_ONLY
    edges: Array | None = None
    dropped: Sequence[int] = ()

    def __post_init__(self) -> None:
        place = f"channel '{self.name}'"
        samples = as_tuple(self.samples, f"the samples of '{self.name}'", Sample)
        binnings = {
            "the edges": () if self.edges is None else (as_bins(self.edges, "edges"),),
            "the data": binning_of(self.data),
            **{f"'{sample.name}'": sample.binning for sample in samples},
        }
        dropped = as_tuple(self.dropped, f"the dropped bins of '{self.name}'")
        for b in dropped:
            if isinstance(b, bool) or not isinstance(b, Integral):
                raise InputError(f"{place}: a bin is given by its number, not as {b}")
        object.__setattr__(self, "samples", samples)
        object.__setattr__(self, "dropped", tuple(sorted(set(map(int, dropped)))))
        object.__setattr__(self, "edges", edges_of(common_binning(place, binnings)))
        object.__setattr__(self, "data", as_bins(self.data, f"the data of '{self.name}'"))

    @property
    def n_bins(self) -> int:
        """The number of bins, dropped ones included."""
        return len(self.data)


def modifiers_in(channels: Iterable[Channel]) -> Iterator[Modifier]:
    """The modifiers of all samples, in order. A name comes as often as it is used."""
    return (m for channel in channels for sample in channel.samples for m in sample.modifiers)


def with_samples(
    channels: Iterable[Channel], change: Callable[[Channel, Sample], Sample]
) -> list[Channel]:
    """The `channels` with each of their samples changed."""
    return [replace(c, samples=[change(c, s) for s in c.samples]) for c in channels]


def yields_and_errors(channel: Channel) -> Iterator[tuple[str, Array, Array]]:
    """For each constrained factor per bin: its name, the yields it scales, and their error."""
    carriers: dict[str, list[tuple[Array, Array]]] = {}
    for sample in channel.samples:
        for modifier in sample.modifiers:
            if isinstance(modifier, StatError | ShapeSys):
                carriers.setdefault(modifier.name, []).append((sample.yields, modifier.errors**2))
    for name, pairs in carriers.items():
        yields, variances = np.sum(pairs, axis=0)
        yield name, yields, np.sqrt(variances)
