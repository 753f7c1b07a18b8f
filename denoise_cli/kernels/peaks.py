"""The limiter's loops. They are compiled only when a recording first has a peak to turn down."""

from ..arrays import Array
from .jit import kernel


@kernel
def measure_true_peaks(samples: Array, filters: Array, ceiling: float, peaks: Array) -> None:
    """Raise each of `peaks` to the most that the wave reaches between two samples in the middle of its taps."""
    taps = filters.shape[1]
    for n in range(len(peaks)):
        near = samples[n : n + taps]
        peak = abs(near[taps // 2 - 1])
        if 2.5 * max(peak, abs(near[taps // 2])) > ceiling:  # no recorded wave rises more between two samples
            for phase in range(len(filters)):
                value = filters[0, 0] * 0
                for i in range(taps):
                    value += filters[phase, i] * near[i]
                peak = max(peak, abs(value))
        peaks[n] = max(peaks[n], peak)


@kernel
def dig_dips(places: Array, depths: Array, shape: Array, bottom: int, dips: Array) -> None:
    """Deepen `dips` to `shape` times each depth, from each place on. `shape` is 1 at index `bottom`."""
    for p in range(len(places)):
        around, depth = dips[places[p] :], depths[p]
        if around[bottom] < depth:
            for i in range(len(shape)):
                around[i] = max(around[i], depth * shape[i])
