"""Memory and quality over ten hours, ten thousand files, and the gain from a second core."""

import json
import shutil
import subprocess
from functools import partial

import numpy as np
from joblib import Parallel, delayed

from denoise_cli.evaluation.ratios import snr

from .common import DENOISE, Bench, arguments, fastest, joined, run, table
from .speed import RATE, clips, converter, recording


def _kilobytes(process: subprocess.Popen[bytes], field: str) -> int:
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field))


def duration(bench: Bench) -> None:
    """The same minute, over and over, through a pipe."""
    clean, noisy = (joined(bench.data / "test/dns" / part)[: 60 * RATE] for part in ("clean", "noisy"))

    def measure(method: str, minutes: int) -> list[object]:
        command = [DENOISE, "enhance", "-", "-m", method, "--raw", f"{RATE}:1:FLOAT"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

            def feed() -> None:
                for block in [noisy] * minutes + [noisy[: RATE // 10]]:
                    process.stdin.write(block.tobytes())
                process.stdin.flush()

            def listen() -> list[float]:
                return [snr(clean, np.frombuffer(process.stdout.read(noisy.nbytes), "f4")) for _ in range(minutes)]

            _, scores = Parallel(2, backend="threading")(delayed(work)() for work in (feed, listen))
            peak = _kilobytes(process, "VmHWM")
        return [method, minutes, f"{peak / 1000:.0f}", *(f"{x:.2f}" for x in (scores[0], scores[-1], min(scores)))]

    rows = (measure(method, minutes) for method in ("nmf-net", "nmf-online") for minutes in (6, 600))
    table("Duration", ["method", "minutes", "peak MB", "SNR, first minute", "last", "worst"], rows)


def many_files(bench: Bench) -> None:
    shutil.rmtree(output := bench.work / "output", ignore_errors=True)
    command, rows, took = [DENOISE, "enhance", clips(bench, 10_000, 1), "-o", output, "-q", "--json", "-j", "1"], [], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for count, line in enumerate(process.stdout, 1):
            took.append(json.loads(line)["elapsed_seconds"])
            if count in (1000, 5000, 9500):
                rows.append(
                    [count, f"{_kilobytes(process, 'VmRSS') / 1000:.0f}", f"{np.median(took[-500:]) * 1000:.2f}"]
                )
    table("10,000 files of 1 s", ["files done", "MB", "median ms a file"], rows)


def cores(bench: Bench) -> None:
    """Whole processes, start-up included."""
    (folder := bench.work / "long-files").mkdir(exist_ok=True)
    for number in range(16):
        shutil.copyfile(recording(bench, 600), folder / f"{number}.wav")
    cases = {
        "16 files of 10 minutes": folder,
        "2,000 clips of 3 s": clips(bench, 2000, 3),
        "one stereo file of an hour": recording(bench, 3600, channels=2),
    }

    def unrelated(count: int) -> None:
        commands = [bench.command("nmf-net -j 1", folder / "0.wav", bench.work / f"{n}.wav") for n in range(count)]
        Parallel(count, backend="threading")(delayed(lambda each: [run(each) for _ in range(3)])(c) for c in commands)

    work = {(case, n): converter(bench, f"nmf-net -j {n}", source) for case, source in cases.items() for n in (1, 2)}
    took = fastest(work | {n: partial(unrelated, n) for n in (1, 2)}, 2)
    ratios = {case: took[case, 1] / took[case, 2] for case in cases}
    ratios["the machine's own limit: two unrelated processes"] = 2 * took[1] / took[2]
    table("nmf-net on two cores", ["input", "two jobs over one"], ([case, f"{x:.2f}"] for case, x in ratios.items()))


def main() -> None:
    bench = arguments(__doc__)
    parts = {part.__name__: part for part in (duration, many_files, cores)}
    for name in bench.wanted(parts):
        parts[name](bench)


if __name__ == "__main__":
    main()
