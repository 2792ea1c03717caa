"""The work on one point, in a form that can travel to another process."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sheltie.errors import ComputationError, InputError
from sheltie.inference.methods import Asymptotic, Toys
from sheltie.inference.runners import Runner
from sheltie.model import Model
from sheltie.model.point import Point
from sheltie.results.comparison import Comparison
from sheltie.results.limits import Limit
from sheltie.results.points import PointResult
from sheltie.workflows.folder import PointFolder
from sheltie.workflows.saved_toys import Saving
from sheltie.workflows.storage import StorageError
lazy from sheltie.inference.limits import compare, limit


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
        if isinstance(self.method, Asymptotic):
            return limit(model, self.method, cl=self.cl, quantiles=self.quantiles)
        verb = compare if self.both else limit
        method = replace(self.method, runner=runner)
        return verb(model, method, cl=self.cl, quantiles=self.quantiles)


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
