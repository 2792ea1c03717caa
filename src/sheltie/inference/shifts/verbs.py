"""The verbs for shifts between subsets of a binned model's data."""

from dataclasses import replace
from typing import Literal

import numpy as np

from sheltie.blas import one_blas_thread
from sheltie.errors import ComputationError, InputError
from sheltie.inference.fit.best_fit import BestFit, best_fit, free_fitter
from sheltie.inference.methods import Asymptotic, Toys, choose_seed
from sheltie.inference.notes import at_range_ends
from sheltie.inference.shifts.algebra import check_fraction, chi2_tail, subset_shift
from sheltie.inference.shifts.calibration import (
    BLINDED,
    Calibration,
    check_method,
    notes_on_cautions,
    toy_settings,
    unless_blinded,
)
from sheltie.inference.shifts.information import BinInformation, check_size
from sheltie.inference.shifts.selection import Selection, bins_in_use, by_channel, describe, select
from sheltie.inference.shifts.subset import (
    ShiftChi2,
    Subset,
    is_cheap_per_toy,
    minus_log_least_p,
    names_of,
)
from sheltie.inference.toys.pool import Progress
from sheltie.lists import quoted
from sheltie.model import Array, Model
from sheltie.results.shifts.parts import ChannelShift, Direction, ParameterShift
from sheltie.results.shifts.record import LeaveOneOut, Shifts
from sheltie.results.tails import AsymptoticTail

CUTOFF = 0.05  # in narrower directions, what is not linear in a model outweighs the noise
MOST_DIRECTIONS = 20  # that a result lists
MOST_CHANNELS_UNASKED = 24  # each is a further fit and a further matrix to invert
SHARED_INFORMATION = (
    "The model is large, so the toys use the covariances at the data's best fit, not at their own."
)


@one_blas_thread()
def shifts(
    model: Model,
    method: Asymptotic | Toys,
    *,
    drop: Selection = (),
    keep: Selection = (),
    ignore: Selection = (),
    cutoff: float = CUTOFF,
    each_channel: bool | Literal["full"] = True,
    progress: Progress | None = None,
) -> Shifts:
    """Test whether the parameters move by more than noise when some bins are left out.

    The shift Δ = subset − full has the covariance V = C_subset − C_full, and χ² = Δᵀ V⁻¹ Δ has
    as many degrees of freedom as V has rank (Gratton and Challinor, Eqs. 13 and 14). μ may be
    negative. `Toys` give the asymptotic p-value too.

    Args:
        drop: The bins that the subset lacks, as ``"SR"``, ``"CR*"``, ``"SR[0:3]"``, a list of
            these, or a mapping like that of `Model.drop`.
        keep: The only bins that the subset has.
        ignore: Bins that neither fit sees.
        cutoff: Directions of shift narrower than this fraction of the widest are left out.
        each_channel: Also give the asymptotic `leave_one_out`, if the model suits it. With
            ``"full"``, give it by `method` and with the same seed.

    >>> shifts(model, Toys(seed=1), drop="SR[0]").ndof
    1
    """
    model = _prepared(model, method, ignore, cutoff)
    is_dropped = _dropped_bins(model, drop, keep)
    if each_channel == "full":
        _require_channels(model)
    if isinstance(method, Toys):  # one seed must repeat both sets of toys
        method = replace(method, seed=choose_seed(method.seed))
    full = best_fit(model)
    subset = Subset(full, BinInformation(full.likelihood, full.point), is_dropped, cutoff)
    if not len(subset.measured):
        raise InputError("the subset measures no parameter, so there is no shift; keep more bins")
    in_full, in_subset = subset.estimates()
    shift = subset_shift(in_full, in_subset, max_ndof=subset.ndof)
    p = chi2_tail(subset.chi2, subset.ndof)
    unmeasured = names_of(full.likelihood, full.likelihood.fitted[~subset.is_measured])
    notes = [*full.notes, *_notes_on_subset(subset, unmeasured, cutoff)]

    statistic = ShiftChi2((subset,), with_shifts=True)
    calibration = Calibration(full, statistic, [subset.chi2], method, p, progress)
    notes += [*calibration.notes, *_notes_on_size(full, method)]

    channels, each = _channels_in_use(model), None
    if each_channel == "full":
        each = _leave_one_out(full, subset.information, method, cutoff, progress)
    elif each_channel and len(channels) > MOST_CHANNELS_UNASKED:
        notes.append(f"With {len(channels)} channels, leave-one-out is run only on request.")
    elif each_channel and len(channels) > 1 and not model.blinded:
        each = _leave_one_out(full, subset.information, Asymptotic(), cutoff, None)

    observed = (unless_blinded(model, c) for c in (in_full.values, in_subset.values, shift.values))
    expected = (column.tolist() for column in (shift.sigma, in_full.errors, in_subset.errors))
    columns = (*observed, *expected, calibration.sigma(len(shift.names)))
    pulls = unless_blinded(model, shift.pulls[:MOST_DIRECTIONS])
    vectors, _, widths = (column[:MOST_DIRECTIONS].tolist() for column in shift.directions)
    chi2, shown_p = unless_blinded(model, [subset.chi2, p])
    settings = {"dropped": describe(model, is_dropped), **_settings(model, method, cutoff)}
    return Shifts(
        digest=model.digest,
        settings=settings,
        notes=tuple(dict.fromkeys(notes)),
        parameters=tuple(map(ParameterShift, shift.names, *columns, strict=True)),
        unmeasured=tuple(unmeasured),
        directions=tuple(map(Direction, widths, pulls, map(tuple, vectors), strict=True)),
        chi2=chi2,
        ndof=subset.ndof,
        asymptotic=AsymptoticTail(shown_p),
        toys=calibration.tails[0],
        histogram=calibration.histogram(subset.ndof),
        scatter=calibration.scatter(shift, in_subset.errors, [model.poi]),
        leave_one_out=each,
    )


@one_blas_thread()
def leave_one_out(
    model: Model,
    method: Asymptotic | Toys,
    *,
    ignore: Selection = (),
    cutoff: float = CUTOFF,
    progress: Progress | None = None,
) -> LeaveOneOut:
    """Run the test of `shifts` with each channel dropped in turn, to find the one in tension.

    Among many channels some p-value is small by chance, so the result's own p-value is that of
    the smallest: asymptotically Bonferroni's bound, N × p, and for toys the fraction in which
    any channel is as discrepant.

    >>> leave_one_out(model, Asymptotic()).channels[0].name
    'CR'
    """
    model = _prepared(model, method, ignore, cutoff)
    _require_channels(model)
    full = best_fit(model)
    return _leave_one_out(
        full, BinInformation(full.likelihood, full.point), method, cutoff, progress
    )


def _require_channels(model: Model) -> None:
    if model.blinded:
        raise InputError(
            "leave-one-out needs observed data; ignore the channels that must stay unseen, "
            "instead of blinding them"
        )
    if len(_channels_in_use(model)) < 2:
        raise InputError("leave-one-out needs at least two channels; drop a range of bins instead")


def _leave_one_out(
    full: BestFit,
    information: BinInformation,
    method: Asymptotic | Toys,
    cutoff: float,
    progress: Progress | None,
) -> LeaveOneOut:
    model, notes, subsets = full.likelihood.model, full.notes, {}
    for name, bins in _channels_in_use(model).items():
        try:
            subsets[name] = Subset(full, information, bins, cutoff)
        except ComputationError:
            notes.append(f"The fit without '{name}' did not converge, so that channel is missing.")
    if not subsets:
        raise ComputationError("no fit without a channel converged")
    subsets = dict(sorted(subsets.items(), key=lambda item: _rank_key(item[1])))
    bound_in = {name: at_range_ends(s.fit.fitter, s.fit.point) for name, s in subsets.items()}
    notes += [
        f"In the fit without '{name}' the stated range binds for {quoted(names)}."
        for name, names in bound_in.items()
        if set(names) - set(at_range_ends(full.fitter, full.point))
    ]
    chi2 = np.array([subset.chi2 for subset in subsets.values()])
    ndof = np.array([subset.ndof for subset in subsets.values()])
    local = [chi2_tail(*test) for test in zip(chi2, ndof, strict=True)]
    bound = min(1.0, max(int(np.count_nonzero(ndof)), 1) * local[0])
    cautions = ["; ".join(subset.cautions()) or None for subset in subsets.values()]
    if doubtful := [name for name, caution in zip(subsets, cautions, strict=True) if caution]:
        notes += notes_on_cautions([f"see the cautions for {quoted(doubtful, 3)}"])

    observed = [*chi2, float(minus_log_least_p(chi2, ndof))]
    statistic = ShiftChi2(tuple(subsets.values()))
    calibration = Calibration(full, statistic, observed, method, bound, progress)
    *tails, overall = calibration.tails
    notes += [*calibration.notes, *_notes_on_size(full, method)]
    columns = (chi2.tolist(), ndof.tolist(), map(AsymptoticTail, local), tails, cautions)
    return LeaveOneOut(
        digest=model.digest,
        settings=_settings(model, method, cutoff),
        notes=tuple(notes),
        channels=tuple(map(ChannelShift, subsets, *columns, strict=True)),
        asymptotic=AsymptoticTail(bound),
        toys=overall,
    )


def _notes_on_size(full: BestFit, method: Asymptotic | Toys) -> list[str]:
    is_shared = isinstance(method, Toys) and not is_cheap_per_toy(full.likelihood)
    return [SHARED_INFORMATION] * is_shared


def _rank_key(subset: Subset) -> tuple[float, float]:
    """The p-value, and for those that underflow, what leads its logarithm."""
    ratio = max(subset.chi2 / max(subset.ndof, 1), 1)
    return chi2_tail(subset.chi2, subset.ndof), -subset.ndof * (ratio - 1 - np.log(ratio))


def _prepared(model: Model, method: Asymptotic | Toys, ignore: Selection, cutoff: float) -> Model:
    check_method(method)
    check_fraction("cutoff", cutoff)
    check_size(free_fitter(model).likelihood)
    is_ignored = select(model, ignore)
    return model.drop(by_channel(model, is_ignored)) if is_ignored.any() else model


def _dropped_bins(model: Model, drop: Selection, keep: Selection) -> Array:
    is_dropped, is_kept, is_used = select(model, drop), select(model, keep), bins_in_use(model)
    if is_kept.any():
        is_dropped |= ~is_kept
    if not (is_dropped & is_used).any():
        raise InputError("the subset is all of the data; name bins to drop, or fewer to keep")
    if not (~is_dropped & is_used).any():
        raise InputError("the subset has no bins left")
    return is_dropped & is_used


def _channels_in_use(model: Model) -> dict[str, Array]:
    is_used = bins_in_use(model)
    names = [name for name, bins in model.slices.items() if is_used[bins].any()]
    return {name: select(model, {name: None}) & is_used for name in names}


def _settings(model: Model, method: Asymptotic | Toys, cutoff: float) -> dict[str, object]:
    ignored = describe(model, ~bins_in_use(model))
    return {"poi": model.poi, "ignored": ignored, "cutoff": cutoff, **toy_settings(method)}


def _notes_on_subset(subset: Subset, unmeasured: list[str], cutoff: float) -> list[str]:
    model, notes = subset.full.likelihood.model, []
    notes += [
        note.replace("a fit to data", "the subset's fit")
        for note in subset.fit.notes
        if note not in subset.full.notes
    ]
    if model.blinded:
        notes.append(BLINDED)
    if unmeasured:
        notes.append(f"The subset cannot measure {quoted(unmeasured)}: left out, with no shift.")
    if n_narrow := subset.rank - subset.ndof:
        notes.append(
            f"The χ² leaves out {n_narrow} of {subset.rank} directions, which are too narrow "
            f"for the cutoff of {cutoff:g}."
        )
    if not subset.ndof:
        notes.append(
            "The dropped bins add nothing on the parameters that the subset measures, so there "
            "is nothing to test."
        )
    return notes + notes_on_cautions(subset.cautions())
