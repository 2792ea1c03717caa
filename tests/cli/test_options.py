"""Options mean the same in every command."""

import pytest
from command_line import SEARCH, run, run_json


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
