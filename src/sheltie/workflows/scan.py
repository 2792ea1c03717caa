"""The limits of a whole grid of signals."""

from collections.abc import Callable, Iterable, Sequence

lazy from distributed import Client

from sheltie.atomic import PathLike
from sheltie.inference.methods import Asymptotic, Toys
from sheltie.model.point import Point
from sheltie.results.limit.record import BAND
from sheltie.results.scan.record import Scan
from sheltie.workflows.many_points import run_points


def scan(
    points: Iterable[Point],
    method: Asymptotic | Toys | None = None,
    *,
    cl: float = 0.95,
    quantiles: Sequence[float] = BAND,
    compare: bool = True,
    workers: int | None = None,
    output: PathLike | None = None,
    client: Client | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Scan:
    """The toy and asymptotic limits, their ratio and the verdict, for each of the signal `points`.

    They come from `list_signals`, or are made with `Point`. One that fails keeps its error and
    does not stop the others; see `Scan.failed`. One without a signal has no limits, and
    is not excluded.

    Args:
        method: `Toys()` by default. Each point's seed derives from its seed and the point's name,
            so a result depends neither on the other points nor on who computes it.
        cl, quantiles: As for `limit`. The middle quantile must be the median.
        compare: Whether `Toys` give both limits, or only their own.
        workers: The number of cores: by default that of `method`, or else all.
        output: A folder to save to and continue from.
        client: A Dask client, whose cluster then does the work.
        progress: Called with the number of points done and the number in all.

    >>> result = scan([Point("light", {"mass": 500}, lambda: model)], Asymptotic())
    >>> result["light"].asymptotic.observed == limit(model, Asymptotic()).observed
    True
    """
    return run_points(
        Scan,
        points,
        method,
        cl=cl,
        quantiles=quantiles,
        compare=compare,
        workers=workers,
        output=output,
        client=client,
        progress=progress,
    )
