"""The sums behind `stages/energies.py`, in one pass over the samples."""

from ..arrays import Array
from .jit import kernel
from .scalar import ZERO, f32


@kernel
def add_energies(before: Array, after: Array, stretch: int, frame: int, whole: Array, slow: Array) -> None:
    """Add to `whole` a channel's given², removed² and their product in each frame, without each stretch's offset.

    `slow` gets the part of those that the frame's mean accounts for. Both are frames × 3.
    """
    for start in range(0, len(before), stretch):
        given, left = before[start : start + stretch], after[start : start + stretch]
        given_offset = removed_offset = ZERO
        for i in range(len(given)):
            given_offset += given[i]
            removed_offset += given[i] - left[i]
        given_offset, removed_offset = given_offset / f32(len(given)), removed_offset / f32(len(given))
        for at in range(0, len(given), frame):
            own, rest, n = given[at : at + frame], left[at : at + frame], (start + at) // frame
            x_sum = r_sum = xx = rr = xr = ZERO
            for i in range(len(own)):
                x, r = own[i] - given_offset, own[i] - rest[i] - removed_offset
                x_sum, r_sum, xx, rr, xr = x_sum + x, r_sum + r, xx + x * x, rr + r * r, xr + x * r
            for kind, (total, product) in enumerate(((xx, x_sum * x_sum), (rr, r_sum * r_sum), (xr, x_sum * r_sum))):
                whole[n, kind] += total
                slow[n, kind] += product / frame
