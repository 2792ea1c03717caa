"""pyhf as it comes, through its documented interface with its default settings."""

import logging
import warnings

import numpy as np
import pyhf

from .tool import Tool


class Pyhf(Tool):
    backend = "numpy"

    def __init__(self, workspace, floored, **options):
        logging.getLogger("pyhf").setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", module="pyhf|scipy|jax")
        pyhf.set_backend(self.backend)
        np.random.seed(1)  # noqa: NPY002 (pyhf draws its toys from the global stream)
        parsed = pyhf.Workspace(workspace)
        self.model = parsed.model(clip_sample_data=0 if floored else None, **options)
        self.data = parsed.data(self.model)

    def fit_data(self, mu):
        self.mu = mu
        self.truths = [pyhf.infer.mle.fixed_poi_fit(at, self.data, self.model) for at in (0.0, mu)]
        return self._statistic(self.data)

    def statistics(self, has_signal, n):
        """What its ToyCalculator does, but past any failed fit."""
        toys = self.model.make_pdf(self.truths[has_signal]).sample((n,))
        return [self._statistic(toy) for toy in toys]

    def _statistic(self, data):
        config = self.model.config
        settings = (config.suggested_init(), config.suggested_bounds(), config.suggested_fixed())
        try:
            return float(pyhf.infer.test_statistics.qmu_tilde(self.mu, data, self.model, *settings))
        except pyhf.exceptions.FailedMinimization:
            return np.nan

    def limits(self, lowest_mu):
        observed, expected = pyhf.infer.intervals.upper_limits.upper_limit(self.data, self.model)
        return [*map(float, expected), float(observed)]


class PyhfJax(Pyhf):
    backend = "jax"

    def prepare(self, mu):
        super().prepare(mu)
        self.statistics(False, 1)  # drawing is compiled on first use
