"""The noise that is left above 8 kHz, where a method's own bins end."""

import numpy as np
import pytest
from scipy import signal

from denoise_cli import enhance

from .helpers import speech

RATE = 48000
SWELLS = {"steady": lambda _: 0, "swaying": lambda t: 4 * np.sin(9 * t), "turned up": lambda t: 6 * (t > 1.5)}


def power(samples, low, high):
    """Bins × frames between two frequencies."""
    hertz, _, values = signal.spectrogram(samples, RATE, "hann", 1536, 768)
    return values[(low <= hertz) & (hertz < high)]


def fan_under_speech(swell):
    """The speech stops at 6 kHz, so all that is higher is fan."""
    clean = signal.sosfiltfilt(signal.butter(16, 5500, fs=RATE, output="sos"), speech(1, RATE))
    fan = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=len(clean)))
    fan *= 10 ** (SWELLS[swell](np.arange(len(fan)) / RATE) / 20)
    return clean + fan * clean.std() / fan.std() / 3


@pytest.mark.parametrize("swell", SWELLS)
def test_a_fan_falls_as_far_above_8_khz_as_below(swell):
    noisy = fan_under_speech(swell)
    output = enhance(noisy, RATE, "nmf-net")
    below, above = (
        10 * np.log10(power(noisy, *band).sum() / power(output, *band).sum()) for band in ((7000, 8000), (8000, 9500))
    )
    assert below > 15
    assert abs(above - below) < 4


@pytest.mark.parametrize("method", ["nmf-net", "mmse"])
def test_a_fan_is_not_left_as_speckle(method):
    noisy = fan_under_speech("steady")
    before, after = (
        power(each, 8000, 16000).reshape(16, 16, -1).sum(axis=1) for each in (noisy, enhance(noisy, RATE, method))
    )
    jumps = np.abs(np.diff(10 * np.log10(after / before), axis=0))  # between the gains of neighbouring bands
    assert np.quantile(jumps, 0.99) < 4
