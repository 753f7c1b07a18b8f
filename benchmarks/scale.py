"""Memory and quality over hours, ten thousand files, the gain from a second core, and typical inputs."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from joblib import Parallel, delayed

from denoise_cli.evaluation.ratios import snr

from .common import DENOISE, Bench, Command, arguments, fastest, joined, run, table
from .show_scenes import microphones, talk
from .speed import MAIN, RATE, clips, converter, recording

_MINUTES = {"studio": 60, "studio --live": 60, "nmf-net": 60, "nmf-online": 60}
_BATCH_SECONDS = 6  # of work for one job


def _kilobytes(process: subprocess.Popen[bytes], field: str) -> int:
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field))


def duration(bench: Bench) -> None:
    """The same minute, over and over, through a pipe."""
    clean, noisy = (joined(bench.data / "test/dns" / part)[: 60 * RATE] for part in ("clean", "noisy"))

    def measure(method: str, minutes: int) -> list[object]:
        command = [DENOISE, "enhance", "-", "-m", *method.split(), "--raw", f"{RATE}:1:FLOAT"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

            def feed() -> None:
                for _ in range(minutes):
                    process.stdin.write(noisy.tobytes())
                process.stdin.close()

            def listen() -> tuple[list[float], int]:
                scores = []
                for _ in range(minutes):
                    peak = _kilobytes(process, "VmHWM")  # it cannot end while a minute is unread
                    scores.append(snr(clean, np.frombuffer(process.stdout.read(noisy.nbytes), "f4")))
                return scores, peak

            _, (scores, peak) = Parallel(2, backend="threading")(delayed(work)() for work in (feed, listen))
        return [method, minutes, f"{peak / 1000:.0f}", *(f"{x:.2f}" for x in (scores[0], scores[-1], min(scores)))]

    rows = (measure(method, minutes) for method, most in _MINUTES.items() for minutes in (6, most))
    table("Duration", ["method", "minutes", "peak MB", "SNR, first minute", "last", "worst"], rows)


def many_files(bench: Bench) -> None:
    shutil.rmtree(output := bench.work / "output", ignore_errors=True)
    command, rows, took = [*bench.command("nmf-net -j 1", clips(bench, 10_000, 1), output), "--json"], [], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for count, line in enumerate(process.stdout, 1):
            took.append(json.loads(line)["elapsed_seconds"])
            if count in (1000, 5000, 9500):
                rows.append(
                    [count, f"{_kilobytes(process, 'VmRSS') / 1000:.0f}", f"{np.median(took[-500:]) * 1000:.2f}"]
                )
    table("10,000 files of 1 s, by nmf-net", ["files done", "MB", "median ms a file"], rows)


def _batch(bench: Bench, method: str) -> Path:
    """As many 3 s clips as the method takes a few seconds for."""
    shutil.rmtree(output := bench.work / "output", ignore_errors=True)
    lines = run([*bench.command(f"{method} -j 1", clips(bench, 10, 3), output), "--json"]).splitlines()
    each = np.median([json.loads(line)["elapsed_seconds"] for line in lines])
    return clips(
        bench, min((20, 50, 100, 200, 500, 1000, 2000), key=lambda n: abs(np.log(n * each / _BATCH_SECONDS))), 3
    )


def short_clips(bench: Bench) -> None:
    """Start-up, which no second core can share, is what one clip takes."""

    def measure(method: str) -> list[object]:
        folder = _batch(bench, method)
        work = {jobs: converter(bench, f"{method} -j {jobs}", folder) for jobs in (1, 2)}
        took = fastest(work | {0: converter(bench, f"{method} -j 1", clips(bench, 1, 3))}, 2)
        ratios = took[1] / took[2], (took[1] - took[0]) / (took[2] - took[0])
        return [method, len(list(folder.iterdir())), *(f"{x:.2f}" for x in (took[1], took[2], *ratios))]

    header = ["method", "clips", "one job, s", "two jobs, s", "ratio", "without start-up"]
    table("Two jobs over one, on clips of 3 s", header, map(measure, MAIN[:3]))


def typical(bench: Bench) -> None:
    """What users bring, as whole processes with start-up. The batch runs once, and the others twice."""
    mono, apart = (recording(bench, 120, rate=48000, channels=count) for count in (1, 2))
    samples, rng = soundfile.read(mono)[0], np.random.default_rng(0)
    soundfile.write(alike := bench.work / "alike.wav", np.c_[samples, 0.8 * samples], 48000)
    spoken = talk(rng, sorted(bench.data.glob("train/speech-fullband/*")), 120, 48000)
    soundfile.write(show := bench.work / "show.wav", sum(microphones(rng, bench.data, spoken, 3, (10, 25))), 48000)
    cases = [
        ("two minutes of mono", 1, mono, "out.wav", ""),
        ("the same", 2, mono, "out.wav", ""),
        ("two minutes of stereo, one voice", 1, alike, "out.wav", ""),
        ("two minutes of stereo, two voices", 1, apart, "out.wav", ""),
        ("the same", 2, apart, "out.wav", ""),
        ("a minute of 1080p video", 2, film(bench, 60), "out.mp4", ""),
        ("two minutes of three microphones", 2, show, "out.mp3", "--multitrack --level --loudness -16"),
        ("10,000 clips of 1 s", 2, clips(bench, 10_000, 1), "output", "--skip-clean 20"),
    ]

    def measure(name: str, jobs: int, source: Path, output: str, flags: str) -> list[object]:
        shutil.rmtree(bench.work / "output", ignore_errors=True)
        command = bench.command(f"studio -j {jobs} {flags}", source, bench.work / output)
        seconds, megabytes = min(_time_and_memory(command) for _ in range(1 if source.is_dir() else 2))
        return [name, jobs, f"{seconds:.1f}", f"{megabytes:.0f}"]

    table("studio on typical inputs", ["input", "cores", "seconds", "peak MB"], (measure(*case) for case in cases))


def _time_and_memory(command: Command) -> tuple[float, float]:
    """GNU time measures the peak: a child of this process would count our own memory too."""
    with tempfile.NamedTemporaryFile("r") as report:
        run(["time", "-o", report.name, "-f", "%e %M", *command])
        seconds, kilobytes = map(float, report.read().split())
    return seconds, kilobytes / 1000


def film(bench: Bench, seconds: int) -> Path:
    """1080p H.264 at 16 Mbit/s, with 48 kHz stereo AAC at 160 kbit/s."""
    second, path, ffmpeg = bench.work / "second.mp4", bench.work / "film.mp4", ["ffmpeg", "-v", "error", "-y"]
    picture = "-f", "lavfi", "-i", "testsrc2=s=1920x1080:r=30:d=1,noise=alls=8:allf=t"
    run([*ffmpeg, *picture, "-preset", "superfast", "-b:v", "16M", "-maxrate", "16M", "-bufsize", "8M", second])
    inputs = "-stream_loop", -1, "-i", second, "-i", recording(bench, seconds, rate=48000)
    run([*ffmpeg, *inputs, "-c:v", "copy", "-ac", 2, "-b:a", "160k", "-t", seconds, path])
    return path


def main() -> None:
    bench = arguments(__doc__)
    parts = {part.__name__: part for part in (duration, many_files, short_clips, typical)}
    for name in bench.wanted(parts):
        parts[name](bench)


if __name__ == "__main__":
    main()
