"""Putting one question to the methods that were asked for."""

from collections.abc import Callable
from typing import Any

import sheltie
from sheltie.cli.shared.options import MethodOptions, ModelOptions
from sheltie.cli.shared.progress import progress
from sheltie.cli.shared.running import RunOptions
from sheltie.errors import InputError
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
    if isinstance(method, sheltie.Asymptotic):
        if running != RunOptions():
            raise InputError("--output and --scheduler are for toys, not for --method asymptotic")
        return verb(model, method, **question)
    with running.keywords() as keywords, progress() as update:
        keywords |= {"progress": update, **question}
        if methods.method == "toys":
            return sheltie.run(verb, model, method, **keywords)
        if verb is sheltie.limit:
            return sheltie.run(sheltie.compare, model, method, **keywords)
        asymptotic = verb(model, methods.asymptotic(), **question)
        return sheltie.SideBySide.of(asymptotic, sheltie.run(verb, model, method, **keywords))
