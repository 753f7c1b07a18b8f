"""Messages and progress, on standard error. File names stay text: never markup, never control codes."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..text import printable

FAILED, WRONG_USAGE, REQUIREMENT_MISSED = 1, 2, 3


def say(message: str) -> None:
    sys.stderr.write(printable(message) + "\n")


class Notices(logging.Handler):
    """Says each of the library's notices once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(message)


def hush() -> None:
    logging.getLogger("denoise_cli").setLevel(logging.WARNING)


def abandon_output() -> None:
    """After a failed write, or Python would try again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def progress(shown: bool = True) -> Iterator[Callable[[str, float, float], None]]:
    """A function that takes a label, the work done and the work in all. It draws only on a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda *_: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    with bars.Progress(
        *columns,
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda label, done, total: bar.update(task, description=label, completed=done, total=total)
