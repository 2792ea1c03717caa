"""One long toy run, saved as it goes or spread over a cluster."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

lazy from distributed import Client

from sheltie.atomic import PathLike
from sheltie.errors import InputError
from sheltie.inference.analysis import require_signal
from sheltie.inference.discovery.significance import significance
from sheltie.inference.fit.best_fit import free_fitter
from sheltie.inference.fit.request import Request
from sheltie.inference.fit.verb import fit
from sheltie.inference.limits.cls import test
from sheltie.inference.limits.verbs import compare, limit
from sheltie.inference.methods import Toys, choose_seed
from sheltie.inference.runners import Runner, Threads, Work
from sheltie.inference.shifts.restriction import restricted_values, wilks
from sheltie.inference.shifts.selection import by_channel, select
from sheltie.inference.shifts.verbs import leave_one_out, shifts
from sheltie.inference.statistics import statistic_kind
from sheltie.model import Model
from sheltie.model.model import require_model
from sheltie.results.kinds import record_from
from sheltie.results.record import Record, plain
from sheltie.workflows.many_points import goal_of, seed_of
from sheltie.workflows.storage.continuation import Continuation
from sheltie.workflows.storage.folder import Run, claim, other_model
from sheltie.workflows.storage.point_folder import PointFolder
from sheltie.workflows.storage.provenance import with_provenance
from sheltie.workflows.storage.reading import SINGLE_POINT
from sheltie.workflows.storage.saved_toys import Saving
lazy from sheltie.inference.toys.blocks import Block
lazy from sheltie.inference.toys.tally import Tally
lazy from sheltie.workflows.execution.dask_tasks import Cluster

OF_SIGNAL = (compare, limit, test, significance)
VERBS = (*OF_SIGNAL, fit, shifts, leave_one_out, wilks)
SELECTIONS = ("drop", "keep", "ignore")  # the options that choose bins


def run[Result: Record](
    verb: Callable[..., Result],
    model: Model,
    method: Toys | None = None,
    *,
    output: PathLike | None = None,
    client: Client | None = None,
    **options: Any,
) -> Result:
    """``verb(model, method, **options)``, saved as it goes or spread over a cluster.

    The `verb` is `compare`, `limit`, `test`, `significance`, `fit`, `shifts`, `leave_one_out` or
    `wilks`. `output` is a folder to save the toys to and continue from, and `client` a Dask client
    whose cluster runs them. Neither changes the result.

    >>> first = run(compare, model, Toys(precision=0.2), output="saved", cl=0.9)
    >>> run(compare, model, Toys(precision=0.2), output="saved", cl=0.9).toys == first.toys
    True
    """
    if verb not in VERBS:
        names = ", ".join(known.__name__ for known in VERBS)
        raise InputError(f"run takes one of sheltie's {names}, not {verb!r}")
    toys = Toys() if method is None else method
    if not isinstance(toys, Toys):
        raise InputError("only toys can be saved in an output folder or run on a cluster")
    (require_signal if verb in OF_SIGNAL else require_model)(model)

    with ExitStack() as stack:
        runner = toys.runner or Threads(toys.workers)
        if client is not None:
            runner = stack.enter_context(stack.enter_context(Cluster(client)).runner())
        if output is None:
            return verb(model, replace(toys, runner=runner), **options)

        for name in options.keys() & SELECTIONS:  # an iterator can be read only once
            options[name] = by_channel(model, select(model, options[name]))
        settings = _settings(verb, model, toys, options)
        wanted = Run(verb.__name__, settings, seed_of(toys), {SINGLE_POINT: {}})
        folder, this = stack.enter_context(claim(output, wanted))
        this = replace(this, seed=choose_seed(None)) if this.seed is None else this
        saved, goal = PointFolder.of(folder, SINGLE_POINT), goal_of(toys)
        if (continuation := Continuation.of(saved, saved.read(), model)) is None:
            raise other_model(folder)

        @cache
        def begin() -> None:
            this.write(folder)
            continuation.apply()
            saved.begin(model.digest)

        if content := continuation.valid.result(goal):
            if continuation.found.is_format_1:
                begin()
            result = cast(Result, record_from(content))
        else:
            runner = _BeginFirst(begin, Saving(saved.toys, runner))
            result = verb(model, replace(toys, seed=this.seed, runner=runner), **options)
            begin()  # a result may need no toy
            saved.finish(goal, result.to_dict(), model.digest)
        return with_provenance(result, folder, {SINGLE_POINT: result})


def _settings(
    verb: Callable[..., Any], model: Model, toys: Toys, options: dict[str, Any]
) -> dict[str, Any]:
    """The question, with defaults filled in, and in one form however it was written."""
    call = inspect.signature(verb).bind(None, None, **options)
    call.apply_defaults()
    question = {name: value for name, value in call.kwargs.items() if name != "progress"}
    question |= {name: question[name] or {} for name in question.keys() & SELECTIONS}
    statistic = toys.statistic
    if verb in OF_SIGNAL:
        statistic = statistic_kind(statistic, is_discovery=verb is significance).name
    elif verb is fit:
        question = Request.of(model, **question)._asdict()
    elif verb is wilks:
        question = {"restrict": restricted_values(free_fitter(model), **question)}
    return plain({"statistic": statistic, "ensemble": toys.ensemble, **question})


@dataclass(frozen=True)
class _BeginFirst:
    """A runner that calls `begin` first. So a run that is refused before any toy leaves no mark."""

    begin: Callable[[], None]
    runner: Runner

    def run(self, work: Work, blocks: Sequence[Block]) -> Iterator[list[Tally]]:
        self.begin()
        return self.runner.run(work, blocks)
