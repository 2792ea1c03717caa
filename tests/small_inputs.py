"""Small workspaces and ROOT files for the tests of the readers."""

import json

import hist
import numpy as np
import uproot

from sheltie.formats.root.histograms import RootFile


def modifier(kind, name, data=None):
    return {"name": name, "type": kind, "data": data}


def sample(name, data, *modifiers):
    return {"name": name, "data": data, "modifiers": list(modifiers)}


def workspace():
    """Two channels, out of alphabetical order, with every kind of modifier."""
    lumi = {"auxdata": [1.0], "sigmas": [0.02], "inits": [1.0], "bounds": [[0.9, 1.1]]}
    signal = sample("signal", [3.0, 5.0], modifier("normfactor", "mu"), modifier("lumi", "lumi"))
    top = sample(
        "top",
        [20.0, 10.0],
        modifier("normsys", "jes", {"hi": 1.1, "lo": 0.8}),
        modifier("histosys", "jes", {"hi_data": [22.0, 9.0], "lo_data": [19.0, 12.0]}),
        modifier("staterror", "stat", [2.0, 0.0]),
    )
    fakes = sample("fakes", [4.0, 2.0], modifier("shapesys", "closure", [1.0, 1.0]))
    control = sample(
        "top",
        [100.0, 50.0],
        modifier("staterror", "stat", [3.0, 4.0]),
        modifier("shapefactor", "free"),
        modifier("normsys", "idle", {"hi": 1, "lo": 1}),
    )
    return {
        "channels": [
            {"name": "sr", "samples": [signal, top, fakes]},
            {"name": "cr", "samples": [control]},
        ],
        "observations": [{"name": "sr", "data": [25, 14]}, {"name": "cr", "data": [98, 55]}],
        "measurements": [
            {"name": "fit", "config": {"poi": "mu", "parameters": [{"name": "lumi", **lumi}]}}
        ],
        "version": "1.0.0",
    }


def write_json(path, content):
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def weighted(values, variances=None, edges=None):
    """A histogram with Sumw2, by default a tenth of the contents."""
    edges = np.arange(len(values) + 1.0) if edges is None else edges
    histogram = hist.Hist.new.Variable(edges).Weight()
    histogram.view().value = values
    histogram.view().variance = np.abs(values) / 10 if variances is None else variances
    return histogram


def plain(values, edges=None):
    """A histogram without Sumw2."""
    return np.array(values, float), np.array(
        range(len(values) + 1) if edges is None else edges, float
    )


def write_root(path, histograms):
    with uproot.recreate(path) as file:
        file.update(histograms)
    return path


def list_histograms(path):
    with RootFile(path) as file:
        return {key: file.histogram(key) for key in file.keys}
