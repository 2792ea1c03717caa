import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).parents[2] / "studies" / "cmb" / "run.py"
TABLE_2_WIDTHS = [0.00030, 0.00254, 0.00115, 0.00175, 0.00337, 0.00875]


def study_tables(*options):
    """Each table that the study prints, as rows of cells without the header."""
    environment = {
        **os.environ,
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONUTF8": "1",
    }
    command = [sys.executable, SCRIPT, *map(str, options)]
    text = subprocess.check_output(command, env=environment, encoding="utf-8", timeout=300)
    tables = [block.splitlines()[2:] for block in text.strip().split("\n\n")]
    return [[row.strip("| ").split(" | ") for row in table] for table in tables]


def test_the_widths_of_table_2_within_five_percent():
    pytest.importorskip("camb")
    rows = study_tables("--skies", 3)[1]
    assert [float(row[1]) for row in rows] == pytest.approx(TABLE_2_WIDTHS, rel=0.05)


def test_skies_follow_equations_13_and_14_for_any_spectra(tmp_path):
    rng, n_skies = np.random.default_rng(1), 200
    slopes = rng.standard_normal((6, 799, 2, 2))
    fiducial = np.tile([[2, 0.7], [0.7, 1]], (799, 1, 1))
    np.savez(tmp_path / "spectra.npz", fiducial=fiducial, slopes=slopes + slopes.mT)
    tables = study_tables("--skies", n_skies, "--cache", tmp_path / "spectra.npz")
    for row in tables[1]:
        assert float(row[4]) == pytest.approx(float(row[1]), rel=4 / (2 * n_skies) ** 0.5)
    assert tables[3][0][0] == "exact fits" and float(tables[3][0][3]) > 0.01
