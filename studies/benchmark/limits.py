"""CPU-seconds for the six limits through the API, on a model that is already loaded."""

import functools

import sheltie

from . import models, peers, timing

PATIENCE = 20  # CPU-seconds; a peer is stopped after this, or after `LEAD` times sheltie's time
LEAD = 60


def rows(options):
    rivals = [rival for rival in peers.installed(options) if rival.is_untuned]
    for name, model in models.chosen(options):
        asymptotic = functools.partial(sheltie.limit, model, sheltie.Asymptotic())
        limit, own = asymptotic(), timing.cpu_seconds(asymptotic)
        if not (problem := peers.problem_for(model, limit)):
            continue
        patience = max(PATIENCE, LEAD * own)
        times = {rival.name: rival.limit_seconds(patience, problem, limit) for rival in rivals}
        right = [seconds for seconds in times.values() if isinstance(seconds, float)]
        row = {"model": name, "sheltie": own, **times}
        if right:
            row["times faster"] = min(right) / own
        elif "slow" in times.values():
            row["times faster, at least"] = patience / own
        yield row
