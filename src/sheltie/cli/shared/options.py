"""The options that commands share. Each group reaches the command as one object.

@click.command("limit")
@model_options()
@method_options(without=["statistic"])
@output_options()
def command(source: ModelOptions, methods: MethodOptions, output: Output) -> None:
    model = source.load()
"""

import functools
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import click

import sheltie
from sheltie.cli.shared.output import Output, show_notes
from sheltie.display.style import EXPERIMENTS
from sheltie.errors import InputError
from sheltie.formats.interpolation import CODES
lazy from sheltie import Asymptotic, Model, Toys

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


@dataclass(frozen=True)
class ModelOptions:
    """The files of a model, how to read them, and how to vary the model."""

    paths: tuple[str, ...]
    patch: tuple[str, ...] = ()
    signal: tuple[str, ...] = ()
    background: tuple[str, ...] = ()
    data: str | None = None
    mass: str | None = None
    measurement: str | None = None
    poi: str | None = None
    interpolation: tuple[str, ...] = ()
    floor: str = "sample"
    template_statistics: Any = None
    fix: tuple[str, ...] = ()
    stat_only: bool = False
    blind: bool = False
    blind_channel: tuple[str, ...] = ()
    inject: float | None = None

    def __post_init__(self) -> None:
        if self.blind + bool(self.blind_channel) + (self.inject is not None) > 1:
            raise InputError(
                "--blind, --blind-channel and --inject each replace the data: give one"
            )

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords for `sheltie.load` and `sheltie.list_signals`."""
        names = ("patch", "signal", "background", "data", "mass", "measurement", "poi", "floor")
        codes = [
            (kind, code) for kind in CODES for code in CODES[kind] if code in self.interpolation
        ]
        if len(dict(codes)) < len(codes):
            raise InputError("--interpolation takes one code for normsys and one for histosys")
        return {name: getattr(self, name) for name in names} | {
            "interpolation": dict(codes) or None
        }

    def load(self) -> Model:
        """The model, read and varied."""
        return self.vary(sheltie.load(*self.paths, **self.reading))

    def vary(self, model: Model) -> Model:
        """`model` with parameters fixed and data replaced as asked."""
        if self.template_statistics:
            model = model.with_template_statistics(self.template_statistics)
        if self.stat_only:
            model = model.stat_only()
        for text in self.fix:
            model = model.fix(*_name_and_value(text))
        if self.blind or self.blind_channel:
            model = sheltie.blind(model, self.blind_channel or None)
        return model if self.inject is None else sheltie.inject(model, self.inject)


@dataclass(frozen=True)
class MethodOptions:
    """Which `method` to run, ``both``, ``asymptotic`` or ``toys``, and its settings."""

    method: str = "both"
    statistic: Any = None
    ensemble: Any = "frequentist"
    precision: float | None = None
    max_toys: int | None = None
    seed: int | None = None
    workers: int | None = None

    def chosen(self, n_toys: int | None = None) -> Asymptotic | Toys:
        """The method to pass to a verb: `Toys`, unless only asymptotics are wanted."""
        if self.method != "asymptotic":
            return sheltie.Toys(
                statistic=self.statistic,
                ensemble=self.ensemble,
                precision=self.precision,
                max_toys=self.max_toys,
                n_toys=n_toys,
                seed=self.seed,
                workers=self.workers,
            )
        given = {"--toys": n_toys, "--precision": self.precision, "--max-toys": self.max_toys}
        show_notes(
            f"{option} has no effect with --method asymptotic."
            for option, value in given.items()
            if value is not None
        )
        return self.asymptotic()

    def asymptotic(self) -> Asymptotic:
        return sheltie.Asymptotic(statistic=self.statistic, ensemble=self.ensemble)


def model_options(without: Collection[str] = ()) -> Decorator:
    """MODEL and the options that read and vary it, passed as ``source``."""
    return bundle("source", ModelOptions, _MODEL, without)


def method_options(without: Collection[str] = ()) -> Decorator:
    """The choice of method and its settings, passed as ``methods``."""
    return bundle("methods", MethodOptions, _METHOD, without)


def output_options(without: Collection[str] = (), *, tables: bool = False) -> Decorator:
    """--json, --plot, --style and if wanted --table, passed as ``output``."""
    absent = [*without, *["style"] * ("plot" in without), *["table"] * (not tables)]
    return bundle("output", Output, _OUTPUT, absent)


cl_option = click.option("--cl", default=0.95, show_default=True, help="The confidence level.")


def toys_option(
    text: str = "Throw N plain toys for each hypothesis, instead of running to a precision.",
) -> Decorator:
    """--toys with the help `text`, passed as ``n_toys``."""
    return click.option("--toys", "n_toys", type=count, metavar="N", help=text)


def count(text: str) -> int:
    """A number of toys, which may be written as ``1e5``."""
    with suppress(ValueError):
        if (number := float(text)).is_integer():
            return int(number)
    raise click.BadParameter(f"{text!r} is not a whole number.")


def bundle(
    keyword: str, kind: type, options: Mapping[str, Decorator], without: Collection[str] = ()
) -> Decorator:
    """Add `options` to a command, and pass their values as one `kind` under `keyword`."""
    names = [name for name in options if name not in without]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def bundled(*arguments: Any, **values: Any) -> Any:
            group = kind(**{name: values.pop(name) for name in names})
            return command(*arguments, **{keyword: group}, **values)

        decorated: Callable[..., Any] = bundled
        for name in reversed(names):
            decorated = options[name](decorated)
        return decorated

    return decorate


def _name_and_value(text: str) -> tuple[str, float | None]:
    name, sign, value = text.rpartition("=")
    try:
        return (name.strip(), float(value)) if sign else (text, None)
    except ValueError:
        raise InputError(f"--fix {text}: '{value}' is not a number") from None


def option_table(**rows: tuple[str, Mapping[str, Any]]) -> dict[str, Decorator]:
    """An option for each keyword, from its help and the settings that `one` or `many` give."""
    return {
        name: click.option("--" + name.replace("_", "-"), help=text, **more)
        for name, (text, more) in rows.items()
    }


def one(metavar: str, kind: Callable[[str], Any] = str) -> dict[str, Any]:
    return {"metavar": metavar, "type": kind}


def many(metavar: str) -> dict[str, Any]:
    return {"metavar": metavar, "multiple": True}


def _choice(*choices: str, **more: Any) -> dict[str, Any]:
    return {"type": click.Choice(choices, case_sensitive=False), "show_default": True, **more}


_FLAG = frozendict(is_flag=True)
_MODEL = frozendict(
    {
        "paths": click.argument("paths", metavar="MODEL...", nargs=-1, required=True),
        **option_table(
            patch=("A JSON patch or a patchset for a workspace. Repeatable.", many("FILE")),
            signal=("The signal, from a patchset, a config or a ROOT file.", many("NAME")),
            background=("A background histogram in a ROOT file. Repeatable.", many("NAME")),
            data=("The data histogram in a ROOT file.", one("NAME")),
            mass=("What $MASS stands for in a datacard.", one("M")),
            measurement=("The measurement of a workspace or of XML.", one("NAME")),
            poi=("The parameter of interest.", one("NAME")),
            interpolation=(
                "HistFactory's code for normsys (default code4) or histosys (code4p). Repeatable.",
                _choice(*CODES["normsys"], *CODES["histosys"], multiple=True),
            ),
            floor=(
                "What a morph cannot take below zero: a sample's bin, as in ROOT and Combine, or "
                "only the bin's total, as in pyhf.",
                _choice("sample", "total", default="sample"),
            ),
            template_statistics=(
                "How to treat the templates' statistical errors.",
                _choice("fitted", "smeared", "ignored"),
            ),
            fix=("Fix parameters by name, glob or group. Repeatable.", many("NAME[=VALUE]")),
            stat_only=("Fix every constrained parameter.", _FLAG),
            blind=("Replace the data by the expected background.", _FLAG),
            blind_channel=(
                "Blind this channel, after a fit to the others. Repeatable.",
                many("NAME"),
            ),
            inject=("Replace the data by the expectation with this signal.", one("MU", float)),
        ),
    }
)
_METHOD = option_table(
    method=("Which to run.", _choice("both", "asymptotic", "toys", default="both")),
    statistic=(
        "The test statistic: qtilde, q, q0, tevatron or lep.  [default: qtilde, or q0 for a "
        "significance]",
        one("NAME", str.lower),  # the method checks it: `STATISTICS` would slow --help by NumPy
    ),
    ensemble=(
        "How toys treat nuisance parameters.",
        _choice("frequentist", "hybrid", default="frequentist"),
    ),
    precision=(
        "The relative Monte Carlo error to reach.  [default: 0.01 on a limit, 0.02 on CLs, "
        "0.05 on a p-value]",
        one("X", float),
    ),
    max_toys=("Stop here even if the precision is not reached.", one("N", count)),
    seed=("The random seed.  [default: a fresh one]", one("N", int)),
    workers=("The number of cores to use.  [default: all usable cores]", one("N", int)),
)
_OUTPUT = frozendict(
    {
        "as_json": click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
        **option_table(
            plot=("Draw the result in a .pdf, .png or .svg file.", one("FILE")),
            style=("Draw in an experiment's style.", _choice(*EXPERIMENTS)),
            table=("Write a .csv, .json or .tex table. Repeatable.", many("FILE")),
        ),
    }
)
