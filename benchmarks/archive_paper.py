"""Teaching nmf-online from noisy recordings alone: studio splits them, and train-dict learns from each part.

Each archive is one speaker in one place. Its first two thirds teach, and the last third is scored.
"""

import numpy as np
import soundfile
import soxr

from denoise_cli.evaluation.ratios import si_sdr

from .common import Bench, arguments, denoise, table

RATE, CLIP_SECONDS, SNRS_DB = 16000, 20, (0, 5, 10)
ARCHIVES = {
    "kathleen-en": "ambience-keyboard",
    "flemishguy-nl": "ambience-birds",
    "kerstin-de": "ambience-busy-street",
}


def write_archive(bench: Bench, speaker: str, place: str) -> None:
    """The clips that teach share neither speech nor noise with those that are scored."""
    paths = bench.data / f"train/speech-fullband/{speaker}.opus", bench.data / f"train/noise/{place}.opus"
    sounds = [soxr.resample(*soundfile.read(path, always_2d=True), RATE)[:, 0] for path in paths]
    size = CLIP_SECONDS * RATE
    for part, speech, noise in zip(("teach", "score"), *(np.split(x, [len(x) * 2 // 3]) for x in sounds), strict=True):
        noise = np.resize(noise, len(speech))
        for number in range(len(speech) // size):
            clean, added = (x[number * size :][:size] for x in (speech, noise))
            noisy = clean + added * clean.std() / added.std() * 10 ** (-SNRS_DB[number % len(SNRS_DB)] / 20)
            for name, samples in (part, noisy), (f"{part}-clean", clean):
                (folder := bench.work / speaker / name).mkdir(parents=True, exist_ok=True)
                soundfile.write(folder / f"{number}.wav", samples, RATE, "FLOAT")


def measure(bench: Bench, speaker: str) -> list[str]:
    write_archive(bench, speaker, ARCHIVES[speaker])
    work = bench.work / speaker
    if not (work / "noise.npz").exists():
        denoise("enhance", work / "teach", "-m", "studio", "-o", work / "speech", "--residual", work / "noise")
        for role in "speech", "noise":
            denoise("train-dict", "--nmf", "--role", role, work / role, "-o", work / f"{role}.npz")

    def score(system: str) -> float:
        outputs = sorted(bench.output(system, work / "score").iterdir())
        pairs = ((soundfile.read(work / "score-clean" / path.name)[0], soundfile.read(path)[0]) for path in outputs)
        return float(np.mean([si_sdr(*pair) for pair in pairs]))

    taught = f"nmf-online --dict {work / 'speech.npz'} --dict {work / 'noise.npz'}"
    noisy, before, after, studio = map(score, ("noisy", "nmf-online", taught, "studio"))
    return [f"{speaker}, {ARCHIVES[speaker]}", *(f"{x:.1f}" for x in (noisy, before, after, after - before, studio))]


def main() -> None:
    bench = arguments(__doc__)
    header = ["archive", "noisy", "nmf-online", "taught", "gain", "studio"]
    table("SI-SDR in dB", header, (measure(bench, speaker) for speaker in bench.wanted(ARCHIVES)))


if __name__ == "__main__":
    main()
