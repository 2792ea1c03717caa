import pytest
from command_line import QUICK, SEARCH, counting, run, run_json
from small_inputs import write_json

import sheltie

ASYMPTOTIC = ("--method", "asymptotic", "--workers", 1)


def median(model):
    return pytest.approx(sheltie.limit(model, sheltie.Asymptotic()).expected[2])


def test_two_families_are_applied_together():
    families = ("--scale", "energy*= 0, 3", "--bins", "SR=4")
    points = run_json("sweep", SEARCH, *families, *ASYMPTOTIC)["points"]
    assert points[1]["coordinates"] == {"factor on energy*": 3, "bins in SR": 4}
    model = sheltie.scale_systematics(sheltie.load(SEARCH), 3, "energy_scale")
    assert points[1]["asymptotic"]["expected"][2] == median(sheltie.rebin(model, 4, "SR"))


def test_without_a_name_all_systematics_are_scaled():
    (point,) = run_json("sweep", SEARCH, "--scale", 0, *ASYMPTOTIC)["points"]
    assert point["asymptotic"]["expected"][2] == median(sheltie.load(SEARCH).stat_only())


def test_a_luminosity_sweep_does_not_scale_the_observed_data(tmp_path):
    path = write_json(tmp_path / "counting.json", counting(7, 32, 50))
    saving = ("--output", tmp_path / "run", "--table", tmp_path / "a.csv")
    content = run_json(
        "sweep", path, "--luminosity", "1,4", *QUICK, *saving, "--plot", tmp_path / "a.pdf"
    )
    point = content["points"][1]
    assert "observed" not in point["toys"]
    assert point["asymptotic"]["expected"][2] == median(sheltie.load(counting(28, 128, 128)))
    assert point["ratio"]["expected"][2] == pytest.approx(1, abs=0.06)
    assert sheltie.read_results(tmp_path / "run").to_csv() == (tmp_path / "a.csv").read_text()
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_a_point_without_a_limit_is_no_failure(tmp_path):
    # With an uncertainty of 200% on its factor, the signal can always vanish.
    content = counting()
    lumi = {"name": "lumi", "auxdata": [1], "sigmas": [0.1], "inits": [1], "bounds": [[0, 2]]}
    content["measurements"][0]["config"]["parameters"].append(lumi)
    signal = content["channels"][0]["samples"][0]
    signal["modifiers"].append({"name": "lumi", "type": "lumi", "data": None})
    path = write_json(tmp_path / "counting.json", content)
    result = run("sweep", path, "--scale", "1,20", *ASYMPTOTIC)
    assert result.stdout.splitlines()[-1].split() == ["20", *["no", "limit"] * 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one or two of"),
        (["--scale", 1, "--bins", 1, "--luminosity", 1], "one or two of"),
        (["--scale", 1, "--scale", 2], "given twice"),
        (["--scale", "pdf"], "--scale pdf: expected a list of numbers"),
        (["--scale", "pfd=1,2"], "did you mean 'pdf'"),
        (["--scale", "top_norm=1,2"], "'top_norm' cannot be scaled"),
        (["--bins", "CR=1,4"], "there are at most 3"),
        (["--bins", "VR=1"], "no channel 'VR'"),
        (["--luminosity", "SR=2"], "takes no name"),
        (["--luminosity", "1,0"], "--luminosity 1,0: "),
        (["--bins", 1, "--table", "a.xls"], "a.xls"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, message):
    assert message in run("sweep", SEARCH, *arguments, status=2).stderr
