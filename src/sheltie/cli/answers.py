"""Putting one question to the methods that were asked for."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import sheltie
from sheltie.cli.options import MethodOptions, ModelOptions
from sheltie.cli.output import progress

if TYPE_CHECKING:
    from sheltie.results.record import Record


def answer(
    verb: Callable[..., Any],
    source: ModelOptions,
    methods: MethodOptions,
    n_toys: int | None = None,
    **question: Any,
) -> "Record":
    """The result of `verb` for one method, or for both side by side."""
    toys, model = methods.toys(n_toys), source.load()
    if methods.method == "asymptotic":
        return verb(model, methods.asymptotic(), **question)
    with progress() as update:
        if methods.method == "toys":
            return verb(model, toys, progress=update, **question)
        if verb is sheltie.limit:
            return sheltie.compare(model, toys, progress=update, **question)
        asymptotic = verb(model, methods.asymptotic(), **question)
        return sheltie.SideBySide.of(asymptotic, verb(model, toys, progress=update, **question))
