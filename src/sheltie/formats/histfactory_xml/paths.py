"""Finding the files that XML names, whose paths often date from another folder or machine."""

import os
from pathlib import Path

from sheltie.formats.places import Place

PARENTS = 2  # ROOT's own examples are run from two folders above their XML


class Finder:
    """Looks for a path in the top file's folder, its nearest parents, the folder of the file
    that names it and the working directory. Then it does so without the path's first folder,
    and so on.
    """

    def __init__(self, top: Path, notes: list[str]) -> None:
        folder = Path(os.path.abspath(top)).parent
        self._folders = [folder, *folder.parents[:PARENTS]]
        self._notes = notes
        self._found: dict[tuple[str, Path], Path] = {}

    def find(self, written: str, place: Place) -> Path:
        key = (written, place.path)
        if key not in self._found:
            self._found[key] = self._search(written, place)
        return self._found[key]

    def _search(self, written: str, place: Place) -> Path:
        parts = Path(written).parts
        folders = [*self._folders, place.path.parent, Path()]
        for skipped in range(len(parts) if len(written) < 4096 else 0):
            candidates = (folder.joinpath(*parts[skipped:]) for folder in folders)
            found = list({c.resolve(): c for c in candidates if os.path.isfile(c)}.values())
            if found and skipped:
                self._notes.append(f"There is no '{written}'; {found[0]} is used in its place.")
            elif len(found) > 1:
                self._notes.append(f"'{written}' is taken to be {found[0]}, and not {found[1]}.")
            if found:
                return found[0]
        raise place.error(
            f"cannot find '{written}'; correct the path, or put the file in {self._folders[0]}"
        )
