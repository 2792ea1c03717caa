import json
import os
import resource
import shutil
import signal
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from command_line import run, run_json
from small_grids import HISTOGRAMS, TOYS, Counting, contents, model, points, scan, start, wait_for

import sheltie
from sheltie import Asymptotic, InputError, Point, Toys

NOBODY = 65534
FORMAT_1 = Path(__file__).parent / "format_1"
SIGNALS = [word for m1 in (2, 3, 4) for word in ("--signal", f"signal_{m1}00_*")]
GRID = ("scan", HISTOGRAMS / "grid.yaml", *SIGNALS, "--precision", 0.05)


def test_an_interrupted_scan_continues_with_its_fresh_seed_and_repeats_no_block(tmp_path):
    method, typical, whole, second = Toys(precision=0.05), Counting(), Counting(), Counting()
    scan(method=replace(TOYS, runner=typical))
    first = Counting(most=len(typical.keys) // 2)
    with pytest.raises(KeyboardInterrupt):
        scan(method=replace(method, runner=first), output=tmp_path)
    partial = sheltie.read_results(tmp_path)
    assert 0 < len(partial.failed) < 4
    assert partial.points[-1].error == "it is not finished"

    continued = scan(method=replace(method, runner=second), output=tmp_path)
    straight = scan(method=replace(method, seed=partial.seed, runner=whole))
    assert continued.to_dict() == straight.to_dict() == sheltie.read_results(tmp_path).to_dict()
    assert first.keys + second.keys == whole.keys


def test_a_finer_precision_reuses_the_toys_and_a_coarser_one_loses_nothing(tmp_path):
    grid, fine = points([5]), replace(TOYS, precision=0.006)
    coarse, more, whole = Counting(), Counting(), Counting()
    rough = scan(grid, replace(TOYS, runner=coarse), output=tmp_path)
    refined = scan(grid, replace(fine, runner=more), output=tmp_path)
    assert refined == scan(grid, replace(fine, runner=whole))
    assert more.keys
    assert coarse.keys + more.keys == whole.keys

    again = scan(grid, replace(TOYS, runner=Counting(most=0)), output=tmp_path)
    assert again.to_dict() == rough.to_dict()
    assert sheltie.read_results(tmp_path).to_dict() == refined.to_dict()


def test_points_can_be_added_picked_and_repaired(tmp_path):
    scan([*points([3]), Point("s5", {"s": 5}, lambda: model(0.0))], output=tmp_path)
    assert "no signal" in sheltie.read_results(tmp_path)["s5"].result.notes[-1]
    scan(output=tmp_path)
    assert len(scan(points([8]), output=tmp_path).points) == 1
    assert sheltie.read_results(tmp_path).to_dict() == scan().to_dict()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": replace(TOYS, seed=8)}, "the seed 7, not 8"),
        ({"method": replace(TOYS, ensemble="hybrid")}, "ensemble 'frequentist', not 'hybrid'"),
        ({"method": replace(TOYS, statistic="q")}, "statistic"),
        ({"method": Asymptotic()}, "method"),
        ({"cl": 0.9}, "cl 0.95, not 0.9"),
        ({"grid": points([20, 3], background=4.001)}, "another model for the point 's3'"),
        ({"grid": points([20])}, "other points"),
        ({"grid": [replace(points([3])[0], coordinates={"s": 4})]}, "the point 's3' at"),
    ],
)
def test_another_run_is_refused_and_nothing_changes(tmp_path, change, message):
    scan(points([3]), output=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        scan(**{"grid": points([3]), **change}, output=tmp_path)
    with pytest.raises(InputError, match="the command 'scan', not 'compare'"):
        sheltie.run(sheltie.compare, model(3.0), TOYS, output=tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_of_other_things_or_of_a_later_format_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="not empty"):
        scan(output=tmp_path)
    assert os.listdir(tmp_path) == ["thesis.tex"]
    for text, message in (('{"format": 3}', "upgrade"), ("[]", "damaged"), ("{", "not valid JSON")):
        (tmp_path / "run.json").write_text(text)
        for use in (lambda: scan(output=tmp_path), lambda: sheltie.read_results(tmp_path)):
            with pytest.raises(InputError, match=message):
                use()
        assert (tmp_path / "run.json").read_text() == text


def test_a_second_run_on_a_folder_in_use_is_refused_but_may_read_it(tmp_path):
    unfinished = []

    def meanwhile(done, total):
        with pytest.raises(InputError, match="another run is writing"):
            scan(output=tmp_path)
        unfinished.append(len(sheltie.read_results(tmp_path).failed))

    scan(output=tmp_path, progress=meanwhile)
    assert unfinished == [4, 3, 2, 1, 0]


def test_a_damaged_block_is_run_again_and_none_is_unpickled(tmp_path):
    fine = replace(TOYS, precision=0.005)
    scan(points([5]), fine, output=tmp_path)
    cut, pickled, flipped, *_ = sorted(tmp_path.rglob("*.npz"))
    cut.write_bytes(cut.read_bytes()[:1000])
    np.savez(pickled, sizes=np.array([None]))
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    runner, method = Counting(), replace(fine, max_toys=10**7)
    assert scan(points([5]), replace(method, runner=runner), output=tmp_path) == scan(
        points([5]), method
    )
    assert len(runner.keys) == 3


def test_names_stay_inside_the_folder_and_apart(tmp_path):
    names = ["../../up", "a/b", "a_b", "A_B", "μ" * 300]
    grid = [
        Point(name, {}, point.load) for name, point in zip(names, points(range(3, 8)), strict=True)
    ]
    result = scan(grid, Asymptotic(), output=tmp_path / "out")
    assert os.listdir(tmp_path) == ["out"]
    assert sheltie.read_results(tmp_path / "out").to_dict() == result.to_dict()


@pytest.mark.parametrize(
    ("verb", "options"),
    [("compare", {"cl": 0.9}), ("limit", {}), ("test", {"mu": 2.0}), ("significance", {})],
)
def test_a_single_run_continues(tmp_path, verb, options):
    verb, method, rest = getattr(sheltie, verb), Toys(precision=0.01), Counting()
    excess = model(5.0, background=1.0)
    stopped = replace(method, runner=Counting(most=1))
    with pytest.raises(KeyboardInterrupt):
        sheltie.run(verb, excess, stopped, output=tmp_path, **options)
    with pytest.raises(InputError, match="not finished"):
        sheltie.read_results(tmp_path)
    with pytest.raises(InputError, match="another model"):
        sheltie.run(verb, model(6.0), method, output=tmp_path, **options)

    result = sheltie.run(verb, excess, replace(method, runner=rest), output=tmp_path, **options)
    seed, whole = json.loads((tmp_path / "run.json").read_text())["seed"], Counting()
    assert result == verb(excess, replace(method, seed=seed, runner=whole), **options)
    assert rest.keys and rest.keys == whole.keys[1:]
    assert sheltie.read_results(tmp_path).to_dict() == result.to_dict()


def test_a_mistyped_option_does_not_spoil_the_folder(tmp_path):
    command = ("limit", HISTOGRAMS / "search.yaml", "--precision", 0.1, "--output", tmp_path)
    run(*command, "--cl", 95, status=2)
    assert run_json(*command) == run_json(*command, "--cl", 0.95)
    assert "cl 0.95, not 0.9" in run(*command, "--cl", 0.9, status=2).stderr


@pytest.fixture(scope="module")
def undisturbed():
    return run_json(*GRID, "--seed", 3, "--workers", 1)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_killed_continues_to_the_same_result(tmp_path, undisturbed, how):
    with start(*GRID, "--seed", 3, "--workers", 2, "--output", tmp_path) as process:
        wait_for(lambda: len(list(tmp_path.glob("points/*/toys"))) > 5)
        children = psutil.Process(process.pid).children(recursive=True)
        # Ctrl-C reaches the whole group; a kill leaves orphans, which must end by themselves.
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        errors = process.communicate(timeout=60)[1]
    assert children
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    assert "Traceback" not in errors
    assert 0 < len(sheltie.read_results(tmp_path).failed) < 21
    assert run_json(*GRID, "--workers", 1, "--output", tmp_path) == undisturbed
    assert not list(tmp_path.rglob("*partial*"))


def test_a_full_disk_stops_the_run_and_what_was_saved_opens(tmp_path):
    """The system refuses to let files grow after the second point."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(done, total):
        if done == 2:
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))

    with pytest.raises(InputError, match=r"cannot write the file: File too large\. What was saved"):
        try:
            scan(output=tmp_path, progress=fill)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert [point.name for point in sheltie.read_results(tmp_path).failed] == ["s8", "s12"]
    assert not list(tmp_path.rglob("*partial*"))
    assert scan(output=tmp_path).to_dict() == scan().to_dict()


def test_a_folder_that_cannot_be_made_is_refused_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="cannot write to this folder"):
            scan(output=path, progress=pytest.fail)


def test_an_unwritable_folder_is_refused_before_any_work_and_still_opens():
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        saved = scan(points([3]), output=folder)
        assert sheltie.read_results(folder).to_dict() == saved.to_dict()
        os.chmod(folder, 0o555)
        os.seteuid(user or NOBODY)  # root may write anywhere
        try:
            for path in (folder, f"{folder}/new"):
                with pytest.raises(InputError, match="Permission denied"):
                    scan(output=path, progress=pytest.fail)
            assert sheltie.read_results(folder).to_dict() == saved.to_dict()
        finally:
            os.seteuid(user)


def test_format_1_opens_and_continues(tmp_path):
    """These files were written by release 0.1.0. Never write them again."""
    saved = sheltie.read_results(FORMAT_1 / "scan")
    assert (saved.seed, [point.name for point in saved.failed]) == (7, ["s8", "s12"])
    assert saved["s3"].toys.observed == pytest.approx(scan()["s3"].toys.observed, rel=0.1)
    assert saved["s3"].asymptotic.observed == pytest.approx(scan()["s3"].asymptotic.observed, 1e-4)
    assert sheltie.read_results(FORMAT_1 / "scan.json").points == saved.points
    assert 0 < sheltie.read_results(FORMAT_1 / "test").cls < 1

    continued = scan(output=shutil.copytree(FORMAT_1 / "scan", tmp_path / "scan"))
    assert not continued.failed
    assert continued["s5"] == saved["s5"]
