"""The one runner. It sums the stages' delays, drops their lead-ins, spools, and keeps earlier audio in step."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

from ..arrays import Array, Backlog, LeadIn
from ..stages.base import BaseStage, ComparingStage, Signal, Stage, WholeStage, no_samples
from .spool import Spool

Arguments = ParamSpec("Arguments")
Comparing = TypeVar("Comparing", bound=ComparingStage)


class _Step(NamedTuple):
    """A stage of any kind, as the runner calls it."""

    process: Callable[[Array], Array]
    drain: Callable[[], Iterable[Array]]
    looks_ahead: bool = False  # so it may have output when the stage before it has none


class Mark:
    """A point in the list, whose audio later stages can compare theirs with."""

    def __init__(self, signal: Signal, stages_before: int, delay: Fraction) -> None:
        self.signal, self.stages_before, self.delay = signal, stages_before, delay
        self.listeners: list[Callable[[Array], None]] = []

    def process(self, block: Array) -> Array:
        for listener in self.listeners:
            listener(block)
        return block


class Runner:
    """A list of stages, each made for the signal that the one before it gives out.

    Blocks are (samples, channels), are taken to be finite floats, and must not change once they are given.
    """

    def __init__(self, signal: Signal) -> None:
        self.output = signal
        """What the last stage so far gives out."""
        self.stages: list[BaseStage] = []
        self._delay = self._opening_wait = Fraction()  # in seconds, and exact
        self._steps: list[_Step] = []

    def add(
        self,
        make: Callable[Concatenate[Signal, Arguments], Stage | WholeStage],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> None:
        """Append the stage `make(signal, *arguments)`."""
        self.append(make(self.output, *arguments, **keywords))

    def append(self, stage: Stage | WholeStage) -> None:
        """Append a stage that was made for `output`."""
        self._append(stage, _spooling(stage, self.output) if isinstance(stage, WholeStage) else _plain(stage))

    def mark(self) -> Mark:
        """The point after the stages so far."""
        mark = Mark(self.output, len(self.stages), self._delay)
        self._steps.append(_Step(mark.process, tuple))
        return mark

    def compare(
        self,
        mark: Mark,
        make: Callable[Concatenate[Signal, Arguments], Comparing],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Comparing:
        """Append a stage that gets, with each block, the same samples as they were at the mark."""
        assert mark.signal.rate == self.output.rate
        stage, channels = make(self.output, *arguments, **keywords), mark.signal.channels
        waits_for_all = any(isinstance(between, WholeStage) for between in self.stages[mark.stages_before :])
        earlier = Spool(channels) if waits_for_all else Backlog(no_samples(channels))
        mark.listeners += earlier.add, stage.hear
        self._delay = max(self._delay, mark.delay + Fraction(stage.look_ahead, self.output.rate))

        def process(block: Array) -> Array:
            return stage.process(block, earlier.take(len(block)))

        self._append(stage, _Step(process, _flushing(stage), stage.look_ahead > 0))
        return stage

    def _append(self, stage: BaseStage, step: _Step) -> None:
        self._delay += Fraction(stage.delay, self.output.rate)
        wait = Fraction(stage.opening_wait, self.output.rate)
        # Stages wait for the same first sound together, but several channels may each start at another time.
        self._opening_wait = max(self._opening_wait, wait) if self.output.channels == 1 else self._opening_wait + wait
        self._steps.append(_without_lead_in(step, stage.lead_in) if stage.lead_in else step)
        self.stages.append(stage)
        self.output = stage.output

    @property
    def latency(self) -> float:
        """The most seconds by which the output trails the input; infinite with a stage that must hear it all."""
        return math.inf if any(isinstance(stage, WholeStage) for stage in self.stages) else float(self._delay)

    @property
    def opening_wait(self) -> float:
        """How many seconds more it may trail, once, while stages gather a channel's first sound."""
        return float(self._opening_wait)

    @property
    def has_enough(self) -> bool:
        """No further input would change the output, as after a preview."""
        return any(stage.has_enough for stage in self.stages)

    def process(self, block: Array) -> Array:
        """Take the next block, and return the output that is ready."""
        return self._through(self._steps, block)

    def drain(self) -> Iterator[Array]:
        """End the stream, and give out the rest. Empty blocks come during long work, so that the caller can stop."""
        for done, step in enumerate(self._steps, 1):
            for block in step.drain():
                yield self._through(self._steps[done:], block)

    def run(self, blocks: Iterable[Array]) -> Iterator[Array]:
        """All the output for a whole stream, of which no more is read than is needed."""
        for block in blocks:
            yield self.process(block)
            if self.has_enough:
                break
        yield from self.drain()

    def _through(self, steps: list[_Step], block: Array) -> Array:
        for process, _, looks_ahead in steps:
            if len(block) or looks_ahead:
                block = process(block)
        return block if len(block) else no_samples(self.output.channels)


def _flushing(stage: BaseStage) -> Callable[[], Iterable[Array]]:
    return lambda: [stage.flush()]


def _plain(stage: Stage) -> _Step:
    return _Step(stage.process, _flushing(stage))


def _without_lead_in(step: _Step, count: int) -> _Step:
    """As many samples come out as went in, and in their places."""
    lead_in, owed = LeadIn(count), 0

    def process(block: Array) -> Array:
        nonlocal owed
        output = lead_in.dropped_from(step.process(block))
        owed += len(block) - len(output)
        return output

    def drain() -> Iterator[Array]:
        nonlocal owed
        for block in step.drain():
            output = lead_in.dropped_from(block)[:owed]
            owed -= len(output)
            yield output

    return _Step(process, drain, step.looks_ahead)


def _spooling(stage: WholeStage, signal: Signal) -> _Step:
    spool = Spool(signal.channels)

    def process(block: Array) -> Array:
        stage.listen(block)
        spool.add(block.astype(np.float32, copy=False))
        return no_samples(stage.output.channels)

    def replay(*stages: Stage) -> Iterator[Array]:
        runner = Runner(signal)
        for each in stages:
            runner.append(each)
        return runner.run(spool.blocks())

    def drain() -> Iterator[Array]:
        yield from stage.play(replay)
        spool.close()

    return _Step(process, drain)
