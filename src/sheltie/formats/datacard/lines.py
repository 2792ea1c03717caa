"""A datacard's text as lines of words, without comments and rules."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sheltie.formats.places import Place

RULE = re.compile(r"--|[-=_*\s]*$")
# Word processors and web pages put these in place of a hyphen.
DASHES = re.compile("[\u2010-\u2015\u2212]")
CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f]")


@dataclass(frozen=True, slots=True)
class Line:
    """The words of a line, of which there is at least one."""

    place: Place
    words: list[str]

    @property
    def keyword(self) -> str:
        return self.words[0].casefold()

    @property
    def kind(self) -> str:
        """The second word, which says what a line below the rates is."""
        return "".join(self.words[1:2]).casefold()

    def expect(self, fewest: int, most: int | None, form: str) -> None:
        """Refuse a line with too few or too many words, and show its right `form`."""
        if not fewest <= len(self.words) <= (most or len(self.words)):
            raise self.place.error(f"expected '{form}'")


def split_lines(text: str, path: Path) -> Iterator[Line]:
    """The lines that say something."""
    for number, raw in enumerate(re.split("\r\n|\r|\n", DASHES.sub("-", text)), start=1):
        content = raw.partition("#")[0].strip()
        if control := CONTROL.search(content):
            raise Place(path, number).error(f"the control character {control[0]!r} is not allowed")
        if not RULE.match(content):
            yield Line(Place(path, number), content.split())
