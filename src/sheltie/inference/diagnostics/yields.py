"""Expected yields at a point, and their uncertainties from a covariance of the parameters."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sheltie.engine import Likelihood
from sheltie.engine.likelihood import NO_YIELD
from sheltie.errors import InputError
from sheltie.inference.diagnostics.covariance import FactoredCovariance
from sheltie.model import Array, Model
from sheltie.model.model import require_model
from sheltie.model.names import suggest
from sheltie.results.fits import Prediction, Yields

STEP = 1e-3  # standard deviations
BATCH_NUMBERS = 1_000_000


def yields(
    model: Model, values: Mapping[str, float | Sequence[float] | Array] | None = None
) -> dict[str, dict[str, Array]]:
    """The expected yields in each bin, by channel and sample, with parameters at `values`.

    Parameters that are not named keep their initial values. Fixed ones may be named too, and
    bounds do not apply. The name of a per-bin modifier takes one number, or one for each of its
    parameters. A bin's total is the sum over samples, before the floor at zero.

    >>> yields(model, {"mu": 0.0, "energy_scale": 1.0})["SR"]["top"]
    >>> yields(model, fit(model).values)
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
    likelihood: Likelihood, point: Array, covariance: FactoredCovariance
) -> list[Prediction]:
    """For each channel its yields at `point`, with errors √(J C Jᵀ) by linear propagation."""
    model = likelihood.model
    central = [_with_total(cells) for cells in _by_channel(model, _cell_yields(likelihood, point))]
    of_bins = [np.zeros(table.shape) for table in central]
    of_sums = [np.zeros(len(table)) for table in central]
    for directions, is_local in ((covariance.factor.T, False), (covariance.local_directions, True)):
        for slopes in _slopes(likelihood, point, directions[directions.any(axis=1)]):
            for c, cells in enumerate(_by_channel(model, slopes)):
                table = _with_total(cells)
                squares = np.sum(table**2, axis=0)
                of_bins[c] += squares
                # The bins of a local direction vary independently of each other.
                of_sums[c] += squares.sum(axis=1) if is_local else np.sum(table.sum(axis=2) ** 2, 0)

    results = []
    for channel, *numbers in zip(model.channels, central, of_bins, of_sums, strict=True):
        *samples, total = (
            Yields(tuple(row.tolist()), tuple(np.sqrt(bins).tolist()), float(row.sum()), sum_**0.5)
            for row, bins, sum_ in zip(*numbers[:2], numbers[2].tolist(), strict=True)
        )
        names = [sample.name for sample in channel.samples]
        results.append(Prediction(dict(zip(names, samples, strict=True)), total))
    return results


def _cell_yields(likelihood: Likelihood, points: Array) -> Array:
    cells = likelihood.cell_yields(points)
    return np.where(np.abs(cells) < NO_YIELD, 0.0, cells)


def _slopes(likelihood: Likelihood, point: Array, directions: Array) -> Iterator[Array]:
    """The change of the cells' yields along each direction, in batches [direction, cell]."""
    size = max(BATCH_NUMBERS // len(likelihood.cells.bin), 8)
    for first in range(0, len(directions), size):
        steps = STEP * directions[first : first + size]
        above, below = (_cell_yields(likelihood, point + side * steps) for side in (1, -1))
        yield (above - below) / (2 * STEP)


def _by_channel(model: Model, cells: Array) -> Iterator[Array]:
    """[..., cell] as one [..., sample, bin] for each channel."""
    first = 0
    for channel in model.channels:
        shape = (len(channel.samples), channel.n_bins)
        yield cells[..., first : first + shape[0] * shape[1]].reshape(*cells.shape[:-1], *shape)
        first += shape[0] * shape[1]


def _with_total(cells: Array) -> Array:
    return np.concatenate([cells, cells.sum(axis=-2, keepdims=True)], axis=-2)
