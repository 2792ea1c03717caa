"""Run the studies of Burns and Fisher, and draw their figures. See docs/burns-fisher.md.

A full run saves as it goes, in build/burns_fisher. Run again, it computes only what is missing,
so delete that folder to see the effect of a change to sheltie.
"""

import argparse
import importlib
import tempfile
from pathlib import Path

from bench import Bench

STUDIES = ("case", "rates", "asymmetric", "shapes", "bins", "events")
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; all by default")
    parser.add_argument("--quick", action="store_true", help="run a few rough points; keep nothing")
    parser.add_argument("--output", type=Path, help="put all runs, tables and figures here instead")
    parser.add_argument("--workers", type=int, help="the number of cores; all by default")
    options = parser.parse_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"there is no study {unknown.pop()!r}; choose from {', '.join(STUDIES)}")

    with tempfile.TemporaryDirectory() as scratch:
        folders = [ROOT / "build" / "burns_fisher", HERE / "results", ROOT / "docs" / "figures"]
        if options.output or options.quick:
            folders = [Path(options.output or scratch) / f for f in ("runs", "results", "figures")]
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        # The quick sweeps end before a second process could start.
        bench = Bench(*folders, options.quick, options.workers or (1 if options.quick else None))
        for name in options.studies or STUDIES:
            importlib.import_module(name).run(bench)


if __name__ == "__main__":
    main()
