"""pyhf workspaces (schema 1.0.0), read without pyhf."""

from collections.abc import Mapping, Sequence
from typing import Any

from sheltie.errors import InputError
from sheltie.formats.files import naming
from sheltie.formats.interpolation import interpolation_codes
from sheltie.formats.json_input import (
    as_list,
    as_number,
    as_numbers,
    as_object,
    as_text,
    label,
    wrong_type,
)
from sheltie.formats.workspace.measurement import Measurement, choose_measurement
from sheltie.model import (
    Channel,
    HistoSys,
    Lumi,
    Model,
    Modifier,
    NormFactor,
    NormSys,
    Sample,
    ShapeFactor,
    ShapeSys,
    StatError,
)
from sheltie.model.names import check_unique, suggest

KINDS = ("histosys", "lumi", "normfactor", "normsys", "shapefactor", "shapesys", "staterror")
MODIFIER_KEYS = {"name", "type", "data"}


def workspace_model(
    workspace: Any,
    *,
    measurement: str | None = None,
    poi: str | None = None,
    interpolation: Mapping[str, str] | None = None,
) -> Model:
    """The model in a `workspace`, which is a parsed JSON file or a ``pyhf.Workspace``.

    As in pyhf, channels are sorted by name, and parameters are ``name`` or ``name[bin]``.
    """
    check_outline(workspace)
    chosen = choose_measurement(workspace["measurements"], measurement)
    reader = _ChannelReader(workspace["observations"], chosen, interpolation_codes(interpolation))
    channels = []
    for index, channel in enumerate(as_list(workspace["channels"], "'channels'")):
        with naming(label("channel", channel, index)):
            channels.append(reader.channel(channel))
    channels.sort(key=lambda channel: channel.name)
    return chosen.model(channels, reader.kinds, poi)


def check_outline(workspace: Any) -> None:
    """Raise InputError unless `workspace` has the four keys of one."""
    if isinstance(workspace, list) or (isinstance(workspace, dict) and "patches" in workspace):
        raise InputError(
            "this is a patch or a patchset; give the background workspace, and this as its patch"
        )
    as_object(workspace, "the workspace", {"channels", "observations", "measurements", "version"})
    if workspace["version"] != "1.0.0":
        raise wrong_type(workspace["version"], "'version'", "'1.0.0'")


class _ChannelReader:
    """Reads channels, and records in `kinds` the type of each modifier name that it meets."""

    def __init__(self, observations: Any, measurement: Measurement, codes: dict[str, Any]) -> None:
        self.data = _observed_data(observations)
        self.measurement = measurement
        self.codes = codes
        self.kinds: dict[str, str] = {}

    def channel(self, spec: Any) -> Channel:
        as_object(spec, "it", {"name", "samples"})
        name = as_text(spec["name"], "its name")
        if name not in self.data:
            raise InputError(f"it has no entry in 'observations'{suggest(name, self.data)}")
        samples = []
        for index, sample in enumerate(as_list(spec["samples"], "'samples'")):
            with naming(label("sample", sample, index)):
                samples.append(self._sample(sample))
        return Channel(name, samples, self.data[name])

    def _sample(self, spec: Any) -> Sample:
        as_object(spec, "it", {"name", "data", "modifiers"})
        modifiers = []
        for index, modifier in enumerate(as_list(spec["modifiers"], "'modifiers'")):
            try:
                modifiers.append(self._modifier(modifier))
            except InputError as error:
                raise InputError(f"{label('modifier', modifier, index)}: {error}") from None
        # A model would square a repeated factor, where pyhf applies it once.
        factors = (modifier.name for modifier in modifiers if isinstance(modifier, NormFactor))
        check_unique(factors, "it has two normfactors")
        yields: Any = as_numbers(spec["data"], "'data'")
        return Sample(as_text(spec["name"], "its name"), yields, modifiers)

    def _modifier(self, spec: Any) -> Modifier:
        as_object(spec, "it", MODIFIER_KEYS)
        name, kind = as_text(spec["name"], "its name"), as_text(spec["type"], "its type")
        data = spec["data"]
        self.kinds[name] = kind
        if kind == "normsys":
            as_object(data, "'data'", {"hi", "lo"})
            high, low = as_number(data["hi"], "'hi'"), as_number(data["lo"], "'lo'")
            return NormSys(name, high, low, interpolation=self.codes[kind])
        if kind == "histosys":
            as_object(data, "'data'", {"hi_data", "lo_data"})
            up: Any = as_numbers(data["hi_data"], "'hi_data'")
            down: Any = as_numbers(data["lo_data"], "'lo_data'")
            return HistoSys(name, up, down, interpolation=self.codes[kind])
        if kind in ("staterror", "shapesys"):
            errors: Any = as_numbers(data, "'data'")
            return StatError(name, errors) if kind == "staterror" else ShapeSys(name, errors)
        if kind not in KINDS:
            raise InputError(f"the type {kind!r} is not supported{suggest(kind, KINDS)}")
        if data is not None:
            raise wrong_type(data, f"the 'data' of a {kind}", "null")
        if kind == "lumi":
            if name != "lumi":
                raise InputError("a modifier of type lumi must be called 'lumi'")
            return Lumi(self.measurement.lumi_uncertainty())
        return NormFactor(name) if kind == "normfactor" else ShapeFactor(name)


def _observed_data(observations: Any) -> dict[str, Any]:
    """The counts by channel. Published workspaces have some for channels that were removed."""
    pairs: list[tuple[str, Sequence[float]]] = []
    for index, spec in enumerate(as_list(observations, "'observations'")):
        with naming(label("observation", spec, index)):
            as_object(spec, "it", {"name", "data"})
            pairs.append((as_text(spec["name"], "its name"), as_numbers(spec["data"], "'data'")))
    check_unique((name for name, _ in pairs), "there are two observations")
    return dict(pairs)
