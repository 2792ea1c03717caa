"""Where independent pieces of work are run."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol


class Work(Protocol):
    """A pool of toys as a runner sees it. It can be pickled, and so can its blocks."""

    @property
    def key(self) -> str:
        """A name that two pools share only if the same block gives the same in both."""

    def run(self, block: Any) -> list[Any]: ...


class Runner(Protocol):
    """Anything that can run blocks of toys. It has no say in their results."""

    def run(self, pool: Work, blocks: Sequence[Any]) -> Iterator[list[Any]]:
        """Yield ``pool.run(block)`` for each of `blocks`, in order."""


@dataclass(frozen=True)
class Threads:
    """Runs blocks on `workers` threads of this process: by default one for each usable core."""

    workers: int | None = None

    def run(self, pool: Work, blocks: Sequence[Any]) -> Iterator[list[Any]]:
        if (workers := min(self.workers or usable_cores(), len(blocks))) <= 1:
            yield from map(pool.run, blocks)
            return
        executor = ThreadPoolExecutor(workers)
        try:
            # Only a few blocks run ahead of the reader, so that results do not pile up.
            yield from executor.map(pool.run, blocks, buffersize=2 * workers)
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    return os.process_cpu_count() or 1
