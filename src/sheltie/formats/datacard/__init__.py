"""Datacards of CMS Combine, with Combine's own likelihood.

`parser` turns text into a `Card` and opens no other file. `builder` turns cards into a model.
"""

from collections.abc import Sequence
from pathlib import Path

from sheltie.formats.datacard.builder import build_model
from sheltie.formats.datacard.parser import parse_card
from sheltie.formats.files import read_text
from sheltie.model import Model


def read_datacards(paths: Sequence[Path], *, mass: str | None = None) -> Model:
    """The combination of the datacards at `paths`. `mass` fills ``$MASS`` in their shapes lines."""
    return build_model([parse_card(read_text(path), path) for path in paths], mass)
