"""The checks that every model passes when it is built."""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import get_args

import numpy as np

from sheltie.errors import InputError
from sheltie.model.arrays import Array
from sheltie.model.channels import Channel, Floor, Sample, modifiers_in
from sheltie.model.modifiers import (
    BinErrors,
    HistoSys,
    Lumi,
    Modifier,
    NormFactor,
    NormSys,
    ShapeSys,
    StatError,
    StatShift,
)
from sheltie.model.names import check_unique, suggest
from sheltie.model.parameters import Gaussian, Parameter, Poisson, Uniform

MAX_BINS = 200_000  # so that a slip in the input is an error, and does not fill the memory
MAX_BINS_TIMES_PARAMETERS = 20_000_000  # counting the parameters that are not per-bin
MAX_YIELD = 1e15  # counts stay exact in double precision
NO_EVENTS = 1e-7  # published models write an empty bin as 1e-8


def check_channels(channels: Sequence[Channel]) -> None:
    """Raise InputError at the first thing that is wrong with `channels`."""
    if not channels:
        raise InputError("a model needs at least one channel")
    check_unique((channel.name for channel in channels), "the model has two channels")
    n_bins = sum(channel.n_bins for channel in channels)
    if n_bins > MAX_BINS:
        raise InputError(f"the model has {n_bins:,} bins; the limit is {MAX_BINS:,}")
    for channel in channels:
        _check_channel(channel)
    if n_bins == sum(len(channel.dropped) for channel in channels):
        raise InputError("every bin of the model is dropped")


def _check_channel(channel: Channel) -> None:
    place = f"channel '{channel.name}'"
    if not channel.samples or not channel.n_bins:
        raise InputError(f"{place} has no {'bins' if channel.samples else 'samples'}")
    check_unique((sample.name for sample in channel.samples), f"{place} has two samples")
    _check_bins(channel.data, channel.n_bins, f"{place}: the data", signed=False)
    if channel.edges is not None and len(channel.edges) != channel.n_bins + 1:
        raise InputError(f"{place} has {channel.n_bins} bins but {len(channel.edges)} edges")
    for b in channel.dropped:
        if not 0 <= b < channel.n_bins:
            raise InputError(f"{place} has no bin {b}; its bins are 0 to {channel.n_bins - 1}")
    for sample in channel.samples:
        _check_sample(sample, channel.n_bins, f"sample '{sample.name}' in {place}")

    unexplained = channel.data > NO_EVENTS
    unexplained[list(channel.dropped)] = False
    for source in _sources_of_yield(channel):
        unexplained &= source <= 0
        if not unexplained.any():
            return
    b = int(np.argmax(unexplained))
    raise InputError(
        f"{place}, bin {b} (counting from 0) has data, but no sample can "
        "have a yield there; merge the bin with a neighbour, or add the missing background"
    )


def _sources_of_yield(channel: Channel) -> Iterator[Array]:
    yield from (sample.yields for sample in channel.samples)
    for sample in channel.samples:
        for modifier in sample.modifiers:
            if isinstance(modifier, HistoSys):
                yield np.abs(modifier.up - sample.yields) + np.abs(modifier.down - sample.yields)
            elif isinstance(modifier, StatShift):
                yield modifier.errors


def _check_sample(sample: Sample, n_bins: int, place: str) -> None:
    _check_bins(sample.yields, n_bins, f"{place}: the yields")
    _check_choice(sample.floor, get_args(Floor.__value__), f"{place}: the floor")
    seen = set()
    for modifier in sample.modifiers:
        if not isinstance(modifier, Modifier):
            raise InputError(f"{place}: {modifier!r} is not a modifier")
        if not isinstance(modifier.name, str):
            raise InputError(f"{place}: a modifier's name must be text, not {modifier.name!r}")
        key = (type(modifier), modifier.name)
        # A repeated NormFactor is a power of its parameter.
        if key in seen and not isinstance(modifier, NormFactor):
            raise InputError(f"{place} has the {key[0].__name__} '{modifier.name}' twice")
        seen.add(key)
        _check_modifier(modifier, n_bins, f"'{modifier.name}' on {place}")


def _check_modifier(modifier: Modifier, n_bins: int, place: str) -> None:
    if isinstance(modifier, NormSys):
        choices = ("code4", "code1", "combine", "collie")
        _check_choice(modifier.interpolation, choices, f"{place}: the interpolation")
        lowest = -math.inf if modifier.interpolation == "collie" else 0
        for side, factor in (("up", modifier.up), ("down", modifier.down)):
            if not _is_above(factor, lowest):
                raise InputError(f"{place}: the {side} factor must be positive, not {factor!r}")
    elif isinstance(modifier, HistoSys):
        _check_choice(
            modifier.interpolation, ("code4p", "code0", "collie"), f"{place}: the interpolation"
        )
        _check_bins(modifier.up, n_bins, f"{place}: the up yields")
        _check_bins(modifier.down, n_bins, f"{place}: the down yields")
        if not _is_above(modifier.width, 0):
            raise InputError(f"{place}: the width must be positive, not {modifier.width!r}")
    elif isinstance(modifier, BinErrors):
        _check_bins(modifier.errors, n_bins, f"{place}: the errors", signed=False)
        if isinstance(modifier, StatError | ShapeSys):
            _check_choice(modifier.constraint, ("gaussian", "poisson"), f"{place}: the constraint")
    elif isinstance(modifier, NormFactor):
        _check_choice(modifier.power, (1, -1), f"{place}: the power")
    elif isinstance(modifier, Lumi) and not _is_above(modifier.uncertainty, 0):
        raise InputError(f"{place}: the uncertainty must be positive, not {modifier.uncertainty!r}")


def check_parameters(parameters: Sequence[Parameter], n_bins: int, poi: str | None) -> None:
    """Raise InputError at the first parameter whose settings make no sense."""
    n_shared = sum(parameter.name == parameter.group for parameter in parameters)
    if n_bins * n_shared > MAX_BINS_TIMES_PARAMETERS:
        raise InputError(
            f"the model has {n_bins:,} bins and {n_shared:,} parameters that are not per-bin; "
            f"the limit on their product is {MAX_BINS_TIMES_PARAMETERS:,}"
        )
    for parameter in parameters:
        if problem := _problem_of(parameter, is_poi=parameter.name == poi):
            raise InputError(f"parameter '{parameter.name}': {problem}")


def _problem_of(parameter: Parameter, is_poi: bool) -> str | None:
    (low, high), constraint = parameter.bounds, parameter.constraint
    if not math.isfinite(parameter.init):
        return f"its initial value is {parameter.init}"
    if not low <= high:
        return f"its bounds [{low:g}, {high:g}] are not in order"
    if parameter.is_fitted and not is_poi and not low <= parameter.init <= high:
        return f"its initial value {parameter.init:g} is outside its bounds [{low:g}, {high:g}]"
    match constraint:
        case Gaussian(centre, sigma) if not (math.isfinite(centre) and _is_above(sigma, 0)):
            return f"its constraint needs a finite centre and a positive width, not {constraint}"
        case Poisson(count, tau) if not (0 <= count < math.inf and _is_above(tau, 0)):
            return f"its constraint needs a count ≥ 0 and a positive tau, not {constraint}"
        case Uniform() if not math.isfinite(high - low):
            return "a flat prior needs finite bounds"
        case None if parameter.floated or parameter.smeared:
            return "it has no constraint to be drawn from, so it cannot be floated or smeared"
    if is_poi and constraint is not None:
        return "the parameter of interest cannot have a constraint"
    return None


def check_groups(groups: Mapping[str, Sequence[str]], parameters: Sequence[Parameter]) -> None:
    """Raise InputError unless every member of a group is the name of a modifier."""
    known = {parameter.group: None for parameter in parameters} if groups else {}
    for label, members in groups.items():
        for name in members:
            if name not in known:
                hint = suggest(name, known)
                raise InputError(f"the group '{label}' has '{name}', which is no modifier{hint}")


def check_stand_ins(names: Sequence[str], channels: Sequence[Channel]) -> None:
    """Raise InputError unless each of the `names` is that of a channel."""
    known = [channel.name for channel in channels]
    for name in names:
        if name not in known:
            raise InputError(f"the stand-in '{name}' is not a channel{suggest(name, known)}")


def check_floor(floor: object) -> None:
    """Raise InputError unless `floor` is a choice for a whole model."""
    _check_choice(floor, ("sample", "total"), "the floor")


def check_poi(channels: Sequence[Channel], poi: str) -> None:
    """Raise InputError unless `poi` is a plain factor on some sample."""
    factors = {m.name: None for m in modifiers_in(channels) if isinstance(m, NormFactor)}
    if poi not in factors:
        raise InputError(
            f"the parameter of interest '{poi}' is not a normalisation factor of any sample"
            + suggest(poi, factors)
        )


def _check_bins(bins: Array, n_bins: int, what: str, signed: bool = True) -> None:
    if len(bins) != n_bins:
        raise InputError(f"{what} have {len(bins)} bins, but the channel's data have {n_bins}")
    valid = np.abs(bins) <= MAX_YIELD if signed else (bins >= 0) & (bins <= MAX_YIELD)
    if not valid.all():
        b = int(np.argmin(valid))
        lowest = -MAX_YIELD if signed else 0
        raise InputError(
            f"{what} are {bins[b]:g} in bin {b}, and must lie between {lowest:g} and {MAX_YIELD:g}"
        )


def _check_choice(value: object, choices: tuple[object, ...], what: str) -> None:
    if value not in choices:
        raise InputError(f"{what} is {value!r}, not one of {', '.join(map(str, choices))}")


def _is_above(value: object, lowest: float) -> bool:
    return isinstance(value, float | Real) and lowest < float(value) < math.inf
