"""One toy from each stratum stands for all of them, however they were ranked."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_models import random_model

import sheltie
from sheltie import Toys
from sheltie.inference.toys.strata import LINEAR_WIDTH, Focus, Strata, Threshold, random_signs

FOCUS = Focus(np.zeros(1), (Threshold(0, 0.05, 0.85),))


def chosen(predictor, weights, n, rng):
    strata = Strata(FOCUS, predictor, LINEAR_WIDTH, np.array([weights, weights]), n, rng)
    return strata.of_drawn(weights, random_signs(len(weights), rng))


@given(st.integers(0, 1000), st.integers(2, 400), st.integers(1, 50), st.integers(0, 3))
def test_the_chosen_toys_carry_the_whole_weight(seed, n_drawn, n, decimals):
    rng = np.random.default_rng(seed)
    weights = rng.exponential(size=n_drawn) * (rng.random(n_drawn) < 0.8)
    shares = chosen(rng.normal(size=n_drawn).round(decimals), weights, n, rng)
    assert shares.weights.sum() == pytest.approx(weights.sum())
    assert np.count_nonzero(shares.weights) <= n
    assert np.all(weights[shares.toys[shares.weights > 0]] > 0)


def tail_estimates(correlation):
    """The weight of a tail in 2000 fixed toys, and that of 1000 choices of 100 from them."""
    rng = np.random.default_rng(1)
    values, other = rng.normal(size=(2, 2000))
    weights, in_tail = np.exp(0.5 * rng.normal(size=2000)), values > 1.64
    predictor = correlation * values + np.sqrt(1 - correlation**2) * other
    choices = (chosen(predictor, weights, 100, rng) for _ in range(1000))
    return weights @ in_tail, np.array([own.weights @ in_tail[own.toys] for own in choices])


@pytest.mark.parametrize("correlation", [0.99, 0.7, 0, -0.9])
def test_a_tail_is_unbiased_even_with_a_misleading_predictor(correlation):
    exact, estimates = tail_estimates(correlation)
    assert abs(estimates.mean() - exact) < 4 * estimates.std() / np.sqrt(len(estimates))


def test_a_good_predictor_leaves_a_tenth_of_the_variance_of_plain_toys():
    exact, estimates = tail_estimates(0.99)
    assert np.var(estimates / exact) < 0.1 * (0.95 / 0.05) / 100


@pytest.mark.parametrize("ensemble", ["frequentist", "hybrid"])
@pytest.mark.parametrize("seed", range(3))
def test_stratified_toys_match_plain_ones(seed, ensemble):
    model = random_model(seed)
    mu = sheltie.limit(model, sheltie.Asymptotic()).observed
    stratified, plain = (
        sheltie.test(model, Toys(seed=1, ensemble=ensemble, n_toys=n), mu=mu)
        for n in (None, 20_000)
    )
    assert stratified.n_toys < stratified.n_drawn
    assert plain.n_toys == plain.n_drawn == 40_000
    assert abs(stratified.cls - plain.cls) < 3.5 * np.hypot(stratified.cls_error, plain.cls_error)
