import json
import math
from dataclasses import replace
from functools import partial

import pytest
from command_line import run
from small_grids import TOYS, model, points, scan
from small_inputs import modifier, sample, write_json

import sheltie
from sheltie import Asymptotic, InputError, Point

EMPTY = Point("s0", {"s": 0}, partial(model, 0.0))
ABSENT = Point("s1", {"s": 1}, lambda: sheltie.blind(replace(model(0.0), poi=None)))


@pytest.mark.parametrize(
    "options",
    [{}, {"compare": False}, {"method": Asymptotic()}],
    ids=["both", "toys", "asymptotic"],
)
def test_a_point_without_signal_has_no_limits(tmp_path, options):
    grid = [EMPTY, ABSENT, *points([5])]
    result = scan(grid, output=tmp_path, **options)
    assert not result.failed
    for method in result.methods:
        empty, absent = result["s0"].limit(method), result["s1"].limit(method)
        assert empty.expected == absent.expected == (math.inf,) * 5
        assert (empty.observed, absent.observed) == (math.inf, None)
    assert "s0, s1: There is no signal, so nothing is excluded." in result.notes
    for again in (sheltie.read_results(tmp_path), scan(grid, output=tmp_path, **options)):
        assert again.to_dict() == result.to_dict()


def test_a_sweep_may_pass_through_no_signal():
    result = sheltie.sweep(model, {"s": [0.0, 5.0]}, TOYS, workers=1)
    assert [point.toys.observed == math.inf for point in result] == [True, False]


def test_no_signal_anywhere_is_bad_input_and_does_not_spoil_the_folder(tmp_path):
    with pytest.raises(InputError, match="no point has a signal"):
        scan([EMPTY, ABSENT], output=tmp_path)
    repaired = [replace(EMPTY, load=partial(model, 3.0))]
    assert scan(repaired, output=tmp_path).to_dict() == scan(repaired).to_dict()


def test_the_command_ends_well(tmp_path):
    background = {
        "channels": [{"name": "sr", "samples": [sample("top", [4.0])]}],
        "observations": [{"name": "sr", "data": [4]}],
        "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    (patches := tmp_path / "patches").mkdir()
    write_json(patches / "m400.json", [])
    for mass, size in ((100, 20.0), (200, 3.0), (300, 0.0)):
        signal = sample("signal", [size], modifier("normfactor", "mu"))
        patch = [{"op": "add", "path": "/channels/0/samples/0", "value": signal}]
        write_json(patches / f"m{mass}.json", patch)
    command = ("scan", write_json(tmp_path / "background.json", background), "--patch", patches)
    command += ("--method", "asymptotic", "--workers", 1)
    files = ("--plot", tmp_path / "limits.pdf", "--table", tmp_path / "limits.json")
    assert "no limit" in run(*command, *files).stdout
    table = json.loads((tmp_path / "limits.json").read_text())["points"]
    assert [p["asymptotic"]["observed"] is None for p in table] == [False, False, True, True]
    run(*command, "--signal", "m300", "--signal", "m400", status=2)
