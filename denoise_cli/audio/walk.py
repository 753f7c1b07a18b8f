"""Finding the recordings in a folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..errors import DenoiseError
from .formats import AUDIO_EXTENSIONS


def recordings(
    folder: Path, skip: Callable[[Path], bool] = lambda _: False, extensions: frozenset[str] = AUDIO_EXTENSIONS
) -> Iterator[Path]:
    """Files with an audio or video extension, in order, at any depth, through links, but not hidden ones.

    A folder that cannot be listed is given as if it were a file, so that it fails where a user sees it.
    """

    def walk(current: Path, above: tuple[str, ...]) -> Iterator[Path]:
        if (real := os.path.realpath(current)) in above:
            return
        try:
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError:
            yield current
            return
        for entry in entries:
            path = current / entry.name
            if entry.name.startswith(".") or skip(path):
                continue
            if os.path.isdir(entry):
                yield from walk(path, (*above, real))
            elif path.suffix[1:].lower() in extensions:
                yield path

    return walk(folder, ())


def named_recordings(paths: Iterable[Path]) -> list[tuple[Path, Path]]:
    """Each recording among files and folders, with its path inside its folder, or its name."""
    found: list[tuple[Path, Path]] = []
    for path in paths:
        if not os.path.exists(path):
            raise DenoiseError(f"{path}: No such file or directory")
        inside = (
            [(each, each.relative_to(path)) for each in recordings(path)]
            if path.is_dir()
            else [(path, Path(path.name))]
        )
        if not inside:
            raise DenoiseError(f"{path}: no audio files in this folder")
        found += inside
    return found
