"""From recordings to a dictionary."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from .. import __version__
from ..arrays import Array
from ..audio.reader import open_audio
from ..errors import DenoiseError, UsageError
from ..spectral.grid import FULL_RATE, GRIDS
from ..spectral.stft import window
from . import corpus, ksvd, nmf
from .file import Dictionary

_NMF_ATOMS = {("tuned", "speech"): 48, ("tuned", "noise"): 16, ("paper", "speech"): 100, ("paper", "noise"): 100}
_SAMPLE_VALUES = 10_000_000  # of the frames drawn from the corpus: 40 MB
_MOST_FRAMES = 40_000
_FEWEST_FRAMES = 10
# The tuned mt-bcs sees speech after whitening, which lifts the treble much as this filter does.
_WAVEFORM_EMPHASIS = {"tuned": 0.9, "paper": 0.0}


@dataclass(frozen=True)
class Recipe:
    """What to train. A size left as None gets the preset's."""

    kind: str
    role: str = "speech"
    preset: str = "tuned"
    atoms: int | None = None
    frame: int | None = None
    rate: int | None = None
    iterations: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind != "ksvd" and self.frame:
            raise UsageError("--frame is for --ksvd; NMF frames are set in milliseconds, to serve every rate")
        if self.kind == "ksvd" and self.role != "speech":
            raise UsageError("mt-bcs uses only speech dictionaries; for noise, use --nmf")


@dataclass
class Observer:
    """Hears of the work as it goes: a stage's name, steps done, steps in all, and the error if there is one."""

    step: Callable[[str, int, int, float | None], object] = lambda *_: None
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def train(recipe: Recipe, files: Sequence[Path], corpus_name: str, observer: Observer) -> Dictionary:
    """A file that cannot be read is left out, and noted in `observer.failures`."""
    rng, top_rate = np.random.default_rng(recipe.seed), _top_rate(files)
    if recipe.kind == "ksvd":
        rate = recipe.rate or (8000 if recipe.preset == "paper" or top_rate < FULL_RATE else FULL_RATE)
        width = recipe.frame or (128 if recipe.preset == "paper" else 2 * min(round(rate * 0.016), 512))
        framer = corpus.waveform_frames(width, rate, _WAVEFORM_EMPHASIS[recipe.preset])
    else:
        rate, width = min(recipe.rate or top_rate, top_rate), GRIDS[recipe.preset].bands
        framer = corpus.spectral_frames(GRIDS[recipe.preset], rate)
    batches = _frames(files, framer, recipe.role, observer)
    frames = corpus.draw(batches, min(_SAMPLE_VALUES // width, _MOST_FRAMES), rng)
    if len(frames) < _FEWEST_FRAMES:
        raise DenoiseError(next(iter(observer.failures), f"{corpus_name}: too little sound to learn from"))
    atoms, facts = {"nmf": _nmf, "exemplar": _exemplar, "ksvd": _ksvd}[recipe.kind](recipe, frames, rng, observer)
    provenance = {"corpus": corpus_name, "files": len(files) - len(observer.failures), "frames": len(frames)}
    provenance |= {"seed": recipe.seed, **facts, "trained_by": f"denoise {__version__}"}
    return Dictionary(recipe.kind, recipe.role, recipe.preset, rate, atoms, provenance)


def _top_rate(files: Sequence[Path]) -> int:
    """The corpus's highest rate, up to the full one; above its band the atoms would know nothing."""
    top = 8000
    for path in files:
        try:
            with open_audio(path) as source:
                top = max(top, source.rate)
        except DenoiseError:
            continue  # reported when it is read
        if top >= FULL_RATE:
            return FULL_RATE
    return top


def _frames(files: Sequence[Path], framer: corpus.Framer, role: str, observer: Observer) -> Iterator[Array]:
    for number, path in enumerate(files, 1):
        try:
            with open_audio(path) as source:
                yield from corpus.active_frames(
                    source.blocks(8 * source.rate), source.rate, source.channels, framer, role
                )
            observer.warnings += [f"{path}: {warning}" for warning in source.warnings]
        except DenoiseError as error:
            observer.failures.append(str(error))
        observer.step("reading", number, len(files), None)


def _nmf(recipe: Recipe, frames: Array, rng: Generator, observer: Observer) -> tuple[Array, dict[str, Any]]:
    iterations, sparsity = recipe.iterations or 150, nmf.SPARSITY[recipe.preset]
    count = recipe.atoms or _NMF_ATOMS[recipe.preset, recipe.role]
    found = nmf.learn_atoms(
        frames, count, iterations, sparsity, rng, lambda done: observer.step("learning", done, iterations, None)
    )
    return found.atoms, {"iterations": iterations, "sparsity": sparsity}


def _exemplar(recipe: Recipe, frames: Array, rng: Generator, observer: Observer) -> tuple[Array, dict[str, Any]]:
    return nmf.exemplars(frames, min(recipe.atoms or 1000, len(frames)), rng), {}


def _ksvd(recipe: Recipe, frames: Array, rng: Generator, observer: Observer) -> tuple[Array, dict[str, Any]]:
    length, iterations = frames.shape[1], recipe.iterations or 20
    count = recipe.atoms or length * (4 if recipe.preset == "paper" else 2)
    nonzeros, errors = max(min(length // 16, count // 2), 1), []

    def advance(error: float) -> None:
        errors.append(round(error, 5))
        observer.step("learning", len(errors), iterations, error)

    signals = nmf.unit_norm(frames * window(length))
    atoms = ksvd.learn_waveforms(signals, ksvd.overcomplete_dct(length, count), nonzeros, iterations, advance)
    return atoms, {"iterations": iterations, "nonzeros": nonzeros, "error": errors[-1]}
