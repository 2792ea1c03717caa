"""Finding things by name, with a hint when the name is wrong."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from sheltie.errors import InputError


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest of the `known` names, or the first few."""
    by_folded = {other.casefold(): other for other in known}
    nearest = [by_folded[key] for key in difflib.get_close_matches(name.casefold(), by_folded)]
    if nearest:
        return f"; did you mean {' or '.join(map(repr, nearest))}?"
    shown = [repr(other) for other in list(by_folded.values())[:6]]
    more = ", ..." if len(by_folded) > len(shown) else ""
    return f"; there are {', '.join(shown)}{more}" if shown else ""


def look_up[T](name: str, known: Mapping[str, T], what: str) -> T:
    """The entry of `known` called `name`, or an InputError with the nearest names."""
    if name not in known:
        raise InputError(f"there is no {what} {name!r}{suggest(str(name), known)}")
    return known[name]


def matches(name: str, pattern: str) -> bool:
    """Whether `name` fits a glob with * and ?. Brackets stand for themselves, as in ``x[0]``."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def check_unique(names: Iterable[str], complaint: str) -> None:
    """Raise InputError, with `complaint` and the name, if a name comes twice."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{complaint} called {name!r}")
