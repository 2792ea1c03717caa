"""From a card's shapes lines to histograms."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sheltie.formats.datacard.card import Card, Shapes
from sheltie.formats.files import naming
from sheltie.formats.root.histograms import Histogram, RootFile, RootFiles

KEYWORD = re.compile(r"\$(CHANNEL|PROCESS|SYSTEMATIC|MASS|[A-Za-z]+)")


@dataclass(frozen=True, slots=True)
class Templates:
    """The histograms of one process, or of the data, in one channel."""

    shapes: Shapes
    files: RootFiles
    keywords: dict[str, str]

    def nominal(self) -> Histogram:
        with naming(self.shapes.place):
            return self._file().histogram(self._fill(self.shapes.nominal))

    def has_variation(self, systematic: str) -> bool:
        if self.shapes.varied is None:
            return False
        return any(
            self._fill(self.shapes.varied, systematic + side) in self._file(systematic + side)
            for side in ("Up", "Down")
        )

    def variation(self, systematic: str, side: str) -> Histogram:
        """The histogram for `side`, which is ``Up`` or ``Down``."""
        if self.shapes.varied is None:
            raise self.shapes.place.error(f"no pattern with $SYSTEMATIC, needed for '{systematic}'")
        name = systematic + side
        return self._file(name).histogram(self._fill(self.shapes.varied, name))

    def _file(self, systematic: str = "") -> RootFile:
        name = self._fill(self.shapes.file or "", systematic)
        path = self.shapes.place.path.parent / name
        with suppress(OSError, ValueError):
            if not path.exists() and Path(name).exists():
                path = Path(name)
        return self.files[path]

    def _fill(self, pattern: str, systematic: str = "") -> str:
        values = {**self.keywords, "SYSTEMATIC": systematic}

        def value(keyword: re.Match[str]) -> str:
            if keyword[1] in values:
                return values[keyword[1]]
            if keyword[1] == "MASS":
                raise self.shapes.place.error(f"'{pattern}' needs a mass; give one with --mass")
            raise self.shapes.place.error(f"the keyword {keyword[0]} is not supported")

        return KEYWORD.sub(value, pattern)


def find_templates(
    card: Card, channel: str, process: str, files: RootFiles, mass: str | None
) -> Templates | None:
    """The templates that the most specific shapes line gives, or None for a plain count."""
    if not card.shapes:
        return None
    keys = [(channel, process), (channel, "*"), ("*", process), ("*", "*")]
    shapes = next((card.shapes[key] for key in keys if key in card.shapes), None)
    if shapes is None:
        raise card.rate_place.error(
            f"no shapes line covers '{process}' in '{channel}'; "
            f"a counting channel needs 'shapes * {channel} FAKE'"
        )
    if shapes.file is None:
        return None
    keywords = {"CHANNEL": channel, "PROCESS": process}
    if mass is not None:
        keywords["MASS"] = re.sub(r"^(\d+)\.0*$", r"\1", str(mass).strip())  # 125.0 is 125
    return Templates(shapes, files, keywords)
