"""Run one job: ``python -m studies.benchmark.rivals JOB.json ANSWER.json``."""

import json
import pkgutil
import resource
import sys
import time
from pathlib import Path

from ..timing import cpu_seconds


def toys(build, mu, budget, fewest=0):
    """Throw toys for about `budget` CPU-seconds, after all building and compiling.

    It takes up to ten times that to fit the `fewest` toys for each hypothesis.
    """
    tool = build()
    tool.prepare(mu)
    totals, n, spent = {}, 1, 0.0

    def is_short():
        return min(totals["signal"], totals["background"]) < fewest

    while spent < 0.7 * budget or (is_short() and spent < 10 * budget):
        start = time.process_time()
        counts = tool.throw(n)
        last = time.process_time() - start
        spent += last
        totals = {key: totals.get(key, 0) + int(count) for key, count in counts.items()}
        n = max(1, int(n * min((budget - spent) / max(last, 1e-6), 10)))
    return {"statistic": float(tool.observed), "seconds": spent, **totals}


def limits(build, lowest_mu):
    tool, found = build(), []
    seconds = cpu_seconds(lambda: found.append(tool.limits(lowest_mu)))
    return {"seconds": seconds, "limits": found[0]}


def loading(build):
    return cpu_seconds(build)


def ranking(build):
    return cpu_seconds(build().ranking)


def main():
    source, answer = map(Path, sys.argv[1:])
    job = json.loads(source.read_text())
    resource.setrlimit(resource.RLIMIT_CPU, (job["patience"], job["patience"]))
    tool = pkgutil.resolve_name(f"{__package__}.{job['tool']}")
    work = {work.__name__: work for work in (toys, limits, loading, ranking)}[job["work"]]
    result = work(lambda: tool(job["workspace"], job["floored"]), **job["options"])
    answer.write_text(json.dumps(result))


if __name__ == "__main__":
    main()
