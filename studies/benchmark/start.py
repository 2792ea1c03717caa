"""Wall seconds for the first run after installing, which compiles the engine."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

from . import timing
from .commands import BIN
from .scans import SEARCH

COMMAND = [BIN / "sheltie", "limit", SEARCH, "--seed=1"]


def rows(options):
    for n_processes in (1, 8):
        with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(n_processes) as threads:
            row = {"processes": n_processes}
            for which in ("first run", "second run"):
                runs = [
                    threads.submit(timing.run, COMMAND, NUMBA_CACHE_DIR=cache)
                    for _ in range(n_processes)
                ]
                row[which] = max(run.result().wall for run in runs)
            yield row
