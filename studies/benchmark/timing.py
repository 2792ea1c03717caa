"""Clocks. CPU time counts all threads, so a tool gains nothing here by using more cores."""

import multiprocessing
import os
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


def rate(work: Callable[[int], object], budget: float, first: int = 1) -> float:
    """Items per CPU-second, from the first `work(n)` that takes half of `budget` or more."""
    n = first
    while True:
        start = time.process_time()
        work(n)
        spent = time.process_time() - start
        if spent >= budget / 2:
            return n / spent
        n = max(2 * n, int(n * min(budget / max(spent, 1e-6), 30)))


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


def on_one_core(patience: float, function: Callable[..., Any], *arguments: object) -> Any:
    """`apart`, for another tool. On more cores, its idle threads would double its CPU time."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        return apart(patience, function, *arguments)
    finally:
        os.sched_setaffinity(0, cores)


def _serve(sender: Any, patience: float, function: Callable[..., Any], arguments: tuple) -> None:
    limit = int(patience + START_UP)
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    try:
        sender.send(function(*arguments))
    except Exception as error:
        print(f"    {function.__name__}: {error!r}"[:200], file=sys.stderr)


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
