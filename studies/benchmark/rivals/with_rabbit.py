"""rabbit, on the nearest model that it can express, with its likelihood compiled by XLA.

Every systematic becomes an asymmetric log-normal morph, and a free factor an unconstrained one.
All per-bin uncertainties of a bin become one Gaussian factor on its total, which rabbit profiles
in closed form. Only μ has a bound. Of SciPy's minimisers, L-BFGS-B is twice as fast here as
rabbit's default, trust-krylov.
"""

import tempfile
from collections import defaultdict
from types import SimpleNamespace

import hist
import numpy as np
import tensorflow as tf
from rabbit.fitter import Fitter
from rabbit.inputdata import FitInputData
from rabbit.tensorwriter import TensorWriter
from scipy.optimize import Bounds, minimize

from .tool import OneByOne, read_measurement

OPTIONS = SimpleNamespace(
    POIMode="mu",
    expectSignal=1.0,
    allowNegativePOI=True,  # the minimiser bounds it
    noBinByBinStat=False,
    binByBinStatMode="lite",
    binByBinStatType="normal-multiplicative",
    minimizerMethod="L-BFGS-B",
    freezeParameters=[],
    chisqFit=False,
    covarianceFit=False,
    diagnostics=False,
    globalImpactsDisableJVP=False,
    prefitUnconstrainedNuisanceUncertainty=0.0,
)
FREE_STEP = 1.1  # the factor that one unit of a free normalisation stands for
LBFGS = {"gtol": 0.01, "ftol": 1e-7, "maxcor": 30, "maxiter": 1000}


class Rabbit(OneByOne):
    def __init__(self, workspace, floored):
        with tempfile.TemporaryDirectory() as folder:
            _tensor(workspace).write(outfolder=folder, outfilename="model")
            self.fitter = fitter = Fitter(FitInputData(f"{folder}/model.hdf5"), OPTIONS)
        fitter.set_nobs(fitter.indata.data_obs)

        @tf.function(jit_compile=True)
        def cost(x):
            fitter.x.assign(x)
            return fitter.loss_val_grad()

        self.cost = cost.get_concrete_function(tf.TensorSpec(fitter.x.shape, tf.float64))

    def fit(self, start, mu=None):
        """Unlike `Fitter.minimize`, this can hold μ, and stops at a tolerance."""
        units, low, high = (np.full(len(start), value) for value in (1.0, -np.inf, np.inf))
        units[0] = self.mu / 2  # about its error
        low[0], high[0] = (0, np.inf) if mu is None else (mu / units[0],) * 2

        def cost(steps):
            value, gradient = self.cost(tf.constant(units * steps))
            return value.numpy(), units * gradient.numpy()

        found = minimize(
            cost,
            start / units,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(low, high),
            options=LBFGS,
        )
        values = units * found.x
        return found.fun if found.success else np.nan, values[0], values

    def initial(self):
        self.fitter.xdefaultassign()
        return self.fitter.x.numpy()

    def truth(self, values):
        fitter = self.fitter
        fitter.x.assign(values)
        fitter._profile_beta()
        counts = fitter.expected_yield(profile=True).numpy()
        means = np.concatenate([counts, fitter.beta.numpy(), values[1:]])
        sigmas = np.concatenate(
            [0 * counts, fitter.kstat.numpy() ** -0.5, np.ones_like(values[1:])]
        )
        return means, sigmas

    def set_data(self, data):
        fitter, n_bins = self.fitter, self.fitter.indata.nbins
        counts, factors, centres = np.split(data, [n_bins, 2 * n_bins])
        fitter.nobs.assign(counts)
        fitter.lognobs.assign(np.log(np.maximum(counts, 1)))
        fitter.beta0.assign(factors)
        fitter.theta0.assign(centres)


def _tensor(workspace):
    poi, settings, counts = read_measurement(workspace)
    writer = TensorWriter()
    for channel in workspace["channels"]:
        name = channel["name"]
        axis = hist.axis.Integer(0, len(counts[name]), name="bin", underflow=False, overflow=False)

        def histogram(values, variances=0.0, axis=axis):
            filled = hist.Hist(axis, storage=hist.storage.Weight())
            filled.view().value, filled.view().variance = values, variances
            return filled

        writer.add_channel([axis], name)
        writer.add_data(histogram(counts[name], counts[name]), name)
        # rabbit has one μ for each signal process, so the signals are added up.
        processes = defaultdict(list)
        for k, sample in enumerate(channel["samples"]):
            is_signal = any(modifier["name"] == poi for modifier in sample["modifiers"])
            processes["signal" if is_signal else f"background_{k}"].append(sample)
        for process, samples in processes.items():
            nominal, variances, shifts, free = _variations(samples, poi, settings)
            writer.add_process(histogram(nominal, variances), process, name, process == "signal")
            for source, shift in shifts.items():
                writer.add_systematic(
                    [histogram(nominal + side) for side in shift],
                    source,
                    process,
                    name,
                    symmetrize=None,
                    constrained=source not in free,
                )
    return writer


def _variations(samples, poi, settings):
    """The yields of `samples` together, their variances, the shifts up and down that each
    parameter makes, and the names of the free ones."""
    total, variances, shifts, free = 0.0, 0.0, defaultdict(float), set()
    for sample in samples:
        nominal = np.array(sample["data"])
        morphs, factors = {}, {}
        for modifier in sample["modifiers"]:
            name, kind, data = modifier["name"], modifier["type"], modifier["data"]
            setting = settings.get(name, {})
            if name == poi or setting.get("fixed"):
                continue
            if kind in ("staterror", "shapesys"):
                variances = variances + np.square(data)
            elif kind == "histosys":
                morphs[name] = np.array([data["hi_data"], data["lo_data"]])
            elif kind == "normsys":
                factors[name] = data["hi"], data["lo"]
            elif kind == "lumi":
                factors[name] = 1 + setting["sigmas"][0], 1 - setting["sigmas"][0]
            elif kind == "normfactor":
                factors[name] = FREE_STEP, 1 / FREE_STEP
                free.add(name)
            else:
                raise NotImplementedError(kind)
        for name in morphs | factors:
            rates = np.reshape(factors.get(name, (1, 1)), (2, 1))
            shifts[name] += morphs.get(name, nominal) * rates - nominal
        total = total + nominal
    return total, variances, shifts, free
