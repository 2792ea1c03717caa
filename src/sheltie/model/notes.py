"""What is legal in a model but may surprise, whichever format it came from."""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from sheltie.model.channels import Channel, modifiers_in, yields_and_errors
from sheltie.model.modifiers import Lumi


def lookalike_notes(channels: Sequence[Channel]) -> Iterator[str]:
    """A stray space or capital in a modifier's name silently ends a correlation."""
    # Published workspaces have an idle `lumi` beside a systematic called `Lumi`.
    names = {m.name: isinstance(m, Lumi) for m in modifiers_in(channels)}
    seen: dict[tuple[str, bool], str] = {}
    for name, is_lumi in names.items():
        folded = unicodedata.normalize("NFKC", name).strip().casefold()
        if (first := seen.setdefault((folded, is_lumi), name)) != name:
            yield f"{first!a} and {name!a} look alike, but are separate parameters."


def negative_yield_notes(channels: Sequence[Channel]) -> Iterator[str]:
    """One note for each per-bin uncertainty that acts on a negative yield."""
    for channel in channels:
        for name, yields, errors in yields_and_errors(channel):
            if (bins := np.flatnonzero((yields < 0) & (errors > 0))).size:
                yield (
                    f"'{name}' acts on a negative yield in channel '{channel.name}', bin "
                    f"{bins[0]}. Its width is error / |yield|; pyhf differs and drops it."
                )
