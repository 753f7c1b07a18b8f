import io
import json
import pickle
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest

from denoise_cli import DenoiseError, enhance
from denoise_cli.dictionary.archive import SHIPPED
from denoise_cli.dictionary.corpus import draw
from denoise_cli.dictionary.file import load

from .helpers import EXAMPLES, RATE, denoise, hiss, level, mixed, results, snr, speech, write

SMALL = ("--atoms", 24, "--iterations", 3)


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("kind", ["nmf", "ksvd"])
def test_the_printed_command_works(kind, preset):
    write("my voice/a.wav", speech(2))
    write("noisy.wav")
    done = denoise("train-dict", f"--{kind}", "my voice", "--preset", preset, *SMALL, "--plot", "atoms.png")
    assert ("iteration 3 of 3: error" in done.stderr) == (kind == "ksvd")
    assert Path("atoms.png").read_bytes().startswith(b"\x89PNG")
    denoise(*shlex.split(done.stdout)[1:])
    assert f"kind        {kind}" in denoise("info", f"my voice.{kind}.npz").stdout


@pytest.mark.parametrize("kind", ["--nmf", "--ksvd", "--exemplar"])
def test_a_seed_repeats_and_nothing_is_overwritten(kind):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        denoise("train-dict", kind, EXAMPLES / "clean", *SMALL, "--seed", seed, "-o", name)
    assert Path("a").read_bytes() == Path("b").read_bytes()
    # K-SVD starts from a DCT, so its seed only draws the frames, and this corpus fits whole.
    assert np.array_equal(load("a").atoms, load("c").atoms) == (kind == "--ksvd")
    assert "--overwrite" in denoise("train-dict", kind, EXAMPLES / "clean", "-o", "a", code=1).stderr


def test_a_corpus_of_mixed_rates_and_levels_with_a_bad_file():
    for name, hertz, rate, size in ("a", 500, 8000, 0.9), ("b", 2000, 44100, 1e-4), ("c", 6000, 48000, 0.1):
        write(f"tones/{name}.wav", size * np.sin(2 * np.pi * hertz / rate * np.arange(rate)), rate, "FLOAT")
    Path("tones/bad.wav").write_text("not audio")
    assert "tones/bad.wav" in denoise("train-dict", "--nmf", "tones", "--atoms", 6, code=1).stderr
    found = load("tones.nmf.npz")
    peaks = found.grid.hertz[found.atoms.argmax(axis=1)]
    assert all(np.abs(peaks / hertz - 1).min() < 0.03 for hertz in (500, 2000, 6000))


def test_a_narrow_band_dictionary_does_not_remove_the_treble():
    write("phone.wav", speech(1, 8000), 8000)
    denoise("train-dict", "--nmf", "phone.wav")
    clean = speech(4)
    output = enhance(clean, RATE, "nmf-online", dictionaries=["phone.nmf.npz"])
    assert level(np.diff(output, 6)) > level(np.diff(clean, 6)) - 2


def test_silence_teaches_nothing():
    assert "too little sound" in denoise("train-dict", "--nmf", write("quiet.wav", np.zeros(RATE)), code=1).stderr


def test_frames_are_drawn_evenly():
    batches = np.split(np.arange(50_000, dtype=np.float32)[:, None], 100)
    drawn = draw(batches, 2000, np.random.default_rng(0))
    assert len(np.unique(drawn)) == 2000
    assert np.histogram(drawn, 5, (0, 50_000))[0].min() > 340


def test_mt_bcs_says_which_dictionary_it_picks():
    write("hiss.wav", 0.1 * hiss(2 * RATE))
    write("noisy.wav", mixed(speech(1)[RATE // 2 :], 15))
    for corpus in "hiss.wav", EXAMPLES / "clean":
        denoise("train-dict", "--ksvd", corpus, "--frame", 128, "--atoms", 64, "--iterations", 4)
    picked = results("noisy.wav", "-m", "mt-bcs", "--dict", "hiss.ksvd.npz", "--dict", "clean.ksvd.npz")
    assert picked["noisy.wav"]["notes"] == ["picked the dictionary clean.ksvd.npz"]


def test_a_dictionary_in_format_1_opens_whole():
    """Never regenerate this file: it stands for those that users have saved."""
    old = load(Path(__file__).parent / "format-1.nmf.npz")
    assert (old.kind, old.role, old.atoms.shape, old.provenance["seed"]) == ("nmf", "speech", (16, 128), 7)
    assert snr(speech(2), enhance(mixed(speech(2)), RATE, "nmf-online", dictionaries=[old])) > 7


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def altered(atoms=None, **changes):
    with np.load(SHIPPED / "noise.nmf.npz") as stored:
        header, own = json.loads(stored["header"].item()), stored["atoms"]
    content = io.BytesIO()
    np.savez(content, header=json.dumps(header | changes), atoms=own if atoms is None else atoms(own))
    return content.getvalue()


def bomb():
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("atoms.npy", bytes(257 << 20))
    return content.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (bytes, "not a denoise dictionary"),
        (lambda: altered()[:-100], "damaged"),
        (lambda: pickle.dumps(Trap()), "not a denoise dictionary"),
        (lambda: altered(lambda _: np.array([Trap()])), "not a denoise dictionary"),
        (lambda: altered(format="other"), "not a denoise dictionary"),
        (lambda: altered(version=2), "newer denoise"),
        (lambda: altered(grid={"bands": 3}), "damaged"),
        (lambda: altered(lambda atoms: atoms[:, :50]), "do not fit"),
        (lambda: altered(np.negative), "do not fit"),
        (lambda: altered(lambda atoms: atoms * np.float32("nan")), "not finite"),
        (bomb, "256 MiB"),
    ],
)
def test_a_bad_dictionary_is_refused_and_runs_nothing(make, message):
    Path("bad.npz").write_bytes(make())
    with pytest.raises(DenoiseError, match=f"bad.npz: .*{message}"):
        load("bad.npz")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("method", "name", "message"),
    [
        ("nmf-net", "speech-wide.ksvd", "train-dict --nmf"),
        ("mt-bcs", "speech.nmf", "train-dict --ksvd"),
        ("nmf-online", "nmf-net", "kind is network"),
        ("nmf-online", "speech-paper.nmf", "--preset paper"),
    ],
)
def test_the_wrong_kind_is_refused(method, name, message):
    done = denoise("enhance", write("a.wav"), "-m", method, "--dict", SHIPPED / f"{name}.npz", code=1)
    assert name in done.stderr
    assert message in done.stderr
