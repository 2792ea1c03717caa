"""YAML as a tree of text with line numbers.

Nothing is constructed from the file. A scalar stays text until its place in the config asks for
a number or a flag, so ``1e-3`` is a number where one is wanted, and a region may be called ``NO``.
"""

import math
import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sheltie.errors import InputError
from sheltie.formats.files import read_text
from sheltie.model.names import suggest

MAX_SIZE = 4 * 2**20  # far above any config, even a generated one
MAX_DEPTH = 20  # a config needs a third of it, and Python's recursion is limited
MAX_NODES = 500_000  # with every alias written out
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
FLAGS = frozendict(true=True, yes=True, on=True, false=False, no=False, off=False)
QUOTE_HINT = " (text that starts with { or *, or holds ': ', needs quotes; indent with spaces)"

type Fields = dict[str, "Node"]


@dataclass(frozen=True, slots=True)
class Node:
    """A value, with the `place` (file and line) and the `key` under which it stands."""

    value: str | list[Node] | Fields | None
    place: str
    key: str
    size: int = 1

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def mismatch(self, expected: str) -> InputError:
        kinds = {list: "a list", dict: "a mapping", type(None): "empty"}
        found = kinds.get(type(self.value)) or reprlib.repr(self.value)
        hint = QUOTE_HINT if isinstance(self.value, dict) and expected == "text" else ""
        return self.error(f"{self.key!r} must be {expected}, not {found}{hint}")

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value.isprintable():
            raise self.mismatch("text")
        return self.value

    def number(self, *, finite: bool = True) -> float:
        """A number as Python or YAML spells it, or a percentage."""
        word = self.value.lower() if isinstance(self.value, str) else ""
        word = word.replace(".inf", "inf").replace("−", "-")
        try:
            number = float(word[:-1]) / 100 if word.endswith("%") else float(word)
        except ValueError:
            number = math.nan
        if math.isnan(number) or (finite and math.isinf(number)):
            raise self.mismatch("a number")
        return number

    def positive(self) -> float:
        if self.number() <= 0:
            raise self.mismatch("a positive number")
        return self.number()

    def interval(self) -> tuple[float, float]:
        ends = [item.number(finite=False) for item in self.items()]
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise self.error(f"{self.key!r} must be [low, high], with low below high")
        return ends[0], ends[1]

    def flag(self) -> bool:
        if not isinstance(self.value, str) or self.value.lower() not in FLAGS:
            raise self.mismatch("true or false")
        return FLAGS[self.value.lower()]

    def choice(self, choices: Sequence[str]) -> Any:
        if not isinstance(self.value, str) or self.value.lower() not in choices:
            raise self.mismatch(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return self.value.lower()

    def items(self) -> list[Node]:
        """The entries of a list that is not empty. A single value is a list of one."""
        if self.value == []:
            raise self.error(f"{self.key!r} is empty")
        return self.value if isinstance(self.value, list) else [self]

    def named(self) -> Fields:
        """Entries by the user's names: a mapping, or a list of bare names and mappings."""
        entries: Fields = {}
        for item in [] if self.value is None else self.items():
            found = item.value
            if not isinstance(found, dict):
                found = {item.text(): Node(None, item.place, item.text())}
            for name, node in found.items():
                if entries.setdefault(name, node) is not node:
                    raise node.error(f"{name!r} comes twice in {self.key!r}")
        return entries

    def fields(self, *allowed: str, shorthand: str | None = None) -> Fields:
        """Options by keyword, in any letter case. A bare value stands for `shorthand`."""
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            if shorthand is None:
                raise self.mismatch(f"a mapping with some of {', '.join(allowed)}")
            return {shorthand: self}
        fields: Fields = {}
        for written, node in self.value.items():
            key = written.lower().replace("-", "_").replace(" ", "_").replace("liza", "lisa")
            if key not in allowed:
                raise node.error(f"unknown key {written!r} in {self.key!r}{suggest(key, allowed)}")
            if fields.setdefault(key, node) is not node:
                raise node.error(f"{key!r} comes twice in {self.key!r}")
        return fields


def read_document(path: Path) -> Node:
    """Parse the one YAML document in a file."""
    events = yaml.parse(read_text(path, max_size=MAX_SIZE), Loader=LOADER)
    composer = _Composer(path, events)
    try:
        documents = [
            composer.node(next(events), "the config", 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{place}: not valid YAML: {error.problem}{QUOTE_HINT}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not valid YAML: it holds a control character") from None
    documents = [document for document in documents if document.value is not None]
    if len(documents) != 1:
        raise InputError(f"{path}: it holds {len(documents)} YAML documents, and a config is one")
    return documents[0]


class _Composer:
    """Builds nodes from the parser's events, within the limits on depth and size."""

    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self.path, self.events = path, events
        self.anchors: Fields = {}
        self.count = 0

    def node(self, event: Any, key: str, depth: int, place: str | None = None) -> Node:
        place = place or f"{self.path}, line {event.start_mark.line + 1}"
        before = self.count
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: nested more than {MAX_DEPTH} levels deep")
        if getattr(event, "tag", None):
            raise InputError(f"{place}: YAML tags such as {event.tag!r} are not supported")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"{place}: unknown alias *{event.anchor}{QUOTE_HINT}")
            original = self.anchors[str(event.anchor)]
            self._add(original.size, place)
            return Node(original.value, place, key, original.size)
        self._add(1, place)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value.lower() in ("", "~", "null")
            value = None if is_null else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.node(item, key, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
        node = Node(value, place, key, self.count - before)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _mapping(self, depth: int) -> Fields:
        entries: Fields = {}
        for event in self._children():
            key = self.node(event, "a key", depth)
            if (name := key.text()) in entries:
                first = entries[name].place.rpartition(", ")[2]
                raise key.error(f"the key {name!r} comes twice; it is also on {first}")
            entries[name] = self.node(next(self.events), name, depth, key.place)
        for merged in entries.pop("<<").items() if "<<" in entries else ():
            if not isinstance(merged.value, dict):
                raise merged.mismatch("a mapping")
            entries = merged.value | entries
        return entries

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _add(self, size: int, place: str) -> None:
        self.count += size
        if self.count > MAX_NODES:
            raise InputError(f"{place}: more than {MAX_NODES:,} values, counting those in aliases")
