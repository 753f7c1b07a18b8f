"""Hum removal and declipping, as stages alone and in the chain."""

import numpy as np
import pytest
import soundfile as sf

from denoise_cli import Enhancer, enhance
from denoise_cli.stages.base import Findings
from denoise_cli.stages.declip import Declip
from denoise_cli.stages.dehum import Dehum

from .blocks import alone, in_blocks
from .helpers import FAST, RATE, ffmpeg, level, mixed, needs, results, snr, speech, write

LOW, BUZZ, EVEN = (0.02, 0.015, 0.01), 0.014 / np.sqrt(np.arange(1, 34)), (0, 0.02, 0, 0.015)


def hum(length, rate=RATE, mains=60, drift=0, heights=LOW):
    time = np.arange(length) / rate
    phase = 2 * np.pi * np.cumsum(mains + drift * np.sin(2 * np.pi * time / 5)) / rate
    return sum(height * np.sin(k * phase + k * k) for k, height in enumerate(heights, 1))


def through(runner, samples):
    return np.concatenate(list(runner.run([samples[:, None]])))[:, 0]


def dehummed(samples, rate=RATE):
    return through(alone(Dehum, 1, Findings(), rate=rate), samples)


@pytest.mark.parametrize(("mains", "rate"), [(50, 8000), (60, 16000), (50, 44100), (60.1, 48000)])
@pytest.mark.parametrize(("heights", "drift"), [(LOW, 0), (LOW, 0.1), (BUZZ, 0), (BUZZ, 0.1), (EVEN, 0)])
def test_hum_goes_from_under_the_speech(mains, rate, drift, heights):
    clean = speech(1, rate)
    noisy = clean + hum(len(clean), rate, mains, drift, heights)
    assert snr(clean, noisy) < 11
    assert snr(clean, dehummed(noisy, rate)) > 25


def test_hum_goes_by_default_unless_that_is_refused():
    clean = speech(1)
    write("in.wav", clean + hum(len(clean)))
    found = results("in.wav", "-o", "out.wav", "--residual", "removed.wav")["in.wav"]
    assert found["notes"] == ["it has mains hum at 60 Hz"]
    assert snr(clean, sf.read("out.wav")[0]) > 25
    assert snr(hum(len(clean)), sf.read("removed.wav")[0]) > 15
    assert not results("in.wav", "--no-dehum", *FAST)["in.wav"]["notes"]


@pytest.mark.parametrize(("hertz", "heights"), [(30, BUZZ), (49, LOW), (150, (0.03,)), (400, LOW), (1000, (0.03,))])
def test_hum_goes_at_a_pitch_that_is_named(hertz, heights):
    clean, later = speech(1), slice(2 * RATE, None)
    noisy = clean + hum(len(clean), RATE, hertz + 0.1, 0.03, heights)
    assert snr(clean[later], through(alone(Dehum, 1, Findings(), hertz), noisy)[later]) > 25


def test_the_command_says_whether_it_found_the_named_hum():
    write("in.wav", speech(1) + hum(len(speech(1)), mains=49))
    assert results("in.wav", "--hum", 49, *FAST)["in.wav"]["notes"] == ["it has hum at 49 Hz"]
    assert "no hum was found at 73 Hz" in results("in.wav", "--hum", 73, "-o", "b.wav", *FAST)["in.wav"]["notes"][0]
    assert not results("in.wav", "--hum", 49, "--no-dehum", code=2)
    assert not results("in.wav", "--hum", 5, code=2)


def test_the_paper_preset_leaves_hum_to_the_method():
    noisy, paper = mixed(speech(2), 20) + hum(len(speech(2))), {"method": "nmf-online", "preset": "paper"}
    assert np.array_equal(enhance(noisy, RATE, **paper), enhance(noisy, RATE, dehum=False, **paper))


def voice(pitch, vibrato=0, syllables=0):
    time = np.arange(7 * RATE) / RATE
    phase = 2 * np.pi * np.cumsum(pitch * (1 + vibrato * np.sin(2 * np.pi * 5 * time))) / RATE
    swell = 1.2 + np.cos(2 * np.pi * syllables * time)
    return mixed(0.05 * swell * sum(np.sin(k * phase) / k for k in range(1, 20)), 30)


@pytest.mark.parametrize("pitch", [85, 100, 120, 150, 180, 200])
@pytest.mark.parametrize("manner", [{}, {"vibrato": 0.003}, {"syllables": 3}], ids=str)
def test_a_steady_voice_is_not_hum(pitch, manner):
    assert np.array_equal(dehummed(voice(pitch, **manner)), voice(pitch, **manner))


@pytest.mark.parametrize("number", range(1, 6))
def test_speech_without_hum_is_not_touched(number):
    for samples in speech(number), mixed(speech(number), 0):
        assert np.array_equal(dehummed(samples), samples)


def test_hum_may_start_jump_and_stop():
    clean = np.tile(speech(1), 5)[: 32 * RATE]
    added = np.r_[np.zeros(3 * RATE), hum(12 * RATE), -hum(9 * RATE), np.zeros(8 * RATE)]
    output = dehummed(clean + added)
    for start, end in (9, 15), (17, 24):
        assert snr(clean[start * RATE : end * RATE], output[start * RATE : end * RATE]) > 25
    assert np.array_equal(output[25 * RATE :], clean[25 * RATE :])


def test_a_long_opening_is_searched_throughout():
    clean, start = speech(1), 2 * RATE
    noisy = clean + np.r_[np.zeros(start), hum(len(clean) - start)]
    output = in_blocks(alone(Dehum, 5 * RATE, Findings()), noisy[:, None])[:, 0]
    assert np.array_equal(output[: RATE * 3 // 2], clean[: RATE * 3 // 2])
    assert snr(clean[4 * RATE :], output[4 * RATE :]) > 25


def eventful():
    """16-bit stereo with hum that starts late in one channel, and is cut by digital silence in both."""
    noisy = mixed(speech(1), 25) + hum(len(speech(1)))
    both = np.c_[noisy, noisy[::-1]]
    both[: RATE // 3, 1] = both[3 * RATE : 3 * RATE + 4000] = 0
    both[RATE + 159 : 2 * RATE : 160] = 0  # lone zeros, at the ends of short blocks
    return np.rint(both * 32768) / 32768


@pytest.mark.parametrize("options", [{}, {"live": True}, {"max_reduction": 9}], ids=str)
def test_with_hum_the_block_size_does_not_matter(options):
    whole = enhance(eventful(), RATE, "mmse", **options)
    assert not np.array_equal(whole, enhance(eventful(), RATE, "mmse", dehum=False, **options))
    for sizes in [160], [0, 1, 160, 333, 5000]:
        assert np.array_equal(in_blocks(Enhancer(RATE, 2, "mmse", **options), eventful(), sizes), whole)


def test_with_hum_silence_stays_silent_and_the_level_does_not_matter():
    noisy = eventful()[:, 0]
    output = dehummed(noisy)
    assert not output[3 * RATE : 3 * RATE + 4000].any()
    for scale in 1e-5, 30000:
        assert snr(output, dehummed(noisy * scale) / scale) > 70


@pytest.mark.parametrize("live", [False, True])
def test_hum_removal_adds_no_latency(live):
    noisy, behind = mixed(speech(2), 25) + hum(len(speech(2))), [0]
    stream = Enhancer(RATE, method="mmse", live=live)
    for at in range(0, 2 * RATE, 50):
        behind.append(behind[-1] + 50 - len(stream.process(noisy[at : at + 50])))
    assert stream.remarks
    assert max(behind) <= RATE
    assert max(behind[0 if live else RATE // 50 :]) <= Enhancer(RATE, method="mmse", dehum=False).latency * RATE


def test_the_maximum_reduction_bounds_hum_removal_and_method_together():
    noisy = mixed(hum(3 * RATE), 20)
    assert np.array_equal(enhance(noisy, RATE, "mmse", max_reduction=0), noisy)
    assert -6.01 < level(enhance(noisy, RATE, "mmse", max_reduction=6)) - level(noisy) < -5.5


def clipped(rate=RATE, share=0.03):
    """Speech, and the same cut off at 1."""
    clean = speech(2, rate) / np.quantile(np.abs(speech(2, rate)), 1 - share)
    return clean, clean.clip(-1, 1)


@needs("ffmpeg")
@pytest.mark.parametrize(("rate", "share"), [(16000, 0.01), (16000, 0.1), (48000, 0.1)])
def test_declipping_beats_adeclip_and_moves_clipped_samples_only_outwards(rate, share):
    clean, cut = clipped(rate, share)
    theirs = np.frombuffer(ffmpeg("-i", write("in.wav", cut, rate, "DOUBLE"), "-af", "adeclip", "-f", "f64le", "-"))
    ours = through(alone(Declip, rate=rate), cut)
    assert snr(clean, ours) > max(snr(clean, theirs) + 1, snr(clean, cut) + 5)
    assert np.array_equal(ours[np.abs(cut) < 0.97], cut[np.abs(cut) < 0.97])
    assert (np.abs(ours) >= np.abs(cut)).all()


@pytest.mark.parametrize("scale", [0.01, 0.4])
def test_clipping_on_one_side_is_found_after_the_level_has_changed(scale):
    clean = clipped()[0] * scale
    cut = np.maximum(clean, -scale)
    assert snr(clean, through(alone(Declip), cut)) > snr(clean, cut) + 5


@pytest.mark.parametrize("length", [0, 1, 512, 4096, None])
def test_declipping_leaves_unclipped_speech_alone(length):
    assert np.array_equal(through(alone(Declip), speech(3)[:length]), speech(3)[:length])


def test_declipping_does_not_depend_on_blocks_and_stays_bounded():
    time = np.arange(RATE) / RATE
    awkward = np.r_[clipped()[1], np.sign(np.sin(999 * time)), (3 * np.sin(500 * time)).clip(-1, 1), 1 + 0 * time]
    whole = through(alone(Declip), awkward)
    assert np.array_equal(in_blocks(alone(Declip), awkward[:, None])[:, 0], whole)
    assert np.abs(whole).max() < 6


def test_rebuilt_peaks_get_room_from_one_gain():
    clean, cut = clipped()
    found = results(write("in.wav", cut), "--declip", "--max-reduction", 0, *FAST)["in.wav"]
    output = sf.read("in.enhanced.wav")[0]
    assert not found["warnings"]
    assert "turned down" in found["notes"][0]
    assert "--declip" not in str(found["notes"])
    assert 0.98 < np.abs(output).max() < 0.99
    assert snr(clean, output * (clean @ clean) / (output @ clean)) > snr(clean, cut) + 5
