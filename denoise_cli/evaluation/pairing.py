"""Finding the reference for a recording by its name."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from ..errors import DenoiseError

Folders = tuple[str, ...]
_NAMED_IN_ERROR = 3


class Index:
    """Recordings, each with its path inside their folder. A look-up takes as long among a million as among ten."""

    def __init__(self, recordings: Mapping[Path, Path], role: str) -> None:
        self._role = role
        self._by_stem: defaultdict[str, list[Path]] = defaultdict(list)
        self._by_place: defaultdict[tuple[Folders, str], list[Path]] = defaultdict(list)
        self._folders: set[Folders] = set()
        # x.enhanced.wav may lie among the references; it is not its own.
        self.paths = [path for path, name in recordings.items() if not name.stem.endswith(".enhanced")]
        for path in self.paths:
            folders, stem = recordings[path].parts[:-1], recordings[path].stem
            self._by_stem[stem].append(path)
            self._by_place[folders, stem].append(path)
            self._folders.update(folders[:depth] for depth in range(len(folders) + 1))

    def partner(self, path: Path, name: Path | None) -> Path:
        """`name` is the recording's path inside its folder, or None for a file that was named by itself.

        Its stem is cut back at each . or _ until one matches.
        """
        folders, whole = (name or path).parts[:-1], (name or path).stem
        mirrors = self._mirrors(folders)
        for cut in len(whole), *reversed([mark.start() for mark in re.finditer("[._]", whole)]):
            found = {
                each: self._by_place[each, whole[:cut]] for each in mirrors if (each, whole[:cut]) in self._by_place
            }
            deepest = max(map(len, found), default=0)
            best = [other for each, others in found.items() if len(each) == deepest for other in others]
            best = best or ([] if name and folders else self._by_stem.get(whole[:cut], []))
            if len(best) > 1:
                others = " or ".join(map(str, best[:_NAMED_IN_ERROR])) + " or others" * (len(best) > _NAMED_IN_ERROR)
                raise DenoiseError(f"{path}: its {self._role} is ambiguous: {others}")
            if best:
                return best[0]
        raise DenoiseError(f"{path}: no {self._role} has a name that matches")

    def _mirrors(self, folders: Folders) -> list[Folders]:
        """In mirrored trees the folders must agree too; extra ones, such as 5dB/, may come between."""
        mirrors: list[Folders] = [()]
        for folder in folders:
            mirrors += [
                each for above in mirrors if (each := (*above, folder)) in self._folders and each not in mirrors
            ]
        return mirrors
