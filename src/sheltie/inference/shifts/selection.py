"""Choosing bins by text such as ``SR``, ``CR*`` or ``SR[0:3]``."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from numbers import Integral

import numpy as np

from sheltie.errors import InputError
from sheltie.model import Array, Channel, Model
from sheltie.model.names import matches, suggest

# One text, several, or for each channel name its bins, as in `Model.drop`.
type Selection = str | Iterable[str] | Mapping[str, Iterable[int] | None]

WITH_BINS = re.compile(r"(.*)\[([^\[\]]*)\]")
BIN_RANGE = re.compile(r"([0-9]{1,9})|([0-9]{0,9})\s*:\s*([0-9]{0,9})")


def select(model: Model, selection: Selection) -> Array:
    """Whether each bin of `model` is in `selection`."""
    is_chosen = np.zeros(model.n_bins, bool)
    for channel, bins in _parts(model, selection):
        for b in bins:
            if not (isinstance(b, Integral) and 0 <= int(b) < channel.n_bins):
                raise InputError(
                    f"channel '{channel.name}' has bins 0 to {channel.n_bins - 1}, and no bin {b}"
                )
            is_chosen[model.slices[channel.name].start + b] = True
    return is_chosen


def bins_in_use(model: Model) -> Array:
    """Whether each bin is a term of the likelihood."""
    return ~select(model, {channel.name: channel.dropped for channel in model.channels})


def by_channel(model: Model, is_chosen: Array) -> dict[str, list[int]]:
    """The marked bins of each channel that has any, which `select` and `Model.drop` read."""
    chosen = {name: np.flatnonzero(is_chosen[bins]).tolist() for name, bins in model.slices.items()}
    return {name: bins for name, bins in chosen.items() if bins}


def describe(model: Model, is_chosen: Array) -> list[str]:
    """The marked bins as texts that `select` reads."""
    texts = []
    for name, chosen in by_channel(model, is_chosen).items():
        runs = [[b for _, b in run] for _, run in groupby(enumerate(chosen), lambda k: k[1] - k[0])]
        ranges = [f"{run[0]}:{run[-1] + 1}" if len(run) > 1 else str(run[0]) for run in runs]
        is_whole = is_chosen[model.slices[name]].all()
        texts.append(name if is_whole else f"{name}[{','.join(ranges)}]")
    return texts


def _parts(model: Model, selection: Selection) -> Iterable[tuple[Channel, Iterable[int]]]:
    if isinstance(selection, Mapping):
        for name, bins in selection.items():
            channel = model.channel(name)
            if not isinstance(bins, Iterable | None):
                raise InputError(f"channel '{name}': give a list of bins or None, not {bins!r}")
            yield channel, range(channel.n_bins) if bins is None else bins
        return
    is_list = isinstance(selection, Iterable) and not isinstance(selection, str)
    for text in selection if is_list else [selection]:
        if not isinstance(text, str):
            raise InputError(f"bins are chosen by text such as 'SR' or 'SR[0:3]', not by {text!r}")
        pattern, ranges = text if text in model.slices else text.strip(), ":"
        if pattern not in model.slices and (match := WITH_BINS.fullmatch(pattern)):
            pattern, ranges = match[1].strip(), match[2]
        exact = [channel for channel in model.channels if channel.name == pattern]
        channels = exact or [c for c in model.channels if matches(c.name, pattern)]
        if not channels:
            raise InputError(f"there is no channel '{pattern}'{suggest(pattern, model.slices)}")
        for channel in channels:
            for part in ranges.split(","):
                yield channel, _bin_range(part.strip(), channel, text)


def _bin_range(part: str, channel: Channel, text: str) -> range:
    if not (match := BIN_RANGE.fullmatch(part)):
        raise InputError(f"'{text}': write bins as 2, 0:3 or 4:, counted from 0")
    single, start, stop = match.groups()
    if single:
        return range(int(single), int(single) + 1)
    if not (bins := range(int(start or 0), int(stop or channel.n_bins))):
        raise InputError(
            f"'{text}' holds no bin: channel '{channel.name}' has bins 0 to {channel.n_bins - 1}, "
            "and a range stops before its end"
        )
    return bins
