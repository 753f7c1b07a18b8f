"""Which files are read, and where each one's results go."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..audio.formats import AUDIO_EXTENSIONS, RAW_EXTENSIONS, WRITABLE, checked_extension
from ..audio.reader import STANDARD_STREAM
from ..audio.safe_write import check_distinct, identity
from ..audio.walk import recordings
from ..errors import DenoiseError, UsageError
from ..plots import image_format

MARK = ".enhanced"


@dataclass(frozen=True, slots=True)
class Target:
    path: Path
    extension: str | None  # the format to write; None keeps the input's own


@dataclass(frozen=True, slots=True)
class Job:
    input: Path
    output: Target
    residual: Target | None
    plot: Path | None

    def written(self) -> list[Path]:
        paths = self.output.path, self.residual and self.residual.path, self.plot
        return [path for path in paths if path]

    def absolute(self) -> "Job":
        """For a worker in another folder."""
        output, residual = (each and replace(each, path=each.path.absolute()) for each in (self.output, self.residual))
        return Job(self.input.absolute(), output or self.output, residual, self.plot and self.plot.absolute())


@dataclass(frozen=True)
class Places:
    """Where the user asked for results. They are strings, because a final slash means a folder."""

    output: str | None = None
    residual: str | None = None
    plot: str | None = None
    format: str | None = None
    raw: bool = False


def plan(inputs: Sequence[Path], places: Places, one_file: bool, also_read: Sequence[Path]) -> list[Job]:
    """Every job, once it is sure that none would write over an input or over another's output."""
    jobs = list(dict.fromkeys(job for given in inputs for job in _jobs(given, places, one_file)))
    if not places.output:  # a shell pattern also matches what the last run wrote
        outputs = {os.path.abspath(job.output.path) for job in jobs if job.input != STANDARD_STREAM}
        jobs = [job for job in jobs if os.path.abspath(job.input) not in outputs]
    if not jobs:
        raise DenoiseError(f"{', '.join(map(str, inputs))}: no audio files found")
    read = [Path("/dev/stdin") if job.input == STANDARD_STREAM else job.input for job in jobs]
    check_distinct(((path, job.input) for job in jobs for path in job.written()), [*read, *also_read])
    return jobs


def _jobs(given: Path, places: Places, one_file: bool) -> Iterator[Job]:
    if given != STANDARD_STREAM and os.path.isdir(given):
        root = given if given.name not in ("", "..") else Path(os.path.abspath(given))
        default = root.parent / (root.name + MARK)
        results = {identity(Path(place)) for place in (places.output, places.residual) if place}

        def ours(path: Path) -> bool:
            return MARK in (path.suffix, Path(path.stem).suffix) or (os.path.isdir(path) and identity(path) in results)

        for path in recordings(given, ours, RAW_EXTENSIONS if places.raw else AUDIO_EXTENSIONS):
            name = path.relative_to(given)
            yield _job(path, name if name.name else Path(root.name), default / name, places, one_file=False)
    elif given == STANDARD_STREAM:
        yield _job(given, Path("stdin.raw" if places.raw else "stdin.wav"), given, places, one_file)
    else:
        yield _job(given, Path(given.name), given.parent / (given.stem + MARK + given.suffix), places, one_file)


def _job(source: Path, name: Path, default: Path, places: Places, one_file: bool) -> Job:
    def names_a_file(place: str) -> bool:
        return one_file and not (os.path.isdir(place) or place.endswith(("/", os.sep)))

    def derived(path: Path) -> Target:
        """A name that we chose: it takes the extension of the format."""
        own = name.suffix[1:].lower() in WRITABLE or places.raw
        if path == STANDARD_STREAM or (own and not places.format):
            return Target(path, places.format)
        stem = path.stem if name.suffix else path.name
        return Target(path.with_name(f"{stem}.{places.format or 'wav'}"), places.format or "wav")

    def target(place: str) -> Target:
        if place == str(STANDARD_STREAM):
            if not one_file:
                raise UsageError("standard output can take only one recording")
            return Target(STANDARD_STREAM, places.format or (None if places.raw else "wav"))
        return _named(Path(place), name, places) if names_a_file(place) else derived(Path(place) / name)

    plot = None
    if places.plot:
        plot = Path(places.plot) if names_a_file(places.plot) else (Path(places.plot) / name).with_suffix(".png")
        image_format(plot)
    output = target(places.output) if places.output else derived(default)
    return Job(source, output, target(places.residual) if places.residual else None, plot)


def _named(path: Path, name: Path, places: Places) -> Target:
    """A name that the user chose: its extension says the format."""
    extension = path.suffix[1:].lower()
    if places.format:
        if extension in AUDIO_EXTENSIONS and WRITABLE.get(extension) != WRITABLE[places.format]:
            raise UsageError(f"{path}: its extension does not agree with --format {places.format}")
        return Target(path, places.format)
    if not extension or (places.raw and extension in RAW_EXTENSIONS):
        return Target(path, None)
    unchanged = checked_extension(extension) == name.suffix[1:].lower() and not places.raw
    return Target(path, None if unchanged else extension)
