"""Reading the list that --files-from names."""

import codecs
import os
import re
import sys
from pathlib import Path

from ..errors import DenoiseError, about


def read_list(path: Path) -> list[Path]:
    """One path a line, or a NUL after each, as `find` and Windows write them."""
    with about(path):
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        # Windows PowerShell's `>` writes UTF-16.
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            content = content.decode("utf-16", "replace").encode()
        text = os.fsdecode(content.removeprefix(codecs.BOM_UTF8))
        paths = [_path(line) for line in re.split("\0" if "\0" in text else "[\r\n]", text) if line.strip()]
        if not paths:
            raise DenoiseError("the list is empty")
        return paths


def _path(line: str) -> Path:
    """The line as it stands if that exists; else without the quotes and backslashes that Explorer adds."""
    tidied = line.strip().strip('"').replace("\\", "/")
    return Path(os.path.abspath(line) if line == "-" else line if os.path.lexists(line) else tidied)
