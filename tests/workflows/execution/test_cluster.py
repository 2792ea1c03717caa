"""A real scheduler and two worker processes, on loopback."""

import os
import signal
from dataclasses import replace

import pytest
from command_line import run, run_json
from distributed import Client, LocalCluster, SchedulerPlugin
from small_grids import HISTOGRAMS, TOYS, Counting, model, points, scan

import sheltie
from sheltie import Asymptotic, ComputationError, InputError, Point
from sheltie.workflows.execution import cluster as on_cluster

FINE = replace(TOYS, precision=0.009)


def local_cluster(n_workers):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


class Tasks(SchedulerPlugin):
    """The kind and the worker of each finished task."""

    def __init__(self):
        self.finished = []

    def transition(self, key, start, finish, *_, worker=None, **__):
        if (start, finish) == ("processing", "memory"):
            self.finished.append((key.partition("-")[0], worker))

    def workers_of(self, kind):
        return {worker for name, worker in self.finished if name == kind}


@pytest.fixture(scope="module")
def running():
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        client.run(lambda: sheltie.limit(sheltie.load(HISTOGRAMS / "search.yaml"), Asymptotic()))
        cluster.scheduler.add_plugin(tasks := Tasks())
        yield client, tasks


@pytest.fixture
def client(running):
    running[0].wait_for_workers(2)
    running[1].finished.clear()
    return running[0]


@pytest.fixture
def tasks(running):
    return running[1]


def test_points_are_spread_and_give_the_same(client, tasks):
    grid = [*points(range(3, 11)), Point("empty", {"s": 0}, lambda: model(0.0))]
    result = scan(grid, client=client)
    assert result == scan(grid)
    assert "no signal" in result["empty"].result.notes[-1]
    assert len(tasks.workers_of("point")) == 2
    assert scan(grid, Asymptotic(), client=client) == scan(grid, Asymptotic())


def test_slow_points_go_on_as_blocks(client, tasks, monkeypatch, tmp_path):
    monkeypatch.setattr(on_cluster, "SHORT_TIME_LIMIT", 1e-9)
    grid, here = points([3, 5]), Counting()
    expected = scan(grid, replace(FINE, runner=here))
    assert scan(grid, FINE, client=client) == expected
    assert [kind for kind, _ in tasks.finished].count("point") == 2
    assert len(tasks.workers_of("blocks")) == 2
    assert scan(grid, FINE, client=client, output=tmp_path) == expected
    assert len(list(tmp_path.rglob("*.npz"))) == len(here.keys)


def test_many_slow_points_go_on_in_further_tasks(client, tasks, monkeypatch, tmp_path):
    monkeypatch.setattr(on_cluster, "TIME_LIMIT", 1e-9)  # one block for each task
    monkeypatch.setattr(on_cluster, "MAX_SPREAD", 0)
    grid, here = points([3, 5]), Counting()
    expected = scan(grid, replace(TOYS, runner=here))
    for output in (None, tmp_path):
        tasks.finished.clear()
        assert scan(grid, client=client, output=output) == expected
        assert [kind for kind, _ in tasks.finished] == ["point"] * len(here.keys)


def test_a_run_moves_between_cluster_and_laptop(client, tmp_path):
    grid = points([3, 5])
    scan(grid, client=client, output=tmp_path)
    replayed = replace(TOYS, max_toys=10**6, runner=Counting(most=0))
    assert not scan(grid, replayed, output=tmp_path).failed
    assert scan(grid, FINE, client=client, output=tmp_path) == scan(grid, FINE)


def test_a_model_reaches_each_worker_once_and_is_then_dropped(client, tasks):
    def parcels(dask_worker):
        return [id(plugin) for name, plugin in dask_worker.plugins.items() if "sheltie" in name]

    seen = []
    result = sheltie.run(
        sheltie.compare,
        model(5.0),
        FINE,
        client=client,
        progress=lambda *_: seen.append(client.run(parcels)),
    )
    assert result == sheltie.compare(model(5.0), FINE)
    assert len(tasks.workers_of("blocks")) == 2
    assert [len(held) for held in seen[0].values()] == [1, 1]
    assert len(seen) > 5
    assert all(held == seen[0] for held in seen)
    assert not any(client.run(parcels).values())


@pytest.mark.parametrize(
    "command",
    [
        ("scan", HISTOGRAMS / "search.yaml", "--signal", "signal_2*"),
        ("limit", HISTOGRAMS / "search.yaml"),
        ("test", HISTOGRAMS / "search.yaml"),
        ("significance", HISTOGRAMS / "search.yaml"),
    ],
)
def test_the_command_line_uses_the_scheduler(client, tasks, command):
    command = (*command, "--seed", 1, "--precision", 0.1, "--workers", 1)
    assert run_json(*command, "--scheduler", client.scheduler.address) == run_json(*command)
    assert tasks.finished


@pytest.mark.parametrize(
    "command",
    [("fit",), ("shifts", "--leave-one-out"), ("shifts", "--drop", "CR", "--leave-one-out")],
)
def test_fits_and_shifts_use_the_scheduler(client, tasks, command, tmp_path):
    command = (*command, HISTOGRAMS / "search.yaml", "--seed", 1, "--toys", 60)
    there = run_json(*command, "--scheduler", client.scheduler.address, "--output", tmp_path)
    assert there == run_json(*command) == sheltie.read_results(tmp_path).to_dict()
    assert tasks.workers_of("blocks")


def test_wilks_runs_on_a_cluster(client, tasks):
    method, restrict = sheltie.Toys(n_toys=200, seed=1), {"mu": 0}
    result = sheltie.run(sheltie.wilks, model(5.0), method, client=client, restrict=restrict)
    assert result == sheltie.wilks(model(5.0), method, restrict=restrict)
    assert tasks.workers_of("blocks")


def test_a_killed_worker_changes_nothing(client, monkeypatch):
    monkeypatch.setattr(on_cluster, "SHORT_TIME_LIMIT", 1e-9)
    victim, grid = min(client.run(os.getpid).values()), points(range(3, 11))

    def kill(done, total):
        if done == 1:
            os.kill(victim, signal.SIGKILL)

    assert scan(grid, client=client, progress=kill) == scan(grid)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_a_worker_with_another_release_stops_the_run(client, monkeypatch):
    monkeypatch.setattr("sheltie.workflows.execution.dask_tasks.__version__", "0.0.1")
    with pytest.raises(ComputationError, match=r"all need sheltie 0\.0\.1"):
        scan(client=client)


def test_a_lost_scheduler_stops_the_run(tmp_path):
    with local_cluster(0) as cluster, Client(cluster, set_as_default=False) as client:

        def load():
            client.close()
            return model(5.0)

        with pytest.raises(ComputationError, match="scheduler is gone"):
            scan([Point("only", {}, load)], client=client, output=tmp_path)
    assert sheltie.read_results(tmp_path)["only"].error == "it is not finished"


def test_what_is_no_client_is_refused():
    with pytest.raises(InputError, match="Dask Client"):
        scan(client="localhost")
    assert "empty" in run("limit", HISTOGRAMS / "search.yaml", "--scheduler", "", status=2).stderr
