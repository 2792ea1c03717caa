import json
import pickle

import numpy as np
import pyhf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import random_model, random_points
from references import ATLAS, atlas
from scipy import special, stats

import sheltie
from sheltie import Channel, HistoSys, Model, NormFactor, NormSys, Sample, ShapeSys, StatShift
from sheltie.engine import Likelihood

seeds = st.integers(0, 10**6)


def one_sample(yields, *modifiers, floor="none", data=None):
    sample = Sample("b", yields, modifiers, floor=floor)
    return Likelihood(Model([Channel("c", [sample], yields if data is None else data)]))


def assert_yields_equal_pyhfs(model, theirs):
    names = [p.name for p in model.parameters]
    order = [names.index(name) for name in theirs.config.par_names]
    points = random_points(model, 1, 3)
    ours = Likelihood(model.with_floor("total"), keep_fixed=True).yields(points)
    for point, yields in zip(points, ours, strict=True):
        by_channel = [yields[model.slices[name]] for name in theirs.config.channels]
        wanted = theirs.expected_actualdata(point[order])
        np.testing.assert_allclose(np.concatenate(by_channel), wanted, rtol=1e-10, atol=1e-30)


def assert_gradient_is_numerical(likelihood, point):
    steps = 1e-6 * np.eye(len(point))
    data = likelihood.observed
    numerical = (
        likelihood.deviance(data, point + steps) - likelihood.deviance(data, point - steps)
    ) / 2e-6
    gradient = likelihood.gradient(data, point)
    np.testing.assert_allclose(gradient, numerical, rtol=1e-5, atol=1e-6 * np.abs(gradient).max())


@settings(max_examples=12)
@given(seeds, st.sampled_from([("code4", "code4p"), ("code1", "code0")]))
def test_yields_equal_pyhfs(seed, codes):
    model = random_model(seed, codes=codes)
    interpolation = dict(zip(("normsys", "histosys"), codes, strict=True))
    workspace = pyhf.Workspace(sheltie.to_workspace(model, interpolation=interpolation))
    theirs = workspace.model(
        modifier_settings={k: {"interpcode": v} for k, v in interpolation.items()}
    )
    assert_yields_equal_pyhfs(sheltie.load(workspace, interpolation=interpolation), theirs)


def test_yields_of_every_published_workspace_equal_pyhfs(corpus):
    n_checked = 0
    for path in sorted(corpus.glob("*/*.json")):
        content = json.loads(path.read_text())
        if isinstance(content, dict) and "channels" in content:
            theirs = pyhf.Workspace(content, validate=False).model(poi_name=None, validate=False)
            assert_yields_equal_pyhfs(sheltie.load(path), theirs)
            n_checked += 1
    assert n_checked >= 20


@given(seeds)
def test_derivatives_are_the_numerical_ones(seed):
    likelihood = Likelihood(random_model(seed, beyond_histfactory=True))
    point = random_points(likelihood.model, seed, 1)[0]
    if likelihood.yields(point).min() > 0.01:
        assert_gradient_is_numerical(likelihood, point)
    steps = 1e-6 * np.eye(len(point))[likelihood.fitted]
    numerical = (likelihood.yields(point + steps) - likelihood.yields(point - steps)).T / 2e-6
    np.testing.assert_allclose(
        likelihood.jacobian(point)[:, likelihood.fitted], numerical, atol=1e-4, rtol=1e-5
    )


@pytest.mark.parametrize("name", ATLAS)
def test_gradients_of_published_likelihoods(corpus, name):
    likelihood = Likelihood(atlas(corpus, name)[0])
    point = random_points(likelihood.model, 2, 1)[0]
    assert_gradient_is_numerical(likelihood, 0.7 * likelihood.nominal + 0.3 * point)


@given(st.floats(1e-6, 1e12), st.floats(1e-6, 1e12))
def test_deviance_of_a_count(n, mean):
    likelihood = one_sample([mean], data=[n])
    if mean > 1e-12 * n:
        assert likelihood.deviance(np.array([n]), np.zeros(0)) == pytest.approx(
            2 * special.kl_div(n, mean), rel=1e-12, abs=1e-14 * n
        )


def test_a_very_tight_constraint_loses_no_digits():
    likelihood = one_sample([5.0], ShapeSys("g", [5 / np.sqrt(2e11)]))
    u = 2.0**-20
    deviance = likelihood.deviance(likelihood.observed, np.array([1 + u]))
    assert deviance == pytest.approx((2e11 + 5) * (u**2 - 2 * u**3 / 3), rel=1e-9)


def test_deviance_is_the_log_likelihood_ratio():
    likelihood = one_sample([8.0, 3.0], NormSys("a", 1.2, 0.9), ShapeSys("g", [2, 1]), data=[6, 0])

    def log_likelihood(point):
        means = likelihood.expected(point)
        counts = stats.poisson.logpmf([6, 0, 16, 9], means[[0, 1, 3, 4]])
        return counts.sum() + stats.norm.logpdf(point[0])

    points = np.array([[0.4, 1.1, 0.7], [-1.5, 0.8, 1.3]])
    difference = np.diff(likelihood.deviance(likelihood.observed, points))[0]
    assert difference == pytest.approx(-2 * (log_likelihood(points[1]) - log_likelihood(points[0])))


@given(st.floats(-6, 6))
def test_collies_morph_adds_its_sources_and_is_floored(r):
    def delta(u, d):
        return r * (u + d) / 2 + 2 * (u - d) * r**2 / (1 + 3 * abs(r))

    likelihood = one_sample(
        [10.0],
        NormSys("a", 1.05, 0.5, interpolation="collie"),
        HistoSys("b", [12], [9], interpolation="collie"),
    )
    wanted = 10 * max(0, 1 + delta(0.05, 0.5) + delta(0.2, 0.1))
    assert likelihood.yields(np.array([r, r])) == pytest.approx(
        wanted, abs=1.01e-4 if wanted == 0 else 0, rel=1e-12
    )


def test_combines_asymmetric_log_normal():
    likelihood = one_sample([1.0], NormSys("a", 1.3, 0.9, interpolation="combine"))
    middle = np.exp(0.25 * (np.log(1.3 / 0.9) / 2 + np.log(1.3 * 0.9) / 2 * 0.79296875))
    found = likelihood.yields(np.array([[0.5], [-2], [0.25]]))[:, 0]
    assert found == pytest.approx([1.3**0.5, 0.81, middle])


def test_a_floored_sample_is_scaled_back_to_its_integral():
    likelihood = one_sample([8.0, 2.0], HistoSys("a", [9.5, 0.5], [6.5, 3.5]), floor="renormalise")
    assert likelihood.yields(np.array([2.0])) == pytest.approx([10, 0], abs=1e-4)


def test_a_renormalised_sample_cannot_be_morphed_away():
    likelihood = one_sample([8.0, 2.0], HistoSys("a", [12, 8], [4.5, 0.5]), floor="renormalise")
    found = likelihood.yields(np.array([[1.0], [-1.0], [-5.0]]))
    assert found == pytest.approx(np.array([[6, 4], [9, 1], [10, 0]]), abs=1e-4)


def test_a_statistical_shift_follows_the_rates():
    samples = [
        Sample("s", [4], [NormFactor("mu"), StatShift("x", [2])]),
        Sample("b", [20], [StatShift("x", [8])]),
    ]
    likelihood = Likelihood(Model([Channel("c", samples, [20])], poi="mu"))
    assert likelihood.yields(np.array([3, -0.5])) == pytest.approx(32 - 0.5 * 10)


def test_a_factor_of_zero_keeps_its_gradient():
    samples = [Sample("s", [4], [NormFactor("mu"), NormFactor("k")]), Sample("b", [10])]
    likelihood = Likelihood(Model([Channel("c", samples, [15])], poi="mu"))
    assert likelihood.gradient(likelihood.observed, np.array([0.0, 2])) == pytest.approx([-8, 0])


def test_dropped_bins_do_not_count():
    model = random_model(5)
    name = model.channels[0].name
    dropped, point = Likelihood(model.drop({name: [0]})), random_points(model, 1, 1)[0]
    other_data = dropped.observed + 100 * np.eye(len(dropped.observed))[0]
    assert dropped.deviance(other_data, point) == dropped.deviance(dropped.observed, point)


def test_a_likelihood_can_be_sent_to_another_process():
    likelihood = Likelihood(random_model(3))
    before = likelihood.yields(likelihood.nominal)
    assert np.array_equal(pickle.loads(pickle.dumps(likelihood)).yields(likelihood.nominal), before)


def test_rows_of_the_wrong_width_are_refused():
    with pytest.raises(ValueError, match="rows of"):
        Likelihood(random_model(3)).yields(np.zeros(1000))
