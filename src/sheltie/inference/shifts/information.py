"""The expected information of some or all bins, as a dense matrix."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from sheltie.engine import Likelihood
from sheltie.errors import ComputationError, InputError
from sheltie.inference.fit.information import Information
from sheltie.model import Array

MAX_PARAMETERS = 4000  # the matrices are dense
LEAST_COUNT = 1e-4  # added to each mean, so that an empty bin's information is finite
FLAT = 1e-11  # an eigenvalue of the information, scaled to a unit diagonal, that counts as zero
UNMEASURED = 1e-8  # a parameter's squared part in the flat directions; rounding leaves less


class BinInformation:
    """The information on the `fitted` parameters at `point`, from any choice of bins."""

    def __init__(self, likelihood: Likelihood, point: Array) -> None:
        information = Information(likelihood, point, LEAST_COUNT)
        self.rows, self.constraints = information.rows, information.penalties[likelihood.fitted]

    def of(self, bins: Array | slice = slice(None)) -> InformationMatrix:
        """The information from `bins` and from all constraints, which every subset shares."""
        rows = self.rows[bins]
        matrix = rows.T @ rows
        matrix[np.diag_indices_from(matrix)] += self.constraints
        return InformationMatrix(matrix)

    @cached_property
    def full(self) -> InformationMatrix:
        return self.of()


class InformationMatrix:
    """An information `matrix`, which may be singular."""

    def __init__(self, matrix: Array) -> None:
        diagonal = np.diag(matrix)
        self.matrix, self.scale = matrix, np.sqrt(np.where(diagonal > 0, diagonal, 1))

    def measured(self) -> Array:
        """Whether each parameter has a finite variance: it is in no flat direction."""
        eigenvalues, eigenvectors = np.linalg.eigh(self._scaled())
        return np.sum(eigenvectors[:, eigenvalues < FLAT] ** 2, axis=1) < UNMEASURED

    def covariance(self, combinations: Array) -> Array:
        """That of the measured `combinations` [combination, parameter], with the rest profiled."""
        whitened, _ = lapack.dtrtrs(self._cholesky, (combinations / self.scale).T, lower=True)
        return whitened.T @ whitened

    @cached_property
    def _cholesky(self) -> Array:
        """With the least ridge that gets past the flat directions, since it acts as a prior."""
        for ridge in (1e-15, 1e-13, FLAT):
            scaled = self._scaled()
            scaled[np.diag_indices_from(scaled)] += ridge
            factor, status = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True, clean=False)
            if not status:
                return factor
        raise ComputationError("the expected information could not be inverted")

    def _scaled(self) -> Array:
        return self.matrix / self.scale / self.scale[:, None]


def check_size(likelihood: Likelihood) -> None:
    """Raise InputError unless there is a parameter to fit, and not too many."""
    if not 0 < len(likelihood.fitted) <= MAX_PARAMETERS:
        raise InputError(
            f"shifts need between 1 and {MAX_PARAMETERS:,} free parameters, and the model has "
            f"{len(likelihood.fitted):,}"
        )
