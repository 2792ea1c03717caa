"""Time sheltie beside the other tools that are installed, and print one line for each measure."""

import argparse
import importlib
import json

SECTIONS = ["toys", "limits", "commands", "features", "scale", "start", "scans"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m studies.benchmark", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        metavar="FILE[,patch=FILE][,signal=NAME][,mass=M]",
        help="models to time beside the generated ones; the commands are timed on the first",
    )
    parser.add_argument("--only", action="append", choices=SECTIONS, help="run just this section")
    parser.add_argument("--seed", type=int, default=1, help="for the generated models")
    parser.add_argument("--json", type=argparse.FileType("w"), help="also write JSON lines here")
    arguments = parser.parse_args()
    for section in arguments.only or SECTIONS:
        print(f"\n{section}", flush=True)
        module = importlib.import_module(f".{section}", __package__)
        for row in module.rows(arguments.models, arguments.seed):
            cells = (
                f"{k}: {v:.3g}" if isinstance(v, float) else f"{k}: {v}" for k, v in row.items()
            )
            print("  " + " | ".join(cells), flush=True)
            if arguments.json:
                print(json.dumps({"section": section, **row}), file=arguments.json, flush=True)


if __name__ == "__main__":
    main()
