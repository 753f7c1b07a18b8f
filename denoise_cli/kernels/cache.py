"""Where compiled code is kept: a folder for each version of the kernels, which is never needed."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba

_KEPT_VERSIONS, _KEPT_SECONDS = 8, 30 * 24 * 3600


@cache
def cache_folder() -> Path | None:
    """None where nothing can be written. It is keyed on all the kernels, since they are compiled into each other."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    version = hashlib.sha256(f"{numba.__version__} {sys.version}".encode() + sources).hexdigest()[:32]
    user = os.getuid() if hasattr(os, "getuid") else None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for root in Path(home, "denoise"), Path(tempfile.gettempdir(), f"denoise-cache-{user}"):
        with suppress(OSError):
            if root.is_absolute() and _is_private(root, user):
                folder, new = root / version, not (root / version).exists()
                folder.mkdir(exist_ok=True)
                os.utime(folder)
                if new:
                    _prune(root)
                return folder
    return None


def _is_private(root: Path, user: int | None) -> bool:
    """What the folder holds is run as code, so it must be ours alone."""
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = root.lstat()
    return user is None or (status.st_uid == user and not status.st_mode & 0o022)


def _prune(root: Path) -> None:
    """Several versions may be installed side by side, so keep those used lately."""
    with suppress(OSError):  # another process may be pruning too
        used = {path: path.lstat().st_mtime for path in root.iterdir() if re.fullmatch("[0-9a-f]{32}", path.name)}
        for rank, path in enumerate(sorted(used, key=used.__getitem__, reverse=True)):
            if rank >= _KEPT_VERSIONS or used[path] < time.time() - _KEPT_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
