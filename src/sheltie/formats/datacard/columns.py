"""One column of a card as a sample: its yields, and what the nuisances do to them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sheltie.formats.datacard.card import (
    FROM_HISTOGRAM,
    POI,
    AutoMCStats,
    Card,
    Column,
    Nuisance,
    RateParam,
)
from sheltie.formats.datacard.templates import Templates
from sheltie.formats.files import naming
from sheltie.formats.formulas import Product, parameter
from sheltie.formats.places import Place
from sheltie.formats.root.histograms import Histogram
from sheltie.model import Array, HistoSys, Modifier, NormSys, Sample
from sheltie.model.channels import Floor

Entry = float | tuple[float, float]
NEGLIGIBLE_RATE_CHANGE = 1e-3  # Combine drops a shape's rate factor below this


@dataclass(slots=True)
class Process:
    """A column with the lines that act on it. `place` is that of the rate line."""

    column: Column
    place: Place
    statistics: AutoMCStats | None
    entries: list[tuple[Nuisance, Entry]] = field(default_factory=list)
    rate_params: list[RateParam] = field(default_factory=list)

    @property
    def contributes(self) -> bool:
        return self.column.rate != 0 or any(line.kind == "gmN" for line, _ in self.entries)


@dataclass(frozen=True, slots=True)
class Morph:
    """A shape nuisance on one process. The templates lie at θ = ±1 / `scale`."""

    name: str
    scale: float
    up: Array
    down: Array


def list_processes(card: Card) -> dict[str, list[Process]]:
    """The processes of each channel, without those of rate zero."""
    processes = [
        Process(column, card.rate_place, card.auto_mc_stats.get(column.channel))
        for column in card.columns
    ]
    for nuisance in card.nuisances:
        for index, entry in nuisance.entries.items():
            processes[index].entries.append((nuisance, entry))
    for rate_param in card.rate_params:
        for index in rate_param.columns:
            processes[index].rate_params.append(rate_param)
    by_channel: dict[str, list[Process]] = {name: [] for name in card.observations}
    for process in processes:
        if process.contributes:
            by_channel[process.column.channel].append(process)
    return by_channel


def build_sample(
    process: Process,
    templates: Templates | None,
    nominal: Histogram | None,
    formulas: Mapping[str, Product],
) -> Sample:
    """The sample of a process, with `nominal` from `templates`, or with neither for a count."""
    total, factors = _normalisation(process, nominal, formulas)
    shape = np.ones(1) if nominal is None else nominal.values / nominal.values.sum()
    ratios: dict[str, Array] = {}
    morphs: dict[str, Morph] = {}
    normalises = process.statistics is None or process.statistics.normalises
    for line, entry in process.entries:
        if line.kind == "gmN":
            continue
        with naming(line.place):
            morph = _morph(process.column, line, entry, templates, nominal)
        if morph is None:
            ratio = np.array(entry if isinstance(entry, tuple) else (1 / entry, entry))
        elif morphs.setdefault(line.name, morph) is not morph:
            raise line.place.error(f"'{line.name}' already changes the shape of {process.column}")
        else:
            ratio = _rate_change(morph) if normalises else np.ones(2)
        # The logarithm of the factor is linear in those of the ratios, so lines multiply exactly.
        ratios[line.name] = ratios.get(line.name, 1.0) * ratio

    shifts = list(_shifts(list(morphs.values()), shape, total, normalises))
    rates = [
        NormSys(name, up=float(up), down=float(down), interpolation="combine")
        for name, (down, up) in ratios.items()
        if not down == up == 1
    ]
    floor: Floor = "renormalise" if process.statistics is None else "zero"
    with naming(process.rate_params[0].place if process.rate_params else process.place):
        modifiers: list[Modifier] = [*factors.modifiers(), *rates, *shifts]
    return Sample(process.column.process, total * shape, modifiers, floor=floor)


def with_floor_applied(sample: Sample) -> Sample:
    """`sample` with its negative bins set to zero once and for all, if no morph can lift them."""
    if any(isinstance(modifier, HistoSys) for modifier in sample.modifiers):
        return sample
    yields = sample.yields
    if yields.min() < 0 < yields.sum():
        yields = np.maximum(yields, 0)
        if sample.floor == "renormalise":
            yields *= sample.yields.sum() / yields.sum()
    return replace(sample, yields=yields, floor="morph")


def _normalisation(
    process: Process, nominal: Histogram | None, formulas: Mapping[str, Product]
) -> tuple[float, Product]:
    """The sum of the sample's yields, and the free factors that multiply them."""
    rate = _checked_rate(process, nominal)
    # With autoMCStats, Combine takes the yields from the histogram and not from the rate line.
    own_total = float(nominal.values.sum()) if nominal and process.statistics else None
    total = own_total or rate
    factors = parameter(POI) if process.column.is_signal else Product()
    gammas = [(line, entry) for line, entry in process.entries if line.kind == "gmN"]
    for line, alpha in gammas:
        assert not isinstance(alpha, tuple)
        if line is not gammas[0][0]:
            raise line.place.error(f"{process.column} has a second gmN")
        if abs(alpha * line.count - rate) > max(0.05 * max(rate, 1), alpha):
            raise line.place.error(
                f"N × α is {line.count:g} × {alpha:g}, but {process.column} has the rate {rate:g}"
            )
        total = own_total / max(line.count, 1) if own_total else alpha
        factors *= parameter(line.name)
    for rate_param in process.rate_params:
        with naming(rate_param.place):
            factors *= formulas.get(rate_param.name, parameter(rate_param.name))
    return total * factors.constant, factors


def _checked_rate(process: Process, nominal: Histogram | None) -> float:
    rate, column = process.column.rate, process.column
    if nominal is None:
        if rate == FROM_HISTOGRAM:
            raise process.place.error(f"the rate of {column} is -1, but it has no histogram")
        return rate
    integral = float(nominal.values.sum())
    if rate != FROM_HISTOGRAM and abs(integral - rate) > 0.01 * max(1, rate):
        raise process.place.error(
            f"the rate of {column} is {rate:g}, but {nominal.name} holds {integral:g}; "
            "a rate of -1 takes the histogram's"
        )
    if integral <= 0 or (rate < 0 and rate != FROM_HISTOGRAM):
        raise process.place.error(f"the yield of {column} is not positive ({nominal.name})")
    return integral if rate == FROM_HISTOGRAM else rate


def _morph(
    column: Column,
    line: Nuisance,
    entry: Entry,
    templates: Templates | None,
    nominal: Histogram | None,
) -> Morph | None:
    """The variations over the nominal integral, or None if the entry is a ratio of yields."""
    is_optional = line.kind == "shape?"
    if line.kind != "shape" and not (
        is_optional and templates and templates.has_variation(line.name)
    ):
        return None
    if templates is None or nominal is None:
        raise line.place.error(f"a shape needs histograms, but {column} has none")
    if isinstance(entry, tuple):
        raise line.place.error(f"{column} has templates, so its entry cannot be asymmetric")
    up, down = (templates.variation(line.name, side).like(nominal) for side in ("Up", "Down"))
    for varied in (up, down):
        if (integral := varied.values.sum()) <= 0:
            raise line.place.error(f"{varied.name} holds {integral:g} events; it must be positive")
        if entry * abs(math.log(integral / nominal.values.sum())) > 100:
            raise line.place.error(f"the entry {entry:g} for {column} is far too large")
    return Morph(line.name, entry, *(h.values / nominal.values.sum() for h in (up, down)))


def _rate_change(morph: Morph) -> Array:
    """The factors on the yield at θ = −1 and θ = 1."""
    ratios = np.array([morph.down.sum(), morph.up.sum()])
    return np.ones(2) if all(abs(ratios - 1) < NEGLIGIBLE_RATE_CHANGE) else ratios**morph.scale


def _shifts(
    morphs: Sequence[Morph], shape: Array, total: float, normalises: bool
) -> Iterator[HistoSys]:
    """Combine morphs in x = scale × θ, and rounds off within the smallest scale, at most 1."""
    reach = min([1.0, *(morph.scale for morph in morphs)])
    for morph in morphs:
        up, down = (
            morph.scale * ((varied / varied.sum() if normalises else varied) - shape)
            for varied in (morph.up, morph.down)
        )
        if max(abs(up).max(), abs(down).max()) > 1e-14:  # more than the rounding of the division
            yield HistoSys(
                morph.name, total * (shape + up), total * (shape + down), width=reach / morph.scale
            )
