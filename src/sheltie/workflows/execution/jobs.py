"""The work on one point, in a form that can travel to another process."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from sheltie.errors import ComputationError, InputError, NoSignalError
from sheltie.inference.methods import Asymptotic, Toys
from sheltie.inference.runners import Runner
from sheltie.inference.statistics import statistic_kind
from sheltie.model import Model
from sheltie.model.point import Point
from sheltie.results.comparison.record import Comparison
from sheltie.results.limit.record import Limit
from sheltie.results.points.entry import PointResult
from sheltie.workflows.storage.access import StorageError
from sheltie.workflows.storage.point_folder import PointFolder
from sheltie.workflows.storage.saved_toys import Saving
lazy from sheltie.inference.limits.verbs import compare, limit

NO_SIGNAL = "There is no signal, so nothing is excluded."


class RunStopped(ComputationError):
    """What runs the points is broken. Unlike the error of a point, this ends the run."""


@dataclass(frozen=True)
class Question:
    """What to compute for a model: the limit from `method`, or `both` limits."""

    method: Asymptotic | Toys
    cl: float
    quantiles: tuple[float, ...]
    both: bool

    def answer(self, model: Model, runner: Runner) -> Comparison | Limit:
        """The limits of `model`. Without a signal it has none, which is no failure."""
        if model.poi is not None:
            with suppress(NoSignalError):
                return self._limits(model, runner)
        return self._no_limits(model)

    def _limits(self, model: Model, runner: Runner) -> Comparison | Limit:
        if isinstance(self.method, Asymptotic):
            return limit(model, self.method, cl=self.cl, quantiles=self.quantiles)
        verb = compare if self.both else limit
        method = replace(self.method, runner=runner)
        return verb(model, method, cl=self.cl, quantiles=self.quantiles)

    def _no_limits(self, model: Model) -> Comparison | Limit:
        settings = {
            "poi": model.poi or "μ",
            "statistic": statistic_kind(self.method.statistic).name,
            "ensemble": self.method.ensemble,
            "cl": self.cl,
            "quantiles": list(self.quantiles),
        }
        unbounded = partial(
            Limit.unbounded,
            digest=model.digest,
            settings=settings,
            blinded=model.blinded,
            notes=[*model.notes, NO_SIGNAL],
        )
        if isinstance(self.method, Asymptotic):
            return unbounded("asymptotic")
        toys = unbounded("toys", seed=self.method.seed)
        return Comparison.of(unbounded("asymptotic"), toys) if self.both else toys


def has_no_signal(point: PointResult) -> bool:
    return point.result is not None and NO_SIGNAL in point.result.notes


@dataclass(frozen=True)
class Job:
    """A `question` about a `point`, whose toys are kept in `folder` if there is one."""

    point: Point
    question: Question
    folder: PointFolder | None = None

    def run(self, runner: Runner) -> PointResult:
        """Do all the work here, with `runner` for the toys that are not saved yet."""
        saving = Saving(self.folder.toys, runner) if self.folder else runner
        return self.outcome(lambda: self.question.answer(self.begin(), saving))

    def begin(self) -> Model:
        """Build the model, and note its digest in the folder."""
        model = self.point.load()
        if not isinstance(model, Model):
            raise InputError(f"expected a Model, not {type(model).__name__}")
        if self.folder:
            self.folder.begin(model.digest)
        return model

    def outcome(self, compute: Callable[[], Comparison | Limit]) -> PointResult:
        """The result of `compute`, or its error. Only a fault of the whole run is raised."""
        name, coordinates = self.point.name, dict(self.point.coordinates)
        try:
            return PointResult(name, coordinates, compute())
        except StorageError, RunStopped:
            raise
        except (InputError, ComputationError) as error:
            return PointResult(name, coordinates, error=str(error))
        except Exception as error:  # the model may come from any function of the user's
            return PointResult(name, coordinates, error=f"{type(error).__name__}: {error}")
