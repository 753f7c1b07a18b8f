"""Keeping a whole recording, for the stages that set one gain for all of it."""

import tempfile
import weakref
from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from ..errors import about

_IN_MEMORY = 8 << 20  # bytes; a longer recording waits in a file that has no name, and that only we can read
_BLOCK_SAMPLES = 1 << 18


class Spool:
    def __init__(self, channels: int) -> None:
        self._channels = channels
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def add(self, block: Array) -> None:
        with about("the temporary copy of the recording (TMPDIR says where it goes)"):
            self._file.write(block.astype(np.float32, copy=False).tobytes())
            self._file.flush()

    def played(self, gain: float) -> Iterator[Array]:
        """All the samples, in blocks, with a gain in dB."""
        self._file.seek(0)
        while content := self._file.read(_BLOCK_SAMPLES // self._channels * self._channels * 4):
            yield np.frombuffer(content, np.float32).reshape(-1, self._channels) * float(10 ** (gain / 20))
