"""CPU-seconds for the six limits through the API, on a model that is already loaded."""

import functools

import sheltie

from . import models, peers, timing

PATIENCE = 20  # CPU-seconds; a peer is stopped after this, or after `LEAD` times sheltie's time
LEAD = 60


def rows(given, seed):
    for name, model in models.with_given(given, seed):
        asymptotic = functools.partial(sheltie.limit, model, sheltie.Asymptotic())
        limit, own = asymptotic(), timing.cpu_seconds(asymptotic)
        if not (workspace := peers.workspace_for(model, limit)):
            continue
        patience, reference = max(PATIENCE, LEAD * own), [*limit.expected, limit.observed]
        times = {
            peer: timing.on_one_core(patience, peers.limit_seconds, peer, workspace, reference)
            for peer in peers.installed()
        }
        right = [seconds for seconds in times.values() if isinstance(seconds, float)]
        row = {"model": name, "sheltie": own, **times}
        if right:
            row["times faster"] = min(right) / own
        elif "slow" in times.values():
            row["times faster, at least"] = patience / own
        yield row
