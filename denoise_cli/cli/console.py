"""Messages and progress, on standard error. File names stay text: never markup, never control codes."""

import codecs
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from ..text import printable

FAILED, WRONG_USAGE, REQUIREMENT_MISSED = 1, 2, 3


def prepare_streams() -> None:
    """Let any name be printed, in any encoding, and to a stream that the caller has closed."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # in this order each takes its own descriptor, which an output must not get
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    codecs.register_error("names", _unencodable)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="names")


def _unencodable(error: Any) -> tuple[str | bytes, int]:
    """A name that is not UTF-8 goes out as it came in; a character that the encoding lacks, as an escape."""
    try:
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.backslashreplace_errors(error)


def say(message: str) -> None:
    try:
        sys.stderr.write(printable(message) + "\n")
    except OSError:  # a log that is full or gone must not cost the work, or change the exit code
        _abandon(sys.stderr)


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


def say_unwritten(error: OSError) -> None:
    """A reader that has left needs no word."""
    if not isinstance(error, BrokenPipeError):
        say(f"error: {error.filename or 'cannot write the results'}: {error.strerror or error}")
    abandon_output()


def abandon_output() -> None:
    _abandon(sys.stdout)


def _abandon(stream: TextIO) -> None:
    """After a failed write, or Python would try again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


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
