"""Where independent pieces of work are run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

lazy from sheltie.inference.toys.blocks import Block, Experiment
lazy from sheltie.inference.toys.tally import Tally


class Runner(Protocol):
    """Anything that can run blocks of toys. It has no say in their results."""

    def run(self, experiment: Experiment, blocks: Sequence[Block]) -> Iterator[list[Tally]]:
        """Yield ``experiment.run(block)`` for each of `blocks`, in order."""


@dataclass(frozen=True)
class Threads:
    """Runs blocks on `workers` threads of this process: by default one for each usable core."""

    workers: int | None = None

    def run(self, experiment: Experiment, blocks: Sequence[Block]) -> Iterator[list[Tally]]:
        return map_on_threads(experiment.run, blocks, self.workers)


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_on_threads[Task, Outcome](
    function: Callable[[Task], Outcome], tasks: Iterable[Task], workers: int | None
) -> Iterator[Outcome]:
    """`map`, with only a few tasks ahead of the reader, so that results do not pile up."""
    workers = workers or usable_cores()
    if workers == 1:
        yield from map(function, tasks)
        return
    executor = ThreadPoolExecutor(workers)
    pending: deque[Future[Outcome]] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(function, task))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
