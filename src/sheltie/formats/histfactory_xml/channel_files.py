"""A channel's file: its data, samples and systematics."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from sheltie.formats.files import naming
from sheltie.formats.formulas import Product
from sheltie.formats.histfactory_xml.elements import Element
from sheltie.formats.histfactory_xml.paths import Finder
from sheltie.formats.histfactory_xml.top_file import LUMI, Measurement
from sheltie.formats.root.histograms import Histogram, RootFiles, SharedBins
from sheltie.model import (
    Array,
    Channel,
    HistoSys,
    Lumi,
    Modifier,
    NormSys,
    Sample,
    Setting,
    ShapeFactor,
    ShapeSys,
    StatError,
)
from sheltie.model.channels import yields_and_errors
from sheltie.model.validation import check_channels

Constraint = Literal["gaussian", "poisson"]
CONSTRAINTS: frozendict[str, Constraint] = frozendict(
    Gaussian="gaussian",
    Gauss="gaussian",
    Poisson="poisson",
    Pois="poisson",
)


@dataclass(frozen=True, slots=True)
class Scope:
    """What a tag inherits: a file, a folder in it, and the bins of the data or of its sample."""

    file: str | None = None
    folder: str = ""
    binning: SharedBins | None = None

    def within(self, element: Element, side: str = "") -> Scope:
        """With the attributes of `element`; those of a HistoSys end in their `side`."""
        given = element.attributes
        file = given.get(f"HistoFile{side}") or given.get("InputFile") or self.file
        return Scope(file, given.get(f"HistoPath{side}", self.folder), self.binning)


@dataclass(frozen=True, slots=True)
class ChannelReader:
    """Reads channels for one `measurement`, and adds to its settings and to `notes`."""

    measurement: Measurement
    codes: Mapping[str, Any]
    finder: Finder
    files: RootFiles
    notes: list[str]

    def read(self, element: Element) -> Channel:
        name, scope = element.word("Name"), Scope().within(element)
        data = self._data(element, scope)
        scope = Scope(scope.file, scope.folder, SharedBins(data))
        config = element.at_most_one("StatErrorConfig") or Element("", {}, element.place)
        statistics = StatError(
            f"gamma_stat_{name}",
            np.zeros(0),
            constraint=config.choice("ConstraintType", CONSTRAINTS, "Poisson"),
        )
        samples = [self._sample(s, scope.within(s), statistics) for s in element.all("Sample")]
        channel = Channel(name, samples, data.values, edges=data.edges)
        with naming(element.place.path):
            check_channels([channel])
        self._fix_small_errors(channel, config.number("RelErrorThreshold", "0.05"))
        return channel

    def _data(self, channel: Element, scope: Scope) -> Histogram:
        if not (elements := channel.all("Data")):
            raise channel.place.error("a channel without <Data> is not supported")
        if len(elements) > 1:
            self.notes.append("Where a channel has several <Data>, the first is used.")
        data = self._histogram(elements[0], scope)
        self.notes.extend(data.data_notes)
        return data

    def _histogram(self, element: Element, scope: Scope, side: str = "") -> Histogram:
        scope = scope.within(element, side)
        if not scope.file:
            raise element.place.error(f"<{element.tag}> has no InputFile, and inherits none")
        path = self.finder.find(scope.file.strip(), element.place)
        key = f"{scope.folder.strip()}/{element.word(f'HistoName{side}')}".lstrip("/")
        with naming(element.place):
            histogram = self.files[path].histogram(key)
            return scope.binning.match(histogram) if scope.binning else histogram

    def _sample(self, element: Element, scope: Scope, statistics: StatError) -> Sample:
        nominal = self._histogram(element, scope)
        self.notes.extend(nominal.notes)
        factors = self._factors(element)
        scope = replace(scope, binning=SharedBins(nominal))
        follows_lumi = element.flag("NormalizeByTheory", "True")
        lumi = self.measurement.constant_lumi if follows_lumi else self.measurement.lumi
        scale = lumi * factors.constant
        yields = scale * nominal.values
        with naming(element.place):
            modifiers: list[Modifier] = [*factors.modifiers()]
        if follows_lumi and self.measurement.lumi_error:
            modifiers.append(Lumi(self.measurement.lumi_error, name=LUMI))

        for child in element.all("OverallSys"):
            name, up, down = (
                f"alpha_{child.word('Name')}",
                child.number("High"),
                child.number("Low"),
            )
            modifiers.append(NormSys(name, up, down, interpolation=self.codes["normsys"]))
        for child in element.all("HistoSys"):
            high, low = (scale * self._histogram(child, scope, s).values for s in ("High", "Low"))
            name = f"alpha_{child.word('Name')}"
            modifiers.append(HistoSys(name, high, low, interpolation=self.codes["histosys"]))
        for child in element.all("ShapeSys"):
            errors = self._relative_errors(child, scope) * abs(yields)
            constraint = child.choice("ConstraintType", CONSTRAINTS, "Gaussian")
            modifiers.append(ShapeSys(f"gamma_{child.word('Name')}", errors, constraint=constraint))
        modifiers += [self._shape_factor(child) for child in element.all("ShapeFactor")]

        if (tag := element.at_most_one("StatError")) and tag.flag("Activate"):
            if tag.word("HistoName", ""):
                errors = self._relative_errors(tag, scope) * abs(yields)
            else:
                errors = scale * nominal.errors
            modifiers.append(StatError(statistics.name, errors, constraint=statistics.constraint))
        return Sample(element.word("Name"), yields, modifiers)

    def _relative_errors(self, element: Element, scope: Scope) -> Array:
        return abs(self._histogram(element, scope).values)

    def _factors(self, sample: Element) -> Product:
        product, seen = Product(), set()
        for element in sample.all("NormFactor"):
            if (name := element.word("Name")) in seen:
                raise element.place.error(f"'{name}' is repeated; for a power use a <Function>")
            seen.add(name)
            with naming(element.place):
                product *= self.measurement.factor(element)
        return product

    def _shape_factor(self, element: Element) -> ShapeFactor:
        name = f"gamma_{element.word('Name')}"
        setting = Setting(name, fixed=element.flag("Const", "False"))
        self.measurement.declared.setdefault(name, setting)
        return ShapeFactor(name)

    def _fix_small_errors(self, channel: Channel, threshold: float) -> None:
        """Fix the template statistics of bins whose relative error is below the `threshold`."""
        for name, total, errors in yields_and_errors(channel):
            if name != f"gamma_stat_{channel.name}":
                continue
            for b in np.flatnonzero((errors > 0) & (total != 0)):
                if errors[b] / total[b] < threshold:
                    self.measurement.declared[f"{name}[{b}]"] = Setting(f"{name}[{b}]", fixed=True)
                    self.notes.append(
                        f"Template statistics below the RelErrorThreshold of {threshold:g} are "
                        "fixed, as in ROOT; pyhf differs and fits them."
                    )
