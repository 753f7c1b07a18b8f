"""What the benchmarks share: their arguments, the two kinds of denoiser, scores and tables."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

DENOISE = Path(sys.executable).with_name("denoise")
PEERS = ("noisereduce", "logmmse", "webrtc", "sox", "afftdn", "rnnoise", "deepfilternet3")
Command = list[Any]


@dataclass(frozen=True)
class Bench:
    """Scores that are already in `work` are reused, so an interrupted run resumes. Timings never are."""

    data: Path
    work: Path
    peer_python: Path
    only: list[str]

    def wanted(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.only or name in self.only]

    def command(self, system: str, source: Path, target: Path) -> Command:
        """A system is a peer, or a method with any flags after it."""
        if system in PEERS:
            return [self.peer_python, Path(__file__).with_name("peers.py"), system, source, target]
        dictionaries = self._exemplars() if system.startswith("nmf-exemplar") else []
        return [DENOISE, "enhance", source, "-o", target, "-q", "--overwrite", "-m", *system.split(), *dictionaries]

    def _exemplars(self) -> Command:
        flags: Command = []
        for role in "speech", "noise":
            if not (path := self.work / f"{role}.exemplar.npz").exists():
                denoise("train-dict", "--exemplar", "--role", role, self.data / "train" / role, "-o", path)
            flags += ["--dict", path]
        return flags

    def output(self, system: str, source: Path) -> Path:
        """The folder `source`, denoised."""
        if system == "noisy":
            return source
        name = "_".join(Path(word).name for word in system.split())
        target = self.work / "out" / f"{source.parent.name}-{source.name}" / name
        if not target.exists():
            run(self.command(system, source, partial := target.with_name("partial")))
            partial.rename(target)
        return target

    def scores(
        self, test: Path, clean: Path | None, metrics: str, noisy: Path | None = None, every: int = 1
    ) -> dict[str, dict[str, float]]:
        """Each file's scores, by its stem."""
        stored = self.work / "scores" / f"{test.parent.name}-{test.name}-{metrics}.json"
        if not stored.exists():
            others = [word for pair in (("--ref", clean), ("--noisy", noisy)) if pair[1] for word in pair]
            found = denoise("evaluate", *sorted(test.iterdir())[::every], *others, "--metrics", metrics, "--json")
            stored.parent.mkdir(exist_ok=True)
            stored.write_text(found)
        return {Path(each["file"]).stem: each for each in json.loads(stored.read_text())["systems"][0]["files"]}


def arguments(description: str | None) -> Bench:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder with train/ and test/")
    parser.add_argument("work", type=Path)
    parser.add_argument("--peers", type=Path, default=".venv-peers/bin/python", help="the Python that has the peers")
    parser.add_argument("--only", action="append", default=[], help="a system or a part to run; repeat it for more")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    return Bench(given.data.absolute(), given.work.absolute(), given.peers.absolute(), given.only)


def run(command: Command) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout


def denoise(*words: Any) -> str:
    return run([DENOISE, *words])


def joined(folder: Path) -> np.ndarray:
    return np.concatenate([soundfile.read(path, dtype="float32")[0] for path in sorted(folder.iterdir())])


def fastest(work: Mapping[Any, Callable[[], object]], rounds: int = 3) -> dict[Any, float]:
    """Each call's least seconds. Rounds interleave, so that a slow spell hits all alike.

    A call that returns a float has timed itself.
    """
    best = dict.fromkeys(work, np.inf)
    for name, call in list(work.items()) * rounds:
        began, own = time.perf_counter(), call()
        best[name] = min(best[name], own if isinstance(own, float) else time.perf_counter() - began)
    return best


def mean(scores: dict[str, dict[str, float]], metric: str, ending: str = "", containing: str = "") -> float:
    """A missing score raises: a mean without it would flatter."""
    chosen = [each[metric] for name, each in scores.items() if name.endswith(ending) and containing in name]
    return sum(chosen) / len(chosen)


def table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for part in [header, ["---"] * len(header)], rows:
        for row in part:
            print("| " + " | ".join(map(str, row)) + " |", flush=True)
