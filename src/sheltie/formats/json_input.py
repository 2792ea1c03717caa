"""Strict JSON, and checks of its values that are quick enough for the largest workspaces."""

import json
import math
import reprlib
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np

from sheltie.atomic import PathLike
from sheltie.errors import InputError
from sheltie.formats.files import naming, read_text
from sheltie.model.names import check_unique, suggest

PLAIN_NUMBERS = {int, float}


def read_json(path: PathLike) -> Any:
    """The content of a JSON file in which no object has a key twice."""
    text = read_text(path)
    with naming(path):
        try:
            return json.loads(text, object_pairs_hook=_object)
        except json.JSONDecodeError as error:
            cause = error.msg if text[error.pos :].strip() else "it ends too early"
            problem = f"line {error.lineno}, column {error.colno}: not valid JSON: {cause}"
        except RecursionError:
            problem = "it is nested too deeply"
        except InputError:
            raise
        except ValueError:
            problem = "a number has too many digits"
        raise InputError(problem)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        owner = f"the object named {result['name']!r}" if "name" in result else "an object"
        check_unique((key for key, _ in pairs), f"{owner} has two keys")
    return result


def wrong_type(value: object, what: str, expected: str) -> InputError:
    """The error for a value that is not what was `expected`."""
    return InputError(f"{what} must be {expected}, not {reprlib.repr(value)}")


def as_object(
    value: Any, what: str, required: set[str], optional: Collection[str] | None = ()
) -> dict[str, Any]:
    """`value` as an object with the `required` keys. If `optional` is None, any other may come."""
    if not isinstance(value, dict):
        raise wrong_type(value, what, "an object")
    if value.keys() != required:
        if optional is not None:
            for key in value:
                if key not in required and key not in optional:
                    hint = suggest(str(key), [*sorted(required), *optional])
                    raise InputError(f"{what} has the unknown key {reprlib.repr(key)}{hint}")
        if missing := required - value.keys():
            raise InputError(f"{what} lacks {' and '.join(map(repr, sorted(missing)))}")
    return value


def as_list(value: Any, what: str) -> Sequence[Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        raise wrong_type(value, what, "a list")
    return value


def as_text(value: Any, what: str) -> str:
    if not isinstance(value, str) or not value.isprintable():
        raise wrong_type(value, what, "printable text")
    return value


def as_number(value: Any, what: str) -> float:
    """`value` as a float. Text, booleans and NaN are refused."""
    if type(value) is float or (isinstance(value, Real) and not isinstance(value, bool)):
        try:
            if not math.isnan(value):
                return float(value)
        except OverflowError:
            pass
    raise wrong_type(value, what, "a number")


def as_numbers(value: Any, what: str) -> Sequence[float]:
    """`value` as a list of numbers. The model that receives them checks their range."""
    if type(value) is list and PLAIN_NUMBERS.issuperset(map(type, value)):
        return value
    return [as_number(entry, f"each entry of {what}") for entry in as_list(value, what)]


def label(kind: str, value: Any, index: int) -> str:
    """Words for an entry of a list: by its name if it has one, and else by its position."""
    name = value.get("name") if isinstance(value, dict) else None
    return f"{kind} {name!r}" if isinstance(name, str) else f"{kind} number {index + 1}"
