"""Putting back the music that plays by itself."""

import math

import numpy as np

from ...arrays import Array, Backlog, joined
from ...spans import Span
from ..base import ComparingStage, Findings, Signal, no_samples
from .detector import STEP_SECONDS, WAIT_SECONDS, Detector
from .passages import SHORTEST, Passages

_FADE_STEPS = 2
_NAMED = 3  # passages in the note


class KeepMusic(ComparingStage):
    """Fades between the method's output and its input.

    `origin` is the second at which the stages begin, and `shown` the span of a preview, to which the list is cut.
    """

    def __init__(self, signal: Signal, any_level: bool, origin: float, findings: Findings, shown: Span | None = None):
        super().__init__(signal)
        self.look_ahead = math.ceil(WAIT_SECONDS * signal.rate)
        self.detector, self._passages = Detector(signal.rate), Passages(any_level)
        self._verdicts = self.detector.reader()
        self._origin, self._findings, self._shown = origin, findings, shown or (0, math.inf)
        self._cleaned, self._inputs = Backlog(no_samples(signal.channels)), Backlog(no_samples(signal.channels))
        self._step, self._position = -1, 0
        self._shares = (0.0, 0.0)  # of the input, at the step's start and end
        self._verdict: Array | None = None
        self._given: list[tuple[Array, Array]] = []  # the step so far, cleaned and not

    def hear(self, earlier: Array) -> None:
        self.detector.hear(earlier)

    def process(self, block: Array, earlier: Array) -> Array:
        self._cleaned.add(block)
        self._inputs.add(earlier)
        return self._ready()

    def flush(self) -> Array:
        self.detector.finish()
        if not self._position and len(self._cleaned) < self._start_of(SHORTEST - 2):  # no passage fits in it
            return self._cleaned.take(len(self._cleaned))
        rest = self._ready()
        if spans := self._findings.music_spans:
            named = ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in spans[:_NAMED])
            others = f" and {len(spans) - _NAMED} more" if spans[_NAMED:] else ""
            self._findings.note(f"its music was kept at {named}{others}; --music remove takes it out")
        return rest

    def _ready(self) -> Array:
        parts = []
        while len(self._cleaned) and (self._position < self._start_of(self._step + 1) or self._begin_step()):
            count = self._start_of(self._step + 1) - self._position
            parts.append(self._mixed(self._cleaned.take(count), self._inputs.take(count)))
        return joined(parts or [no_samples(self.output.channels)])

    def _start_of(self, step: int) -> int:
        return round(step * STEP_SECONDS * self.output.rate)

    def _begin_step(self) -> bool:
        """A step is decided before its samples are seen, so none of them waits for the others."""
        if (verdicts := self._verdicts.starting_at(self._step + 1)) is None:
            return False
        if self._verdict is not None:
            cleaned, original = (joined(parts).ravel() for parts in zip(*self._given, strict=True))
            whole, kept, shared = float(original @ original) + 1e-30, cleaned @ cleaned, cleaned @ original
            self._passages.learn(self._verdict, kept / whole, max(whole - 2 * shared + kept, 0) / whole)
        self._step, self._verdict, self._given = self._step + 1, verdicts[0], []
        is_music = self._passages.is_music(verdicts)
        share = self._shares[1] if self._step else float(is_music)
        self._shares = share, min(max(share + (1 if is_music else -1) / _FADE_STEPS, 0), 1)
        return True

    def _mixed(self, cleaned: Array, original: Array) -> Array:
        self._given.append((cleaned, original))
        first, self._position = self._position, self._position + len(cleaned)
        if not any(self._shares):
            return cleaned
        self._list(first, self._position)
        if min(self._shares) == 1:
            return original
        edges = self._start_of(self._step), self._start_of(self._step + 1)
        shares = np.interp(np.arange(first, self._position), edges, self._shares).astype(cleaned.dtype)
        mixed: Array = cleaned + shares[:, None] * (original - cleaned)
        return mixed

    def _list(self, first: int, last: int) -> None:
        spans = self._findings.music_spans
        start, end = (round(self._origin + at / self.output.rate, 6) for at in (first, last))
        start, end = max(start, self._shown[0]), min(end, self._shown[1])
        if start < end:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
