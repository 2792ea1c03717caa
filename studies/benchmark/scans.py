"""What scans cost: per point, in memory, on two cores and on Dask.

Each function returns plain numbers. Times are wall-clock, so run them on a quiet machine.
"""

import itertools
import pickle
import time
from contextlib import contextmanager
from pathlib import Path

lazy from distributed import Client, get_task_stream
lazy from distributed.deploy.subprocess import SubprocessCluster

import sheltie

from . import timing
from .timing import timed

SEARCH = Path(__file__).parents[2] / "histograms" / "search.yaml"
TOYS = sheltie.Toys(seed=1)


def points(n_points):
    """The example's eight masses over and over, each time under a new name and so a new seed."""
    signals = itertools.cycle(sheltie.list_signals(SEARCH))
    return [sheltie.Point(str(k), {"k": k}, next(signals).load) for k in range(n_points)]


def warm_up():
    sheltie.compare(sheltie.load(SEARCH), sheltie.Toys(seed=1, workers=1))


def cost_per_point(n_points=100):
    """Seconds for a point of a scan, and for the same limit on its own. Both use one core."""
    warm_up()
    grid = points(n_points)
    in_scan, scan = timed(lambda: sheltie.scan(grid, TOYS, workers=1))
    methods = [sheltie.Toys(seed=point.toys.seed, workers=1) for point in scan.points]
    alone, _ = timed(
        lambda: [sheltie.compare(p.load(), m) for p, m in zip(grid, methods, strict=True)]
    )
    return {"in_scan_s": in_scan / n_points, "alone_s": alone / n_points, "ratio": in_scan / alone}


def _peak_memory(n_points):
    sheltie.scan(points(n_points), TOYS, workers=1)
    return timing.peak_memory()


def memory(sizes=(25, 100)):
    """For each number of points, the peak memory of a scan on one core, in a fresh process."""
    return {f"peak_mb_{n}": timing.apart(600, _peak_memory, n) for n in sizes}


def two_workers(n_points=100):
    """Seconds for a scan on one core and on two, with the start of the second process."""
    warm_up()
    one, first = timed(lambda: sheltie.scan(points(n_points), TOYS, workers=1))
    two, second = timed(lambda: sheltie.scan(points(n_points), TOYS, workers=2))
    assert first == second
    return {"one_s": one, "two_s": two, "speed_up": one / two}


@contextmanager
def cluster(n_workers):
    """The client of a scheduler and warm workers, each a process of its own, on loopback."""
    with (
        SubprocessCluster(
            host="127.0.0.1",
            n_workers=n_workers,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            worker_kwargs={"host": "127.0.0.1"},
        ) as processes,
        Client(processes, set_as_default=False) as client,
    ):
        client.wait_for_workers(n_workers)
        sheltie.scan(points(4 * n_workers), TOYS, client=client)
        yield client


def dask_overhead(n_points=500, n_workers=2):
    """Seconds for a scan of about a minute on local cores, and on as many Dask workers."""
    warm_up()
    local, first = timed(lambda: sheltie.scan(points(n_points), TOYS, workers=n_workers))
    with cluster(n_workers) as client:
        dask, second = timed(lambda: sheltie.scan(points(n_points), TOYS, client=client))
    assert first == second
    return {"local_s": local, "dask_s": dask, "overhead": dask / local - 1}


def dask_overhead_of_one_limit(model=None, precision=0.0003, n_workers=2):
    """The same for one long limit, whose blocks of toys are the tasks."""
    warm_up()
    model = model or sheltie.load(SEARCH)
    method = sheltie.Toys(seed=1, precision=precision, workers=n_workers)
    local, first = timed(lambda: sheltie.limit(model, method))
    with cluster(n_workers) as client:
        dask, second = timed(lambda: sheltie.run(sheltie.limit, model, method, client=client))
    assert first == second
    return {"local_s": local, "dask_s": dask, "overhead": dask / local - 1}


def task_costs(model=None, precision=0.0007, n_points=100):
    """For points of the example, and for blocks of `model`: what a task costs each party.

    Times are CPU milliseconds. A party that spends t on a task which keeps a worker busy for T can
    feed T / t workers.
    """
    warm_up()
    model, method = model or sheltie.load(SEARCH), sheltie.Toys(seed=1, precision=precision)
    with cluster(2) as client:
        point = _costs(client, lambda: sheltie.scan(points(n_points), TOYS, client=client))
        block = _costs(client, lambda: sheltie.run(sheltie.limit, model, method, client=client))
    # Dask knows the size of arrays, but not that of a record.
    point["result_kb"] = len(pickle.dumps(sheltie.compare(sheltie.load(SEARCH), TOYS))) / 1e3
    return {"point": point, "block": block}


def _costs(client, work):
    def clocks():
        workers = sum(client.run(time.process_time).values())
        return workers, client.run_on_scheduler(time.process_time), time.process_time()

    # An idle cluster spends CPU time too, on heartbeats, which is no cost of the tasks.
    rest, start = clocks(), time.perf_counter()
    time.sleep(3)
    before, resting = clocks(), time.perf_counter() - start
    with get_task_stream(client) as stream:
        seconds, _ = timed(work)
        after = clocks()
    n_tasks = len(stream.data)
    worker, scheduler, own = (
        1e3 * (c - b - (b - a) * seconds / resting) / n_tasks
        for a, b, c in zip(rest, before, after, strict=True)
    )
    return {
        "n_tasks": n_tasks,
        "result_kb": sum(task["nbytes"] for task in stream.data) / n_tasks / 1e3,
        "worker_ms": worker,
        "scheduler_ms": scheduler,
        "client_ms": own,
        "workers_per_scheduler": worker / scheduler,
        "workers_per_client": worker / own,
    }


def rows(options):
    for measure in (cost_per_point, memory, two_workers, dask_overhead, dask_overhead_of_one_limit):
        yield {"measure": measure.__name__, **measure()}
    for task, costs in task_costs().items():
        yield {"measure": f"{task} task", **costs}
