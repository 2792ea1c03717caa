"""Several models as one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sheltie.errors import InputError
from sheltie.lists import quoted
from sheltie.model.channels import Channel, modifiers_in
from sheltie.model.model import Model
from sheltie.model.modifiers import BinErrors
from sheltie.model.parameters import Parameter, Setting, covering_bounds
from sheltie.model.resolve import OVERRIDES


def combine(*models: Model, prefixes: Sequence[str] | None = None, poi: str | None = None) -> Model:
    """The product of the likelihoods of `models`, in which equal names are one parameter.

    A shared parameter keeps one constraint, on which the models must agree; they must also agree
    on whether it is fixed, and where. Its range covers all of theirs. Per-bin uncertainties stay
    with their channel. A note names the free factors that are shared.

    Channel names must differ. `prefixes`, one for each model, are put before the names of its
    channels and per-bin uncertainties. `poi` is needed if the models name different ones.

    >>> both = combine(model, model, prefixes=["run1_", "run2_"])
    >>> [channel.name for channel in both.channels]
    ['run1_SR', 'run1_CR', 'run2_SR', 'run2_CR']
    """
    if not models or not all(isinstance(model, Model) for model in models):
        raise InputError("combine takes one or more models, each as an argument of its own")
    prefixes = [""] * len(models) if prefixes is None else prefixes
    if isinstance(prefixes, str) or len(prefixes) != len(models):
        raise InputError(f"give one prefix for each of the {len(models)} models")
    parts = list(zip(models, prefixes, strict=True))
    _check_channel_names(parts)
    channels = [_renamed(channel, prefix) for model, prefix in parts for channel in model.channels]
    bare = Model(channels, poi=poi or _common_poi(models))

    merged: dict[int, Parameter] = {}
    notes = [note for model in models for note in model.notes]
    groups: dict[str, dict[str, None]] = {}
    shared_factors = []
    for model, prefix in parts:
        new_names = {}
        for index, parameter in dict(_positions(model, prefix, bare)).items():
            new_names[parameter.group] = bare.parameters[index].group
            if parameter.name == model.poi != bare.poi:  # its upper end never held
                parameter = replace(parameter, bounds=(parameter.bounds[0], math.inf))
            if index in merged:
                parameter = _merge(merged[index], parameter, parameter.name == bare.poi, notes)
                if parameter.is_fitted and not parameter.constraint and parameter.name != bare.poi:
                    shared_factors.append(parameter.group)
            merged[index] = parameter
        for label, members in model.groups.items():
            groups.setdefault(label, {}).update({new_names.get(m, m): None for m in members})
    if shared_factors:
        notes.append(
            "Free factors of the same name are one parameter in the combined models: "
            f"{quoted(shared_factors, len(shared_factors))}."
        )
    settings = [_setting(bare.parameters[index], wanted) for index, wanted in merged.items()]
    return replace(
        bare,
        settings=[setting for setting in settings if setting != Setting(setting.name)],
        notes=notes,
        blinded=any(model.blinded for model in models),
        stand_ins=[prefix + name for model, prefix in parts for name in model.stand_ins],
        groups={label: list(members) for label, members in groups.items()},
    )


def _check_channel_names(parts: Sequence[tuple[Model, str]]) -> None:
    owners: dict[str, int] = {}
    for number, (model, prefix) in enumerate(parts, start=1):
        for channel in model.channels:
            if (owner := owners.setdefault(prefix + channel.name, number)) != number:
                raise InputError(
                    f"models {owner} and {number} both have a channel '{prefix}{channel.name}'; "
                    "if these hold different events, tell them apart with 'prefixes'"
                )


def _common_poi(models: Sequence[Model]) -> str | None:
    names = list({model.poi: None for model in models if model.poi is not None})
    if len(names) > 1:
        raise InputError(
            f"the models differ in their parameter of interest ({', '.join(names)}); give their "
            "signals a factor of one name, or choose with 'poi', which leaves the others free"
        )
    return names[0] if names else None


def _renamed(channel: Channel, prefix: str) -> Channel:
    samples = [
        replace(
            sample,
            modifiers=[
                replace(m, name=prefix + m.name) if isinstance(m, BinErrors) else m
                for m in sample.modifiers
            ],
        )
        for sample in channel.samples
    ]
    return replace(channel, name=prefix + channel.name, samples=samples)


def _positions(model: Model, prefix: str, combined: Model) -> Iterator[tuple[int, Parameter]]:
    """The parameters of `model`, each with its index in `combined`."""
    for channel in model.channels:
        modifiers = {m.name: m for m in modifiers_in([channel])}
        for name, modifier in modifiers.items():
            old = model.first_index[name, channel.name]
            new_name = prefix + name if isinstance(modifier, BinErrors) else name
            new = combined.first_index[new_name, prefix + channel.name]
            is_per_bin = model.parameters[old].name != name
            for b in range(channel.n_bins if is_per_bin else 1):
                yield new + b, model.parameters[old + b]


def _merge(first: Parameter, second: Parameter, is_poi: bool, notes: list[str]) -> Parameter:
    keys = ["constraint", "fixed", "floated", "smeared", *([] if first.is_fitted else ["init"])]
    for key in keys:
        if (one := getattr(first, key)) != (other := getattr(second, key)):
            raise InputError(
                f"the models disagree on '{first.name}': its '{key}' is {one} in one and {other} "
                "in another; make them equal with with_settings"
            )
    if first.bounds != second.bounds and not is_poi:
        notes.append("Where the combined models differ on a range, it covers all of theirs.")
    return replace(first, bounds=covering_bounds([first, second]))


def _setting(default: Parameter, wanted: Parameter) -> Setting:
    changes = {key: v for key in OVERRIDES if (v := getattr(wanted, key)) != getattr(default, key)}
    return Setting(default.name, **changes)
