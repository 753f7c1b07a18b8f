"""The errors that a caller can cause. Each message is one line, fit to show a user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class DenoiseError(Exception):
    """An input cannot be processed."""

    named = False  # the message already says which file


class UsageError(DenoiseError, ValueError):
    """The request is wrong, whatever the input."""


@contextmanager
def about(name: object) -> Iterator[None]:
    """Put a file's name before the errors raised within, the operating system's too."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (DenoiseError, OSError) as error:
        if getattr(error, "named", False):
            raise
        kind = UsageError if isinstance(error, UsageError) else DenoiseError
        renamed = kind(f"{name}: {getattr(error, 'strerror', None) or error}")
        renamed.named = True
        raise renamed from error


def missing_extra(feature: str, extra: str) -> UsageError:
    return UsageError(f"{feature} needs the {extra} extra; install denoise again from its clone, as '.[{extra}]'")


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a mistyped name, with the nearest right one."""
    names = list(choices)
    nearest = get_close_matches(name.lower(), [choice.lower() for choice in names], n=1)
    hint = f" did you mean {nearest[0]!r}? Choose" if nearest else " choose"
    return UsageError(f"unknown {kind} {name!r};{hint} from {', '.join(names)}")
