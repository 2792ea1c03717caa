"""What a user asked to load: files and options, checked against each other."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from sheltie.errors import InputError
from sheltie.formats.interpolation import interpolation_codes
from sheltie.model.validation import check_floor

WORKSPACE, CONFIG, ROOT, XML = "a workspace", "a config", "a ROOT file", "HistFactory XML"
DATACARD = "a datacard"
KINDS = frozendict(
    {".json": WORKSPACE, ".yaml": CONFIG, ".yml": CONFIG, ".root": ROOT, ".xml": XML}
)
COMMON_OPTIONS = ("poi", "floor")
OPTIONS = frozendict(
    {
        WORKSPACE: ("patch", "signal", "measurement", "interpolation"),
        CONFIG: ("signal",),
        ROOT: ("signal", "background", "data"),
        XML: ("measurement", "interpolation"),
        DATACARD: ("mass", "masses"),
    }
)


@dataclass(frozen=True)
class Request:
    """The arguments of `load`, with all lists made explicit. `kind` is the format."""

    kind: str
    sources: list[Any]
    patches: list[Any]
    signals: list[str]
    backgrounds: list[str]
    masses: list[str]
    data: str | None
    measurement: str | None
    poi: str | None
    interpolation: Mapping[str, str] | None
    floor: Literal["sample", "total"]

    @classmethod
    def of(cls, sources: Sequence[Any], *, absolute: bool = False, **options: Any) -> Self:
        """Refuse `options` that the format lacks. `absolute` makes all paths so."""

        def located(item: Any) -> Any:
            if not isinstance(item, str | os.PathLike):
                return item
            return Path(item).absolute() if absolute else Path(item)

        sources = list(map(located, sources))
        patches = _several(options["patch"])
        if any(isinstance(item, Mapping) and "op" in item for item in patches):
            patches = [patches]  # the operations of a single patch
        request = cls(
            _kind(sources),
            sources,
            list(map(located, patches)),
            signals=_texts(options["signal"]),
            backgrounds=_texts(options["background"]),
            masses=_texts(options["mass"]) + _texts(options.get("masses")),
            **{
                key: options[key]
                for key in ("data", "measurement", "interpolation", *COMMON_OPTIONS)
            },
        )
        for option, value in options.items():
            if _several(value) and option not in (*COMMON_OPTIONS, *OPTIONS[request.kind]):
                raise InputError(f"{request.place}: '{option}' does not apply to {request.kind}")
        interpolation_codes(request.interpolation)
        check_floor(request.floor)
        return request

    @property
    def place(self) -> str:
        return str(self.sources[0]) if isinstance(self.sources[0], Path) else "the workspace"


def _kind(sources: Sequence[Any]) -> str:
    for source in sources:
        if not isinstance(source, Path | dict):
            raise InputError(f"a model comes from a path or a dict, not a {type(source).__name__}")
        kind = KINDS.get(source.suffix.lower(), DATACARD) if isinstance(source, Path) else WORKSPACE
        if len(sources) > 1 and kind != DATACARD:
            name = source if isinstance(source, Path) else "a dict"
            raise InputError(
                f"{name} is {kind}, but only datacards can be given together; "
                "a JSON patch goes in the option 'patch'"
            )
    return kind


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    is_single = isinstance(value, str | Mapping) or not hasattr(value, "__len__")
    return [value] if is_single else list(value)


def _texts(values: Any) -> list[str]:
    return [f"{v:.12g}" if isinstance(v, float) else str(v) for v in _several(values)]
