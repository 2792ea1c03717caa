"""Running points on the cores of this machine.

Python's own work is up to half of a small model's limit, and threads cannot share that. So points
go to child processes. The calling process works too, so a short scan never waits for them to
start, and it takes over any point that a child could not receive or finish.
"""

import importlib
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

lazy from loky import ProcessPoolExecutor

from sheltie.inference.runners import Threads
from sheltie.results.points.entry import PointResult
from sheltie.workflows.execution.child import follow_parent
from sheltie.workflows.execution.jobs import Job

Finish = Callable[[Job, PointResult], None]


def run_on_processes(jobs: Sequence[Job], workers: int, finish: Finish) -> None:
    """Run `jobs` on `workers` cores, and call `finish` for each, from any thread."""
    n_processes = min(workers, len(jobs))
    if n_processes <= 1:
        for job in jobs:
            finish(job, job.run(Threads(workers)))
        return

    # The last points get more threads, for the cores that fall idle before they end.
    n_threads = math.ceil(workers / n_processes)
    waiting = deque(
        (job, Threads(n_threads * (2 if len(jobs) - k <= n_processes else 1)))
        for k, job in enumerate(jobs)
    )
    children = [_Child(waiting, finish) for _ in range(n_processes - 1)]
    with ThreadPoolExecutor(len(children)) as threads:
        try:
            working = [threads.submit(child.work) for child in children]
            for job, runner in _take(waiting):
                finish(job, job.run(runner))
                for future in filter(lambda future: future.done(), working):
                    future.result()
            for child in children:
                if not child.is_ready:
                    child.stop()
            for future in working:
                future.result()
            for job, runner in _take(waiting):
                finish(job, job.run(runner))
        finally:
            waiting.clear()
            for child in children:
                child.stop()


class _Child:
    """One process, which takes the `waiting` jobs. If it dies, only its own job suffers."""

    def __init__(self, waiting: deque[tuple[Job, Threads]], finish: Finish) -> None:
        # Unlike multiprocessing, loky can send lambdas, and does not run the main script again.
        self.waiting, self.finish, self.is_ready = waiting, finish, False
        # The initializer also runs in the process that loky starts if one's memory has grown.
        self._process = ProcessPoolExecutor(1, initializer=follow_parent, initargs=(os.getpid(),))
        self._lock = threading.Lock()

    def work(self) -> None:
        if not self._call(_prepare):
            return
        self.is_ready = True
        for job, runner in _take(self.waiting):
            if (result := self._call(job.run, runner)) is None:
                self.waiting.appendleft((job, runner))
                return
            self.finish(job, result)

    def stop(self) -> None:
        with self._lock:
            self._process.shutdown(kill_workers=True)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The value of a call in the process, or None after any fault.

        A fault that is not the child's own, such as a full disk, comes again in the caller.
        """
        with suppress(Exception):
            with self._lock:
                future = self._process.submit(function, *arguments)
            return future.result()
        return None


def _take(waiting: deque[tuple[Job, Threads]]) -> Iterator[tuple[Job, Threads]]:
    while True:
        try:
            yield waiting.popleft()
        except IndexError:
            return


def _prepare() -> bool:
    """Get a child ready for work."""
    importlib.import_module("sheltie.inference.limits.verbs")
    return True
