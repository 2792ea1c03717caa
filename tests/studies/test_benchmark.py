"""The benchmark's rivals do the same work as sheltie, and its figures mean what they say.

A rival is tested if it is in this environment, or in the folder SHELTIE_BENCHMARK_ENVIRONMENTS.
"""

import math
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import sheltie
from sheltie import Channel, HistoSys, Model, NormFactor, Sample

sys.path.insert(0, str(Path(__file__).parents[2]))

from studies.benchmark import answers, models, peers, toys
from studies.benchmark.__main__ import parse
from studies.benchmark.rivals.tool import Tool, qtilde

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs Linux")


def installed(name):
    folder = os.environ.get("SHELTIE_BENCHMARK_ENVIRONMENTS")
    options = parse(["--environments", folder] if folder else [])
    return peers.find(options, peers.RIVALS[name]) or pytest.skip(f"{name} is not installed")


def problem_and_limit(model):
    limit = sheltie.limit(model, sheltie.Asymptotic())
    return peers.problem_for(model, limit), limit


def floored_model():
    """The empty bin pulls the morph until it would take the small background below zero."""
    morph = HistoSys("shape", [14.0, 10.0], [-6.0, 10.0])
    samples = [
        Sample("signal", [3.0, 6.0], [NormFactor("mu")]),
        Sample("small", [1.0, 10.0], [morph]),
        Sample("large", [12.0, 10.0]),
    ]
    return Model([Channel("sr", samples, [3, 20])], poi="mu")


@pytest.mark.parametrize("name", peers.RIVALS)
def test_a_rival_agrees_with_sheltie(name):
    rival, model = installed(name), models.search(1, 2, 2, 4, events=30, n_samples=3)
    problem, limit = problem_and_limit(model)
    fewest = toys.FEWEST_TOYS * rival.is_approximate
    found = rival.run("toys", 120, problem, mu=limit.observed, budget=1, fewest=fewest)
    agrees = toys.agreement(found, toys.plain_test(model, limit.observed, toys.REFERENCE_TOYS))
    assert ("tails" if rival.is_approximate else "statistic") in agrees
    assert found["failed"] <= 0.1 * found["signal"]


def test_pyhf_gets_the_floor_and_a_finite_range():
    rival, model = installed("pyhf"), floored_model()
    problem, limit = problem_and_limit(model)
    assert isinstance(rival.limit_seconds(60, problem, limit), float)
    total, total_limit = problem_and_limit(model.with_floor("total"))
    assert problem.floored and not total.floored
    assert total_limit.observed != pytest.approx(limit.observed, rel=0.02)


def test_a_rival_that_is_asked_for_must_be_there(tmp_path):
    assert peers.installed(parse(["--environments", str(tmp_path)])) == []
    with pytest.raises(SystemExit, match="not installed: rabbit"):
        peers.installed(parse(["--environments", str(tmp_path), "--rival", "rabbit"]))


@pytest.mark.parametrize(
    ("statistic", "n", "tails", "agrees"),
    [
        (3.0, 400, (8, 160), ["statistic", "tails"]),
        (3.5, 400, (8, 160), ["tails"]),
        (3.0, 400, (8, 260), ["statistic"]),
        (3.5, 400, (40, 160), []),
        (3.5, 5, (0, 2), []),
        (math.nan, 20, (0, 8), []),
    ],
)
def test_agreement(statistic, n, tails, agrees):
    found = {"statistic": statistic, "signal": n, "background": n}
    found["signal_tail"], found["background_tail"] = tails
    assert toys.agreement(found, SimpleNamespace(statistic=3.0, clsb=0.02, clb=0.4)) == agrees


def test_a_failed_fit_is_no_toy():
    class Failing(Tool):
        observed = 1.0

        def statistics(self, has_signal, n):
            free = np.array([0.0, 0.0, np.nan, np.nan])
            return qtilde(1.0, np.array([0.5, 2.0, 0.5, 2.0]), np.ones(4), free)

    counts = Failing().throw(4)
    assert (counts["signal"], counts["signal_tail"], counts["failed"]) == (2, 1, 4)
    assert toys.rate_of(counts | {"seconds": 2}) == 2


def test_the_plain_toys_for_a_limit_give_its_precision():
    clb, slope = 0.4, -3.0
    total = toys.plain_toys_for_limit(SimpleNamespace(clb=clb), slope)
    rng = np.random.default_rng(1)

    def error(share):
        n, m = round(share * total), round((1 - share) * total)
        cls = rng.binomial(n, 0.05 * clb, 20_000) / n / (rng.binomial(m, clb, 20_000) / m)
        return np.std(np.log(cls) / slope)

    assert min(map(error, np.linspace(0.5, 0.95, 10))) == pytest.approx(0.01, rel=0.02)


def test_answers_report_toys_and_refusals():
    job = {"source": "2 bins", "seed": 1, "budget": 1e-6, "rate": False, "answers": ["test"]}
    job["patience"] = 60
    expected = sheltie.test(models.two_bins(), sheltie.Toys(seed=1), mu=1.0)
    assert answers.measure(job | {"mu": 1.0})["test"]["toys"] == expected.n_toys
    assert answers.measure(job | {"mu": -1.0})["test"].startswith("refused: ")
    hurried = {"source": "1500 bins", "mu": 1.0, "answers": ["limit"], "patience": 0.01}
    assert answers.measure(job | hurried) == {"limit": "over 0.01 s"}
