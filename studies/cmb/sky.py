"""Simulated skies, and fits to them with the likelihood of Eq. 15."""

import numpy as np
from published import FULL_MEAN, NAMES
from spectra import MULTIPOLES, Spectra

from sheltie.nested import Estimate

# The last multipole at which each analysis has polarisation. Both have TT at all of them.
FULL, PARTIAL = 800, 29


def draw_sky(spectra: Spectra, rng: np.random.Generator) -> np.ndarray:
    """The observed spectra [multipole, 2, 2] of 2l + 1 Gaussian modes of T and E at each l."""
    n_modes = 2 * MULTIPOLES + 1
    # Bartlett's decomposition draws the sum over the modes at once.
    root = np.zeros((len(MULTIPOLES), 2, 2))
    root[:, 0, 0] = np.sqrt(rng.chisquare(n_modes))
    root[:, 1, 1] = np.sqrt(rng.chisquare(n_modes - 1))
    root[:, 1, 0] = rng.standard_normal(len(MULTIPOLES))
    root = np.linalg.cholesky(spectra.fiducial) @ root
    return root @ root.mT / n_modes[:, None, None]


def fisher_covariance(spectra: Spectra, last_polarised: int) -> np.ndarray:
    """The inverse of the Fisher matrix at the fiducial point."""
    return np.linalg.inv(_derivatives(spectra, spectra.fiducial, FULL_MEAN, last_polarised)[1])


def best_fit(spectra: Spectra, sky: np.ndarray, last_polarised: int) -> Estimate:
    """The maximum of the likelihood by Fisher scoring, with the covariance there."""
    point = FULL_MEAN
    for _ in range(100):
        gradient, fisher = _derivatives(spectra, sky, point, last_polarised)
        step = np.linalg.solve(fisher, gradient)
        point = point - step
        if step @ gradient < 1e-10:
            return Estimate(point, np.linalg.inv(fisher), NAMES)
    raise RuntimeError("the fit to a sky did not converge")


def _derivatives(
    spectra: Spectra, sky: np.ndarray, point: np.ndarray, last_polarised: int
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient of −ln L = Σ (l + ½) [tr(C⁻¹Ĉ) + ln |C|], and the Fisher matrix."""
    theory = spectra.at(point)
    inverse = np.linalg.inv(theory)
    only_tt = last_polarised < MULTIPOLES
    inverse[only_tt] = np.diag([1, 0]) / theory[only_tt, :1, :1]
    slopes = inverse @ spectra.slopes
    weighted = (slopes.mT * (MULTIPOLES + 0.5)[:, None, None]).reshape(len(point), -1)
    residual = inverse @ (theory - sky)
    return weighted @ residual.ravel(), weighted @ slopes.reshape(len(point), -1).T
