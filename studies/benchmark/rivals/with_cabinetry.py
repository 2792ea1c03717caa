"""cabinetry's ranking of the impacts, on both of pyhf's backends."""

import cabinetry

from .with_pyhf import Pyhf


class Cabinetry(Pyhf):
    def ranking(self):
        cabinetry.fit.ranking(self.model, self.data)


class CabinetryJax(Cabinetry):
    backend = "jax"
