import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

from .helpers import EXAMPLES, RATE, denoise, hiss, write


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def exemplars(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exemplars")
    noise = write(folder / "noise.wav", 0.05 * hiss(4 * RATE, seed=9))
    denoise(
        "train-dict", "--exemplar", *(EXAMPLES / f"clean/austen{n}.flac" for n in (3, 4)), "--atoms", 160, cwd=folder
    )
    denoise("train-dict", "--exemplar", noise, "--role", "noise", "--atoms", 32, cwd=folder)
    return sorted(folder.glob("*.npz"))
