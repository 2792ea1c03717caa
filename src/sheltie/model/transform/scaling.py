"""The same analysis with larger or smaller systematics, or with another luminosity."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from sheltie.errors import InputError
from sheltie.model.arrays import Array
from sheltie.model.channels import Channel, Sample, modifiers_in, with_samples
from sheltie.model.model import Model, require_model
from sheltie.model.modifiers import BinErrors, HistoSys, Lumi, Modifier, NormSys, StatShift
from sheltie.model.names import suggest
from sheltie.model.parameters import Gaussian, Parameter, Poisson, Setting
from sheltie.model.resolve import LEAST_FACTOR

SMALLEST_FACTOR, LARGEST_FACTOR = 1e-6, 1e6  # beyond, a factor is surely a slip


def scale_systematics(model: Model, factor: float, names: str | Sequence[str] = "*") -> Model:
    """`model` with the uncertainties in `names` made `factor` times as large. Zero removes them.

    `names` are globs for parameters, or labels of the model's `groups`. The default takes every
    constrained parameter that is not fixed, template statistics included. With k = `factor`:

    - A `NormSys` gets up^k and down^k, or 1 + k (up − 1) and so on with Collie's morph.
    - A `HistoSys` gets nominal + k (up − nominal), and likewise down.
    - Per-bin errors, and the width of a constraint on a factor, are multiplied by k. For a
      Poisson constraint that divides its count and τ by k². The factor's range grows with it.

    >>> top = scale_systematics(model, 2.0, "rate").channel("CR").samples[0]
    >>> round(top.modifiers[0].up, 2)  # it was 1.1
    1.21
    """
    require_model(model)
    _check_factor("the factor on the systematics", factor, may_be_zero=True)
    chosen = _systematics(model, [names] if isinstance(names, str) else names)
    factors = np.array([factor if p.name in chosen else 1.0 for p in model.parameters])

    def scaled(channel: Channel, sample: Sample) -> Sample:
        modifiers = [
            _with_scaled_effect(m, sample, factors[model.first_index[m.name, channel.name] :])
            for m in sample.modifiers
        ]
        return replace(sample, modifiers=modifiers)

    pulls = _pulls(model)
    settings = [
        _scaled_constraint(p, factor)
        for p in model.parameters
        if p.name in chosen and p.group not in pulls
    ]
    if factor == 0:
        settings += [Setting(p.name, fixed=True, smeared=False) for p in chosen.values()]
    return replace(
        model, channels=with_samples(model.channels, scaled), settings=(*model.settings, *settings)
    )


def scale_luminosity(model: Model, factor: float) -> Model:
    """`model` with all yields and the data multiplied by `factor`.

    Every relative uncertainty stays as it is, that of the template statistics included. Observed
    data would be scaled with their fluctuations, so for a projection `blind` the model first.

    >>> scale_luminosity(blind(model), 3).channel("CR").data
    array([600.])
    """
    require_model(model)
    _check_factor("the factor on the luminosity", factor, may_be_zero=False)

    def scaled(_: Channel, sample: Sample) -> Sample:
        modifiers = [_with_scaled_bins(modifier, factor) for modifier in sample.modifiers]
        return replace(sample, yields=factor * sample.yields, modifiers=modifiers)

    channels = [replace(c, data=factor * c.data) for c in with_samples(model.channels, scaled)]
    is_exact = model.blinded or factor == 1
    notes = [] if is_exact else ["The data are scaled with the luminosity, and not drawn anew."]
    return replace(model, channels=channels, notes=(*model.notes, *notes))


def _check_factor(what: str, factor: object, *, may_be_zero: bool) -> None:
    size = float(factor) if isinstance(factor, Real) else math.nan
    if not (SMALLEST_FACTOR <= size <= LARGEST_FACTOR or (may_be_zero and size == 0)):
        raise InputError(
            f"{what} must {'be 0 or ' * may_be_zero}lie between {SMALLEST_FACTOR:g} and "
            f"{LARGEST_FACTOR:g}, but is {factor}"
        )


def _systematics(model: Model, patterns: Sequence[str]) -> dict[str, Parameter]:
    """The parameters to scale, by name. Each pattern must give at least one."""
    chosen: dict[str, Parameter] = {}
    for pattern in patterns:
        found = model.matching(pattern)
        scalable = {p.name: p for p in found if p.constraint is not None and not p.fixed}
        if not scalable and pattern == "*":
            raise InputError("the model has no systematic uncertainty to scale")
        if not found:
            known = [p.group for p in model.parameters if p.constraint is not None]
            hint = suggest(pattern, [*known, *model.groups])
            raise InputError(f"no systematic matches '{pattern}'{hint}")
        if not scalable:
            reason = "it is fixed" if found[0].fixed else "it is free, with no uncertainty"
            raise InputError(f"'{found[0].name}' cannot be scaled: {reason}")
        chosen |= scalable
    return chosen


def _pulls(model: Model) -> set[str]:
    """The modifiers whose parameter counts standard deviations. The others' is a factor."""
    modifiers = modifiers_in(model.channels)
    return {m.name for m in modifiers if isinstance(m, NormSys | HistoSys | StatShift)}


def _with_scaled_effect(modifier: Modifier, sample: Sample, factors: Array) -> Modifier:
    """`factors` has one entry for each parameter, starting from that of `modifier`."""
    k = float(factors[0])
    if isinstance(modifier, BinErrors):
        return replace(modifier, errors=factors[: len(sample.yields)] * modifier.errors)
    if k == 1:
        return modifier
    if isinstance(modifier, HistoSys):
        up, down = (sample.yields + k * (t - sample.yields) for t in (modifier.up, modifier.down))
        return replace(modifier, up=up, down=down)
    if isinstance(modifier, NormSys):
        sides = np.array([modifier.up, modifier.down], float)
        with np.errstate(over="ignore"):  # the model refuses the result, by name
            sides = 1 + k * (sides - 1) if modifier.interpolation == "collie" else sides**k
        return replace(modifier, up=float(sides[0]), down=float(sides[1]))
    if isinstance(modifier, Lumi) and k > 0:
        return replace(modifier, uncertainty=k * modifier.uncertainty)
    return modifier


def _scaled_constraint(parameter: Parameter, k: float) -> Setting:
    """The constraint on a factor, k times as wide about the same central value."""
    constraint: Gaussian | Poisson
    match parameter.constraint:
        case Gaussian(centre, sigma):
            constraint = Gaussian(centre, k * sigma)
        case Poisson(count, tau):
            centre, information = count / tau, k**-2 if k else math.inf
            constraint = Poisson(information * count, information * tau)
        case _:
            raise InputError(f"'{parameter.name}' cannot be scaled: its prior is flat")
    if k == 0:
        return Setting(parameter.name, init=centre)
    low, high = parameter.bounds
    if k > 1:
        least = min(low, LEAST_FACTOR) if low >= 0 else -math.inf  # a positive factor stays so
        low = min(low, max(least, centre + k * (low - centre)))
        high = max(high, centre + k * (high - centre))
    return Setting(parameter.name, bounds=(low, high), constraint=constraint)


def _with_scaled_bins(modifier: Modifier, factor: float) -> Modifier:
    if isinstance(modifier, HistoSys):
        return replace(modifier, up=factor * modifier.up, down=factor * modifier.down)
    if isinstance(modifier, BinErrors):
        return replace(modifier, errors=factor * modifier.errors)
    return modifier
