"""Making one channel of several."""

import numpy as np

from ..arrays import Array
from .base import no_samples


class OneChannel:
    """The channel at `index`, or with None the mean of all, which cannot clip."""

    delay = 0

    def __init__(self, index: int | None) -> None:
        self._index = index

    def process(self, block: Array) -> Array:
        # NumPy's own mean is ten times slower along so short an axis.
        column = sum(block.T[1:], block[:, 0]) / block.shape[1] if self._index is None else block[:, self._index]
        return np.asarray(column[:, None])

    def flush(self) -> Array:
        return no_samples(1)
