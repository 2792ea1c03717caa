"""The other tools, each timed through its documented interface with its default settings."""

import contextlib
import importlib.util
import json
import logging
import warnings
from typing import Any

import numpy as np

import sheltie

from . import timing


def workspace_for(model: sheltie.Model, limit: sheltie.Limit) -> dict[str, Any] | None:
    """`model` as a workspace in which μ runs from zero to well beyond `limit`, if it can be one."""
    largest_mu = max(*limit.expected, limit.observed)
    declared = model.parameters[model.index(model.poi)].bounds[1]
    bounds = (0.0, max(declared, 2 * largest_mu))
    try:
        return sheltie.to_workspace(
            model.with_settings([sheltie.Setting(model.poi, bounds=bounds)])
        )
    except sheltie.InputError:
        return None


class Pyhf:
    package = "pyhf"

    def __init__(self, workspace: dict[str, Any], backend: str = "numpy") -> None:
        import pyhf

        logging.getLogger("pyhf").setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", module="pyhf|scipy|jax")
        pyhf.set_backend(backend)
        np.random.seed(1)  # noqa: NPY002 (pyhf draws its toys from the global stream)
        self.pyhf, parsed = pyhf, pyhf.Workspace(workspace)
        self.model = parsed.model()
        self.data = parsed.data(self.model)
        self._points: dict[float, Any] = {}

    def toys(self, mu: float, n: int) -> None:
        """What its ToyCalculator does for `n` toys of each hypothesis, past any failed fit."""
        infer, config = self.pyhf.infer, self.model.config
        settings = (config.suggested_init(), config.suggested_bounds(), config.suggested_fixed())
        for true_mu in (mu, 0.0):
            if true_mu not in self._points:
                self._points[true_mu] = infer.mle.fixed_poi_fit(true_mu, self.data, self.model)
            for toy in self.model.make_pdf(self._points[true_mu]).sample((n,)):
                with contextlib.suppress(self.pyhf.exceptions.FailedMinimization):
                    infer.test_statistics.qmu_tilde(mu, toy, self.model, *settings)

    def warm_up(self, mu: float) -> None:
        self.toys(mu, 1)

    def limits(self, lowest_mu: float) -> list[float]:
        upper_limit = self.pyhf.infer.intervals.upper_limits.upper_limit
        observed, expected = upper_limit(self.data, self.model)
        return [*map(float, expected), float(observed)]


class PyhfJax(Pyhf):
    package = "jax"

    def __init__(self, workspace: dict[str, Any]) -> None:
        super().__init__(workspace, "jax")


class NextStat:
    package = "nextstat"

    def __init__(self, workspace: dict[str, Any]) -> None:
        import nextstat

        nextstat.set_threads(1)
        self.nextstat, self.model = nextstat, nextstat.from_pyhf(json.dumps(workspace))

    def toys(self, mu: float, n: int) -> None:
        self.nextstat.hypotest_toys(mu, self.model, n_toys=n, seed=1)

    def warm_up(self, mu: float) -> None:
        pass

    def limits(self, lowest_mu: float) -> list[float]:
        # From its default of zero, the search refuses to start on some models.
        observed, expected = self.nextstat.upper_limit(self.model, method="root", lo=lowest_mu / 4)
        return [*sorted(expected), observed]


PEERS = {"pyhf NumPy": Pyhf, "pyhf JAX": PyhfJax, "NextStat": NextStat}


def installed() -> list[str]:
    return [name for name, peer in PEERS.items() if importlib.util.find_spec(peer.package)]


def toys_per_second(name: str, workspace: dict[str, Any], mu: float) -> float:
    peer = PEERS[name](workspace)
    peer.warm_up(mu)
    return 2 * timing.rate(lambda n: peer.toys(mu, n), budget=4)


def limit_seconds(name: str, workspace: dict[str, Any], reference: list[float]) -> float | str:
    """The CPU time of the six asymptotic limits, or "wrong". The model is already built."""
    peer, found = PEERS[name](workspace), []
    seconds = timing.cpu_seconds(lambda: found.append(peer.limits(reference[0])))
    return seconds if is_right(found[0], reference) else "wrong"


def loading_seconds(workspace: dict[str, Any]) -> float:
    return timing.cpu_seconds(lambda: Pyhf(workspace))


def ranking_seconds(workspace: dict[str, Any], backend: str) -> float:
    import cabinetry

    peer = Pyhf(workspace, backend)
    return timing.cpu_seconds(lambda: cabinetry.fit.ranking(peer.model, peer.data))


def is_right(limits: list[float], reference: list[float]) -> bool:
    """Whether all six limits are within 1% of the reference."""
    return bool(np.allclose(limits, reference, rtol=0.01))
