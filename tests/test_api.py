import numpy as np
import pytest
import soxr

from denoise_cli import DenoiseError, Enhancer, UsageError, enhance

from .helpers import RATE, hiss, mixed, snr, speech

AUDIO = np.zeros(RATE)


@pytest.mark.parametrize(
    ("audio", "options", "error", "message"),
    [
        (np.zeros((2, RATE)), {}, UsageError, "audio.T"),
        (np.zeros((1, 100)), {}, UsageError, "audio.T"),
        (np.zeros((9, 2, 2)), {}, UsageError, "shape"),
        (AUDIO.astype(np.int16), {}, UsageError, "floats"),
        (AUDIO + np.nan, {}, DenoiseError, "finite"),
        (AUDIO + 1e30, {}, DenoiseError, "within"),
        (AUDIO, {"rate": 4000}, DenoiseError, "4000 Hz"),
        (AUDIO, {"rate": 16000.5}, DenoiseError, "16000.5 Hz"),
        (AUDIO, {"method": "nmf_online"}, UsageError, "did you mean 'nmf-online'"),
        (AUDIO, {"method": "mmse", "settings": {"alfa": 1}}, UsageError, "did you mean 'alpha'"),
        (AUDIO, {"method": "mmse", "settings": {"alpha": 2}}, UsageError, "from 0 to 0.999"),
        (AUDIO, {"method": "nmf-online", "settings": {"iterations": 1.5}}, UsageError, "whole number"),
        (AUDIO, {"method": "mmse", "preset": "paper"}, UsageError, "no preset"),
        (AUDIO, {"method": "mmse", "noise": AUDIO}, UsageError, "noise sample"),
        (AUDIO, {"method": "nmf-exemplar"}, UsageError, "train-dict --exemplar"),
        (AUDIO, {"max_reduction": np.nan}, UsageError, "0 dB or more"),
        (AUDIO, {"noise": AUDIO}, DenoiseError, "silent"),
        (AUDIO, {"noise": hiss(100)}, DenoiseError, "shorter"),
    ],
)
def test_wrong_input_is_explained(audio, options, error, message):
    with pytest.raises(error, match=message):
        enhance(audio, **{"rate": RATE, **options})


def test_a_stream_checks_its_blocks_and_ends_once():
    stream = Enhancer(RATE, 2)
    with pytest.raises(UsageError, match=r"\(samples, 2\)"):
        stream.process(np.zeros((2, 160)))
    assert len(stream.process(np.ones((160, 2)))) + len(stream.flush()) == 160
    assert stream.flush().shape == (0, 2)
    with pytest.raises(UsageError, match="flushed"):
        stream.process(np.zeros((160, 2)))


def test_the_input_is_not_modified():
    noisy = mixed(speech(2)).astype(np.float32)
    kept = noisy.copy()
    enhance(noisy, RATE)
    assert np.array_equal(noisy, kept)


def beeps(length):
    """Too unsteady for a noise tracker, and harmonic like a voice."""
    time = np.arange(length) / RATE
    return sum(np.sin(2 * np.pi * 210 * k * time) / k for k in range(1, 9)) * np.sin(2 * np.pi * 1.3 * time) ** 4


@pytest.mark.parametrize("method", ["nmf-online", "nmf-sparse"])
@pytest.mark.parametrize("sample_rate", [8000, 16000, 44100])
def test_a_sample_at_any_rate_teaches_the_noise(method, sample_rate):
    clean = speech(1)
    noisy = clean + 0.07 * beeps(len(clean))
    sample = soxr.resample(beeps(3 * RATE), RATE, sample_rate)
    taught = enhance(noisy, RATE, method, noise=sample, noise_rate=sample_rate)
    assert snr(clean, taught) > snr(clean, enhance(noisy, RATE, method)) + 2


@pytest.mark.parametrize("method", ["nmf-net", "nmf-online"])
def test_a_sample_counts_at_any_level_and_for_its_own_channel(method):
    noisy, samples = mixed(speech(2)), np.c_[hiss(RATE, 5), beeps(RATE)]
    both = enhance(np.c_[noisy, noisy], RATE, method, noise=samples, link_channels=False)
    assert snr(both[:, 0], enhance(noisy, RATE, method, noise=1e-3 * samples[:, 0])) > 50
    assert snr(both[:, 0], both[:, 1]) < 40
