"""Notes on the options of a reader that find nothing to act on."""

from collections.abc import Iterator, Mapping

from sheltie.model import HistoSys, Model, NormSys
from sheltie.model.channels import modifiers_in
from sheltie.model.modifiers import is_collie

MODIFIERS = frozendict(normsys=NormSys, histosys=HistoSys)


def idle_code_notes(model: Model, interpolation: Mapping[str, str] | None) -> Iterator[str]:
    for kind, code in (interpolation or {}).items():
        if not any(isinstance(m, MODIFIERS[kind]) for m in modifiers_in(model.channels)):
            yield f"The interpolation {code} has no effect: the model has no {kind}."


def idle_floor_notes(model: Model) -> Iterator[str]:
    if not any(isinstance(m, HistoSys) or is_collie(m) for m in modifiers_in(model.channels)):
        yield "The floor 'total' has no effect: no sample has a morph."
