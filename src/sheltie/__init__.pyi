from .errors import ComputationError as ComputationError
from .errors import InputError as InputError
from .formats.export import to_workspace as to_workspace
from .formats.export import write_workspace as write_workspace
from .formats.load import list_signals as list_signals
from .formats.load import load as load
from .formats.signals import SignalPoint as SignalPoint
from .model import Channel as Channel
from .model import Gaussian as Gaussian
from .model import HistoSys as HistoSys
from .model import Lumi as Lumi
from .model import Model as Model
from .model import NormFactor as NormFactor
from .model import NormSys as NormSys
from .model import Parameter as Parameter
from .model import Poisson as Poisson
from .model import Sample as Sample
from .model import Setting as Setting
from .model import ShapeFactor as ShapeFactor
from .model import ShapeSys as ShapeSys
from .model import StatError as StatError
from .model import StatShift as StatShift
from .model import Uniform as Uniform
from .model.checks import summarise as summarise
from .model.combination import combine as combine

__version__: str
