"""Running points and blocks of toys on a Dask cluster.

While there are points enough for all workers, each is one task, which costs the scheduler and the
client little. Such a task has a time limit, after which it returns its blocks of toys to be
saved, and another takes up from there. Once few points are left, the client runs them itself
and spreads their blocks over the whole cluster. Workers need no shared files.
"""

import threading
import time
from collections import ChainMap
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial

lazy from distributed import Client

from sheltie.inference.runners import Work
from sheltie.model import Model
from sheltie.results.comparison.record import Comparison
from sheltie.results.limit.record import Limit
from sheltie.workflows.execution.dask_tasks import Cluster
from sheltie.workflows.execution.jobs import Job, Question
from sheltie.workflows.execution.processes import Finish
from sheltie.workflows.storage.saved_toys import Saving, Store
lazy from sheltie.inference.toys.blocks import Block
lazy from sheltie.inference.toys.tally import Tally

type Blocks = dict[str, list["Tally"]]

TIME_LIMIT = 20.0  # seconds of toys in a point's first task; each further task has twice as many
SHORT_TIME_LIMIT = 1.0  # for the last points, beside which workers would be idle
MAX_SENT = 1024  # points that are tasks at a time; each has a waiting thread in the client
MAX_SPREAD = 16  # points whose blocks are spread at a time; the client holds all their toys


def run_on_cluster(jobs: Sequence[Job], client: Client, finish: Finish) -> None:
    """Run `jobs` on the cluster of `client`, and call `finish` for each, from any thread."""
    running: set[Future[None]] = set()

    def collect() -> None:
        # With a timeout, so that a cluster that grows meanwhile gets more work.
        done, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
        running.difference_update(done)
        for future in done:
            future.result()

    with ThreadPoolExecutor(MAX_SENT) as threads, Cluster(client) as cluster:
        tasks = _PointTasks(cluster, {job.point.name for job in jobs}, finish)
        for job in jobs:
            while len(running) >= min(cluster.most_in_flight, MAX_SENT):
                collect()
            running.add(threads.submit(tasks.complete, job))
        while running:
            collect()


class _PointTasks:
    """What the client does for each point, on a thread that mostly waits."""

    def __init__(self, cluster: Cluster, unfinished: set[str], finish: Finish) -> None:
        self.cluster, self.unfinished, self.finish = cluster, unfinished, finish
        self._loading = threading.Lock()  # points share their parsed files

    def complete(self, job: Job) -> None:
        self.finish(job, job.outcome(partial(self._answer, job)))
        self.unfinished.discard(job.point.name)

    @property
    def _few_are_left(self) -> bool:
        return len(self.unfinished) <= min(self.cluster.n_threads, MAX_SPREAD)

    def _answer(self, job: Job) -> Comparison | Limit:
        with self._loading:
            model = job.begin()
        store: Store = job.folder.toys if job.folder else {}
        is_saved = job.folder is not None
        seconds = SHORT_TIME_LIMIT if self._few_are_left else TIME_LIMIT
        while (result := self._send(job, model, store, seconds)) is None:
            if self._few_are_left:
                with self.cluster.runner() as runner:
                    return job.question.answer(model, Saving(store, runner, keep=is_saved))
            seconds *= 2
        return result

    def _send(
        self, job: Job, model: Model, store: Store, seconds: float
    ) -> Comparison | Limit | None:
        """One task of the point. Its blocks go to the `store`."""
        known = {key: tallies for key in store if (tallies := store.get(key))}
        task = partial(_attempt, job.question, model, known, seconds, job.folder is not None)
        outcome, blocks = self.cluster.result(self.cluster.submit("point", task))
        for key, tallies in blocks.items():
            store[key] = tallies
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _attempt(
    question: Question, model: Model, known: Blocks, seconds: float, wants_blocks: bool
) -> tuple[Comparison | Limit | Exception | None, Blocks]:
    """On a worker: the result or error, or None if time ran out, and the blocks that were run."""
    blocks: Blocks = {}
    try:
        result = question.answer(model, Saving(ChainMap(blocks, known), _TimeLimited(seconds)))
    except _OutOfTime:
        return None, blocks
    except Exception as error:  # a fault of this point, unlike one that Dask would raise
        return error, {}
    return result, blocks if wants_blocks else {}


class _OutOfTime(Exception):
    pass


@dataclass
class _TimeLimited:
    """A runner that works on the calling thread until its `seconds` are spent."""

    seconds: float

    def run(self, work: Work, blocks: Sequence[Block]) -> Iterator[list[Tally]]:
        for block in blocks:
            if self.seconds <= 0:
                raise _OutOfTime
            start = time.monotonic()
            tallies = work.run(block)
            self.seconds -= time.monotonic() - start
            yield tallies
