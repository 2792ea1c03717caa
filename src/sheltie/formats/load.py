"""One way in for every format. Each reader is imported only when it is needed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from sheltie.errors import InputError
from sheltie.formats.files import PathLike, naming
from sheltie.formats.interpolation import interpolation_codes
from sheltie.formats.signals import (
    Coordinates,
    SharedSource,
    Source,
    choose_signal,
    numeric_coordinates,
)
from sheltie.model import Model, Setting
from sheltie.model.names import matches
from sheltie.model.point import Point

Patches: TypeAlias = PathLike | Mapping[str, Any] | Sequence[Any]

WORKSPACE, CONFIG, ROOT, XML = "a workspace", "a config", "a ROOT file", "HistFactory XML"
DATACARD = "a datacard"
KINDS = {".json": WORKSPACE, ".yaml": CONFIG, ".yml": CONFIG, ".root": ROOT, ".xml": XML}
OPTIONS = {
    WORKSPACE: ("patch", "signal", "measurement", "interpolation"),
    CONFIG: ("signal",),
    ROOT: ("signal", "background", "data"),
    XML: ("measurement", "interpolation"),
    DATACARD: ("mass", "masses"),
}


def load(
    source: PathLike | Mapping[str, Any],
    *more: PathLike,
    patch: Patches | None = None,
    signal: str | None = None,
    background: str | Sequence[str] | None = None,
    data: str | None = None,
    mass: str | float | None = None,
    measurement: str | None = None,
    poi: str | None = None,
    interpolation: Mapping[str, str] | None = None,
) -> Model:
    """Read a model. The suffix of `source` tells its format, which decides the options.

    - ``.json``, a dict or a ``pyhf.Workspace``: `patch` is one or several JSON patches,
      patchsets or folders of patches, from which `signal` picks by name or coordinates.
      `measurement` picks one by name, and `interpolation` may ask for HistFactory's older
      codes, ``{"normsys": "code1", "histosys": "code0"}``.
    - ``.yaml`` or ``.yml``, a config: `signal` picks one of its signals.
    - ``.root``: `signal`, `background` (one or several) and `data` are keys of histograms.
    - ``.xml``, HistFactory: `measurement` and `interpolation`.
    - Any other is a Combine datacard, to be combined with `more`: `mass` fills ``$MASS``.

    `poi` makes another normalisation factor the parameter of interest.
    """
    request = _request(
        [source, *more], patch, signal, background, data, measurement, poi, interpolation, mass=mass
    )
    return request.parse().model(next(iter(request.signals or request.masses), None))


def list_signals(
    source: PathLike | Mapping[str, Any],
    *more: PathLike,
    patch: Patches | None = None,
    signal: str | Sequence[str] | None = None,
    background: str | Sequence[str] | None = None,
    data: str | None = None,
    mass: str | float | None = None,
    measurement: str | None = None,
    poi: str | None = None,
    interpolation: Mapping[str, str] | None = None,
    masses: Sequence[str | float] | None = None,
) -> list[Point]:
    """The points of a signal grid, with the options of `load`. No model is built yet.

    They come from a patchset or a folder given as `patch`, from a config's ``points``, or from
    datacards with a list of `masses`. `signal` keeps only some, by names or globs; for a bare
    ROOT file it says which histograms are signals.

    The points can be pickled, and each process parses the files that they share only once.
    """
    if mass is not None and masses is not None:
        raise InputError("give 'mass' or 'masses', not both")
    request = _request(
        [source, *more],
        patch,
        signal,
        background,
        data,
        measurement,
        poi,
        interpolation,
        mass=mass,
        masses=masses,
        is_grid=True,
    )
    shared = SharedSource(request.parse)
    signals = shared.get().signals
    with naming(request.place):
        if not signals:
            raise InputError(
                "there are no signal points; they come from a patchset, a folder of patches, "
                "a config, or a datacard with a list of masses"
            )
        kept: set[str] = set()
        for pattern in request.signals:
            fitting = [name for name in signals if matches(name, pattern)]
            kept.update(fitting or [choose_signal(signals, pattern)])
    names = [name for name in signals if name in kept or not kept]
    return [Point(name, dict(signals[name]), partial(shared.model, name)) for name in names]


@dataclass(frozen=True)
class _Request:
    """Files and options, checked against each other, with all lists made explicit."""

    kind: str
    sources: list[Any]
    patches: list[Any]
    signals: list[str]
    backgrounds: list[str]
    data: str | None
    masses: list[str]
    measurement: str | None
    poi: str | None
    interpolation: Mapping[str, str] | None

    @property
    def place(self) -> str:
        return str(self.sources[0]) if isinstance(self.sources[0], Path) else "the workspace"

    def parse(self) -> Source:
        source = self.sources[0]
        if self.kind == WORKSPACE:
            from sheltie.formats.patches import PatchedWorkspace

            workspace = PatchedWorkspace(
                source,
                self.patches,
                measurement=self.measurement,
                poi=self.poi,
                interpolation=self.interpolation,
            )
            return _WithPoi(workspace, self)
        if self.kind in (CONFIG, ROOT):
            from sheltie.formats import config

            if self.kind == CONFIG:
                analysis = config.read_config(source)
            else:
                analysis = config.bare_file(source, self.signals, self.backgrounds, self.data)
            return _WithPoi(config.Builder(analysis), self)
        return _WithPoi(_WholeModels(self), self)


def _request(
    sources: list[Any],
    patch: Any,
    signal: Any,
    background: Any,
    data: str | None,
    measurement: str | None,
    poi: str | None,
    interpolation: Mapping[str, str] | None,
    *,
    mass: Any,
    masses: Any = None,
    is_grid: bool = False,
) -> _Request:
    def located(item: Any) -> Any:
        if not isinstance(item, str | os.PathLike):
            return item
        # A point may be loaded later, by a process with another working directory.
        return Path(item).absolute() if is_grid else Path(item)

    sources = [located(source) for source in sources]
    patches = _several(patch)
    if any(isinstance(item, Mapping) and "op" in item for item in patches):
        patches = [patches]  # the operations of a single patch
    request = _Request(
        _kind(sources),
        sources,
        [located(item) for item in patches],
        [_text(name) for name in _several(signal)],
        [_text(name) for name in _several(background)],
        data,
        [_text(value) for value in _several(mass) + _several(masses)],
        measurement,
        poi,
        interpolation,
    )
    given = {
        "patch": patch,
        "signal": signal,
        "background": background,
        "data": data,
        "mass": mass,
        "masses": masses,
        "measurement": measurement,
        "interpolation": interpolation,
    }
    for option, value in given.items():
        if _several(value) and option not in OPTIONS[request.kind]:
            raise InputError(f"{request.place}: '{option}' does not apply to {request.kind}")
    if not is_grid and len(request.signals + request.masses) > 1:
        raise InputError(f"{request.place}: a model has one signal, but a scan can take several")
    interpolation_codes(interpolation)
    return request


def _kind(sources: list[Any]) -> str:
    kinds = []
    for source in sources:
        if not isinstance(source, Path | dict):
            raise InputError(f"a model comes from a path or a dict, not a {type(source).__name__}")
        suffix = source.suffix.lower() if isinstance(source, Path) else ".json"
        kinds.append(KINDS.get(suffix, DATACARD))
        if len(sources) > 1 and kinds[-1] != DATACARD:
            name = source if isinstance(source, Path) else "a dict"
            raise InputError(
                f"{name} is {kinds[-1]}, but only datacards can be given together; "
                "a JSON patch goes in the option 'patch'"
            )
    return kinds[0]


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    is_single = isinstance(value, str | Mapping) or not hasattr(value, "__len__")
    return [value] if is_single else list(value)


def _text(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class _WholeModels:
    """The formats that are read anew for each model: XML, and datacards at a mass."""

    request: _Request

    @property
    def signals(self) -> Mapping[str, Coordinates]:
        return {mass: numeric_coordinates([("mass", mass)]) for mass in self.request.masses}

    def model(self, signal: str | None) -> Model:
        request = self.request
        if request.kind == DATACARD:
            from sheltie.formats.datacard import read_datacards

            return read_datacards(request.sources, mass=signal)
        from sheltie.formats.histfactory_xml import read_histfactory_xml

        return read_histfactory_xml(
            request.sources[0], measurement=request.measurement, interpolation=request.interpolation
        )


@dataclass(frozen=True)
class _WithPoi:
    """A source whose models have the parameter of interest that was asked for, free to move."""

    source: Source
    request: _Request

    @property
    def signals(self) -> Mapping[str, Coordinates]:
        return self.source.signals

    def model(self, signal: str | None) -> Model:
        model = self.source.model(signal)
        with naming(self.request.place):
            if self.request.poi not in (None, model.poi):
                model = replace(model, poi=self.request.poi)
        if model.poi is None or not model.parameters[model.index(model.poi)].fixed:
            return model
        note = f"'{model.poi}' is declared fixed, but is freed as the parameter of interest."
        settings = [*model.settings, Setting(model.poi, fixed=False)]
        return replace(model, settings=settings, notes=[*model.notes, note])
