"""CPU-seconds for toy limits, five sigma, Collie's settings, impacts and loading."""

import functools

from scipy.optimize import brentq

import sheltie

from . import models, peers, timing
from .scans import SEARCH

LEAD = 200  # cabinetry's ranking is stopped after this many times sheltie's time


def rows(options):
    given, seed = options.models, options.seed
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
    problems = {
        description: peers.problem_for(model, sheltie.limit(model, sheltie.Asymptotic()))
        for description, model in loaded.items()
    }
    pyhf = peers.find(options, peers.RIVALS["pyhf"])
    for description in (d for d in loaded if problems[d]):
        own = timing.cpu_seconds(functools.partial(models.load, description))
        theirs = pyhf.run("loading", 60, problems[description]) if pyhf else "not installed"
        yield {"work": f"{models.name_of(description)}: loading", "sheltie": own, "pyhf": theirs}

    largest = max((d for d in loaded if problems[d]), key=lambda d: len(loaded[d].parameters))
    own = timing.cpu_seconds(lambda: sheltie.fit(loaded[largest]), 3)
    row = {"work": f"{models.name_of(largest)}: fit with all impacts", "sheltie": own}
    for tool in peers.CABINETRY:
        if cabinetry := peers.find(options, tool):
            row["patience"] = patience = LEAD * own
            row[tool.name] = cabinetry.run("ranking", patience, problems[largest])
    yield row
