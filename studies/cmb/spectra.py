"""The CMB spectra of ΛCDM and their slopes, from CAMB."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from published import FULL_ERROR, FULL_MEAN
lazy import camb

MULTIPOLES = np.arange(2, 801)
STEP = 2 * FULL_ERROR  # of the central differences


class Spectra(NamedTuple):
    """The matrix [[TT, TE], [TE, EE]] of Eq. 16, to first order about `FULL_MEAN`."""

    fiducial: np.ndarray  # [multipole, 2, 2]
    slopes: np.ndarray  # [parameter, multipole, 2, 2]

    def at(self, point: np.ndarray) -> np.ndarray:
        return self.fiducial + np.tensordot(point - FULL_MEAN, self.slopes, 1)


def linearised_spectra(cache: Path | None = None) -> Spectra:
    """Thirteen runs of CAMB, unless the file `cache` has their result."""
    if cache and cache.exists():
        with np.load(cache) as saved:
            return Spectra(**saved)
    differences = [_lensed(FULL_MEAN + step) - _lensed(FULL_MEAN - step) for step in np.diag(STEP)]
    spectra = Spectra(_lensed(FULL_MEAN), np.array(differences) / (2 * STEP[:, None, None, None]))
    if cache:
        with cache.open("wb") as file:
            np.savez(file, **spectra._asdict())
    return spectra


def _lensed(point: np.ndarray) -> np.ndarray:
    baryons, dark_matter, angle, depth, log_amplitude, tilt = point
    parameters = camb.set_params(
        ombh2=baryons,
        omch2=dark_matter,
        cosmomc_theta=angle / 100,
        tau=depth,
        As=1e-10 * np.exp(log_amplitude),
        ns=tilt,
        lmax=2000,  # lensing moves power down from well above the last multipole used
        lens_potential_accuracy=1,
    )
    spectra = camb.get_results(parameters).get_lensed_scalar_cls(CMB_unit="muK")
    tt, ee, _, te = spectra[MULTIPOLES].T
    return np.array([[tt, te], [te, ee]]).transpose(2, 0, 1)
