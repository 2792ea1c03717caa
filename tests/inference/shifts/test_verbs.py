import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from shift_models import counting, regions

import sheltie
from sheltie import (
    Asymptotic,
    Channel,
    Gaussian,
    InputError,
    Model,
    NormFactor,
    Sample,
    Setting,
    Toys,
)
from sheltie.inference.ensemble import Ensemble, Source
from sheltie.inference.fit.best_fit import best_fit
from sheltie.inference.shifts import subset as subset_module


def asymptotic(model, **options):
    return sheltie.shifts(model, Asymptotic(), each_channel=False, **options)


def fluctuated(model, rng):
    """Another experiment under the true model: new counts, and new auxiliary measurements."""
    constrained = [p.name for p in model.parameters if p.constraint]
    settings = [Setting(name, constraint=Gaussian(rng.normal(), 1)) for name in constrained]
    return model.with_data(rng.poisson(model.data)).with_settings(settings)


def test_counting_in_closed_form():
    result = asymptotic(counting(500, 10_000, 2_650), drop="VR")
    k = 12_650 / 12_500
    variance = k / 10_000 - k / 12_500
    by_name = {p.name: p for p in result.parameters}
    found = by_name["k"]
    assert (found.full, found.subset, found.shift) == pytest.approx((k, 1, 1 - k), abs=1e-7)
    assert (found.sigma, by_name["mu"].sigma) == pytest.approx(variance**0.5 * np.array([1, 4]))
    assert (result.chi2, result.ndof) == pytest.approx(((1 - k) ** 2 / variance, 1), rel=1e-5)
    assert result.asymptotic.p == pytest.approx(stats.chi2.sf(result.chi2, 1))
    assert result.toys is None and not result.notes


def test_mu_may_be_negative():
    assert {
        p.name: p.subset for p in asymptotic(counting(350, 10_000, 2_500), drop="VR").parameters
    }["mu"] == pytest.approx(-0.5)


def test_a_parameter_that_the_subset_cannot_measure_is_left_out():
    model = counting(900, 10_000, 2_650)
    result = asymptotic(model, keep="CR")
    assert result.unmeasured == ("mu",) and "cannot measure 'mu'" in result.notes[0]
    assert [p.name for p in result.parameters] == ["k"]
    assert (result.chi2, result.ndof) == pytest.approx((asymptotic(model, drop="VR").chi2, 1))

    absorbed = sheltie.shifts(model, Toys(n_toys=50, seed=1), drop="SR")
    assert (absorbed.ndof, absorbed.chi2, absorbed.asymptotic.p, absorbed.toys.p) == (0, 0, 1, 1)
    assert "nothing to test" in absorbed.notes[-1]
    with pytest.raises(InputError, match="measures no parameter"):
        asymptotic(model, keep="SR")


def test_degenerate_parameters_are_profiled():
    result = asymptotic(fluctuated(regions(), np.random.default_rng(1)), keep="A[0]", cutoff=0)
    assert set(result.unmeasured) == {"mu", "k"}
    # No bin can tell 'theory' from the four rates moving together.
    assert (len(result.parameters), result.ndof) == (6, 5)
    assert [p.subset_error for p in result.parameters] == pytest.approx([1] * 6)
    assert sum(d.pull**2 for d in result.directions) == pytest.approx(result.chi2)


def test_a_model_without_a_signal():
    model = Model(counting(0, 10_000, 2_650).channels[1:])
    assert asymptotic(model, drop="VR").chi2 == pytest.approx(
        asymptotic(counting(500, 10_000, 2_650), drop="VR", ignore="SR").chi2
    )


def test_a_bound_is_noted():
    model = counting(500, 10_000, 2_650).with_settings([Setting("k", init=1.1, bounds=(1.005, 2))])
    assert "the subset's fit has 'k' on a bound" in asymptotic(model, drop="VR").notes[-1]


def test_toys_match_enumeration_for_few_events():
    sample = Sample("b", [1.0], [NormFactor("k")])
    model = Model([Channel("A", [sample], [1]), Channel("B", [sample], [5])])
    a, b = np.mgrid[:40, :40]
    chi2 = (a - b) ** 2 / np.maximum(a + b, 1)
    exact = np.sum(stats.poisson.pmf(a, 3) * stats.poisson.pmf(b, 3) * (chi2 >= 16 / 6 - 1e-9))
    result = sheltie.shifts(model, Toys(n_toys=3000, seed=2, workers=1), drop="B")
    assert result.chi2 == pytest.approx(16 / 6, rel=1e-3)
    assert abs(result.toys.p - exact) < 3 * result.toys.p_error
    assert "only 3 events" in result.notes[0]


def test_the_toy_covariance_is_equation_13():
    model, n = regions(), 4000
    result = asymptotic(model, drop=["A", "B[1:]"], cutoff=0)
    vectors = np.array([direction.vector for direction in result.directions])
    expected = vectors.T @ vectors
    full, subset = best_fit(model), best_fit(model.drop({"A": None, "B": [1, 2]}))
    ensemble = Ensemble(full.likelihood, "frequentist")
    data = ensemble.draw(Source(full.point), n, np.random.default_rng(3)).data
    shifts = subset.fitter.fit(data, full.point).points - full.fitter.fit(data, full.point).points
    sigma = np.array([p.sigma for p in result.parameters])
    errors = np.sqrt((np.outer(sigma, sigma) ** 2 + expected**2) / n)
    assert result.ndof == 5
    assert np.all(np.abs(np.cov(shifts.T) - expected) < 4 * errors)


def test_p_values_are_uniform_under_the_true_model():
    model, rng = regions(), np.random.default_rng(4)
    p = [asymptotic(fluctuated(model, rng), drop="B").asymptotic.p for _ in range(200)]
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_toys_agree_with_the_formulae_for_many_events():
    model = fluctuated(regions(), np.random.default_rng(6))
    result = sheltie.shifts(model, Toys(seed=1, workers=1), drop="B", each_channel=False)
    assert (result.toys.n_toys, result.toys.n_failed) == (2000, 0)
    assert abs(result.toys.p - result.asymptotic.p) < 3 * result.toys.p_error
    for parameter in result.parameters:
        assert parameter.toy_sigma == pytest.approx(parameter.sigma, rel=3 / 2000**0.5)
    law = stats.chi2.cdf(result.histogram.edges[1:], result.ndof)
    assert np.abs(np.cumsum(result.histogram.fractions) - law).max() < 1.63 / 2000**0.5


@pytest.mark.parametrize("name", "ABCD")
def test_a_bias_is_found_and_its_channel_named(name):
    model = fluctuated(regions(), np.random.default_rng(7))
    data = model.data
    data[model.slices[name]] *= 1.1
    result = sheltie.shifts(model.with_data(data), Toys(n_toys=100, seed=1), drop=name)
    assert result.asymptotic.p < 1e-4 and result.toys.p == 0
    assert "None of 100 toys" in result.notes[-1]
    worst = result.leave_one_out.channels[0]
    assert (worst.name, worst.chi2) == (name, pytest.approx(result.chi2))


def test_leave_one_out_allows_for_looking_in_many_places():
    model = regions()
    data = model.data
    data[model.slices["C"]] *= 1.023
    result = sheltie.leave_one_out(model.with_data(data), Toys(n_toys=500, seed=1, workers=1))
    worst = result.channels[0]
    assert 0.005 < worst.asymptotic.p < 0.2
    assert result.asymptotic.p == pytest.approx(4 * worst.asymptotic.p)
    assert 2 * worst.toys.p < result.toys.p < result.asymptotic.p + 3 * result.toys.p_error
    for channel in result.channels:
        assert abs(channel.toys.p - channel.asymptotic.p) < 4 * channel.toys.p_error
    assert sheltie.LeaveOneOut.from_dict(json.loads(result.to_json())) == result


def test_a_result_depends_on_the_seed_alone_and_survives_json():
    model = fluctuated(regions(), np.random.default_rng(8))
    one, three, other = (
        sheltie.shifts(model, Toys(n_toys=100, seed=seed, workers=workers), drop="A")
        for seed, workers in ((1, 1), (1, 3), (2, 1))
    )
    assert one == three and one.histogram != other.histogram
    assert sheltie.Shifts.from_dict(json.loads(one.to_json())) == one


def test_a_precision_sets_the_number_of_toys():
    model = counting(500, 10_000, 2_650)
    result = sheltie.shifts(model, Toys(precision=0.01, max_toys=300, seed=1), drop="VR")
    assert result.toys.n_toys == 300


def test_large_models_share_the_datas_information(monkeypatch):
    model, method = fluctuated(regions(), np.random.default_rng(6)), Toys(n_toys=300, seed=1)
    own = sheltie.shifts(model, method, drop="B", each_channel=False)
    monkeypatch.setattr(subset_module, "MOST_WORK_PER_TOY", 0)
    shared = sheltie.shifts(model, method, drop="B", each_channel=False)
    assert shared.toys.p == pytest.approx(own.toys.p, abs=0.02)
    assert "The model is large" in shared.notes[-1]


def test_blinded_data_leave_no_trace():
    first, second = (
        sheltie.shifts(
            sheltie.blind(counting(hidden, 10_000, 2_650), "SR"), Toys(n_toys=50, seed=1), drop="VR"
        )
        for hidden in (400, 4321)
    )
    assert first == second
    assert first.chi2 is first.asymptotic.p is first.toys.p is first.parameters[0].shift is None
    assert first.parameters[0].sigma > 0 and "blinded" in str(first)
    assert first.plot().axes


@pytest.mark.parametrize(
    ("options", "dropped"),
    [
        ({"drop": " A "}, ["A"]),
        ({"drop": ["A[0:2]", "B[ 0, 2: ]"]}, ["A[0:2]", "B[0,2]"]),
        ({"drop": {"A": None, "C": [1]}}, ["A", "C[1]"]),
        ({"drop": "*[2]"}, ["A[2]", "B[2]", "C[2]", "D[2]"]),
        ({"keep": ["A", "B", "C[:1]"], "drop": "A[1]"}, ["A[1]", "C[1:3]", "D"]),
        ({"keep": ["A", "B"], "ignore": "C"}, ["D"]),
    ],
)
def test_choosing_bins(options, dropped):
    assert asymptotic(regions(), **options).settings["dropped"] == dropped


def test_a_name_is_tried_as_it_stands_first():
    model = regions()
    channels = [
        replace(c, name=n) for c, n in zip(model.channels, ["A", "A[0]", "*", "D"], strict=True)
    ]
    model = replace(model, channels=channels)
    assert asymptotic(model, drop="A[0]").ndof == asymptotic(model, drop="*").ndof == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "all of the data"),
        ({"keep": "*"}, "all of the data"),
        ({"drop": "A", "ignore": "A"}, "all of the data"),
        ({"drop": "*"}, "no bins left"),
        ({"drop": "a"}, "did you mean 'A'"),
        ({"drop": "A[3]"}, "no bin 3"),
        ({"drop": "A[0:999999999]"}, "no bin 3"),
        ({"drop": "A[1:1]"}, "holds no bin"),
        ({"drop": "A[1-2]"}, "write bins as"),
        ({"drop": {"A": [-1]}}, "no bin -1"),
        ({"drop": {"A": 1}}, "list of bins"),
        ({"drop": 3}, "chosen by text"),
        ({"drop": "A", "cutoff": 1}, "cutoff"),
    ],
)
def test_bad_choices_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        asymptotic(regions(), **options)


@pytest.mark.parametrize("method", [Toys(ensemble="hybrid"), Asymptotic(statistic="q"), "toys"])
def test_unsuitable_methods_are_refused(method):
    with pytest.raises(InputError):
        sheltie.shifts(regions(), method, drop="A")


@pytest.mark.parametrize(
    ("files", "channel"),
    [
        (
            ["atlas-sbottom-A/BkgOnly.json", "atlas-sbottom-A/patch.sbottom_1300_205_60.json"],
            "SR_meff",
        ),
        (["atlas-tHu-FCNC/workspace_tHu.json"], "SR2ldec"),
    ],
)
def test_with_many_parameters_the_chi2_is_finite_and_stable(corpus, files, channel):
    model = sheltie.load(corpus / files[0], patch=[corpus / name for name in files[1:]])
    result = sheltie.shifts(model, Toys(n_toys=300, seed=1), drop=channel, each_channel=False)
    assert result.ndof == model.channel(channel).n_bins < len(result.parameters) / 10
    assert sum(d.pull**2 for d in result.directions) == pytest.approx(result.chi2)
    assert abs(result.toys.p - result.asymptotic.p) < 0.05 + 3 * result.toys.p_error
    assert result.toys.n_failed == 0 and sum(result.histogram.fractions) > 0.98
    for cutoff in (0, 0.2):
        assert asymptotic(model, drop=channel, cutoff=cutoff).chi2 == pytest.approx(result.chi2)
    nudged = model.with_data(model.data * (1 + 1e-5))
    reordered = replace(model, channels=model.channels[::-1])
    for other in (nudged, reordered):
        assert asymptotic(other, drop=channel).chi2 == pytest.approx(result.chi2, rel=1e-3)


def test_a_chi2_that_few_events_inflate_comes_with_the_true_rise():
    """A control region pins k at 1. Alone, a bin with 4 events for 0.5 expected gives k = 8."""
    channels = [
        Channel(name, [Sample("background", [mean], [NormFactor("k")])], [n])
        for name, mean, n in (("CR", 1e6, 1e6), ("SR", 0.5, 4))
    ]
    result = asymptotic(Model(channels), drop="CR")
    rise = 2 * (0.5 - 4 + 4 * np.log(8))
    assert result.chi2 == pytest.approx((4 - 0.5) ** 2 / 0.5, rel=1e-3)
    assert f"(it rises by {rise:.1f}, not 24.5)" in result.notes[-1]
