import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import sheltie

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# A shell ignores Ctrl-C in background jobs, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def compiled_engine():
    """Compile first, so that no test finds the notice about it in a command's output."""
    signal_sample = sheltie.Sample("s", [1], [sheltie.NormFactor("mu")])
    channel = sheltie.Channel("c", [signal_sample, sheltie.Sample("b", [5])], [5])
    sheltie.test(sheltie.Model([channel], poi="mu"), sheltie.Toys(n_toys=100, seed=1, workers=1))


@pytest.fixture(scope="session")
def reference_data():
    """The folder of published models and reference results, which is not part of the project."""
    folder = os.environ.get("SHELTIE_REFERENCE_DATA")
    if not folder:
        pytest.skip("SHELTIE_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def corpus(reference_data):
    return reference_data / "corpus"
