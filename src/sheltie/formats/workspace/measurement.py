"""A workspace's measurement: its parameter of interest and the settings of its parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sheltie.errors import InputError
from sheltie.formats.files import naming
from sheltie.formats.json_input import (
    as_list,
    as_number,
    as_object,
    as_text,
    label,
    wrong_type,
)
from sheltie.model import Channel, Gaussian, Model, Poisson, Setting
from sheltie.model.names import check_unique, look_up
from sheltie.model.parameters import Constraint

LISTS = ("inits", "bounds", "auxdata", "sigmas", "factors")
POI_RANGE = (0.0, 10.0)  # pyhf's default. It caps nothing here, but a result beyond it gets a note.
PER_BIN = ("staterror", "shapesys", "shapefactor")
# For each type of modifier, the keys that change its constraint, and the fields that they set.
CONSTRAINT_FIELDS: frozendict[str, dict[str, str]] = frozendict(
    normfactor={},
    shapefactor={},
    normsys={"auxdata": "centre"},
    histosys={"auxdata": "centre"},
    lumi={"auxdata": "centre", "sigmas": "sigma"},
    staterror={"auxdata": "centre", "sigmas": "sigma"},
    shapesys={"auxdata": "count", "factors": "tau"},
)


@dataclass(frozen=True, slots=True)
class Measurement:
    """A checked measurement. `entries` holds each parameter's settings under pyhf's keys."""

    name: str
    poi: str
    entries: dict[str, dict[str, Any]]
    notes: tuple[str, ...] = ()

    def lumi_uncertainty(self) -> float:
        """The width of the constraint on ``lumi``, which has no default settings."""
        entry = self.entries.get("lumi", {})
        if missing := [
            key for key in ("auxdata", "sigmas", "inits", "bounds") if not entry.get(key)
        ]:
            raise InputError(
                f"measurement {self.name!r} lacks the settings {', '.join(missing)} for 'lumi'"
            )
        return float(entry["sigmas"][0])

    def model(
        self, channels: Sequence[Channel], kinds: Mapping[str, str], poi: str | None
    ) -> Model:
        """The model of `channels`, whose modifiers have the types `kinds`, with these settings."""
        notes = list(self.notes)
        if poi is None and self.poi in kinds:
            poi = self.poi
        elif poi is None and self.poi:
            notes.append(
                f"No sample has the parameter of interest '{self.poi}': there is no signal."
            )
        expected = {*kinds, self.poi, "lumi"}
        if idle := [name for name in self.entries if name not in expected]:
            notes.append(
                f"Settings for parameters that no sample has are unused: {', '.join(idle)}."
            )

        used = [name for name in self.entries if name in kinds]
        settings = [
            setting
            for name in used
            if kinds[name] not in PER_BIN
            for setting in self._settings(name, kinds[name], {name: Gaussian(0.0, 1.0)})
        ]
        if poi is not None and kinds.get(poi) == "normfactor":
            settings.insert(0, Setting(poi, bounds=POI_RANGE))
        model = Model(channels, poi=poi, settings=settings, notes=notes)

        # The number of per-bin parameters and their default constraints come from the model.
        groups: dict[str, dict[str, Constraint | None]] = {
            name: {} for name in used if kinds[name] in PER_BIN
        }
        for parameter in model.parameters:
            if parameter.group in groups:
                groups[parameter.group][parameter.name] = parameter.constraint
        per_bin = [s for name in groups for s in self._settings(name, kinds[name], groups[name])]
        return model.with_settings(per_bin) if per_bin else model

    def _settings(
        self, name: str, kind: str, defaults: Mapping[str, Constraint | None]
    ) -> Iterator[Setting]:
        entry, fields = self.entries[name], CONSTRAINT_FIELDS[kind]
        lists = {key: entry[key] for key in LISTS if key in entry}
        place = f"measurement {self.name!r}: parameter {name!r}"
        for key, values in lists.items():
            if key not in ("inits", "bounds", *fields):
                raise InputError(f"{place}: a {kind} has no {key!r}")
            if len(values) != len(defaults):
                raise InputError(f"{place}: {key!r} has {len(values)} entries, not {len(defaults)}")
        for index, (member, default) in enumerate(defaults.items()):
            given = {key: values[index] for key, values in lists.items()}
            changes = {field: given[key] for key, field in fields.items() if key in given}
            is_changed = changes and isinstance(default, Gaussian | Poisson)
            yield Setting(
                member,
                init=given.get("inits"),
                bounds=given.get("bounds"),
                constraint=replace(default, **changes) if default and is_changed else None,
                fixed=entry.get("fixed"),
            )


def choose_measurement(specs: Any, name: str | None) -> Measurement:
    """Check all measurements, and return the one called `name`, or else the first."""
    measurements = []
    for index, spec in enumerate(as_list(specs, "'measurements'")):
        with naming(label("measurement", spec, index)):
            measurements.append(_measurement(spec))
    names = [measurement.name for measurement in measurements]
    check_unique(names, "there are two measurements")
    if not names:
        raise InputError("'measurements' is empty")
    if name is not None:
        return look_up(name, dict(zip(names, measurements, strict=True)), "measurement")
    if len(names) == 1:
        return measurements[0]
    note = f"Of the measurements {', '.join(map(repr, names))}, the first is used."
    return replace(measurements[0], notes=(note,))


def _measurement(spec: Any) -> Measurement:
    as_object(spec, "it", {"name", "config"})
    config = as_object(spec["config"], "'config'", {"poi", "parameters"})
    entries = []
    for index, entry in enumerate(as_list(config["parameters"], "'parameters'")):
        with naming(label("parameter", entry, index)):
            entries.append(_entry(entry))
    check_unique((entry["name"] for entry in entries), "it has two settings for the parameter")
    return Measurement(
        as_text(spec["name"], "its name"),
        as_text(config["poi"], "'poi'"),
        {entry["name"]: entry for entry in entries},
    )


def _entry(spec: Any) -> dict[str, Any]:
    entry = dict(as_object(spec, "it", {"name"}, (*LISTS, "fixed")))
    as_text(entry["name"], "its name")
    if not isinstance(entry.get("fixed", False), bool):
        raise wrong_type(entry["fixed"], "'fixed'", "true or false")
    for key in entry.keys() & LISTS:
        read = _bounds if key == "bounds" else as_number
        entry[key] = [read(v, f"each entry of {key!r}") for v in as_list(entry[key], repr(key))]
    if entry["name"] == "lumi" and entry.get("sigmas") == [0]:
        # What an export of LumiRelErr="0" holds: a constant, whose width is then arbitrary.
        entry.update(sigmas=[1.0], fixed=True)
    return entry


def _bounds(value: Any, what: str) -> tuple[float, float]:
    if len(as_list(value, what)) != 2:
        raise wrong_type(value, what, "a pair [low, high]")
    return as_number(value[0], "a bound"), as_number(value[1], "a bound")
