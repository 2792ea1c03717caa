"""Putting one question to the methods that were asked for."""

from collections.abc import Callable
from typing import Any

import sheltie
from sheltie.cli.shared.options import MethodOptions, ModelOptions
from sheltie.cli.shared.progress import progress
from sheltie.cli.shared.running import RunOptions
from sheltie.errors import InputError
lazy from sheltie import Asymptotic, Model, Toys
lazy from sheltie.results.record import Record


def answer(
    verb: Callable[..., Any],
    source: ModelOptions,
    methods: MethodOptions,
    running: RunOptions,
    n_toys: int | None = None,
    **question: Any,
) -> Record:
    """The result of `verb` for one method, or for both side by side."""
    method, model = methods.chosen(n_toys), source.load()
    if methods.method != "both":
        return answer_by(method, verb, model, running, **question)
    if verb is sheltie.limit:
        return answer_by(method, sheltie.compare, model, running, **question)
    asymptotic = verb(model, methods.asymptotic(), **question)
    return sheltie.SideBySide.of(asymptotic, answer_by(method, verb, model, running, **question))


def answer_by[Result: Record](
    method: Asymptotic | Toys,
    verb: Callable[..., Result],
    model: Model,
    running: RunOptions,
    **question: Any,
) -> Result:
    """The result of `verb`, with any toys saved and placed as `running` says."""
    if isinstance(method, sheltie.Asymptotic):
        if running != RunOptions():
            raise InputError("--output and --scheduler are for toys, not for --method asymptotic")
        return verb(model, method, **question)
    with running.keywords() as keywords, progress() as update:
        return sheltie.run(verb, model, method, progress=update, **keywords, **question)
