"""The loops around the FFT: windowing, power, bands and overlap-add."""

from ..arrays import Array
from .jit import kernel, stage
from .linear import affine, total
from .scalar import ONE, ZERO, Real, f32, larger

# No band counts as more than 100 dB under its frame, so every ratio and logarithm is finite.
_DYNAMIC_RANGE = f32(1e-10)
NEIGHBOURS = 4  # of a bin: the frame before, the frame after, the bin below, the bin above
TAP = 0.25  # scales what a network gives as the weight of a neighbour


@kernel
def cut_frames(samples: Array, window: Array, hop: int, frames: Array) -> None:
    for t in range(len(frames)):
        source, frame = samples[t * hop :], frames[t]
        for i in range(len(window)):
            frame[i] = source[i] * window[i]


@kernel
def measure_power(spectra: Array, power: Array) -> None:
    for t in range(len(spectra)):
        for k in range(spectra.shape[1]):
            power[t, k] = spectra[t, k].real * spectra[t, k].real + spectra[t, k].imag * spectra[t, k].imag


@kernel
def find_audible(power: Array, least: float, audible: Array) -> None:
    for t in range(len(power)):
        audible[t] = total(power[t]) > least


@kernel
def keep_rejected(spectra: Array, gains: Array, depth: float, rejected: Array) -> None:
    """The part of each spectrum that the gain takes away, scaled by `depth`."""
    for t in range(len(spectra)):
        for k in range(spectra.shape[1]):
            rejected[t, k] = spectra[t, k] * (f32(depth) * (ONE - gains[t, k]))


@stage
def _take_off(taps: Array, neighbours: Array, depth: Real, rejected: Array) -> None:
    for k in range(len(rejected)):
        rejected[k] -= depth * taps[k] * neighbours[k]


@kernel
def reject_neighbours(
    before: Array, spectra: Array, after: Array, filters: Array, depth: float, rejected: Array
) -> None:
    """What a filter adds from a bin's neighbours is that much less rejected. `before` and `after` are one frame."""
    count, bins = spectra.shape
    tapped = (filters.shape[1] - bins) // NEIGHBOURS
    for t in range(count):
        earlier, later = spectra[t - 1] if t else before[0], spectra[t + 1] if t + 1 < count else after[0]
        now, taps, out = spectra[t], filters[t, bins:], rejected[t]
        _take_off(taps, earlier, f32(depth), out[:tapped])
        _take_off(taps[tapped:], later, f32(depth), out[:tapped])
        _take_off(taps[2 * tapped + 1 :], now, f32(depth), out[1:tapped])
        _take_off(taps[3 * tapped :], now[1:], f32(depth), out[: tapped - 1])


@kernel
def overlap_add(frames: Array, window: Array, hop: int, samples: Array) -> None:
    for t in range(len(frames)):
        target, frame = samples[t * hop :], frames[t]
        for i in range(len(window)):
            target[i] += frame[i] * window[i]


@kernel
def keep_silence(source: Array, hop: int, samples: Array) -> None:
    """Zero each hop of `samples` in which `source` is digital silence: a filter would ring into it."""
    for start in range(0, len(samples), hop):
        i = start
        while i < start + hop and source[i] == 0:
            i += 1
        if i == start + hop:
            for j in range(start, i):
                samples[j] = 0


@kernel
def sum_bands(power: Array, band_of_bin: Array, bands: Array) -> None:
    for t in range(len(power)):
        row, running, band = bands[t], ZERO, band_of_bin[0]
        for k in range(len(band_of_bin)):  # the sum stays in a register, or each bin would wait for a store
            running = power[t, k] + (running if band_of_bin[k] == band else ZERO)
            band = band_of_bin[k]
            row[band] = running
        floor = _DYNAMIC_RANGE * total(row)
        for b in range(len(row)):
            row[b] = larger(row[b], floor)


@kernel
def spread_bands(bands: Array, band_of_bin: Array, bins: Array) -> None:
    for t in range(len(bands)):
        for k in range(len(band_of_bin)):
            bins[t, k] = bands[t, band_of_bin[k]]


@kernel
def multiply(left: Array, right: Array, out: Array) -> None:
    """Add the product to `out`, with the same rounding for any number of rows."""
    affine(left, right, out, out)
