"""Finding the reference for a recording by its name."""

import re
from collections import defaultdict
from pathlib import Path

from ..audio.walk import named_recordings
from ..errors import DenoiseError


class Index:
    """The recordings in a folder. A single file is the partner of everything."""

    def __init__(self, root: Path, role: str) -> None:
        self._only, self._role = None if root.is_dir() else root, role
        self._by_stem: defaultdict[str, list[tuple[Path, Path]]] = defaultdict(list)
        found = named_recordings([root])
        self.paths = [path for path, _ in found]
        for path, name in found:
            self._by_stem[name.stem].append((path, name))

    def partner(self, path: Path, name: Path) -> Path:
        """`name` is the recording's path inside its folder. Its stem is cut back at each . or _ until one matches."""
        if self._only:
            return self._only
        cuts = [len(name.stem), *reversed([mark.start() for mark in re.finditer("[._]", name.stem)])]
        for stem in (name.stem[:cut] for cut in cuts):
            # x.enhanced.wav may lie among the references; it is not its own.
            named = [] if stem.endswith(".enhanced") else self._by_stem.get(stem, [])
            # In mirrored trees the folders must agree too; extra ones, such as 5dB/, may come between.
            depths = {other: len(its.parts) for other, its in named if _within(its.parent, name.parent)}
            best = [other for other, depth in depths.items() if depth == max(depths.values())]
            best = best or [other for other, _ in named if not name.parent.parts]
            if len(best) > 1:
                raise DenoiseError(f"{path}: its {self._role} is ambiguous: {' or '.join(map(str, best))}")
            if best:
                return best[0]
        raise DenoiseError(f"{path}: no {self._role} has a name that matches")


def _within(folders: Path, others: Path) -> bool:
    remaining = iter(others.parts)
    return all(part in remaining for part in folders.parts)
