"""The top-level file: the chosen measurement, its functions, and the settings of parameters."""

import math
import re
from collections.abc import Iterator, Sequence

from sheltie.formats.files import naming
from sheltie.formats.formulas import Product, parameter, parse_product
from sheltie.formats.histfactory_xml.elements import Element
from sheltie.formats.places import Place
from sheltie.model import Channel, Setting, ShapeFactor, Uniform
from sheltie.model.channels import modifiers_in
from sheltie.model.modifiers import BinErrors
from sheltie.model.names import look_up

LUMI = "Lumi"
DEPENDENT = re.compile(r"([^\s,\[\]]+)\s*(?:\[([^\[\]]*)\])?")
BIN = re.compile(r"(.+?)_bin_(\d{1,9})((?:_\d+)*)")


class Measurement:
    """One <Measurement>. The channels add the settings that they imply to `declared`."""

    def __init__(self, top: Element, name: str | None, notes: list[str]) -> None:
        self._notes = notes
        self._element = element = self._choose(top, name)
        self.lumi = element.number("Lumi", "1")
        self.lumi_error = element.number("LumiRelErr", "0.1")
        if self.lumi <= 0 or self.lumi_error < 0:
            raise element.place.error("Lumi must be positive, and LumiRelErr not negative")
        self.constant_lumi = self._constant_lumi()
        self.declared: dict[str, Setting] = {}
        self._functions: dict[str, Product] = {}
        for function in top.all("Function"):
            self._add_function(function)

        pois = [name for poi in element.all("POI") for name in poi.text.split()]
        self.poi = pois[0] if pois else None
        if len(pois) > 1:
            notes.append(f"Of the parameters of interest the first, '{pois[0]}', is taken.")
        if element.attributes.keys() & {"BinLow", "BinHigh"}:
            notes.append("BinLow and BinHigh have no effect, as in ROOT: all bins are used.")
        if element.all("Asimov"):
            notes.append("The data sets that <Asimov> asks for are not made.")

    def factor(self, element: Element) -> Product:
        """What a <NormFactor> stands for: a function, or else a parameter, which it declares."""
        name = element.word("Name")
        if name in self._functions:
            return self._functions[name]
        low, value, high = (element.number(key) for key in ("Low", "Val", "High"))
        self._declare(Setting(name, init=value, bounds=(low, high)), element.place)
        if element.flag("Const", "False"):
            self._notes.append(
                f"Const on the <NormFactor> '{name}' has no effect, as in ROOT. "
                "To fix it, use <ParamSetting> or --fix."
            )
        return parameter(name)

    def settings(self, channels: Sequence[Channel]) -> list[Setting]:
        """The declared settings, and then the measurement's own."""
        names: set[str] = set()  # of ROOT's parameters: a per-bin modifier has only its bins
        per_bin: set[str] = set()
        for channel in channels:
            for name, modifier in {m.name: m for m in modifiers_in([channel])}.items():
                if isinstance(modifier, BinErrors | ShapeFactor):
                    per_bin.add(name)
                    names.update(f"{name}[{b}]" for b in range(channel.n_bins))
                else:
                    names.add(name)
        own = [*self._param_settings(), *self._constraint_terms()]
        if absent := [s.name for s in own if s.name not in names and s.name != LUMI]:
            hints = [f" Name each bin, as in {name}_bin_0." for name in absent if name in per_bin]
            self._notes.append(
                "The measurement names parameters that the model lacks: "
                f"{', '.join(dict.fromkeys(absent))}. As in ROOT they are passed over."
                + "".join(hints[:1])
            )
        declared = [s for s in self.declared.values() if s.name in names or s.name in per_bin]
        return [*declared, *(setting for setting in own if setting.name in names)]

    def _constant_lumi(self) -> float:
        """The part of Lumi that goes into the yields: without an error, all of its set value."""
        values = [s.init for s in self._param_settings() if s.name == LUMI and s.init is not None]
        if self.lumi_error or not values:
            return self.lumi
        if values[-1] <= 0:
            raise self._element.place.error("the Val of Lumi must be positive")
        return self.lumi * values[-1]

    def _choose(self, top: Element, name: str | None) -> Element:
        measurements: dict[str, Element] = {}
        for element in top.all("Measurement"):
            if measurements.setdefault(element.word("Name"), element) is not element:
                raise element.place.error(
                    f"a second measurement is called '{element.word('Name')}'"
                )
        if not measurements:
            raise top.place.error("there is no <Measurement>")
        if name is None:
            name, *others = measurements
            if others:
                self._notes.append(
                    f"The first measurement, '{name}', is used. Others: {', '.join(others)}."
                )
        with naming(top.place.path):
            return look_up(name, measurements, "measurement")

    def _declare(self, setting: Setting, place: Place) -> None:
        assert setting.bounds is not None and setting.init is not None
        if not setting.bounds[0] <= setting.init <= setting.bounds[1]:
            raise place.error(f"the value of '{setting.name}' is outside its range")
        if self.declared.setdefault(setting.name, setting) != setting:
            self._notes.append(
                f"'{setting.name}' is declared with different values or ranges. "
                "As in ROOT the first counts, with the channels sorted by name."
            )

    def _add_function(self, element: Element) -> None:
        place, dependents = element.place, DEPENDENT.findall(element.word("Dependents"))
        for name, numbers in dependents:
            match [place.number(text, f"'{name}'") for text in numbers.split(",") if numbers]:
                case [] if name in self.declared or name in self._functions:
                    continue
                case [value]:
                    setting = Setting(name, init=value, bounds=(-math.inf, math.inf), fixed=True)
                case [low, high]:
                    setting = Setting(name, init=(low + high) / 2, bounds=(low, high))
                case [value, low, high]:
                    setting = Setting(name, init=value, bounds=(low, high))
                case _:
                    raise place.error(f"expected '{name}[VALUE,MIN,MAX]' in Dependents")
            self._declare(setting, place)
        with naming(place), naming(f"<Function> '{element.word('Name')}'"):
            product = parse_product(element.word("Expression"), [name for name, _ in dependents])
            self._functions[element.word("Name")] = product.substitute(self._functions)

    def _param_settings(self) -> Iterator[Setting]:
        for element in self._element.all("ParamSetting"):
            fixed = element.flag("Const", "False") or None
            value = element.number("Val") if "Val" in element.attributes else None
            for name in element.text.split():
                if per_bin := BIN.fullmatch(name) if name.startswith("gamma_") else None:
                    if per_bin[3]:
                        raise element.place.error(f"'{name}': a bin of a TH2 cannot be set here")
                    name = f"{per_bin[1]}[{per_bin[2]}]"
                # The nominal luminosity is in the yields, so its parameter is a ratio.
                init = value / self.lumi if value is not None and name == LUMI else value
                yield Setting(name, init=init, fixed=fixed)

    def _constraint_terms(self) -> Iterator[Setting]:
        for element in self._element.all("ConstraintTerm"):
            kind = element.word("Type")
            if kind.casefold() not in ("gaussian", "uniform"):
                raise element.place.error(
                    f"<ConstraintTerm> of Type '{kind}' is not supported, only Gaussian or Uniform"
                )
            constraint = Uniform() if kind.casefold() == "uniform" else None
            for name in element.text.split():
                yield Setting(f"alpha_{name}", constraint=constraint)
