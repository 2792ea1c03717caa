"""One way in for every format. Each reader is imported only when it is needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from sheltie.atomic import PathLike
from sheltie.errors import InputError
from sheltie.formats.files import naming
from sheltie.formats.idle_options import idle_code_notes, idle_floor_notes
from sheltie.formats.request import CONFIG, DATACARD, ROOT, WORKSPACE, Request
from sheltie.formats.signals import (
    Coordinates,
    SharedSource,
    Source,
    choose_signal,
    numeric_coordinates,
)
from sheltie.model import Model, Setting
from sheltie.model.model import with_notes
from sheltie.model.names import matches
from sheltie.model.point import Point
lazy from sheltie.formats.config import Builder, bare_file, read_config
lazy from sheltie.formats.datacard import read_datacards
lazy from sheltie.formats.histfactory_xml import read_histfactory_xml
lazy from sheltie.formats.workspace.patches import PatchedWorkspace

type Patches = PathLike | Mapping[str, Any] | Sequence[Any]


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
    floor: Literal["sample", "total"] = "sample",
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

    `poi` makes another normalisation factor the parameter of interest. ``floor="total"`` lets a
    morph take a sample below zero, as pyhf does; see `Model.with_floor`.
    """
    request = Request.of(
        [source, *more],
        patch=patch,
        signal=signal,
        background=background,
        data=data,
        mass=mass,
        measurement=measurement,
        poi=poi,
        interpolation=interpolation,
        floor=floor,
    )
    chosen = request.signals or request.masses
    if len(chosen) > 1:
        raise InputError(f"{request.place}: a model has one signal, but a scan can take several")
    return _open(request).model(next(iter(chosen), None))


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
    floor: Literal["sample", "total"] = "sample",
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
    # A point may be loaded later, by a process with another working directory.
    request = Request.of(
        [source, *more],
        absolute=True,
        patch=patch,
        signal=signal,
        background=background,
        data=data,
        mass=mass,
        measurement=measurement,
        poi=poi,
        interpolation=interpolation,
        floor=floor,
        masses=masses,
    )
    shared = SharedSource(partial(_open, request))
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


def _open(request: Request) -> Source:
    """Parse what all signals of the `request` share."""
    source: Source
    if request.kind == WORKSPACE:
        source = PatchedWorkspace(
            request.sources[0],
            request.patches,
            measurement=request.measurement,
            poi=request.poi,
            interpolation=request.interpolation,
        )
    elif request.kind == CONFIG:
        source = Builder(read_config(request.sources[0]))
    elif request.kind == ROOT:
        path = request.sources[0]
        source = Builder(bare_file(path, request.signals, request.backgrounds, request.data))
    else:
        source = _WholeModels(request)
    return _WithOptions(source, request)


@dataclass(frozen=True)
class _WholeModels:
    """The formats that are read anew for each model: XML, and datacards at a mass."""

    request: Request

    @property
    def signals(self) -> Mapping[str, Coordinates]:
        return {mass: numeric_coordinates([("mass", mass)]) for mass in self.request.masses}

    def model(self, signal: str | None) -> Model:
        request = self.request
        if request.kind == DATACARD:
            return read_datacards(request.sources, mass=signal)
        return read_histfactory_xml(
            request.sources[0], measurement=request.measurement, interpolation=request.interpolation
        )


@dataclass(frozen=True)
class _WithOptions:
    """A source whose models have the floor and the parameter of interest that were asked for."""

    source: Source
    request: Request

    @property
    def signals(self) -> Mapping[str, Coordinates]:
        return self.source.signals

    def model(self, signal: str | None) -> Model:
        model = self.source.model(signal)
        model = with_notes(model, *idle_code_notes(model, self.request.interpolation))
        if self.request.floor == "total":
            model = with_notes(model.with_floor("total"), *idle_floor_notes(model))
        with naming(self.request.place):
            if self.request.poi not in (None, model.poi):
                model = replace(model, poi=self.request.poi)
        if model.poi is None or not model.parameters[model.index(model.poi)].fixed:
            return model
        note = f"'{model.poi}' is declared fixed, but is freed as the parameter of interest."
        settings = [*model.settings, Setting(model.poi, fixed=False)]
        return replace(model, settings=settings, notes=[*model.notes, note])
