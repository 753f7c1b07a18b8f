"""Reading the list that --files-from names."""

import codecs
import os
import re
import sys
from pathlib import Path

from ..errors import DenoiseError, about

_UNDECODED = re.compile("[\udc80-\udcff]")  # what surrogateescape leaves of a byte that is not UTF-8


def read_list(path: Path) -> list[Path]:
    """One path a line, or a NUL after each, as `find` and Windows write them."""
    with about("standard input" if str(path) == "-" else path):
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # by Windows PowerShell's `>`
        text = content.decode("utf-16", "replace") if marked else content.decode("utf-8-sig", "surrogateescape")
        entries = re.split("\0" if "\0" in text else "\r\n?|\n", text)
        paths = [found for number, entry in enumerate(entries, 1) if (found := _path(entry, number, "\0" in text))]
        if not paths:
            raise DenoiseError("the list is empty")
        return paths


def _path(entry: str, number: int, after_nul: bool) -> Path | None:
    """The entry as it stands if that exists; else without the quotes and backslashes that Explorer adds."""
    name = os.fsdecode(entry.encode(errors="surrogateescape"))
    exists = os.path.lexists(name)
    # Read as UTF-8, UTF-16 falls apart into single characters, of which `.` and `/` are folders.
    if after_nul and len(entry) == 1 and (not exists or entry == "/"):
        raise DenoiseError("it looks like UTF-16 without a byte-order mark, or is not text; save the list as UTF-8")
    if not exists:
        if _UNDECODED.search(entry):
            raise DenoiseError(f"line {number}, {entry}, is not UTF-8 and names no file; save the list as UTF-8")
        name = os.fsdecode(entry.strip().strip('\ufeff"').replace("\\", "/").encode())
        if not name.strip("/ "):  # an empty cell or a stray backslash must not become a whole folder
            return None
    return Path(name).absolute() if Path(name) == Path("-") else Path(name)
