"""Damaged files, file systems without flock, and processes that are killed."""

import errno
import fcntl
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
from command_line import run
from small_grids import TOYS, Counting, contents, model, points, scan, wait_for

import sheltie
from sheltie import Asymptotic, InputError
from sheltie.inference.toys.tally import Tally
from sheltie.workflows.storage import folder
from sheltie.workflows.storage.point_folder import PointFolder
from sheltie.workflows.storage.saved_toys import ToyFiles


def flipped(content, position, bit):
    return content[:position] + bytes([content[position] ^ 1 << bit]) + content[position + 1 :]


def tallies():
    """Rows with scalars, and with arrays of differing and empty shapes."""
    kinds = [lambda n: np.arange(n), lambda n: np.full((2, n), 0.5), lambda n: n]
    return [Tally(*(kinds[k % 3](n) for k in range(len(Tally._fields)))) for n in (3, 0, 1)]


def test_a_block_comes_back_as_it_was_and_opens_in_numpy(tmp_path):
    ToyFiles(tmp_path)["a"] = tallies()
    for found, wanted in zip(ToyFiles(tmp_path).get("a"), tallies(), strict=True):
        for value, original in zip(found, wanted, strict=True):
            assert type(value) is type(original)
            np.testing.assert_array_equal(value, original, strict=True)
    with np.load(tmp_path / "a.npz") as file:
        assert file[Tally._fields[0]].tolist() == [0, 1, 2, 0]


def test_a_flip_in_any_byte_of_a_block_is_noticed(tmp_path):
    store, path = ToyFiles(tmp_path), tmp_path / "a.npz"
    store["a"] = tallies()
    content = path.read_bytes()
    flips = (flipped(content, k, k % 8) for k in range(len(content)))
    for damaged in (*flips, b"", content[:-1], content + b"\0"):
        path.write_bytes(damaged)
        assert store.get("a") is None


def test_swapped_blocks_are_run_again(tmp_path):
    scan(points([5]), output=tmp_path)
    one, other, *_ = sorted(tmp_path.rglob("*.npz"))
    first, second = one.read_bytes(), other.read_bytes()
    one.write_bytes(second)
    other.write_bytes(first)
    runner, method = Counting(), replace(TOYS, max_toys=10**6)
    again = scan(points([5]), replace(method, runner=runner), output=tmp_path)
    assert again == scan(points([5]), method)
    assert len(runner.keys) == 2


def test_no_flip_in_a_points_file_changes_a_result(tmp_path):
    scan(points([5]), Asymptotic(), output=tmp_path)
    point = PointFolder.of(tmp_path, "s5")
    content, intact, rng = point.file.read_bytes(), point.read(), np.random.default_rng(1)
    for position, bit in rng.integers([len(content), 8], size=(500, 2)).tolist():
        point.file.write_bytes(flipped(content, position, bit))
        assert point.read().is_damaged or point.read() == intact  # a 17th digit may not count


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.read_bytes()[:200],
        lambda path: b"",
        lambda path: b"[]",
        lambda path: b"\xff\xfe",
        lambda path: path.read_bytes().replace(b'"observed": 0.', b'"observed": 1.'),
        lambda path: next(path.parents[1].glob("s3-*/point.json")).read_bytes(),
    ],
)
def test_a_damaged_point_costs_only_itself_and_no_toy(tmp_path, caplog, damage):
    grid, file = points([3, 12]), PointFolder.of(tmp_path, "s12").file
    whole = scan(grid, output=tmp_path)
    file.write_bytes(damaged := damage(file))
    before = contents(tmp_path)
    shown = sheltie.read_results(tmp_path)
    assert shown["s3"].to_dict() == whole["s3"].to_dict()
    assert shown["s12"].error == "its point.json is damaged"
    assert "1 of 2 points" in run("scan", "--saved", tmp_path, status=1).stderr
    assert contents(tmp_path) == before

    again = scan(grid, replace(TOYS, runner=Counting(most=0)), output=tmp_path)
    assert again.to_dict() == whole.to_dict() == sheltie.read_results(tmp_path).to_dict()
    assert file.with_name("damaged.json").read_bytes() == damaged
    assert "computed again" in caplog.text


def test_a_single_run_recovers_and_keeps_each_damaged_file(tmp_path):
    whole, file = (
        sheltie.run(sheltie.limit, model(5.0), TOYS, output=tmp_path),
        PointFolder.of(tmp_path, "model").file,
    )
    for text in ("{", "{{"):
        file.write_text(text)
        with pytest.raises(InputError, match="damaged; start the run again"):
            sheltie.read_results(tmp_path)
        method = replace(TOYS, runner=Counting(most=0))
        assert sheltie.run(sheltie.limit, model(5.0), method, output=tmp_path) == whole
    assert {path.read_text() for path in file.parent.glob("damaged*")} == {"{", "{{"}


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_folder_is_locked_without_flock(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    def meanwhile(done, total):
        if done:
            with pytest.raises(InputError, match="another run is writing"):
                scan(points([3]), Asymptotic(), output=tmp_path)

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(folder, "LEASE", 0.6)
    first = scan(points([3]), Asymptotic(), output=tmp_path, progress=meanwhile)
    assert scan(points([3]), Asymptotic(), output=tmp_path).to_dict() == first.to_dict()


REPLACING = """
import os, time
from collections import deque
from sheltie.workflows.execution.processes import _Child

def swell():
    import builtins
    builtins.ballast = b"x" * 20_000_000
    time.sleep(1.1)  # loky looks at the memory once a second

child = _Child(deque(), None)
first = child._call(os.getpid)
child._call(swell)
print(first, child._call(os.getpid), flush=True)
time.sleep(60)
"""


def test_a_replaced_worker_ends_with_its_killed_parent():
    environment = os.environ | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e6"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", REPLACING], env=environment, **pipes) as parent:
        first, second = map(int, parent.stdout.readline().split())
        worker = psutil.Process(second)
        parent.kill()
    assert first != second

    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(has_ended, seconds=20)
