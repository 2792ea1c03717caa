"""How far below zero a factor without a range may go.

Combine gives such a rateParam no bounds. But where a region has no events, a fit would take its
total yield below zero at no cost, and use the negative background to cancel a signal elsewhere.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from sheltie.model import Array, Channel, Model, NormFactor, Setting
from sheltie.model.nominal import Nominal, nominal_yields

FEW_EVENTS = 14.0  # a region that expects more is empty in less than one toy in a million


def lower_ends(model: Model, names: Collection[str]) -> list[Setting]:
    """For each of the factors `names`, a range that starts where a bin's total reaches zero."""
    starts = {p.name: p.init for p in model.parameters if p.name in names and p.init >= 0}
    free = {p.name for p in model.parameters if p.constraint is None}
    moved = model.with_settings(Setting(name, init=1.0) for name in starts if not starts[name])
    ends = dict.fromkeys(starts, -math.inf)
    for channel in moved.channels:
        for name, room in _room(channel, nominal_yields(moved, channel), starts, free):
            ends[name] = max(ends[name], 0.0 - room * (starts[name] or 1.0))
    return [Setting(name, bounds=(end, math.inf)) for name, end in ends.items()]


def _room(
    channel: Channel, entries: Sequence[Nominal], names: Collection[str], free: set[str]
) -> Iterator[tuple[str, float]]:
    """For each factor, the least ratio of the rest of a bin to the yield that it scales there.

    Another process with a `free` factor can make up for any negative yield. But in a region that
    may be empty it counts for nothing, or the two could fall together.
    """
    yields = np.maximum([entry.yields for entry in entries], 0)  # [sample, bin]
    powers = [_powers(entry) for entry in entries]
    is_free = np.array([not free.isdisjoint(own) for own in powers])
    background = yields[[not entry.is_signal for entry in entries]].sum()
    may_be_empty = background < FEW_EVENTS or not channel.data.any()
    for name in {name for own in powers for name in own if name in names}:
        is_scaled = np.array([own[name] == 1 for own in powers])
        scaled, steady = yields[is_scaled].sum(axis=0), yields[~is_scaled & ~is_free].sum(axis=0)
        bins: Array = (scaled > 0) & (may_be_empty | ~yields[~is_scaled & is_free].any(axis=0))
        yield name, float((steady[bins] / scaled[bins]).min(initial=math.inf))


def _powers(entry: Nominal) -> Counter[str]:
    powers: Counter[str] = Counter()
    for modifier in entry.sample.modifiers:
        if isinstance(modifier, NormFactor):
            powers[modifier.name] += modifier.power
    return powers
