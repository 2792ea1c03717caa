"""Tasks on a Dask cluster. Placing them, and repeating them when a worker dies, is left to Dask."""

import logging
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self
from weakref import WeakSet

from distributed import CancelledError, Client, Future, KilledWorker, WorkerPlugin, get_worker

from sheltie.errors import ComputationError, InputError
from sheltie.inference.runners import Work
from sheltie.version import __version__
from sheltie.workflows.execution.jobs import RunStopped
lazy from sheltie.inference.toys.blocks import Block
lazy from sheltie.inference.toys.tally import Tally

TASKS_PER_THREAD = 3  # in flight, so that no worker waits for the client
LONGEST_TASK = 2.0  # seconds; each task costs the scheduler and the client a few milliseconds
COUNT_INTERVAL = 2.0  # seconds between looks at the size of the cluster


class Cluster:
    """The tasks of one run on the cluster of `client`. Leaving the context cancels them."""

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client) or client.asynchronous:
            raise InputError(f"the client must be a synchronous Dask Client, not {client!r}")
        self.client = client
        self._futures: WeakSet[Future] = WeakSet()
        self._lock, self._is_closed = threading.Lock(), False
        self._n_threads, self._counted_at = 0, -COUNT_INTERVAL

    def __enter__(self) -> Self:
        with self.explaining_errors():
            if not self.client.nthreads():
                logging.getLogger("sheltie").warning("Waiting for a worker to join the cluster.")
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_closed = True
            unfinished = [future for future in self._futures if not future.done()]
        if unfinished and self.client.status == "running":
            self.client.cancel(unfinished)

    @property
    def n_threads(self) -> int:
        """The size of the cluster, which changes as batch jobs start and end."""
        if time.monotonic() - self._counted_at >= COUNT_INTERVAL:
            with self.explaining_errors():
                self._n_threads = sum(self.client.nthreads().values())
            self._counted_at = time.monotonic()
        return max(self._n_threads, 1)

    @property
    def most_in_flight(self) -> int:
        """How many tasks to have in flight."""
        return TASKS_PER_THREAD * self.n_threads

    def submit(self, name: str, task: Callable[[], Any]) -> Future:
        with self._lock, self.explaining_errors():
            if self._is_closed:
                raise CancelledError
            key = f"{name}-{uuid.uuid4().hex}"
            future = self.client.submit(partial(_checked, __version__, task), key=key)
            self._futures.add(future)
        return future

    def result(self, future: Future) -> Any:
        with self.explaining_errors():
            return future.result()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Tell a fault of one task from one of the cluster, which ends the run."""
        try:
            yield
        except KilledWorker:
            raise ComputationError(
                "each worker that Dask gave this task to died; they may need more memory"
            ) from None
        except Exception as error:
            if isinstance(error, CancelledError) or self.client.status != "running":
                raise RunStopped("the Dask scheduler is gone, or cancelled the tasks") from None
            raise RunStopped(
                f"the Dask cluster could not run a task ({type(error).__name__}: {error}); "
                f"the scheduler and the workers all need sheltie {__version__}"
            ) from error

    @contextmanager
    def runner(self) -> Iterator[_BlockTasks]:
        """A runner that makes tasks of blocks. Workers keep its pools until the end."""
        runner = _BlockTasks(self)
        try:
            yield runner
        finally:
            for name in runner.sent.values():
                with suppress(Exception):  # the scheduler or a worker may be gone
                    self.client.unregister_worker_plugin(name)


class _BlockTasks:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.sent: dict[str, str] = {}  # by its key, a pool's name on the workers
        self._seconds, self._fits = 0.0, 0  # of the tasks so far

    def run(self, work: Work, blocks: Sequence[Block]) -> Iterator[list[Tally]]:
        cluster, pending = self.cluster, deque[Future]()
        for batch in self._batches(blocks):
            name = self.sent.get(work.key) or self._send(work)
            pending.append(cluster.submit("blocks", partial(_run_blocks, name, batch)))
            while len(pending) > cluster.most_in_flight:
                yield from self._collect(pending.popleft())
        while pending:
            yield from self._collect(pending.popleft())

    def _batches(self, blocks: Sequence[Block]) -> list[Sequence[Block]]:
        """As few tasks as give each thread an equal share, unless that makes them very long."""
        n_tasks, n_threads = len(blocks), self.cluster.n_threads
        if self._fits and blocks:
            seconds = _n_fits(blocks) * self._seconds / self._fits
            n_tasks = min(n_tasks, n_threads * (int(seconds / LONGEST_TASK / n_threads) + 1))
        edges = [k * len(blocks) // n_tasks for k in range(n_tasks)]
        return [blocks[start:end] for start, end in pairwise([*edges, len(blocks)])]

    def _collect(self, future: Future) -> list[list[Tally]]:
        seconds, n_fits, results = self.cluster.result(future)
        self._seconds, self._fits = self._seconds + seconds, self._fits + n_fits
        return results

    def _send(self, work: Work) -> str:
        name = self.sent[work.key] = f"sheltie-{uuid.uuid4().hex}"
        register = partial(self.cluster.client.register_plugin, _WorkPlugin(work), name=name)
        with self.cluster.explaining_errors():
            try:
                register()
            except OSError:  # a worker that dies just now cuts the broadcast short
                register()
        return name


class _WorkPlugin(WorkerPlugin):
    """The work of a pool, which Dask gives once to each worker, also to those that join later.

    As the input of tasks it would be dropped between rounds to save memory, and sent again.
    """

    def __init__(self, work: Work) -> None:
        self.packed = pickle.dumps(work)

    @cached_property
    def work(self) -> Work:
        return pickle.loads(self.packed)


def _run_blocks(name: str, blocks: Sequence[Block]) -> tuple[float, int, list[list[Tally]]]:
    plugin, start = get_worker().plugins[name], time.thread_time()
    assert isinstance(plugin, _WorkPlugin)
    results = [plugin.work.run(block) for block in blocks]
    return time.thread_time() - start, _n_fits(blocks), results


def _n_fits(blocks: Sequence[Block]) -> int:
    return sum(block.n_toys * (1 + len(block.tests)) for block in blocks)


def _checked(version: str, task: Callable[[], Any]) -> Any:
    if version != __version__:
        raise ImportError(f"a worker has sheltie {__version__}")
    return task()
