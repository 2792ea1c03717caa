"""``sheltie sweep``."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import click

import sheltie
from sheltie.cli.shared import options
from sheltie.cli.shared.grids import run_points, show_points
from sheltie.cli.shared.options import MethodOptions, ModelOptions, many
from sheltie.cli.shared.output import Output, show_notes
from sheltie.cli.shared.running import RunOptions, run_options
from sheltie.errors import InputError
from sheltie.formats.files import naming
lazy from sheltie import Model
lazy from sheltie.inference.analysis import require_signal


class Variable(NamedTuple):
    """What one `option` asks for: a `label`, its `values`, and how each varies a model."""

    option: str
    label: str
    values: list[float]
    vary: Callable[[Model, float], Model]


@dataclass(frozen=True)
class Families:
    """The options that say what to vary."""

    scale: tuple[str, ...]
    bins: tuple[str, ...]
    luminosity: tuple[str, ...]

    def variables(self) -> list[Variable]:
        variables = [
            *map(_scale, self.scale),
            *map(_bins, self.bins),
            *map(_luminosity, self.luminosity),
        ]
        if len(variables) not in (1, 2):
            raise InputError("give one or two of --scale, --bins and --luminosity")
        if len({variable.label for variable in variables}) < len(variables):
            raise InputError(f"the {variables[0].label} is given twice; list its values once")
        return variables


_FAMILIES = options.option_table(
    scale=("Factors on all systematics, or on those of this name or glob.", many("[NAME=]LIST")),
    bins=("Numbers of bins, for all channels or for this one.", many("[CHANNEL=]LIST")),
    luminosity=("Factors on the luminosity.", many("LIST")),
)


@click.command("sweep")
@options.bundle("families", Families, _FAMILIES)
@options.cl_option
@options.method_options()
@run_options()
@options.model_options()
@options.output_options(tables=True)
def command(
    families: Families,
    cl: float,
    methods: MethodOptions,
    running: RunOptions,
    source: ModelOptions,
    output: Output,
) -> None:
    """Compare asymptotic and toy limits as the model is varied, to see where the formulae hold.

    Give one of --scale, --bins and --luminosity for curves, or two for a map. A LIST is as in
    --scale jes=0,0.5,1,2. The exit status is 1 if a point has no result.
    """
    variables, model = families.variables(), source.load()
    if families.luminosity and not model.blinded and source.inject is None:
        model = sheltie.blind(model)
        show_notes(["There are no data at another luminosity, so the limits are expected ones."])
    elif families.luminosity and source.blind_channel:
        show_notes(["The data of any channel that is not blinded are scaled, with their noise."])
    _check(model, variables)

    values = {variable.label: variable.values for variable in variables}
    verb = partial(sheltie.sweep, partial(_member, model, variables), values)
    show_points(run_points(verb, cl, methods, running), output)


def _check(model: Model, variables: Sequence[Variable]) -> None:
    """Find bad input before the long work."""
    require_signal(model)
    for variable in variables:
        with naming(variable.option):
            for value in variable.values:
                variable.vary(model, value)


def _member(model: Model, variables: Sequence[Variable], *values: float) -> Model:
    for variable, value in zip(variables, values, strict=True):
        model = variable.vary(model, value)
    return model


def _scale(text: str) -> Variable:
    name, values = _name_and_values("--scale", text)
    vary = partial(sheltie.scale_systematics, names=name or "*")
    return Variable(f"--scale {text}", f"factor on {name or 'all systematics'}", values, vary)


def _bins(text: str) -> Variable:
    name, values = _name_and_values("--bins", text)
    label = f"bins in {name}" if name else "bins per channel"
    return Variable(f"--bins {text}", label, values, partial(_rebinned, name=name))


def _luminosity(text: str) -> Variable:
    name, values = _name_and_values("--luminosity", text)
    if name:
        raise InputError(f"--luminosity {text}: it scales the whole model, and takes no name")
    return Variable(f"--luminosity {text}", "luminosity factor", values, sheltie.scale_luminosity)


def _rebinned(model: Model, n_bins: float, name: str) -> Model:
    most = max(channel.n_bins for channel in ([model.channel(name)] if name else model.channels))
    if n_bins > most:
        raise InputError(f"bins can be merged but not split, and there are at most {most}")
    return sheltie.rebin(model, n_bins, name or None)


def _name_and_values(option: str, text: str) -> tuple[str, list[float]]:
    name, _, numbers = text.rpartition("=")
    try:
        values = [float(word) for word in re.split(r"[,\s]+", numbers) if word]
    except ValueError:
        values = []
    if not values:
        raise InputError(f"{option} {text}: expected a list of numbers, such as 1,2,4")
    return name.strip(), values
