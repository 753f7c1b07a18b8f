"""How well each method denoises the examples. The guarantees would still hold for a method that was half broken."""

from functools import cache

import numpy as np
import pytest
import soundfile as sf

from denoise_cli import enhance
from denoise_cli.evaluation.intelligibility import stoi_and_estoi
from denoise_cli.methods import METHODS, method_class

from .helpers import EXAMPLES, RATE, hiss, level, mixed, snr, speech
from .references import with_buzz

# The least SNR in dB, and STOI. They lie 0.2 dB and 0.004 under what was measured, or three times that for a network.
FLOORS = {
    ("studio", "tuned"): (12.3, 0.936),
    ("nmf-net", "tuned"): (10.2, 0.895),
    ("nmf-online", "tuned"): (7.4, 0.817),
    ("nmf-online", "paper"): (5.5, 0.807),
    ("mt-bcs", "tuned"): (6.5, 0.803),
    ("mt-bcs", "paper"): (4.8, 0.755),
    ("nmf-sparse", "tuned"): (6.7, 0.801),
    ("nmf-exemplar", "tuned"): (7.0, 0.799),
    ("nmf-semi", "tuned"): (6.8, 0.818),
    ("omlsa", "tuned"): (5.9, 0.768),
    ("mmse", "tuned"): (5.5, 0.757),
    ("specsub", "tuned"): (5.2, 0.759),
}
EVERY = [(name, preset) for name in METHODS for preset in method_class(name).presets]


@cache
def example():
    clean, noise = np.r_[speech(1), speech(2)], sf.read(EXAMPLES / "fan-and-keys.flac")[0]
    noise = np.resize(noise, len(clean))
    return clean, clean + noise * clean.std() / noise.std() * 10 ** (-5 / 20)


@pytest.fixture
def clean_up(exemplars):
    def run(noisy, method, **options):
        dictionaries = exemplars if method == "nmf-exemplar" else ()
        return enhance(noisy, RATE, method, dictionaries=dictionaries, dehum=False, **options)

    return run


@pytest.mark.parametrize(("method", "preset"), EVERY)
def test_the_score_on_the_examples(clean_up, method, preset):
    clean, noisy = example()
    output = clean_up(noisy, method, preset=preset)
    least_snr, least_stoi = FLOORS[method, preset]
    assert snr(clean, output) > least_snr
    assert stoi_and_estoi(clean, output, RATE)[0] > least_stoi


@pytest.mark.parametrize("method", METHODS)
def test_a_step_in_the_noise_level_is_followed(clean_up, method):
    """The noise rises by 10 dB at 2 s. From 5 s it is turned down nearly as far as before."""
    noisy = 0.01 * hiss(6 * RATE) * np.repeat([1, 1, 3.16, 3.16, 3.16, 3.16], RATE)
    output = clean_up(noisy, method)
    before, after = (level(noisy[part]) - level(output[part]) for part in (slice(RATE, 2 * RATE), slice(-RATE, None)))
    assert after > max(min(before, 25) - 3, 6)


@pytest.mark.parametrize("method", ["nmf-net", "nmf-online", "mt-bcs", "omlsa", "mmse", "specsub"])
def test_a_faint_lead_in_is_not_taken_for_the_noise_floor(clean_up, method):
    noisy = 0.01 * hiss(2 * RATE) * np.where(np.arange(2 * RATE) < RATE // 4, 0.01, 1)
    without = level(noisy[RATE:]) - level(clean_up(noisy[RATE // 4 :], method)[-RATE:])
    assert level(noisy[RATE:]) - level(clean_up(noisy, method)[RATE:]) > min(without, 25) / 3


def gain_over(changes, method, clean, noisy):
    with_it, without = (enhance(noisy, RATE, method, settings=each, dehum=False) for each in ({}, changes))
    return snr(clean, with_it) - snr(clean, without)


def test_adaptation_removes_a_buzzer():
    clean = np.r_[speech(1), speech(3)]
    assert gain_over({"learn_rate": 0}, "nmf-online", clean, with_buzz(clean)) > 1


def test_local_sparsity_removes_clicks():
    clean, rng = speech(1), np.random.default_rng(0)
    clicks = np.convolve(rng.random(len(clean)) < 5 / RATE, 0.8 ** np.arange(30), "same")
    noisy = mixed(clean, 25) + clicks * clean.std() / clicks.std() / 2
    assert gain_over({"local_sparsity": 0}, "nmf-online", clean, noisy) > 0.5


def test_the_last_minute_is_as_good_as_the_first():
    clean, noisy = example()
    output = enhance(np.tile(noisy, 30), RATE, "nmf-online", dehum=False).reshape(5, -1)
    assert snr(np.tile(clean, 6), output[-1]) > snr(np.tile(clean, 6), output[0]) - 0.3
