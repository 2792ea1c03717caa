"""Keeping the results of blocks of toys, so that none is computed twice.

A block is a pure function of its key, and the blocks of a run come in the same order whatever
precision it asks for. So continuing a run, or refining it, is just running it again.
"""

import hashlib
import io
import math
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from sheltie.inference.runners import Runner, Work
from sheltie.model import Array
from sheltie.version import __version__
from sheltie.workflows.storage.access import writing
lazy from sheltie.inference.toys.blocks import Block
lazy from sheltie.inference.toys.tally import Tally

CHECKSUM_LENGTH = 64  # a SHA-256 in hexadecimal digits


class Store(Protocol):
    """Tallies by key: a `ToyFiles` or a dict."""

    def __contains__(self, key: str, /) -> bool: ...

    def __iter__(self) -> Iterator[str]: ...

    def get(self, key: str, /) -> list[Tally] | None: ...

    def __setitem__(self, key: str, tallies: list[Tally], /) -> None: ...


@dataclass(frozen=True)
class Saving:
    """A runner that gives `runner` only the blocks that `store` lacks, and may `keep` them."""

    store: Store
    runner: Runner
    keep: bool = True

    def run(self, work: Work, blocks: Sequence[Block]) -> Iterator[list[Tally]]:
        # Another release may throw or fit the same block differently.
        prefix = __version__ + work.key
        keys = [hashlib.sha256((prefix + block.key).encode()).hexdigest()[:32] for block in blocks]
        missing = {k: block for k, block in zip(keys, blocks, strict=True) if k not in self.store}
        computed = self.runner.run(work, list(missing.values()))
        for key, block in zip(keys, blocks, strict=True):
            tallies = None if key in missing else self.store.get(key)
            if tallies is None:
                tallies = next(computed if key in missing else self.runner.run(work, [block]))
                if self.keep:
                    self.store[key] = tallies
            yield tallies


@dataclass(frozen=True)
class ToyFiles:
    """A folder with one ``.npz`` file for each block. docs/saved-runs.md lists its arrays."""

    folder: Path

    def __contains__(self, key: str) -> bool:
        return (self.folder / f"{key}.npz").exists()

    def __iter__(self) -> Iterator[str]:
        return (path.stem for path in self.folder.glob("[!.]*.npz"))

    def get(self, key: str) -> list[Tally] | None:
        """The tallies of a block, or None if its file is damaged and it must be run again."""
        try:
            content = (self.folder / f"{key}.npz").read_bytes()
        except OSError:
            return None
        if content != _with_checksum(key, content):
            return None
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            columns = [_unpacked(file[name], file[f"{name}_shapes"]) for name in Tally._fields]
        return [Tally(*row) for row in zip(*columns, strict=True)]

    def __setitem__(self, key: str, tallies: list[Tally]) -> None:
        arrays: dict[str, Any] = {}
        for name, *column in zip(Tally._fields, *tallies, strict=True):
            arrays[name] = np.concatenate(column, axis=None)
            arrays[f"{name}_shapes"] = np.array([np.shape(value) for value in column], int)
        np.savez(buffer := io.BytesIO(), **arrays)
        with zipfile.ZipFile(buffer, "a") as archive:
            archive.comment = bytes(CHECKSUM_LENGTH)
        with writing(self.folder / f"{key}.npz") as scratch:
            scratch.write_bytes(_with_checksum(key, buffer.getvalue()))


def _with_checksum(key: str, content: bytes) -> bytes:
    """`content` with its end, the ZIP comment, set to the SHA-256 of `key` and all the rest."""
    body = content[:-CHECKSUM_LENGTH]
    return body + hashlib.sha256(key.encode() + body).hexdigest().encode()


def _unpacked(flat: Array, shapes: Array) -> list[Any]:
    """The arrays or plain numbers that lie one after the other in `flat`."""
    parts = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [
        part.reshape(shape) if len(shape) else part.item()
        for part, shape in zip(parts, shapes, strict=True)
    ]
