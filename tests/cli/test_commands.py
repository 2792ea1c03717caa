import json
import math
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from command_line import QUICK, SEARCH, counting, run, run_json
from small_inputs import plain, workspace, write_json, write_root

import sheltie
from sheltie.cli import COMMANDS

RUN = {"n_toys", "n_drawn", "n_failed", "seed"}
LIMITS = {"observed", "observed_error", "expected", "expected_error"}
TAILS = {"statistic", "cls", "clsb", "clb", "expected"}
KEYS = {
    "limit": {"asymptotic": {"observed", "expected"}, "toys": LIMITS | RUN},
    "test": {"asymptotic": TAILS, "toys": TAILS | RUN | {"cls_error", "clsb_error", "clb_error"}},
    "significance": {"asymptotic": {"p", "z"}, "toys": {"p", "p_error", "z"} | RUN},
}


@pytest.fixture
def model(tmp_path):
    return write_json(tmp_path / "model.json", counting())


def test_help_needs_no_numerical_library():
    code = (
        "import sys; from sheltie.cli import group\n"
        "for args in (['--help'], ['limit', '--help']): group(args, standalone_mode=False)\n"
        "assert not {'numpy', 'numba', 'matplotlib'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True)
    assert all(name in shown.stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert "Options:" in run(name, "--help").stdout


@pytest.mark.parametrize("method", ["both", "asymptotic", "toys"])
@pytest.mark.parametrize("command", KEYS)
def test_json_has_the_keys_of_the_methods_run(model, command, method):
    result = run_json(command, model, "--method", method, *QUICK)
    assert result["version"] == sheltie.__version__
    assert result["digest"] == sheltie.load(model).digest
    assert result["settings"]["poi"] == "mu" and isinstance(result["notes"], list)
    for name, keys in KEYS[command].items():
        assert keys <= set(result[name]) if method in ("both", name) else name not in result
    if command == "limit":
        assert ("verdict" in result) == ("ratio" in result) == (method == "both")


def test_the_numbers_are_those_of_the_api(model):
    toys = sheltie.Toys(statistic="tevatron", ensemble="hybrid", seed=1, precision=0.1)
    options = ("--statistic", "Tevatron", "--ensemble", "hybrid", "--cl", 0.9, *QUICK)
    expected = sheltie.compare(sheltie.load(model), toys, cl=0.9)
    assert run_json("limit", model, *options) == expected.to_dict()
    assert run("limit", model, *options).stdout == expected.tables()[0].text() + "\n"


def test_a_fresh_seed_is_reported_and_repeats_the_run(model):
    first = run_json("test", model, "--toys", 500)
    assert first["toys"]["n_toys"] == 1000
    assert run_json("test", model, "--toys", 500, "--seed", first["toys"]["seed"]) == first


def test_an_injected_signal_has_the_asimov_significance(model):
    result = run_json("significance", model, "--inject", 2, "--method", "asymptotic")
    s, b = 14, 32
    z = math.sqrt(2 * ((s + b) * math.log1p(s / b) - s))
    assert result["asymptotic"]["z"] == pytest.approx(z, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "vary"),
    [
        (["--stat-only"], lambda m: m.stat_only()),
        (["--fix", "jes=0.5", "--fix", "clo*"], lambda m: m.fix("jes", 0.5).fix("clo*")),
        (["--template-statistics", "ignored"], lambda m: m.with_template_statistics("ignored")),
        (["--blind-channel", "sr"], lambda m: sheltie.blind(m, "sr")),
    ],
)
def test_options_vary_the_model(tmp_path, options, vary):
    path = write_json(tmp_path / "model.json", workspace())
    model = sheltie.load(path)
    assert run_json("inspect", path, *options)["digest"] == vary(model).digest != model.digest


def test_interpolation_codes_go_to_their_modifiers(tmp_path):
    path = write_json(tmp_path / "model.json", workspace())
    older = sheltie.load(path, interpolation={"normsys": "code1", "histosys": "code0"})
    options = ("--interpolation", "code0", "--interpolation", "code1")
    assert run_json("inspect", path, *options)["digest"] == older.digest


@pytest.mark.parametrize("treatment", ["fitted", "smeared"])
def test_template_statistics_replace_an_earlier_choice(treatment):
    model = sheltie.load(workspace()).with_settings([sheltie.Setting("stat[0]", fixed=True)])
    again = model.with_template_statistics("ignored").with_template_statistics(treatment)
    assert again.parameters == model.with_template_statistics(treatment).parameters
    assert [p.fixed for p in again.parameters if p.group == "stat"] == [True, False, False, True]


def test_several_datacards_are_combined(tmp_path):
    for name in "ab":
        lines = [f"bin {name}", "observation 5", f"bin {name} {name}", "process s b", "process 0 1"]
        (tmp_path / f"{name}.txt").write_text("\n".join([*lines, "rate 2 4"]))
    assert run_json("inspect", tmp_path / "a.txt", tmp_path / "b.txt")["n_bins"] == 2


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["limit", "--cl", 95], "confidence level"),
        (["limit", "--precision", "nan"], "precision"),
        (["limit", "--workers", 0], "workers"),
        (["limit", "--statistic", "q0"], "q0"),
        (["limit", "--method", "guess"], "--method"),
        (["limit", "--fix", "nothing*"], "nothing*"),
        (["limit", "--fix", "jes=high"], "'high'"),
        (["limit", "--blind", "--inject", 1], "--inject"),
        (["limit", "--blind-channel", "SR"], "'sr'"),
        (["limit", "--patch", "absent.json"], "absent.json"),
        (["limit", "--mass", 125], "mass"),
        (["limit", "--interpolation", "code1", "--interpolation", "code4"], "--interpolation"),
        (["limit", "--style", "cms"], "--plot"),
        (["limit", "--plot", "limit.doc"], ".pdf"),
        (["limit", "--plot", "absent/limit.pdf"], "absent/limit.pdf"),
        (["test", "--mu", -1], "mu"),
        (["test", "--toys", 100, "--precision", 0.1], "precision"),
    ],
)
def test_bad_input_has_status_2_and_no_result(model, arguments, named):
    result = run(*arguments, model, "--json", status=2)
    assert named in result.stderr and not result.stdout


def test_a_signal_that_a_free_factor_can_switch_off_has_no_limit(tmp_path):
    content = counting()
    content["channels"][0]["samples"][0]["modifiers"].append(
        {"name": "free", "type": "normfactor", "data": None}
    )
    path = write_json(tmp_path / "model.json", content)
    result = run_json("limit", path, "--method", "asymptotic")["asymptotic"]
    assert (result["observed"], result["expected"]) == (None, [None] * 5)


def test_an_unfinished_computation_has_status_1(tmp_path):
    content = counting()
    content["channels"][0]["samples"][1]["data"] = [1e4]  # far above the data
    path = write_json(tmp_path / "model.json", content)
    result = run("limit", path, "--method", "toys", "--seed", "1", status=1)
    assert "cannot resolve CLb" in result.stderr
    assert result.stderr.startswith("Error: ") and not result.stdout


def test_a_statistic_is_checked_in_any_case():
    command = ("limit", SEARCH, "--method", "asymptotic", "--statistic")
    assert run_json(*command, "LEP")["settings"]["statistic"] == "lep"
    assert "not one of qtilde, q, q0" in run(*command, "qq", status=2).stderr


def test_notes_go_to_standard_error(tmp_path):
    path = write_json(tmp_path / "model.json", counting(1, 0.5, 0))
    result = run("limit", path, "--method", "asymptotic")
    assert "Check with toys" in " ".join(result.stderr.split()) and "Note" not in result.stdout


@pytest.mark.parametrize("command", ["limit", "test"])
def test_names_stay_text_in_the_terminal_and_in_plots(tmp_path, command):
    poi = r"_$\bad{x$ <b>&"
    path = write_json(tmp_path / "model.json", counting(poi=poi))
    assert poi in run(command, path, *QUICK, "--plot", tmp_path / "plot.SVG").stdout
    assert ElementTree.parse(tmp_path / "plot.SVG").getroot().tag.endswith("svg")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.json", "plot.SVG"]


def test_errors_carry_no_escape_codes(tmp_path):
    assert r"\x1b[2J" in run("limit", tmp_path / "\x1b[2J.json", status=2).stderr


def test_inspect_shows_yields_and_flags(tmp_path):
    path = write_json(tmp_path / "model.json", workspace())
    lines = [line.split() for line in run("inspect", path).stdout.splitlines()]
    assert ["sr", "2", "8.000", "36.00", "39"] in lines and ["idle"] in lines
    assert "no_effect" in [flag["kind"] for flag in run_json("inspect", path)["flags"]]


def test_inspect_lists_the_histograms_of_a_root_file(tmp_path):
    histograms = {"sr/s": plain([1, 2]), "b": plain([30, 40]), "broken": plain([math.nan, 1])}
    path = write_root(tmp_path / "file.root", histograms)
    listed = run_json("inspect", path)
    assert {h["name"]: h["events"] for h in listed["histograms"]} == {"sr/s": 3, "b": 70}
    assert "broken" in listed["notes"][0] and "sr/s" in run("inspect", path).stdout
    assert run_json("inspect", path, "--signal", "sr/s", "--background", "b")["poi"] == "mu"


def test_a_converted_model_has_the_same_cls(tmp_path):
    path, options = tmp_path / "out.json", ("--method", "asymptotic")
    run("convert", SEARCH, "--signal", 1500, "-o", path)
    before = run_json("test", SEARCH, "--signal", 1500, *options)["asymptotic"]["cls"]
    assert run_json("test", path, *options)["asymptotic"]["cls"] == pytest.approx(before, rel=1e-3)
    assert json.loads(run("convert", SEARCH, "--signal", 1500).stdout) == json.loads(
        path.read_text()
    )


def test_convert_needs_to_be_told_of_other_codes(tmp_path):
    card = tmp_path / "card.txt"
    card.write_text(
        "bin a\nobservation 5\nbin a a\nprocess s b\nprocess 0 1\nrate 2 4\nx lnN - 1.2"
    )
    assert "code1" in run("convert", card, "-o", tmp_path / "out.json", status=2).stderr
    assert list(tmp_path.iterdir()) == [card]
    assert "normsys" in run("convert", card, "--interpolation", "code1").stdout


def test_convert_never_overwrites_an_input(tmp_path, model):
    patch, link = write_json(tmp_path / "patch.json", []), tmp_path / "link.json"
    link.symlink_to(model)
    before = model.read_text()
    for target in (model, link, patch):
        assert "input" in run("convert", model, "--patch", patch, "-o", target, status=2).stderr
    assert ".json" in run("convert", model, "-o", tmp_path / "shapes.root", status=2).stderr
    assert (model.read_text(), patch.read_text()) == (before, "[]")
