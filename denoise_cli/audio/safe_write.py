"""Files that appear whole or not at all."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ..errors import DenoiseError, UsageError


def check_target(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise DenoiseError(f"the output {path} exists and is not a regular file")
    if os.path.lexists(path) and not overwrite:
        raise DenoiseError(f"the output {path} exists; add --overwrite to replace it")


def identity(path: Path) -> tuple[int, int] | str:
    """Equal for every name of one file: links, other spellings, and other cases where those are the same."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def check_distinct(outputs: Iterable[tuple[Path, object]], inputs: Iterable[Path]) -> None:
    """Refuse outputs that are inputs, or each other. Each comes with what it is made from, for the message."""
    read = {identity(path): path for path in inputs}
    written: dict[object, object] = {}
    for path, origin in outputs:
        if (key := identity(path)) in read:
            raise UsageError(f"the output {path} is the input {read[key]}; an input is never overwritten")
        if (place := os.path.realpath(path)) in written:
            raise UsageError(f"{written[place]} and {origin} would both be written to {path}")
        written[place] = origin


def check_targets(outputs: Iterable[Path | None], inputs: Iterable[Path], overwrite: bool) -> None:
    """Find out before the work that its results can be kept."""
    given = [path for path in outputs if path]
    check_distinct(((path, f"output {number}") for number, path in enumerate(given, 1)), inputs)
    for path in given:
        check_target(path, overwrite)


@contextmanager
def whole_file(path: Path, overwrite: bool) -> Iterator[IO[bytes]]:
    """Write under a hidden name, and rename on success.

    The hidden name follows from the output's, so the next run clears away what a killed one left.
    """
    check_target(path, overwrite)
    partial = path.with_name(f".denoise-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.partial")
    ours = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        with open(partial, "x+b") as file:
            ours = os.fstat(file.fileno())
            yield file
        if not _is(partial, ours):
            raise DenoiseError(f"another run is writing {path}")
        check_target(path, overwrite)
        with suppress(OSError):  # a replaced file stays as private as it was
            partial.chmod(path.stat().st_mode & 0o777)
        partial.replace(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DenoiseError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if ours and _is(partial, ours):
            partial.unlink()


def _is(path: Path, status: os.stat_result) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), status)
    return False
