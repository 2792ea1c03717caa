"""From modifiers and settings to the list of parameters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from sheltie.errors import InputError
from sheltie.model.channels import Channel, Sample
from sheltie.model.modifiers import (
    BinErrors,
    HistoSys,
    Lumi,
    Modifier,
    NormFactor,
    NormSys,
    ShapeFactor,
    ShapeSys,
    StatError,
    StatShift,
)
from sheltie.model.names import suggest
from sheltie.model.parameters import Gaussian, Parameter, Poisson, Setting, Uniform

UNIT_GAUSSIAN = Gaussian(0.0, 1.0)
# Default ranges have no end that a fit could reach, except that factors are not negative.
UNBOUNDED, POSITIVE = (-math.inf, math.inf), (0.0, math.inf)
FLAT_PULL, FLAT_FACTOR = (-5.0, 5.0), (0.0, 10.0)  # a flat prior needs ends
LEAST_FACTOR = 1e-10  # of a constrained factor per bin, whose Poisson mean must stay above zero
OVERRIDES = [field.name for field in fields(Setting) if field.name != "name"]


@dataclass(frozen=True, slots=True)
class Use:
    """A modifier with the place where it stands."""

    channel: Channel
    sample: Sample
    modifier: Modifier

    def __str__(self) -> str:
        kind = type(self.modifier).__name__
        return f"a {kind} on '{self.sample.name}' in '{self.channel.name}'"


@dataclass(frozen=True, slots=True)
class Resolved:
    """The parameters, and the index of the first one for each (modifier name, channel name)."""

    parameters: tuple[Parameter, ...]
    first_index: dict[tuple[str, str], int]


def resolve(channels: Sequence[Channel], settings: Sequence[Setting]) -> Resolved:
    """List the parameters in order of first appearance, with `settings` applied."""
    uses_by_name: dict[str, list[Use]] = {}
    for channel in channels:
        for sample in channel.samples:
            for modifier in sample.modifiers:
                uses_by_name.setdefault(modifier.name, []).append(Use(channel, sample, modifier))

    parameters: list[Parameter] = []
    first_index = {}
    for name, uses in uses_by_name.items():
        _check_sharing(name, uses)
        start = len(parameters)
        if isinstance(uses[0].modifier, BinErrors):
            by_channel: dict[str, list[Use]] = {}
            for use in uses:
                by_channel.setdefault(use.channel.name, []).append(use)
            for channel_name, sharing in by_channel.items():
                first_index[name, channel_name] = len(parameters)
                parameters.extend(_error_parameters(sharing, len(parameters) - start))
        else:
            first_index.update({(name, use.channel.name): start for use in uses})
            parameters.extend(_shared_parameters(name, uses))
    return Resolved(_apply(settings, parameters), first_index)


def _check_sharing(name: str, uses: list[Use]) -> None:
    first = uses[0]
    family = NormSys | HistoSys if isinstance(first.modifier, NormSys | HistoSys) else None
    for use in uses[1:]:
        clash = None
        if not isinstance(use.modifier, family or type(first.modifier)):
            clash = "these kinds cannot share a parameter"
        elif isinstance(use.modifier, ShapeSys):
            clash = "a ShapeSys belongs to one sample"
        elif isinstance(use.modifier, ShapeFactor) and use.channel.n_bins != first.channel.n_bins:
            clash = "the channels differ in their number of bins"
        elif isinstance(use.modifier, Lumi) and use.modifier != first.modifier:
            clash = "their uncertainties differ"
        elif getattr(use.modifier, "constraint", "") != getattr(first.modifier, "constraint", ""):
            clash = "their constraints differ"
        if clash:
            raise InputError(f"'{name}' is {first} and {use}, but {clash}")


def _shared_parameters(name: str, uses: list[Use]) -> list[Parameter]:
    modifier = uses[0].modifier
    if isinstance(modifier, NormFactor):
        return [Parameter(name, name, 1.0, POSITIVE)]
    if isinstance(modifier, ShapeFactor):
        bins = range(uses[0].channel.n_bins)
        return [Parameter(f"{name}[{b}]", name, 1.0, POSITIVE) for b in bins]
    if isinstance(modifier, Lumi):
        return [Parameter(name, name, 1.0, POSITIVE, Gaussian(1.0, modifier.uncertainty))]
    return [Parameter(name, name, 0.0, UNBOUNDED, UNIT_GAUSSIAN)]


def _error_parameters(uses: list[Use], offset: int) -> Iterator[Parameter]:
    """The per-bin parameters that `uses`, all in one channel, have in common."""
    modifier = uses[0].modifier
    variances = sum(u.modifier.errors**2 for u in uses if isinstance(u.modifier, BinErrors))
    totals = np.abs(sum(use.sample.yields for use in uses))
    group = modifier.name
    for b, (error, total) in enumerate(
        zip(np.sqrt(variances).tolist(), totals.tolist(), strict=True)
    ):
        name = f"{group}[{offset + b}]"
        if isinstance(modifier, StatShift):
            yield Parameter(name, group, 0.0, UNBOUNDED, UNIT_GAUSSIAN, fixed=error == 0)
            continue
        assert isinstance(modifier, StatError | ShapeSys)
        is_idle = error == 0 or total == 0
        sigma = 1.0 if is_idle else max(error / total, 1e-100)  # keeps 1/σ² finite
        constraint = (
            Gaussian(1.0, sigma)
            if modifier.constraint == "gaussian"
            else Poisson(sigma**-2, sigma**-2)
        )
        yield Parameter(name, group, 1.0, (LEAST_FACTOR, math.inf), constraint, fixed=is_idle)


def _apply(settings: Sequence[Setting], parameters: list[Parameter]) -> tuple[Parameter, ...]:
    members: dict[str, list[int]] = {}
    for index, parameter in enumerate(parameters):
        if parameter.name in members:
            raise InputError(f"two parameters are called '{parameter.name}'")
        for name in {parameter.name, parameter.group}:
            members.setdefault(name, []).append(index)
    stated: set[int] = set()
    for setting in settings:
        if setting.name not in members:
            hint = suggest(setting.name, members)
            raise InputError(f"there is no parameter '{setting.name}' to set{hint}")
        changes = {key: value for key in OVERRIDES if (value := getattr(setting, key)) is not None}
        for index in members[setting.name]:
            parameters[index] = replace(parameters[index], **changes)
        if setting.bounds is not None:
            stated.update(members[setting.name])
    for index, p in enumerate(parameters):
        if isinstance(p.constraint, Uniform) and index not in stated:
            parameters[index] = replace(p, bounds=FLAT_PULL if p.bounds[0] < 0 else FLAT_FACTOR)
    return tuple(parameters)
