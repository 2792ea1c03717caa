"""Models on which a default floor, range or start would give a wrong number."""

import json
import math

import numpy as np
import pytest
from exact import counting
from references import atlas
from scipy import optimize, special, stats

import sheltie
from sheltie import Asymptotic, Channel, HistoSys, Model, NormFactor, NormSys, Sample, Setting, Toys


def poisson_deviance(n, mean):
    return 2 * (mean - n + special.xlogy(n, n / mean))


def two_regions(factor):
    """A control region that wants the background's free `factor` far from 1."""
    signal = Sample("s", [10.0], [NormFactor("mu")])
    sr = Channel("sr", [signal, Sample("b", [2.0], [NormFactor("k")])], [2 * factor + 8])
    cr = Channel("cr", [Sample("b", [10.0], [NormFactor("k")])], [10 * factor])
    return Model([sr, cr], poi="mu")


def test_a_free_factor_has_no_default_upper_end():
    n, m = 58, 250
    k = (n + m) / 12
    z = math.sqrt(poisson_deviance(n, 2 * k) + poisson_deviance(m, 10 * k))
    result = sheltie.significance(two_regions(25), Asymptotic())
    assert result.z == pytest.approx(z, rel=1e-6)
    assert not result.notes


def test_a_nuisance_may_go_beyond_five_sigma():
    model = counting(1, 10_000, 11_600, NormSys("a", 1.02, 1 / 1.02))
    lowest = optimize.minimize_scalar(lambda t: poisson_deviance(11_600, 1e4 * 1.02**t) + t**2)
    assert lowest.x > 5
    assert sheltie.significance(model, Asymptotic()).z == pytest.approx(lowest.fun**0.5, rel=1e-6)


@pytest.mark.parametrize("verb", [sheltie.limit, sheltie.test, sheltie.significance, sheltie.fit])
def test_a_stated_range_holds_and_is_named_where_it_binds(verb):
    model = two_regions(25).with_settings([Setting("k", bounds=(0, 10))])
    notes = verb(model, Asymptotic()).notes
    assert any("range binds for 'k'" in note for note in notes)


def vanishing_signal():
    """A pull of −3 takes the signal away, so that q never tops 9."""
    signal = Sample("s", [10.0], [NormFactor("mu"), HistoSys("e", [40 / 3], [20 / 3])])
    return Model([Channel("sr", [signal, Sample("b", [100.0])], [100])], poi="mu")


def test_one_edge_without_a_limit_leaves_the_others():
    def separation(mu):
        def deviance(theta):
            return poisson_deviance(100, 100 + 10 * mu * (1 + theta / 3)) + theta**2

        return optimize.minimize_scalar(deviance, bounds=(-3, 0)).fun ** 0.5

    def limit_at(k):
        needed = k - stats.norm.ppf(0.05 * stats.norm.cdf(k))
        return optimize.brentq(lambda mu: separation(mu) - needed, 0.1, 100)

    both = sheltie.compare(vanishing_signal(), Toys(seed=1, precision=0.02))
    wanted = [*map(limit_at, (-2, -1, 0, 1)), math.inf]
    assert both.asymptotic.expected == pytest.approx(wanted, rel=1e-4)
    assert both.toys.expected[2] == pytest.approx(wanted[2], rel=0.1)
    assert both.toys.expected[4] == math.inf
    content = json.loads(both.to_json())
    assert content["toys"]["expected"][4] is content["asymptotic"]["expected"][4] is None


@pytest.mark.parametrize("statistic", ["q0", "tevatron", "lep"])
def test_signal_without_background_gives_p_zero_where_it_has_an_event(statistic):
    samples = [Sample("s", [1.5, 3.0], [NormFactor("mu")]), Sample("b", [0.0, 4.0])]
    model = Model([Channel("sr", samples, [0, 5])], poi="mu")
    # The first bin has an event with the probability 0.78, so at three of the five quantiles.
    formula = sheltie.significance(model, Asymptotic(statistic=statistic))
    assert formula.expected_p == (0, 0, 0, None, None)
    assert formula.expected_z == (None,) * 5

    toys = sheltie.significance(model, Toys(statistic=statistic, seed=1))
    assert toys.expected_p[:3] == toys.expected_p_error[:3] == (0, 0, 0)
    # The fourth is where the other bin's tail holds the rest of Φ(1).
    rest = (stats.norm.cdf(1) - stats.poisson.sf(0, 1.5)) * math.exp(1.5)
    count = stats.poisson.isf(rest, 7)
    assert toys.expected_p[3] == pytest.approx(
        stats.poisson.sf(count - 1, 4), abs=4 * toys.expected_p_error[3]
    )


def two_valleys(data):
    """Both variations lower the first bin, and they move the second in opposite ways."""
    background = Sample("b", [100.0, 400.0], [HistoSys("a", [70, 410], [70, 390])])
    signal = Sample("s", [15.0, 0.0], [NormFactor("mu")])
    return Model([Channel("sr", [signal, background], data)], poi="mu")


def brute_force_qtilde(model, data):
    """q̃ at μ = 1 for `data` [toy, column], from a grid in θ on which μ̂ has a closed form."""
    theta = np.linspace(-4, 4, 801)
    first, second = np.transpose([sheltie.yields(model, {"a": t})["sr"]["b"] for t in theta]).clip(
        1e-9
    )
    n, m, centre = data.T[..., None]
    rest = poisson_deviance(m, second) + (theta - centre) ** 2
    free = poisson_deviance(n, np.maximum(n, first)) + rest
    mu_hat = (n[:, 0] - first[free.argmin(axis=1)]) / 15
    q = (poisson_deviance(n, first + 15) + rest).min(axis=1) - free.min(axis=1)
    return np.where(mu_hat > 1, 0, q)


def test_toys_find_rival_minima_as_the_data_do():
    model, n_toys, rng = two_valleys([78, 404]), 20_000, np.random.default_rng(1)
    result = sheltie.test(model, Toys(seed=1, n_toys=n_toys))
    q = brute_force_qtilde(model, np.array([[78.0, 404, 0]]))[0]
    assert result.statistic == pytest.approx(q, abs=1e-3)
    for mu, tail in ((1, result.clsb), (0, result.clb)):
        values = sheltie.fit(model, mu=mu).values
        means = sum(sheltie.yields(model, values)["sr"].values())
        toys = np.column_stack(
            [rng.poisson(means, (n_toys, 2)), rng.normal(values["a"], 1, n_toys)]
        )
        wanted = np.mean(brute_force_qtilde(model, toys) >= q - 1e-4)
        assert tail == pytest.approx(wanted, abs=4 * math.sqrt(2 * wanted * (1 - wanted) / n_toys))


def test_a_second_minimum_is_mentioned_only_if_it_matters():
    def is_mentioned(up):
        background = Sample("b", [100.0], [HistoSys("a", [125], [125])])
        signal = Sample("s", [20.0], [NormFactor("mu"), NormSys("a", up, 1 / up)])
        control = Channel("cr", [Sample("b", [400.0], [HistoSys("a", [500], [500])])], [480])
        model = Model([Channel("sr", [signal, background], [118]), control], poi="mu")
        return any("second minimum" in n for n in sheltie.limit(model, Asymptotic()).notes)

    assert is_mentioned(1.05)
    assert not is_mentioned(1.002)


def test_morphs_cannot_cancel_the_signal_in_toys(corpus):
    model = sheltie.load(corpus / "atlas-3L-eRJR" / "SRlow_discovery.json")
    limit = sheltie.limit(model, Toys(seed=1))
    assert (limit.observed, limit.expected[2]) == pytest.approx((20.8, 17.7), rel=0.03)
    assert limit.expected[4] == pytest.approx(33.3, rel=0.05)


def test_priors_that_multiply_to_absurd_yields_are_refused(corpus):
    with pytest.raises(sheltie.ComputationError, match="use the frequentist ensemble"):
        sheltie.test(atlas(corpus, "atlas-compressed")[0], Toys(seed=1, ensemble="hybrid"))
