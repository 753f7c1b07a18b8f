"""What a method takes from singing, laughter, shouts and high voices: `python -m benchmarks.voices DATA METHOD`.

The recordings are those that training holds out. Each is cut into clips of 4 s, which are denoised alone: as they
are, and after half a second of a hiss that goes on 20 dB under them.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal

from denoise_cli import enhance
from denoise_cli.arrays import Array
from training.corpus import split

RATE = 16000
# The kind of recording, and how many times faster it is played.
VOICES = {
    "singing": ("voice-sing", 1),
    "laughter": ("voice-laugh", 1),
    "shouts": ("voice-shout", 1),
    "speech": ("libri", 1),
    "speech an octave up": ("libri", 2),
}


def clips(paths: list[Path], speed: int) -> Iterator[Array]:
    """The first few of each recording, or all if there are few recordings."""
    for path in paths:
        samples, rate = soundfile.read(path, dtype="float32")
        samples = soxr.resample(samples, rate * speed, RATE)
        yield from samples[: len(samples) // (4 * RATE) * 4 * RATE].reshape(-1, 4 * RATE)[: 60 // len(paths)]


def in_hiss(clip: Array) -> tuple[Array, Array]:
    clean = np.pad(clip, (RATE // 2, 0))
    hiss = signal.lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=len(clean)))
    return clean, clean + hiss * clip.std() / hiss.std() / 10


def measured(clean: Array, output: Array) -> tuple[float, float]:
    """The decibels that the voice lost, and the SI-SDR."""
    kept = clean * (output @ clean) / (clean @ clean)
    return 10 * np.log10(clean @ clean / (kept @ kept)), 10 * np.log10(kept @ kept / np.sum((output - kept) ** 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("method")
    options = parser.parse_args()
    held_out = split(options.data, "speech", validation=True)
    print("| voice | clips | mean loss, dB | worst loss, dB | clips that lose over 1 dB | SI-SDR, dB |")
    print("| --- " * 6 + "|")
    for name, (kind, speed) in VOICES.items():
        found = list(clips(held_out[kind], speed))
        for label, pairs in (name, zip(found, found, strict=True)), (f"{name}, in hiss", map(in_hiss, found)):
            losses, ratios = np.array(
                [measured(clean, enhance(noisy, RATE, options.method)) for clean, noisy in pairs]
            ).T
            cells = f"{losses.mean():.2f} | {losses.max():.1f} | {np.sum(losses > 1)} | {ratios.mean():.1f}"
            print(f"| {label} | {len(found)} | {cells} |")


if __name__ == "__main__":
    main()
