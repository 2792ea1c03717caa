"""Toys per CPU-second: q̃ at the observed asymptotic limit, half of the toys with a signal."""

import os

import sheltie

from . import models, peers, timing

# What Numba may use on a processor with AVX2 and nothing newer.
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}


def toys_per_second(model: sheltie.Model, mu: float) -> float:
    def throw(n: int) -> None:
        sheltie.test(model, sheltie.Toys(n_toys=n, seed=1, workers=1), mu=mu)

    throw(2000)
    return 2 * timing.rate(throw, budget=4, first=100)


def without_avx512(model: sheltie.Model, mu: float) -> float:
    os.environ.update(AVX2)
    try:
        return timing.apart(600, toys_per_second, model, mu)
    finally:
        for name in AVX2:
            del os.environ[name]


def rows(given, seed):
    for name, model in models.with_given(given, seed):
        limit = sheltie.limit(model, sheltie.Asymptotic())
        mu, own = limit.observed, toys_per_second(model, limit.observed)
        row = {"model": name, "bins": model.n_bins, "parameters": len(model.parameters)}
        row |= {"sheltie": own, "with AVX2": without_avx512(model, mu)}
        if workspace := peers.workspace_for(model, limit):
            rates = {
                peer: timing.on_one_core(30, peers.toys_per_second, peer, workspace, mu)
                for peer in peers.installed()
            }
            timed = [rate for rate in rates.values() if isinstance(rate, float)]
            row |= rates | ({"times faster": own / max(timed)} if timed else {})
        yield row
