import numpy as np
import pytest
from exact import OnOff, counting, counting_p, on_off, uncertain
from references import atlas, read_json
from scipy import stats

import sheltie
from sheltie import Asymptotic, Channel, Model, NormFactor, Sample, StatError, Toys


def assert_p(result, exact, sigmas):
    assert stats.norm.isf(exact) == pytest.approx(sigmas, abs=0.35)
    assert result.p_error <= 0.05 * result.p
    assert abs(result.p - exact) < 4 * result.p_error
    assert result.z == pytest.approx(stats.norm.isf(result.p))
    assert result.n_toys < 40_000


@pytest.mark.parametrize(
    ("b", "n", "sigmas"), [(3, 10, 3), (3, 16, 5), (3, 22, 7), (0.01, 3, 5), (1e4, 10_710, 7)]
)
@pytest.mark.parametrize("statistic", ["q0", "tevatron", "lep"])
def test_counting_p_matches_the_exact_sum(b, n, sigmas, statistic):
    result = sheltie.significance(counting(5, b, n), Toys(statistic=statistic, seed=1))
    assert_p(result, counting_p(b, n), sigmas)


@pytest.mark.parametrize(("n", "sigmas"), [(12, 3), (19, 5), (29, 7)])
def test_on_off_p_matches_the_exact_sum(n, sigmas):
    result = sheltie.significance(on_off(5, 3, 12, n), Toys(seed=1))
    assert_p(result, OnOff(5, 3, 12, n, most=120).p(), sigmas)


@pytest.mark.parametrize(
    ("b", "n", "size", "kind"), [(20, 59, 0.2, "lognormal"), (625, 1270, 0.2, "gaussian")]
)
@pytest.mark.parametrize("statistic", ["q0", "tevatron", "lep"])
def test_hybrid_p_matches_quadrature(b, n, size, kind, statistic):
    method = Toys(statistic=statistic, ensemble="hybrid", seed=1)
    result = sheltie.significance(uncertain(b, b, n, size, kind), method)
    assert_p(result, counting_p(b, n, size, kind), 4.5 if b == 20 else 5)


def test_errors_of_p_match_the_spread_over_seeds():
    results = [sheltie.significance(on_off(5, 3, 12, 19), Toys(seed=seed)) for seed in range(100)]
    quoted = np.sqrt(np.mean([result.p_error**2 for result in results]))
    assert np.std([result.p for result in results]) == pytest.approx(quoted, rel=0.25)


def test_expected_p_is_that_of_the_median_count():
    result = sheltie.significance(sheltie.blind(counting(12.5, 3, 0)), Toys(seed=1))
    assert result.p is None
    exact = counting_p(3, stats.poisson.median(15.5))
    assert abs(result.expected_p[2] - exact) < 4 * result.expected_p_error[2] < 0.21 * exact


def test_ties_at_zero_count():
    model = on_off(3, 2, 4, 1)
    toys, asymptotic = (sheltie.significance(model, m) for m in (Toys(seed=1), Asymptotic()))
    assert (toys.p, toys.z, asymptotic.p, asymptotic.z) == (pytest.approx(1), 0, 0.5, 0)
    assert any("mean the same" in note for note in toys.notes)


@pytest.mark.parametrize("method", [Asymptotic(), Toys(seed=1), Toys(seed=1, ensemble="hybrid")])
def test_events_without_any_background_have_a_p_of_zero(method):
    background = Sample("b", [3, 0], [sheltie.NormSys("rate", 1.2, 0.8)])
    model = Model(
        [Channel("sr", [Sample("s", [1, 2], [NormFactor("mu")]), background], [2, 2])], poi="mu"
    )
    result = sheltie.significance(model, method)
    assert (result.p, result.z) == (0, None)
    assert "cannot give the data in channel 'sr', bin 1" in str(result).replace("\n", " ")


def test_a_deep_deficit_is_resolved_by_weighted_toys():
    result = sheltie.test(counting(4, 21, 6), Toys(seed=1))
    clsb, clb = stats.poisson.cdf(6, [25, 21])
    assert abs(result.clsb - clsb) < 4 * result.clsb_error < 0.2 * clsb
    assert abs(result.clb - clb) < 4 * result.clb_error < 0.2 * clb
    assert abs(result.cls - clsb / clb) < 4 * result.cls_error <= 0.08 * result.cls


def test_a_deep_deficit_is_unresolved_by_few_plain_toys():
    result = sheltie.test(counting(4, 21, 6), Toys(seed=1, n_toys=2000))
    assert result.n_toys == 4000
    assert result.cls is None
    assert any("CLb is unresolved" in note for note in result.notes)


@pytest.mark.parametrize("n_toys", [None, 40_000])
def test_on_off_cls_and_band_match_enumeration(n_toys):
    result = sheltie.test(on_off(5, 8, 16, 11), Toys(seed=1, n_toys=n_toys), mu=1.5)
    found = np.array([*result.expected, result.cls])
    errors = np.array([*result.expected_error, result.cls_error])
    assert np.all(np.abs(found - OnOff(5, 8, 16, 11).cls(1.5)) < 4 * errors + 1e-12)


@pytest.mark.parametrize("ensemble", ["frequentist", "hybrid"])
@pytest.mark.parametrize("n_toys", [None, 40_000])
def test_smeared_templates_widen_the_toys_but_not_the_fit(ensemble, n_toys):
    model = counting(30, 100, 95, StatError("templates", [10])).with_template_statistics("smeared")
    result = sheltie.test(model, Toys(ensemble=ensemble, seed=1, n_toys=n_toys))
    assert result.statistic == pytest.approx(
        sheltie.test(counting(30, 100, 95), Asymptotic()).statistic
    )
    assert abs(result.clsb - (1 - counting_p(130, 96, 10 / 130))) < 4 * result.clsb_error


@pytest.mark.parametrize("ensemble", ["frequentist", "hybrid"])
@pytest.mark.parametrize("statistic", ["qtilde", "q", "tevatron", "lep"])
def test_toys_and_asymptotics_agree_with_many_events(statistic, ensemble):
    background = Sample("b", [4e4, 2e4, 1e4], [sheltie.NormSys("rate", 1.004, 0.996)])
    samples = [Sample("s", [50, 150, 200], [NormFactor("mu")]), background]
    model = Model([Channel("sr", samples, [40_100, 19_900, 10_030])], poi="mu")
    options = {"statistic": statistic, "ensemble": ensemble}
    comparison = sheltie.compare(model, Toys(seed=1, precision=0.005, **options))
    ratio = comparison.ratio
    assert abs(ratio.observed - 1) < 4 * ratio.observed_error + 0.005
    assert np.all(
        np.abs(np.subtract(ratio.expected, 1)) < 4 * np.array(ratio.expected_error) + 0.01
    )


def test_sbottom_tails_match_the_reference(corpus):
    model, entry = atlas(corpus, "atlas-sbottom-A", "toys")
    result, reference = sheltie.test(model, Toys(seed=1, n_toys=30_000)), entry["at_mu_1"]
    assert result.statistic == pytest.approx(reference["statistic"], abs=1e-4)
    for key in ("clsb", "clb"):
        error = np.hypot(getattr(result, f"{key}_error"), reference[f"{key}_error"])
        assert abs(getattr(result, key) - reference[key]) < 3 * error


def test_pyhfs_toy_p_value(corpus):
    folder = corpus / "pyhf-validation"
    (entry,) = (
        e for e in read_json(folder / "expected.json")["results"] if e["calculator"] == "toybased"
    )
    result = sheltie.significance(sheltie.load(folder / entry["workspace"]), Toys(seed=1))
    found, theirs = (
        np.array([result.p, *result.expected_p]),
        np.array([entry["obs"], *entry["exp"]]),
    )
    # Theirs come from 2000 toys, whose quantiles are also uncertain: by 0.06σ at most.
    quantile_error = 0.06 * stats.norm.pdf(stats.norm.isf(found)) * (np.arange(6) > 0)
    assert np.all(np.abs(found - theirs) < 3 * np.hypot(np.sqrt(found / 2000), quantile_error))


def test_a_run_in_which_most_fits_fail_is_given_up(corpus):
    model, _ = atlas(corpus, "atlas-compressed")
    with pytest.raises(sheltie.ComputationError, match="priors"):
        sheltie.test(model, Toys(ensemble="hybrid", seed=1, n_toys=32, workers=1))


def test_false_minima_do_not_swamp_five_sigma(corpus):
    """From the free fit, the fit at μ = 0 finds false minima here that give Z = 4."""
    model = sheltie.inject(atlas(corpus, "atlas-sbottom-A")[0], 11.895)
    result = sheltie.significance(model, Toys(seed=1))
    assert result.z == pytest.approx(5, abs=0.15)
    assert result.n_toys < 50_000


@pytest.mark.parametrize(
    ("s", "b", "up", "down", "n"), [(30, 100, 125, 112, 155), (3.5, 3.1, 4.88, 4.15, 9)]
)
@pytest.mark.parametrize("n_toys", [None, 20_000])
def test_hybrid_p_with_both_variations_on_one_side(s, b, up, down, n, n_toys):
    """The nuisance has two minima, but q0 still rises with the count."""
    model = counting(s, b, n, sheltie.HistoSys("h", [up], [down]))
    theta = np.linspace(-8, 8, 1601)
    x = np.clip(theta, -1, 1)
    even = theta * (15 * x - 10 * x**3 + 3 * x**5) / 8
    means = b + theta * (up - down) / 2 + even * (up + down - 2 * b) / 2
    exact = np.average(stats.poisson.sf(n - 1, means), weights=stats.norm.pdf(theta))
    for seed in range(4):
        result = sheltie.significance(model, Toys(ensemble="hybrid", seed=seed, n_toys=n_toys))
        assert abs(result.p - exact) < 4 * result.p_error


def three_bins(*modifiers):
    background = Sample("b", [20, 8, 2], [sheltie.NormSys("k", 1.2, 1 / 1.2), *modifiers])
    samples = [Sample("s", [3, 5, 2], [NormFactor("mu")]), background]
    return Model([Channel("sr", samples, [20, 8, 2])], poi="mu")


def test_an_expected_p_within_its_error_of_zero_has_no_z():
    result = sheltie.significance(three_bins(), Toys(seed=1), mu=20)
    unresolved = np.greater(result.expected_p_error, result.expected_p)
    assert unresolved.any()
    assert [z is None for z in result.expected_z] == unresolved.tolist()
    assert any("has no Z" in note for note in result.notes)


def test_an_expected_cls_that_no_plain_toy_reaches_has_an_error():
    result = sheltie.test(sheltie.blind(three_bins()), Toys(seed=1, n_toys=1000), mu=3)
    assert result.expected[0] == 0
    assert result.expected_error[0] == pytest.approx(1 / 1000 / 0.023, rel=0.1)
