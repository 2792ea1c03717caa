"""Keeping the results of blocks of toys, so that none is computed twice.

A block is a pure function of its key, and the blocks of a run come in the same order whatever
precision it asks for. So continuing a run, or refining it, is just running it again.
"""

import hashlib
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from sheltie.inference.runners import Runner
from sheltie.version import __version__
from sheltie.workflows.storage import writing
lazy from sheltie.inference.blocks import Block, Experiment
lazy from sheltie.inference.tally import Tally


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

    def run(self, experiment: Experiment, blocks: Sequence[Block]) -> Iterator[list[Tally]]:
        # Another release may throw or fit the same block differently.
        prefix = __version__ + experiment.key
        keys = [hashlib.sha256((prefix + block.key).encode()).hexdigest()[:32] for block in blocks]
        missing = {k: block for k, block in zip(keys, blocks, strict=True) if k not in self.store}
        computed = self.runner.run(experiment, list(missing.values()))
        for key, block in zip(keys, blocks, strict=True):
            tallies = None if key in missing else self.store.get(key)
            if tallies is None:
                tallies = next(computed if key in missing else self.runner.run(experiment, [block]))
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
            with np.load(self.folder / f"{key}.npz", allow_pickle=False) as file:
                ends = np.cumsum(file["sizes"])[:-1]
                columns = [np.split(file[name], ends, axis=-1) for name in Tally._fields[:2]]
                others = [file[name] for name in Tally._fields[2:]]
        except OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile:
            return None
        columns += [list(array) if array.ndim > 1 else array.tolist() for array in others]
        return [Tally(*row) for row in zip(*columns, strict=True)]

    def __setitem__(self, key: str, tallies: list[Tally]) -> None:
        arrays = {
            name: np.concatenate(column, axis=-1) if k < 2 else np.array(column)
            for k, (name, *column) in enumerate(zip(tallies[0]._fields, *tallies, strict=True))
        }
        with writing(self.folder / f"{key}.npz") as scratch:
            np.savez(scratch, sizes=[len(tally.keys) for tally in tallies], **arrays)  # type: ignore[arg-type]
