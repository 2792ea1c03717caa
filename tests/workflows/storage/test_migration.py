"""Folders of release 0.1.0, which wrote those in format_1 with the commands below.

Their toys were deleted, as was the result of one point of the grid. Never write them again.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import uproot
from command_line import run, run_json
from small_grids import Counting, contents

import sheltie
from sheltie import Toys
from sheltie.formats.root import histograms
from sheltie.formats.root.buffer import BUFFER_NOTE
from sheltie.workflows.storage.point_folder import PointFolder
from sheltie.workflows.storage.provenance import KEPT, REPLACED, UNCHECKED

FORMAT_1 = Path(__file__).parent / "format_1"
INPUTS = FORMAT_1 / "inputs"
QUICK = ("--precision", 0.2, "--workers", 1)
GRID = ("scan", INPUTS / "background.json", "--patch", INPUTS / "patches")
SAME = {
    "workspace": ("limit", INPUTS / "workspace.json"),
    "config": ("significance", INPUTS / "config.yaml"),
    "root": (
        "test",
        INPUTS / "histograms.root",
        "--signal",
        "signal",
        "--background",
        "top",
        "--data",
        "data_obs",
    ),
    "counting": ("limit", INPUTS / "counting.txt", "--method", "toys"),
    "shapes": ("test", INPUTS / "shapes.txt", "--mu", 0.5),
    "xml": ("test", INPUTS / "top.xml"),
    "blind": ("test", INPUTS / "workspace.json", "--blind"),
}
CHANGED = {
    "factor": ("significance", INPUTS / "factor.json"),  # the control region wants 14
    "pull": ("significance", INPUTS / "pull.json"),  # the data want 6σ
    "stand-in": ("test", INPUTS / "factor.json", "--blind-channel", "sr"),
    "statistics": ("test", INPUTS / "workspace.json", "--template-statistics", "ignored"),
}
SWEEP = ("sweep", INPUTS / "workspace.json", "--scale", "1,2", "--method", "asymptotic")


def copied(name, tmp_path):
    return shutil.copytree(FORMAT_1 / name, tmp_path / name)


def stored(folder, point="model"):
    return json.loads(PointFolder.of(folder, point).file.read_text())["results"][0]["result"]


@pytest.mark.parametrize("name", SAME)
def test_a_result_is_kept_where_the_likelihood_is_the_same_in_effect(tmp_path, name):
    folder = copied(name, tmp_path)
    old = stored(folder)
    assert sheltie.read_results(folder).to_dict()["toys"] == old["toys"]
    for _ in range(2):
        result = run_json(*SAME[name], *QUICK, "--output", folder)
        assert result["toys"] == old["toys"]
        assert KEPT in result["notes"]
    assert KEPT in sheltie.read_results(folder).notes
    assert not list(folder.rglob("*.npz"))


@pytest.mark.parametrize("name", CHANGED)
def test_a_changed_likelihood_is_computed_again_beside_the_old_result(tmp_path, name):
    folder = copied(name, tmp_path)
    old, file = sheltie.read_results(folder), PointFolder.of(folder, "model").file
    content = file.read_bytes()
    result = run_json(*CHANGED[name], *QUICK, "--output", folder)
    fresh = run_json(*CHANGED[name], *QUICK, "--seed", old.seed)
    assert result["toys"] == fresh["toys"] != old.to_dict()["toys"]
    assert REPLACED in result["notes"]
    assert run_json(*CHANGED[name], *QUICK, "--output", folder) == result
    assert file.with_name("superseded.json").read_bytes() == content
    assert sheltie.read_results(file.with_name("superseded.json")) == old


@pytest.mark.parametrize("name", ["workspace", "config", "counting", "shapes"])
def test_another_model_is_refused_and_nothing_changes(tmp_path, name):
    before = contents(folder := copied(name, tmp_path))
    refusal = run(*SAME[name], *QUICK, "--stat-only", "--output", folder, status=2)
    assert "another model" in refusal.stderr
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["config", "root", "shapes", "xml"])
def test_a_file_with_a_buffer_that_was_missed_is_computed_again(tmp_path, monkeypatch, name):
    """uproot writes no buffer, so one entry is put into each histogram that is read."""
    convert = histograms._convert

    def with_buffer(source, label):
        members = source.base(uproot.models.TH.Model_TH1_v8)[0].members
        members["fBuffer"] = np.array([1.0, 1.0, source.axis().centers()[0]])
        return convert(source, label)

    monkeypatch.setattr(histograms, "_convert", with_buffer)
    notes = run_json(*SAME[name], *QUICK, "--output", copied(name, tmp_path))["notes"]
    assert REPLACED in notes
    assert sum(note.startswith(BUFFER_NOTE) for note in notes) == 1


def test_a_scan_keeps_replaces_and_finishes_its_points(tmp_path):
    """m100 is finished, m200 too but has a morph that can go negative, and m300 was stopped."""
    folder = copied("grid", tmp_path)
    old = sheltie.read_results(folder)
    assert [point.name for point in old.failed] == ["m300"]
    assert UNCHECKED not in str(old.notes)

    run(*GRID, *QUICK, "--signal", "m200", "--output", folder)
    assert f"m100: {UNCHECKED}" in sheltie.read_results(folder).notes
    result = run_json(*GRID, *QUICK, "--output", folder)
    fresh = run_json(*GRID, *QUICK, "--seed", old.seed)
    assert result["points"][0]["toys"] == old["m100"].to_dict()["toys"]
    assert result["points"][1:] == fresh["points"][1:]
    assert result["notes"][-2:] == [f"m200: {REPLACED}", f"m100: {KEPT}"]
    assert sheltie.read_results(folder).to_dict() == result
    (superseded,) = folder.rglob("superseded*")
    assert sheltie.read_results(superseded) == old["m200"].result


def test_one_other_model_in_a_scan_leaves_all_points_alone(tmp_path):
    before = contents(folder := copied("grid", tmp_path))
    *grid, last = sheltie.list_signals(GRID[1], patch=GRID[3])
    with pytest.raises(sheltie.InputError, match="another model for the point 'm300'"):
        sheltie.scan([*grid, replace(last, load=grid[0].load)], output=folder)
    assert contents(folder) == before


def test_a_stop_while_computing_again_loses_nothing_and_shows_no_old_result(tmp_path):
    folder, model = copied("factor", tmp_path), sheltie.load(INPUTS / "factor.json")
    old = sheltie.read_results(folder)
    with pytest.raises(KeyboardInterrupt):
        sheltie.run(sheltie.significance, model, Toys(runner=Counting(most=0)), output=folder)
    with pytest.raises(sheltie.InputError, match="not finished"):
        sheltie.read_results(folder)
    assert sheltie.read_results(next(folder.rglob("superseded.json"))) == old


def test_a_sweep_continues(tmp_path):
    result, fresh = run_json(*SWEEP, "--output", copied("sweep", tmp_path)), run_json(*SWEEP)
    for point, wanted in zip(result["points"], fresh["points"], strict=True):
        assert point["asymptotic"]["expected"] == pytest.approx(
            wanted["asymptotic"]["expected"], rel=1e-3
        )
    assert result["points"][0]["version"] == "0.1.0"


def test_a_truncated_old_point_is_computed_again(tmp_path):
    file = PointFolder.of(folder := copied("grid", tmp_path), "m100").file
    file.write_bytes(file.read_bytes()[:500])
    assert [point.name for point in sheltie.read_results(folder).failed] == ["m100", "m300"]
    result = run_json(*GRID, *QUICK, "--output", folder)
    assert result["points"] == run_json(*GRID, *QUICK, "--seed", result["seed"])["points"]
