"""Which turns of a conversation a method loses: `python -m benchmarks.conversations DATA [SYSTEM...]`.

Speakers, rooms and noises are those that training holds out, but for the children, of whom it holds out none.
Each speaker has their own room, distance, microphone and level. A turn counts if it stands 10 dB over the noise.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
import soxr
from scipy import signal

from denoise_cli import enhance
from denoise_cli.arrays import Array
from training.corpus import split

from .common import table

SYSTEMS: dict[str, dict[str, Any]] = {
    "studio": {},
    "studio --dereverb": {"dereverb": True},
    "studio --live": {"live": True},
    "nmf-net": {"method": "nmf-net"},
}
INTERLUDES = {"child": "child", "whisper": "whisper", "laughter": "laugh", "singing": "sing", "shout": "shout"}
SECONDS = 45


class Speaker(NamedTuple):
    kind: str
    speech: Array  # through their microphone, at their level
    tail: Array  # of their room


class Turn(NamedTuple):
    kind: str
    span: slice
    direct: Array
    heard: Array


class Conversation(NamedTuple):
    rate: int
    turns: list[Turn]
    noise: Array
    noisy: Array


@cache
def read(path: Path, rate: int) -> Array:
    samples, own_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(samples[:, 0], own_rate, rate)


def rms(samples: Array) -> float:
    return float(np.sqrt(np.mean(samples**2)) + 1e-12)


class Scenery:
    """Makes seeded conversations from the recordings in `data`."""

    def __init__(self, data: Path, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.speech, self.rooms, self.noises = (
            [path for paths in split(data, role, validation=True).values() for path in paths]
            for role in ("speech", "rooms", "noise")
        )
        self.speech += sorted(data.glob("train/voices/voice-child*"))

    def pick(self, paths: list[Path], rate: int, *words: str) -> Array:
        fitting = [path for path in paths if any(word in path.name for word in words or [""])]
        return read(fitting[self.rng.integers(len(fitting))], rate)

    def excerpt(self, samples: Array, length: int) -> Array:
        """Not one that is mostly a pause."""
        while True:
            found = np.resize(np.roll(samples, -self.rng.integers(len(samples))), length)
            if rms(found) > 0.5 * rms(samples):
                return found

    def speaker(self, kind: str, speech: Array, rate: int, level_db: float, tail_db: float) -> Speaker:
        rng, hertz = self.rng, np.linspace(0, rate / 2, 513)
        curve = np.interp(np.log(hertz + 50), np.linspace(4, 10, 7), rng.normal(0, 3, 7))
        low, high = (300, 3400) if kind == "telephone" else (0, rng.choice([5000, rate, rate]))
        response = 10 ** (curve / 20) * (hertz >= low) * (hertz <= high)
        speech = signal.oaconvolve(speech, signal.firwin2(513, hertz, response, fs=rate), "same")
        room = self.pick(self.rooms, rate)
        tail = np.r_[np.zeros(rate // 250), room[np.abs(room).argmax() + rate // 250 :]]
        tail *= 10 ** (tail_db / 20) * rms(speech[: 10 * rate]) / rms(signal.oaconvolve(speech[: 10 * rate], tail))
        return Speaker(kind, speech * 10 ** (level_db / 20) / rms(speech) / np.hypot(1, 10 ** (tail_db / 20)), tail)

    def turn(self, speaker: Speaker, start: int, length: int, rate: int) -> Turn:
        direct = self.excerpt(speaker.speech, length) * signal.windows.tukey(length, 0.04 * rate / length)
        heard = signal.oaconvolve(direct, np.r_[1, speaker.tail[1:]])
        return Turn(speaker.kind, slice(start, start + length), direct, heard)

    def conversation(self, rate: int) -> Conversation:
        rng, readers = self.rng, ("libri",) if rate == 16000 else ("commonvoice", "flemishguy")
        host = self.speaker("host", self.pick(self.speech, rate, *readers), rate, 0, rng.uniform(-40, -8))
        tails = {"near guest": (-25, -5), "far guest": (-3, 12), "telephone": (-30, -5)}
        guests = [
            self.speaker(kind, self.pick(self.speech, rate, "libri"), rate, rng.uniform(-20, 3), rng.uniform(*span))
            for kind, span in tails.items()
        ]
        turns, at = [], int(rng.uniform(0, 1) * rate)
        while at < SECONDS * rate:
            speaker, longest = guests[rng.choice([0, 1, 1, 2])] if len(turns) % 2 else host, 20
            if len(turns) % 2 and rng.random() < 0.4:
                kind, longest = rng.choice(list(INTERLUDES)), 5
                voice = self.pick(self.speech, rate, f"voice-{INTERLUDES[kind]}")
                speaker = self.speaker(kind, voice, rate, rng.uniform(-15, 5), rng.uniform(-25, 5))
            length = int(0.5 * (2 * longest) ** rng.random() * rate)
            turns.append(self.turn(speaker, at, length, rate))
            at += length + int(rng.uniform(-0.3, 1) * rate)
        total = max(turn.span.start + len(turn.heard) for turn in turns)
        noise = self.excerpt(self.pick(self.noises, rate), total)
        noise = noise / rms(noise) * 10 ** (-rng.choice([5, 15, 25, 30, 40, 70]) / 20)
        noisy = noise.astype(np.float64)
        for turn in turns:
            noisy[turn.span.start :][: len(turn.heard)] += turn.heard
        return Conversation(rate, turns, noise, noisy)


def magnitudes(samples: Array, rate: int) -> Array:
    """From 94 Hz up."""
    return np.abs(signal.stft(samples, nperseg=rate * 32 // 1000)[2][3:])


def losses(talk: Conversation, output: Array, dry: bool) -> Iterator[tuple[str, float]]:
    """The decibels that each turn lost, where it is louder than all else. Noise that is left cannot make up for it."""
    for turn in talk.turns:
        heard = turn.heard[: len(turn.direct)]
        if rms(heard) > 10**0.5 * rms(talk.noise[turn.span]):
            own, rest, found = (
                magnitudes(each, talk.rate) for each in (heard, talk.noisy[turn.span] - heard, output[turn.span])
            )
            wanted = (magnitudes(turn.direct, talk.rate) if dry else own) * (own > rest)
            yield turn.kind, -20 * np.log10(np.sum(found * wanted) / np.sum(wanted**2))


def conversations(data: Path, count: int, seed: int = 0) -> Iterator[Conversation]:
    scenery = Scenery(data, seed)
    return (scenery.conversation(16000 if n % 4 else 48000) for n in range(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("systems", nargs="*", default=list(SYSTEMS), help=f"of {list(SYSTEMS)}")
    parser.add_argument("--count", type=int, default=160, help="conversations")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    found: dict[str, dict[str, list[float]]] = {system: defaultdict(list) for system in options.systems}
    for talk in conversations(options.data, options.count, options.seed):
        for system, kinds in found.items():
            output = enhance(0.02 * talk.noisy, talk.rate, **SYSTEMS[system]) / 0.02
            for kind, loss in losses(talk, output, dry="dereverb" in SYSTEMS[system]):
                kinds["all"].append(loss)
                kinds[kind].append(loss)
    for system, kinds in found.items():
        rows = [
            [kind, len(lost), np.sum(np.array(lost) > 3), np.sum(np.array(lost) > 10), f"{max(lost):.1f}"]
            for kind, lost in sorted(kinds.items())
        ]
        table(system, ["turns by", "turns", "lose 3 dB", "lose 10 dB", "worst loss, dB"], rows)


if __name__ == "__main__":
    main()
