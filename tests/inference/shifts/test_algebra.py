"""The algebra, against least-squares fits of a linear model, for which it is exact."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sheltie import InputError
from sheltie.nested import Chain, Estimate, extension_shift, independent_shift, subset_shift

N_TOYS = 20_000
NAMES = ["a", "b", "c", "d"]
TRUTH = np.array([1.0, -2.0, 0.5, 0.0])
DESIGN = np.random.default_rng(1).standard_normal((14, 4))
DATA = DESIGN @ TRUTH + np.random.default_rng(2).standard_normal((N_TOYS, 14))


def least_squares(rows, n_parameters=4, data=DATA):
    """The first toy's estimate, then all toys' values and residual sums of squares."""
    design = DESIGN[rows, :n_parameters]
    values = np.linalg.lstsq(design, data[:, rows].T)[0].T
    residual = np.sum((data[:, rows] - values @ design.T) ** 2, axis=1)
    estimate = Estimate(values[0], np.linalg.inv(design.T @ design), NAMES[:n_parameters])
    return estimate, values, residual


def assert_covariance(samples, expected):
    variances = np.diag(expected)
    errors = np.sqrt((np.outer(variances, variances) + expected**2) / len(samples))
    assert np.all(np.abs(samples.T @ samples / len(samples) - expected) <= 4 * errors + 1e-12)


def assert_law(shift, samples):
    assert_covariance(samples, shift.covariance)
    assert stats.kstest(shift.chi2_of(samples), stats.chi2(shift.ndof).cdf).pvalue > 0.01
    assert shift.chi2 == pytest.approx(shift.chi2_of(samples[0]))
    assert shift.p == pytest.approx(stats.chi2.sf(shift.chi2, shift.ndof))
    vectors = shift.directions.vectors
    np.testing.assert_allclose(vectors.T @ vectors, shift.covariance, atol=1e-10)
    np.testing.assert_allclose(shift.pulls @ vectors, shift.values, atol=1e-10)


def test_one_parameter_in_closed_form():
    shift = subset_shift(Estimate(1.0, 0.3**2), Estimate(1.8, 0.5**2))
    assert (shift.sigma[0], shift.chi2, shift.ndof) == pytest.approx((0.4, 4, 1))
    assert (shift.p, shift.directions.widths[0]) == pytest.approx((2 * stats.norm.sf(2), 0.8))


@pytest.mark.parametrize(("n_kept", "ndof"), [(13, 1), (12, 2), (10, 4), (7, 4)])
def test_subset_shifts_follow_equations_13_and_14(n_kept, ndof):
    full, all_values, all_residual = least_squares(slice(None))
    subset, values, residual = least_squares(slice(n_kept))
    shift = subset_shift(full, subset)
    assert shift.ndof == ndof
    assert_law(shift, values - all_values)
    assert_covariance(shift.draw(N_TOYS, seed=3), shift.covariance)
    if ndof == 14 - n_kept:  # then it is all that the dropped points add to the residual
        assert shift.chi2 == pytest.approx(all_residual[0] - residual[0])


def test_independent_shifts_follow_equation_17():
    first, second = least_squares(slice(7)), least_squares(slice(7, None))
    assert_law(independent_shift(first[0], second[0]), first[1] - second[1])


def test_extension_shifts_follow_equations_26_and_29():
    data = DATA - DESIGN[:, 2] * TRUTH[2]
    extended, all_values, all_residual = least_squares(slice(None), 4, data)
    restricted, values, residual = least_squares(slice(None), 2, data)
    shift = extension_shift(extended, restricted.select(["b", "a"]), {"d": 0, "c": 0})
    shifts = all_values - np.pad(values, ((0, 0), (0, 2)))
    assert shift.ndof == 2
    assert_law(shift, shifts)
    np.testing.assert_allclose(shift.chi2_of(shifts), residual - all_residual, atol=1e-9)


def test_the_tolerance_term_is_the_papers_and_tames_rough_fits():
    full, all_values, _ = least_squares(slice(None))
    subset, values, _ = least_squares(slice(10))
    diagonals = full.errors**2 + subset.errors**2
    misses = 0.2 * np.sqrt(diagonals) * np.random.default_rng(4).standard_normal(values.shape)
    rough = values - all_values + misses
    shift = subset_shift(full, subset, tolerance=0.2)
    covariance = subset.covariance - full.covariance + 0.2**2 * np.diag(diagonals)
    assert shift.chi2 == pytest.approx(shift.values @ np.linalg.solve(covariance, shift.values))
    assert stats.kstest(shift.chi2_of(rough), stats.chi2(4).cdf).pvalue > 0.01
    assert subset_shift(full, subset).chi2_of(rough).mean() > 5
    assert subset_shift(full, least_squares(slice(12))[0], tolerance=0.2).ndof == 2


def test_narrow_directions_can_be_left_out():
    full = Estimate([0, 0, 0], np.diag([0.36, 0.91, 0.9999]))
    subset = Estimate([0.8, 0.6, 0.5], np.eye(3))
    assert subset_shift(full, subset).chi2 == pytest.approx(1 + 4 + 2500)
    assert subset_shift(full, subset, cutoff=0.05).chi2 == pytest.approx(1 + 4)
    assert subset_shift(full, subset, max_ndof=1).chi2 == pytest.approx(1)
    same = subset_shift(full, full)
    assert (same.chi2, same.ndof, same.p) == (0, 0, 1)


@given(st.integers(0, 10**6), st.integers(7, 13))
def test_the_chi2_does_not_depend_on_units_or_linear_changes(seed, n_kept):
    rng = np.random.default_rng(seed)
    change = 10.0 ** rng.uniform(-9, 9, (4, 1)) * (np.eye(4) + 0.2 * rng.uniform(-1, 1, (4, 4)))
    full, subset = (
        least_squares(slice(None), data=DATA[:1])[0],
        least_squares(slice(n_kept), data=DATA[:1])[0],
    )
    subset = Estimate(subset.values + 0.1, subset.covariance, NAMES)  # not along the directions
    changed = [
        Estimate(change @ e.values, change @ e.covariance @ change.T) for e in (full, subset)
    ]
    before, after = subset_shift(full, subset), subset_shift(*changed)
    assert (after.chi2, after.ndof) == pytest.approx((before.chi2, before.ndof), rel=1e-6)


def test_parameters_are_matched_by_name_and_may_be_fixed():
    full = Estimate([5, 1, 7], np.diag([1, 0.09, 0]), ["mu", "k", "fixed"])
    shift = subset_shift(full, Estimate([7, 1.8], np.diag([0, 0.25]), ["fixed", "k"]))
    assert (shift.names, shift.ndof, shift.chi2) == (("k", "fixed"), 1, pytest.approx(4))
    assert "'mu'" in shift.notes[0]


def test_a_direction_of_negative_variance_is_left_out_with_a_note():
    shift = subset_shift(Estimate([0, 0], np.diag([0.36, 1.1])), Estimate([0.8, 1], np.eye(2)))
    assert (shift.ndof, shift.chi2) == (1, pytest.approx(1))
    assert "more precise" in shift.notes[0]


class TestChain:
    fits = tuple(least_squares(slice(n)) for n in (14, 11, 7))
    chain = Chain([fit[0] for fit in fits])
    values = tuple(fit[1] for fit in fits)

    def test_joint_covariances(self):
        assert_covariance(np.hstack([v - TRUTH for v in self.values]), self.chain.covariance)
        assert_law(self.chain.shift, np.hstack([v - self.values[0] for v in self.values[1:]]))
        assert self.chain.shift.ndof == 3 + 4
        assert self.chain.shift.chi2 == pytest.approx(sum(step.chi2 for step in self.chain.steps))

    @pytest.mark.parametrize(
        ("which", "known"), [(0, [1]), (1, [0]), (1, [0, 2]), (0, [1, 2]), (2, [0]), (1, [2])]
    )
    def test_conditional_expectations_match_a_regression_on_toys(self, which, known):
        errors = np.hstack([self.values[k] - TRUTH for k in known])
        target = self.values[which] - TRUTH
        predicted = errors @ np.linalg.lstsq(errors, target)[0]
        expected = self.chain.expected(which, given=known, truth=TRUTH)
        assert np.all(np.abs(expected.values - TRUTH - predicted[0]) < 0.1 * expected.errors)
        assert_covariance(target - predicted, expected.covariance)

    def test_the_papers_formulae_for_one_parameter(self):
        chain = Chain([Estimate(0.1, 1), Estimate(3, 4), Estimate(5.1, 9)])
        assert chain.expected(0, given=[1], truth=0).values == pytest.approx([3 / 4])
        assert chain.expected(1, given=[0]).values == pytest.approx([0.1])
        assert chain.expected(1, given=[0, 2]).values == pytest.approx([0.1 + 5 * 3 / 8])
        assert chain.expected(0, given=[2]).errors == pytest.approx([8**0.5])
        assert chain.expected_chi2(0, given=[1], truth=0) == pytest.approx(9 / 4 / 4 + 3 / 4)


ONE, WIDE = Estimate(0, 1), Estimate(0, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Estimate([1, 2], [1, 2]), "n × n covariance"),
        (lambda: Estimate([np.nan], [[1]]), "finite"),
        (lambda: Estimate(["x"], [[1]]), "numbers"),
        (lambda: Estimate([1, 2], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: Estimate([1, 2], [[1, 2], [2, 1]]), "negative variance"),
        (lambda: Estimate([1, 2], np.eye(2), ["a", "a"]), "different names"),
        (lambda: subset_shift(WIDE, ONE), "wrong way round"),
        (lambda: subset_shift(ONE, Estimate(0, 4, ["a"])), "in common"),
        (lambda: subset_shift(ONE, Estimate([0, 0], 4 * np.eye(2))), "names"),
        (lambda: subset_shift(ONE, WIDE, tolerance=-1), "tolerance"),
        (lambda: subset_shift(ONE, WIDE, max_ndof=-1), "max_ndof"),
        (lambda: subset_shift(ONE, WIDE).chi2_of([1, 2]), "1 numbers"),
        (lambda: extension_shift(WIDE, ONE, {"x": 0}), "extended fit"),
        (lambda: Chain([ONE]), "two estimates"),
        (lambda: Chain([ONE, WIDE]).expected(2, given=[0]), "numbered"),
        (lambda: Chain([ONE, WIDE]).expected(0, given=[]), "at least one"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
