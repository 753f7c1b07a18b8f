"""Spreading tasks over cores, with progress from within each one and a clean stop.

joblib's threads take the tasks. Threads start at once, but share Python's lock, so for many short tasks each thread
hands its own to a process. joblib's process pools do not serve here: each worker imports everything again, which
takes as long as 200 clips; results come in bunches, so Ctrl-C loses some; and one killed worker ends the whole batch.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from joblib import Parallel, delayed

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
Advance = Callable[[float], object]  # hears each further share of a task that is done

FORKS = sys.platform == "linux"  # elsewhere forking is unsafe or absent, and a process takes a second to start
_PROGRESS_SECONDS, _POLL_SECONDS = 0.1, 0.02


class _Stopped(BaseException):
    """Unwinds a task, past its handlers, so that it removes its partial output."""


def in_threads(
    function: Callable[[Task, Advance], Outcome],
    tasks: Sequence[Task],
    workers: int,
    advance: Callable[[Task, float], object],
) -> Generator[Outcome, None, None]:
    """Outcomes as they come. A single worker is the caller's own thread."""
    stop, running = threading.Event(), threading.Semaphore(workers)

    def work(task: Task) -> Outcome:
        def step(share: float) -> None:
            if stop.is_set():
                raise _Stopped
            advance(task, share)

        with running:
            step(0)
            return _to_the_end(function, task, step)

    try:
        yield from Parallel(workers, backend="threading", return_as="generator_unordered")(map(delayed(work), tasks))
    finally:
        stop.set()
        for _ in range(workers):  # threads run on after Ctrl-C; wait until they have tidied up
            running.acquire()


def _to_the_end(function: Callable[[Task, Advance], Outcome], task: Task, advance: Advance) -> Outcome:
    """Whatever shares the function tells, those that `advance` hears add up to 1."""
    left = 1.0

    def step(share: float) -> None:
        nonlocal left
        share = min(share, left)
        left -= share
        advance(share)

    outcome = function(task, step)
    step(1)
    return outcome


def in_processes(
    function: Callable[[Task, Advance], Outcome],
    bunches: Sequence[Sequence[Task]],
    workers: int,
    advance: Callable[[Task, float], object],
    if_killed: Callable[[Task, str], Outcome],
) -> Generator[Outcome, None, None]:
    """Outcomes as they come. A process gets a bunch at once, so that it need not wait between short tasks.

    `if_killed` tidies up after a task whose process was ended, by the system or by us, and gives its outcome.
    """
    pool, outcomes = _Pool(function), SimpleQueue[Outcome]()

    def hand_over(bunch: Sequence[Task], _: Advance) -> None:
        waiting = deque(bunch)
        while waiting:
            try:
                for share, *outcome in pool.messages(waiting):
                    advance(waiting[0], share)
                    if outcome:
                        waiting.popleft()
                        outcomes.put(*outcome)
                    if not waiting:
                        return
            except ChildProcessError as death:
                outcomes.put(if_killed(waiting.popleft(), str(death)))

    with ThreadPoolExecutor(1) as background:
        driving = background.submit(lambda: list(in_threads(hand_over, bunches, workers, lambda *_: None)))
        try:
            while not (driving.done() and outcomes.empty()):
                with suppress(Empty):
                    yield outcomes.get(timeout=_POLL_SECONDS)
            driving.result()
        finally:
            pool.end()


class _Pool:
    """A process for each thread that asks, started when it first does."""

    def __init__(self, function: Callable[[Any, Advance], object]) -> None:
        self._function, self._ended, self._changing = function, False, threading.Lock()
        self._by_thread: dict[int, tuple[Any, Any]] = {}

    def messages(self, tasks: Sequence[object]) -> Iterator[list[Any]]:
        """A further share of the first unfinished task and, with its last share, its outcome."""
        process, connection = self._by_thread.get(threading.get_ident()) or self._start()
        with suppress(EOFError, OSError):
            connection.send(tasks)
            while True:
                yield connection.recv()
        with self._changing:
            del self._by_thread[threading.get_ident()]
            process.kill()
            process.join()
        cause = signal.strsignal(-process.exitcode) if process.exitcode < 0 else f"exit code {process.exitcode}"
        raise ChildProcessError(f"the process that worked on it ended ({cause}); memory may have run out")

    def _start(self) -> tuple[Any, Any]:
        context: Any = multiprocessing.get_context("fork" if FORKS else "spawn")
        with self._changing:  # or one process could inherit another's end of a pipe, and hide its death
            if self._ended:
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
        with self._changing:
            self._ended = True
            for process, _ in self._by_thread.values():
                process.kill()
            for process, _ in self._by_thread.values():
                process.join()


def _serve(function: Callable[[Any, Advance], object], connection: Connection) -> None:
    """A worker's life. If its parent is killed, the next message fails, and the task unwinds."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # A thread of the parent may have held the locks of its streams.
    sys.stdout = sys.stderr = open(2, "w", 1, closefd=False)  # noqa: SIM115
    untold, told_at = 0.0, time.monotonic()

    def tell(*outcome: object) -> None:
        nonlocal untold, told_at
        connection.send([untold, *outcome])
        untold, told_at = 0.0, time.monotonic()

    def advance(share: float) -> None:
        nonlocal untold
        untold += share
        if time.monotonic() > told_at + _PROGRESS_SECONDS:
            tell()

    with suppress(EOFError, ConnectionError):
        while True:
            for task in connection.recv():
                tell(_to_the_end(function, task, advance))
