"""For the tests of files: the product in this process, and ffmpeg and ffprobe as independent judges."""

import json
import subprocess
from pathlib import Path

import numpy as np

from denoise_cli.audio.formats import WRITABLE
from denoise_cli.audio.reader import open_audio
from denoise_cli.jobs.job import Job, Target
from denoise_cli.jobs.options import JobOptions
from denoise_cli.jobs.run import run_job
from denoise_cli.options import Options

from .helpers import ffmpeg


def copy(source, target, extension=None, engine=None, **options):
    """Through the whole engine with no reduction. A target with another extension gets that format."""
    suffix = Path(target).suffix[1:]
    extension = extension or (suffix if suffix in WRITABLE and suffix != Path(source).suffix[1:] else None)
    job = Job((Path(source),), Target(Path(target), extension))
    engine = Options(method="mmse", max_reduction=0, **(engine or {}))
    result = run_job(job, JobOptions(engine, overwrite=True, **options))
    assert "internal error: " not in str(result.error)
    return result


def read(path):
    with open_audio(Path(path)) as source:
        return np.concatenate(list(source.blocks())), source.warnings


def described(path, *more):
    shown = ["-show_streams", "-show_format", "-show_chapters", *more]
    command = ["ffprobe", "-v", "error", *shown, "-of", "json", str(path)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def tags_of(path):
    found = described(path)
    parts = found["format"], found["streams"][0]
    return {key.lower(): value for part in parts for key, value in part.get("tags", {}).items()}


def decoded(path, channels=1, *arguments):
    return np.frombuffer(ffmpeg("-i", path, *arguments, "-f", "f32le", "-"), "f4").astype(float).reshape(-1, channels)


def cover():
    ffmpeg("-f", "lavfi", "-i", "color=s=8x8", "-frames", 1, "cover.png")
    return Path("cover.png").read_bytes()
