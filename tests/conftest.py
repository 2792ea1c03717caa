import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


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
