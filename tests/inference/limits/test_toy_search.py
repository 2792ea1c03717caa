import numpy as np
import pytest
from exact import OnOff, counting, counting_limits, on_off, six, six_errors, uncertain
from reference_configs import write_config
from references import atlas, read_json

import sheltie
from sheltie import Channel, Model, NormFactor, Sample, Toys


def assert_within_errors(limit, exact, slack=0.002):
    assert np.all(np.abs(six(limit) - exact) <= 4 * six_errors(limit) + slack * exact)


@pytest.mark.parametrize(
    ("s", "b", "n"),
    [
        (1, 0, 0),
        (1, 0, 2),
        (1, 0.35, 0),
        (2, 3, 5),
        (4, 21, 6),
        (10, 400, 220),
        (1, 1e4, 9000),
        (1e-3, 5, 30),
        (1e6, 1e6, 1e6),
    ],
)
@pytest.mark.parametrize("statistic", ["qtilde", "tevatron", "lep"])
def test_counting_limits_match_enumeration(s, b, n, statistic):
    limit = sheltie.limit(counting(s, b, n), Toys(statistic=statistic, seed=1))
    assert_within_errors(limit, counting_limits(s, b, n))
    assert np.all(six_errors(limit) / six(limit) <= [0.02, 0.02, 0.01, 0.02, 0.02, 0.01])
    assert limit.n_failed == 0


@pytest.mark.parametrize(("s", "b", "tau", "n"), [(3, 2, 4, 1), (1, 0.5, 1, 0), (5, 8, 16, 11)])
def test_on_off_limits_match_enumeration(s, b, tau, n):
    limit = sheltie.limit(on_off(s, b, tau, n), Toys(seed=2))
    exact = OnOff(s, b, tau, n).limits(limit.expected[0] / 1.3, limit.expected[4] * 1.3)
    assert_within_errors(limit, exact)


@pytest.mark.parametrize(
    ("s", "b", "n", "size", "kind", "statistic"),
    [
        (5, 20, 18, 0.2, "gaussian", "lep"),
        (5, 20, 18, 0.3, "lognormal", "qtilde"),
        (50, 625, 600, 0.2, "gaussian", "tevatron"),  # five times the statistical error
        (50, 400, 410, 0.25, "lognormal", "tevatron"),
        (200, 1e5, 1e5, 0.1, "gaussian", "lep"),  # thirty times
    ],
)
def test_hybrid_limits_match_quadrature(s, b, n, size, kind, statistic):
    method = Toys(statistic=statistic, ensemble="hybrid", seed=3)
    limit = sheltie.limit(uncertain(s, b, n, size, kind), method)
    assert_within_errors(limit, counting_limits(s, b, n, size, kind))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (counting(2, 3, 5), {}),
        (on_off(20, 150, 300, 145), {}),
        (uncertain(50, 400, 410, 0.25, "lognormal"), {"ensemble": "hybrid", "statistic": "lep"}),
    ],
    ids=["counting", "on-off", "hybrid"],
)
def test_errors_match_the_spread_over_100_seeds(model, options):
    precision = 0.02 if options else 0.01
    limits = [
        sheltie.limit(model, Toys(seed=seed, workers=1, precision=precision, **options))
        for seed in range(100)
    ]
    spread = np.std([six(limit) for limit in limits], axis=0, ddof=1)
    quoted = np.sqrt(np.mean([six_errors(limit) ** 2 for limit in limits], axis=0))
    assert spread / quoted == pytest.approx(1, abs=0.25)


def test_workers_do_not_change_the_result():
    model = uncertain(5, 20, 18, 0.2, "lognormal")
    one, three = (sheltie.limit(model, Toys(seed=4, workers=n)) for n in (1, 3))
    assert one == three
    assert sheltie.limit(model, Toys(seed=5)).observed != one.observed


def test_a_fresh_seed_is_reported_and_repeats_the_result():
    first = sheltie.limit(counting(2, 3, 5), Toys())
    assert sheltie.limit(counting(2, 3, 5), Toys(seed=first.seed)) == first


def test_max_toys_stops_the_run_and_says_so():
    limit = sheltie.limit(counting(2, 3, 5), Toys(seed=1, precision=1e-4, max_toys=5000))
    assert 4000 < limit.n_toys <= 5000
    assert any("not the 0.0001 wanted" in note for note in limit.notes)


def test_a_deficit_beyond_reach_is_an_error_and_no_number():
    with pytest.raises(sheltie.ComputationError, match="cannot resolve CLb"):
        sheltie.limit(counting(1, 1e4, 5000), Toys(seed=1))


def test_errors_stay_honest_with_very_few_toys():
    exact = counting_limits(1, 100, 1000)[5]
    limits = [sheltie.limit(counting(1, 100, 1000), Toys(seed=k, max_toys=200)) for k in range(10)]
    assert all(abs(limit.observed - exact) < 4 * limit.observed_error for limit in limits)


def test_a_statistic_far_from_zero_keeps_its_resolution():
    """With a pulled nuisance, `lep` lies thousands of its widths from zero. It orders by count."""
    model = uncertain(1e4, 1e8, 1.1e8, 0.1, "gaussian")
    result = sheltie.test(model, Toys(statistic="lep", seed=1, n_toys=4000))
    assert np.count_nonzero(result.distributions.background) > 20


def test_a_signal_bin_without_background():
    samples = [Sample("s", [0, 2], [NormFactor("mu")]), Sample("b", [50, 0])]
    limit = sheltie.limit(Model([Channel("sr", samples, [47, 0])], poi="mu"), Toys(seed=1))
    assert_within_errors(limit, np.full(6, np.log(20) / 2))


def test_no_events_and_little_background_disagree():
    comparison = sheltie.compare(counting(1, 0.35, 0), Toys(seed=1))
    assert comparison.asymptotic.observed == pytest.approx(2.15704, rel=1e-5)
    assert comparison.verdict == "disagree"
    assert "too strong" in comparison.advice


def test_many_events_agree():
    assert sheltie.compare(counting(100, 1e4, 1e4), Toys(seed=1)).verdict == "agree"


def test_an_undecided_verdict_gets_more_toys_unless_a_precision_is_given():
    model = counting(4, 21, 6)  # the ratio is 0.953
    asked, default = (sheltie.compare(model, Toys(seed=1, precision=p)) for p in (0.01, None))
    assert asked.verdict == "undecided"
    assert asked.toys.n_toys < default.toys.n_toys <= 10 * asked.toys.n_toys


def test_sbottom_matches_plain_toys(corpus):
    model, entry = atlas(corpus, "atlas-sbottom-A", "toys")
    comparison = sheltie.compare(model, Toys(seed=1, precision=0.005))
    reference = np.array([*entry["expected"], entry["observed"]])
    relative = np.full(6, entry["relative_error_band_edges"])
    relative[[2, 5]] = entry["relative_error"]
    errors = np.hypot(relative * reference, six_errors(comparison.toys))
    assert np.all(np.abs(six(comparison.toys) - reference) < 3 * errors)
    assert comparison.verdict == "disagree"


@pytest.mark.parametrize(
    ("mode", "statistic", "tolerance"),
    [("CLfast", "lep", 0.01), ("CLsyst", "lep", 0.05), ("CLfit2", "tevatron", 0.10)],
)
def test_collies_own_results(corpus, tmp_path, mode, statistic, tolerance):
    reference = read_json(corpus / "references.json")["collie"][mode]
    model = sheltie.load(write_config("collie-microboone", corpus, tmp_path))
    model = model.stat_only() if mode == "CLfast" else model
    options = {"statistic": statistic, "ensemble": "hybrid"}
    observed = sheltie.test(model, sheltie.Asymptotic(**options)).statistic
    assert observed == pytest.approx(reference["llr_observed"], abs=1e-4)
    limit = sheltie.limit(model, Toys(seed=1, precision=0.004, **options), cl=0.9)
    assert limit.observed == pytest.approx(reference["limit_observed"], rel=tolerance)
    assert limit.expected[2] == pytest.approx(reference["limit_median"], rel=tolerance)
    assert limit.n_failed <= 1e-4 * limit.n_toys


def test_a_measurement_whose_null_fit_leaps_is_refused_at_once(corpus):
    model, _ = atlas(corpus, "atlas-ttbar-ljets")
    with pytest.raises(sheltie.ComputationError, match="leaps between distant minima"):
        sheltie.limit(model, Toys(seed=1))


@pytest.mark.parametrize("seed", range(3))
def test_the_cls_curve_falls_smoothly_along_the_exact_one(seed):
    curve = sheltie.limit(counting(1, 0.35, 0), Toys(seed=seed)).curve
    assert np.all(np.diff(curve.observed) < 0)
    assert curve.observed == pytest.approx(np.exp(-np.array(curve.mu)), rel=0.1)


def test_a_measurement_with_very_many_events_needs_few_toys_when_blinded(corpus):
    """Rough fits rank its toys worse than the linear predictor does."""
    model = sheltie.blind(atlas(corpus, "atlas-ttbar-ljets")[0])
    comparison = sheltie.compare(model, Toys(seed=1, precision=0.01, max_toys=5000))
    assert comparison.toys.expected == pytest.approx(comparison.asymptotic.expected, rel=0.05)
    assert np.all(np.divide(comparison.toys.expected_error, comparison.toys.expected) <= 0.02)
