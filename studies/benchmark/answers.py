"""CPU-seconds to the default precision through the API, against another installation of sheltie.

Each installation runs this module as a subprocess on one core, so it keeps to the public API.
"""

import json
import signal
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, mean

import sheltie

from . import models, peers, toys

MAX_SEEDS = 8
RATE = "plain toys per second"


class Slow(BaseException):
    """An answer has used up its CPU time. Like an interrupt, it passes sheltie's handlers."""


@contextmanager
def at_most(cpu_seconds: float):
    def stop(*_):
        raise Slow

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def measure(job: dict) -> dict:
    """The mean CPU time and toy count of one answer over seeds, or why there is none."""
    source, mu = job["source"], job["mu"]
    generated = models.generated(job["seed"])
    model = generated[source] if source in generated else models.load(source)
    calls = {
        "limit": lambda method: sheltie.limit(model, method),
        "blinded limit": lambda method: sheltie.limit(sheltie.blind(model), method),
        "test": lambda method: sheltie.test(model, method, mu=mu),
        "significance": lambda method: sheltie.significance(model, method),
    }
    # The engine is compiled or loaded, and the modules are imported, before the clock runs.
    for verb in (sheltie.limit, sheltie.test, sheltie.significance):
        verb(models.two_bins(), sheltie.Toys(seed=1, workers=1, precision=0.2))
    results = {RATE: toys.toys_per_second(model, mu, job["budget"])} if job["rate"] else {}
    for answer in job["answers"]:
        seconds, counts = [], []
        try:
            while sum(seconds) < job["budget"] and len(seconds) < MAX_SEEDS:
                method = sheltie.Toys(seed=job["seed"] + len(seconds), workers=1)
                start = time.process_time()
                with at_most(job["patience"]):
                    counts.append(calls[answer](method).n_toys)
                seconds.append(time.process_time() - start)
        except Slow:
            results[answer] = f"over {job['patience']} s"
        except (sheltie.InputError, sheltie.ComputationError) as error:
            results[answer] = f"refused: {error}"[:80]
        else:
            results[answer] = {
                "s": mean(seconds),
                "toys": round(mean(counts)),
                "seeds": len(counts),
            }
    return results


def _measured(options, job: dict) -> dict[str, dict]:
    """By installation, what `measure` gives there."""
    pythons = {"sheltie": Path(sys.executable)}
    if options.baseline:
        pythons["baseline"] = options.baseline.absolute()
    results = {}
    for name, python in pythons.items():
        found = peers.run_job(python, __name__, job, name, own_path=name == "sheltie")
        keys = [*job["answers"], *[RATE] * job["rate"]]
        results[name] = dict.fromkeys(keys, found) if isinstance(found, str) else found
    return results


def _row(answer: str, results: dict[str, dict]) -> dict:
    row = {}
    for name, found in results.items():
        if isinstance(result := found[answer], dict):
            row[name] = result["s"]
            row |= {f"{name}'s {key}": result[key] for key in ("toys", "seeds")}
        else:
            row[name] = result
    if all(isinstance(row.get(name), float) for name in ("sheltie", "baseline")):
        row["times faster"] = (row["baseline"] / row["sheltie"]) ** (-1 if answer == RATE else 1)
    return row


def rows(options):
    sources = [] if options.no_generated else list(models.generated(options.seed))
    sources += map(models.absolute, options.models)
    ratios = defaultdict(list)
    for source, (name, model) in zip(sources, models.chosen(options), strict=True):
        mu = sheltie.limit(model, sheltie.Asymptotic()).observed
        job = {"source": source, "mu": mu, "seed": options.seed, "budget": options.budget}
        job["patience"] = 2 * options.patience
        answers = ["limit", "test", "significance"]
        results = _measured(options, job | {"answers": answers, "rate": True})
        table = {answer: _row(answer, results) for answer in [*answers, RATE]}
        if any(isinstance(found["limit"], str) for found in results.values()):
            blinded = _measured(options, job | {"answers": ["blinded limit"], "rate": False})
            table["blinded limit"] = _row("blinded limit", blinded)
        for answer, row in table.items():
            yield {"model": name, "answer": answer, **row}
            if "times faster" in row:
                ratios[answer.removeprefix("blinded ")].append(row["times faster"])
    for answer, values in ratios.items():
        yield {
            "answer": answer,
            "models": len(values),
            "times faster, geometric mean": geometric_mean(values),
            "least": min(values),
        }


if __name__ == "__main__":
    source, answer = map(Path, sys.argv[1:])
    answer.write_text(json.dumps(measure(json.loads(source.read_text()))))
