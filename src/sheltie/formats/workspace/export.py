"""A model as a pyhf workspace (schema 1.0.0), exactly or not at all."""

import json
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sheltie.atomic import PathLike, write_text
from sheltie.errors import InputError
from sheltie.formats.interpolation import interpolation_codes
from sheltie.formats.workspace.export_floors import floor_advice, is_expressible
from sheltie.formats.workspace.export_ranges import FiniteRanges
from sheltie.lists import listed
from sheltie.model import (
    Array,
    Channel,
    Gaussian,
    HistoSys,
    Lumi,
    Model,
    Modifier,
    NormFactor,
    NormSys,
    Parameter,
    Poisson,
    Sample,
    ShapeFactor,
    StatShift,
)
from sheltie.model.model import require_model
from sheltie.model.modifiers import BinErrors

Json = dict[str, Any]


def to_workspace(model: Model, *, interpolation: Mapping[str, str] | None = None) -> Json:
    """The pyhf workspace with the same likelihood ratios as `model`.

    If there is none, an InputError lists all that cannot be expressed. A workspace does not
    record its interpolation codes, so they must be pyhf's defaults, unless `interpolation` says
    with which others it will be read, such as ``{"normsys": "code1"}``.

    Nor does it record floors. If pyhf needs an option for them, as ``clip_sample_data=0``, a
    warning is logged that says so. ``model.with_floor("total")`` needs none.

    >>> import pyhf
    >>> pyhf.Workspace(to_workspace(model.with_floor("total"))).channels
    ['CR', 'SR']
    """
    workspace = build_workspace(model, interpolation)
    for advice in floor_advice(model):
        logging.getLogger("sheltie").warning(advice)
    return workspace


def write_workspace(
    model: Model, path: PathLike, *, interpolation: Mapping[str, str] | None = None
) -> None:
    """Write `to_workspace` of `model` as JSON. An older file stays if that fails."""
    write_text(path, workspace_text(to_workspace(model, interpolation=interpolation)))


def workspace_text(workspace: Json) -> str:
    return json.dumps(workspace, indent=1, allow_nan=False) + "\n"


def build_workspace(model: Model, interpolation: Mapping[str, str] | None) -> Json:
    """`to_workspace` without its warning."""
    require_model(model)
    writer = _Writer(model, interpolation_codes(interpolation), FiniteRanges(model))
    kept = [channel for channel in model.channels if len(channel.dropped) < channel.n_bins]
    channels = [
        {"name": channel.name, "samples": [writer.sample(channel, s) for s in channel.samples]}
        for channel in kept
    ]
    if model.poi is not None and model.poi not in writer.configs:
        writer.refuse("a parameter of interest that acts only on dropped channels", model.poi)
    if writer.problems:
        lines = (f"\n- {what}: {listed(names)}" for what, names in writer.problems.items())
        raise InputError(f"a pyhf workspace cannot express{''.join(lines)}")
    config = {"poi": model.poi or "", "parameters": list(writer.configs.values())}
    return {
        "channels": channels,
        "observations": [{"name": c.name, "data": _kept(c, c.data)} for c in kept],
        "measurements": [{"name": "measurement", "config": config}],
        "version": "1.0.0",
    }


@dataclass(slots=True)
class _Writer:
    """Collects the `configs` of parameters by name, and the `problems` with whom they concern."""

    model: Model
    codes: Mapping[str, str]
    ranges: FiniteRanges
    configs: dict[str, Json] = field(default_factory=dict)
    problems: dict[str, dict[str, None]] = field(default_factory=dict)
    _owners: dict[str, list[Parameter]] = field(default_factory=dict)

    def refuse(self, what: str, name: str) -> None:
        self.problems.setdefault(what, {})[name] = None

    def sample(self, channel: Channel, sample: Sample) -> Json:
        if not is_expressible(sample):
            self.refuse(
                "a floor that renormalises a sample, or cuts its nominal bins (the floor 'total' "
                "leaves it out)",
                sample.name,
            )
        factors = [m.name for m in sample.modifiers if isinstance(m, NormFactor)]
        for name in {name for name in factors if factors.count(name) > 1}:
            self.refuse("powers and ratios of parameters", name)
        modifiers = (self._modifier(channel, sample, m) for m in sample.modifiers)
        return {
            "name": sample.name,
            "data": _kept(channel, sample.yields),
            "modifiers": [modifier for modifier in modifiers if modifier],
        }

    def _modifier(self, channel: Channel, sample: Sample, modifier: Modifier) -> Json | None:
        first = self.model.first_index[modifier.name, channel.name]
        if isinstance(modifier, BinErrors | ShapeFactor):
            indices = _kept(channel, first + np.arange(channel.n_bins))
            parameters = [self.model.parameters[index] for index in indices]
            if isinstance(modifier, ShapeFactor):
                return self._shape_factor(modifier.name, parameters)
            return self._bin_errors(channel, sample, modifier, parameters)
        parameter = self.model.parameters[first]
        if isinstance(modifier, NormFactor | Lumi):
            return self._factor(modifier, parameter)
        return self._systematic(channel, modifier, parameter)

    def _factor(self, modifier: NormFactor | Lumi, parameter: Parameter) -> Json:
        name, constraint = modifier.name, parameter.constraint
        if isinstance(modifier, NormFactor) and modifier.power != 1:
            self.refuse("powers and ratios of parameters", name)
        if isinstance(constraint, Gaussian) and (isinstance(modifier, Lumi) or not parameter.fixed):
            # pyhf has one factor with a Gaussian constraint, and its name is given.
            self._configure(
                "lumi", [parameter], auxdata=[constraint.centre], sigmas=[constraint.sigma]
            )
            return {"name": "lumi", "type": "lumi", "data": None}
        if constraint is not None and not parameter.fixed:
            self.refuse(f"a rate factor with a {type(constraint).__name__} constraint", name)
        self._configure(name, [parameter])
        return {"name": name, "type": "normfactor", "data": None}

    def _systematic(
        self, channel: Channel, modifier: NormSys | HistoSys, parameter: Parameter
    ) -> Json:
        name, code, constraint = modifier.name, modifier.interpolation, parameter.constraint
        data: Json
        if isinstance(modifier, NormSys):
            kind, data = "normsys", {"hi": float(modifier.up), "lo": float(modifier.down)}
            if code == "combine" and math.isclose(modifier.up * modifier.down, 1, rel_tol=1e-14):
                code = "code1"  # both are κ^θ
        else:
            kind = "histosys"
            data = {
                "hi_data": _kept(channel, modifier.up),
                "lo_data": _kept(channel, modifier.down),
            }
            if code == "code4p" and modifier.width != 1:
                self.refuse("a morph that is rounded off over another width than 1", name)
        if code in ("combine", "collie"):
            self.refuse(f"{code.title()}'s interpolation", name)
        elif code != self.codes[kind]:
            self.refuse(
                f"{kind} with {code}, which a workspace does not record (if it will be read "
                "with that code, say so with the option 'interpolation')",
                name,
            )
        if isinstance(constraint, Gaussian) and constraint.sigma == 1:
            self._configure(name, [parameter], auxdata=[constraint.centre])
        elif parameter.fixed:
            self._configure(name, [parameter])
        else:
            self.refuse("a systematic whose constraint is not a Gaussian of width 1", name)
        return {"name": name, "type": kind, "data": data}

    def _shape_factor(self, name: str, parameters: list[Parameter]) -> Json:
        if len({p.fixed for p in parameters}) > 1 or any(p.has_penalty for p in parameters):
            self.refuse("a shape factor that is constrained, or fixed in some of its bins", name)
        self._configure(name, parameters)
        return {"name": name, "type": "shapefactor", "data": None}

    def _bin_errors(
        self, channel: Channel, sample: Sample, modifier: BinErrors, parameters: list[Parameter]
    ) -> Json | None:
        name = modifier.name
        is_fixed = np.array([p.fixed and not p.smeared for p in parameters])
        neutral = 0 if isinstance(modifier, StatShift) else 1
        if is_fixed.all() and all(p.init == neutral for p in parameters):
            return None
        if isinstance(modifier, StatShift):
            self.refuse("template statistics that shift a bin, as autoMCStats does", name)
            return None

        carriers = [s for s in channel.samples if any(m.name == name for m in s.modifiers)]
        is_idle = np.array(_kept(channel, np.sum([s.yields for s in carriers], axis=0))) <= 0
        # pyhf fixes the bins without error or without a positive yield, or all, or none.
        if is_fixed.any() and (is_idle & ~is_fixed).any():
            self.refuse("a per-bin uncertainty with both negative yields and fixed bins", name)
        kind, options = self._bin_constraints(name, parameters, len(carriers))
        if (is_idle & ~is_fixed).any():
            options["fixed"] = False
        # pyhf can join channels under one name only if the same samples carry it in each.
        if sum((name, other.name) in self.model.first_index for other in self.model.channels) > 1:
            name = f"{name}_{channel.name}"
        self._configure(name, parameters, **options)
        errors = np.where(is_fixed, 0.0, _kept(channel, modifier.errors))
        return {"name": name, "type": kind, "data": errors.tolist()}

    def _bin_constraints(
        self, name: str, parameters: Sequence[Parameter], n_carriers: int
    ) -> tuple[str, Json]:
        """The type of modifier and its auxiliary data. Fixed bins get pyhf's dummy constraint."""
        constraints: list[Any] = [None if p.fixed else p.constraint for p in parameters]
        kinds = {type(constraint) for constraint in constraints if constraint}
        if kinds == {Poisson} and n_carriers == 1:
            return "shapesys", {
                "auxdata": [c.count if c else 1.0 for c in constraints],
                "factors": [c.tau if c else 1.0 for c in constraints],
            }
        if kinds <= {Gaussian}:
            return "staterror", {
                "auxdata": [c.centre if c else 1.0 for c in constraints],
                "sigmas": [c.sigma if c else 1.0 for c in constraints],
            }
        if kinds == {Poisson}:
            self.refuse("Poisson template statistics that several samples share", name)
        else:
            self.refuse("a per-bin uncertainty with flat or mixed constraints", name)
        return "staterror", {}

    def _configure(self, name: str, parameters: list[Parameter], **options: Any) -> None:
        if name in self._owners:
            if (owners := self._owners[name]) == parameters:
                return
            if owners[0].group == parameters[0].group:
                self.refuse("a shape factor whose channels drop different bins", name)
            else:
                clash = f"{owners[0].group} and {parameters[0].group}"
                self.refuse(f"two parameters that would both have to be called '{name}'", clash)
            return
        self._owners[name] = parameters
        if any(p.floated or p.smeared for p in parameters):
            self.refuse("floated or smeared parameters", name)
        inits, bounds = zip(*map(self.ranges.start_and_range, parameters), strict=True)
        config = {"name": name, "inits": list(inits), "bounds": list(bounds), **options}
        if all(p.fixed for p in parameters) and name != self.model.poi:
            config["fixed"] = True
        self.configs[name] = config


def _kept(channel: Channel, bins: Array) -> list[Any]:
    return (np.delete(bins, channel.dropped) if channel.dropped else bins).tolist()
