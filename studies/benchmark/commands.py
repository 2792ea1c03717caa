"""Wall seconds for every command on all cores, on the command line and through the API."""

import json
import sys
import tempfile
from pathlib import Path

import sheltie

from . import models, peers, timing
from .scans import SEARCH

LEAD = 12  # pyhf's limit is stopped after this many times sheltie's time
BIN = Path(sys.executable).parent


def rows(options):
    description, seed = options.models[0] if options.models else str(SEARCH), options.seed
    path, keywords = models.parse(description)
    source = [path, *(f"--{key}={value}" for key, value in keywords.items())]
    model, toys = models.load(description), sheltie.Toys(seed=seed)
    dropped = model.channels[-1].name
    luminosities = {"luminosity": [0.5, 1, 2]}

    def brighter(luminosity):
        return sheltie.scale_luminosity(model, luminosity)

    seeded = [*source, f"--seed={seed}"]
    calls = {
        "limit": (seeded, lambda: sheltie.compare(model, toys)),
        "test": (seeded, lambda: sheltie.test(model, toys)),
        "significance": (seeded, lambda: sheltie.significance(model, toys)),
        "fit": (seeded, lambda: sheltie.fit(model, toys)),
        "shifts": ([*seeded, "--drop", dropped], lambda: sheltie.shifts(model, toys, drop=dropped)),
        "sweep": (
            [*seeded, "--luminosity=0.5,1,2"],
            lambda: sheltie.sweep(brighter, luminosities, toys),
        ),
        "scan": (
            [SEARCH, f"--seed={seed}"],
            lambda: sheltie.scan(sheltie.list_signals(SEARCH), toys),
        ),
        "inspect": (source, lambda: sheltie.summarise(model)),
        "convert": (source, lambda: sheltie.to_workspace(model)),
    }
    for command, (arguments, call) in calls.items():
        call()
        whole = timing.run([BIN / "sheltie", command, *arguments], repeats=2)
        yield {"command": command, "command line": whole.wall, "API": timing.timed(call)[0]}

    if not (pyhf := peers.find(options, peers.RIVALS["pyhf"])):
        return
    limit = sheltie.limit(model, sheltie.Asymptotic())
    own = timing.run([BIN / "sheltie", "limit", *seeded], repeats=3).wall
    if problem := peers.problem_for(model, limit):
        theirs = pyhf.limit_seconds(LEAD * own, problem, limit)
        yield _beside("limit with toys, against pyhf's upper_limit", own, theirs)

    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder) / "small.json"
        small.write_text(json.dumps(sheltie.to_workspace(models.two_bins())))
        for own_words, their_words in (
            (["--help"], ["--help"]),
            (["limit", small, "--method=asymptotic"], ["cls", small]),
        ):
            own = timing.run([BIN / "sheltie", *own_words], repeats=7).wall
            theirs = timing.run([pyhf.python.with_name("pyhf"), *their_words], repeats=7).wall
            yield _beside(f"sheltie {own_words[0]}, against pyhf {their_words[0]}", own, theirs)


def _beside(name, own, theirs):
    ratio = {"times faster": theirs / own} if isinstance(theirs, float) else {}
    return {"command": name, "sheltie": own, "pyhf": theirs, **ratio}
