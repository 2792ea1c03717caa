import pytest
from command_line import SEARCH, run, run_json
from shift_models import regions

import sheltie

TOYS = ("--toys", 50, "--seed", 1)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    path = tmp_path_factory.mktemp("shifts") / "regions.json"
    model = regions()
    data = model.data
    data[model.slices["C"]] *= 1.06
    sheltie.write_workspace(model.with_data(data), path)
    return path


def test_the_json_has_the_promised_keys_and_the_apis_numbers():
    content = run_json("shifts", SEARCH, "--drop", "CR", *TOYS)
    assert {"name", "full", "subset", "shift", "sigma"} <= set(content["parameters"][0])
    assert {"p", "p_error", "n_toys", "n_failed", "seed"} == set(content["toys"])
    method = sheltie.Toys(n_toys=50, seed=1)
    assert content == sheltie.shifts(sheltie.load(SEARCH), method, drop="CR").to_dict()
    assert 0 < content["asymptotic"]["p"] < 1 and content["chi2"] > 0 < content["ndof"]


@pytest.mark.parametrize(("method", "absent"), [("toys", "asymptotic"), ("asymptotic", "toys")])
def test_a_method_that_was_not_run_is_absent(workspace, method, absent):
    content = run_json("shifts", workspace, "--keep", "A", "--method", method, "--max-toys", 100)
    assert method in content and absent not in content


def test_tables_and_plots(workspace, tmp_path):
    text = run("shifts", workspace, "--drop", "C[0:2]", *TOYS, "--plot", tmp_path / "a.png").stdout
    assert "Shifts without C[0:2]" in text and "as discrepant as 'C'" in " ".join(text.split())
    text = run("shifts", workspace, "--leave-one-out", *TOYS, "--plot", tmp_path / "b.pdf").stdout
    assert text.splitlines()[2].startswith("C ") and "by toys" in text
    assert all((tmp_path / name).stat().st_size > 1000 for name in ("a.png", "b.pdf"))


def test_one_fresh_seed_serves_both_sets_of_toys(workspace):
    content = run_json("shifts", workspace, "--drop", "A", "--leave-one-out", "--toys", 20)
    assert content["toys"]["seed"] == content["leave_one_out"]["toys"]["seed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--drop or --keep"),
        (("--drop", "sr"), "did you mean 'SR'"),
        (("--drop", "SR", "--toys", 0), "n_toys"),
        (("--leave-one-out", "--blind"), "needs observed data"),
        (("--leave-one-out", "--ignore", "SR"), "two channels"),
    ],
)
def test_bad_options(options, message):
    assert message in run("shifts", SEARCH, *options, status=2).stderr
