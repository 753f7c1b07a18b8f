import csv
import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from scipy import stats

from denoise_cli import DenoiseError
from denoise_cli.evaluation.pairing import Index

from .helpers import EXAMPLES, RATE, denoise, hiss, mixed, snr, speech, tree, write

SNR = ("--ref", "clean", "--metrics", "snr")


@pytest.fixture
def pairs():
    for number, decibels in (2, 4), (3, 6), (5, 11):
        write(f"clean/{number}.flac", speech(number))
        write(f"noisy/{number}.wav", mixed(speech(number), 0))
        write(f"out/{number}.enhanced.wav", mixed(speech(number), decibels))


def systems(*arguments, code=0):
    return json.loads(denoise("evaluate", *arguments, "--json", code=code).stdout)["systems"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("x.flac", "x.wav"),
        ("x.enhanced.wav", "x.wav"),
        ("x_babble_sn5.wav", "x.wav"),
        ("x_1_car_sn-2.5.enhanced.wav", "x_1.wav"),
        ("5dB/x.wav", "x.wav"),
        ("b/y.wav", "b/y.wav"),
        ("5dB/a/y_car.wav", "a/y.wav"),
        ("z.wav", "a/z.wav"),
        ("y.wav", "ambiguous"),
        ("twin.wav", "ambiguous"),
        ("b/z.wav", "no reference"),
        ("x1.wav", "no reference"),
    ],
)
def test_pairing(name, expected):
    for each in "x.wav", "x.enhanced.wav", "x_1.wav", "a/y.wav", "b/y.wav", "a/z.wav", "twin.wav", "twin.flac":
        write(f"ref/{each}", np.zeros(1))
    index = Index(Path("ref"), "reference")
    if expected.endswith(".wav"):
        assert index.partner(Path("out", name), Path(name)) == Path("ref", expected)
    else:
        with pytest.raises(DenoiseError, match=expected):
            index.partner(Path("out", name), Path(name))


def test_systems_side_by_side(pairs):
    out, noisy, loose = systems("out", "noisy", "out/2.enhanced.wav", "noisy/3.wav", *SNR, "--noisy", "noisy", "-j", 2)
    assert [each["mean"]["snr"] for each in (out, noisy, loose)] == pytest.approx([7, 0, 2], abs=0.01)
    assert out["change"]["snr"] == pytest.approx(7, abs=0.01)
    assert out["ci95"]["snr"] == pytest.approx(stats.t.interval(0.95, 2, 0, stats.sem([4, 6, 11]))[1], abs=0.01)
    assert "7.00 ± 8.96 (+7.00)" in denoise("evaluate", "out", *SNR, "--noisy", "noisy").stdout


def test_require(pairs):
    denoise("evaluate", "out", *SNR, "--require", "snr>=6.9", "--require", "stoi > .5")
    assert (
        "noisy: snr>=6.9 is not met"
        in denoise("evaluate", "out", "noisy", *SNR, "--require", "snr>=6.9", code=3).stderr
    )
    denoise("evaluate", "out", *SNR, "--require", "snr", code=2)
    assert "did you mean 'si_sdr'" in denoise("evaluate", "out", *SNR, "--require", "sisdr>1", code=2).stderr
    denoise("evaluate", "out", "--require", "snr>=-100", "--metrics", "clipping", code=3)
    Path("none").mkdir()
    denoise("evaluate", "none", *SNR, "--require", "snr>=-100", code=3)
    write("out/3.enhanced.wav", 0 * speech(3))
    (found,) = systems("out", *SNR, "--require", "snr>=-100", code=3)
    assert (found["missing"], found["files"][1]["snr"]) == ({"snr": 1}, None)
    assert found["files"][1]["missing"] == {"snr": "the recording is silent"}


def test_what_is_unpaired_is_named(pairs):
    Path("out/5.enhanced.wav").rename("out/stray.wav")
    done = denoise("evaluate", "out", *SNR, code=1)
    assert "out/stray.wav: no reference" in done.stderr
    assert "clean/5.flac: out has no recording" in done.stderr
    assert "1 missing" in done.stdout


def test_names_stay_text_in_every_report():
    name = "=1+1<img src=x onerror=alert(1)>[red]$_$"
    write(f"{name}/{name}.wav")
    done = denoise("evaluate", name, "--ref", write("clean.wav", speech(2)), "--csv", "a.csv", "--html", "a.html")
    assert name in done.stdout
    with open("a.csv", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["system"], float(row["snr"])) == (f"'{name}", pytest.approx(5, abs=0.01))
    page, tags, texts = HTMLParser(), [], []
    page.handle_starttag, page.handle_data = lambda tag, attributes: tags.append((tag, dict(attributes))), texts.append
    page.feed(Path("a.html").read_text())
    assert name in texts
    assert sorted(tag for tag, attributes in tags if "src" in attributes) == ["audio", "audio", "img", "img"]
    assert all(attributes["src"].startswith("data:") for _, attributes in tags if "src" in attributes)
    denoise("evaluate", name, "--csv", f"{name}/{name}.wav", "--overwrite", code=2)


def test_mixtures_have_their_snr_without_clipping_and_suit_evaluate():
    write("voices/a/loud.flac", speech(2) / np.abs(speech(2)).max() * 0.99)
    write("voices/wide.wav", np.c_[speech(3, 22050), speech(3, 22050)], 22050)
    write("short.wav", 0.1 * hiss(RATE))
    arguments = "mix", "voices", "--noise", "short.wav", "--noise", EXAMPLES / "fan-and-keys.flac", "--snr", "-5,12.5"
    denoise(*arguments, "-o", "set")
    (found,) = systems("set/noisy", "--ref", "set/clean", "--metrics", "snr,clipping")
    assert len(found["files"]) == 8
    for each in found["files"]:
        assert each["snr"] == pytest.approx(float(each["file"].split("_sn")[1][:-4]), abs=0.01)
        assert each["clipping"] == 0
    denoise(*arguments, "-o", "again")
    denoise(*arguments, "-o", "other", "--seed", 1)
    for name in tree("set/noisy"):
        assert Path("set/noisy", name).read_bytes() == Path("again/noisy", name).read_bytes()
        assert snr(sf.read(f"set/noisy/{name}")[0], sf.read(f"other/noisy/{name}")[0]) < 20
    assert "--overwrite" in denoise(*arguments, "-o", "set", code=1).stderr
    assert "silent" in denoise("mix", "voices", "--noise", write("0.wav", np.zeros(9)), "-o", "x", code=1).stderr
