"""The model, and the variations of it that need no fit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from sheltie.errors import InputError
from sheltie.model import validation
from sheltie.model.arrays import Array, as_tuple
from sheltie.model.channels import Channel, Sample, modifiers_in, with_samples
from sheltie.model.digest import digest
from sheltie.model.modifiers import BinErrors, is_collie
from sheltie.model.names import look_up, matches, suggest
from sheltie.model.notes import lookalike_notes, negative_yield_notes
from sheltie.model.parameters import Parameter, Setting
from sheltie.model.resolve import resolve


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A binned Poisson likelihood with its data, validated when built.

    `poi` names the `NormFactor` that is the signal strength μ; a model without a signal has
    None. `settings` override the defaults of parameters. `notes` are repeated in every result.
    `blinded` says that the data are not the observed ones, so results omit observed values.
    `stand_ins` names the channels whose data are a prediction from the other channels.
    `groups` gives labels to lists of modifier names, so that `fix` can take them together.

    >>> signal = Sample("signal", [7.0], [NormFactor("mu")])
    >>> background = Sample("background", [32.0], [NormSys("rate", up=1.1, down=0.9)])
    >>> Model([Channel("sr", [signal, background], data=[35])], poi="mu")
    <Model: 1 channels, 1 bins, 2 parameters, poi='mu'>
    """

    channels: Sequence[Channel]
    _: KW_ONLY
    poi: str | None = None
    settings: Sequence[Setting] = ()
    notes: Sequence[str] = ()
    blinded: bool = False
    stand_ins: Sequence[str] = ()
    groups: Mapping[str, Sequence[str]] = frozendict()
    parameters: tuple[Parameter, ...] = field(init=False)
    # For each (modifier name, channel name), the index of its parameter, or of that for bin 0.
    first_index: Mapping[tuple[str, str], int] = field(init=False)

    def __post_init__(self) -> None:
        channels = as_tuple(self.channels, "the channels", Channel)
        settings = as_tuple(self.settings, "the settings", Setting)
        groups = {key: as_tuple(names, f"the group '{key}'") for key, names in self.groups.items()}
        stand_ins = as_tuple(self.stand_ins, "the stand-ins", str)
        validation.check_channels(channels)
        validation.check_stand_ins(stand_ins, channels)
        if self.poi is not None:
            validation.check_poi(channels, self.poi)
        resolved = resolve(channels, settings)
        validation.check_parameters(resolved.parameters, sum(c.n_bins for c in channels), self.poi)
        validation.check_groups(groups, resolved.parameters)
        notes = [
            *as_tuple(self.notes, "the notes"),
            *lookalike_notes(channels),
            *negative_yield_notes(channels),
        ]
        object.__setattr__(self, "channels", channels)
        object.__setattr__(self, "settings", settings)
        object.__setattr__(self, "stand_ins", tuple(dict.fromkeys(stand_ins)))
        object.__setattr__(self, "notes", tuple(dict.fromkeys(notes)))
        object.__setattr__(self, "groups", frozendict(groups))
        object.__setattr__(self, "parameters", resolved.parameters)
        object.__setattr__(self, "first_index", frozendict(resolved.first_index))

    def __repr__(self) -> str:
        return (
            f"<Model: {len(self.channels)} channels, {self.n_bins} bins, "
            f"{len(self.parameters)} parameters, poi={self.poi!r}>"
        )

    @property
    def n_bins(self) -> int:
        """The number of bins in all channels, dropped ones included."""
        return sum(channel.n_bins for channel in self.channels)

    @property
    def data(self) -> Array:
        """The observed counts of all channels, one after the other."""
        return np.concatenate([channel.data for channel in self.channels])

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each channel's bins lie in `data`."""
        stops = np.cumsum([channel.n_bins for channel in self.channels]).tolist()
        return {
            channel.name: slice(stop - channel.n_bins, stop)
            for channel, stop in zip(self.channels, stops, strict=True)
        }

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of everything that enters the likelihood."""
        return digest(self.channels, self.parameters, (self.poi, self.blinded))

    def channel(self, name: str) -> Channel:
        """The channel called `name`."""
        return look_up(name, {channel.name: channel for channel in self.channels}, "channel")

    def index(self, name: str) -> int:
        """The position in `parameters` of the one called `name`."""
        return look_up(name, {p.name: k for k, p in enumerate(self.parameters)}, "parameter")

    def matching(self, pattern: str) -> list[Parameter]:
        """The parameters whose name or modifier fits the glob, or in the group of that label."""
        members = set(self.groups.get(pattern, ()))
        return [
            p
            for p in self.parameters
            if p.group in members or matches(p.name, pattern) or matches(p.group, pattern)
        ]

    def bin_label(self, index: int) -> str:
        """Words for a position in `data`."""
        name, bins = next(item for item in self.slices.items() if index < item[1].stop)
        return f"channel '{name}', bin {index - bins.start}"

    def with_settings(self, settings: Iterable[Setting]) -> Model:
        """This model with further `settings`."""
        return replace(self, settings=(*self.settings, *settings))

    def with_data(self, data: Sequence[float] | Array) -> Model:
        """This model with other counts, given for all channels one after the other.

        A channel whose counts change is no longer among the `stand_ins`.
        """
        if len(data) != self.n_bins:
            raise InputError(f"the model has {self.n_bins} bins, but the data have {len(data)}")
        counts = np.asarray(data)
        channels = {c.name: replace(c, data=counts[self.slices[c.name]]) for c in self.channels}
        stand_ins = [
            name
            for name in self.stand_ins
            if np.array_equal(channels[name].data, self.channel(name).data)
        ]
        return replace(self, channels=list(channels.values()), stand_ins=stand_ins)

    def with_floor(self, floor: Literal["sample", "total"]) -> Model:
        """Choose what cannot go below zero: each morphed ``sample``, or only a bin's ``total``.

        ``sample`` is the rule of ROOT and Combine, and every input's default. It leaves a sample
        that has a floor as it is. ``total`` gives pyhf's likelihood.
        """
        validation.check_floor(floor)

        def floored(_: Channel, sample: Sample) -> Sample:
            if floor == "total":
                return replace(sample, floor="none")
            return replace(sample, floor="morph") if sample.floor == "none" else sample

        channels = with_samples(self.channels, floored)
        model = replace(self, channels=channels)
        if floor == "total" and any(map(is_collie, modifiers_in(channels))):
            return with_notes(model, "Collie's morph floors its samples, whatever the floor is.")
        return model

    def fix(self, names: str | Iterable[str], value: float | None = None) -> Model:
        """Fix nuisance parameters at `value` or at their initial value.

        Each of the `names` may be a glob, or the label of one of the `groups`.
        """
        nuisances = [p for p in self.parameters if p.name != self.poi]
        chosen: list[Parameter] = []
        for pattern in [names] if isinstance(names, str) else names:
            if pattern == self.poi:
                raise InputError(
                    f"'{pattern}' is the parameter of interest and cannot be fixed; to fit or "
                    "test at one value of it, give that as mu"
                )
            if not (found := [p for p in self.matching(pattern) if p.name != self.poi]):
                hint = suggest(pattern, [*(p.group for p in nuisances), *self.groups])
                raise InputError(f"no parameter matches '{pattern}'{hint}")
            chosen += found
        return self.with_settings(
            Setting(p.name, init=value, fixed=True, smeared=False) for p in chosen
        )

    def stat_only(self) -> Model:
        """Fix every constrained parameter. Free normalisations stay free."""
        groups = {p.group: None for p in self.parameters if p.constraint is not None}
        if not groups:
            return with_notes(
                self, "Statistics only (--stat-only) has no effect: nothing is constrained."
            )
        return self.with_settings(Setting(name, fixed=True, smeared=False) for name in groups)

    def with_template_statistics(self, treatment: Literal["fitted", "smeared", "ignored"]) -> Model:
        """Choose how the parameters of `StatError`, `StatShift` and `ShapeSys` are treated.

        They are ``fitted`` like any other, ``smeared`` (drawn in toys but fixed in fits, which
        is Collie's option), or ``ignored`` (fixed everywhere). This replaces an earlier choice.
        """
        if treatment not in ("fitted", "smeared", "ignored"):
            raise InputError(
                f"template statistics are fitted, smeared or ignored, not {treatment!r}"
            )
        modifiers = modifiers_in(self.channels)
        names = {m.name: None for m in modifiers if isinstance(m, BinErrors)}
        if not names:
            return with_notes(
                self, f"Template statistics ({treatment}) have no effect: the model has none."
            )
        # Setting fixed=False instead would also free bins without an error, or fixed by the file.
        kept = [
            setting
            for setting in self.settings
            if setting.name not in names
            or setting != Setting(setting.name, fixed=True, smeared=False)
        ]
        fixed = True if treatment == "ignored" else None
        chosen = [Setting(name, fixed=fixed, smeared=treatment == "smeared") for name in names]
        return replace(self, settings=[*kept, *chosen])

    def drop(self, bins: str | Iterable[str] | Mapping[str, Iterable[int] | None]) -> Model:
        """Leave `bins` out of the likelihood.

        Give the names of channels, or for each name a list of its bins, or None for all.
        """
        if not isinstance(bins, Mapping):
            bins = dict.fromkeys([bins] if isinstance(bins, str) else bins)
        channels = {channel.name: channel for channel in self.channels}
        for name, chosen in bins.items():
            channel = self.channel(name)
            if not isinstance(chosen, Iterable | None):
                raise InputError(f"channel '{name}': give a list of bins or None, not {chosen!r}")
            added = range(channel.n_bins) if chosen is None else chosen
            channels[name] = replace(channel, dropped=[*channel.dropped, *added])
        return replace(self, channels=list(channels.values()))


def with_notes(model: Model, *notes: str) -> Model:
    """`model` with further `notes`."""
    return replace(model, notes=(*model.notes, *notes)) if notes else model


def require_model(model: Model) -> None:
    """Raise InputError unless `model` is one."""
    if not isinstance(model, Model):
        raise InputError(
            f"expected a Model, such as sheltie.load returns, not {type(model).__name__}"
        )
