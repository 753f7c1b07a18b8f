"""Spreading tasks over cores, with progress from within each one and a clean stop.

joblib's threads take the tasks. Threads start at once, but share Python's lock, so for many short tasks each thread
can hand its own to a process. joblib's process pools do not serve here: they import everything again in each worker,
which takes as long as 300 clips; they report results in bunches; and one killed worker ends the whole batch.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from joblib import Parallel, delayed

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
Advance = Callable[[float], object]  # hears each further share of a task that is done

FORKS = sys.platform == "linux"  # elsewhere forking is unsafe or absent, and a process takes a second to start
_PROGRESS_SECONDS = 0.1


class _Stopped(BaseException):
    """Unwinds a task, past its handlers, so that it removes its partial output."""


def in_parallel(
    function: Callable[[Task, Advance], Outcome],
    tasks: Sequence[Task],
    workers: int,
    advance: Callable[[Task, float], object],
    if_killed: Callable[[Task, str], Outcome] | None = None,
) -> Generator[Outcome, None, None]:
    """Outcomes as they come. With `if_killed` the tasks run in processes, and it stands in for one that dies."""
    stop, running = threading.Event(), threading.Semaphore(workers)
    processes = _Processes(function, stop)

    def work(task: Task) -> Outcome:
        left = 1.0

        def step(share: float) -> None:
            nonlocal left
            share = min(share, left)
            left -= share
            advance(task, share)

        def step_or_stop(share: float) -> None:
            if stop.is_set():
                raise _Stopped
            step(share)

        with running:
            step_or_stop(0)
            outcome = (
                processes.run(task, step, if_killed) if if_killed and workers > 1 else function(task, step_or_stop)
            )
            step(1)
            return outcome

    try:
        yield from Parallel(workers, backend="threading", return_as="generator_unordered")(map(delayed(work), tasks))
    finally:
        stop.set()
        processes.end()
        for _ in range(workers):  # threads run on after Ctrl-C; wait until they have tidied up
            running.acquire()


class _Processes(Generic[Task, Outcome]):
    """One for each thread that asks, started when it first does."""

    def __init__(self, function: Callable[[Task, Advance], Outcome], stop: threading.Event) -> None:
        self._function, self._stop, self._starting = function, stop, threading.Lock()
        self._by_thread: dict[int, tuple[Any, Any]] = {}

    def run(self, task: Task, advance: Advance, if_killed: Callable[[Task, str], Outcome]) -> Outcome:
        process, connection = self._by_thread.get(threading.get_ident()) or self._start()
        try:
            connection.send(task)
            while isinstance(message := connection.recv(), float):
                advance(message)
        except (EOFError, OSError):
            with self._starting:
                del self._by_thread[threading.get_ident()]
                process.kill()
                process.join()
            cause = signal.strsignal(-process.exitcode) if process.exitcode < 0 else f"exit code {process.exitcode}"
            return if_killed(task, f"the process that worked on it ended ({cause}); memory may have run out")
        outcome: Outcome = message[0]
        return outcome

    def _start(self) -> tuple[Any, Any]:
        context: Any = multiprocessing.get_context("fork" if FORKS else "spawn")
        with self._starting:  # or one process could inherit another's end of a pipe, and hide its death
            if self._stop.is_set():
                raise _Stopped
            ours, theirs = context.Pipe()
            if FORKS:
                os.register_at_fork(after_in_child=ours.close)
            process = context.Process(target=_serve, args=(self._function, theirs))
            process.start()
            theirs.close()
            self._by_thread[threading.get_ident()] = process, ours
        return process, ours

    def end(self) -> None:
        with self._starting:
            for process, _ in self._by_thread.values():
                process.kill()
            for process, _ in self._by_thread.values():
                process.join()


def _serve(function: Callable[[Any, Advance], object], connection: Connection) -> None:
    """A worker's life. If its parent is killed, the next message fails, and the task unwinds."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stdout = sys.stderr = open(2, "w", 1, closefd=False)  # noqa: SIM115  a parent's thread may have held their locks
    untold, told_at = 0.0, time.monotonic()

    def advance(share: float) -> None:
        nonlocal untold, told_at
        untold += share
        if time.monotonic() > told_at + _PROGRESS_SECONDS:
            connection.send(float(untold))
            untold, told_at = 0.0, time.monotonic()

    with suppress(EOFError, ConnectionError):
        while True:
            task, untold = connection.recv(), 0.0
            connection.send([function(task, advance)])
