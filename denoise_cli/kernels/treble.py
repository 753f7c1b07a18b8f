"""The gain above a method's own bins."""

from typing import Any

import numpy as np

from ..arrays import Array
from .jit import kernel
from .scalar import ONE, TINY, ZERO, larger, smaller
from .tracker import Tracker, track


@kernel
def treble_gains(
    floor: Tracker, speech: Array, power: Array, power_below: Array, gains_below: Array, s: Any, gains: Array
) -> None:
    """A Wiener gain from each band's own floor, held down when the octave below was held down."""
    for t in range(len(power)):
        passed, present = ZERO, TINY
        for k in range(power_below.shape[1] // 2, power_below.shape[1]):
            passed += gains_below[t, k] * gains_below[t, k] * power_below[t, k]
            present += power_below[t, k]
        ceiling = s.presence * np.sqrt(passed / present)
        track(floor, power[t], s)
        for b in range(len(speech)):
            noise = s.bias * floor.noise[b]
            speech[b] = s.alpha * speech[b] + (ONE - s.alpha) * larger(power[t, b] - noise, ZERO)
            gains[t, b] = smaller(speech[b] / (speech[b] + noise), ceiling)
            speech[b] = gains[t, b] * gains[t, b] * power[t, b]
