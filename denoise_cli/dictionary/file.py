"""A dictionary of atoms, and its file."""

from dataclasses import asdict, dataclass, field
from functools import cache
from os import PathLike
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import DenoiseError
from ..limits import MAX_RATE, MIN_RATE
from ..spectral.grid import GRIDS, Grid
from . import weights
from .archive import SHIPPED, packed, unpacked

KINDS = ("nmf", "exemplar", "ksvd")
ROLES = ("speech", "noise")


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Atoms, a row each.

    NMF atoms are spectra on `grid`, and hold the band up to half of `rate`. K-SVD atoms are
    waveforms at `rate`, and have no grid.
    """

    kind: str
    role: str
    preset: str
    rate: int
    atoms: Array
    provenance: dict[str, Any] = field(default_factory=dict)
    name: str = ""

    @property
    def grid(self) -> Grid | None:
        return None if self.kind == "ksvd" else GRIDS[self.preset]

    def header(self) -> dict[str, Any]:
        described = {key: getattr(self, key) for key in ("kind", "role", "preset", "rate", "provenance")}
        return {"grid": self.grid and asdict(self.grid), **described}

    def to_bytes(self) -> bytes:
        return packed(self.header(), {"atoms": self.atoms})


def load(path: PathLike[str] | str) -> Dictionary:
    with unpacked(path) as (header, arrays):
        if header["kind"] == weights.KIND:
            raise DenoiseError(f"its kind is {weights.KIND}: it holds weights, not the atoms that train-dict makes")
        described = header["kind"], header["role"], header["preset"], int(header["rate"])
        found = Dictionary(*described, arrays["atoms"], dict(header["provenance"]), str(path))
        known = found.kind in KINDS and found.role in ROLES and MIN_RATE <= found.rate <= MAX_RATE
        if not known or found.preset not in GRIDS or header["grid"] != found.header()["grid"]:
            raise ValueError("a header that no release wrote")
        count, length = found.atoms.shape
        spectra = found.grid is None or (length == found.grid.bands and (found.atoms >= 0).all())
        if not (count and spectra and np.allclose(np.linalg.norm(found.atoms, axis=1), 1, atol=0.01)):
            raise DenoiseError("damaged dictionary: its atoms do not fit its header")
        return found


@cache
def shipped(name: str) -> Dictionary:
    return load(SHIPPED / f"{name}.npz")
