"""Small models on which other programs go wrong, against closed forms and enumeration."""

import json

import pytest
from command_line import run, run_json
from pytest import approx

ASYMPTOTIC = ("--method", "asymptotic")
TOYS = ("--seed", 1, "--workers", 1)


@pytest.fixture
def case(reference_data):
    return lambda name: reference_data / "cases" / f"{name}.json"


@pytest.mark.parametrize(
    ("name", "cls", "note"),
    [
        ("tiny_signal", 0.999929, ""),
        ("qtilde_negative_bound", 0.086546, ""),
        ("histosys_negative_rate", 0.023833, ""),
        ("staterror_negative_sample", 0.276363, "pyhf"),
    ],
)
def test_asymptotic_cls(case, name, cls, note):
    result = run_json("test", case(name), *ASYMPTOTIC)
    assert result["asymptotic"]["cls"] == approx(cls, abs=2e-5)
    assert note in " ".join(result["notes"])


def test_the_total_floor_names_its_bin(case):
    result = run_json("test", case("histosys_negative_rate"), "--floor", "total", *ASYMPTOTIC)
    assert result["asymptotic"]["cls"] == approx(0.076614, abs=2e-5)
    assert "floored at zero in channel 'sr', bin 1" in " ".join(result["notes"])


@pytest.mark.parametrize(
    "name",
    [
        *("root_label_order", "root_unflushed_buffer", "unweighted_template"),
        *("card_negative_bin", "card_negative_bin_signal", "card_rate_param_twice"),
        *("card_empty_control_region", "card_abcd_empty_sideband"),
        *("xml_lumi_value", "xml_norm_factor_twice", "xml_const_on_stat_group"),
    ],
)
def test_inputs_are_read_as_their_own_programs_read_them(reference_data, monkeypatch, name):
    monkeypatch.chdir(folder := reference_data / "cases" / "inputs")
    (entry,) = (e for e in json.loads((folder / "cases.json").read_text()) if e["case"] == name)
    method, key = entry["key"].split(".")
    assert run_json(*entry["args"])[method][key] == approx(entry["right"], rel=entry["tolerance"])


@pytest.mark.parametrize(
    ("name", "cl", "limits", "note"),
    [
        ("large_yields", 0.95, [38.7237, 21.732, 28.665, 38.724, 51.836, 66.239], ""),
        ("limit_above_poi_bound", 0.95, [38.631, 16.940, 23.210, 33.272, 48.499, 68.821], "range"),
        ("confidence_level_ignored", 0.9, [2.03168], ""),
        ("qtilde_negative_bound", 0.95, [1.19380], ""),
        ("staterror_negative_sample", 0.95, [1.79174], "pyhf"),
    ],
)
def test_asymptotic_limits(case, name, cl, limits, note):
    result = run_json("limit", case(name), "--cl", cl, *ASYMPTOTIC)
    found = [result["asymptotic"]["observed"], *result["asymptotic"]["expected"]]
    assert found[: len(limits)] == approx(limits, rel=2e-4)
    assert note in " ".join(result["notes"])


def test_asymptotics_fail_without_events(case):
    result = run_json("limit", case("asymptotics_zero_observed"), *TOYS)
    toys, exact = result["toys"], [2.9957, 2.9957, 2.9957, 2.9957, 4.4542, 5.9534]
    errors = [toys["observed_error"], *toys["expected_error"]]
    for found, error, limit in zip(
        [toys["observed"], *toys["expected"]], errors, exact, strict=True
    ):
        assert found == approx(limit, abs=4 * error + 1e-3 * limit)
    assert result["asymptotic"]["observed"] == approx(2.15704, rel=2e-4)
    assert result["verdict"] == "disagree"


def test_a_deep_deficit(case):
    toys = run_json("test", case("toy_deficit_nan"), *TOYS)["toys"]
    for key, exact in {"clsb": 6.106e-6, "clb": 1.2363e-4, "cls": 0.049392}.items():
        assert toys[key] == approx(exact, abs=4 * toys[f"{key}_error"] + 1e-3 * exact)
    few = run("test", case("toy_deficit_nan"), "--toys", 1000, *TOYS)
    assert "CLb is unresolved" in few.stderr and few.stdout.splitlines()[2].split()[1] == "n/a"


def test_ties_in_a_discovery(case):
    result = run_json("significance", case("toy_ties_discovery"), *TOYS)
    assert [result[method]["p"] for method in ("toys", "asymptotic")] == approx([1, 0.5])
    assert result["toys"]["z"] == result["asymptotic"]["z"] == 0


@pytest.mark.parametrize("command", ["limit", "test", "significance", "inspect", "convert"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("data_in_empty_bin", ["'sr'", "bin "]),
        ("duplicate_sample_name", ["'diboson'", "'sr'"]),
        ("normsys_down_zero", ["'fake_rate'", "'fakes'", "positive"]),
        ("lumi_without_settings", ["'lumi'", "sigmas"]),
    ],
)
def test_errors_name_the_place(case, command, name, words):
    message = run(command, case(name), status=2).stderr
    assert all(word in message for word in [f"{name}.json", *words])
