"""pyhf's likelihood under `jax.jit` and `jax.vmap`, minimised by optimistix's BFGS.

One compiled function does every fit. It steps along the axes of the Fisher information at its
start, so that BFGS begins with nearly the right Hessian. optimistix has no bounds: μ is a square,
and the other parameters are clipped, with a penalty that leads back into their ranges.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
import optimistix

from .tool import lowest, qtilde
from .with_pyhf import PyhfJax

BATCH_CELLS = 10_000  # parameters × samples × bins in a batch; beyond that, batching gains nothing
TOLERANCE = 0.05  # on the last step, in standard deviations
MAX_STEPS = 200


class Optimistix(PyhfJax):
    def __init__(self, workspace, floored):
        # A bin at zero would have no gradient.
        super().__init__(workspace, floored, clip_bin_data=1e-10)
        config = self.model.config
        self.poi, self.is_free = config.poi_index, ~np.array(config.suggested_fixed())
        self.low, self.high = np.transpose(config.suggested_bounds())
        self.sigmas = np.zeros(config.nmaindata)
        for constraint in map(config.param_set, config.auxdata_order):
            widths = np.multiply(constraint.width(), constraint.pdf_type == "normal")
            self.sigmas = np.append(self.sigmas, widths)
        cells = config.npars * len(config.samples) * config.nmaindata
        self.batch = int(np.clip(BATCH_CELLS // cells, 1, 256))
        self.expected = jax.jit(self.model.expected_data)
        self.fit = jax.jit(jax.vmap(self._fit, in_axes=(0, None, None)))

    def _fit(self, data, start, axes):
        def parameters(steps):
            values = start.at[self.poi].power(0.5) + axes @ steps
            return values.at[self.poi].power(2)

        def cost(steps, _):
            values = parameters(steps)
            inside = jnp.clip(values, self.low, self.high)
            nll = -self.model.logpdf(inside, data)[0]
            return nll + jnp.sum((values - inside) ** 2), (nll, inside)

        solver = optimistix.BFGS(rtol=0, atol=TOLERANCE)
        solution = optimistix.minimise(
            cost, solver, jnp.zeros(len(start)), has_aux=True, max_steps=MAX_STEPS, throw=False
        )
        return *solution.aux, solution.result == optimistix.RESULTS.successful

    def _start(self, values, is_mu_free):
        """`values`, and the axes along which the likelihood has unit curvature there."""
        is_free = self.is_free.copy()
        is_free[self.poi] = is_mu_free
        means = np.asarray(self.expected(values))
        shifted = [self.expected(values + step) for step in 1e-6 * np.eye(len(values))]
        slopes = (np.array(shifted) - means) / 1e-6
        slopes[self.poi] *= 2 * np.sqrt(values[self.poi])
        variances = np.where(self.sigmas > 0, self.sigmas**2, means + 1e-3)
        slopes = slopes[is_free] / np.sqrt(variances)
        curvatures, directions = np.linalg.eigh(slopes @ slopes.T)
        axes = np.zeros((len(values), len(values)))
        axes[np.ix_(is_free, is_free)] = directions / np.sqrt(np.maximum(curvatures, 1e-2))
        return jnp.asarray(values), jnp.asarray(axes)

    def _fit_to_data(self, values, mu, is_mu_free=False):
        values, data = np.array(values), np.tile(self.data, (self.batch, 1))
        values[self.poi] = mu
        for _ in range(3):
            nll, found, _ = self.fit(data, *self._start(values, is_mu_free))
            values = np.array(found[0])
        return nll[0], values

    def fit_data(self, mu):
        self.mu = mu
        _, background = self._fit_to_data(self.model.config.suggested_init(), 0.0)
        conditional, signal = self._fit_to_data(self.model.config.suggested_init(), mu)
        self.means = [np.asarray(self.expected(values)) for values in (background, signal)]
        background[self.poi] = mu / 4  # at zero, a square has no slope
        self.free_starts = [self._start(values, True) for values in (background, signal)]
        fits = (self._fit_to_data(start, start[self.poi], True) for start in (background, signal))
        free, best = lowest(fits)
        self.conditional_start = self._start(signal, False)
        return qtilde(mu, best[self.poi], conditional, free)

    def statistics(self, has_signal, n):
        toys = self.draw(
            self.means[has_signal], self.sigmas, self.batch * math.ceil(n / self.batch)
        )
        free, best_mu = self._fit_toys(toys, self.free_starts[has_signal])
        conditional, is_needed = free.copy(), np.isfinite(free) & (best_mu <= self.mu)
        conditional[is_needed] = self._fit_toys(toys[is_needed], self.conditional_start)[0]
        return qtilde(self.mu, best_mu, conditional, free)

    def _fit_toys(self, toys, start):
        """The least −ln L of each toy, or NaN, and its μ."""
        found = np.empty((2, len(toys)))
        for first in range(0, len(toys), self.batch):
            batch = np.arange(first, first + self.batch) % len(toys)
            nll, values, is_good = map(np.asarray, self.fit(toys[batch], *start))
            found[:, batch] = np.where(is_good, nll, np.nan), values[:, self.poi]
        return found
