"""The working memory of the kernels. Every element is `Lanes`, and each thread has its own."""

from typing import NamedTuple

import numpy as np

from sheltie.engine.backend.lanes import LANES, LaneArray
from sheltie.engine.tables.layout import Tables
from sheltie.model import Array

MEMORY = 8  # the most steps that the quasi-Newton update remembers


class State(NamedTuple):
    """The likelihood at one point. D is the deviance, ν a bin's yield and F a sample's rate."""

    data: Array  # [column] counts, then auxiliary data
    theta: Array  # [parameter]
    even: Array  # [curve, 3] e(θ), e′(θ) and e″(θ)
    rate: Array  # [sample] F
    log_slope: Array  # [rate] ∂ ln F / ∂θ
    template: Array  # [cell] nominal plus shifts
    floor_slope: Array  # [cell] the slope of the template's floor
    by_shift: Array  # [cell] ∂ν / ∂template
    by_rate: Array  # [cell] ∂ν / ∂ ln F: the cell's yield, plus its part in additive links
    by_link: Array  # [link] ∂ν / ∂θ
    yields: Array  # [bin] ν, before the floor
    total: Array  # [1] D, on its way to Python
    residual: Array  # [bin] ∂D / ∂ν
    cell_adjoint: Array  # [cell] ∂D / ∂template
    rate_adjoint: Array  # [sample] ∂D / ∂ ln F
    even_adjoint: Array  # [curve] ∂D / ∂e
    gradient: Array  # [parameter] ∂D / ∂θ

    @classmethod
    def allocate(cls, t: Tables) -> State:
        n_columns = len(t.exposure) + len(t.constraints)
        sizes: dict[str, tuple[int, ...]] = {
            "data": (n_columns,),
            "theta gradient": (len(t.parameters),),
            "even": (len(t.curves), 3),
            "total": (1,),
            "even_adjoint": (len(t.curves),),
            "rate rate_adjoint": (len(t.samples),),
            "log_slope": (len(t.rates),),
            "template floor_slope by_shift by_rate cell_adjoint": (len(t.nominal),),
            "by_link": (len(t.links),),
            "yields residual": (len(t.exposure),),
        }
        return cls(**_zeros(sizes))


class Metric(NamedTuple):
    """The curvature H = diag(d) + Jᵀ diag(w) J, with J = ∂ν/∂θ, ready to be solved.

    Its elements are `Lanes` if each fit has its own, and plain numbers if all share one. The
    spare rows count as further bins.
    """

    rows: Array  # J of the shared parameters: [bin, parameter], transposed if bins are more
    local: Array  # [local parameter] J in its own bin
    diagonal: Array  # [parameter] d
    inverse_diagonal: Array  # [parameter] 1/d
    weight: Array  # [bin] w, with the local parameters folded in once factorised
    inverse_weight: Array  # [bin] 1/w
    cholesky: Array  # [row, row]; the diagonal holds inverses

    @classmethod
    def allocate(cls, t: Tables) -> Metric:
        n_bins = len(t.exposure) + t.n_spare
        short, long = sorted((n_bins, t.n_shared))
        sizes: dict[str, tuple[int, ...]] = {
            "rows": (short, long),
            "local": (t.n_fitted - t.n_shared,),
            "diagonal inverse_diagonal": (t.n_fitted,),
            "weight inverse_weight": (n_bins,),
            "cholesky": (short, short),
        }
        return cls(**_zeros(sizes))


class Search(NamedTuple):
    """Where each lane's minimisation stands."""

    rows: Array  # [lane] plain integers, see `transfer`
    progress: Array  # [quantity] see `minimise`
    point: Array  # [parameter] the best point so far
    gradient: Array  # [parameter] the gradient there
    direction: Array  # [parameter] the full step from there
    bend: Array  # [parameter] its second-order correction, see `direction`
    proposal: Array  # [parameter] the next direction, while it is worked out
    movable: Array  # [parameter] 1, or 0 if held or on an active bound
    kink_slope: Array  # [cell] λ, see `kinks`
    steps: Array  # [age, parameter] s: past changes of the point
    changes: Array  # [age, parameter] y: past changes of the gradient
    inverse_overlap: Array  # [age] 1/(s·y), or 0 for a step that is not to be used
    projection: Array  # [age] scratch
    per_bin: Array  # [bin] scratch
    weighted: Array  # [bin or parameter] scratch

    @classmethod
    def allocate(cls, t: Tables) -> Search:
        sizes: dict[str, tuple[int, ...]] = {
            "progress": (10,),
            "kink_slope": (len(t.nominal) if t.n_spare else 0,),
            "point gradient direction bend proposal movable": (t.n_fitted,),
            "steps changes": (MEMORY, t.n_fitted),
            "inverse_overlap projection": (MEMORY,),
            "weighted": (max(len(t.exposure) + t.n_spare, t.n_shared),),
            "per_bin": (len(t.exposure) + t.n_spare,),
        }
        return cls(rows=np.zeros(LANES, np.int64), **_zeros(sizes))


def _zeros(sizes: dict[str, tuple[int, ...]]) -> dict[str, Array]:
    return {
        name: LaneArray.zeros(*shape) for names, shape in sizes.items() for name in names.split()
    }
