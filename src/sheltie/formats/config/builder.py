"""From an `Analysis` and its histograms to the model of one signal point."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from sheltie.errors import InputError
from sheltie.formats.config.description import Analysis, Point, Process, Region, Variation
from sheltie.formats.config.histogram_uses import HistogramUses
from sheltie.formats.config.shapes import rate_and_shape, whole_morph
from sheltie.formats.config.templates import Binning, Templates
from sheltie.formats.files import naming
from sheltie.formats.root.buffer import buffer_notes
from sheltie.formats.root.histograms import Histogram
from sheltie.formats.signals import choose_signal
from sheltie.model import Array, Channel, Model, Modifier, Sample, Setting, StatError
from sheltie.model.channels import modifiers_in
from sheltie.model.names import matches, suggest

NO_DATA = "No data are given: the sum of the background templates stands in for them."


class Builder:
    """Makes the models of an analysis. What one shares with the last is not read again."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.signals = {name: point.coordinates for name, point in analysis.points.items()}
        self._recent: dict[tuple[str, str], Histogram] = {}

    def model(self, signal: str | None) -> Model:
        analysis = self.analysis
        with naming(analysis.path):
            point = self._point(signal)
            with Templates(analysis.path.parent, point, self._recent) as templates:
                builder = _ChannelBuilder(analysis, point, templates)
                channels = [builder.channel(region) for region in analysis.regions]
            self._recent = templates.used
            model = Model(
                channels,
                poi=analysis.poi if analysis.points else None,
                settings=list(self._settings(channels)),
                notes=[*analysis.notes, *builder.notes()],
                blinded=analysis.data is None,
            )
            treatment = analysis.statistics.treatment
            return model if treatment == "fitted" else model.with_template_statistics(treatment)

    def _point(self, signal: str | None) -> Point:
        if not self.signals and signal is None:
            return Point("signal")
        wanted = self.analysis.default if signal is None else signal
        return self.analysis.points[choose_signal(self.signals, wanted)]

    def _settings(self, channels: list[Channel]) -> Iterator[Setting]:
        groups = {m.name: None for m in modifiers_in(channels)}
        for place, setting in self.analysis.settings:
            names = [name for name in groups if matches(name, setting.name)]
            if not names and setting.name.rpartition("[")[0] not in groups:
                hint = suggest(setting.name, groups)
                raise InputError(f"{place}: no parameter matches {setting.name!r}{hint}")
            yield from (replace(setting, name=name) for name in names or [setting.name])


class _ChannelBuilder:
    """Builds the channels of one point, and collects remarks on them by kind."""

    def __init__(self, analysis: Analysis, point: Point, templates: Templates) -> None:
        self.analysis, self.point, self.templates = analysis, point, templates
        self.remarks: dict[str, list[str]] = {}
        self.uses = HistogramUses()

    def notes(self) -> Iterator[str]:
        """One note for each kind of remark, however many histograms share it."""
        for first, *others in self.remarks.values():
            yield f"{first} The like holds for {len(others)} more." if others else first
        yield from buffer_notes([h.name for h in self.templates.used.values() if h.was_buffered])
        if self.analysis.data is None:
            yield NO_DATA

    def _remark(self, remarks: Mapping[str, str]) -> None:
        for kind, text in remarks.items():
            self.remarks.setdefault(kind, []).append(text)

    def channel(self, region: Region) -> Channel:
        processes = [process for process in self.analysis.samples if region.name in process.regions]
        if not processes:
            raise InputError(f"{region.place}: no sample is in the region {region.name!r}")
        observed = self.analysis.data
        with naming((observed or processes[0]).place):
            reference = self.templates.nominal(region, observed or processes[0])
        with naming(region.place):
            binning = Binning(region, reference)
        samples = [self._sample(region, process, binning) for process in processes]
        with naming(region.place):
            sources = [observed] if observed else processes
            histograms = [self.templates.nominal(region, source) for source in sources]
            self.uses.region(region, histograms, binning.used)
        data = binning.apply(reference)
        if observed:
            self._remark(data.remarks(is_data=True))
            counts = data.values
        else:
            pairs = zip(samples, processes, strict=True)
            backgrounds = (sample.yields for sample, process in pairs if not process.is_signal)
            counts = np.maximum(sum(backgrounds, np.zeros_like(data.values)), 0)
        return Channel(region.name, samples, counts, edges=data.edges)

    def _sample(self, region: Region, process: Process, binning: Binning) -> Sample:
        scale = process.scale * (self.point.scale if process.is_signal else 1.0)
        with naming(process.place):
            original = self.templates.nominal(region, process)
            self.uses.sample(region, process, original)
            nominal = binning.apply(original)
            statistics = list(self._statistics(region, process, nominal, scale))
        self._remark(nominal.remarks())
        yields = scale * nominal.values
        modifiers: list[Modifier] = []
        for effect in self.analysis.effects.get((region.name, process.name), ()):
            if not isinstance(effect, Variation):
                modifiers.append(effect)
                continue
            with naming(effect.place):
                sides = {}
                for side in effect.sides:
                    varied = self._side(region, process, effect, side, original)
                    sides[side] = scale * binning.apply(replace(original, values=varied)).values
            modifiers += self._morph(effect.name, yields, sides, nominal.name)
        return Sample(process.name, yields, [*modifiers, *statistics])

    def _side(
        self, region: Region, process: Process, effect: Variation, side: str, nominal: Histogram
    ) -> Array:
        """The varied template, with the bins that `nominal` has in the file."""
        label = effect.sides[side]
        varied = self.templates.varied(region, process, effect.name, label)
        if varied is nominal:
            raise InputError(f"the {side} side of {effect.name!r} is the nominal, {nominal.name}")
        if effect.kind == "shape":
            values = varied.like(nominal).values
            self.uses.variation(region, varied, nominal, effect.name, label)
            return values
        # Collie writes fractions on arbitrary axes, so only their number of bins counts.
        if any(varied.labels) or varied.values.shape != nominal.values.shape:
            varied = varied.like(nominal)
        return nominal.values * (1 + varied.values if side == "up" else 1 - varied.values)

    def _morph(self, name: str, yields: Array, sides: dict[str, Array], of: str) -> list[Modifier]:
        codes = self.analysis.interpolation
        if codes["histosys"] != "collie":
            if (parts := rate_and_shape(name, yields, sides, codes)) is not None:
                return parts
            if yields.any() or any(template.any() for template in sides.values()):
                remark = (
                    f"'{name}' on {of} is not split into rate and shape, because a nominal, "
                    "varied or mirrored integral is not positive. It is morphed as a whole."
                )
                self._remark({"unsplit": remark})
        return [whole_morph(name, yields, sides, codes["histosys"])]

    def _statistics(
        self, region: Region, process: Process, nominal: Histogram, scale: float
    ) -> Iterator[StatError]:
        statistics = self.analysis.statistics
        if (region.name, process.name) not in statistics.selection:
            return
        is_counted = nominal.is_unweighted and statistics.takes_counts
        if is_counted and statistics.treatment != "ignored":
            remark = f"{nominal.name} holds whole numbers without Sumw2, so its errors are √N."
            self._remark({"unweighted": remark})
        if nominal.has_sumw2 or is_counted:
            # The backgrounds' width must not depend on the signal's arbitrary normalisation.
            name = f"staterror_{region.name}{'_signal' if process.is_signal else ''}"
            yield StatError(name, scale * nominal.errors, constraint=statistics.constraint)
        elif statistics.treatment != "ignored":
            remark = f"{nominal.name} has no Sumw2 of its own, so it gets no template statistics."
            hint = " In a config its whole numbers would get the errors √N." * nominal.is_unweighted
            self._remark({"sumw2": remark + hint})
