"""Options mean the same in every command."""

import json

import pytest
from command_line import SEARCH, counting, run, run_json
from small_inputs import write_json


@pytest.mark.parametrize(
    "words",
    [
        ("limit", "--max-toys", 500),
        ("test", "--toys", 100),
        ("fit", "--toys", 100),
        ("significance", "--precision", 0.1),
        ("shifts", "--toys", 100, "--drop", "CR"),
        ("scan", "--precision", 0.1, "--signal", "signal_900"),
    ],
)
def test_a_note_tells_of_toy_options_without_toys(words):
    result = run(*words, SEARCH, "--method", "asymptotic")
    assert f"{words[1]} has no effect with --method asymptotic" in result.stderr


def test_a_number_of_toys_may_have_an_exponent():
    assert run_json("test", SEARCH, "--toys", "1e2", "--seed", 1)["toys"]["n_toys"] == 200
    for text in ("1.5", "inf", "many"):
        assert "not a whole number" in run("test", SEARCH, "--toys", text, status=2).stderr


def test_a_mistyped_command_gets_a_hint():
    assert "did you mean 'limit'" in run("limt", SEARCH, status=2).stderr


@pytest.mark.parametrize(
    "words",
    [
        ("--template-statistics", "ignored"),
        ("--stat-only",),
        ("--interpolation", "code1"),
        ("--interpolation", "code0"),
        ("--floor", "total"),
    ],
)
def test_an_option_that_finds_nothing_to_act_on_gets_a_note(tmp_path, words):
    path = write_json(tmp_path / "model.json", counting())
    (note,) = run_json("inspect", path, *words)["notes"]
    assert "no effect" in note
    path = write_json(path, json.loads(run("convert", SEARCH).stdout))
    assert run_json("inspect", path, *words)["notes"] == []


@pytest.mark.parametrize(
    "option", ["--signal", "--measurement", "--poi", "--fix", "--blind-channel", "--mass", "--data"]
)
def test_a_name_that_matches_nothing_is_an_error(tmp_path, option):
    path = write_json(tmp_path / "model.json", counting())
    assert "Error" in run("inspect", path, option, "absent", status=2).stderr


def test_convert_says_how_pyhf_gets_the_floor():
    assert run("convert", SEARCH).stderr.count("clip_sample_data=0") == 1
    assert run("convert", SEARCH, "--floor", "total").stderr == ""
