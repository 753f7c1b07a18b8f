"""Search a method's settings on training mixtures: `python -m training.tune DATA WORK METHOD`.

Each step draws new scenes, finds how the score changes with each setting, and climbs by Adam. One of
the recordings lasts minutes and changes its noise and speaker every 8 s, because what a method learns
in seconds can harm it later. The settings that it prints then go into the method's table.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
import torch
from scipy import signal
from scipy.special import expit, logit

from denoise_cli import enhance
from denoise_cli.arrays import Array
from denoise_cli.methods import method_class
from denoise_cli.methods.settings import Setting
from denoise_cli.spectral.stft import Analysis, power_of

from . import corpus, mixing, quality

_RATE, _SCENE_FRAMES = 16000, 512
_TELEPHONE = signal.butter(3, (300, 3400), "bandpass", fs=8000, output="sos")
_NUDGE = 0.06  # in the logit of a setting's place in its range


class Recording(NamedTuple):
    """Scenes, a row each, that are denoised end to end and scored one by one."""

    clean: Array
    noisy: Array
    rate: int


def _bin_power(samples: Array, rate: int) -> Array:
    power = power_of(Analysis(mixing.FRAMING, rate)(samples / (samples.std() + 1e-9)))
    return np.pad(power, ((0, 0), (0, quality.BINS - power.shape[1])))


def _steady(noise: Array) -> bool:
    """Noise that lies among the voice's frequencies, at a level that varies by under 3 dB."""
    power = _bin_power(noise, _RATE)[1:]
    voiced = power[:, 6:110].sum(axis=1)
    return bool(voiced.sum() > 0.6 * power.sum() and np.std(10 * np.log10(voiced + 1e-20)) < 3)


def _parts(data: Path, work: Path, validation: bool) -> Iterator[tuple[Array, Array]]:
    mixer = mixing.Mixer(corpus.load(data, work, _RATE, validation), _SCENE_FRAMES, floor=True)
    while True:
        parts = mixer.parts(16)
        yield from zip(parts.speech.numpy(), parts.noise.numpy(), strict=True)


class Trial:
    """One long recording, some short ones and a clean one, and a method's score on them."""

    def __init__(self, options: argparse.Namespace, parts: Iterator[tuple[Array, Array]], seed: int) -> None:
        self._options, self._parts, self._rng, self._ear = options, parts, np.random.default_rng(seed), quality.Ear()
        self._noisy = [self._recording(count) for count in [options.joined] + [1] * options.short]
        clean, _, rate = self._recording(1)
        self._clean = Recording(clean, clean, rate)

    def _scene(self) -> Array:
        steady = self._rng.random() < self._options.steady
        speech, noise = next(part for part in self._parts if not steady or _steady(part[1]))
        level, snr = self._rng.normal(-26, 3), self._rng.uniform(0, 20)
        return np.array([speech, speech + noise * 10 ** (-snr / 20)]) * 10 ** (level / 20)

    def _recording(self, count: int) -> Recording:
        scenes, rate = [self._scene() for _ in range(count)], _RATE
        if self._rng.random() < self._options.narrow:
            scenes, rate = [signal.sosfilt(_TELEPHONE, soxr.resample(each.T, _RATE, 8000).T) for each in scenes], 8000
        clean, noisy = np.stack(scenes, axis=1).astype(np.float32)
        return Recording(clean, noisy, rate)

    def _scores(self, recording: Recording, values: dict[str, float]) -> Array:
        """Scenes × (opinion, intelligibility, SNR)."""
        (clean, noisy, rate), settings = recording, dict(values)
        output = enhance(
            noisy.ravel(),
            rate,
            self._options.method,
            max_reduction=settings.pop("max_reduction", None),
            settings=settings,
            dictionaries=self._options.dict,
            dehum=False,
        ).reshape(clean.shape)
        powers = [torch.tensor(np.stack([_bin_power(row, rate) for row in rows])) for rows in (output, clean)]
        snr = -10 * np.log10(np.sum((output - clean) ** 2, axis=1) / np.sum(clean**2, axis=1) + 1e-4)
        return np.column_stack([self._ear.opinion(*powers), self._ear.intelligibility(*powers), snr])

    def measure(self, values: dict[str, float]) -> dict[str, float]:
        means = np.concatenate([self._scores(each, values) for each in self._noisy]).mean(axis=0)
        found = dict(zip(("opinion", "intelligibility", "snr"), means.tolist(), strict=True))
        found["clean_snr"] = float(self._scores(self._clean, values)[0, 2])
        return {"score": sum(getattr(self._options, name) * value for name, value in found.items()), **found}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("method")
    parser.add_argument("--dict", action="append", default=[])
    parser.add_argument("--keep", default="", help="settings to leave as they are, with commas between")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rate", type=float, default=0.06, help="the size of the first steps")
    parser.add_argument("--joined", type=int, default=16, help="scenes of 8 s in a step's long recording")
    parser.add_argument("--short", type=int, default=12, help="scenes that a step denoises on their own")
    parser.add_argument("--narrow", type=float, default=0.1, help="share of recordings made by telephone")
    parser.add_argument("--steady", type=float, default=0.3, help="extra share of scenes in steady noise")
    for name, weight in {"opinion": 1, "intelligibility": 3.5, "snr": 0.035, "clean-snr": 0.002}.items():
        parser.add_argument(f"--{name}", type=float, default=weight, help="its weight in the score")
    return parser.parse_args()


def main() -> None:
    options = _arguments()
    torch.set_num_threads(1)
    torch.manual_seed(1)
    method = method_class(options.method)
    table = {**method.table, "max_reduction": Setting(method.max_reduction, 10.0, 60.0, "")}
    free = {name: each for name, each in table.items() if not each.whole and name not in options.keep.split(",")}
    low, high, tuned = np.array([(each.low, each.high, each.tuned) for each in free.values()]).T

    def decoded(point: Array) -> dict[str, float]:
        return dict(zip(free, (low + (high - low) * expit(point)).tolist(), strict=True))

    place = torch.tensor(logit(np.clip((tuned - low) / (high - low), 1e-4, 0.99)))
    optimiser = torch.optim.Adam([place], options.rate, betas=(0.7, 0.95), eps=1e-3, maximize=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.2, options.steps)
    held_out = Trial(options, _parts(options.data, options.work, validation=True), seed=0)
    parts, point = _parts(options.data, options.work, validation=False), place.numpy()

    def report() -> None:
        scores = {name: round(value, 4) for name, value in held_out.measure(decoded(point)).items()}
        settings = {name: float(f"{value:.3g}") for name, value in decoded(point).items()}
        print(json.dumps({"validation": scores, "settings": settings}), flush=True)

    for step in range(options.steps):
        if step % 10 == 0:
            report()
        trial, nudge = Trial(options, parts, seed=step + 1), _NUDGE * (-1) ** step
        here = trial.measure(decoded(point))["score"]
        nearby = [trial.measure(decoded(point + nudge * axis))["score"] for axis in np.eye(len(point))]
        place.grad = torch.tensor((np.array(nearby) - here) / nudge)
        optimiser.step()
        schedule.step()
    report()


if __name__ == "__main__":
    main()
