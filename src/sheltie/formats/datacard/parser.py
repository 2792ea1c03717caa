"""From a datacard's text to a `Card`. This module reads the lines below the rates."""

import re
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from sheltie.formats.datacard.card import POI, AutoMCStats, Card, Nuisance, Param, RateParam
from sheltie.formats.datacard.header import check_count, parse_header, split_header
from sheltie.formats.datacard.lines import Line, split_lines
from sheltie.formats.files import naming
from sheltie.formats.formulas import Product, parse_product
from sheltie.formats.places import Place
from sheltie.formats.signals import number_or_none
from sheltie.model.names import suggest
from sheltie.model.resolve import UNBOUNDED

# Kinds of line that Combine has and that are not read, besides its other morphs (shape...).
UNSUPPORTED = {
    *("gmm", "trg", "unif", "dfd", "dfd2", "constr", "flatparam", "extarg", "discrete", "edit")
}
ENTRY = re.compile(r"[-+./\deE]+")


def parse_card(text: str, path: Path) -> Card:
    """Parse and check one datacard. `path` is only for messages and for finding shapes later."""
    header, free_text, body = split_header(list(split_lines(text, path)), path)
    card = parse_header(header)
    if free_text:
        card.notes.append(f"{free_text[0].place}: free text among the keywords is skipped.")
    readers = {kind.casefold(): reader for kind, reader in READERS.items()}
    for line in body:
        line.expect(2, None, "NAME KIND ...', or a comment that starts with '#")
        name, kind = line.words[:2]
        if line.kind in readers:
            if name.endswith("[nofloat]"):
                raise line.place.error("[nofloat] is not supported")
            readers[line.kind](card, line)
        elif line.kind in UNSUPPORTED or line.kind.startswith("shape"):
            feature = "nuisance edit" if line.kind == "edit" else kind
            raise line.place.error(f"'{feature}' is not supported; these are: {', '.join(READERS)}")
        else:
            raise line.place.error(f"unknown kind of line {kind[:40]!r}{suggest(kind, READERS)}")
    check_count(header, "kmax", len(card.nuisances) + len(card.params), "nuisance parameters")
    return card


def _read_nuisance(kind: Any, card: Card, line: Line) -> None:
    place, words, count = line.place, line.words[2:], 0.0
    if kind == "gmN":
        line.expect(3, None, "NAME gmN N ENTRY ...")
        count, words = place.number(words[0], "the N of a gmN"), words[1:]
        if count < 0 or count % 1:
            raise place.error(f"the N of a gmN must be a whole number of events, not {count:g}")
    n_columns = len(card.columns)
    comment = words[n_columns:]
    if len(words) < n_columns or (comment and all(map(ENTRY.fullmatch, comment))):
        raise place.error(f"{len(words)} entries for {n_columns} columns")
    entries = {}
    for index, word in enumerate(words[:n_columns]):
        if word.strip("-") and (entry := _entry(word, kind, place, f"{card.columns[index]}")):
            entries[index] = entry
    card.nuisances.append(Nuisance(place, _parameter_name(line), kind, entries, count))


def _entry(word: str, kind: str, place: Place, column: str) -> float | tuple[float, float]:
    what = f"the entry for {column}"
    down, slash, up = word.partition("/")
    if not slash:
        if (value := place.number(word, what)) < 0:
            raise place.error(f"{what} is negative ({word})")
        return value
    if kind in ("gmN", "shape"):
        raise place.error(f"{what} is {word}, but a {kind} cannot be asymmetric")
    pair = place.number(down, what), place.number(up, what)
    if min(pair) <= 0:
        raise place.error(f"{what} is {word}, but both are ratios of yields and must be positive")
    return pair


def _read_rate_param(card: Card, line: Line) -> None:
    form = "NAME rateParam CHANNEL PROCESS VALUE [MIN,MAX]' or '... PROCESS FORMULA ARGUMENTS"
    line.expect(5, None, form)
    place, (_, _, channel, process, first, *rest) = line.place, line.words
    channels = _matching(channel, card.indices, place)
    processes = _matching(process, card.processes, place)
    pairs, wanted = tuple((c, p) for p in processes for c in channels), set(processes)
    # As in Combine, the channel and the process must exist, but need not meet.
    columns = tuple(i for c in channels for name, i in card.indices[c].items() if name in wanted)
    if ".root:" in first:
        raise place.error("a rateParam from a RooWorkspace is not supported")

    value: float | Product
    # A number is an initial value, unless a formula goes on from it, as in "2 * @0 a".
    is_value = number_or_none(first) is not None and not "".join(rest).startswith(("*", "/", "^"))
    if rest and not rest[0].startswith("[") and not is_value:
        formula, *arguments = re.sub(r"\s*,\s*", ",", " ".join([first, *rest])).rsplit(" ", 1)
        with naming(place):
            value = parse_product(formula, "".join(arguments).split(","))
        bounds = UNBOUNDED
    else:
        value = place.number(first, "the initial value")
        bounds = _bounds(rest, value, place) if rest else UNBOUNDED
    card.rate_params.append(RateParam(place, _parameter_name(line), columns, value, bounds, pairs))


def _read_param(card: Card, line: Line) -> None:
    line.expect(4, None, "NAME param MEAN SIGMA [MIN,MAX]")
    place, (_, _, centre, width, *rest) = line.place, line.words
    mean = place.number(centre, "the mean")
    sides = [place.number(side, "the width") for side in width.split("/", 1)]
    if len(sides) == 2 and -sides[0] != sides[1]:
        raise place.error(f"a param with an asymmetric width ({width}) is not supported")
    if (sigma := sides[-1]) <= 0:
        raise place.error(f"the width must be positive, not {width}")
    bounds = _bounds(rest, mean, place) if rest else UNBOUNDED
    card.params.append(Param(place, _parameter_name(line), mean, sigma, bounds))


def _read_group(card: Card, line: Line) -> None:
    label, form = line.words[0], "NAME group = MEMBER ...' or 'NAME group += MEMBER ..."
    operator, equals, members = " ".join(line.words[2:]).partition("=")
    if not equals or operator not in ("", "+"):
        raise line.place.error(f"expected '{form}'")
    if operator and label not in card.groups:
        raise line.place.error(f"there is no group '{label}' to add to")
    if not operator and label in card.groups:
        raise line.place.error(f"the group '{label}' exists already; add to it with +=")
    card.groups.setdefault(label, {}).update(dict.fromkeys(members.split(), line.place))


def _read_auto_mc_stats(card: Card, line: Line) -> None:
    line.expect(3, 5, "CHANNEL autoMCStats THRESHOLD [INCLUDE_SIGNAL] [HIST_MODE]")
    place, (pattern, _, threshold, *flags) = line.place, line.words
    includes_signal, mode = flags + ["0", "1"][len(flags) :]
    if includes_signal not in ("0", "1") or mode not in ("1", "2"):
        raise place.error("include-signal must be 0 or 1, and hist-mode 1 or 2")
    options = AutoMCStats(
        place, place.number(threshold, "the threshold"), includes_signal == "1", mode == "1"
    )
    card.auto_mc_stats.update(dict.fromkeys(_matching(pattern, card.indices, place), options))


def _matching(pattern: str, names: Collection[str], place: Place) -> list[str]:
    if pattern in names:
        return [pattern]
    if "*" in pattern and (found := [name for name in names if fnmatchcase(name, pattern)]):
        return found
    raise place.error(f"'{pattern}' matches nothing{suggest(pattern, names)}")


def _parameter_name(line: Line) -> str:
    if line.words[0] == POI:
        raise line.place.error(f"'{POI}' is the signal strength, and cannot be declared")
    return line.words[0]


def _bounds(words: list[str], value: float, place: Place) -> tuple[float, float]:
    if not (ends := re.fullmatch(r"\[([^,]*),([^,]*)\]", "".join(words))):
        raise place.error(f"expected a range such as [0,5], not {' '.join(words)[:40]!r}")
    low, high = (place.number(end, "the end of a range") for end in ends.groups())
    if not low <= value <= high:
        raise place.error(f"{value:g} is outside the range [{low:g},{high:g}]")
    return low, high


READERS: frozendict[str, Callable[[Card, Line], None]] = frozendict(
    {
        **{
            kind: partial(_read_nuisance, kind) for kind in ("lnN", "lnU", "gmN", "shape", "shape?")
        },
        "rateParam": _read_rate_param,
        "param": _read_param,
        "group": _read_group,
        "autoMCStats": _read_auto_mc_stats,
    }
)
