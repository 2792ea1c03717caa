"""Published models with their reference results."""

import functools
import json
import math

import sheltie

ATLAS = [
    "atlas-sbottom-A",
    "atlas-sbottom-B",
    "atlas-3L-eRJR",
    "atlas-compressed",
    "atlas-tHu-FCNC",
    "atlas-4tops",
    "atlas-ttbar-ljets",
    "atlas-displaced-leptons",
]


def read_json(path):
    return json.loads(path.read_text())


def with_pyhfs_ranges(model):
    """`model` with pyhf's default end wherever a range has none."""
    return model.with_settings(
        sheltie.Setting(p.name, bounds=(max(p.bounds[0], -5), 10 if p.init else 5))
        for p in model.parameters
        if p.bounds[1] == math.inf
    )


@functools.cache
def atlas(corpus, name, kind="asymptotic"):
    """The model in the folder `name`, and its entry in the references."""
    entries = read_json(corpus / "references.json")[kind]
    (entry,) = (entry for entry in entries if entry["model"].startswith(f"{name}/"))
    patch = corpus / entry["patch"] if "patch" in entry else None
    return sheltie.load(corpus / entry["model"], patch=patch, signal=entry.get("signal")), entry
