"""The parameters that toys draw from their priors, as functions of standard normal numbers."""

from functools import cached_property

import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri
lazy from scipy.stats import qmc

from sheltie.model import Array, Gaussian, Model, Poisson, Uniform

UNREACHED = 8.0  # standard deviations; a bound farther out than this never cuts a draw
QUADRATURE_POINTS = 4096
_NORMAL, _CUT, _GAMMA, _FLAT = range(4)


class Priors:
    """Hybrid toys draw every constrained parameter, and frequentist ones only those smeared.

    A Gaussian constraint is its own prior. If the parameter is a factor, which shows in a lower
    bound of zero or more, it is cut off at its bounds. A Poisson constraint with count m gives
    Gamma(m + 1)/τ, and a flat prior spans the bounds.
    """

    def __init__(self, model: Model, is_hybrid: bool) -> None:
        indices = [
            index
            for index, p in enumerate(model.parameters)
            if p.constraint is not None and not p.fixed and (is_hybrid or p.smeared)
        ]
        self.indices = np.array(indices, int)
        rows = []
        for p in (model.parameters[index] for index in indices):
            (low, high), is_factor = p.bounds, p.bounds[0] >= 0
            match p.constraint:
                case Gaussian(centre, sigma) if is_factor and centre - low < UNREACHED * sigma:
                    reach = ndtr((np.array(p.bounds) - centre) / sigma)
                    rows.append((_CUT, centre, sigma, reach[0], reach[1] - reach[0]))
                case Gaussian(centre, sigma):
                    rows.append((_NORMAL, centre, sigma, 0, 0))
                case Poisson(count, tau):
                    rows.append((_GAMMA, 0, 1 / tau, count + 1, 0))
                case Uniform():
                    rows.append((_FLAT, low, high - low, 0, 0))
        self._kind, self._offset, self._scale, self._a, self._b = np.reshape(rows, (-1, 5)).T

    def __len__(self) -> int:
        return len(self.indices)

    def values(self, normals: Array) -> Array:
        """The parameters' values [..., drawn parameter] at the quantiles Φ(`normals`)."""
        standard = np.array(normals)
        for kind in set(self._kind.tolist()) - {_NORMAL}:
            which = self._kind == kind
            a, b = self._a[which], self._b[which]
            quantile = np.clip(ndtr(normals[..., which]), 1e-300, 1 - 1e-16)
            if kind == _CUT:
                standard[..., which] = ndtri(np.minimum(a + b * quantile, 1 - 1e-16))
            else:
                standard[..., which] = gammaincinv(a, quantile) if kind == _GAMMA else quantile
        return self._offset + self._scale * standard

    @cached_property
    def quadrature(self) -> Array:
        """Values [batch, point, drawn parameter] that cover the priors evenly: a Sobol net."""
        if not len(self):
            return np.zeros((1, 1, 0))
        cells = qmc.Sobol(len(self), seed=0).random(QUADRATURE_POINTS) * QUADRATURE_POINTS
        normals = ndtri((np.floor(cells) + 0.5) / QUADRATURE_POINTS)
        return self.values(normals / normals.std(axis=0)).reshape(-1, 256, len(self))
