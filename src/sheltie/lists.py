"""Long lists of names, cut short for a message."""

from collections.abc import Iterable


def listed(items: Iterable[str], most: int = 4) -> str:
    """The first few different `items`, and how many more there are."""
    unique = list(dict.fromkeys(items))
    shown = ", ".join(unique[:most])
    return f"{shown} and {len(unique) - most:,} more" if len(unique) > most else shown


def quoted(names: Iterable[str], most: int = 4) -> str:
    """As `listed`, with each of the `names` in quotes."""
    return listed((f"'{name}'" for name in names), most)
