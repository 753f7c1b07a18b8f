import numpy as np
import pytest

from denoise_cli.survey import Amplitudes, Survey

from .helpers import RATE, hiss, mixed, speech


def surveyed(samples, block=RATE):
    samples = samples.reshape(len(samples), -1)
    survey = Survey(RATE, samples.shape[1])
    for at in range(0, len(samples), block):
        survey.add(samples[at : at + block])
    return survey


@pytest.mark.parametrize("share", [0.002, 0.02, 0.3])
@pytest.mark.parametrize("ceiling", [1, 0.5, 0.03])
def test_clipping_is_found_at_any_level(share, ceiling):
    samples = mixed(speech(1), 20)
    clipped = np.clip(samples / np.quantile(np.abs(samples), 1 - share), -1, 1) * ceiling
    stored = np.round(clipped * 32767) / 32768
    assert surveyed(stored).clipped_share() == pytest.approx(share, rel=0.1)
    assert surveyed(stored, 777).clipped_share() == surveyed(stored).clipped_share()
    assert surveyed(np.c_[0 * stored, stored]).clipped_share() == surveyed(stored).clipped_share()


def test_clipping_on_one_side_and_under_a_louder_click():
    samples = np.minimum(speech(1) / speech(1).max(), 0.4) / 2
    share = np.mean(samples == 0.2)
    samples[100] = 0.3
    (amplitudes := Amplitudes()).add(samples)
    assert 0.198 < amplitudes.ceiling() <= 0.2
    assert surveyed(samples).clipped_share() == pytest.approx(share, rel=0.1)


def test_unclipped_sound_has_none():
    tones = [
        level * np.sin(2 * np.pi * hz * np.arange(RATE) / RATE + 1) for hz in (50, 997, 4000) for level in (0.26, 0.9)
    ]
    voices = [gain * speech(number) / np.abs(speech(number)).max() for number in range(1, 6) for gain in (1, 8)]
    for samples in *tones, *voices, 0.1 * hiss(RATE), np.zeros(RATE), np.zeros(1):
        assert surveyed(samples).clipped_share() == 0


@pytest.mark.parametrize("block", [100, 10 * RATE])
def test_dead_channels(block):
    voice = speech(1)
    floor = hiss(len(voice)) * voice.std() / 30
    clicking = np.where(np.arange(len(voice)) == 5000, 0.003, floor / 100)
    channels = voice, 0 * voice, floor, floor + 0.2, clicking, voice[::-1] / 30
    assert surveyed(np.stack(channels, axis=1), block).dead_channels() == [1, 2, 3, 4]
    assert surveyed(np.c_[voice, 0 * voice][RATE : RATE + 50], block).dead_channels() == [1]
    assert surveyed(np.zeros((RATE, 2)), block).dead_channels() == []
