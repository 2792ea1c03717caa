"""RooFit on a HistFactory model, with its `codegen` back end and Minuit2.

The likelihood and its gradient are compiled once, and each toy replaces the data in place.
Minuit2 runs at strategy 0, from the fit to the data, with the widths of the constraints as its
first covariance. HistFactory always floors a morph.
"""

import numpy as np
import ROOT

from .tool import OneByOne, read_measurement

HistFactory = ROOT.RooStats.HistFactory
ROOT.TH1.AddDirectory(False)
ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
ROOT.gErrorIgnoreLevel = ROOT.kFatal


class RooFit(OneByOne):
    def __init__(self, workspace, floored):
        poi, settings, _ = read_measurement(workspace)
        measurement, names = _measurement(workspace)
        self.space = HistFactory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement)
        for name, variables in names.items():
            _apply(settings[name], [self.space.var(variable) for variable in variables])
        self.poi = self.space.var(names[poi][0])
        config, self.data = self.space["ModelConfig"], self.space["obsData"]
        pdf, centres = config.GetPdf(), config.GetGlobalObservables()
        self.constraints = [(centre, _constraint_on(centre)) for centre in centres]
        for centre, constraint in self.constraints:
            if isinstance(constraint, ROOT.RooGaussian):  # or its normalisation would vary
                centre.setRange(-1000, 1000)
        self.rows = [self.data.get(k).snapshot() for k in range(self.data.numEntries())]
        self.nll = pdf.createNLL(self.data, GlobalObservables=centres, EvalBackend="codegen")
        self.parameters = [v for v in pdf.getParameters(self.data) if not v.isConstant()]
        self.steps = [variable.getError() or 0.05 for variable in self.parameters]
        options = ROOT.RooMinimizer.Config()
        options.minimizerType, options.printEvalErrors = "Minuit2", -1
        options.setInitialCovariance = True
        self.minimiser = ROOT.RooMinimizer(self.nll, options)
        self.minimiser.setPrintLevel(-1)
        self.minimiser.setStrategy(0)

    def _values(self):
        return [variable.getVal() for variable in self.parameters]

    def _assign(self, values):
        for variable, value, step in zip(self.parameters, values, self.steps, strict=True):
            variable.setVal(value)
            variable.setError(step)

    def initial(self):
        return self._values()

    def fit(self, start, mu=None):
        self._assign(start)
        self.poi.setConstant(mu is not None)
        # On a bound, Minuit's transformation has no slope.
        self.poi.setVal(max(self.poi.getVal(), self.mu / 4) if mu is None else mu)
        # Status 1 says only that the covariance was forced to be positive. A second call goes on.
        is_good = any(self.minimiser.migrad() in (0, 1) for _ in range(2))
        return self.nll.getVal() if is_good else np.nan, self.poi.getVal(), self._values()

    def truth(self, values):
        self._assign(values)
        means, sigmas = [], []
        for row in self.rows:
            self.space.allVars().assign(row)
            means.append(self.space[f"{row['channelCat'].getLabel()}_model"].getVal())
            sigmas.append(0.0)
        for centre, constraint in self.constraints:
            if isinstance(constraint, ROOT.RooGaussian):
                pair = constraint.getX(), constraint.getMean()
                means.append(next(v for v in pair if v.GetName() != centre.GetName()).getVal())
                sigmas.append(constraint.getSigma().getVal())
            else:
                means.append(constraint.getMean().getVal())
                sigmas.append(0.0)
        return np.array(means), np.array(sigmas)

    def set_data(self, data):
        counts, centres = np.split(data, [len(self.rows)])
        self.data.reset()
        for row, count in zip(self.rows, counts.tolist(), strict=True):
            self.data.add(row, count)
        for (centre, _), value in zip(self.constraints, centres.tolist(), strict=True):
            centre.setVal(value)
        self.nll.setData(self.data, False)


def _constraint_on(centre):
    kinds = ROOT.RooGaussian, ROOT.RooPoisson
    return next(client for client in centre.clients() if isinstance(client, kinds))


def _apply(setting, variables):
    for variable, bounds, value in zip(variables, setting["bounds"], setting["inits"], strict=True):
        # Minuit is quicker without the bounds that no fit reaches.
        variable.setRange(*((-np.inf, np.inf) if bounds[0] <= -30 else bounds))
        variable.setVal(value)
        if setting.get("fixed"):
            variable.setConstant()


def _histogram(values):
    histogram = ROOT.TH1D("", "", len(values), 0, len(values))
    histogram.SetContent(np.array([0.0, *values, 0.0]))
    ROOT.SetOwnership(histogram, False)  # HistFactory takes it
    return histogram


def _measurement(workspace):
    """`workspace` for HistFactory, and the names there of each parameter's variables."""
    poi, settings, counts = read_measurement(workspace)
    # Names become C++ identifiers.
    aliases = {name: f"p{k}" for k, name in enumerate(settings)}
    measurement, names = HistFactory.Measurement("measurement"), {}
    measurement.SetPOI(aliases[poi])
    measurement.SetLumi(1.0)
    measurement.SetLumiRelErr(settings["lumi"]["sigmas"][0] if "lumi" in settings else 0.1)
    if "lumi" not in settings:
        measurement.AddConstantParam("Lumi")
    for c, given in enumerate(workspace["channels"]):
        channel = HistFactory.Channel(f"c{c}")
        channel.SetData(_histogram(counts[given["name"]]))
        channel.SetStatErrorConfig(0.0, "Gaussian")
        for s, described in enumerate(given["samples"]):
            sample = HistFactory.Sample(f"s{s}")
            sample.SetHisto(_histogram(described["data"]))
            sample.SetNormalizeByTheory(False)
            for modifier in described["modifiers"]:
                alias, yields = aliases[modifier["name"]], np.array(described["data"])
                names[modifier["name"]] = _add(sample, modifier, alias, f"c{c}", yields)
            channel.AddSample(sample)
        measurement.AddChannel(channel)
    return measurement, names


def _add(sample, modifier, name, channel, yields):
    """Put `modifier` on `sample`. Gives the names of its variables."""
    data = modifier["data"]

    def relative():
        return _histogram(np.divide(data, yields, out=np.zeros(len(data)), where=yields > 0))

    match modifier["type"]:
        case "normfactor":
            sample.AddNormFactor(name, 1, 0, 10)
            return [name]
        case "lumi":
            sample.SetNormalizeByTheory(True)
            return ["Lumi"]
        case "normsys":
            sample.AddOverallSys(name, data["lo"], data["hi"])
            return [f"alpha_{name}"]
        case "histosys":
            morph = HistFactory.HistoSys()
            morph.SetName(name)
            morph.SetHistoLow(_histogram(data["lo_data"]))
            morph.SetHistoHigh(_histogram(data["hi_data"]))
            sample.AddHistoSys(morph)
            return [f"alpha_{name}"]
        case "staterror":
            sample.ActivateStatError()
            sample.GetStatError().SetUseHisto(True)
            sample.GetStatError().SetErrorHist(relative())
            return [f"gamma_stat_{channel}_bin_{k}" for k in range(len(data))]
        case "shapesys":
            errors = HistFactory.ShapeSys()
            errors.SetName(name)
            errors.SetConstraintType(HistFactory.Constraint.Poisson)
            errors.SetErrorHist(relative())
            sample.AddShapeSys(errors)
            return [f"gamma_{name}_bin_{k}" for k in range(len(data))]
    raise NotImplementedError(modifier["type"])
