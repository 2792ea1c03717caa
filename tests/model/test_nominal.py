"""The nominal yields, which need no compiled code, are those that the engine computes."""

import subprocess
import sys

import numpy as np
import pytest
from random_models import random_model

import sheltie
from sheltie import Lumi, NormFactor, Setting, ShapeFactor
from sheltie.model.channels import modifiers_in
from sheltie.model.nominal import nominal_yields


@pytest.mark.parametrize("seed", range(12))
def test_they_are_the_engines_at_any_initial_factors(seed):
    model, rng = random_model(seed, beyond_histfactory=True), np.random.default_rng(seed)
    modifiers = modifiers_in(model.channels)
    factors = {m.name for m in modifiers if isinstance(m, NormFactor | Lumi | ShapeFactor)}
    model = model.with_settings(
        Setting(p.name, init=rng.uniform(0.5, 2)) for p in model.parameters if p.group in factors
    )
    engine = sheltie.yields(model, {"mu": 1.0})
    for channel in model.channels:
        for entry in nominal_yields(model, channel):
            assert entry.yields == pytest.approx(engine[channel.name][entry.sample.name], rel=1e-9)


def test_a_summary_does_not_wait_for_numba():
    script = (
        "import sys; from sheltie import Channel, Model, Sample, summarise;"
        "print(summarise(Model([Channel('c', [Sample('b', [3])], [4])])));"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
