"""What a likelihood is: channels, samples, modifiers and parameters, as immutable data."""

from sheltie.model.arrays import Array
from sheltie.model.channels import Channel, Sample
from sheltie.model.model import Model
from sheltie.model.modifiers import (
    HistoSys,
    Lumi,
    Modifier,
    NormFactor,
    NormSys,
    ShapeFactor,
    ShapeSys,
    StatError,
    StatShift,
)
from sheltie.model.parameters import Gaussian, Parameter, Poisson, Setting, Uniform

__all__ = [
    "Array",
    "Channel",
    "Gaussian",
    "HistoSys",
    "Lumi",
    "Model",
    "Modifier",
    "NormFactor",
    "NormSys",
    "Parameter",
    "Poisson",
    "Sample",
    "Setting",
    "ShapeFactor",
    "ShapeSys",
    "StatError",
    "StatShift",
    "Uniform",
]
