"""The verb for a fit with its diagnostics."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sheltie.blas import one_blas_thread
from sheltie.engine.slopes import cell_slopes
from sheltie.errors import InputError
from sheltie.inference.fit import estimates
from sheltie.inference.fit.best_fit import BestFit, best_fit, best_fit_from
from sheltie.inference.fit.covariance import FactoredCovariance
from sheltie.inference.fit.crossings import Profiler
from sheltie.inference.fit.curvature import Curvature, curvature_at
from sheltie.inference.fit.goodness import goodness_of_fit, notes_on_goodness
from sheltie.inference.fit.notes import notes_on_fit
from sheltie.inference.fit.request import Names, Request, matching
from sheltie.inference.fit.yields import predictions
from sheltie.inference.methods import Asymptotic, Method, Toys, require_method
from sheltie.inference.toys.pool import Progress
from sheltie.lists import quoted
from sheltie.model import Array, Model, NormFactor, Setting
from sheltie.model.model import require_model
from sheltie.results.fit.parts import ChannelYields
from sheltie.results.fit.record import Fit

N_TOYS = 1000  # they give a p-value of 0.05 to 14%
MOST_REFITS = 5  # each repeats all conditional fits, from a lower minimum that one of them found
MOST_INTERVALS = 50  # unless asked for by name, since each takes several fits
MOST_IMPACTS, MOST_PER_BIN_IMPACTS = 500, 50  # the same, in a large model


class Fitted(NamedTuple):
    """A fit at the lowest minimum found, with the `fields` of its record that need its profiles."""

    profiler: Profiler
    fields: dict[str, Any]
    notes: list[str]


@one_blas_thread()
def fit(
    model: Model,
    method: Asymptotic | Toys | None = None,
    *,
    mu: float | None = None,
    intervals: Names | None = None,
    impacts: Names | None = None,
    scan: Sequence[float] | Array | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Fit `model` to its data, with μ of either sign, and work out the diagnostics.

    Channels that `blind` gave stand-in data are predicted, not fitted: parameters and yields come
    from the other channels, with μ held at 0 unless `mu` is given. Only the error, the scan and the
    impacts of a free μ use the stand-ins, and are those to be expected.

    Args:
        method: With `Toys`, the goodness of fit also gets a p-value from `n_toys` toys, by
            default 1,000.
        mu: Hold μ at this value; 0 gives the fit of the background alone.
        intervals: Names or globs of parameters that get a profile-likelihood interval, beside μ
            and those without a curvature. The default is the free normalisations.
        impacts: Names or globs of parameters whose impact on μ is wanted; ``()`` for none. The
            default is all, but in a large model only 50 per-bin ones: the most correlated with μ.
        scan: The values of μ at which to give −2 ln λ; ``()`` for none. The default is 41
            within ±3σ.

    >>> result = fit(model, Toys(seed=1), intervals="*")
    >>> round(result["mu"].value, 2), result.impacts[0].name
    (0.31, 'jes')
    """
    require_model(model)
    toys = _checked_toys(method)
    request = Request.of(model, mu, intervals, impacts, scan)
    profiler, fields, notes = (_fit_open_channels if model.stand_ins else _fit)(model, request)
    best, goodness = profiler.best, None
    if not model.blinded:
        goodness = goodness_of_fit(best, profiler.curvature.n_determined, toys, progress)
        notes += notes_on_goodness(best, goodness)
    return Fit(
        digest=model.digest,
        settings={
            "poi": model.poi,
            "mu": request.mu,
            "n_toys": toys and toys.n_toys,
            "intervals": request.intervals,
            "impacts": request.impacts,
        },
        notes=tuple(notes),
        poi=model.poi,
        blinded=model.blinded,
        goodness_of_fit=goodness,
        channels=tuple(_channels(model, best, profiler.curvature)),
        **fields,
    )


def _fit(model: Model, request: Request) -> Fitted:
    if request.mu is not None and model.poi is not None:
        # As a fixed parameter, a held μ drops out of every covariance and of the toys.
        held = Setting(model.poi, init=request.mu, fixed=True, bounds=(-math.inf, math.inf))
        model = replace(model, poi=None, settings=(*model.settings, held))
    best = best_fit(model)
    for refits in range(MOST_REFITS + 1):
        profiler = Profiler(best, curvature_at(best))
        fields = _profile(profiler, request)
        if profiler.lower_point is None or refits == MOST_REFITS:
            break
        best = best_fit_from(best.fitter, profiler.lower_point)

    covariance = estimates.covariance(profiler)
    notes = [*best.notes, *notes_on_fit(profiler, fields["parameters"], covariance, refits)]
    n_impacts, n_nuisances = len(fields["impacts"]), len(best.likelihood.fitted) - 1
    if request.impacts is None and 0 < n_impacts < n_nuisances:
        notes.append(
            f"Of {n_nuisances:,} nuisance parameters only {n_impacts} have impacts, chosen by "
            f"their correlation with '{model.poi}'. Name others, or '*', to get theirs."
        )
    return Fitted(profiler, fields | {"covariance": covariance}, notes)


def _fit_open_channels(model: Model, request: Request) -> Fitted:
    """The fit that leaves out the stand-in data, which are no measurement, but for a free μ."""
    held = Request(request.mu or 0.0, request.intervals, None, None)
    profiler, fields, notes = _fit(model.drop(model.stand_ins), held)
    hidden = quoted(model.stand_ins)
    notes.append(
        f"The data of {hidden} are stand-ins, and no measurement. Parameters, yields and their "
        "errors come from the other channels."
    )
    if unknown := [p.name for p in fields["parameters"] if p.status == "undetermined"]:
        notes.append(
            f"The other channels do not determine {quoted(unknown)}. Yields in {hidden} that "
            "depend on them are no prediction, and have more uncertainty than is given."
        )
    if model.poi is None or request.mu is not None:
        return Fitted(profiler, fields, notes)

    expected, poi = _fit(model, request._replace(intervals=[])), model.index(model.poi)
    parameters = list(fields["parameters"])
    parameters[poi] = expected.fields["parameters"][poi]
    notes.append(
        f"That fit is of the background alone. The value, error, scan and impacts of '{model.poi}' "
        "are those expected, from a second fit that includes the stand-ins."
    )
    notes += [f"Second fit: {note}" for note in expected.notes if note not in notes]
    of_signal = {key: expected.fields[key] for key in ("scan", "impacts")}
    return Fitted(profiler, fields | of_signal | {"parameters": tuple(parameters)}, notes)


def _profile(profiler: Profiler, request: Request) -> dict[str, Any]:
    """The fields of the record that take conditional fits."""
    likelihood, curvature = profiler.best.likelihood, profiler.curvature
    model, poi, fitted = likelihood.model, likelihood.poi, likelihood.fitted
    if request.intervals is None:
        free = [
            k for k, p in enumerate(model.parameters) if not p.has_penalty and p.name == p.group
        ]
        intervals = np.intersect1d(free, fitted)[:MOST_INTERVALS].tolist()
    else:
        intervals = matching(model, request.intervals)
    without_error = fitted[~curvature.has_error[fitted]][:MOST_INTERVALS]
    chosen = np.intersect1d([*intervals, *without_error, -1 if poi is None else poi], fitted)
    found = estimates.profile_intervals(profiler, chosen.astype(int))
    parameters = tuple(estimates.fitted_parameters(profiler, found))
    if poi is None:
        return {"parameters": parameters, "scan": None, "impacts": ()}

    mus, ranked = request.scan, np.setdiff1d(fitted, poi)
    scan = estimates.profile_scan(profiler, poi, mus) if mus is None or len(mus) else None
    if request.impacts is not None:
        ranked = ranked[np.isin(ranked, matching(model, request.impacts))]
    elif profiler.is_large:
        ranked = _most_correlated(profiler, poi, ranked)
    if curvature.is_undetermined[poi]:
        ranked = ranked[:0]
    errors = np.array([parameters[k].error or profiler.widths[k] for k in ranked])
    changes = estimates.impacts(profiler, poi, ranked, errors)
    return {"parameters": parameters, "scan": scan, "impacts": tuple(changes)}


def _most_correlated(profiler: Profiler, poi: int, nuisances: Array) -> Array:
    """Those whose impact is largest in the linear approximation, with few per-bin ones."""
    linear = profiler.curvature.observed.rows(np.array([poi]), nuisances)[0]
    ranked = nuisances[np.argsort(-np.abs(linear / profiler.widths[nuisances]), stable=True)]
    parameters = profiler.best.likelihood.model.parameters
    is_per_bin = np.array([parameters[k].name != parameters[k].group for k in ranked], bool)
    return np.append(ranked[~is_per_bin][:MOST_IMPACTS], ranked[is_per_bin][:MOST_PER_BIN_IMPACTS])


def _channels(model: Model, best: BestFit, curvature: Curvature) -> Iterator[ChannelYields]:
    """Before the fit, parameters are independent, and free ones have no uncertainty."""
    likelihood, poi, covariance = best.likelihood, model.poi, curvature.observed
    prior = FactoredCovariance.diagonal(covariance.layout, estimates.Constraints.of(model).width)
    nominal = likelihood.nominal
    before = predictions(likelihood, nominal, cell_slopes(likelihood, nominal), prior)
    after = predictions(likelihood, best.point, curvature.slopes, covariance)
    for channel, prefit, postfit in zip(model.channels, before, after, strict=True):
        yield ChannelYields(
            name=channel.name,
            edges=None if channel.edges is None else tuple(channel.edges.tolist()),
            data=tuple(channel.data.tolist()),
            dropped=tuple(channel.dropped),
            signals=tuple(
                sample.name
                for sample in channel.samples
                if any(isinstance(m, NormFactor) and m.name == poi for m in sample.modifiers)
            ),
            prefit=prefit,
            postfit=postfit,
        )


def _checked_toys(method: Method | None) -> Toys | None:
    if method is None:
        return None
    require_method(method)
    if method.ensemble != "frequentist":
        raise InputError("the goodness of fit takes frequentist toys, not hybrid ones")
    for name in ("statistic", "precision", "max_toys"):
        if getattr(method, name, None) is not None:
            raise InputError(f"a fit takes no {name}; its toys have n_toys, seed and workers")
    return replace(method, n_toys=method.n_toys or N_TOYS) if isinstance(method, Toys) else None
