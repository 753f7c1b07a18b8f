"""Seeded pairs of clean and noisy speech, laid out for evaluate."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..audio.formats import Encoding
from ..audio.pcm import FLOATING, bits
from ..audio.writer import create_audio
from ..errors import DenoiseError
from .signals import CHUNK, Recording, energy, floats, load

_PEAK = 0.99


@dataclass(frozen=True)
class Mixture:
    noise: Path
    position: float  # where in the noise it starts, from 0 to 1
    outputs: dict[float, Path]  # by SNR


@dataclass(frozen=True)
class Recipe:
    clean: Path
    output: Path
    mixtures: list[Mixture]

    def written(self) -> list[Path]:
        return [self.output, *(path for mixture in self.mixtures for path in mixture.outputs.values())]


def recipe(
    clean: Path, name: Path, noises: Sequence[Sequence[Path]], snrs: Sequence[float], folder: Path, seed: int
) -> Recipe:
    """One noise from each group, at every SNR. The draws depend on the file's name, not on its neighbours."""
    rng, mixtures = np.random.default_rng([seed, zlib.crc32(os.fsencode(name.as_posix()))]), []
    for group in noises:
        noise = group[int(rng.integers(len(group)))]
        outputs = {snr: folder / "noisy" / name.with_name(f"{name.stem}_{noise.stem}_sn{snr:g}.wav") for snr in snrs}
        mixtures.append(Mixture(noise, rng.random(), outputs))
    return Recipe(clean, folder / "clean" / name.with_suffix(".wav"), mixtures)


def _blocks(recording: Recording, length: int, position: float = 0) -> Iterator[Array]:
    """`length` frames from a position, going round again only if the recording is too short."""
    own = len(recording)
    start = int(position * (own - length if own >= length else own))
    for at in range(start, start + length, CHUNK):
        count, first = min(CHUNK, start + length - at), at % own
        columns = (
            np.concatenate((floats(x[first : first + count]), floats(x[: min(first, count)])))
            for x in recording.channels
        )
        yield np.stack([np.resize(column, count) for column in columns], axis=1)


def make(job: Recipe, overwrite: bool) -> list[str]:
    """Write the files; return any warnings. All are turned down together if any would clip."""
    with ExitStack() as stack:
        clean = load(job.clean, stack)
        length, speech_energy = len(clean), sum(map(energy, clean.channels))
        if not speech_energy:
            raise DenoiseError(f"{job.clean}: it is silent, so it has no SNR")
        warnings, plans = [], [(job.output, clean, 0.0, 0.0)]
        for mixture in job.mixtures:
            noise = load(mixture.noise, stack, clean.rate, len(clean.channels))
            warnings += [f"{mixture.noise}: {warning}" for warning in noise.source.warnings]
            noise_energy = len(noise) and sum(np.sum(block**2) for block in _blocks(noise, length, mixture.position))
            if not noise_energy:
                raise DenoiseError(f"{mixture.noise}: the part drawn for {job.clean} is silent")
            even = np.sqrt(speech_energy / noise_energy)
            plans += [
                (path, noise, mixture.position, even * 10 ** (-snr / 20)) for snr, path in mixture.outputs.items()
            ]

        def mixed(noise: Recording, position: float, gain: float) -> Iterator[Array]:
            return (a + gain * b for a, b in zip(_blocks(clean, length), _blocks(noise, length, position), strict=True))

        scale = min(1, _PEAK / max(np.abs(block).max() for plan in plans for block in mixed(*plan[1:])))
        own = clean.source.encoding.subtype
        subtype = "FLOAT" if own in FLOATING else "PCM_24" if bits(own) > 16 else "PCM_16"
        encoding, untagged = (
            Encoding(clean.rate, len(clean.channels), "WAV", subtype),
            replace(clean.source, chunks=[], tags={}),
        )
        for path, noise, position, gain in plans:
            with create_audio(path, encoding, untagged, overwrite) as write:
                for block in mixed(noise, position, gain):
                    write(scale * block)
    return warnings + [f"{job.clean}: {warning}" for warning in clean.source.warnings]
