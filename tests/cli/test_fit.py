import json
import re

import pytest
from click.testing import CliRunner
from small_inputs import workspace, write_json

import sheltie
from sheltie.cli import group


@pytest.fixture
def run(tmp_path):
    path = write_json(tmp_path / "workspace.json", workspace())
    return lambda *options: CliRunner().invoke(group, ["fit", str(path), *map(str, options)])


def test_json_has_what_the_api_gives(run):
    outcome = run("--json", "--seed", 5, "--toys", 200, "--interval", "jes", "--scan", -1, 1, 3)
    method = sheltie.Toys(seed=5, n_toys=200)
    fit = sheltie.fit(sheltie.load(workspace()), method, intervals="jes", scan=[-1, 0, 1])
    content = json.loads(outcome.stdout)
    assert content == fit.to_dict()
    assert all({"name", "value", "error"} <= set(p) for p in content["parameters"])


def test_toys_that_were_not_run_are_absent(run):
    content = json.loads(run("--json", "--method", "asymptotic").stdout)
    assert set(content["goodness_of_fit"]) == {"statistic", "ndof", "asymptotic"}
    assert sheltie.Fit.from_dict(content).goodness_of_fit.toys is None


def test_tables(run):
    text = run("--yields").stdout
    assert all(words in text for words in ("Best fit", "Impacts on mu", "1,000 toys", "fakes"))
    text = run("--no-impacts", "--method", "asymptotic").stdout
    assert not any(words in text for words in ("Impacts", "toys", "fakes"))
    assert "blinded" in run("--blind").stderr
    assert re.search(r"^mu +0 +fixed$", run("--mu", 0).stdout, re.MULTILINE)


def test_all_plots_at_once(run, tmp_path):
    assert run("--plot", tmp_path / "fit.svg", "--draw", "all", "--stat-only").exit_code == 0
    kinds = {path.stem.removeprefix("fit-") for path in tmp_path.glob("*.svg")}
    assert kinds == {"postfit", "prefit", "correlations", "impacts", "scan"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--impact", "jse"], "did you mean 'jes'"),
        (["--impact", "jes", "--no-impacts"], "not both"),
        (["--draw", "pulls"], "need --plot"),
        (["--toys", 0], "at least 1"),
        (["--scan", 0, "nan", 5], "finite numbers"),
    ],
)
def test_bad_options(run, options, message):
    outcome = run(*options)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
