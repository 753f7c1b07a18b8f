"""Search a method's settings on training mixtures, by CMA-ES: `python -m training.tune DATA WORK METHOD`.

It prints the best settings, which then go into the method's table.
"""

import argparse
import json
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

_CLEAN_SCENES = 6
_TELEPHONE = signal.butter(3, (300, 3400), "bandpass", fs=8000, output="sos")


def band_power(samples: Array, rate: int) -> Array:
    power = power_of(Analysis(quality.GRID.framing, rate)(samples / (samples.std() + 1e-9)))
    return power @ quality.membership()[: power.shape[1]]


def _in_steady_noise(scene: mixing.Scene) -> bool:
    """Noise that lies among the voice's frequencies, at a level that varies by under 3 dB."""
    power = power_of(Analysis(quality.GRID.framing, corpus.RATE)(scene.noisy - scene.clean))[1:]
    voiced = power[:, 6:110].sum(axis=1)
    return bool(voiced.sum() > 0.6 * power.sum() and np.std(10 * np.log10(voiced + 1e-20)) < 3)


class Trial:
    """Fixed scenes, the first few of them clean, and a method's score on them."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options, self._scenes = options, []
        recordings, rng = corpus.load(options.data, options.work, validation=False), np.random.default_rng(1)
        for number in range(options.scenes):
            snr, steady = 200 if number < _CLEAN_SCENES else rng.uniform(0, 20), rng.random() < options.steady
            scene = mixing.scene(recordings, 1, rng, snr)
            while steady and number >= _CLEAN_SCENES and not _in_steady_noise(scene):
                scene = mixing.scene(recordings, 1, rng, snr)
            rate = 8000 if scene.narrow or rng.random() < options.narrow else corpus.RATE
            pair = [soxr.resample(x, corpus.RATE, rate) for x in (scene.clean, scene.noisy)]
            if rate == 8000 and number % 3:
                pair = [signal.sosfilt(_TELEPHONE, x).astype(np.float32) for x in pair]
            self._scenes.append((*pair, rate))
        self._clean = torch.tensor(np.stack([band_power(clean, rate) for clean, _, rate in self._scenes]))

    def measure(self, values: dict[str, float]) -> dict[str, float]:
        o, settings, snrs, powers = self._options, dict(values), [], []
        limit = settings.pop("max_reduction", None)
        for clean, noisy, rate in self._scenes:
            output = enhance(noisy, rate, o.method, settings=settings, dictionaries=o.dict, max_reduction=limit)
            snrs.append(-10 * np.log10(np.sum((output - clean) ** 2) / np.sum(clean**2) + 1e-4))
            powers.append(band_power(output, rate))
        heard = quality.Targets(torch.tensor(np.stack(powers)), self._clean, *[None] * 4)
        found = {
            "opinion": quality.opinion(quality.perceived(torch.ones(1), heard))[_CLEAN_SCENES:].mean().item(),
            "intelligibility": quality.intelligibility(torch.ones(1), heard)[_CLEAN_SCENES:].mean().item(),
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
