"""Random scenes: speech and noise, varied as widely as real recordings are.

A source is shaped in one long FFT, where a change of speed is an ideal resampling, and a room or an
equaliser is a product.
"""

import io
from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile
from numpy.random import Generator
from scipy import fft

from denoise_cli.arrays import Array

from .corpus import RATE, Corpus

UNIT = 1 << 16  # scenes are multiples of this many samples: 256 frames, about 4 s
_CURVE_HERTZ = np.geomspace(8, RATE / 2, 400)
_OCTAVES = np.log2(_CURVE_HERTZ / 1000)


@dataclass(frozen=True)
class Scene:
    clean: Array
    noisy: Array
    narrow: bool  # to be treated as an 8 kHz file
    sample: Array | None  # more of the same noise
    speaker: str | None  # set when the speaker's own dictionary is to be used


@cache
def _curve_index(bins: int) -> Array:
    return np.searchsorted(_CURVE_HERTZ, np.linspace(0, RATE / 2, bins)).clip(max=len(_CURVE_HERTZ) - 1)


def _filtered(spectrum: Array, decibels: Array) -> Array:
    return spectrum * (10 ** (decibels / 20)).astype(np.float32)[_curve_index(len(spectrum))]


def _equaliser(rng: Generator, depth: float, tilt: float) -> Array:
    knots = np.linspace(_OCTAVES[0], _OCTAVES[-1], rng.integers(6, 20))
    return np.interp(_OCTAVES, knots, rng.normal(0, depth, len(knots))) + tilt * _OCTAVES.clip(min=-3.5)


def _high_pass(hertz: float, order: float) -> Array:
    return -10 * np.log10(1 + (hertz / _CURVE_HERTZ) ** (2 * order))


def _low_pass(hertz: float, order: float) -> Array:
    return -10 * np.log10(1 + (_CURVE_HERTZ / hertz) ** (2 * order))


def _energy(spectrum: Array) -> float:
    return float(np.vdot(spectrum, spectrum).real) + 1e-20


def _at(spectrum: Array, decibels: float) -> Array:
    return spectrum * np.float32(10 ** (decibels / 20) / np.sqrt(_energy(spectrum)))


def _excerpt(recording: Array, length: int, rng: Generator) -> Array:
    start = rng.integers(len(recording))
    if start + length <= len(recording):
        return recording[start : start + length]
    return np.resize(np.roll(recording, -start), length)


def _sped(length: int, speed: float) -> int:
    return int(fft.next_fast_len(int(length * speed), real=True))


def _spectrum(samples: Array, length: int) -> Array:
    """Resampled to `length`. The top is mirrored, not left empty, or an empty top would mean noise."""
    spectrum = fft.rfft(samples.astype(np.float32, copy=False))[: int(0.47 * len(samples))]
    bins = length // 2 + 1
    return np.pad(spectrum, (0, max(bins - len(spectrum), 0)), mode="reflect")[:bins]


def _pick(recordings: dict[str, Array], rng: Generator) -> Array:
    return list(recordings.values())[rng.integers(len(recordings))]


def _room(corpus: Corpus, length: int, rng: Generator, wet: float) -> Array:
    response = _pick(corpus.rooms, rng)
    response = response[np.argmax(np.abs(response)) :].astype(np.float32)
    response[40:] *= wet * np.exp(-np.arange(len(response) - 40) / RATE * rng.uniform(0, 15))
    spectrum: Array = fft.rfft(response, length)
    return spectrum


def _with_pauses(speech: Array, rng: Generator) -> Array:
    """Silence put in at quiet moments: before the speech, after it, or inside."""
    block = RATE // 20
    levels = np.square(speech[: len(speech) // block * block].reshape(-1, block)).sum(axis=1)
    quiet = np.argsort(levels)[: len(levels) // 8] * block + block // 2
    speech, pause = speech.copy(), int(min(rng.exponential(0.7) + 0.2, 0.5 * len(speech) / RATE) * RATE)
    if rng.random() < 0.6:
        speech = np.concatenate((np.zeros(pause, np.float32), np.roll(speech, -rng.choice(quiet))[:-pause]))
    else:
        at = rng.choice(quiet)
        speech[at:] = np.concatenate((np.zeros(pause, np.float32), speech[at:]))[: len(speech) - at]
    return speech


def _speech(corpus: Corpus, length: int, rng: Generator, speaker: str | None, studio: bool) -> Array:
    if speaker:  # the first half of the recording trained the dictionary
        recording = corpus.speech[speaker]
        speech = _excerpt(recording[len(recording) // 2 :], length, rng)
    else:
        speech = _excerpt(_pick(corpus.speech, rng), _sped(length, np.exp(rng.normal(0, 0.08))), rng)
        if rng.random() < 0.15:  # a second voice takes over, at its own level
            other = _excerpt(_pick(corpus.speech, rng), len(speech), rng)
            other = other * np.float32(speech.std() / (other.std() + 1e-9) * 10 ** (rng.normal(0, 4) / 20))
            share = np.clip((np.arange(len(speech), dtype=np.float32) - rng.integers(len(speech))) / 800, 0, 1)
            speech = speech + share * (other - speech)
    if rng.random() < 0.6:
        speech = _with_pauses(speech, rng)
    shape = _equaliser(rng, 1 if speaker else rng.uniform(0, 4), 0 if speaker else rng.normal(-0.3, 1.3))
    spectrum = _at(_filtered(_spectrum(speech, length), shape + _high_pass(rng.uniform(35, 70), 3)), 0)
    if rng.random() < 0.15:
        spectrum = _at(spectrum * _room(corpus, length, rng, rng.uniform(0.1, 1)), 0)
    # No real recording is silent between words, and a faint floor is not worth removing.
    hiss = _white(length, rng)
    spectrum += _at(_filtered(hiss, _equaliser(rng, 3, rng.uniform(-5, -1))), rng.uniform(-60, -40))
    # Rumble, most of it too low to hear. Much of it stays only in a recording that is otherwise clean.
    if rng.random() < 0.45:
        hertz = np.exp(rng.uniform(np.log(6), np.log(80)))
        level = rng.uniform(-34, -15) - 2 * np.log2(hertz / 6) if studio else rng.uniform(-40, -22)
        spectrum += _at(_filtered(hiss, _low_pass(hertz, 1.5)), level)
    return spectrum


def _white(length: int, rng: Generator) -> Array:
    return (rng.random(length + 2, np.float32) - np.float32(0.5)).view(np.complex64)


def _wander(length: int, rng: Generator, per_second: float) -> Array:
    """A smooth random curve of unit variance."""
    knots = rng.normal(size=int(length / RATE * per_second) + 2)
    coarse = np.interp(np.linspace(0, len(knots) - 1, length // 32 + 1), np.arange(len(knots)), knots)
    return np.repeat(coarse.astype(np.float32), 32)[:length]


def _recorded(corpus: Corpus, length: int, rng: Generator) -> Array:
    recordings = list(corpus.noise.values())
    weights = np.sqrt([len(recording) for recording in recordings])
    recording = recordings[rng.choice(len(recordings), p=weights / weights.sum())]
    samples = _excerpt(recording, _sped(length, np.exp(rng.normal(0, 0.25)).clip(0.55, 1.7)), rng)
    return _spectrum(samples[::-1] if rng.random() < 0.1 else samples, length)


def _babble(corpus: Corpus, length: int, rng: Generator) -> Array:
    voices = [_excerpt(_pick(corpus.speech, rng), length, rng) for _ in range(rng.integers(4, 14))]
    crowd = sum(voice * np.float32(rng.uniform(0.5, 1) / (voice[::16].std() + 1e-6)) for voice in voices)
    spectrum = _spectrum(np.asarray(crowd), length)
    return spectrum * _room(corpus, length, rng, rng.uniform(1, 4)) if rng.random() < 0.75 else spectrum


def _steady(corpus: Corpus, length: int, rng: Generator) -> Array:
    samples = rng.random(length, np.float32) - np.float32(0.5)
    if rng.random() < 0.5:
        samples *= np.exp(rng.uniform(0, 0.7) * _wander(length, rng, np.exp(rng.uniform(-1, 2.5))))
    return _filtered(_spectrum(samples, length), _equaliser(rng, 3, rng.uniform(-6, 0)))


def _tones(corpus: Corpus, length: int, rng: Generator) -> Array:
    """Mains hum, engines, whines, beeps and notes: a random waveform at a steady, drifting or stepped pitch."""
    pitch = rng.choice([50, 60, np.exp(rng.uniform(3.2, 5.5)), np.exp(rng.uniform(5.5, 8.2))], p=[0.1, 0.1, 0.4, 0.4])
    harmonics = np.arange(1, max(int(5000 / pitch), 1) + 1)
    strengths = rng.lognormal(0, 1.2, len(harmonics)) * harmonics ** -rng.uniform(0.3, 2)
    cycle = fft.irfft(np.r_[0, strengths * np.exp(2j * np.pi * rng.random(len(harmonics)))], 1 << 14)
    ratio = np.exp(rng.choice([0, 0.003, 0.04]) * _wander(length, rng, rng.uniform(0.3, 3)))
    envelope = np.ones(1)
    if rng.random() < 0.4:
        note = int(RATE * rng.uniform(0.1, 1))
        notes = length // note + 1
        ratio = ratio * np.repeat(2 ** (rng.integers(-7, 6, notes) / 12 * rng.integers(2)), note)[:length]
        decay = np.exp(-np.arange(note) / note * rng.uniform(0, 6))
        envelope = np.outer(rng.random(notes) < 0.7, decay).ravel()[:length]
    phase = (np.cumsum(ratio, dtype=np.float64) * (pitch / RATE * len(cycle))).astype(np.int64)
    return _spectrum(cycle[phase & (len(cycle) - 1)] * envelope, length)


def _clicks(corpus: Corpus, length: int, rng: Generator) -> Array:
    """Knocks and clinks: sparse impulses through a few decaying resonances."""
    impulses = np.zeros(length, np.float32)
    count = int(length / RATE * np.exp(rng.uniform(-0.5, 2.5))) + 1
    impulses[rng.integers(length, size=count)] = rng.lognormal(0, 0.7, count)
    time = np.arange(RATE // 4, dtype=np.float32) / RATE
    response = rng.normal(size=len(time)) * np.exp(-time * np.exp(rng.uniform(3, 7)))
    for hertz in np.exp(rng.uniform(4.5, 8.9, rng.integers(5))):
        response += rng.uniform(0, 1) * np.sin(2 * np.pi * hertz * time) * np.exp(-time * np.exp(rng.uniform(2.5, 5)))
    spectrum: Array = fft.rfft(impulses) * fft.rfft(response.astype(np.float32), length)
    return spectrum


_SOURCES = {_recorded: 0.66, _babble: 0.14, _steady: 0.1, _tones: 0.05, _clicks: 0.05}


def _noise(corpus: Corpus, length: int, rng: Generator) -> Array:
    spectrum = np.zeros(length // 2 + 1, np.complex64)
    for layer in range(rng.choice([1, 2, 3], p=[0.45, 0.4, 0.15])):
        source = list(_SOURCES)[rng.choice(len(_SOURCES), p=list(_SOURCES.values()))]
        shaped = _filtered(source(corpus, length, rng), _equaliser(rng, rng.uniform(0, 5), rng.normal(-1, 2)))
        if source is not _babble and rng.random() < 0.2:
            shaped *= _room(corpus, length, rng, rng.uniform(0.5, 3))
        spectrum += _at(shaped, rng.uniform(-18, 0) if layer else 0)
    spectrum = _at(spectrum, 0)
    if rng.random() < 0.42:  # traffic, wind and ventilation, mostly below the voice
        rumble = _filtered(_steady(corpus, length, rng), _low_pass(np.exp(rng.uniform(1.5, 4.6)), rng.uniform(1, 2.5)))
        spectrum = _at(spectrum + _at(rumble, rng.uniform(-8, 16)), 0)
    return spectrum


def _channel(rng: Generator) -> tuple[Array, bool]:
    """The response of the recording chain, and whether its rate is 8 kHz."""
    draw, flat = rng.random(), np.zeros(len(_OCTAVES))
    telephone = _high_pass(rng.uniform(120, 350), rng.uniform(2, 5)) + _low_pass(rng.uniform(3300, 3900), 20)
    if draw < 0.12:
        return (telephone if rng.random() < 0.6 else flat), True
    if draw < 0.15:
        return telephone, False
    if draw < 0.2:
        return _low_pass(rng.uniform(3600, 7000), 40), False
    return (_low_pass(rng.uniform(7200, 7900), 80) if draw < 0.55 else flat), False


def _through_codec(samples: Array, rng: Generator) -> Array:
    container, subtype = [("MP3", "MPEG_LAYER_III"), ("OGG", "VORBIS"), ("WAV", "ULAW"), ("WAV", "IMA_ADPCM")][
        rng.integers(4)
    ]
    level = rng.uniform(0.4, 0.9) if container != "WAV" else None
    encoded = io.BytesIO()
    soundfile.write(encoded, samples, RATE, subtype, format=container, compression_level=level)
    encoded.seek(0)
    return np.resize(soundfile.read(encoded, dtype="float32")[0], len(samples))


def _snr(rng: Generator) -> float:
    draw = rng.random()
    return 200.0 if draw < 0.06 else rng.uniform(22, 45) if draw < 0.11 else rng.uniform(-3, 22)


def scene(corpus: Corpus, units: int, rng: Generator, snr: float | None = None, teach: bool = False) -> Scene:
    """A scene at a random SNR, unless one is given. With `teach`, some come with a sample or a speaker."""
    length = units * UNIT
    extra = UNIT if teach and rng.random() < 0.33 else 0
    speaker = str(rng.choice(list(corpus.speech))) if teach and rng.random() < 0.06 else None
    response, narrow = _channel(rng)
    snr = _snr(rng) if snr is None else snr
    clean = fft.irfft(_filtered(_speech(corpus, length, rng, speaker, studio=snr > 35), response))
    noise = fft.irfft(_filtered(_noise(corpus, length + extra, rng), response))
    noise *= np.float32(clean.std() / (noise.std() + 1e-20) * 10 ** (-snr / 20))
    noisy = clean + noise[extra:]
    scale = np.float32(10 ** (rng.uniform(-25, -1) / 20) / np.abs(noisy).max())
    clean, noisy = clean * scale, noisy * scale
    if rng.random() < 0.03:
        noisy = _through_codec(noisy, rng)
    elif rng.random() < 0.8:
        noisy = np.rint(noisy * 32768) / np.float32(32768)
    sample = noise[int(rng.uniform(0, 0.6) * extra) * rng.integers(2) : extra] if extra else None
    return Scene(clean, noisy, narrow, sample, speaker)
