"""Small signal points, and ways to watch and disturb a scan of them."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import sheltie
from sheltie import Channel, Model, NormFactor, NormSys, Point, Sample, Toys

HISTOGRAMS = Path(__file__).parents[1] / "histograms"
TOYS = Toys(seed=7, precision=0.05)
PROGRAM = [sys.executable, "-c", "from sheltie.cli import main; main()"]


def model(signal, background=4.0):
    samples = [
        Sample("signal", [signal, signal / 2], [NormFactor("mu")]),
        Sample("background", [background, 9.0], [NormSys("rate", up=1.2, down=0.85)]),
    ]
    return Model([Channel("sr", samples, data=[3, 10])], poi="mu")


def points(signals=(3, 5, 8, 12), **more):
    return [Point(f"s{s}", {"s": s}, partial(model, float(s), **more)) for s in signals]


def scan(grid=None, method=TOYS, **options):
    return sheltie.scan(points() if grid is None else grid, method, **{"workers": 1, **options})


class Counting:
    """A runner that counts its blocks, and is interrupted after `most` of them."""

    def __init__(self, most=None):
        self.keys, self.most = [], most

    def run(self, experiment, blocks):
        for block in blocks:
            if len(self.keys) == self.most:
                raise KeyboardInterrupt
            self.keys.append((experiment.key, block.key))
            yield experiment.run(block)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def start(*arguments, **options):
    """The command line, in a process group of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*PROGRAM, *map(str, arguments)]
    return subprocess.Popen(command, start_new_session=True, **pipes, **options)


def wait_for(condition, seconds=180):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)
