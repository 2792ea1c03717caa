"""An analysis without a config: one region, from the keys of histograms in one file."""

from collections.abc import Sequence
from pathlib import Path

from sheltie.errors import InputError
from sheltie.formats.config.description import Analysis, Point, Process, Region, TemplateStatistics
from sheltie.formats.root.histograms import RootFile
from sheltie.formats.signals import coordinates_from_names
from sheltie.lists import quoted
from sheltie.model import NormFactor
from sheltie.model.names import matches, suggest

REGION = "region"


def bare_file(
    path: Path, signals: Sequence[str], backgrounds: Sequence[str], data: str | None
) -> Analysis:
    """The analysis of the histograms with these keys. `signals` and `backgrounds` may be globs."""
    with RootFile(path) as file:
        if not backgrounds:
            raise InputError(
                f"{path}: say which of its histograms are 'signal', 'background' and 'data'"
                + suggest("", file.keys)
            )
        globs = list(backgrounds)
        signals, backgrounds = _expand(file, signals), _expand(file, globs)
    if data in backgrounds and data not in globs:
        raise InputError(f"{path}: the glob for 'background' also matches the data, {data!r}")
    if both := set(backgrounds).intersection(signals):
        raise InputError(f"{path}: {min(both)!r} is given as both signal and background")

    def process(name: str, key: str, is_signal: bool = False) -> Process:
        file = _literal(path.name)
        return Process(name, str(path), key, file, "{sample}", "", (REGION,), is_signal=is_signal)

    samples = [process("signal", "{signal}", is_signal=True)] if signals else []
    samples += [process(key, _literal(key)) for key in backgrounds]
    coordinates = coordinates_from_names(signals) if signals else {}
    return Analysis(
        path,
        [Region(REGION, str(path), REGION)],
        samples,
        None if data is None else process("data", _literal(data)),
        # Nothing scales a bare file's histograms, so whole numbers are yields that were typed in.
        TemplateStatistics(frozenset((REGION, s.name) for s in samples), takes_counts=False),
        {name: Point(name, coordinates=coordinates[name]) for name in coordinates},
        effects={(REGION, "signal"): [NormFactor("mu")]} if signals else {},
        # A glob easily catches a background's variations as well.
        notes=[f"The backgrounds are {quoted(backgrounds, 12)}."] if backgrounds != globs else [],
    )


def _expand(file: RootFile, globs: Sequence[str]) -> list[str]:
    keys: list[str] = []
    for glob in globs:
        found = [glob] if glob in file else [key for key in file.keys if matches(key, glob)]
        if not found:
            raise InputError(
                f"{file.path}: there is no histogram {glob!r}{suggest(glob, file.keys)}"
            )
        keys += found
    return keys


def _literal(text: str) -> str:
    """A pattern that stands for `text` itself."""
    return text.replace("{", "{{").replace("}", "}}")
