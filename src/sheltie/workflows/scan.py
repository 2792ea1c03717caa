"""The limits of a whole grid of signals."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from sheltie.formats.files import PathLike
from sheltie.inference.methods import Asymptotic, Toys
from sheltie.model.point import Point
from sheltie.results.scans import Scan
from sheltie.workflows.points import run_points

if TYPE_CHECKING:
    from distributed import Client


def scan(
    points: Iterable[Point],
    method: Asymptotic | Toys | None = None,
    *,
    cl: float = 0.95,
    compare: bool = True,
    workers: int | None = None,
    output: PathLike | None = None,
    client: "Client | None" = None,
    progress: Callable[[int, int], None] | None = None,
) -> Scan:
    """The toy and asymptotic limits, their ratio and the verdict, for each of the signal `points`.

    They come from `list_signals`, or are made with `Point`. One that fails keeps its error and
    does not stop the others; see `Scan.failed`.

    `Toys`, the default `method`, give both limits, or without `compare` only their own. Each
    point's seed derives from that of `method` and the point's name, so its result depends neither
    on the other points nor on who computes it. `workers` is the number of cores; with a Dask
    `client`, its cluster does the work. `output` is a folder to save to and continue from.
    `progress` is called with the number of points done and the number in all.

    >>> scan(list_signals("histograms/search.yaml"), Toys(seed=1)).plot("limits.pdf")
    """
    return run_points(
        Scan,
        points,
        Toys() if method is None else method,
        cl=cl,
        compare=compare,
        workers=workers,
        output=output,
        client=client,
        progress=progress,
    )
