"""Expected yields at a point, and their uncertainties from a covariance of the parameters."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from sheltie.engine import Likelihood
from sheltie.engine.likelihood import NO_YIELD
from sheltie.engine.slopes import CellSlopes
from sheltie.errors import InputError
from sheltie.inference.fit.covariance import FactoredCovariance
from sheltie.model import Array, Model
from sheltie.model.model import require_model
from sheltie.model.names import suggest
from sheltie.results.fit.parts import Prediction, Yields

BATCH_NUMBERS = 1_000_000  # changes of yields that are in memory at once


def yields(
    model: Model, values: Mapping[str, float | Sequence[float] | Array] | None = None
) -> dict[str, dict[str, Array]]:
    """The expected yields in each bin, by channel and sample, with parameters at `values`.

    Parameters that are not named keep their initial values. Fixed ones may be named too, and
    bounds do not apply. The name of a per-bin modifier takes one number, or one for each of its
    parameters. A bin's total is the sum over samples, before the floor at zero.

    >>> yields(model, {"mu": 0.0, "jes": 1.0})["SR"]["top"]
    array([42., 23., 12.,  6.])
    """
    require_model(model)
    likelihood = Likelihood(model, keep_fixed=True)
    members: dict[str, list[int]] = {}
    for index, parameter in enumerate(model.parameters):
        for name in {parameter.name, parameter.group}:
            members.setdefault(name, []).append(index)
    point = likelihood.nominal.copy()
    for name, value in (values or {}).items():
        if name not in members:
            raise InputError(f"there is no parameter {name!r}{suggest(str(name), members)}")
        point[members[name]] = finite_numbers(value, f"the value of '{name}'", len(members[name]))
    return {
        channel.name: {s.name: row for s, row in zip(channel.samples, cells, strict=True)}
        for channel, cells in zip(
            model.channels, _by_channel(model, _cell_yields(likelihood, point)), strict=True
        )
    }


def finite_numbers(value: object, what: str, count: int | None = None) -> Array:
    """`value` as a row of finite numbers: one, or else `count` of them if that is given."""
    try:
        numbers = np.atleast_1d(np.asarray(value, float))
    except TypeError, ValueError:
        numbers = np.array([np.nan])
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise InputError(f"{what} must consist of finite numbers, not {value!r:.60}")
    if count is not None and len(numbers) not in (1, count):
        raise InputError(f"{what} has {len(numbers)} numbers, where {count} are needed")
    return numbers


def predictions(
    likelihood: Likelihood, point: Array, slopes: CellSlopes, covariance: FactoredCovariance
) -> list[Prediction]:
    """For each channel its yields at `point`, with errors √(J C Jᵀ) by linear propagation."""
    channels = likelihood.model.channels
    # A channel's table has a row for each sample and their total, and a column for each bin and
    # their sum.
    shapes = [(len(channel.samples), channel.n_bins) for channel in channels]
    blocks = [sparse.kron(*map(_with_sum, shape), "coo") for shape in shapes]
    to_tables = sparse.block_diag(blocks, "csr")
    values = to_tables @ _cell_yields(likelihood, point)
    errors = np.sqrt(np.maximum(_variances(to_tables, slopes, covariance), 0))
    numbers = np.stack([values, np.where(errors < NO_YIELD, 0, errors)], axis=1)
    stops = np.cumsum(np.prod(np.add(shapes, 1), axis=1))

    results = []
    for channel, table in zip(channels, np.split(numbers, stops[:-1]), strict=True):
        *samples, total = (
            Yields(tuple(row[:-1]), tuple(error[:-1]), row[-1], error[-1])
            for row, error in table.reshape(-1, channel.n_bins + 1, 2).mT.tolist()
        )
        names = [sample.name for sample in channel.samples]
        results.append(Prediction(dict(zip(names, samples, strict=True)), total))
    return results


def _with_sum(n: int) -> sparse.coo_array:
    """The matrix that repeats `n` numbers, and appends their sum."""
    rows, columns = np.append(np.arange(n), np.full(n, n)), np.tile(np.arange(n), 2)
    return sparse.coo_array((np.ones(2 * n), (rows, columns)))


def _variances(sums: sparse.csr_array, slopes: CellSlopes, covariance: FactoredCovariance) -> Array:
    """The variance of each of the `sums` [sum, cell]."""
    by_rate, direct = sums @ slopes.by_rate, sums @ (slopes.by_shapes + slopes.by_links)

    def along(directions: Array | sparse.csc_array) -> Array:
        changes = by_rate @ (slopes.of_rates @ directions) + direct @ directions
        return (changes**2).sum(axis=1)

    widths, removed = covariance.rest
    independent = sparse.diags_array(widths, format="csc")[:, widths > 0]
    # One parameter moves only the sums that hold its samples, where a dense direction moves all.
    n_moved = (by_rate != 0).sum(axis=0) @ (slopes.of_rates != 0).sum(axis=1) + direct.nnz
    variances = along(covariance.sparse_roots)
    for sign, directions, n_each in (
        (1, independent, n_moved // max(independent.shape[1], 1) + 1),
        (-1, removed, sums.shape[0]),
        (1, covariance.factor, sums.shape[0]),
    ):
        size = max(BATCH_NUMBERS // n_each, 8)
        for first in range(0, directions.shape[1], size):
            variances += sign * along(directions[:, first : first + size])
    return variances


def _cell_yields(likelihood: Likelihood, points: Array) -> Array:
    cells = likelihood.cell_yields(points)
    return np.where(np.abs(cells) < NO_YIELD, 0.0, cells)


def _by_channel(model: Model, cells: Array) -> Iterator[Array]:
    """[..., cell] as one [..., sample, bin] for each channel."""
    first = 0
    for channel in model.channels:
        shape = (len(channel.samples), channel.n_bins)
        yield cells[..., first : first + shape[0] * shape[1]].reshape(*cells.shape[:-1], *shape)
        first += shape[0] * shape[1]
