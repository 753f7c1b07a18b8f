"""Search a method's settings on training mixtures, by CMA-ES: `python -m training.tune DATA WORK METHOD`.

It prints the best settings, which then go into the method's table.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import cma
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

_RATE, _CLEAN_SCENES = 16000, 6
_TELEPHONE = signal.butter(3, (300, 3400), "bandpass", fs=8000, output="sos")


def bin_power(samples: Array, rate: int) -> Array:
    power = power_of(Analysis(mixing.FRAMING, rate)(samples / (samples.std() + 1e-9)))
    return np.pad(power, ((0, 0), (0, quality.BINS - power.shape[1])))


def _steady(noise: Array) -> bool:
    """Noise that lies among the voice's frequencies, at a level that varies by under 3 dB."""
    power = bin_power(noise, _RATE)[1:]
    voiced = power[:, 6:110].sum(axis=1)
    return bool(voiced.sum() > 0.6 * power.sum() and np.std(10 * np.log10(voiced + 1e-20)) < 3)


def _parts(data: Path, work: Path) -> Iterator[tuple[Array, Array, float]]:
    torch.manual_seed(1)
    mixer = mixing.Mixer(corpus.load(data, work, _RATE, validation=False), 256, floor=True)
    while True:
        parts = mixer.parts(16)
        yield from zip(parts.speech.numpy(), parts.noise.numpy(), parts.nyquist[:, 0].tolist(), strict=True)


class Trial:
    """Fixed scenes, the first few of them clean, and a method's score on them."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options, self._scenes = options, []
        parts, rng = _parts(options.data, options.work), np.random.default_rng(1)
        for number in range(options.scenes):
            snr, steady = 200 if number < _CLEAN_SCENES else rng.uniform(0, 20), rng.random() < options.steady
            speech, noise, nyquist = next(parts)
            while steady and number >= _CLEAN_SCENES and not _steady(noise):
                speech, noise, nyquist = next(parts)
            rate = 8000 if nyquist == 4000 or rng.random() < options.narrow else _RATE
            pair = [soxr.resample(x, _RATE, rate) for x in (speech, speech + noise * float(10 ** (-snr / 20)))]
            if rate == 8000 and number % 3:
                pair = [signal.sosfilt(_TELEPHONE, x).astype(np.float32) for x in pair]
            self._scenes.append((*pair, rate))
        self._clean = torch.tensor(np.stack([bin_power(clean, rate) for clean, _, rate in self._scenes]))

    def measure(self, values: dict[str, float]) -> dict[str, float]:
        o, settings, snrs, powers = self._options, dict(values), [], []
        limit = settings.pop("max_reduction", None)
        for clean, noisy, rate in self._scenes:
            output = enhance(noisy, rate, o.method, settings=settings, dictionaries=o.dict, max_reduction=limit)
            snrs.append(-10 * np.log10(np.sum((output - clean) ** 2) / np.sum(clean**2) + 1e-4))
            powers.append(bin_power(output, rate))
        ear, heard = quality.Ear(), torch.tensor(np.stack(powers))
        found = {
            "opinion": ear.opinion(heard, self._clean)[_CLEAN_SCENES:].mean().item(),
            "intelligibility": ear.intelligibility(heard, self._clean)[_CLEAN_SCENES:].mean().item(),
            "snr": float(np.mean(snrs[_CLEAN_SCENES:])),
            "clean_snr": float(np.mean(snrs[:_CLEAN_SCENES])),
        }
        score = found["opinion"] + o.intelligibility * found["intelligibility"] + o.snr * found["snr"]
        return {"score": score - 0.04 * max(o.clean_snr - found["clean_snr"], 0), **found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("method")
    parser.add_argument("--dict", action="append", default=[])
    parser.add_argument("--keep", default="", help="settings to leave as they are, with commas between")
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--generations", type=int, default=30)
    parser.add_argument(
        "--narrow", type=float, default=0, help="extra share of scenes at 8 kHz, most of them by telephone"
    )
    parser.add_argument("--steady", type=float, default=0, help="extra share of scenes in steady noise")
    parser.add_argument("--intelligibility", type=float, default=3, help="its weight against the opinion score")
    parser.add_argument("--snr", type=float, default=0.03, help="the weight of a decibel")
    parser.add_argument("--clean-snr", type=float, default=0, help="dB that clean speech must keep")
    options = parser.parse_args()
    torch.set_num_threads(1)

    method, trial = method_class(options.method), Trial(options)
    table = {**method.table, "max_reduction": Setting(method.max_reduction, 10.0, 60.0, "")}
    free = {name: each for name, each in table.items() if not each.whole and name not in options.keep.split(",")}

    def decoded(point: Array) -> dict[str, float]:
        shares = zip(free.items(), expit(point), strict=True)
        return {name: float(f"{each.low + (each.high - each.low) * share:.3g}") for (name, each), share in shares}

    start = [logit(np.clip((each.tuned - each.low) / (each.high - each.low), 1e-4, 0.99)) for each in free.values()]
    search = cma.CMAEvolutionStrategy(start, 0.45, {"seed": 1, "verbose": -9})
    for generation in range(options.generations + 1):
        if generation % 5 == 0 or generation == options.generations:
            best = decoded(search.mean)
            print(
                json.dumps({name: round(x, 4) for name, x in trial.measure(best).items()} | {"settings": best}),
                flush=True,
            )
        points = search.ask()
        search.tell(points, [-trial.measure(decoded(point))["score"] for point in points])


if __name__ == "__main__":
    main()
