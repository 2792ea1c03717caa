"""The things that usually spoil fits, each kind as one flag with its worst cases."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sheltie.model.arrays import Array
from sheltie.model.channels import Channel
from sheltie.model.model import Model
from sheltie.model.modifiers import BinErrors, HistoSys, NormFactor, NormSys, ShapeFactor
from sheltie.model.nominal import Nominal, nominal_yields
from sheltie.model.parameters import Poisson
from sheltie.model.validation import NO_EVENTS

N_EXAMPLES = 3  # enough to find the cause, however many cases there are
NOTICEABLE = 0.01  # of a bin's prediction: smaller variations are not flagged
TAU_RANGE = (1.0, 1e8)  # relative errors from 100% down to 0.01%
FAR = 5.0  # standard deviations
ROUNDING = 1e-6  # of a variation's larger side: a smaller one is none in single precision
DEGENERATE = 1e-10  # an eigenvalue among slopes of unit length that is zero but for rounding
INVOLVED = 1e-3  # the least part of a factor in such a direction for it to be named
MESSAGES = frozendict(
    no_signal="There is no signal, so there is nothing to test.",
    degenerate_factors="The data cannot tell some free factors apart.",
    negative_total="The background is negative in some bins, and is floored at zero.",
    no_background="Some bins have signal but no background; asymptotic formulae fail there.",
    far_data=f"The data lie more than {FAR:g}σ from the prediction before the fit.",
    empty_bins="Some bins have no prediction at all.",
    negative_yields="Some samples are negative in some bins.",
    huge_variation="Some 1σ variations change a sample by 100% or more.",
    same_side="Some variations go the same way up and down, which can give several minima.",
    one_sided="Some variations have an effect on one side only.",
    extreme_tau=f"Some Poisson constraints have τ outside [{TAU_RANGE[0]:g}, {TAU_RANGE[1]:g}].",
    no_effect="Some parameters change no yield.",
)


@dataclass(frozen=True, slots=True)
class Flag:
    """One `kind` of trouble, which occurs `count` times. `examples` are the worst, in order."""

    kind: str
    message: str
    count: int
    examples: tuple[str, ...]


class Finding(NamedTuple):
    kind: str
    severity: float
    place: str


def find_flags(model: Model) -> tuple[Flag, ...]:
    """The flags that apply, the gravest kind first. Dropped bins raise none."""
    channels = [(channel, nominal_yields(model, channel)) for channel in model.channels]
    findings = [*_parameter_findings(model), *_degenerate_factors(model, channels)]
    if not any(e.is_signal and (e.yields * _is_kept(c)).any() for c, es in channels for e in es):
        findings.append(Finding("no_signal", 0, model.poi or "no parameter of interest"))
    for channel, entries in channels:
        findings += [
            *_bin_findings(channel, entries),
            *_variation_findings(model, channel, entries),
        ]
        if not model.blinded:
            findings += _far_data(model, channel, entries)
    flags = []
    for kind, message in MESSAGES.items():
        if cases := [finding for finding in findings if finding.kind == kind]:
            worst = heapq.nlargest(N_EXAMPLES, cases, key=lambda finding: finding.severity)
            flags.append(Flag(kind, message, len(cases), tuple(case.place for case in worst)))
    return tuple(flags)


def _is_kept(channel: Channel) -> Array:
    return ~np.isin(np.arange(channel.n_bins), channel.dropped)


def _total(entries: Sequence[Nominal], is_signal: bool) -> Array:
    return np.sum([entry.yields * (entry.is_signal == is_signal) for entry in entries], axis=0)


def _bin_findings(channel: Channel, entries: Sequence[Nominal]) -> Iterator[Finding]:
    is_kept, signal, background = _is_kept(channel), _total(entries, True), _total(entries, False)
    for b in np.flatnonzero(is_kept & (background <= NO_EVENTS)):
        place = f"{channel.name}[{b}]"
        if background[b] < -NO_EVENTS:
            yield Finding("negative_total", -background[b], f"{place}: {background[b]:.3g}")
        elif signal[b] > NO_EVENTS:
            yield Finding("no_background", signal[b], f"{place}: signal {signal[b]:.3g}")
        else:
            yield Finding("empty_bins", 0, place)
    for entry in entries:
        yields = entry.yields
        for b in np.flatnonzero(is_kept & (yields < -NO_EVENTS)):
            place = f"{entry.sample.name} in {channel.name}[{b}]: {yields[b]:.3g}"
            yield Finding("negative_yields", -yields[b], place)


def _variations(entry: Nominal) -> tuple[list[str], Array, Array]:
    """A sample's systematics, and their changes [systematic, bin] at θ = 1 and at θ = −1."""
    sample = entry.sample
    shapes = {m.name: (m.up, m.down) for m in sample.modifiers if isinstance(m, HistoSys)}
    rates = {m.name: (m.up, m.down) for m in sample.modifiers if isinstance(m, NormSys)}
    names = list(shapes | rates)
    varied = np.tile(sample.yields, (len(names), 2, 1))
    varied[: len(shapes)] = np.reshape(list(shapes.values()), (-1, 2, len(sample.yields)))
    varied *= np.reshape([rates.get(name, (1, 1)) for name in names], (-1, 2, 1))
    changes = entry.scale * (varied - sample.yields)
    return names, changes[:, 0], changes[:, 1]


def _variation_findings(
    model: Model, channel: Channel, entries: Sequence[Nominal]
) -> Iterator[Finding]:
    """Each systematic counts once for each sample and channel, with its worst bin."""
    prediction = np.maximum(np.sum([abs(entry.yields) for entry in entries], axis=0), NO_EVENTS)
    weight = _is_kept(channel) / prediction
    for entry in entries:
        yields, (names, up, down) = entry.yields, _variations(entry)
        larger, smaller = np.maximum(abs(up), abs(down)), np.minimum(abs(up), abs(down))
        is_one_sided = smaller <= ROUNDING * larger
        severities = {
            "huge_variation": weight * larger * (larger >= abs(yields)),
            "same_side": weight * smaller * ((up * down > 0) & ~is_one_sided),
            "one_sided": weight * larger * is_one_sided,
        }
        for kind, severity in severities.items():
            for row in np.flatnonzero(severity.max(axis=1) > NOTICEABLE):
                if model.parameters[model.first_index[names[row], channel.name]].is_fitted:
                    b = np.argmax(severity[row])
                    place = f"{names[row]} on {entry.sample.name} in {channel.name}[{b}]"
                    numbers = f"{yields[b]:.3g} {up[row, b]:+.3g} {down[row, b]:+.3g}"
                    yield Finding(kind, severity[row, b], f"{place}: {numbers}")


def _far_data(model: Model, channel: Channel, entries: Sequence[Nominal]) -> Iterator[Finding]:
    """A rough pull from the nearest prediction for 0 ≤ μ ≤ 1, with no factor fitted.

    It is the root of the Poisson deviance, diluted by the systematics.
    """
    background, observed = _total(entries, False), channel.data
    expected = np.clip(observed, background, background + abs(_total(entries, True)))
    shifts: dict[str, Array] = {}
    variance = np.zeros(channel.n_bins)
    for entry in entries:
        names, up, down = _variations(entry)
        for name, shift in zip(names, np.maximum(abs(up), abs(down)), strict=True):
            shifts[name] = shifts.get(name, 0) + shift
        for modifier in entry.sample.modifiers:
            if isinstance(modifier, BinErrors):
                variance += (entry.scale * modifier.errors) ** 2
    variance += sum(shift**2 for shift in shifts.values())
    for b in np.flatnonzero(_is_kept(channel) & (expected > NO_EVENTS)):
        n, mean = observed[b], expected[b]
        deviance = 2 * (mean - n + (n * math.log(n / mean) if n else 0))
        if (pull := math.sqrt(max(deviance, 0) * mean / (mean + variance[b]))) > FAR:
            yield Finding("far_data", pull, f"{channel.name}[{b}]: {n:.6g} against {mean:.4g}")


def _parameter_findings(model: Model) -> Iterator[Finding]:
    has_effect = np.zeros(len(model.parameters), dtype=bool)
    for channel in model.channels:
        is_kept = _is_kept(channel)
        for sample in channel.samples:
            changes = [
                (m.name, is_kept & ((m.up != sample.yields) | (m.down != sample.yields)))
                for m in sample.modifiers
                if isinstance(m, HistoSys)
            ]
            is_filled = np.any([is_kept & (sample.yields != 0), *(c for _, c in changes)], axis=0)
            has_yield = is_filled.any()
            for name, changed in changes:
                has_effect[model.first_index[name, channel.name]] |= changed.any()
            for modifier in sample.modifiers:
                first = model.first_index[modifier.name, channel.name]
                if isinstance(modifier, BinErrors | ShapeFactor):
                    acts = is_filled if isinstance(modifier, ShapeFactor) else True
                    has_effect[first : first + channel.n_bins] |= acts
                elif isinstance(modifier, NormSys):
                    has_effect[first] |= has_yield and not modifier.up == modifier.down == 1
                elif not isinstance(modifier, HistoSys):
                    has_effect[first] |= has_yield
    for parameter, acts in zip(model.parameters, has_effect, strict=True):
        if parameter.is_fitted and not acts:
            yield Finding("no_effect", not parameter.has_penalty, parameter.name)
        if parameter.has_penalty and isinstance(parameter.constraint, Poisson):
            tau = parameter.constraint.tau
            if not TAU_RANGE[0] * (1 - 1e-9) <= tau <= TAU_RANGE[1]:
                yield Finding("extreme_tau", abs(math.log(tau)), f"{parameter.name}: τ = {tau:.3g}")


def _degenerate_factors(
    model: Model, channels: Sequence[tuple[Channel, list[Nominal]]]
) -> Iterator[Finding]:
    """The combinations of free factors that change no bin to first order."""
    free = [p for p in model.parameters if p.is_fitted and not p.has_penalty]
    rows = {p.name: row for row, p in enumerate(p for p in free if p.name == p.group)}
    slopes = np.zeros((len(rows), model.n_bins))  # of each bin's log yield, by a factor's log
    absorbed: dict[str, list[tuple[int, Array]]] = {}  # by shape factor: first bin and slopes
    for channel, entries in channels:
        bins = model.slices[channel.name]
        total = np.maximum(np.sum([abs(entry.yields) for entry in entries], axis=0), NO_EVENTS)
        for entry in entries:
            share = entry.yields * _is_kept(channel) / total
            for modifier in entry.sample.modifiers:
                if isinstance(modifier, NormFactor) and modifier.name in rows:
                    slopes[rows[modifier.name], bins] += modifier.power * share
                elif isinstance(modifier, ShapeFactor):
                    first = model.first_index[modifier.name, channel.name]
                    is_free = [p.is_fitted for p in model.parameters[first : first + len(share)]]
                    absorbed.setdefault(modifier.name, []).append((bins.start, share * is_free))
    norms = np.linalg.norm(slopes, axis=1)
    names = [name for name, norm in zip(rows, norms, strict=True) if norm > 0]
    slopes = slopes[norms > 0] / norms[norms > 0, None]
    for parts in absorbed.values():
        _project_out(slopes, parts)
    values, vectors = np.linalg.eigh(slopes @ slopes.T)
    for vector in vectors.T[values < DEGENERATE]:
        involved = [name for name, part in zip(names, vector, strict=True) if abs(part) > INVOLVED]
        partner = " and a shape factor" if len(involved) == 1 else ""
        yield Finding("degenerate_factors", 0, ", ".join(involved) + partner)


def _project_out(slopes: Array, parts: Sequence[tuple[int, Array]]) -> None:
    """Remove from `slopes` what a shape factor can mimic, which it does bin by bin."""
    by_channel: dict[int, Array] = {}
    for start, share in parts:
        by_channel[start] = by_channel.get(start, 0) + share
    shares = np.array(list(by_channel.values()))  # [channel, bin]
    bins = np.add.outer(list(by_channel), np.arange(shares.shape[1]))
    units = shares / np.maximum(np.linalg.norm(shares, axis=0), 1e-300)
    slopes[:, bins] -= (slopes[:, bins] * units).sum(axis=1, keepdims=True) * units
