import runpy
from pathlib import Path

import numpy as np
import pytest

import sheltie

STUDIES = Path(__file__).parents[2] / "studies" / "burns_fisher"


@pytest.fixture(scope="module")
def case():
    return runpy.run_path(str(STUDIES / "case.py"))


def limit(model, setup):
    method = sheltie.Asymptotic(statistic=setup.statistic, ensemble=setup.ensemble)
    return sheltie.limit(model, method).observed


@pytest.mark.parametrize("name", ["COLLIE", "TODAY"])
@pytest.mark.parametrize(("percent", "expected"), [(0, 0.5268), (5, 0.5330)])
def test_exact_templates_give_the_reference_limits(case, name, percent, expected):
    setup = case[name]
    exact = {sample: n * case["fractions"](sample) for sample, n in case["EVENTS"].items()}
    model = setup.model([setup.rate("rate", percent)], templates=exact)
    assert limit(model, setup) == pytest.approx(expected, abs=5e-5)


def test_the_config_is_the_case_that_is_studied(case):
    stored, setup = sheltie.load(case["CONFIG"]), case["COLLIE"]
    built = setup.model([setup.rate("rate", 5)])
    assert limit(stored, setup) == pytest.approx(limit(built, setup))
    widths = [
        [p.constraint.sigma for p in model.parameters if "[" in p.name] for model in (stored, built)
    ]
    np.testing.assert_allclose(*widths)


@pytest.mark.parametrize("sample", ["signal", "background"])
def test_templates_follow_their_exponentials(case, sample):
    expected = case["ENTRIES"] * case["fractions"](sample)
    for template in (case["stored_template"](sample), case["sampled_template"](sample)):
        entries = template * case["ENTRIES"] / case["EVENTS"][sample]
        assert abs(np.sum((entries - expected) ** 2 / expected) - 1500) < 4 * 3000**0.5
