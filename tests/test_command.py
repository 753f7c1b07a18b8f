"""The command as installed: help, mistakes, and the wheel."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from denoise_cli import __version__
from denoise_cli.dictionary.archive import SHIPPED
from denoise_cli.methods import METHODS

from .helpers import ROOT, denoise, write


@pytest.mark.parametrize("command", ["", "enhance", "train-dict", "evaluate", "mix", "info"])
def test_help_has_examples_and_loads_nothing_heavy(command):
    done = denoise(*command.split(), "--help", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert f"denoise {command}" in done.stdout.split("Examples:")[1]
    assert "numpy" not in done.stderr


def test_the_help_groups_the_flags_and_the_manual_has_them_all():
    shown, manual = denoise("enhance", "--help").stdout, (ROOT / "docs/commands.md").read_text("utf-8")
    assert "--loudness" in shown.split("Finishing:")[1].split("\n\n")[0]
    flags = r"(?<![\w-])--[a-z][a-z-]+"
    assert set(re.findall(flags, shown)) <= set(re.findall(flags, manual))


def test_version_and_info():
    assert denoise("--version").stdout == f"denoise {__version__}\n"
    listed = denoise("info").stdout
    assert [line.split()[0] for line in listed.splitlines()[: len(METHODS)]] == list(METHODS)
    assert len(listed.splitlines()) < 24  # one screen
    assert "alpha=" in denoise("info", "nmf-online").stdout
    assert "did you mean 'studio'" in denoise("info", "studoi", code=2).stderr
    assert "{" not in denoise("info", SHIPPED / "studio.npz").stdout


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("enhanse a.wav", "enhance"),
        ("enhance a.wav --overwrit", "--overwrite"),
        ("enhance a.wav -m omlsaa", "did you mean 'omlsa'"),
        ("enhance a.wav -m mmse --set alpah=1", "did you mean 'alpha'"),
        ("enhance a.wav --set strength", "KEY=VALUE"),
        ("enhance a.wav --format flak", "did you mean 'flac'"),
        ("enhance a.wav -o b.wma", "unknown output format"),
        ("enhance a.wav -o b.wav --format flac", "does not agree"),
        ("enhance a.wav --subtype pcm24", "did you mean 'pcm_24'"),
        ("enhance a.wav --noise-range 3:1", "START:END"),
        ("enhance a.wav --keep 1:00:30", "--keep takes START:END, as in"),
        ("enhance a.wav --mono --channel 2", "exclude each other"),
        ("enhance a.wav --loudness 16", "from -60 to -5"),
        ("enhance a.wav --rate 16", "from 8000"),
        ("enhance a.wav -m mmse --strength 2", "no strength"),
        ("enhance a.wav --plot a.txt", ".png"),
        ("train-dict a.wav", "choose one"),
        ("mix a.wav --noise a.wav --snr loud -o x", "decibels"),
    ],
)
def test_a_mistake_gets_a_hint(arguments, hint):
    write("a.wav")
    assert hint in denoise(*arguments.split(), code=2).stderr
    assert os.listdir() == ["a.wav"]


def test_shell_completion():
    typed = {"_DENOISE_COMPLETE": "complete_bash", "COMP_WORDS": "denoise enhance -m nmf-o", "COMP_CWORD": "3"}
    assert denoise(env=os.environ | typed).stdout.split() == ["nmf-online"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs setpriv and /proc")
def test_the_wheel_runs_read_only_as_an_ordinary_user_without_a_home():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
        with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
            wheel.extractall(folder / "site")
        subprocess.run(["chmod", "-R", "a=rX", folder / "site"], check=True)
        shutil.copy(ROOT / "examples/noisy.wav", folder)
        folder.chmod(0o777)
        # Root gives up its rights in the interpreter, keeping only the one to read: Python may be in root's home.
        drop = [
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "--inh-caps=+dac_read_search",
            "--ambient-caps=+dac_read_search",
        ]
        command = [
            *drop * (os.getuid() == 0),
            sys.executable,
            "-m",
            "denoise_cli",
            "enhance",
            "noisy.wav",
            "--overwrite",
            "-m",
            "nmf-online",
        ]
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(folder / "site"), "HOME": "/proc/none", "TMPDIR": name}
        first, second = (
            subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True) for _ in range(2)
        )
        assert b"compiling" in first.stderr
        assert b"compiling" not in second.stderr
        assert (folder / "noisy.enhanced.wav").stat().st_size == (folder / "noisy.wav").stat().st_size
