"""Tables 3, 4 and 5 of You, Ma, Li and Zhu, 2017, and their claim of stability, on NOIZEUS."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np

from .common import Bench, arguments, denoise, mean, table

TRAINING = ("sp03", "sp04", "sp09", "sp12", "sp19", "sp20", "sp24", "sp29")
NOISES, SNRS = ("babble", "car", "station", "street"), (0, 5, 10, 15)
LEVELS = {"low": SNRS[:2], "high": SNRS[2:]}
SIZES = {"128 × 512": (128, 512), "64 × 256": (64, 256)}
PRESETS = ("paper", "tuned")
Scores = dict[str, dict[str, float]]


class Experiment:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._set = bench, bench.data / "test/noizeus"

    def dictionary(self, preset: str, noise: str, level: str, size: str = "128 × 512") -> str:
        """The flags for a dictionary learnt from the noisy training sentences, in one noise or in all."""
        frame, atoms = SIZES[size]
        if not (path := self._bench.work / f"{preset}-{noise}-{level}-{frame}.npz").exists():
            names = product(TRAINING, NOISES if noise == "general" else [noise], LEVELS[level])
            corpus = [self._set / "noisy/{}_{}_sn{}.flac".format(*name) for name in names]
            denoise("train-dict", "--ksvd", *corpus, "--preset", preset, "--frame", frame, "--atoms", atoms, "-o", path)
        return f"mt-bcs --preset {preset} --dict {path}"

    def scores(self, system: str, noise: str, metric: str = "seg") -> Scores:
        """On the other four sentences, in one noise or in all."""
        if not (folder := self._bench.work / "noizeus" / noise).exists():
            folder.mkdir(parents=True)
            for path in (self._set / "noisy").glob("*" if noise == "general" else f"*_{noise}_*"):
                if not path.name.startswith(TRAINING):
                    shutil.copyfile(path, folder / path.name)
        noisy: Path | None = folder if metric == "seg" else None
        output = folder if system == "noisy" else self._bench.output(f"{system} --no-dehum", folder)
        return self._bench.scores(output, self._set / "clean", metric, noisy)


def by_snr(found: Scores) -> list[str]:
    return [f"{mean(found, 'seg', f'_sn{snr}'):.2f}" for snr in SNRS] + [f"{mean(found, 'seg'):.2f}"]


def main() -> None:
    run = Experiment(arguments(__doc__))
    columns = [*(f"{snr} dB" for snr in SNRS), "mean"]

    def specific(preset: str, level: str, metric: str = "seg") -> Scores:
        each = (run.scores(run.dictionary(preset, noise, level), noise, metric) for noise in NOISES)
        return {name: score for found in each for name, score in found.items()}

    def general(preset: str, level: str, size: str = "128 × 512") -> Scores:
        return run.scores(run.dictionary(preset, "general", level, size), "general")

    rows = ([preset, size, *by_snr(general(preset, "high", size))] for preset, size in product(PRESETS, SIZES))
    table("Table 3: SEG by dictionary size", ["preset", "size", *columns], rows)
    rows = (
        [preset, f"{kind.__name__}, {level} SNR", *by_snr(kind(preset, level))]
        for preset, level, kind in product(PRESETS, LEVELS, (specific, general))
    )
    table("Table 4: SEG by dictionary type", ["preset", "dictionary", *columns], rows)

    metrics = "seg", "pesq_raw", "stoi"
    found = {f"mt-bcs {preset}, specific": [specific(preset, "high", m) for m in metrics] for preset in PRESETS}
    for system in "mt-bcs", "omlsa", "specsub", "mmse", "noisy":
        found[system] = [run.scores(system, "general", metric) for metric in metrics]
    rows = (
        [
            system,
            *(f"{mean(pesq, 'pesq_raw', '_sn10', noise):.2f}" for noise in (*NOISES, "")),
            f"{mean(stoi, 'stoi'):.3f}",
        ]
        for system, (_, pesq, stoi) in found.items()
    )
    table("Table 5: raw PESQ at 10 dB, and STOI at all SNRs", ["system", *NOISES, "mean", "STOI"], rows)

    def stability(system: str) -> list[str]:
        gains = np.array([[mean(found[system][0], "seg", f"_sn{snr}", noise) for snr in SNRS] for noise in NOISES])
        figures = *gains.mean(axis=1), gains.mean(), np.ptp(gains.mean(axis=1)), gains.min()
        return [system, *(f"{figure:.2f}" for figure in figures)]

    header = ["system", *NOISES, "mean", "spread", "worst noise and SNR"]
    table("Stability: SEG by noise", header, map(stability, list(found)[:-1]))


if __name__ == "__main__":
    main()
