"""The examples in docstrings run, and each package says its job.

An example sees the public names and the small `model` below, and runs in an empty folder.
"""

import doctest
import importlib
from pathlib import Path

import pytest

import sheltie
from sheltie import Channel, HistoSys, Model, NormFactor, NormSys, Sample

SOURCE = Path(sheltie.__file__).parent


def modules(pattern, holding=""):
    paths = [p for p in sorted(SOURCE.rglob(pattern)) if holding in p.read_text(encoding="utf-8")]
    names = [".".join(p.relative_to(SOURCE.parent).with_suffix("").parts) for p in paths]
    return [name.removesuffix(".__init__") for name in names]


@pytest.fixture
def model():
    rate = NormSys("rate", up=1.1, down=0.9)
    jes = HistoSys("jes", up=[42, 23, 12, 6], down=[38, 17, 8, 4])
    signal = Sample("signal", [1, 3, 6, 4], [NormFactor("mu")])
    search = Channel("SR", [signal, Sample("top", [40, 20, 10, 5], [rate, jes])], [43, 18, 12, 6])
    return Model([search, Channel("CR", [Sample("top", [200], [rate])], [190])], poi="mu")


@pytest.mark.parametrize("name", modules("*.py", holding=">>>"))
def test_examples_run(name, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {key: getattr(sheltie, key) for key in sheltie.__all__} | {"model": model}
    module = importlib.import_module(name)
    results = doctest.testmod(module, globs=names, optionflags=doctest.ELLIPSIS)
    assert results.attempted and not results.failed


@pytest.mark.parametrize("name", modules("__init__.py"))
def test_each_package_says_its_job(name):
    assert len(importlib.import_module(name).__doc__.split()) >= 4
