"""A range that the input states is named wherever it binds."""

from shift_models import counting

import sheltie
from sheltie import Asymptotic, Setting


def binds(result, where):
    return any(f"{where} the stated range binds for 'k'" in note for note in result.notes)


def test_in_the_full_fit():
    model = counting(500, 11_000, 2_750).with_settings([Setting("k", bounds=(0.5, 1.05))])
    assert binds(sheltie.shifts(model, Asymptotic(), drop="VR"), "a fit to data")
    assert binds(sheltie.leave_one_out(model, Asymptotic()), "a fit to data")
    assert binds(sheltie.wilks(model, Asymptotic(), restrict={"mu": 0}), "a fit to data")


def test_in_a_subset_alone():
    model = counting(500, 10_000, 2_750).with_settings([Setting("k", bounds=(0.5, 1.05))])
    result = sheltie.shifts(model, Asymptotic(), drop="CR")
    assert binds(result, "the subset's fit") and not binds(result, "a fit to data")
    assert binds(result.leave_one_out, "the fit without 'CR'")


def test_in_the_restricted_fit_alone():
    model = counting(1_400, 10_000, 2_500).with_settings([Setting("k", bounds=(0.5, 1.05))])
    result = sheltie.wilks(model, Asymptotic(), restrict={"mu": 0})
    assert binds(result, "the restricted fit") and not binds(result, "a fit to data")
