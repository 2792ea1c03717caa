"""The other tools from outside: where they are installed, and running one as a subprocess."""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import sheltie

from . import timing

ROOT = Path(__file__).parents[2]


class Problem(NamedTuple):
    workspace: dict[str, Any]
    floored: bool  # whether pyhf needs `clip_sample_data=0`


def problem_for(model: sheltie.Model, limit: sheltie.Limit) -> Problem | None:
    """`model` as a workspace in which μ runs from zero to well beyond `limit`, if it can be one."""
    largest_mu = max(mu for mu in (*limit.expected, limit.observed) if mu is not None)
    declared = model.parameters[model.index(model.poi)].bounds[1]
    bounds = (0.0, max(declared if math.isfinite(declared) else 10.0, 2 * largest_mu))
    try:
        workspace = sheltie.to_workspace(
            model.with_settings([sheltie.Setting(model.poi, bounds=bounds)])
        )
    except sheltie.InputError:
        return None
    samples = [sample for channel in workspace["channels"] for sample in channel["samples"]]
    # pyhf's floor would also cut negative nominal yields.
    is_positive = all(min(sample["data"]) >= 0 for sample in samples)
    return Problem(workspace, is_positive and model.digest != model.with_floor("total").digest)


@dataclass(frozen=True)
class Tool:
    name: str
    environment: str
    packages: tuple[str, ...]
    code: str  # its module and class under `rivals`
    is_untuned: bool = False  # it runs as it comes: it compiles little, and can also set limits
    is_approximate: bool = False  # it cannot express the model exactly
    python: Path = Path(sys.executable)

    def run(self, work: str, patience: float, problem: Problem, **options: object) -> Any:
        """The result of `work`, or "fails", or "slow" after `patience` CPU-seconds."""
        job = problem._asdict() | {"tool": self.code, "work": work, "options": options}
        job["patience"] = math.ceil(patience + timing.START_UP)
        return run_job(self.python, f"{__package__}.rivals", job, self.name)

    def limit_seconds(self, patience: float, problem: Problem, limit: sheltie.Limit) -> float | str:
        """The CPU time of the six asymptotic limits, or "wrong" unless all are within 1%."""
        reference = [*limit.expected, limit.observed]
        found = self.run("limits", patience, problem, lowest_mu=reference[0])
        if isinstance(found, str):
            return found
        return found["seconds"] if np.allclose(found["limits"], reference, rtol=0.01) else "wrong"


RIVALS = {
    tool.name: tool
    for tool in (
        Tool("pyhf", "pyhf", ("pyhf",), "with_pyhf:Pyhf", is_untuned=True),
        Tool("pyhf-jax", "pyhf", ("pyhf", "jax"), "with_pyhf:PyhfJax", is_untuned=True),
        Tool("nextstat", "nextstat", ("nextstat",), "with_nextstat:NextStat", is_untuned=True),
        Tool("optimistix", "pyhf", ("pyhf", "optimistix"), "with_optimistix:Optimistix"),
        Tool("rabbit", "rabbit", ("rabbit",), "with_rabbit:Rabbit", is_approximate=True),
        Tool("roofit", "roofit", ("ROOT",), "with_roofit:RooFit"),
    )
}
CABINETRY = (
    Tool("cabinetry", "pyhf", ("cabinetry",), "with_cabinetry:Cabinetry"),
    Tool("cabinetry-jax", "pyhf", ("cabinetry", "jax"), "with_cabinetry:CabinetryJax"),
)
ENVIRONMENTS = tuple(dict.fromkeys(tool.environment for tool in RIVALS.values()))


def find(options: argparse.Namespace, tool: Tool) -> Tool | None:
    """`tool` with the Python that has it, if it is installed."""
    if options.environments:
        python = options.environments.absolute() / tool.environment / "bin" / "python"
        tool = replace(tool, python=python)
    check = "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
    command = [tool.python, "-I", "-c", check, *tool.packages]
    return tool if tool.python.exists() and not subprocess.run(command).returncode else None


def installed(options: argparse.Namespace) -> list[Tool]:
    """The rivals that are asked for, or else all that are installed."""
    found = {name: find(options, RIVALS[name]) for name in options.rival or RIVALS}
    if missing := [name for name, tool in found.items() if not tool]:
        if options.rival:
            sys.exit(f"not installed: {', '.join(missing)}")
        print(f"  not installed: {', '.join(missing)}")
    return [tool for tool in found.values() if tool]


def run_job(python: Path, module: str, job: object, name: str, own_path: bool = False) -> Any:
    """Give `job` to `module` in another Python. Gives its answer, or "fails", or "slow".

    It gets one core: on more, its idle threads would add to its CPU time. It gets our PYTHONPATH
    only with `own_path`.
    """
    environment = {k: v for k, v in os.environ.items() if own_path or k != "PYTHONPATH"}
    # ROOT looks for its compiler on the PATH.
    environment["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    core = min(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        source, answer = Path(folder, "job.json"), Path(folder, "answer.json")
        source.write_text(json.dumps(job))
        command = ["taskset", "-c", str(core), python, "-m", module, source, answer]
        done = subprocess.run(
            command, cwd=ROOT, env=environment, capture_output=True, text=True, errors="replace"
        )
        if answer.exists():
            return json.loads(answer.read_text())
    if done.returncode == -signal.SIGKILL:
        return "slow"
    print(f"    {name}: {done.stderr.strip().rpartition('\n')[2]}"[:200], file=sys.stderr)
    return "fails"
