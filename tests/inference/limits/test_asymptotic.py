import numpy as np
import pytest
from exact import OnOff, counting, on_off, six, uncertain
from hypothesis import given
from hypothesis import strategies as st
from references import ATLAS, atlas, read_json, with_pyhfs_ranges
from scipy import optimize, special, stats

import sheltie
from sheltie import (
    Asymptotic,
    Channel,
    HistoSys,
    InputError,
    Model,
    NormFactor,
    NormSys,
    Sample,
    Setting,
    Toys,
)

Phi = stats.norm.cdf


def on_off_cls(s, b, tau, n, mu):
    """Cowan, Cranmer, Gross and Vitells, Eqs. 65 and 66, with fits in closed form."""
    exact = OnOff(s, b, tau, n, most=1)
    gamma = exact.gamma(0, n, tau)
    q, a = exact.qtilde(mu, n, tau), np.sqrt(exact.qtilde(mu, gamma * b, gamma * tau))
    root = np.sqrt(q) if q <= a**2 else (q + a**2) / (2 * a)
    return Phi(-root) / Phi(a - root)


@given(
    s=st.floats(1e-3, 1e3),
    b=st.floats(1, 1e5),
    tau=st.floats(5, 1e4),
    pull=st.floats(-1, 3),
    cl=st.sampled_from([0.68, 0.9, 0.95, 0.99]),
)
def test_on_off_limit_solves_the_closed_form(s, b, tau, pull, cl):
    n = round(b + pull * np.sqrt(b))
    limit = sheltie.limit(on_off(s, b, tau, n), Asymptotic(), cl=cl)
    assert on_off_cls(s, b, tau, n, limit.observed) == pytest.approx(1 - cl, rel=2e-4)
    assert sorted(limit.expected) == list(limit.expected)


def test_the_band_solves_its_equation_at_any_quantiles():
    quantiles = np.array([0.025, 0.16, 0.5, 0.84, 0.975])
    mus = np.array(sheltie.limit(counting(2, 9, 9), Asymptotic(), quantiles=quantiles).expected)
    separation = np.sqrt(2 * (2 * mus - 9 * np.log1p(2 * mus / 9)))
    assert separation == pytest.approx(stats.norm.ppf(quantiles) + stats.norm.isf(0.05 * quantiles))


@given(st.floats(1, 1e8), st.floats(3, 300))
def test_a_large_excess_has_a_limit(b, pull):
    n = round(b + pull * np.sqrt(b))
    mu = sheltie.limit(counting(1, b, n), Asymptotic()).observed
    root = np.sqrt(2 * special.kl_div(n, b + mu))
    cls = Phi(-root) / Phi(np.sqrt(2 * special.kl_div(b, b + mu)) - root)
    assert cls == pytest.approx(0.05, rel=1e-3)


def test_a_tiny_signal_has_a_finite_cls():
    result = sheltie.test(on_off(4e-4, 41, (41 / 6) ** 2, 33), Asymptotic())
    assert 1 - result.cls == pytest.approx(7.1e-5, rel=0.01)


def test_a_huge_signal_has_a_cls_of_zero_and_no_nan():
    result = sheltie.test(counting(1e6, 10, 0), Asymptotic())
    assert (result.cls, *result.expected) == (0,) * 6


def test_the_declared_range_of_mu_changes_nothing_but_a_note():
    model = on_off(0.2, 30, 100, 22)
    limits = [
        sheltie.limit(model.with_settings([Setting("mu", bounds=bounds)]), Asymptotic())
        for bounds in ((-50, 1000), (0.5, 10))
    ]
    assert six(limits[0]) == pytest.approx(six(limits[1]), rel=1e-9)
    assert [any("widened" in note for note in limit.notes) for limit in limits] == [False, True]


def test_q_lets_the_best_fit_go_negative():
    result = sheltie.test(counting(5, 50, 40), Asymptotic(statistic="q"))
    assert result.statistic == pytest.approx(2 * (55 - 40 + 40 * np.log(40 / 55)))


def test_a_floored_bin_is_named():
    background = Sample("b", [40, 1.2], [HistoSys("scale", [46, 2.3], [34, 0.1])])
    model = Model(
        [Channel("sr", [Sample("s", [3, 2], [NormFactor("mu")]), background], [24, 0])], poi="mu"
    )
    assert sheltie.test(model, Asymptotic()).cls == pytest.approx(0.023833, rel=1e-4)
    result = sheltie.test(model.with_floor("total"), Asymptotic())
    assert result.cls == pytest.approx(0.076614, rel=1e-4)
    assert any("floored" in note and "'sr', bin 1" in note for note in result.notes)


def test_few_events_bring_a_caution():
    assert "0.35 background events" in sheltie.limit(counting(1, 0.35, 0), Asymptotic()).caution
    assert sheltie.limit(counting(1, 35, 30), Asymptotic()).caution is None


def test_significance_of_a_count():
    result = sheltie.significance(counting(10, 20, 45), Asymptotic(), mu=2)
    assert result.z == pytest.approx(np.sqrt(2 * (45 * np.log(45 / 20) - 25)))
    median = np.sqrt(2 * (40 * np.log(2) - 20))
    assert result.expected_z == pytest.approx(median + np.arange(2, -3, -1))


def test_tevatron_has_a_width_from_each_asimov_set():
    def q(n):
        return 2 * (10 - n * np.log(1.5))

    model, method = counting(10, 20, 23), Asymptotic(statistic="tevatron")
    result = sheltie.test(model, method)
    assert result.statistic == pytest.approx(q(23))
    assert result.clsb == pytest.approx(Phi((q(30) - q(23)) / (2 * np.sqrt(-q(30)))))
    assert result.clb == pytest.approx(Phi((q(20) - q(23)) / (2 * np.sqrt(q(20)))))
    assert sheltie.significance(model, method).p == pytest.approx(1 - result.clb)


@pytest.mark.parametrize(("ensemble", "extra"), [("hybrid", 100), ("frequentist", 0)])
def test_lep_is_gaussian_with_the_moments_of_the_ensemble(ensemble, extra):
    model = uncertain(30, 100, 100, 0.1, "gaussian")
    result = sheltie.test(model, Asymptotic(statistic="lep", ensemble=ensemble))
    theta = 0 if extra else optimize.brentq(lambda x: 10 * (1 - 100 / (130 + 10 * x)) + x, -5, 5)
    mean = 130 + 10 * theta
    assert result.clsb == pytest.approx(Phi((100 - mean) / np.sqrt(mean + extra)), rel=1e-5)


def test_sigma_both_ways():
    result = sheltie.sigma(on_off(10, 50, 100, 50), mu=2)
    assert result.curvature == pytest.approx(np.sqrt(50 + 50**2 / 100) / 10)
    assert result.asimov == pytest.approx(2 / np.sqrt(OnOff(10, 50, 100, 50).qtilde(2, 50, 100)))


def two_regions(n):
    norm = NormFactor("k")
    signal_region = Channel(
        "sr", [Sample("s", [5], [NormFactor("mu")]), Sample("b", [10], [norm])], [n]
    )
    return Model([signal_region, Channel("cr", [Sample("b", [100], [norm])], [130])], poi="mu")


@pytest.mark.parametrize(("channels", "data"), [(None, [10, 100]), (["sr"], [13, 130])])
def test_blinding_leaves_no_trace_of_the_data(channels, data):
    first, second = (sheltie.blind(two_regions(n), channels) for n in (7, 31))
    assert first.data == pytest.approx(data)
    assert first.digest == second.digest
    comparison = sheltie.compare(first, Toys(seed=1))
    assert comparison.toys.observed is comparison.asymptotic.observed is None


def test_an_injected_signal_has_its_expected_significance():
    result = sheltie.significance(sheltie.inject(two_regions(7), 3), Asymptotic(), mu=3)
    assert result.z == pytest.approx(result.expected_z[2], rel=1e-6)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: sheltie.limit(m, Asymptotic(), cl=95), "confidence level"),
        (lambda m: sheltie.limit(m, Asymptotic(statistic="q0")), "no CLs"),
        (lambda m: sheltie.limit(m, Toys(n_toys=100)), "max_toys"),
        (lambda m: sheltie.limit(m, "toys"), "Asymptotic"),
        (lambda m: sheltie.significance(m, Asymptotic(statistic="qtilde")), "q0"),
        (lambda m: sheltie.test(m, Asymptotic(), mu=float("nan")), "mu"),
        (lambda m: sheltie.test(m, Toys(precision=0)), "precision"),
        (lambda m: sheltie.test(m, Toys(ensemble="bayes")), "hybrid"),
        (lambda m: sheltie.limit(counting(0, 3, 3), Asymptotic()), "no signal"),
        (lambda m: sheltie.limit(Model(m.channels), Asymptotic()), "no signal"),
        (lambda m: sheltie.blind(m, "SR"), "did you mean 'sr'"),
    ],
)
def test_bad_questions_are_refused(call, words):
    with pytest.raises(InputError, match=words):
        call(counting(2, 3, 5))


def test_a_signal_that_a_free_background_mimics_has_no_limit():
    model = counting(2, 30, 30, NormFactor("k"))
    model = model.with_settings([Setting("k", bounds=(-np.inf, np.inf))])
    limit = sheltie.limit(model, Asymptotic())
    assert np.isinf(six(limit)).all()
    assert any("mimic" in note for note in limit.notes)


@pytest.mark.parametrize("name", ATLAS)
def test_published_likelihoods(corpus, name):
    model, entry = atlas(corpus, name)
    if name == "atlas-ttbar-ljets":  # without its signal, the fit ends on floors and pyhf's ranges
        unbounded = sheltie.limit(model, Asymptotic())
        assert unbounded.observed == pytest.approx(entry["observed"], rel=1e-3)
        model = with_pyhfs_ranges(model).with_floor("total")
    limit = sheltie.limit(model, Asymptotic())
    assert six(limit) == pytest.approx([*entry["expected"], entry["observed"]], rel=1e-3)


@pytest.mark.parametrize(
    "name", ["atlas-sbottom-A", "atlas-sbottom-B", "simplified-1Lbb", "simplified-compressed"]
)
def test_published_cls_values(corpus, name):
    folder = corpus / name
    for entry in read_json(folder / "expected.json")["results"]:
        if name.startswith("atlas"):
            model = sheltie.load(folder / "BkgOnly.json", patch=folder / entry["patch"])
        else:
            model = sheltie.load(
                folder / "BkgOnly.json", patch=folder / "patchset.json", signal=entry["patch"]
            )
        result = sheltie.test(model, Asymptotic())
        wanted = pytest.approx([entry["CLs_obs"], *entry["CLs_exp"]], rel=1e-3, abs=0)
        assert [result.cls, *result.expected] == wanted, entry["patch"]


def test_pyhfs_validation_results(corpus):
    folder = corpus / "pyhf-validation"
    for entry in read_json(folder / "expected.json")["results"]:
        if entry["calculator"] != "asymptotics":
            continue
        codes = {"normsys": "code1", "histosys": "code0"} if "normsys_interp" in entry else None
        model = sheltie.load(folder / entry["workspace"], interpolation=codes)
        method = Asymptotic(statistic=entry["test_stat"])
        if entry["test_stat"] == "q0":
            result = sheltie.significance(model, method)
            found = [result.p, *result.expected_p]
        else:
            result = sheltie.test(model, method)
            found = [result.cls, *result.expected]
        if entry["workspace"] == "2bin_2channel_coupledhistosys.json":
            # pyhf stops in the higher of two minima; without the lower one the results agree.
            assert result.cls > 1.5 * entry["obs"]
            model = model.with_settings([Setting("coupled_histosys", bounds=(0, 5))])
            result = sheltie.test(model, method)
            found = [result.cls, *result.expected]
        # pyhf holds μ̂ at the file's bound even for q, which matters in this one.
        observed = 0.001400 if entry["workspace"] == "1bin_lumi.json" else entry["obs"]
        assert found == pytest.approx([observed, *entry["exp"]], rel=1e-3, abs=0), entry[
            "workspace"
        ]


@pytest.mark.parametrize(("b", "n"), [(300, 100), (460, 150), (1000, 200)])
def test_the_lep_limit_of_a_deep_deficit_is_the_first_crossing(b, n):
    signal = Sample("s", [b**0.5], [NormFactor("mu"), NormSys("efficiency", 1.15, 1 / 1.15)])
    model = Model([Channel("c", [signal, Sample("b", [b])], [n])], poi="mu")
    method = Asymptotic(statistic="lep", ensemble="hybrid")
    s = sheltie.limit(model, method).observed * b**0.5
    spread = np.log(1.15) ** 2
    mean, variance = s * np.exp(spread / 2), s**2 * np.exp(spread) * np.expm1(spread)
    clsb = special.log_ndtr((n - b - mean) / np.sqrt(b + mean + variance))
    assert np.exp(clsb - special.log_ndtr((n - b) / b**0.5)) == pytest.approx(0.05, rel=0.01)
    assert sheltie.test(model, method, mu=0.5 * s / b**0.5).cls > 0.05
    assert sheltie.test(model, method, mu=1000).cls == 1


def test_the_band_must_be_around_the_median():
    with pytest.raises(InputError, match=r"around 0\.5"):
        sheltie.limit(counting(2, 9, 9), Asymptotic(), quantiles=(0.1, 0.2, 0.3, 0.4, 0.9))
