"""The parameters that a set of cards declares. They are shared between the cards by name."""

import math
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

from sheltie.formats.datacard.card import POI, Card, Nuisance, Param, RateParam
from sheltie.formats.files import naming
from sheltie.formats.formulas import Product
from sheltie.formats.places import Place
from sheltie.model import Gaussian, NormFactor, Poisson, Setting, Uniform
from sheltie.model.names import suggest
from sheltie.model.resolve import LEAST_FACTOR, UNBOUNDED

FAMILIES = frozendict({"shape": "lnN", "shape?": "lnN"})  # kinds that may share a parameter


class Declarations:
    """The `settings` of all parameters, and the `formulas` in terms of those parameters."""

    def __init__(self, cards: Sequence[Card]) -> None:
        self.settings = {POI: Setting(POI, init=1.0)}
        self.formulas: dict[str, Product] = {}
        self.notes: list[str] = []
        self._cards = cards
        self._first: dict[str, tuple[str, Place]] = {}
        for nuisance in (line for card in cards for line in card.nuisances):
            self._add_nuisance(nuisance)
        for rate_param in (line for card in cards for line in _in_combines_order(card)):
            self._add_rate_param(rate_param)
        for param in (line for card in cards for line in card.params):
            self._add_param(param)
        self._expand_formulas()

    def initial_value(self, factor: NormFactor) -> float:
        """What `factor` multiplies a yield by before any fit."""
        return float(self.settings[factor.name].init or 0.0) ** factor.power

    def groups(self, used: Collection[str]) -> dict[str, list[str]]:
        """For each label, those of its members that are among the `used` parameters."""
        groups: dict[str, dict[str, None]] = {}
        for card in self._cards:
            for label, members in card.groups.items():
                for name, place in members.items():
                    if name not in self.settings:
                        hint = suggest(name, self.settings)
                        raise place.error(f"the member '{name}' is not a parameter{hint}")
                groups.setdefault(label, {}).update(dict.fromkeys(members))
        return {label: [name for name in names if name in used] for label, names in groups.items()}

    def _declare(self, name: str, kind: str, place: Place) -> Place:
        """Where `name` first stood, having checked that it was the same `kind` of thing."""
        first_kind, first = self._first.setdefault(name, (kind, place))
        if FAMILIES.get(kind, kind) != FAMILIES.get(first_kind, first_kind):
            raise place.error(f"'{name}' is a {kind} here, but a {first_kind} in {first}")
        return first

    def _add_nuisance(self, line: Nuisance) -> None:
        name, count = line.name, line.count
        first = self._declare(name, line.kind, line.place)
        if line.kind == "gmN":
            bounds = (LEAST_FACTOR, math.inf)
            setting = Setting(name, init=count + 1, bounds=bounds, constraint=Poisson(count, 1.0))
            if self.settings.setdefault(name, setting) != setting:
                raise line.place.error(f"the gmN '{name}' has another N in {first}")
        elif line.kind == "lnU":
            self.settings[name] = Setting(name, bounds=(-1.0, 1.0), constraint=Uniform())
        else:
            self.settings[name] = Setting(name)

    def _add_rate_param(self, line: RateParam) -> None:
        name = line.name
        if isinstance(line.value, Product):
            first = self._declare(name, "formula", line.place)
            if self.formulas.setdefault(name, line.value) != line.value:
                raise line.place.error(f"'{name}' has another formula in {first}")
            return
        first = self._declare(name, "rateParam", line.place)
        setting = Setting(name, init=line.value, bounds=line.bounds)
        if self.settings.setdefault(name, setting) != setting:
            self.notes.append(
                f"The rateParam '{name}' is declared with different values or ranges. "
                f"As in Combine the one in {first} counts."
            )

    def _add_param(self, line: Param) -> None:
        name = line.name
        if self._first.setdefault(name, ("rateParam", line.place))[0] != "rateParam":
            kind, first = self._first[name]
            raise line.place.error(f"a param on the {kind} of {first} is not supported")
        constraint = Gaussian(line.mean, line.sigma)
        if name in self.settings and self.settings[name].constraint not in (None, constraint):
            raise line.place.error(f"'{name}' already has a param line with other values")
        earlier = self.settings[name].bounds if name in self.settings else None
        low, high = earlier if earlier and line.bounds == UNBOUNDED else line.bounds
        init = min(max(line.mean, low), high)
        self.settings[name] = Setting(name, init=init, bounds=(low, high), constraint=constraint)

    def _expand_formulas(self) -> None:
        graph = {name: formula.powers for name, formula in self.formulas.items()}
        try:
            order = [name for name in TopologicalSorter(graph).static_order() if name in graph]
        except CycleError as error:
            name = error.args[1][0]
            raise self._first[name][1].error(f"the formula of '{name}' depends on itself") from None
        for name in order:
            place = self._first[name][1]
            for argument in graph[name].keys() - {POI}:
                if argument not in self._first:
                    hint = suggest(argument, self._first)
                    raise place.error(f"the argument '{argument}' is not declared{hint}")
                if (kind := self._first[argument][0]) not in ("rateParam", "formula", "gmN"):
                    raise place.error(f"a formula of the {kind} '{argument}' is not supported")
            with naming(place):
                self.formulas[name] = self.formulas[name].substitute(self.formulas)
            for argument, power in self.formulas[name].powers.items():
                if power < 0 and (argument == POI or not self.settings[argument].init):
                    raise place.error(f"the formula divides by '{argument}', which can be 0")


def _in_combines_order(card: Card) -> list[RateParam]:
    """Combine goes through the (channel, process) pairs as any rateParam first named them."""
    pairs = dict.fromkeys(pair for line in card.rate_params for pair in line.pairs)
    ranks = {pair: rank for rank, pair in enumerate(pairs)}
    return sorted(card.rate_params, key=lambda line: min(ranks[pair] for pair in line.pairs))
