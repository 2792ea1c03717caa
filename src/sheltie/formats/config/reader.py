"""From a YAML file to an `Analysis`. docs/config.md describes every key."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sheltie.formats.config.description import (
    Analysis,
    Process,
    Region,
    Selection,
    TemplateStatistics,
    Variation,
)
from sheltie.formats.config.document import Fields, Node, read_document
from sheltie.formats.config.signal_points import check_points_differ, read_points
from sheltie.formats.interpolation import CODES, interpolation_codes
from sheltie.model import Lumi, Modifier, NormFactor, NormSys, Setting
from sheltie.model.names import matches, suggest

PATTERNS = ("file", "nominal", "variation")
SAMPLE_KEYS = ("path", *PATTERNS, "regions", "scale")
SELECTORS = ("samples", "regions")
SYSTEMATIC_KINDS = ("rate", "shape", "fractions")
TOP_KEYS = (
    *PATTERNS,
    *("regions", "data", "signal", "backgrounds", "normalisations", "systematics", "lumi"),
    *("template_statistics", "interpolation", "parameters", "poi"),
)


def read_config(path: Path) -> Analysis:
    """Read and check a config. No ROOT file is opened yet."""
    document = read_document(path)
    if isinstance(document.value, dict) and {"General", "Samples"} <= document.value.keys():
        raise document.error(
            "this is a config of cabinetry, which is not read; give the workspace that it builds"
        )
    top = document.fields(*TOP_KEYS)
    if "regions" not in top or not top["regions"].value:
        raise document.error("the config needs 'regions'")
    regions = [_region(name, node) for name, node in top["regions"].named().items()]
    reader = _Reader(top, [region.name for region in regions])

    signal: Fields = {}
    if "signal" in top:
        signal = top["signal"].fields(
            *SAMPLE_KEYS, "samples", "points", "default", shorthand="path"
        )
        reader.add_signal(top["signal"], signal)
    for name, node in _named(top, "backgrounds"):
        reader.add_sample(name, node, node.fields(*SAMPLE_KEYS, shorthand="path"))
    if not reader.samples:
        raise document.error("the config needs a 'signal' or 'backgrounds'")
    points, default = read_points(signal) if "signal" in top else ({}, None)
    if "points" in signal:
        signals = [sample for sample in reader.samples.values() if sample.is_signal]
        check_points_differ(signal["points"], points, signals, regions)
    poi = top["poi"].text() if "poi" in top else "mu"
    reader.add_effects(poi)
    return Analysis(
        path,
        regions,
        list(reader.samples.values()),
        reader.data(),
        reader.statistics(),
        points,
        default,
        poi,
        reader.effects,
        reader.codes,
        [(node.place, _setting(name, node)) for name, node in _named(top, "parameters")],
        reader.notes,
    )


class _Reader:
    """The parts of a config that refer to its regions and samples."""

    def __init__(self, top: Fields, regions: list[str]) -> None:
        self.top, self.regions = top, regions
        self.codes = _interpolation(top.get("interpolation"))
        self.samples: dict[str, Process] = {}
        self.effects: dict[tuple[str, str], list[Modifier | Variation]] = {}
        self.notes: list[str] = []

    def add_signal(self, node: Node, fields: Fields) -> None:
        if "samples" in fields and "path" in fields:
            raise fields["path"].error("a signal with 'samples' takes a 'path' for each of them")
        parts = dict(_named(fields, "samples")) or {"signal": Node(None, node.place, "signal")}
        for name, part in parts.items():
            own = fields | part.fields(*SAMPLE_KEYS, shorthand="path")
            path = name if "samples" in fields else "{signal}"
            self.add_sample(name, part, own, path=path, is_signal=True)

    def add_sample(self, name: str, node: Node, fields: Fields, **options: Any) -> None:
        if name in self.samples:
            raise node.error(f"there are two samples called {name!r}")
        self.samples[name] = self._process(name, node, fields, **options)

    def data(self) -> Process | None:
        if (node := self.top.get("data")) is None:
            return None
        return self._process("data", node, node.fields("path", "file", "nominal", shorthand="path"))

    def _process(
        self, name: str, node: Node, own: Fields, path: str | None = None, is_signal: bool = False
    ) -> Process:
        fields = {key: self.top[key] for key in PATTERNS if key in self.top} | own
        texts = {key: fields[key].text() for key in ("path", *PATTERNS) if key in fields}
        if "file" not in texts:
            raise node.error(f"there is no 'file' for {name!r}; give one at the top of the config")
        nominal = texts.get("nominal", "{region}/{sample}")
        return Process(
            name,
            node.place,
            texts.get("path", path or name),
            texts["file"],
            nominal,
            texts.get("variation", nominal + "_{variation}"),
            tuple(_matching(own.get("regions"), self.regions, "region")),
            own["scale"].positive() if "scale" in own else 1.0,
            is_signal,
        )

    def _select(self, node: Node, fields: Fields) -> Selection:
        regions = set(_matching(fields.get("regions"), self.regions, "region"))
        selection = frozenset(
            (region, name)
            for name in _matching(fields.get("samples"), self.samples, "sample")
            for region in regions.intersection(self.samples[name].regions)
        )
        if not selection:
            raise node.error(f"none of the samples of {node.key!r} is in any of its regions")
        return selection

    def add_effects(self, poi: str) -> None:
        for sample in self.samples.values():
            for region in sample.regions:
                self.effects[region, sample.name] = [NormFactor(poi)] if sample.is_signal else []
        for effect, node, fields in self._effects():
            if effect.name == poi and any(s.is_signal for s in self.samples.values()):
                raise node.error(
                    f"{poi!r} is the parameter of interest, which scales the 'signal' and nothing "
                    "else; choose another name"
                )
            for pair in self._select(node, fields):
                self.effects[pair].append(effect)

    def _effects(self) -> Iterator[tuple[Modifier | Variation, Node, Fields]]:
        for name, node in _named(self.top, "normalisations"):
            fields = node.fields(*SELECTORS, shorthand="samples")
            if "samples" not in fields:
                raise node.error(f"the normalisation {name!r} needs 'samples'")
            yield NormFactor(name), node, fields
        if lumi := self.top.get("lumi"):
            fields = lumi.fields("uncertainty", *SELECTORS, shorthand="uncertainty")
            if "uncertainty" not in fields:
                raise lumi.error("'lumi' needs an 'uncertainty'")
            yield Lumi(_fraction(fields["uncertainty"])), lumi, fields
        for name, entries in _named(self.top, "systematics"):
            for node in entries.items():
                fields = node.fields(*SYSTEMATIC_KINDS, *SELECTORS, shorthand="rate")
                yield self._systematic(name, node, fields), node, fields

    def _systematic(self, name: str, node: Node, fields: Fields) -> NormSys | Variation:
        kinds: list[Any] = [kind for kind in SYSTEMATIC_KINDS if kind in fields]
        if len(kinds) != 1:
            raise node.error(f"the systematic {name!r} needs one of rate, shape or fractions")
        given = fields[kinds[0]]
        if kinds == ["rate"]:
            return self._rate(name, given)
        if not isinstance(given.value, dict):
            stem = given.text()
            return Variation(name, node.place, kinds[0], {s: f"{stem}_{s}" for s in ("up", "down")})
        sides = {side: label.text() for side, label in _sides(given).items()}
        return Variation(name, node.place, kinds[0], sides)

    def _rate(self, name: str, node: Node) -> NormSys:
        sides = _sides(node) if isinstance(node.value, dict) else {"up": node}
        changes = {side: change.number() for side, change in sides.items()}
        up = changes["up"] if "up" in changes else -changes["down"]
        down = changes.get("down", -up)
        if min(up, down) <= -1 and self.codes["normsys"] != "collie":
            raise node.error(
                f"the rate of {name!r} falls by {-min(up, down):.0%}, which leaves nothing; "
                "rates are relative changes, so write 0.05 or 5% for a factor 1.05"
            )
        if min(up, down) > 0 and not all(side.text().startswith("+") for side in sides.values()):
            raise node.error(_ambiguous_rate(name, up, down))
        for side in sides.values():
            if side.text()[0].isdigit() and "%" not in side.text() and 0.8 <= side.number() <= 1.2:
                self.notes.append(
                    f"'{name}' changes the rate by {side.number():.0%}. If {side.text()} is meant "
                    f"as a factor, write {100 * (side.number() - 1):+.6g}%."
                )
        return NormSys(name, 1 + up, 1 + down, interpolation=self.codes["normsys"])

    def statistics(self) -> TemplateStatistics:
        if (node := self.top.get("template_statistics")) is None:
            return TemplateStatistics(frozenset(self.effects))
        fields = node.fields("treatment", "constraint", *SELECTORS, shorthand="treatment")
        choices = {
            "treatment": ("fitted", "smeared", "ignored"),
            "constraint": ("gaussian", "poisson"),
        }
        chosen = {key: fields[key].choice(choices[key]) for key in choices if key in fields}
        return TemplateStatistics(self._select(node, fields), **chosen)


def _named(fields: Fields, key: str) -> Iterable[tuple[str, Node]]:
    return fields[key].named().items() if key in fields else ()


def _matching(globs: Node | None, names: Iterable[str], kind: str) -> list[str]:
    """The `names` that fit any of the globs, each of which must fit some. None means all."""
    if globs is None:
        return list(names)
    chosen: dict[str, None] = {}
    for glob in globs.items():
        if not (found := [name for name in names if matches(name, glob.text())]):
            raise glob.error(f"no {kind} matches {glob.text()!r}{suggest(glob.text(), names)}")
        chosen.update(dict.fromkeys(found))
    return list(chosen)


def _sides(node: Node) -> Fields:
    if not (sides := node.fields("up", "down")):
        raise node.error(f"{node.key!r} needs 'up', 'down' or both")
    return sides


def _ambiguous_rate(name: str, up: float, down: float) -> str:
    """What to write for each thing that two unsigned numbers can mean."""
    meanings = {"factors": (up - 1, down - 1)} if max(up, down) > 0.5 else {}
    if down < 1:
        meanings["a rise and a fall"] = (up, -down)
    meanings["two rises"] = (up, down)
    choices = (
        f"for {meaning} write {{up: {100 * first:+.6g}%, down: {100 * second:+.6g}%}}"
        for meaning, (first, second) in meanings.items()
    )
    return (
        f"the rate of {name!r} is ambiguous, since rates are signed changes: {'; '.join(choices)}"
    )


def _fraction(node: Node) -> float:
    if not 0 < node.number() < 1:
        raise node.mismatch("a relative uncertainty such as 0.017 or 1.7%")
    return node.number()


def _region(name: str, node: Node) -> Region:
    fields = node.fields("path", "rebin", "range", shorthand="path")
    rebin: int | tuple[float, ...] = 1
    if "rebin" in fields:
        numbers = tuple(item.number() for item in fields["rebin"].items())
        if len(numbers) == 1 and numbers[0] >= 1 and numbers[0].is_integer():
            rebin = int(numbers[0])
        elif len(numbers) > 1 and all(a < b for a, b in itertools.pairwise(numbers)):
            rebin = numbers
        else:
            raise fields["rebin"].error("'rebin' must be a whole number, or a list of rising edges")
    path = fields["path"].text() if "path" in fields else name
    return Region(
        name, node.place, path, rebin, fields["range"].interval() if "range" in fields else None
    )


def _interpolation(node: Node | None) -> dict[str, Any]:
    if node is not None and isinstance(node.value, str):
        is_collie = node.choice(("histfactory", "collie")) == "collie"
        return dict.fromkeys(CODES, "collie") if is_collie else interpolation_codes(None)
    fields = node.fields(*CODES) if node else {}
    return interpolation_codes({kind: code.choice(CODES[kind]) for kind, code in fields.items()})


def _setting(name: str, node: Node) -> Setting:
    readers: dict[str, Any] = {
        "init": Node.number,
        "bounds": Node.interval,
        "fixed": Node.flag,
        "floated": Node.flag,
    }
    fields = node.fields(*readers)
    return Setting(name, **{key: readers[key](value) for key, value in fields.items()})
