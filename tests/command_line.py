"""Running the command line inside the test's process, and small models to give it."""

import json
from pathlib import Path

from click.testing import CliRunner
from small_inputs import modifier, sample

from sheltie.cli import group

SEARCH = Path(__file__).parents[1] / "histograms" / "search.yaml"
QUICK = ("--seed", 1, "--workers", 1, "--precision", 0.1)


def run(*arguments, status=0):
    result = CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(*arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return json.loads(run(*arguments, "--json").stdout, parse_constant=refuse)


def counting(signal=7.0, background=32.0, observed=35, *, poi="mu", name="sr", control=None):
    """A workspace of one bin. With `control` events in a second, the background is free."""
    free = [] if control is None else [modifier("normfactor", "norm")]
    samples = [
        sample("signal", [signal], modifier("normfactor", poi)),
        sample("background", [background], *free),
    ]
    channels = {name: (samples, observed)}
    if control is not None:
        channels["cr"] = ([sample("background", [100.0], *free)], control)
    return {
        "channels": [{"name": key, "samples": entry[0]} for key, entry in channels.items()],
        "observations": [{"name": key, "data": [entry[1]]} for key, entry in channels.items()],
        "measurements": [{"name": "fit", "config": {"poi": poi, "parameters": []}}],
        "version": "1.0.0",
    }
