"""Which channels carry the same voice, and the filters that they then share. Arrays start with the channel."""

import numpy as np

from ..arrays import Array
from .frames import NEIGHBOURS
from .jit import kernel
from .linear import copy
from .scalar import ONE, ZERO, f32, larger, smaller

# A voice this far under another channel's is crosstalk between microphones, not a place in a stereo image.
_CROSSTALK = 10 ** (-18 / 10)
_APART, _TOGETHER = 0.55, 0.7  # coherence at which channels start to share a filter, and share it fully


@kernel
def follow_coherence(speech: Array, memory: float, cross: Array, energy: Array, ties: Array) -> None:
    """Fill `ties`, frames × channels × channels, from the running coherence of the speech in each pair.

    `speech` is channels × frames × bands × bins. Each band's cross-spectrum counts by its size, so a
    delay or a reversed wire between two microphones does not hide that they hear one voice.
    """
    channels, frames, bands, width = speech.shape
    for t in range(frames):
        heard = False
        for c in range(channels):
            now = ZERO
            for b in range(bands):
                for k in range(width):
                    now += speech[c, t, b, k].real ** 2 + speech[c, t, b, k].imag ** 2
            energy[1, c], heard = now, heard or bool(now > 0)
        kept = memory if heard else 1.0  # silence changes nothing
        for c in range(channels):
            energy[0, c] = kept * energy[0, c] + energy[1, c]
            ties[t, c, c] = ONE
            for d in range(c):
                shared = 0.0
                for b in range(bands):
                    product = np.complex64(0)
                    for k in range(width):
                        product += speech[c, t, b, k] * speech[d, t, b, k].conjugate()
                    cross[c, d, b] = mean = kept * cross[c, d, b] + product
                    shared += np.sqrt(mean.real**2 + mean.imag**2)
                louder, quieter = larger(energy[0, c], energy[0, d]), smaller(energy[0, c], energy[0, d])
                coherence = shared / np.sqrt(louder * (quieter + _CROSSTALK * louder) + 1e-300)
                ties[t, c, d] = ties[t, d, c] = smaller(larger((coherence - _APART) / (_TOGETHER - _APART), 0.0), 1.0)


@kernel
def share_filters(power: Array, filters: Array, ties: Array, room: Array, shared: Array) -> None:
    """The filter nearest to what tied channels ask for: their mean, weighted by power.

    `filters` and `shared` are seen as floats, with `room.shape[1]` to the gains.
    """
    channels, frames, bins = power.shape
    floats = room.shape[1]
    parts, tapped = floats // bins, (filters.shape[2] - floats) // NEIGHBOURS
    for t in range(frames):
        for c in range(channels):
            out, scale, share, tied, repeated = shared[c, t], room[0], room[1], 0, c > 0
            for d in range(channels):
                tied += ties[t, c, d] > 0
                repeated = repeated and ties[t, c, d] == ties[t, c - 1, d]
            if tied == 1 or repeated:
                same = shared[c - 1, t] if repeated else filters[c, t]
                copy(same, out)
                continue
            for k in range(bins):
                scale[k] = f32(1e-35)
            for i in range(len(out)):
                out[i] = ZERO
            for d in range(channels):
                if ties[t, c, d] > 0:
                    for k in range(bins):
                        scale[k] += ties[t, c, d] * power[d, t, k]
            for d in range(channels):
                tie, own, weights = ties[t, c, d], filters[d, t], power[d, t]
                if tie > 0:
                    for k in range(bins):
                        share[parts * k] = share[parts * k + parts - 1] = tie * weights[k] / scale[k]
                    for n in range(1 + NEIGHBOURS):
                        start, length = (floats + (n - 1) * tapped, tapped) if n else (0, floats)
                        part, into = own[start:], out[start:]
                        for i in range(length):
                            into[i] += share[i] * part[i]
