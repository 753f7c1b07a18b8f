"""The loops of `stages/bleed/` that touch every bin. Most arrays are bins × microphones × frames."""

from ..arrays import Array
from .jit import kernel, stage
from .scalar import ONE, TINY, Real, f32, larger


@kernel
def add_tails(powers: Array, tail: Array, ringing: Array) -> None:
    """Add to each frame the weighted powers of `len(tail)` frames, of which it is the last."""
    for k in range(len(ringing)):
        for m in range(ringing.shape[1]):
            out = ringing[k, m]
            for n in range(len(tail)):
                weight, earlier = tail[n], powers[k, m, n:]
                for t in range(len(out)):
                    out[t] += weight * earlier[t]


@stage
def _around(values: Array, k: int, m: int, t: int) -> Real:
    return values[max(k - 1, 0), m, t] + values[k, m, t] + values[min(k + 1, len(values) - 1), m, t]


@kernel
def subtract_leftover(
    spectra: Array, cleaned: Array, powers: Array, leftover: Array, factors: Array, floor: float, bleeds: Array
) -> None:
    """Spectral subtraction from `cleaned`, on three bins at a time, of the leftover times each frame's factor.

    `bleeds`, which is microphones × frames × bins, gets all that the spectra have then lost.
    """
    for m in range(spectra.shape[1]):
        for k in range(len(spectra)):
            for t in range(spectra.shape[2]):
                share = factors[m, t] * _around(leftover, k, m, t) / (_around(powers, k, m, t) + TINY)
                bleeds[m, t, k] = spectra[k, m, t] - cleaned[k, m, t] * larger(ONE - share, f32(floor))
