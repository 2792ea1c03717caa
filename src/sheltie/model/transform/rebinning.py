"""The same analysis with fewer bins."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from itertools import pairwise
from numbers import Real

import numpy as np

from sheltie.errors import InputError
from sheltie.model.arrays import Array
from sheltie.model.channels import Channel, Sample, modifiers_in
from sheltie.model.model import Model, require_model
from sheltie.model.modifiers import BinErrors, HistoSys, Modifier, ShapeFactor, is_collie
from sheltie.model.parameters import Parameter, Setting, covering_bounds
from sheltie.model.resolve import OVERRIDES, resolve


def rebin(model: Model, n_bins: float, channels: str | Sequence[str] | None = None) -> Model:
    """`model` with neighbouring bins merged, so that no channel has more than `n_bins`.

    Only the named `channels` are changed, if any are. The numbers of old bins in the new ones
    differ by one at most. Yields, data and morphs add, per-bin errors add in quadrature, and a
    `ShapeFactor` has one factor for each new bin. A per-bin parameter that is fixed adds no error.
    Bins whose parameters have settings that no single parameter can stand for are refused.

    >>> rebin(model, 2, "SR").channel("SR").data
    array([61., 18.])
    """
    require_model(model)
    if not (isinstance(n_bins, Real) and float(n_bins) >= 1 and float(n_bins).is_integer()):
        raise InputError(f"the number of bins must be a whole number of at least 1, not {n_bins}")
    names = [channels] if isinstance(channels, str) else channels or model.slices
    chosen = {model.channel(name).name for name in names}
    mergers = [
        _Merger(model, c, int(n_bins) if c.name in chosen else c.n_bins) for c in model.channels
    ]
    merged = [merger.channel() for merger in mergers]

    old_defaults, new = resolve(model.channels, ()).parameters, resolve(merged, ())
    settings = {p.name: _as_setting(p.name, p) for p in model.parameters if p.name == p.group}
    for merger in mergers:
        for modifier, groups in merger.per_bin_parameters():
            first = new.first_index[modifier.name, merger.old.name]
            for index, group in enumerate(groups, start=first):
                name = new.parameters[index].name
                members = model.parameters[group]
                if merger.is_unchanged:
                    settings[name] = _as_setting(name, members[0])
                elif isinstance(modifier, ShapeFactor):
                    settings[name] = _merged_factor(name, members)
                else:
                    settings[name] = _merged_error(name, members, old_defaults[group])
    return replace(model, channels=merged, settings=list(settings.values()))


class _Merger:
    """Merges the bins of one channel."""

    def __init__(self, model: Model, channel: Channel, n_bins: int) -> None:
        self.model, self.old = model, channel
        self.is_unchanged = n_bins >= channel.n_bins
        n_bins = min(n_bins, channel.n_bins)
        self.boundaries = np.arange(n_bins + 1) * channel.n_bins // n_bins

    def channel(self) -> Channel:
        old = self.old
        if self.is_unchanged:
            return old
        n_dropped = self._sum(np.isin(np.arange(old.n_bins), old.dropped).astype(int))
        if np.any((n_dropped > 0) & (n_dropped < np.diff(self.boundaries))):
            raise InputError(
                f"channel '{old.name}': a dropped bin cannot be merged with a kept one"
            )
        return Channel(
            old.name,
            [self._sample(sample) for sample in old.samples],
            self._sum(old.data),
            edges=None if old.edges is None else old.edges[self.boundaries],
            dropped=np.flatnonzero(n_dropped).tolist(),
        )

    def per_bin_parameters(self) -> Iterator[tuple[Modifier, list[slice]]]:
        """Each per-bin modifier, with the old parameters that go into each new bin."""
        modifiers = {m.name: m for m in modifiers_in([self.old])}
        for name, modifier in modifiers.items():
            if isinstance(modifier, BinErrors | ShapeFactor):
                indices = self.model.first_index[name, self.old.name] + self.boundaries
                yield modifier, [slice(*ends) for ends in pairwise(indices.tolist())]

    def _sum(self, bins: Array) -> Array:
        return np.add.reduceat(bins, self.boundaries[:-1])

    def _sample(self, sample: Sample) -> Sample:
        weights = _floor_weights(sample)
        modifiers = []
        for m in sample.modifiers:
            if isinstance(m, HistoSys):
                m = replace(m, up=self._sum(weights * m.up), down=self._sum(weights * m.down))
            elif isinstance(m, BinErrors):
                first = self.model.first_index[m.name, self.old.name]
                moves = [not p.fixed for p in self.model.parameters[first : first + len(m.errors)]]
                m = replace(m, errors=np.sqrt(self._sum(m.errors**2 * moves)))
            modifiers.append(m)
        return replace(sample, yields=self._sum(weights * sample.yields), modifiers=modifiers)


def _floor_weights(sample: Sample) -> Array:
    """What the floor does to each nominal bin. Once merged, a negative bin would escape it."""
    has_floor = sample.floor in ("zero", "renormalise") or any(map(is_collie, sample.modifiers))
    weights = np.where(has_floor & (sample.yields < 0), 0.0, 1.0)
    is_morphed = any(isinstance(m, HistoSys) for m in sample.modifiers)
    if sample.floor == "renormalise" and is_morphed and sample.yields.sum() > 0:
        weights *= sample.yields.sum() / (weights * sample.yields).sum()
    return weights


def _as_setting(name: str, parameter: Parameter) -> Setting:
    return Setting(name, **{key: getattr(parameter, key) for key in OVERRIDES})


def _merged_factor(name: str, members: Sequence[Parameter]) -> Setting:
    """One `ShapeFactor` parameter for several."""
    _require_alike(members, "fixed", *(["init"] if members[0].fixed else []))
    for p in members:
        if p.constraint is not None and len(members) > 1:
            raise _refusal(p, "it is a shape factor with a constraint")
    init = float(np.mean([p.init for p in members]))
    return replace(_as_setting(name, members[0]), init=init, bounds=covering_bounds(members))


def _merged_error(
    name: str, members: Sequence[Parameter], defaults: Sequence[Parameter]
) -> Setting:
    """One parameter for several, whose constraint follows from the merged errors."""
    for p, default in zip(members, defaults, strict=True):
        if p.fixed and p.init != default.init:
            raise _refusal(p, f"it is fixed at {p.init:g}")
        if not p.fixed and not _is_same_constraint(p, default):
            raise _refusal(p, "its constraint is not the one that its error gives")
    moving = [p for p in members if not p.fixed]
    if not moving:
        return Setting(name, fixed=True)
    _require_alike(moving, "floated", "smeared")
    return Setting(
        name, bounds=covering_bounds(moving), floated=moving[0].floated, smeared=moving[0].smeared
    )


def _is_same_constraint(one: Parameter, other: Parameter) -> bool:
    if one.constraint is None or other.constraint is None or one.constraint == other.constraint:
        return one.constraint == other.constraint
    is_same_kind = type(one.constraint) is type(other.constraint)
    # A workspace may restate the constraints with a few digits.
    return is_same_kind and np.allclose(astuple(one.constraint), astuple(other.constraint), 1e-4, 0)


def _require_alike(members: Sequence[Parameter], *keys: str) -> None:
    for p in members:
        for key in keys:
            if getattr(p, key) != getattr(members[0], key):
                raise _refusal(p, f"its setting '{key}' differs from that of '{members[0].name}'")


def _refusal(parameter: Parameter, reason: str) -> InputError:
    return InputError(f"the bin of '{parameter.name}' cannot be merged with others: {reason}")
