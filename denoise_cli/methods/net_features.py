"""The state that makes the network's input, the same in training and in use."""

import numpy as np

from ..arrays import Array, aligned, zeros
from ..kernels.features import FEATURES, Context
from ..kernels.online_nmf import State
from .floor import seed_floor
from .nmf_online import NmfOnline
from .settings import Record
from .spectral_nmf import SpectralNmf

_PEAK_QUANTILE = 0.97


class Separator(NmfOnline):
    """The network was trained behind the plain dictionaries."""

    shipped_as = SpectralNmf.shipped_as


def feature_state(separator: Separator, opening: Array, sample: Array | None) -> tuple[State, Context, Record]:
    """What `describe_frames` needs for one channel, from the power of its opening and of a noise sample."""
    grid, settings = separator.grid, separator.settings
    opening = grid.band_power(opening)
    bands = opening.shape[1]
    state, atoms = separator.state(opening, sample)
    outline, offset = zeros(0, bands), 0.0
    # A sample of a lower rate than the recording has no outline for the upper bands.
    if sample is not None and (noise := grid.band_power(sample)[:, :bands]).shape[1] == bands:
        peak = np.sort(noise, axis=0)[int(_PEAK_QUANTILE * (len(noise) - 1))]
        outline = aligned(np.log([seed_floor(noise, settings), noise.mean(axis=0), peak]))
        offset = np.mean(np.log(state.floor.noise) - outline[0])
    context = Context(
        means=aligned(np.log(opening).mean(axis=0)),
        levels=aligned([np.log(opening.sum(axis=1)).mean(), offset]),
        sample=outline,
        taught=atoms.taught,
        work=zeros(2, bands),
        latest=zeros(FEATURES, bands),
    )
    return state, context, settings
