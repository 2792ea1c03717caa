"""Time sheltie beside the other tools that are installed, and print one line for each measure."""

import argparse
import importlib
import json
import logging
import os
from pathlib import Path

from . import peers, timing

SECTIONS = ["toys", "answers", "limits", "commands", "features", "scale", "start", "scans"]


def parse(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m studies.benchmark", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        metavar="FILE[,patch=FILE][,signal=NAME][,mass=M]",
        help="models to time beside the generated ones; the commands are timed on the first",
    )
    parser.add_argument("--only", action="append", choices=SECTIONS, help="run just this section")
    parser.add_argument("--seed", type=int, default=1, help="for the generated models")
    parser.add_argument("--json", type=Path, default=os.devnull, help="also write JSON lines here")
    parser.add_argument(
        "--no-generated", action="store_true", help="compare on the given models alone"
    )
    parser.add_argument(
        "--environments",
        type=Path,
        metavar="FOLDER",
        help=f"holds the other tools' environments: any of {', '.join(peers.ENVIRONMENTS)}; "
        "without it they are looked for in this one",
    )
    parser.add_argument(
        "--rival", action="append", choices=peers.RIVALS, help="time just this other tool"
    )
    parser.add_argument(
        "--budget",
        type=float,
        default=2.0,
        metavar="SECONDS",
        help="CPU time for each rate of toys and each mean over seeds (default 2)",
    )
    parser.add_argument(
        "--patience",
        type=int,
        default=60,
        metavar="SECONDS",
        help="CPU time that a tuned rival gets to compile and to fit the data (default 60); "
        "the others get a sixth",
    )
    parser.add_argument("--avx2", action="store_true", help="also time toys without AVX-512")
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="PYTHON",
        help="that of another installation of sheltie, to compare the answers' times with",
    )
    arguments = parser.parse_args(words)
    if arguments.environments and not arguments.environments.is_dir():
        parser.error(f"{arguments.environments} is not a folder")
    if arguments.baseline and not arguments.baseline.is_file():
        parser.error(f"{arguments.baseline} is not a file")
    if arguments.no_generated and not arguments.models:
        parser.error("--no-generated needs a model")
    if arguments.budget <= 0 or arguments.patience <= 0:
        parser.error("--budget and --patience must be positive")
    return arguments


def main() -> None:
    arguments = parse()
    # The other tools are given the floors that `to_workspace` would warn of.
    logging.getLogger("sheltie").setLevel(logging.ERROR)
    print(f"processor: {timing.processor()}")
    with arguments.json.open("w") as lines:
        for section in arguments.only or SECTIONS:
            print(f"\n{section}", flush=True)
            for row in importlib.import_module(f".{section}", __package__).rows(arguments):
                print("  " + " | ".join(map(_cell, row.items())), flush=True)
                print(json.dumps({"section": section, **row}), file=lines, flush=True)


def _cell(item: tuple[str, object]) -> str:
    key, value = item
    return f"{key}: {value:.3g}" if isinstance(value, float) else f"{key}: {value}"


if __name__ == "__main__":
    main()
