"""Workspaces with JSON patches, patchsets and folders of patches."""

import copy
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

lazy import jsonpatch
lazy from jsonpointer import JsonPointer, JsonPointerException

from sheltie.errors import InputError
from sheltie.formats.files import naming, read_text
from sheltie.formats.json_input import (
    as_list,
    as_number,
    as_object,
    as_text,
    read_json,
    wrong_type,
)
from sheltie.formats.signals import (
    Coordinates,
    choose_signal,
    coordinates_from_names,
    numeric_coordinates,
)
from sheltie.formats.workspace.reader import check_outline, workspace_model
from sheltie.model import Model
from sheltie.model.names import check_unique

MAX_COPIED = 4 * 2**20  # characters of JSON; each `copy` operation can double a workspace


class PatchedWorkspace:
    """A workspace and its patches, parsed once. Each of the two is a path or parsed JSON."""

    def __init__(
        self,
        source: Any,
        patches: Sequence[Any],
        *,
        measurement: str | None,
        poi: str | None,
        interpolation: Mapping[str, str] | None,
    ) -> None:
        self.place, self.workspace = _parsed(source, "the workspace")
        with naming(self.place):
            check_outline(self.workspace)
        self.patches = [self._read_patch(patch) for patch in patches]
        self.measurement, self.poi, self.interpolation = measurement, poi, interpolation

    def _read_patch(self, source: Any) -> Patch | PatchSet | PatchFolder:
        if isinstance(source, Path) and source.is_dir():
            return PatchFolder(source)
        place, content = _parsed(source, "the patch")
        with naming(place):
            if isinstance(content, list):
                return Patch(place, content)
            if isinstance(content, dict) and "channels" in content:
                raise InputError("this is a workspace, not a patch or a patchset")
            return PatchSet(place, content, self.workspace, self.place)

    @property
    def signals(self) -> Mapping[str, Coordinates]:
        return next((patch.signals for patch in self.patches if patch.signals), {})

    def model(self, signal: str | None) -> Model:
        if signal is not None and not self.signals:
            raise InputError(f"{self.place}: 'signal' needs a patchset or a folder of patches")
        workspace, places = self.workspace, [self.place]
        for source in self.patches:
            patch = source.choose(signal)
            workspace = patch.apply(workspace)
            places.append(patch.place)
        with naming(" with ".join(places)):
            return workspace_model(
                workspace,
                measurement=self.measurement,
                poi=self.poi,
                interpolation=self.interpolation,
            )


def _parsed(source: Any, what: str) -> tuple[str, Any]:
    return (str(source), read_json(source)) if isinstance(source, Path) else (what, source)


class Patch:
    """A list of JSON Patch operations (RFC 6902)."""

    def __init__(self, place: str, operations: Any) -> None:
        self.place, self.operations = place, operations
        self.signals: dict[str, Coordinates] = {}

    def choose(self, signal: str | None) -> Patch:
        return self

    def apply(self, workspace: Any) -> Any:
        """The patched workspace. It shares its unchanged parts with `workspace`."""
        copied = 0
        with naming(self.place):
            for index, operation in enumerate(as_list(self.operations, "a patch")):
                what = f"operation {index + 1}"
                as_object(operation, what, {"op", "path"}, None)
                what += f" ({as_text(operation['op'], what)} {as_text(operation['path'], what)})"
                try:
                    steps = [operation]
                    if operation["op"] in ("copy", "move") and "from" in operation:
                        value = JsonPointer(as_text(operation["from"], what)).resolve(workspace)
                        copied += len(json.dumps(value)) if operation["op"] == "copy" else 0
                        steps = _in_steps(operation, value)
                    if copied > MAX_COPIED:
                        raise InputError(f"{what}: the patch copies over {MAX_COPIED >> 20} MB")
                    for step in steps:
                        workspace = _detached(workspace, JsonPointer(step["path"]).parts[:-1])
                        workspace = jsonpatch.apply_patch(workspace, [step], in_place=True)
                except (jsonpatch.JsonPatchException, JsonPointerException) as error:
                    cause = str(error).partition(" in {")[0][:120]
                    raise InputError(f"{what} does not fit the workspace: {cause}") from None
                except TypeError, LookupError, RecursionError:
                    raise InputError(f"{what} does not fit the workspace") from None
        return workspace


def _in_steps(operation: dict[str, Any], value: Any) -> list[dict[str, Any]]:
    """A copy or a move as operations that each change one place, as RFC 6902 defines them."""
    add = {"op": "add", "path": operation["path"], "value": value}
    return (
        [add] if operation["op"] == "copy" else [{"op": "remove", "path": operation["from"]}, add]
    )


def _detached(node: Any, parts: Sequence[str]) -> Any:
    """A copy of only the containers along a path: much quicker than a deep copy."""
    node = dict(node) if isinstance(node, dict) else copy.copy(node)
    if parts and isinstance(node, dict | list):
        key: Any = int(parts[0]) if isinstance(node, list) and parts[0].isdecimal() else parts[0]
        node[key] = _detached(node[key], parts[1:])
    return node


class PatchSet:
    """pyhf's collection of named patches, checked against the digest of its workspace."""

    def __init__(self, place: str, content: Any, workspace: Any, workspace_place: str) -> None:
        self.place = place
        as_object(content, "a patchset", {"metadata", "patches", "version"})
        if content["version"] != "1.0.0":
            raise wrong_type(content["version"], "'version'", "'1.0.0'")
        metadata = as_object(content["metadata"], "'metadata'", {"digests", "labels"}, None)
        _verify(metadata["digests"], workspace, workspace_place)
        labels = [as_text(name, "a label") for name in as_list(metadata["labels"], "'labels'")]
        check_unique(labels, "there are two labels")
        entries = []
        for index, entry in enumerate(as_list(content["patches"], "'patches'")):
            with naming(f"patch number {index + 1}"):
                entries.append(_patchset_entry(entry, labels))
        if not entries:
            raise InputError("'patches' is empty")
        check_unique((name for name, _, _ in entries), "there are two patches")
        self.signals = {name: coordinates for name, coordinates, _ in entries}
        self.operations = {name: operations for name, _, operations in entries}

    def choose(self, signal: str | None) -> Patch:
        with naming(self.place):
            name = choose_signal(self.signals, signal)
        return Patch(f"{self.place}, patch {name!r}", self.operations[name])


def _patchset_entry(entry: Any, labels: list[str]) -> tuple[str, Coordinates, Any]:
    as_object(entry, "it", {"metadata", "patch"})
    metadata = as_object(entry["metadata"], "'metadata'", {"name", "values"}, None)
    values = [
        value if isinstance(value, str) else as_number(value, "each of 'values'")
        for value in as_list(metadata["values"], "'values'")
    ]
    if len(values) != len(labels):
        raise InputError(f"it has {len(values)} values for {len(labels)} labels")
    coordinates = numeric_coordinates(zip(labels, values, strict=True))
    return as_text(metadata["name"], "its name"), coordinates, entry["patch"]


def _verify(digests: Any, workspace: Any, workspace_place: str) -> None:
    if not as_object(digests, "'digests'", set(), ("sha256", "md5")):
        raise InputError("'digests' is empty")
    try:
        text = json.dumps(workspace, sort_keys=True, ensure_ascii=False).encode()
    except TypeError, ValueError, RecursionError:
        raise InputError(f"{workspace_place} is not plain JSON, so it has no digest") from None
    for algorithm, expected in digests.items():
        actual = hashlib.new(algorithm, text, usedforsecurity=False).hexdigest()
        if actual != as_text(expected, "a digest").lower():
            raise InputError(
                f"it was made for another workspace: it expects the {algorithm} digest "
                f"{expected[:12]}..., but that of {workspace_place} is {actual[:12]}..."
            )


class PatchFolder:
    """The JSON patches in a folder, named after their files. Each is parsed when chosen."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        paths = [path for path in sorted(folder.glob("[!.]*")) if _may_be_patch(path)]
        names = [re.sub(r"^patch[._-](?=.)", "", path.stem) for path in paths]
        with naming(folder):
            if not paths:
                raise InputError("the folder holds no JSON patches")
            check_unique(names, "there are two patches")
        self.paths = dict(zip(names, paths, strict=True))
        self.signals = coordinates_from_names(names)

    def choose(self, signal: str | None) -> Patch:
        with naming(self.folder):
            path = self.paths[choose_signal(self.signals, signal)]
        return Patch(*_parsed(path, ""))


def _may_be_patch(path: Path) -> bool:
    """A JSON object, such as the workspace itself, is passed over. A damaged file is not."""
    try:
        return path.suffix.lower() == ".json" and not read_text(path).lstrip().startswith("{")
    except InputError:
        return True
