"""STOI (Taal, Hendriks, Heusdens and Jensen, 2011) and ESTOI (Jensen and Taal, 2016), from 0 to 1.

Signals go to 10 kHz, lose the frames 40 dB under the reference's loudest, and are compared as
third-octave envelopes over 384 ms.
"""

from collections.abc import Iterator
from functools import cache
from math import ceil, gcd

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from ..arrays import Array
from .signals import Signal, Unscorable, floats

_RATE, _FRAME, _HOP, _FFT, _SEGMENT = 10000, 256, 128, 512, 30
_WINDOW = np.hanning(_FRAME + 2)[1:-1]
_RANGE = 10 ** (40 / 20)
_CLIP = 1 + 10 ** (15 / 20)
_TINY = 1e-30


@cache
def _lowpass(up: int, down: int) -> Array:
    """The Kaiser design, with 60 dB of rejection, that the authors' code gets from Octave's resample."""
    cutoff = 1 / (2 * max(up, down))
    half = ceil((60 - 8) / (28.714 * cutoff / 10))
    taps: Array = signal.firwin(2 * half + 1, 2 * cutoff, window=("kaiser", 0.1102 * (60 - 8.7)))
    return taps


def _frames(samples: Signal, rate: int) -> Iterator[Array]:
    """Windowed frames at 10 kHz, some seconds' worth at a time."""
    up, down = _RATE // gcd(_RATE, rate), rate // gcd(_RATE, rate)
    size, waiting = 20 * rate, np.zeros(0)
    for at in range(0, len(samples), size):
        before = min(at, rate)  # a second on either side makes the pieces join exactly
        part = floats(samples[at - before : at + size + rate])
        part = signal.resample_poly(part, up, down, window=_lowpass(up, down)) if up != down else part
        waiting = np.concatenate((waiting, part[before * up // down :][: size * up // down]))
        if len(waiting) > _FRAME:
            frames = sliding_window_view(waiting[:-1], _FRAME)[::_HOP]
            waiting = waiting[len(frames) * _HOP :]
            yield frames * _WINDOW


def _envelopes(clean: Signal, test: Signal, rate: int) -> Iterator[Array]:
    """2 × frames × bands, of the two signals rebuilt without their silent frames."""
    loudest = max((np.linalg.norm(frames, axis=1).max() for frames in _frames(clean, rate)), default=0)
    edges = np.rint(150 * 2 ** ((np.arange(16) - 0.5) / 3) * _FFT / _RATE).astype(int)
    kept = np.zeros((2, 1, _FRAME))
    for pair in zip(_frames(clean, rate), _frames(test, rate), strict=True):
        sounding = np.linalg.norm(pair[0], axis=1) > loudest / _RANGE
        kept = np.concatenate((kept[:, -2:], np.stack(pair)[:, sounding]), axis=1)
        hops = kept[:, :-1, _HOP:] + kept[:, 1:, :_HOP]
        if hops.shape[1] > 1:
            power = np.abs(fft.rfft(np.concatenate((hops[:, :-1], hops[:, 1:]), axis=2) * _WINDOW, _FFT)) ** 2
            yield np.sqrt(np.add.reduceat(power, edges, axis=2)[:, :, :-1])


def _standardised(values: Array, axis: int) -> Array:
    centred = values - values.mean(axis, keepdims=True)
    scaled: Array = centred / (np.linalg.norm(centred, axis=axis, keepdims=True) + _TINY)
    return scaled


def stoi_and_estoi(clean: Signal, test: Signal, rate: int) -> tuple[float, float]:
    plain = extended = count = 0.0
    waiting = np.zeros((2, 0, 15))
    for envelopes in _envelopes(clean, test, rate):
        waiting = np.concatenate((waiting[:, 1 - _SEGMENT :], envelopes), axis=1)
        if waiting.shape[1] >= _SEGMENT:
            x, y = sliding_window_view(waiting, _SEGMENT, axis=1)  # segments × bands × frames
            level = np.linalg.norm(x, axis=2, keepdims=True) / (np.linalg.norm(y, axis=2, keepdims=True) + _TINY)
            rows = _standardised(x, 2)
            plain += np.vdot(rows, _standardised(np.minimum(y * level, x * _CLIP), 2)) / x.shape[1]
            extended += np.vdot(_standardised(rows, 1), _standardised(_standardised(y, 2), 1)) / _SEGMENT
            count += len(x)
    if not count:
        raise Unscorable("under 0.4 s of speech")
    return float(plain / count), float(extended / count)
