import gc
import os
import signal
import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from functools import partial

import pytest
from small_grids import TOYS, model, points, scan, wait_for

import sheltie
from sheltie import Asymptotic, InputError, Point, Toys


def test_each_point_is_the_comparison_with_its_own_seed():
    result = scan()
    assert result.seed == 7
    assert len({point.toys.seed for point in result.points}) == 4
    alone = sheltie.compare(model(8.0), replace(TOYS, seed=result["s8"].toys.seed))
    assert result["s8"].result == alone


def test_a_point_does_not_depend_on_the_others_or_their_order():
    assert scan(points([12, 40, 5]))["s5"] == scan()["s5"]


def test_a_fresh_seed_is_reported_and_repeats_the_scan():
    first, second = (scan(points([5]), Toys(precision=0.1)) for _ in range(2))
    assert first.seed != second.seed
    assert scan(points([5]), Toys(precision=0.1, seed=first.seed)) == first


def test_one_method_alone():
    asymptotic = scan(method=Asymptotic(), cl=0.9)
    assert asymptotic["s3"].result == sheltie.limit(model(3.0), Asymptotic(), cl=0.9)
    assert (asymptotic.seed, asymptotic["s3"].toys, asymptotic["s3"].verdict) == (None,) * 3
    toys = scan(points([3]), compare=False)
    assert toys["s3"].asymptotic is None
    assert toys["s3"].toys == scan(points([3]))["s3"].toys


def test_bad_points_do_not_stop_the_rest():
    bad = [
        Point("empty", {"s": 0}, partial(model, 0.0)),
        Point("bug", {"s": 1}, lambda: 1 / 0),
        Point("nothing", {"s": 2}, lambda: None),
    ]
    seen = []
    result = scan([*bad, *points([5])], progress=lambda *counts: seen.append(counts))
    assert [point.name for point in result.failed] == ["bug", "nothing"]
    assert "no signal" in result["empty"].result.notes[-1]
    assert result["bug"].error == "ZeroDivisionError: division by zero"
    assert result["s5"] == scan()["s5"]
    assert seen == [(k, 4) for k in range(5)]
    assert "Note: nothing: No result: expected a Model" in str(result)


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ([], {}, "no points"),
        (points([3, 3]), {}, "two points called 's3'"),
        ([model(3.0)], {}, "unlike a Model"),
        ([Point("a", {"s": float("nan")}, None)], {}, "finite"),
        (None, {"cl": 95}, "confidence level"),
        (None, {"workers": 0}, "workers"),
        (None, {"method": "toys"}, "method"),
        (None, {"method": Toys(n_toys=10)}, "n_toys"),
        (None, {"method": Asymptotic(statistic="q0")}, "q0"),
    ],
)
def test_what_would_fail_everywhere_is_refused_at_once(grid, options, message):
    with pytest.raises(InputError, match=message):
        scan(grid, **options)


def test_models_do_not_pile_up():
    alive, counts = weakref.WeakSet(), []

    def load(size):
        gc.collect()
        counts.append(len(alive))
        alive.add(made := model(size))
        return made

    scan([Point(str(s), {"s": s}, partial(load, s)) for s in range(3, 7)], Asymptotic())
    assert max(counts) <= 1


def test_two_cores_give_the_same_even_if_a_child_is_killed(tmp_path):
    parent, reached = os.getpid(), tmp_path / "reached"

    def load(build, k):
        if os.getpid() == parent:
            wait_for(reached.exists)  # leave the first points to the child
        elif k == 3:
            reached.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        else:
            (tmp_path / f"helped_{k}").touch()
        return build()

    grid = points(range(3, 9))
    watched = [replace(p, load=partial(load, p.load, k)) for k, p in enumerate(grid)]
    assert scan(watched, workers=2) == scan(grid)
    assert {path.name for path in tmp_path.glob("helped_*")} == {"helped_1", "helped_2"}


def test_a_script_needs_no_main_guard_and_its_points_need_not_be_picklable(tmp_path):
    script = """
import os, pathlib, threading, time
import sheltie, small_grids

print("started")
parent, lock, helped = os.getpid(), threading.Lock(), pathlib.Path("helped")

def load():
    if os.getpid() == parent:
        small_grids.wait_for(helped.exists)
        time.sleep(0.2)
    helped.touch()
    return small_grids.model(5.0)

loads = [load, load, lambda: lock and load(), load]
grid = [sheltie.Point(str(k), {}, function) for k, function in enumerate(loads)]
print(len(sheltie.scan(grid, sheltie.Asymptotic(), workers=2).failed))
"""
    (tmp_path / "script.py").write_text(script)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("started\n0\n", "")


def test_no_thread_is_left_behind():
    before = set(threading.enumerate())
    scan(method=Asymptotic(), workers=3)
    wait_for(lambda: set(threading.enumerate()) <= before, 30)


def test_other_quantiles_are_computed_labelled_and_kept_apart(tmp_path):
    band = (0.025, 0.16, 0.5, 0.84, 0.975)
    result = scan(method=Asymptotic(), quantiles=band, output=tmp_path)
    assert result["s3"].result == sheltie.limit(model(3.0), Asymptotic(), quantiles=band)
    assert scan(points([3]), quantiles=band)["s3"].toys.settings["quantiles"] == list(band)
    legend = sheltie.read_results(tmp_path).plot().legends[0]
    assert "Expected 16% to 84%, asymptotic" in [text.get_text() for text in legend.texts]
    with pytest.raises(InputError, match="a run with quantiles"):
        scan(method=Asymptotic(), output=tmp_path)
    for wrong in (band[::-1], band[1:], (0.1, 0.2, 0.3, 0.4, 0.5), 0.5):
        with pytest.raises(InputError, match="five rising quantiles"):
            scan(quantiles=wrong)
