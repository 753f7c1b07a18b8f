"""A network's trained weights."""

from dataclasses import dataclass
from functools import cache
from os import PathLike
from typing import Any

import numpy as np

from ..arrays import Array
from .archive import SHIPPED, packed, unpacked

KIND = "network"


@dataclass(frozen=True, eq=False)
class Weights:
    arrays: dict[str, Array]  # float32, by layer; a file holds them as float16
    provenance: dict[str, Any]

    def to_bytes(self) -> bytes:
        halves = {name: values.astype(np.float16) for name, values in self.arrays.items()}
        return packed({"kind": KIND, "provenance": self.provenance}, halves)


def load_weights(path: PathLike[str] | str) -> Weights | None:
    """None if the file holds a dictionary."""
    with unpacked(path) as (header, arrays):
        return Weights(arrays, dict(header["provenance"])) if header["kind"] == KIND else None


@cache
def shipped_weights(name: str) -> Weights:
    weights = load_weights(SHIPPED / f"{name}.npz")
    assert weights
    return weights
