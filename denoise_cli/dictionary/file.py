"""The dictionary file: an .npz of float32 arrays and a JSON header. See docs/dictionaries.md."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import DenoiseError, about
from ..limits import MAX_DICTIONARY_BYTES, MAX_RATE, MIN_RATE
from ..spectral.grid import GRIDS, Grid

FORMAT = "denoise-dictionary"
VERSION = 1
KINDS = ("nmf", "exemplar", "ksvd", "network")
ROLES = ("speech", "noise")

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the folder inside the package; a checkout, beside it.
SHIPPED = _PACKAGE / "dictionaries" if (_PACKAGE / "dictionaries").is_dir() else _PACKAGE.parent / "dictionaries"


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Atoms, a row each, or a network's weights.

    NMF atoms are spectra on `grid`, and hold the band up to half of `rate`. K-SVD atoms are
    waveforms at `rate`, and have no grid.
    """

    kind: str
    role: str
    preset: str
    rate: int
    arrays: dict[str, Array]
    provenance: dict[str, Any] = field(default_factory=dict)
    name: str = ""

    @property
    def atoms(self) -> Array:
        return self.arrays["atoms"]

    @property
    def grid(self) -> Grid | None:
        return None if self.kind == "ksvd" else GRIDS[self.preset]

    def header(self) -> dict[str, Any]:
        described = {key: getattr(self, key) for key in ("kind", "role", "preset", "rate", "provenance")}
        return {"format": FORMAT, "version": VERSION, "grid": self.grid and asdict(self.grid), **described}

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        entries: dict[str, Any] = {"header": np.array(json.dumps(self.header())), **self.arrays}
        np.savez_compressed(content, **entries)
        return content.getvalue()


def load(path: PathLike[str] | str) -> Dictionary:
    with about(path), open(path, "rb") as file:
        try:
            return _checked(*_unpack(file), str(path))
        except DenoiseError:
            raise
        except Exception as error:  # zipfile, zlib, NumPy and json each fail in several ways on foreign bytes
            raise DenoiseError("not a denoise dictionary, or a damaged one") from error


@cache
def shipped(name: str) -> Dictionary:
    return load(SHIPPED / f"{name}.npz")


def _unpack(file: io.BufferedReader) -> tuple[dict[str, Any], dict[str, Array]]:
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_DICTIONARY_BYTES:
            raise DenoiseError(f"larger than the {MAX_DICTIONARY_BYTES >> 20} MiB that a dictionary may hold")
    file.seek(0)
    with np.load(file, allow_pickle=False) as stored:
        header = json.loads(stored["header"].item())
        return header, {name: stored[name] for name in stored.files if name != "header"}


def _checked(header: dict[str, Any], arrays: dict[str, Array], name: str) -> Dictionary:
    if header["format"] != FORMAT:
        raise ValueError("another format")
    if header["version"] != VERSION:
        raise DenoiseError(f"dictionary format version {header['version']!r} needs a newer denoise")
    floats = {key: values.astype(np.float32, casting="safe") for key, values in arrays.items()}
    found = Dictionary(
        header["kind"], header["role"], header["preset"], int(header["rate"]), floats, dict(header["provenance"]), name
    )
    known = found.kind in KINDS and found.role in ROLES and found.preset in GRIDS and MIN_RATE <= found.rate <= MAX_RATE
    if not known or header["grid"] != found.header()["grid"]:
        raise ValueError("a header that no release wrote")
    if not all(np.isfinite(values).all() for values in floats.values()):
        raise DenoiseError("damaged dictionary: it holds values that are not finite")
    if found.kind != "network":
        count, length = found.atoms.shape
        spectra = found.grid is None or (length == found.grid.bands and (found.atoms >= 0).all())
        if not (count and spectra and np.allclose(np.linalg.norm(found.atoms, axis=1), 1, atol=0.01)):
            raise DenoiseError("damaged dictionary: its atoms do not fit its header")
    return found
