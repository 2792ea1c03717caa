"""The reference page lists exactly the public names, as they are."""

import inspect
import re
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from types import FunctionType

import pytest

import sheltie

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
# The name, any signature, and the rest of each row of a table.
ROWS = re.findall(r"^\| `([\w.]+)(\(.*?\))?` \|(.*)", PAGE, re.MULTILINE)
PUBLIC = [*sheltie.__all__, *(f"nested.{name}" for name in sheltie.nested.__all__)]


def test_each_public_name_is_listed_once():
    listed = [name for name, _, _ in ROWS if not name.startswith("Model.")]
    assert sorted(listed) == sorted(PUBLIC)


def test_the_signatures_are_the_real_ones():
    for name, signature, _ in ROWS:
        thing = attrgetter(name)(sheltie)
        if not signature:
            assert not inspect.isfunction(thing), name
            continue
        real = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
        shown = [word.partition("=") for word in signature[1:-1].split(", ") if word not in "*"]
        assert [keyword.lstrip("*") for keyword, _, _ in shown] == [p.name for p in real], name
        for (_, _, default), parameter in zip(shown, real, strict=True):
            value = "" if parameter.default is parameter.empty else repr(parameter.default)
            assert default in ("...", value.replace("'", '"')), (name, parameter.name)


def test_the_fields_of_results_exist():
    for name, signature, rest in ROWS:
        kind = attrgetter(name)(sheltie)
        if not signature and hasattr(kind, "to_dict"):
            known = {*dir(kind), *(field.name for field in fields(kind))}
            assert set(re.findall(r"`(\w+)`", rest)) <= known, name


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_and_method_has_a_docstring(name):
    thing = attrgetter(name)(sheltie)
    assert thing.__doc__ and not thing.__doc__.startswith(f"{thing.__name__}(")
    for key, member in vars(thing).items() if inspect.isclass(thing) else ():
        if not key.startswith("_") and isinstance(member, property | classmethod | FunctionType):
            assert inspect.getdoc(getattr(thing, key)), key
