"""Fits and shifts are saved by the same rules as limits."""

import json
from dataclasses import replace

import numpy as np
import pytest
from command_line import SEARCH, run, run_json
from fit_models import two_channels
from shift_models import regions
from small_grids import Counting, contents

import sheltie
from sheltie import InputError, Toys, fit, leave_one_out, shifts, wilks

TOYS = Toys(n_toys=60, seed=4)
NO_MORE = replace(TOYS, runner=Counting(most=0))
QUESTIONS = [
    (fit, {}),
    (shifts, {"drop": "sr[0]", "ignore": "cr[1]"}),
    (shifts, {"keep": "cr", "each_channel": "full"}),
    (leave_one_out, {"ignore": {"sr": range(1)}}),
    (wilks, {"restrict": {"top": 1}}),
]


@pytest.mark.parametrize("poi", ["mu", None])
@pytest.mark.parametrize(("verb", "options"), QUESTIONS)
def test_an_interrupted_run_continues_and_a_finished_one_is_read_back(tmp_path, verb, options, poi):
    model, rest, whole = replace(two_channels(), poi=poi), Counting(), Counting()

    def saved(runner, model=model):
        return sheltie.run(verb, model, Toys(n_toys=60, runner=runner), output=tmp_path, **options)

    with pytest.raises(KeyboardInterrupt):
        saved(Counting(most=1))
    with pytest.raises(InputError, match="not finished"):
        sheltie.read_results(tmp_path)

    result = saved(rest)
    seed = json.loads((tmp_path / "run.json").read_text())["seed"]
    assert result == verb(model, Toys(n_toys=60, seed=seed, runner=whole), **options)
    assert rest.keys and rest.keys == whole.keys[1:]
    for again in (saved(Counting(most=0)), sheltie.read_results(tmp_path)):
        assert (again.to_dict(), repr(again)) == (result.to_dict(), repr(result))
    with pytest.raises(InputError, match="another model"):
        saved(None, model.with_data(model.data + 1))


@pytest.mark.parametrize(
    ("verb", "first", "second", "message"),
    [
        (fit, {}, {"mu": 0}, "mu None, not 0.0"),
        (fit, {}, {"mu": np.nan}, "finite"),
        (fit, {}, {"impacts": ()}, "impacts None"),
        (fit, {}, {"scan": np.linspace(0, 1, 5000)}, r"scan None, not .{,80}\. Nothing"),
        (shifts, {"drop": "A"}, {"drop": "A[0:2]"}, "drop"),
        (shifts, {"drop": "A"}, {"drop": "A", "ignore": "B"}, "ignore"),
        (shifts, {"drop": "A"}, {"drop": "A", "each_channel": "full"}, "each_channel"),
        (leave_one_out, {}, {"cutoff": 0.1}, "cutoff 0.05, not 0.1"),
        (wilks, {"restrict": {"k": 1, "*": 0.5}}, {"restrict": {"*": 0.5, "k": 1}}, "restrict"),
    ],
)
def test_another_question_is_refused_and_nothing_changes(tmp_path, verb, first, second, message):
    sheltie.run(verb, regions(), TOYS, output=tmp_path, **first)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        sheltie.run(verb, regions(), TOYS, output=tmp_path, **second)
    for change in ({"seed": 5}, {"ensemble": "hybrid"}, {"statistic": "q"}):
        with pytest.raises(InputError, match=next(iter(change))):
            sheltie.run(verb, regions(), replace(TOYS, **change), output=tmp_path, **first)
    with pytest.raises(InputError, match=f"the command '{verb.__name__}', not 'limit'"):
        sheltie.run(sheltie.limit, regions(), output=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("verb", "first", "second"),
    [
        (fit, {"intervals": "k", "scan": range(3)}, {"intervals": ["k"], "scan": np.arange(3.0)}),
        (shifts, {"drop": iter(["A", "B"])}, {"drop": {"B": None, "A": range(3)}, "keep": []}),
        (wilks, {"restrict": {"the*": 0}}, {"restrict": {"theory": 0.0}}),
    ],
)
def test_a_question_may_be_written_in_another_way(tmp_path, verb, first, second):
    result = sheltie.run(verb, regions(), TOYS, output=tmp_path, **first)
    again = sheltie.run(verb, regions(), NO_MORE, output=tmp_path, **second)
    assert again.to_dict() == result.to_dict() == verb(regions(), TOYS, **second).to_dict()


@pytest.mark.parametrize(("verb", "options"), QUESTIONS[:2])
def test_more_toys_reuse_those_that_are_saved(tmp_path, verb, options):
    model, first, more, whole = two_channels(), Counting(), Counting(), Counting()
    for n_toys, runner in ((1000, first), (1050, more)):
        method = replace(TOYS, n_toys=n_toys, runner=runner)
        result = sheltie.run(verb, model, method, output=tmp_path, **options)
    assert result == verb(model, replace(method, runner=whole), **options)
    assert first.keys + more.keys == whole.keys


def test_a_folder_gives_the_fit_with_the_most_toys(tmp_path):
    for n_toys in (20, 90, 40):
        sheltie.run(fit, regions(), replace(TOYS, n_toys=n_toys), output=tmp_path)
    assert sheltie.read_results(tmp_path).goodness_of_fit.toys.n_toys == 90


@pytest.mark.parametrize(("verb", "options"), [(fit, {}), (shifts, {"drop": "A"})])
def test_a_blinded_model_is_saved(tmp_path, verb, options):
    result = sheltie.run(verb, sheltie.blind(regions()), TOYS, output=tmp_path, **options)
    assert sheltie.read_results(tmp_path).to_dict() == result.to_dict()


@pytest.mark.parametrize(
    "command",
    [
        ("fit", "--mu", 0),
        ("shifts", "--drop", "CR", "--method", "toys"),
        ("shifts", "--leave-one-out"),
        ("shifts", "--drop", "CR", "--leave-one-out"),
    ],
)
def test_the_commands_save_and_remember_their_seed(tmp_path, command):
    command, output = (*command, SEARCH, "--toys", 20), ("--output", tmp_path)
    assert "for toys" in run(*command, *output, "--method", "asymptotic", status=2).stderr
    content = run_json(*command, *output)
    seed = json.loads((tmp_path / "run.json").read_text())["seed"]
    assert content == run_json(*command, *output) == run_json(*command, "--seed", seed)
    assert content.items() <= sheltie.read_results(tmp_path).to_dict().items()
