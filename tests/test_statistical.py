"""IMCRA and spectral subtraction against plain NumPy statements of their papers."""

import numpy as np
from scipy import ndimage, special

from denoise_cli.methods.base import Setup
from denoise_cli.methods.floor import seed_floor
from denoise_cli.methods.omlsa import Omlsa
from denoise_cli.methods.specsub import Specsub
from denoise_cli.spectral.stft import Analysis, Frames

from .helpers import RATE, hiss, speech
from .references import tracked_floors


def power_floor_and_gains(method):
    """Of speech in noise that rises by 8 dB after a second, so that the noise estimate has to move."""
    clean = speech(1)[: 5 * RATE]
    noise = hiss(len(clean)) * clean.std() * np.where(np.arange(len(clean)) < RATE, 0.1, 0.25)
    frames = Frames.of(Analysis(method.framing, RATE)(clean + noise))
    opening = Frames.of(frames.spectra[:50])
    floor = seed_floor(opening.power, method.settings)
    return frames.power.astype(float), floor.astype(float), method.begin(Setup(opening))(frames)


def omlsa_by_the_paper(power, floor, s):
    """Cohen, 2003, with the gain of Cohen and Berdugo, 2001."""

    def blurred(values):
        return ndimage.convolve1d(values, [0.25, 0.5, 0.25], mode="mirror")

    def least(history):
        """Over the present sub-window and the seven before it. The first floor stands for those before the start."""
        start = ((len(history) - 1) // int(s.subwindow_frames) - 7) * int(s.subwindow_frames)
        return s.minimum_bias * np.min(history[start:] if start >= 0 else [floor, *history], axis=0)

    rough, refined, noise, previous, gains = [], [], floor, np.maximum(power[0] / floor - 2, 0), []
    for frame in power:
        rough.append(s.smoothing * (rough or [floor])[-1] + (1 - s.smoothing) * blurred(frame))
        quiet = ((frame < 4.6 * least(rough)) & (rough[-1] < 1.67 * least(rough))).astype(float)
        last = (refined or [floor])[-1]
        heard = np.divide(blurred(quiet * frame), blurred(quiet), out=last.copy(), where=blurred(quiet) > 0)
        refined.append(s.smoothing * last + (1 - s.smoothing) * heard)
        q = np.clip((3 - frame / least(refined)) / 2, 0, 0.999) * (rough[-1] < 1.67 * least(refined))
        gamma = frame / (s.bias * noise)
        xi = np.maximum(s.alpha * previous + (1 - s.alpha) * np.maximum(gamma - 1, 0), s.prior_floor)
        v = gamma * xi / (1 + xi)
        p = 1 / (1 + q / (1 - q) * (1 + xi) * np.exp(-v))
        gain = np.minimum(xi / (1 + xi) * np.exp(special.exp1(v) / 2), 1)
        previous, kept = gain**2 * gamma, 1 - s.noise_rate + s.noise_rate * p
        noise = kept * noise + (1 - kept) * frame
        gains.append(gain**p * s.absent_gain ** (1 - p))
    return np.array(gains)


def test_omlsa_follows_the_paper():
    power, floor, gains = power_floor_and_gains(method := Omlsa())
    # Rounding may put a bin on the other side of a threshold.
    assert np.quantile(np.abs(gains - omlsa_by_the_paper(power, floor, method.settings)), 0.999) < 1e-3


def subtraction_by_the_paper(power, floor, s):
    """Kamath and Loizou, 2002, in eight bands of 1 kHz."""
    band = np.minimum(np.arange(257) // 32, 7)
    delta, smoothed, gains = np.array([1, 2.5, 2.5, 2.5, 2.5, 2.5, 1.5, 1.5]), power[0], []
    for frame, noise in zip(power, tracked_floors(power, floor, s), strict=True):
        smoothed = s.smoothing * smoothed + (1 - s.smoothing) * frame
        snr = 10 * np.log10(np.bincount(band, smoothed) / np.bincount(band, noise))
        alpha = np.interp(snr, [-5, 20], [4.75, 1])
        kept = np.maximum(smoothed - s.bias * (alpha * delta)[band] * noise, s.spectral_floor * smoothed)
        gains.append(np.sqrt(kept / smoothed))
    return np.array(gains)


def test_spectral_subtraction_follows_the_paper():
    power, floor, gains = power_floor_and_gains(method := Specsub())
    assert np.quantile(np.abs(gains - subtraction_by_the_paper(power, floor, method.settings)), 0.999) < 1e-3
