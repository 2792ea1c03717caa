"""A model's channels, samples and parameters in brief. No fit is needed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sheltie.model.channels import modifiers_in
from sheltie.model.model import Model
from sheltie.model.nominal import nominal_yields
from sheltie.model.parameters import Gaussian, Parameter, Poisson, Uniform, covering_bounds

CONSTRAINTS = frozendict(
    {Gaussian: "gaussian", Poisson: "poisson", Uniform: "uniform", type(None): "none"}
)


@dataclass(frozen=True, slots=True)
class SampleSummary:
    """A sample's `yields` with its initial factors, μ = 1 and no systematic, and their `total`."""

    name: str
    is_signal: bool
    yields: tuple[float, ...]
    total: float
    n_modifiers: int


@dataclass(frozen=True, slots=True)
class ChannelSummary:
    """A channel. Its totals leave out dropped bins; `data` and `observed` are None if blinded."""

    name: str
    n_bins: int
    dropped: tuple[int, ...]
    samples: tuple[SampleSummary, ...]
    signal: float
    background: float
    data: tuple[float, ...] | None
    observed: float | None


@dataclass(frozen=True, slots=True)
class ParameterSummary:
    """The `size` parameters of one modifier name, with the classes of its modifiers as `kinds`.

    `init` is that of the first. `bounds` cover them all, and an open end is None.
    """

    name: str
    kinds: tuple[str, ...]
    size: int
    n_fixed: int
    constraint: str
    init: float
    bounds: tuple[float | None, float | None]


def channel_summaries(model: Model) -> Iterator[ChannelSummary]:
    for channel in model.channels:
        samples = tuple(
            SampleSummary(
                entry.sample.name,
                entry.is_signal,
                tuple(entry.yields.tolist()),
                float(np.delete(entry.yields, channel.dropped).sum()),
                len(entry.sample.modifiers),
            )
            for entry in nominal_yields(model, channel)
        )
        observed = float(np.delete(channel.data, channel.dropped).sum())
        yield ChannelSummary(
            channel.name,
            channel.n_bins,
            tuple(channel.dropped),
            samples,
            signal=math.fsum(sample.total for sample in samples if sample.is_signal),
            background=math.fsum(sample.total for sample in samples if not sample.is_signal),
            data=None if model.blinded else tuple(channel.data.tolist()),
            observed=None if model.blinded else observed,
        )


def parameter_summaries(model: Model) -> Iterator[ParameterSummary]:
    kinds: dict[str, set[str]] = {}
    for modifier in modifiers_in(model.channels):
        kinds.setdefault(modifier.name, set()).add(type(modifier).__name__)
    members: dict[str, list[Parameter]] = {}
    for parameter in model.parameters:
        members.setdefault(parameter.group, []).append(parameter)
    for name, parameters in members.items():
        low, high = map(float, covering_bounds(parameters))
        yield ParameterSummary(
            name,
            tuple(sorted(kinds[name])),
            len(parameters),
            sum(not parameter.is_fitted for parameter in parameters),
            CONSTRAINTS[type(parameters[0].constraint)],
            float(parameters[0].init),
            (low if low > -math.inf else None, high if high < math.inf else None),
        )
