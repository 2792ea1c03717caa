"""The choice of HistFactory's interpolation codes, which its files do not record."""

from collections.abc import Mapping
from typing import Any

from sheltie.errors import InputError

CODES = frozendict(normsys=("code4", "code1"), histosys=("code4p", "code0"))


def interpolation_codes(chosen: Mapping[str, str] | None) -> dict[str, Any]:
    """The codes for ``normsys`` and ``histosys``: those `chosen`, and else the defaults."""
    chosen = {} if chosen is None else chosen
    if not isinstance(chosen, Mapping) or any(
        code not in CODES.get(kind, ()) for kind, code in chosen.items()
    ):
        raise InputError(
            "the interpolation maps 'normsys' to 'code4' or 'code1', and 'histosys' to 'code4p' "
            f"or 'code0'; it cannot be {chosen!r}"
        )
    return {kind: chosen.get(kind, codes[0]) for kind, codes in CODES.items()}
