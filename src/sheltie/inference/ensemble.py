"""How toys are drawn, and the density of each under any hypothesis."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from sheltie.engine import Likelihood
from sheltie.engine.sampling import draw_data
from sheltie.inference.priors import Priors
from sheltie.model import Array, Gaussian

type EnsembleName = Literal["frequentist", "hybrid"]

IMPOSSIBLE = 1e-200  # stands for a mean of zero under a logarithm


class Source(NamedTuple):
    """A distribution of toys: the hypothesis at `point`, perhaps pushed towards a tail.

    `tilt` multiplies the density by exp(tilt · data), and `shift` moves the standard normal
    numbers behind the parameters that are drawn.
    """

    point: Array  # [parameter]
    tilt: Array | None = None  # [column]
    shift: Array | None = None  # [drawn parameter]


class Draws(NamedTuple):
    """Toy data sets, and what lies hidden behind each."""

    data: Array  # [toy, column]
    normals: Array  # [toy, drawn parameter]
    values: Array  # [toy, drawn parameter]

    @classmethod
    def joined(cls, parts: Sequence[Draws]) -> Draws:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Ensemble:
    """``frequentist`` toys draw counts and auxiliary data; ``hybrid`` ones nuisances and counts."""

    def __init__(self, likelihood: Likelihood, name: EnsembleName) -> None:
        model = likelihood.model
        self.name, self.is_hybrid = name, name == "hybrid"
        self.priors = Priors(model, self.is_hybrid)
        is_smeared = any(model.parameters[p].smeared for p in self.priors.indices)
        self.likelihood = Likelihood(model, keep_fixed=True) if is_smeared else likelihood
        # The columns of a data set that fluctuate come first.
        self.n_random = likelihood.n_bins if self.is_hybrid else len(likelihood.observed)
        self._drawn: Array | slice = self.priors.indices
        # A slice is much quicker than a list of indices.
        if len(self.priors) and np.all(np.diff(self.priors.indices) == 1):
            self._drawn = slice(self.priors.indices[0], self.priors.indices[-1] + 1)
        drawn = [model.parameters[p] for p in self.priors.indices]
        self._central_values = [
            p.constraint.centre if isinstance(p.constraint, Gaussian) else p.init for p in drawn
        ]

    def truths(self, conditional_fits: Array) -> Array:
        """The points at which toys are thrown, from the fits to data at their μ."""
        points = np.array(conditional_fits)
        if self.is_hybrid:
            points[..., self.priors.indices] = self._central_values
        return points

    def asimov(self, point: Array) -> Array:
        """The data set without fluctuations of the hypothesis at `point`."""
        data = self.likelihood.expected(point)
        data[..., self.n_random :] = self.likelihood.observed[self.n_random :]
        return data

    def distances(self, truth: Array, points: Array) -> Array:
        """How many standard deviations lie between the toys of `truth` and those of `points`."""
        deviance = self.likelihood.deviance(self.asimov(truth), np.vstack([truth, points]))
        return np.sqrt(np.maximum(deviance[1:] - deviance[0], 0))

    def points(self, point: Array, values: Array) -> Array:
        """`point` with the drawn parameters at each row of `values`."""
        points = np.empty((*values.shape[:-1], len(point)))
        points[:] = point
        points[..., self._drawn] = values
        return points

    def means(self, source: Source, values: Array | None = None) -> Array:
        """The mean data set of `source`: at its centre, or for each row of drawn `values`."""
        if values is None and source.shift is not None:
            values = self.priors.values(source.shift)
        means = self.asimov(source.point if values is None else self.points(source.point, values))
        return self._tilted(means, source.tilt)

    def _tilted(self, means: Array, tilt: Array | None) -> Array:
        if tilt is None:
            return means
        is_count, width = self.likelihood.is_count, self.likelihood.width
        return means * np.exp(np.where(is_count, tilt, 0)) + np.where(is_count, 0, tilt * width**2)

    def draw(self, source: Source, n: int, rng: np.random.Generator) -> Draws:
        """`n` toys from `source`."""
        likelihood = self.likelihood
        normals = rng.standard_normal((n, len(self.priors)))
        if not len(self.priors):
            return Draws(draw_data(likelihood, self.means(source), n, rng), normals, normals)
        if source.shift is not None:
            normals += source.shift
        values = self.priors.values(normals)
        data = self.means(source, values)
        data[:, : self.n_random] = draw_data(likelihood, data[:, : self.n_random], n, rng)
        return Draws(data, normals, values)

    def log_densities(self, sources: Sequence[Source], toys: Draws) -> Array:
        """ln p(toy | source) as [source, toy], up to a term that is the same for all sources.

        Where parameters are drawn, it is the joint density of those and the data.
        """
        if not len(self.priors):
            return self._log_densities_of_data(sources, toys.data)
        likelihood = self.likelihood
        is_count, width = likelihood.is_count, likelihood.width
        untilted: dict[bytes, Array] = {}
        densities = []
        for point, tilt, shift in sources:
            if point.tobytes() not in untilted:
                untilted[point.tobytes()] = self._log_density_given_draws(point, toys)
            density = untilted[point.tobytes()]
            if tilt is not None and shift is not None:
                means = self.means(Source(point), toys.values)
                growth = np.where(is_count, np.expm1(np.where(is_count, tilt, 0)), tilt)
                density = (
                    density
                    + np.einsum("tc,c->t", toys.data, tilt)
                    - np.einsum("tc,c->t", means, growth)
                    - np.sum((tilt * width)[~is_count] ** 2) / 2
                    + np.einsum("tp,p->t", toys.normals - shift / 2, shift)
                )
            densities.append(density)
        return np.array(densities)

    def _log_density_given_draws(self, point: Array, toys: Draws) -> Array:
        likelihood, n_bins = self.likelihood, self.likelihood.n_bins
        points = self.points(point, toys.values)
        density = -likelihood.deviance(toys.data, points) / 2
        if not self.asimov(point)[:n_bins].all():
            # The deviance makes an event in an empty bin unlikely, where it is impossible.
            is_empty = self.asimov(points)[:, :n_bins] == 0
            density += np.log(IMPOSSIBLE) * (is_empty & (toys.data[:, :n_bins] > 0)).any(axis=1)
        return density

    def _log_densities_of_data(self, sources: Sequence[Source], data: Array) -> Array:
        """With fixed means, ln p is linear in the data."""
        likelihood = self.likelihood
        is_count, variance = likelihood.is_count, likelihood.width**2
        # Measured from the observed data, so that large counts lose nothing to rounding.
        origin = np.where(is_count, np.maximum(likelihood.observed, 1), likelihood.observed)
        untilted = self.asimov(np.array([source.point for source in sources]))
        means = np.array([self._tilted(m, s.tilt) for m, s in zip(untilted, sources, strict=True)])
        excess = means - origin
        slope = excess / variance
        slope[:, is_count] = np.log(np.maximum(means[:, is_count], IMPOSSIBLE) / origin[is_count])
        at_origin = np.where(is_count, origin * slope - excess, -excess * slope / 2).sum(axis=1)
        return slope @ (data - origin).T + at_origin[:, None]
