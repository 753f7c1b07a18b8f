"""The training recordings, decoded once to 16 kHz and split into training and validation."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from denoise_cli.arrays import Array

RATE = 16000
_HELD_OUT = {"speech": 16, "noise": 7, "rooms": 6}  # every n-th file is for validation


@dataclass(frozen=True)
class Corpus:
    """Recordings by file name."""

    speech: dict[str, Array]
    noise: dict[str, Array]
    rooms: dict[str, Array]


def _decoded(path: Path, cache: Path) -> Array:
    stored = cache / f"{path.stem}.npy"
    if not stored.exists():
        audio, rate = soundfile.read(path, dtype="float32", always_2d=True)
        cache.mkdir(parents=True, exist_ok=True)
        np.save(cache / "partial.npy", soxr.resample(audio[:, 0], rate, RATE, "VHQ"))
        (cache / "partial.npy").rename(stored)
    return np.asarray(np.load(stored, mmap_mode="r"))


def load(data: Path, work: Path, validation: bool) -> Corpus:
    def part(kind: str) -> dict[str, Array]:
        paths = sorted(data.glob(f"train/{kind}*/*"))
        chosen = [path for i, path in enumerate(paths) if (i % _HELD_OUT[kind] == 3) == validation]
        return {path.stem: _decoded(path, work / "decoded") for path in chosen}

    return Corpus(part("speech"), part("noise"), part("rooms"))
