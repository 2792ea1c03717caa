import json

import pytest
from command_line import QUICK, SEARCH, counting, run, run_json
from small_grids import contents
from small_inputs import plain, write_json, write_root

import sheltie

THEORY = SEARCH.with_name("theory.csv")
ASYMPTOTIC = ("--method", "asymptotic", "--workers", 1)


def test_from_one_command_to_the_plot_and_again_from_what_was_saved(tmp_path):
    tables = [
        word for kind in ("csv", "json", "tex") for word in ("--table", tmp_path / f"t.{kind}")
    ]
    folder, shown = tmp_path / "saved", ("--theory", THEORY)
    first = run("scan", SEARCH, *QUICK, *shown, *tables, "--output", folder)
    assert "Excluded (toys): observed mass 600 to 20" in first.stdout
    assert len((tmp_path / "t.csv").read_text().splitlines()) == 9
    assert r"\begin{tabular}" in (tmp_path / "t.tex").read_text()

    assert run("scan", "--saved", folder, *shown).stdout == first.stdout
    plot = ("--plot", tmp_path / "limits.png", "--style", "ATLAS", "--xlabel", "Mass [GeV]")
    assert run("scan", "--saved", tmp_path / "t.json", *plot).stdout == first.stdout
    assert (tmp_path / "limits.png").read_bytes().startswith(b"\x89PNG")
    assert "--seed does not apply" in run("scan", "--saved", folder, "--seed", 2, status=2).stderr
    assert "--saved" in run("scan", folder, status=2).stderr


def test_a_point_is_what_limit_gives_with_its_seed():
    options = ("--signal", "signal_2100", "--blind", "--fix", "pdf", "--precision", 0.1)
    (point,) = run_json("scan", SEARCH, *options, "--seed", 1)["points"]
    alone = run_json("limit", SEARCH, *options, "--seed", point["toys"]["seed"])
    assert point == {"name": "signal_2100", "coordinates": {"mass": 2100}, **alone}
    assert "observed" not in point["toys"]


def test_a_bad_patch_in_a_folder_is_reported_and_sets_the_status(tmp_path):
    (patches := tmp_path / "patches").mkdir()
    for mass, data in ((100, [20.0]), (200, [1.0, 2.0]), (300, [5.0])):
        change = {"op": "replace", "path": "/channels/0/samples/0/data", "value": data}
        write_json(patches / f"m{mass}.json", [change])
    workspace = write_json(tmp_path / "background.json", counting())
    result = run("scan", workspace, "--patch", patches, *ASYMPTOTIC, "--json", status=1)
    first, bad, last = json.loads(result.stdout)["points"]
    assert last["asymptotic"]["observed"] == pytest.approx(
        4 * first["asymptotic"]["observed"], 1e-4
    )
    assert "m200" in bad["error"]
    assert "1 of 3 points have no result" in result.stderr


def test_a_datacard_with_masses(tmp_path):
    signals = {
        f"sig{mass}": plain([size]) for mass, size in (("120", 4), ("120.5", 8), ("121", 16))
    }
    write_root(tmp_path / "shapes.root", {"data_obs": plain([20]), "bkg": plain([20]), **signals})
    (card := tmp_path / "card.txt").write_text(
        "imax 1\njmax 1\nkmax 0\nshapes * * shapes.root $PROCESS\n"
        "shapes sig * shapes.root sig$MASS\nbin a\nobservation 20\n"
        "bin a a\nprocess sig bkg\nprocess 0 1\nrate -1 -1\n"
    )
    result = run_json("scan", card, "--masses", "120:121:0.5", *ASYMPTOTIC)
    assert result == run_json("scan", card, "--masses", "120, 120.5,121", *ASYMPTOTIC)
    limits = [point["asymptotic"]["observed"] for point in result["points"]]
    assert limits == pytest.approx([4 * limits[2], 2 * limits[2], limits[2]], rel=1e-4)
    for masses in ("121:120:1", "1:2", "1:2:0", "0:1e99:1", "a:b:c", "1:nan:1"):
        assert "FIRST:LAST:STEP" in run("scan", card, "--masses", masses, status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--table", "limits.xlsx"), "must end in"),
        (("--table", "missing/limits.csv"), "cannot write"),
        (("--theory", "missing.csv"), "cannot read"),
        (("--reference", 1), "needs --theory"),
        (("--xlabel", "m"), "need --plot"),
        (("--axes", "width"), "no variable 'width'"),
        (("--cl", 95), "confidence level"),
    ],
)
def test_bad_options_are_refused_before_any_work(tmp_path, options, message):
    assert message in run("scan", SEARCH, *options, "--output", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


def test_a_fault_that_all_points_share_is_bad_input():
    result = run("scan", SEARCH, "--fix", "nothing", *ASYMPTOTIC, status=2)
    assert "Error: no parameter matches 'nothing'" in result.stderr


def test_a_table_replaces_no_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "patches").mkdir()
    for mass in (100, 200):
        write_json(tmp_path / "patches" / f"m{mass}.json", [])
    write_json(tmp_path / "background.json", counting())
    (tmp_path / "theory.csv").write_text("100, 1\n200, 1\n")
    words = ("scan", "background.json", "--patch", "patches", "--theory", "theory.csv", *ASYMPTOTIC)
    run(*words, "--output", "saved")
    before = contents(tmp_path)
    for name in ("background.json", "patches/m100.json", "theory.csv", "saved/run.json"):
        result = run(*words, "--output", "saved", "--table", tmp_path / name, status=2)
        assert "this is an input" in result.stderr
    run("scan", "--saved", "saved", "--table", "saved/run.json", status=2)
    assert contents(tmp_path) == before


def test_a_new_output_folder_may_take_the_table_and_the_plot(tmp_path):
    folder = tmp_path / "new" / "saved"
    files = ("--table", folder / "limits.csv", "--plot", folder / "limits.svg")
    for _ in range(2):
        run("scan", SEARCH, "--signal", "signal_900", *ASYMPTOTIC, "--output", folder, *files)
    assert (folder / "limits.csv").read_text() == sheltie.read_results(folder).to_csv()
    assert (folder / "limits.svg").exists()
