"""The time and the memory that a video takes, beside those of its sound alone and of a plain copy."""

import os
import subprocess
from functools import partial
from pathlib import Path

from .common import DENOISE, Bench, Command, arguments, fastest, run, table

FFMPEG = ["ffmpeg", "-v", "error", "-y"]


def film(bench: Bench, seconds: int) -> Path:
    """1080p H.264 at 16 Mbit/s, with 48 kHz stereo AAC at 160 kbit/s."""
    second, path = bench.work / "second.mp4", bench.work / f"film{seconds}.mp4"
    if not path.exists():
        picture = "-f", "lavfi", "-i", "testsrc2=s=1920x1080:r=30:d=1,noise=alls=8:allf=t"
        run([*FFMPEG, *picture, "-preset", "superfast", "-b:v", "16M", "-maxrate", "16M", "-bufsize", "8M", second])
        inputs = (
            "-stream_loop",
            -1,
            "-i",
            second,
            "-stream_loop",
            -1,
            "-i",
            Path(__file__).parents[1] / "examples/noisy.wav",
        )
        run([*FFMPEG, *inputs, "-c:v", "copy", "-ar", 48000, "-ac", 2, "-b:a", "160k", "-t", seconds, path])
        run([*FFMPEG, "-i", path, "-vn", "-c", "copy", path.with_suffix(".m4a")])
    return path


def peak_megabytes(command: Command) -> float:
    return os.wait4(subprocess.Popen(list(map(str, command))).pid, 0)[2].ru_maxrss / 1000


def measure(bench: Bench, seconds: int) -> list[object]:
    source = film(bench, seconds)

    def enhance(suffix: str, output: str) -> Command:
        return [DENOISE, "enhance", source.with_suffix(suffix), "-o", bench.work / output, "-q", "--overwrite"]

    commands = {
        "video": enhance(".mp4", "out.mp4"),
        "m4a": enhance(".m4a", "out.m4a"),
        "wav": enhance(".m4a", "out.wav"),
        "copy": [*FFMPEG, "-i", source, "-c", "copy", bench.work / "copy.mp4"],
    }
    times = fastest({name: partial(run, command) for name, command in commands.items()})
    ratios = (times["video"] / (times[sound] + times["copy"]) for sound in ("m4a", "wav"))
    return [seconds, *(f"{x:.2f}" for x in (*times.values(), *ratios)), f"{peak_megabytes(commands['video']):.0f}"]


if __name__ == "__main__":
    bench = arguments(__doc__)
    header = ["seconds", "video, s", "M4A alone, s", "to WAV, s", "ffmpeg -c copy, s"]
    header += ["video / (M4A + copy)", "video / (WAV + copy)", "peak MB"]
    table("Video", header, (measure(bench, seconds) for seconds in (10, 120, 480)))
