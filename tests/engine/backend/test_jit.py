import os
import subprocess
import sys

SCRIPT = """
import errno, fcntl, inspect, numba
from sheltie.engine.backend.jit import entry_point, inlined, kernel, spliced

def flock(*_):
    raise OSError(errno.ENOLCK, "No locks available")

fcntl.flock = flock

@inlined
def larger(x):
    return max(x, 1)

@spliced
def doubled(x):
    return 2 * larger(x)

@kernel
def passed_on(x):
    return doubled(x)

@entry_point
def wrapped_round(x):
    return passed_on(x)

print(wrapped_round(2**62), inspect.isfunction(numba.njit(lambda: 0)))
"""


def test_kernels_compile_without_flock_and_leave_a_disabled_jit_to_the_user(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    # Only a compiled integer overflows.
    assert done.stdout.split() == [str(-(2**63)), "True"], done.stderr
