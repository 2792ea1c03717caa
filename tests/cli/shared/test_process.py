import os
import pty
import signal
import subprocess
import sys

import pytest
from command_line import counting
from small_inputs import write_json

import sheltie
from sheltie.cli.shared import progress

SHELTIE = [sys.executable, "-m", "sheltie"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

# Like a kernel or LLVM, this call releases the GIL and never looks for signals.
STUCK_WHILE_WRITING = """
import hashlib, sys
from sheltie.atomic import atomic_path
from sheltie.cli.shared.process import stopping_promptly
with stopping_promptly(), atomic_path(sys.argv[1]) as scratch:
    scratch.write_text("half")
    print(flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
"""


@pytest.fixture
def model(tmp_path):
    return write_json(tmp_path / "model.json", counting())


@pytest.fixture
def start():
    """Starts processes that hear Ctrl-C even if the tests do not, and leaves none behind."""
    processes = []

    def started(arguments, **streams):
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        processes.append(subprocess.Popen(arguments, **PIPES | streams))
        signal.signal(signal.SIGINT, previous)
        return processes[-1]

    yield started
    for process in processes:
        process.kill()
        process.wait()


def test_version(start):
    assert start([*SHELTIE, "--version"]).communicate() == (f"sheltie {sheltie.__version__}\n", "")


def test_ctrl_c_stops_compiled_code_and_keeps_the_older_file(tmp_path, start):
    path = tmp_path / "result.txt"
    path.write_text("older")
    process = start([sys.executable, "-c", STUCK_WHILE_WRITING, path])
    process.stdout.readline()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.2)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=20) == ("", "Interrupted.\n")
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "older"


def test_ctrl_c_during_toys_clears_the_progress_bar(tmp_path, model, start):
    screen, terminal = pty.openpty()
    long_run = ["test", model, "--precision", "1e-5", "--plot", tmp_path / "plot.pdf"]
    process = start([*SHELTIE, *long_run], stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    while b" toys" not in shown:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    while b"Interrupted." not in shown:
        shown += os.read(screen, 4096)
    assert process.communicate(timeout=20)[0] == "" and process.returncode == 130
    os.close(screen)
    assert b"\r\x1b[KInterrupted." in shown and b"Traceback" not in shown
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l"), "the cursor stays hidden"
    assert list(tmp_path.iterdir()) == [model]


def test_a_closed_pipe_ends_quietly(model, start):
    reader, writer = os.pipe()
    os.close(reader)
    process = start([*SHELTIE, "inspect", model], stdout=writer)
    os.close(writer)
    assert process.communicate()[1] == "" and process.returncode == 1


def test_a_closed_pipe_does_not_cost_the_table(tmp_path, start):
    model, table = write_json(tmp_path / "model.json", counting()), tmp_path / "limits.csv"
    reader, writer = os.pipe()
    os.close(reader)
    options = ["--luminosity", "1", "--method", "asymptotic", "--table", table]
    process = start([*SHELTIE, "sweep", model, *options], stdout=writer)
    os.close(writer)
    process.communicate()
    assert process.returncode == 1 and len(table.read_text().splitlines()) == 2


def test_a_terminal_without_greek_letters(tmp_path, start):
    path = write_json(tmp_path / "model.json", counting(name="μμ"))
    process = start([*SHELTIE, "inspect", path], env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert r"\u03bc\u03bc" in process.communicate()[0] and process.returncode == 0


def test_a_log_gets_few_plain_lines_of_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "monotonic", iter(range(100)).__next__)
    with progress.progress() as update:
        for second in range(1, 50):
            update(1000 * second, 50_000)
    lines = [f"{s},000 of about 50,000 toys, {s} s\n" for s in (10, 20, 40)]
    assert capsys.readouterr() == ("", "".join(lines))
