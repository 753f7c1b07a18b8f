"""What each of the papers' ideas gains in the default presets: every score with the idea, less the score without."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from pesq import pesq

from denoise_cli import enhance
from denoise_cli.evaluation.ratios import si_sdr

from .common import arguments, table

RATE, SNRS_DB, CLIPS = 16000, (5, 10, 15), 12
NOISES = {
    "typing": ("ambience-keyboard", "ambience-typewriter"),
    "crackle": ("esc10-fire-crackling", "ambience-campfire"),
    "sirens and bells": ("ambience-ambulance-siren", "ambience-wind-chimes"),
    "machines": ("ambience-ceiling-fan", "ambience-dryer"),
    "crowds": ("ambience-cafe", "ambience-crowd"),
    "running water": ("ambience-waterfall", "ambience-river"),
    "plane and train": ("ambience-airplane", "ambience-inside-a-train"),
}
# idea: (the method, the settings that take the idea out)
IDEAS = {
    "adaptation": ("nmf-online", {"learn_rate": 0}),
    "pulling atoms back": ("nmf-online", {"forgetting": 0}),
    "local sparsity": ("nmf-online", {"local_sparsity": 0}),
    "beta": ("nmf-online", {"beta_slope": 0}),
    "multi-task coding": ("mt-bcs", {"tasks": 1}),
}
# A recording is a list of (clean, noisy) clips, which are denoised end to end and scored one by one.
Recording = list[tuple[np.ndarray, np.ndarray]]


def clips(folder: Path) -> Recording:
    names = sorted(path.name for path in (folder / "noisy").iterdir())
    return [tuple(soundfile.read(folder / part / name)[0] for part in ("clean", "noisy")) for name in names]


def in_noise(speech: Recording, paths: list[Path]) -> Iterator[Recording]:
    noises = [soxr.resample(*soundfile.read(path, always_2d=True), RATE)[:, 0] for path in paths]
    for number, (clean, _) in enumerate(speech):
        noise = np.resize(np.roll(noises[number % len(noises)], -number * len(clean)), len(clean))
        yield [(clean, clean + noise * clean.std() / noise.std() * 10 ** (-SNRS_DB[number % len(SNRS_DB)] / 20))]


def scored(recording: Recording, method: str, settings: dict[str, float]) -> list[tuple[float, float]]:
    output = enhance(np.concatenate([noisy for _, noisy in recording]), RATE, method, settings=settings, dehum=False)
    pieces = np.split(output, np.cumsum([len(clean) for clean, _ in recording])[:-1])
    return [(si_sdr(clean, each), pesq(RATE, clean, each)) for (clean, _), each in zip(recording, pieces, strict=True)]


def main() -> None:
    bench = arguments(__doc__)
    dns = clips(bench.data / "test/dns")
    sets = {
        "voicebank": [[clip] for clip in clips(bench.data / "test/voicebank")],
        "dns": [[clip] for clip in dns],
        "dns, joined": [dns],
    }
    for kind, names in NOISES.items():
        sets[kind] = list(in_noise(dns[:CLIPS], [bench.data / f"train/noise/{name}.opus" for name in names]))

    @cache
    def means(name: str, method: str, **settings: float) -> np.ndarray:
        return np.mean([score for recording in sets[name] for score in scored(recording, method, settings)], axis=0)

    def gain(name: str, idea: str) -> str:
        method, without = IDEAS[idea]
        return "{:+.2f} / {:+.3f}".format(*means(name, method) - means(name, method, **without))

    names, methods = bench.wanted(sets), ("nmf-online", "mt-bcs")
    table("Gain in SI-SDR (dB) / PESQ", ["noise", *IDEAS], ([name, *(gain(name, i) for i in IDEAS)] for name in names))
    rows = ([name, *("{:.2f} / {:.3f}".format(*means(name, method)) for method in methods)] for name in names)
    table("SI-SDR (dB) / PESQ with every idea", ["noise", *methods], rows)


if __name__ == "__main__":
    main()
