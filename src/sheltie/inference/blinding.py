"""Replacing a model's data by Asimov data."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from sheltie.engine import Fitter, Likelihood, fit_with_restarts
from sheltie.errors import ComputationError, InputError
from sheltie.inference.analysis import require_signal
from sheltie.model import Array, Gaussian, Model, Poisson, Setting
from sheltie.model.model import require_model


def blind(model: Model, channels: str | Sequence[str] | None = None) -> Model:
    """`model` with its data replaced by the background's Asimov set, and marked as blinded.

    By default all channels get their nominal background. If `channels` are named, only they are
    replaced, by the prediction of a background-only fit to the others, and become its `stand_ins`.
    """
    require_model(model)
    hidden = [channels] if isinstance(channels, str) else list(channels or model.slices)
    for name in hidden:
        model.channel(name)
    hidden = [name for name in model.slices if name in (*model.stand_ins, *hidden)]
    likelihood = Likelihood(model)
    point = _nominal(likelihood, 0.0)
    if set(hidden) == set(model.slices):
        return replace(_asimov_model(likelihood, point), blinded=True, stand_ins=())

    others = Likelihood(model.drop(dict.fromkeys(hidden)))
    data = others.observed.copy()
    for name in hidden:
        data[model.slices[name]] = 0
    fit = fit_with_restarts(Fitter(others), data, point, held=likelihood.poi)
    if not fit.converged[0]:
        raise ComputationError("the background fit to the channels that stay open did not converge")
    predicted, counts = np.maximum(likelihood.yields(fit.points[0]), 0), model.data
    for name in hidden:
        counts[model.slices[name]] = predicted[model.slices[name]]
    return replace(model.with_data(counts), blinded=True, stand_ins=hidden)


def inject(model: Model, mu: float) -> Model:
    """`model` with its data replaced by the nominal Asimov set with a signal of strength `mu`."""
    require_signal(model)
    if not (isinstance(mu, Real) and math.isfinite(mu)):
        raise InputError(f"the injected signal strength must be a number, not {mu!r}")
    likelihood = Likelihood(model)
    note = f"The data are an Asimov set with a signal of strength {mu:g} injected."
    asimov = _asimov_model(likelihood, _nominal(likelihood, mu))
    return replace(asimov, blinded=False, stand_ins=(), notes=(*model.notes, note))


def _nominal(likelihood: Likelihood, mu: float) -> Array:
    point = likelihood.nominal.copy()
    if likelihood.poi is not None:
        point[likelihood.poi] = mu
    return point


def _asimov_model(likelihood: Likelihood, point: Array) -> Model:
    """The model whose counts and auxiliary data are those expected at `point`."""
    model, n_bins = likelihood.model, likelihood.n_bins
    expected, settings = likelihood.expected(point), []
    for k in np.flatnonzero(expected[n_bins:] != likelihood.observed[n_bins:]):
        parameter, value = model.parameters[likelihood.constrained[k]], float(expected[n_bins + k])
        match parameter.constraint:
            case Gaussian(_, sigma):
                settings.append(Setting(parameter.name, constraint=Gaussian(value, sigma)))
            case Poisson(_, tau):
                settings.append(Setting(parameter.name, constraint=Poisson(value, tau)))
    return model.with_data(np.maximum(likelihood.yields(point), 0)).with_settings(settings)
