"""The K-weighting filter of a loudness meter. scipy.signal has the same loop, but takes 0.7 s to import."""

from ..arrays import Array
from .jit import kernel


@kernel
def add_weighted_energy(
    samples: Array, shelf: Array, high_pass: Array, state: Array, step: int, first: int, energies: Array
) -> None:
    """Filter one channel, and add the squares to `energies`, one for each `step` samples, from sample `first` on.

    The biquads are (b0, b1, b2, a1, a2), in transposed direct form II.
    """
    b0, b1, b2, a1, a2 = shelf[0], shelf[1], shelf[2], shelf[3], shelf[4]
    d0, d1, d2, c1, c2 = high_pass[0], high_pass[1], high_pass[2], high_pass[3], high_pass[4]
    s0, s1, s2, s3 = state[0], state[1], state[2], state[3]
    for index in range(len(energies)):
        energy = energies[index]
        for n in range(max(index * step - first, 0), min((index + 1) * step - first, len(samples))):
            x = samples[n] + 1e-60  # keeps the state from going denormal in digital silence
            y = b0 * x + s0
            s0, s1 = b1 * x + s1 - a1 * y, b2 * x - a2 * y
            z = d0 * y + s2
            s2, s3 = d1 * y + s3 - c1 * z, d2 * y - c2 * z
            energy += z * z
        energies[index] = energy
    state[0], state[1], state[2], state[3] = s0, s1, s2, s3
