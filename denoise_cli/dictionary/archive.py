"""The file that holds a dictionary or a network: an .npz of arrays and a JSON header. See docs/dictionaries.md."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import DenoiseError, about
from ..limits import MAX_DICTIONARY_BYTES

FORMAT = "denoise-dictionary"
VERSION = 1

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the folder inside the package; a checkout, beside it.
SHIPPED = _PACKAGE / "dictionaries" if (_PACKAGE / "dictionaries").is_dir() else _PACKAGE.parent / "dictionaries"


def packed(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    content = io.BytesIO()
    entries: dict[str, Any] = {"header": np.array(json.dumps({"format": FORMAT, "version": VERSION, **header}))}
    entries.update(arrays)
    np.savez_compressed(content, **entries)
    return content.getvalue()


@contextmanager
def unpacked(path: PathLike[str] | str) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """The header, and the arrays as float32. Any error in reading them, or in using them here, names the file."""
    with about(path), open(path, "rb") as file:
        try:
            yield _read(file)
        except DenoiseError:
            raise
        except Exception as error:  # zipfile, zlib, NumPy and json each fail in several ways on foreign bytes
            raise DenoiseError("not a denoise dictionary, or a damaged one") from error


def _read(file: io.BufferedReader) -> tuple[dict[str, Any], dict[str, Array]]:
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_DICTIONARY_BYTES:
            raise DenoiseError(f"larger than the {MAX_DICTIONARY_BYTES >> 20} MiB that a dictionary may hold")
    file.seek(0)
    with np.load(file, allow_pickle=False) as stored:
        header = json.loads(stored["header"].item())
        if header["format"] != FORMAT:
            raise ValueError("another format")
        if header["version"] != VERSION:
            raise DenoiseError(f"dictionary format version {header['version']!r} needs a newer denoise")
        arrays = {name: stored[name].astype(np.float32, casting="safe") for name in stored.files if name != "header"}
    if not all(np.isfinite(values).all() for values in arrays.values()):
        raise DenoiseError("damaged dictionary: it holds values that are not finite")
    return header, arrays
