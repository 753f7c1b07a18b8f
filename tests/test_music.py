"""Music that is kept, and noise that must not pass for it. The tunes are made; benchmarks/music.py has real ones."""

import numpy as np
import pytest
import soundfile as sf
import soxr

from denoise_cli import Enhancer, UsageError, enhance
from denoise_cli.stages.base import Findings, Signal
from denoise_cli.stages.music.stage import KeepMusic
from training.music import made

from .blocks import in_blocks
from .helpers import EXAMPLES, RATE, hiss, level, mixed, results, snr, speech, write


def sound(make, seconds, seed=0, decibels=0):
    """At the speech's level, unless that is changed."""
    samples = soxr.resample(make(np.random.default_rng(seed), seconds * made.RATE), made.RATE, RATE)
    return samples / samples.std() * speech(1).std() * 10 ** (decibels / 20)


def tune(seconds, seed=0, decibels=0):
    return sound(made.tune, seconds, seed, decibels)


def test_an_intro_is_kept_and_listed_and_the_speech_is_still_denoised():
    intro, noisy = tune(6), mixed(speech(1), 10)
    write("show.wav", np.r_[intro, noisy], subtype="FLOAT")
    write("talk.wav", noisy, subtype="FLOAT")
    found, output = results("show.wav", "talk.wav"), sf.read("show.enhanced.wav")[0]
    assert found["show.wav"]["music_spans"] == [[0, pytest.approx(6.3, abs=0.6)]]
    assert found["talk.wav"]["music_spans"] == []
    assert "music was kept at 0.0 to " in found["show.wav"]["notes"][0]
    assert snr(intro[: 5 * RATE], output[: 5 * RATE]) > 100
    assert snr(speech(1), output[len(intro) :]) > 14
    for figure, margin in ("estimated_snr", 1.5), ("speech_share", 0.4):
        assert found["show.wav"][figure] == pytest.approx(found["talk.wav"][figure], abs=margin)


def test_remove_and_the_other_methods_take_music_for_noise():
    intro = tune(5)
    assert level(enhance(intro, RATE, music="remove")) < level(intro) - 10
    assert np.array_equal(enhance(intro, RATE, "mmse"), enhance(intro, RATE, "mmse", music="remove"))
    assert np.array_equal(enhance(intro, RATE, "mmse", music="auto")[: 4 * RATE], intro[: 4 * RATE])


def test_a_short_jingle_is_kept_to_its_end():
    """Shorter clips are not judged at all."""
    jingle = tune(5)[: 4 * RATE]
    assert np.array_equal(enhance(jingle, RATE, "mmse", music="auto"), jingle)
    short = jingle[: 3 * RATE]
    assert np.array_equal(enhance(short, RATE, "mmse", music="auto"), enhance(short, RATE, "mmse"))


def test_a_sting_is_kept_from_its_first_note_whatever_the_blocks():
    before, sting = mixed(speech(1), 15), tune(5, seed=1)
    show = np.r_[before, sting, mixed(speech(2), 15)]
    output = enhance(show, RATE)
    assert snr(sting, output[len(before) :][: len(sting)]) > 15
    assert np.array_equal(in_blocks(Enhancer(RATE), show), output)
    assert Enhancer(RATE).latency == Enhancer(RATE, music="remove").latency


def test_music_that_runs_on_under_the_speech_does_not_swell_in_a_pause():
    cafe = tune(18, decibels=-10)
    output = enhance(cafe + np.pad(speech(1), (0, len(cafe) - len(speech(1)))), RATE)
    assert level(output[9 * RATE :]) < level(cafe) - 10


def test_keep_spares_a_bed_under_the_speech_but_not_steady_noise():
    voice = speech(1)
    parts = np.c_[voice, tune(8, decibels=-10)[: len(voice)], 0.1 * voice.std() * hiss(len(voice))]
    kept, auto = (np.linalg.lstsq(parts, enhance(parts.sum(axis=1), RATE, music=m))[0] for m in ("keep", "auto"))
    assert kept[0] > 0.95
    assert kept[1] > 0.8 > 0.3 > auto[1]
    assert kept[2] < 0.6  # the noise under the notes and the voice stays


def test_alarms_machines_and_keyboards_are_not_music():
    noises = [sound(make, 10, seed) for make in (made.alarm, made.machine) for seed in range(6)]
    for noise in *noises, sf.read(EXAMPLES / "fan-and-keys.flac")[0], 0.1 * hiss(10 * RATE), np.zeros(RATE):
        stage = KeepMusic(Signal(RATE, 1), False, 0, Findings())
        stage.hear(noise[:, None])
        assert not np.r_[stage.process(np.zeros((len(noise), 1)), noise[:, None]), stage.flush()].any()


def test_a_preview_lists_its_music_in_the_seconds_of_the_recording():
    write("in.wav", np.r_[np.zeros(9 * RATE), tune(8)])
    assert results("in.wav", "--preview", "11:14", "--music", "auto", "-m", "mmse")["in.wav"]["music_spans"] == [
        [11, 14]
    ]


@pytest.mark.parametrize("wrong", [{"music": "kept"}, {"music": True}, {"music": "auto", "live": True}], ids=str)
def test_a_wrong_request_is_refused(wrong):
    with pytest.raises(UsageError, match="music"):
        Enhancer(RATE, **wrong)
