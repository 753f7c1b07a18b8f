"""Small conversations, in which every voice stays unless the user asks for the main one."""

import numpy as np
import pytest
import soundfile as sf
import soxr
from scipy import signal

from denoise_cli import UsageError, enhance

from .helpers import RATE, denoise, hiss, level, snr, speech, write

KEEPERS = [{}, {"live": True}, {"method": "nmf-net"}]


def in_room(voice, tail_db, seconds=0.9):
    """At its old level. The tail is so many dB over the direct sound, and falls by 60 dB in `seconds`."""
    tail = hiss(int(seconds * RATE), seed=5) * np.geomspace(1, 1e-3, int(seconds * RATE))
    tail[: RATE // 100] = 0
    wet = voice + 10 ** (tail_db / 20) * signal.fftconvolve(voice, tail / np.linalg.norm(tail))[: len(voice)]
    return wet * voice.std() / wet.std()


def guest(kind):
    voice = soxr.resample(speech(3), RATE, 0.75 * RATE)[: 3 * RATE]  # another pitch, for another person
    if kind == "telephone":
        return 0.2 * signal.sosfilt(signal.butter(4, (300, 3400), "band", fs=RATE, output="sos"), voice)
    if kind == "cry":
        return soxr.resample(speech(3), RATE, 0.4 * RATE)[:RATE]
    far = {"hall": in_room(voice, 8), "audience": 0.15 * in_room(voice, 5), "aside": 0.1 * voice[:RATE]}
    return far.get(kind, voice)


def between_sentences(turn):
    """A conversation in faint noise, and where the turn is in it."""
    talk = np.r_[speech(2), turn, speech(4)[: 2 * RATE]]
    return talk + 0.1 * turn.std() * hiss(len(talk)), slice(len(speech(2)), len(speech(2)) + len(turn))


@pytest.mark.parametrize("keywords", KEEPERS, ids=str)
@pytest.mark.parametrize("kind", ["hall", "audience", "telephone", "aside", "cry"])
def test_a_guest_between_the_hosts_sentences_is_kept(kind, keywords):
    noisy, span = between_sentences(turn := guest(kind))
    assert level(enhance(noisy, RATE, **keywords)[span]) > level(turn) - 2


@pytest.mark.parametrize("keywords", [*KEEPERS, {"method": "nmf-net", "live": True}], ids=str)
@pytest.mark.parametrize("hush_db", [85, 130])
@pytest.mark.parametrize("before", [0, RATE], ids=["at the start", "in the middle"])
def test_the_first_words_after_a_deep_hush_are_kept(before, hush_db, keywords):
    """As after a gate, or the dither of an edited pause."""
    words = speech(3)[RATE // 2 :][:RATE]
    talk = np.r_[speech(2)[:before], np.zeros(2 * RATE + 5 * before), words]
    output = enhance(talk + words.std() * 10 ** (-hush_db / 20) * hiss(len(talk)), RATE, **keywords)
    assert level(output[-RATE : -RATE // 2]) > level(words[: RATE // 2]) - 1


@pytest.mark.parametrize("live", [False, True])
def test_drying_keeps_a_guests_direct_sound(live):
    noisy, span = between_sentences(turn := guest("hall"))
    assert level(enhance(noisy, RATE, dereverb=True, live=live)[span]) > level(turn) - 8.6 - 3  # the direct share


@pytest.mark.parametrize("live", [False, True])
def test_the_main_voice_loses_the_talker_behind_it_and_nothing_else(live):
    main, gap = np.r_[speech(2), np.zeros(RATE), speech(4)], slice(len(speech(2)), len(speech(2)) + RATE)
    behind = np.resize(in_room(guest("near"), 0, seconds=0.5), len(main))
    both = main + behind * main.std() / behind.std() / 4
    nearest = enhance(both, RATE, voices="main", live=live)
    assert snr(main, nearest) > snr(main, both) + 2
    assert level(nearest[gap]) < level(both[gap]) - (6 if live else 15)
    assert level(enhance(both, RATE, live=live)[gap]) > level(both[gap]) - 5
    assert snr(main, enhance(main, RATE, voices="main", live=live)) > 25


def test_the_amount_leaves_part_of_the_room_and_none_of_the_noise():
    wet = in_room(np.r_[np.zeros(RATE), speech(2), np.zeros(RATE)], 3)
    write("wet.wav", wet + 0.03 * wet.std() * hiss(len(wet)), subtype="FLOAT")
    left = []
    for amount in 0, 0.5, 1:
        denoise("enhance", "wet.wav", "-o", f"{amount}.wav", "--dereverb-amount", amount, "--voices", "all")
        output = sf.read(f"{amount}.wav")[0]
        left.append(level(output[-RATE - RATE // 5 :]) - level(output))
        assert level(output[: RATE - 1000]) < level(wet) - 30 - 20  # 20 dB under the noise
    assert left[0] - 2 > left[1] > left[2] + 2


def test_wrong_requests_are_refused():
    assert "main" in denoise("enhance", write("a.wav"), "--voices", "mian", code=2).stderr
    for keywords in {"dereverb_amount": 1.5}, {"method": "nmf-net", "voices": "main"}:
        with pytest.raises(UsageError):
            enhance(speech(2), RATE, **keywords)
