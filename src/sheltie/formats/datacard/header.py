"""The first part of a datacard, up to its rate line: channels, processes and shapes."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sheltie.formats.datacard.card import DATA, FROM_HISTOGRAM, Card, Column, Shapes
from sheltie.formats.datacard.lines import Line
from sheltie.formats.places import Place
from sheltie.model.names import suggest

COUNTS = ("imax", "jmax", "kmax")
KEYWORDS = (*COUNTS, "shapes", "bin", "observation", "process", "rate")
TABLE_SUFFIXES = (".csv", ".json", ".html", ".pkl", ".xlsx", ".h5", ".parquet")
WHOLE_NUMBER = re.compile(r"[-+]?[0-9]{1,9}")
# These lines belong below the rates. Unlike a remark that mentions their kind, they end in numbers.
BODY_KINDS = ("lnn", "lnu", "gmn", "shape", "shape?", "rateparam", "param", "automcstats")
NUMBERS = re.compile(r"[-+./,\d\[\]]+")
MAX_COLUMNS = 100_000  # so that a slip in the card does not fill the memory


def split_header(lines: Sequence[Line], path: Path) -> tuple[list[Line], list[Line], list[Line]]:
    """The lines of the header, the free text within it, and the lines that follow it."""
    # Above imax, a line that starts with "Rate" or "Shapes" is a title.
    first_count = next((i for i, line in enumerate(lines) if line.keyword in COUNTS), 0)
    header: list[Line] = []
    free_text: list[Line] = []
    for i, line in enumerate(lines):
        if (line.words[0] if i < first_count else line.keyword) in KEYWORDS:
            header.append(line)
            if line.keyword == "rate":
                return header, free_text, list(lines[i + 1 :])
        elif line.kind in BODY_KINDS and NUMBERS.fullmatch(line.words[-1]):
            raise line.place.error(f"a {line.words[1]} line must come below the rate line")
        elif header:
            if meant := difflib.get_close_matches(line.keyword[:20], KEYWORDS, cutoff=0.8):
                raise line.place.error(
                    f"unknown word {line.words[0]!r}; did you mean {meant[0]!r}?"
                )
            free_text.append(line)
    raise Place(path).error("there is no rate line, so this is not a complete datacard")


def parse_header(header: Sequence[Line]) -> Card:
    """A card without nuisances."""
    rate = header[-1]
    bins, processes, observations = (
        [line for line in header if line.keyword == keyword]
        for keyword in ("bin", "process", "observation")
    )
    for lines, most in ((bins, 2), (processes, 2), (observations, 1)):
        if len(lines) > most:
            raise lines[most].place.error(f"one {lines[0].keyword} line too many")
    if not bins or len(processes) < 2:
        raise rate.place.error("a bin line and two process lines must come before the rate line")

    columns = _columns(bins[-1], processes, rate)
    channels = list(dict.fromkeys(column.channel for column in columns))
    if len(bins) == 2:
        channels = _declared_channels(bins[0], bins[1], channels)
    counts = [FROM_HISTOGRAM] * len(channels)
    for line in observations:
        counts = [line.place.number(word, "an observation") for word in line.words[1:]]
        if len(counts) != len(channels):
            raise line.place.error(f"{len(counts)} observations for {len(channels)} channels")
        if any(count < 0 and count != FROM_HISTOGRAM for count in counts):
            raise line.place.error("an observation is negative")

    check_count(header, "imax", len(channels), "channels")
    n_processes = len({column.process for column in columns})
    check_count(header, "jmax", n_processes - 1, "processes beyond the first")
    shapes = _shapes([line for line in header if line.keyword == "shapes"])
    return Card(
        rate.place.path,
        dict(zip(channels, counts, strict=True)),
        columns,
        shapes,
        observation_place=observations[0].place if observations else bins[0].place,
        rate_place=rate.place,
        notes=list(_idle_shapes(shapes, channels, columns)),
    )


def check_count(header: Sequence[Line], keyword: str, found: int, what: str) -> None:
    """Compare imax, jmax or kmax with what the card holds. This catches truncated files."""
    for line in header:
        if line.keyword == keyword:
            line.expect(2, None, f"{keyword} NUMBER' or '{keyword} *")
            stated = line.words[1]
            if stated != "*" and line.place.number(stated, keyword) != found:
                raise line.place.error(f"{keyword} is {stated}, but the card has {found} {what}")


def _columns(bins: Line, processes: Sequence[Line], rate: Line) -> list[Column]:
    names, ids = processes
    if not _has_only_whole_numbers(ids) and _has_only_whole_numbers(names):
        names, ids = ids, names
    if not _has_only_whole_numbers(ids):
        raise ids.place.error("one of the two process lines must hold whole numbers only")
    n_columns = len(bins.words) - 1
    if not 1 <= n_columns <= MAX_COLUMNS:
        raise bins.place.error(f"a card has 1 to {MAX_COLUMNS:,} columns, not {n_columns:,}")
    for line in (names, ids, rate):
        if len(line.words) - 1 != n_columns:
            raise line.place.error(
                f"{len(line.words) - 1} entries, but the bin line "
                f"(line {bins.place.line}) has {n_columns}"
            )

    columns: dict[tuple[str, str], Column] = {}
    is_signal: dict[str, bool] = {}
    rows = (line.words[1:] for line in (bins, names, ids, rate))
    for channel, process, number, value in zip(*rows, strict=True):
        column = Column(channel, process, int(number) <= 0, rate.place.number(value, "a rate"))
        if columns.setdefault((channel, process), column) is not column:
            raise names.place.error(f"{column} has two columns")
        if is_signal.setdefault(process, column.is_signal) != column.is_signal:
            raise ids.place.error(f"'{process}' is both a signal (id ≤ 0) and a background")
    return list(columns.values())


def _has_only_whole_numbers(line: Line) -> bool:
    return all(map(WHOLE_NUMBER.fullmatch, line.words[1:]))


def _declared_channels(declaration: Line, columns: Line, used: Sequence[str]) -> list[str]:
    declared = dict.fromkeys(declaration.words[1:])
    if len(declared) < len(declaration.words) - 1:
        raise declaration.place.error("a channel is named twice")
    for name in used:
        if name not in declared:
            raise columns.place.error(
                f"line {declaration.place.line} has no channel '{name}'{suggest(name, declared)}"
            )
    if unused := declared.keys() - used:
        raise declaration.place.error(f"channel '{min(unused)}' has no processes")
    return list(declared)


def _shapes(lines: Sequence[Line]) -> dict[tuple[str, str], Shapes]:
    shapes: dict[tuple[str, str], Shapes] = {}
    form = "shapes PROCESS CHANNEL FILE HISTOGRAM [VARIED_HISTOGRAM]"
    for line in lines:
        line.expect(4, None, form)
        _, process, channel, file, *keys = line.words
        if (channel, process) in shapes:
            raise line.place.error(f"a second shapes line for '{process}' in '{channel}'")
        if file.upper() == "FAKE":
            shapes[channel, process] = Shapes(line.place)
            continue
        line.expect(5, None, form)
        if file.casefold().partition(":")[0].endswith(TABLE_SUFFIXES):
            raise line.place.error(f"shapes from a table ('{file}') are not supported; use TH1")
        if ":" in keys[0]:
            raise line.place.error(
                f"shapes from a RooWorkspace or a tree ('{keys[0]}'), such as parametric shapes, "
                "are not supported; use TH1"
            )
        shapes[channel, process] = Shapes(line.place, file, *keys[:2])
    return shapes


def _idle_shapes(
    shapes: Mapping[tuple[str, str], Shapes], channels: Sequence[str], columns: Sequence[Column]
) -> Iterator[str]:
    """A note on the first shapes line with a mistyped name, for which a ``*`` would step in."""
    known = ({"*", *channels}, {"*", DATA, *(column.process for column in columns)})
    for names, line in shapes.items():
        for kind, name, others in zip(("channel", "process"), names, known, strict=True):
            if name not in others:
                yield f"{line.place}: the card has no {kind} '{name}', so the line is not used."
                return
