"""Derivatives by the chain rule, from the partial ones that `compute_yields` leaves behind."""

from sheltie.engine.curves import code4_polynomial
from sheltie.engine.jit import kernel
from sheltie.engine.lanes import where
from sheltie.engine.metric import in_bin_space
from sheltie.engine.scratch import Metric, State
from sheltie.engine.tables import Tables
from sheltie.engine.yields import morph_overlap
from sheltie.model import Array


@kernel
def compute_gradient(t: Tables, s: State) -> None:
    """∂D/∂θ = Σ_b ∂D/∂ν_b × ∂ν_b/∂θ plus the constraint's slope, for all θ in one pass."""
    for p in range(len(s.gradient)):
        s.gradient[p] = 0.0
    for k in range(len(t.curves)):
        s.even_pull[k] = 0.0
    for k in range(len(t.constraints)):
        s.gradient[t.constraints[k].parameter] = s.residual[len(t.exposure) + k]
    for k in range(len(t.links)):
        s.gradient[t.links[k].parameter] += s.residual[t.links[k].bin] * s.by_link[k]

    for k in range(len(t.samples)):
        sample = t.samples[k]
        first_bin, first_cell = sample.first_bin, sample.first_cell
        pull = 0.0
        if sample.first_power < sample.rate_stop:
            for i in range(sample.n_bins):
                pull += s.residual[first_bin + i] * s.by_rate[first_cell + i]
        s.rate_pull[k] = pull
        for r in range(sample.first_power, sample.rate_stop):
            s.gradient[t.rates[r].parameter] += pull * s.log_slope[r]

        if sample.first_morph < sample.morph_stop:
            for i in range(sample.n_bins):
                s.cell_pull[first_cell + i] = s.residual[first_bin + i] * s.by_shift[first_cell + i]
        for m in range(sample.first_morph, sample.morph_stop):
            morph = t.morphs[m]
            odd, even = morph_overlap(t, morph, s.cell_pull)
            s.gradient[morph.parameter] += odd
            s.even_pull[morph.curve] += even

    for k in range(len(t.curves)):
        s.gradient[t.curves[k].parameter] += s.even_pull[k] * s.even[k, 1]


@kernel
def compute_jacobian(t: Tables, s: State, m: Metric) -> None:
    """Fill `m.rows` and `m.local` with J = ∂ν/∂θ."""
    jacobian = m.rows if in_bin_space(t) else m.rows.T
    for k in range(len(m.local)):
        m.local[k] = s.by_link[k]
    for b in range(len(t.exposure)):
        for p in range(t.n_shared):
            jacobian[b, p] = 0.0
    for k in range(t.n_fitted - t.n_shared, len(t.links)):
        if t.links[k].parameter < t.n_shared:
            jacobian[t.links[k].bin, t.links[k].parameter] += s.by_link[k]
    for sample in t.samples:
        first_bin, first_cell = sample.first_bin, sample.first_cell
        for r in range(sample.first_power, sample.rate_stop):
            p, log_slope = t.rates[r].parameter, s.log_slope[r]
            if p < t.n_shared:
                for i in range(sample.n_bins):
                    jacobian[first_bin + i, p] += s.by_rate[first_cell + i] * log_slope
        for m in range(sample.first_morph, sample.morph_stop):
            morph = t.morphs[m]
            p, even_slope = morph.parameter, s.even[morph.curve, 1]
            if p < t.n_shared:
                for i in range(morph.n_cells):
                    c, shift = morph.first_cell + i, t.shifts[morph.first_shift + i]
                    slope = shift.odd + even_slope * shift.even
                    jacobian[first_bin + c - first_cell, p] += s.by_shift[c] * slope


@kernel
def add_own_curvature(t: Tables, s: State, diagonal: Array) -> None:
    """diagonal[p] += Σ_b ∂D/∂ν_b × ∂²ν_b/∂θ_p², term by term. Follows `compute_gradient`."""
    for k in range(len(t.curves)):
        if t.curves[k].parameter < t.n_shared:
            diagonal[t.curves[k].parameter] += s.even_pull[k] * s.even[k, 2]
    for k in range(len(t.samples)):
        sample = t.samples[k]
        for r in range(sample.first_exponential, sample.first_renormalisation):
            rate = t.rates[r]
            if rate.parameter >= t.n_shared:
                continue
            relative_bend = s.log_slope[r] * s.log_slope[r]  # F″/F
            if r < sample.first_polynomial:
                relative_bend += rate.even * s.even[rate.curve, 2]
            else:
                theta = s.theta[rate.parameter]
                value, _, bend = code4_polynomial(theta, t.polynomials[r])
                relative_bend = where(abs(theta) < 1.0, bend / value, relative_bend)
            diagonal[rate.parameter] += s.rate_pull[k] * relative_bend
