"""Running points and blocks of toys on a Dask cluster.

A point starts as one task. If it outlasts its allowance, the task returns the blocks that it has
finished, and the client leads the point on with tasks of further blocks. So quick points
cost the scheduler little, slow ones use the whole cluster, and workers need no shared files.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sheltie.model import Model
from sheltie.results.comparison import Comparison
from sheltie.results.limits import Limit
from sheltie.workflows.dask_tasks import Cluster
from sheltie.workflows.jobs import Job, Question
from sheltie.workflows.processes import Finish
from sheltie.workflows.saved_toys import Saving, Store

if TYPE_CHECKING:
    from distributed import Client

    from sheltie.inference.blocks import Block, Experiment
    from sheltie.inference.tally import Tally

ALLOWANCE = 20.0  # seconds of toys in a point's own task, and so the most that a kill can lose
SHORT_ALLOWANCE = 1.0  # for the last points, beside which workers would be idle
MAX_SENT, MAX_LED = 1024, 16  # points at a time


def run_on_cluster(jobs: Sequence[Job], client: "Client", finish: Finish) -> None:
    """Run `jobs` on the cluster of `client`, and call `finish` for each, from any thread."""
    loading, leading = threading.Lock(), threading.Semaphore(MAX_LED)

    def see_through(job: Job, allowance: float) -> Comparison | Limit:
        with loading:
            model = job.begin()
        store: Store = job.folder.toys if job.folder else {}
        if not (job.folder and job.folder.toys.folder.exists()):
            task = partial(_attempt, job.question, model, allowance, job.folder is not None)
            outcome, blocks = cluster.result(cluster.submit("point", task))
            for key, tallies in blocks.items():
                store[key] = tallies
            if isinstance(outcome, Exception):
                raise outcome
            if outcome is not None:
                return outcome
        with leading, cluster.runner() as runner:
            return job.question.answer(model, Saving(store, runner, keep=job.folder is not None))

    def work(job: Job, allowance: float) -> None:
        finish(job, job.outcome(partial(see_through, job, allowance)))

    running: set[Future[None]] = set()

    def collect() -> None:
        # With a timeout, so that a cluster that grows meanwhile gets more work.
        done, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
        running.difference_update(done)
        for future in done:
            future.result()

    with ThreadPoolExecutor(MAX_SENT) as threads, Cluster(client) as cluster:
        for k, job in enumerate(jobs):
            while len(running) >= min(cluster.room, MAX_SENT):
                collect()
            is_last = len(jobs) - k <= cluster.n_threads
            running.add(threads.submit(work, job, SHORT_ALLOWANCE if is_last else ALLOWANCE))
        while running:
            collect()


def _attempt(
    question: Question, model: Model, allowance: float, wants_blocks: bool
) -> tuple[Comparison | Limit | Exception | None, dict[str, list["Tally"]]]:
    """On a worker: the result or error, or None if time ran out, and the blocks that were run."""
    blocks: dict[str, list[Tally]] = {}
    try:
        result = question.answer(model, Saving(blocks, _Timed(allowance)))
    except _OutOfTime:
        return None, blocks
    except Exception as error:  # a fault of this point, unlike one that Dask would raise
        return error, {}
    return result, blocks if wants_blocks else {}


class _OutOfTime(Exception):
    pass


@dataclass
class _Timed:
    """A runner that works on the calling thread until its `seconds` are spent."""

    seconds: float

    def run(self, experiment: "Experiment", blocks: Sequence["Block"]) -> Iterator[list["Tally"]]:
        for block in blocks:
            if self.seconds <= 0:
                raise _OutOfTime
            start = time.monotonic()
            tallies = experiment.run(block)
            self.seconds -= time.monotonic() - start
            yield tallies
