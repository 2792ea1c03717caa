"""Clocks. CPU time counts all threads, so a tool gains nothing here by using more cores.

The other tools' environments import this too, so it keeps to the syntax of Python 3.11.
"""

import multiprocessing
import os
import platform
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

START_UP = 10  # CPU-seconds that a process gets for its imports and for building the model


class Usage(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The wall seconds that `work` takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def cpu_seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The median CPU time of `work`, repeated for about `budget` seconds."""
    times: list[float] = []
    while sum(times) < budget and len(times) < 25:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return sorted(times)[(len(times) - 1) // 2]


def apart(patience: float, function: Callable[..., Any], *arguments: object) -> Any:
    """Call `function` in a fresh process. Gives "fails", or "slow" after `patience` CPU-seconds."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(sender, patience, function, arguments))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        return "slow" if process.exitcode == -signal.SIGKILL else "fails"
    finally:
        process.join()


def _serve(sender: Any, patience: float, function: Callable[..., Any], arguments: tuple) -> None:
    limit = int(patience + START_UP)
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    try:
        sender.send(function(*arguments))
    except Exception as error:
        print(f"    {function.__name__}: {error!r}"[:200], file=sys.stderr)


def processor() -> str:
    """Its name, its family and model numbers, and its widest vector instructions."""
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    fields = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    flags = fields.get("flags", "").split()
    vectors = [name for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in flags]
    numbers = [f"{key} {fields[key]}" for key in ("cpu family", "model") if key in fields]
    return ", ".join([fields.get("model name", platform.machine()), *numbers, *vectors[:1]])


def peak_memory() -> float:
    """That of this process in MB. Unlike getrusage, it does not inherit the parent's."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM"))


def run(command: Sequence[object], repeats: int = 1, **environment: str) -> Usage:
    """What a whole process uses: the quickest of `repeats` runs."""
    usages = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
        )
        _, status, used = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{' '.join(map(str, command))} failed")
        wall = time.perf_counter() - start
        usages.append(Usage(wall, used.ru_utime + used.ru_stime))
    return min(usages)
