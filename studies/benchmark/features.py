"""CPU-seconds for toy limits, five sigma, Collie's settings, impacts and loading."""

import functools
import importlib.util

from scipy.optimize import brentq

import sheltie

from . import models, peers, timing
from .scans import SEARCH

LEAD = 200  # cabinetry's ranking is stopped after this many times sheltie's time


def rows(given, seed):
    first = given[0] if given else str(SEARCH)
    model, name = models.load(first), models.name_of(first)
    toys = sheltie.Toys(seed=seed, workers=1)

    def z_above_five(mu):
        return sheltie.significance(sheltie.inject(model, mu), sheltie.Asymptotic()).z - 5

    median = sheltie.limit(model, sheltie.Asymptotic()).expected[2]
    discovered = sheltie.inject(model, brentq(z_above_five, median / 2, 10 * median, rtol=1e-3))
    collie = sheltie.Toys(statistic="tevatron", ensemble="hybrid", seed=seed, workers=1)
    for work, call in {
        f"{name}: default toy limit": lambda: sheltie.limit(model, toys),
        f"{name}: p near 5σ, to 5%": lambda: sheltie.significance(discovered, toys),
        "1500 bins: tevatron, hybrid limit": lambda: sheltie.limit(models.spectrum(1500), collie),
    }.items():
        yield {"work": work, "toys": call().n_toys, "sheltie": timing.cpu_seconds(call, 3)}

    loaded = {description: models.load(description) for description in given or [first]}
    workspaces = {
        description: peers.workspace_for(model, sheltie.limit(model, sheltie.Asymptotic()))
        for description, model in loaded.items()
    }
    for description in (d for d in loaded if workspaces[d]):
        own = timing.cpu_seconds(functools.partial(models.load, description))
        theirs = timing.on_one_core(60, peers.loading_seconds, workspaces[description])
        yield {"work": f"{models.name_of(description)}: loading", "sheltie": own, "pyhf": theirs}

    largest = max((d for d in loaded if workspaces[d]), key=lambda d: len(loaded[d].parameters))
    own = timing.cpu_seconds(lambda: sheltie.fit(loaded[largest]), 3)
    row = {"work": f"{models.name_of(largest)}: fit with all impacts", "sheltie": own}
    if importlib.util.find_spec("cabinetry"):
        row["patience"] = patience = LEAD * own
        for backend in ("numpy", "jax"):
            seconds = timing.on_one_core(
                patience, peers.ranking_seconds, workspaces[largest], backend
            )
            row[f"cabinetry on {backend}"] = seconds
    yield row
