"""Toy Monte Carlo and asymptotic limits for binned models, side by side.

Each public name is imported on first use, so that a program pays only for the parts it needs.
"""

from sheltie.version import __version__ as __version__
lazy from sheltie import nested
lazy from sheltie.display.style import render
lazy from sheltie.errors import ComputationError, InputError
lazy from sheltie.formats.cross_sections import read_theory
lazy from sheltie.formats.load import list_signals, load
lazy from sheltie.formats.workspace.export import to_workspace, write_workspace
lazy from sheltie.inference.blinding import blind, inject
lazy from sheltie.inference.discovery.significance import significance
lazy from sheltie.inference.fit.minuit import minuit
lazy from sheltie.inference.fit.sigma import sigma
lazy from sheltie.inference.fit.verb import fit
lazy from sheltie.inference.fit.yields import yields
lazy from sheltie.inference.limits.cls import test
lazy from sheltie.inference.limits.verbs import compare, limit
lazy from sheltie.inference.methods import Asymptotic, Toys
lazy from sheltie.inference.shifts.restriction import wilks
lazy from sheltie.inference.shifts.verbs import leave_one_out, shifts
lazy from sheltie.model import (
    Channel,
    Gaussian,
    HistoSys,
    Lumi,
    Model,
    NormFactor,
    NormSys,
    Parameter,
    Poisson,
    Sample,
    Setting,
    ShapeFactor,
    ShapeSys,
    StatError,
    StatShift,
    Uniform,
)
lazy from sheltie.model.point import Point
lazy from sheltie.model.transform.combination import combine
lazy from sheltie.model.transform.rebinning import rebin
lazy from sheltie.model.transform.scaling import scale_luminosity, scale_systematics
lazy from sheltie.results.comparison.record import Comparison
lazy from sheltie.results.comparison.side_by_side import SideBySide
lazy from sheltie.results.fit.record import Fit
lazy from sheltie.results.hypothesis.record import HypothesisTest, Sigma, Significance
lazy from sheltie.results.limit.record import Limit
lazy from sheltie.results.points.entry import PointResult
lazy from sheltie.results.scan.record import Scan
lazy from sheltie.results.scan.theory import Theory
lazy from sheltie.results.shifts.record import LeaveOneOut, Shifts, Wilks
lazy from sheltie.results.summary.record import Summary, summarise
lazy from sheltie.results.sweep.record import Sweep, plot_sweeps
lazy from sheltie.workflows.scan import scan
lazy from sheltie.workflows.single import run
lazy from sheltie.workflows.storage.reading import read_results
lazy from sheltie.workflows.sweep import sweep

__all__ = [
    "Asymptotic",
    "Channel",
    "Comparison",
    "ComputationError",
    "Fit",
    "Gaussian",
    "HistoSys",
    "HypothesisTest",
    "InputError",
    "LeaveOneOut",
    "Limit",
    "Lumi",
    "Model",
    "NormFactor",
    "NormSys",
    "Parameter",
    "Point",
    "PointResult",
    "Poisson",
    "Sample",
    "Scan",
    "Setting",
    "ShapeFactor",
    "ShapeSys",
    "Shifts",
    "SideBySide",
    "Sigma",
    "Significance",
    "StatError",
    "StatShift",
    "Summary",
    "Sweep",
    "Theory",
    "Toys",
    "Uniform",
    "Wilks",
    "blind",
    "combine",
    "compare",
    "fit",
    "inject",
    "leave_one_out",
    "limit",
    "list_signals",
    "load",
    "minuit",
    "nested",
    "plot_sweeps",
    "read_results",
    "read_theory",
    "rebin",
    "render",
    "run",
    "scale_luminosity",
    "scale_systematics",
    "scan",
    "shifts",
    "sigma",
    "significance",
    "summarise",
    "sweep",
    "test",
    "to_workspace",
    "wilks",
    "write_workspace",
    "yields",
]
