"""Scoring whole systems, and holding their means to requirements."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.special import stdtrit

from ..audio.walk import recordings
from ..errors import DenoiseError, UsageError
from .pairing import Index
from .scoring import Score, Trio, score, unscored

_WORTH_PROCESSES = 8 << 20  # bytes of input; processes take a second to start, and PESQ holds the GIL
_NOT_FOR_NOISY = ("seg", "sar")  # a mixture has no gain and no artefacts
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Summary(NamedTuple):
    mean: float | None
    interval: float | None  # half the width of the mean's 95% confidence interval
    change: float | None  # the mean over files of the score less the noisy recording's
    missing: int


@dataclass
class System:
    name: str
    scores: list[Score] = field(default_factory=list)
    before: dict[Trio, Score] = field(default_factory=dict)  # the score of each one's noisy recording
    unused_references: list[Path] = field(default_factory=list)

    def values(self, metric: str) -> list[float]:
        return [each.values[metric] for each in self.scores if metric in each.values]

    def summary(self, metric: str) -> Summary:
        values = self.values(metric)
        pairs = [(each.values, self.before[each.trio].values) for each in self.scores if each.trio in self.before]
        changes = [after[metric] - before[metric] for after, before in pairs if metric in after and metric in before]
        spread = np.std(values, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else None
        return Summary(
            mean=float(np.mean(values)) if values else None,
            interval=None if spread is None else float(stdtrit(len(values) - 1, 0.975) * spread),
            change=float(np.mean(changes)) if changes else None,
            missing=len(self.scores) - len(values),
        )


def pair_up(tests: Sequence[Path], reference: Path | None, noisy: Path | None, names: Sequence[str]) -> list[System]:
    """A system for each folder, and one for all loose files, with empty scores. An unpaired file has its error."""
    references, mixtures = reference and Index(reference, "reference"), noisy and Index(noisy, "noisy recording")
    groups = [
        (str(path), [(each, each.relative_to(path)) for each in recordings(path)]) for path in tests if path.is_dir()
    ]
    if loose := [path for path in tests if not path.is_dir()]:
        groups.append((str(loose[0]) if len(loose) == 1 else "files", [(path, Path(path.name)) for path in loose]))

    def paired(path: Path, name: Path) -> Score:
        try:
            return Score(
                Trio(path, *(index.partner(path, name) if index else None for index in (references, mixtures)))
            )
        except DenoiseError as error:
            return unscored(Trio(path), names, error)

    systems = [System(name, [paired(*each) for each in files]) for name, files in groups]
    for system in systems[: len(systems) - bool(loose)]:
        used = {each.trio.reference for each in system.scores}
        system.unused_references = [path for path in references.paths if path not in used] if references else []
    return systems


def score_all(
    systems: Sequence[System], names: Sequence[str], jobs: int | None, show: Callable[[int, int], object]
) -> None:
    trios = [each.trio for system in systems for each in system.scores if not each.error]
    mixtures = {trio: Trio(trio.noisy, trio.reference, trio.noisy) for trio in trios if trio.noisy}
    work = dict.fromkeys(mixtures.values(), [name for name in names if name not in _NOT_FOR_NOISY])  # noqa: RUF024
    work |= dict.fromkeys(trios, list(names))  # noqa: RUF024
    size = sum(trio.test.stat().st_size for trio in work if trio.test.is_file())
    workers = jobs or (-1 if len(work) > 20 or size > _WORTH_PROCESSES else 1)
    found = {}
    for result in Parallel(workers if len(work) > 1 else 1, return_as="generator")(
        delayed(score)(*each) for each in work.items()
    ):
        found[result.trio] = result
        show(len(found), len(work))
    for system in systems:
        system.scores = [each if each.error else found[each.trio] for each in system.scores]
        system.before = {each.trio: found[mixtures[each.trio]] for each in system.scores if each.trio in mixtures}


@dataclass(frozen=True)
class Requirement:
    metric: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        found = re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*", text)
        if not found:
            raise UsageError(f"--require takes a bound such as 'si_sdr>=10', in quotes, not {text!r}")
        return cls(found[1], found[2], float(found[3]))

    def failure(self, system: System) -> str | None:
        mean, _, _, missing = system.summary(self.metric)
        if missing or mean is None:
            why = f"{missing} of {len(system.scores)} files have no score" if missing else "there are no files"
        elif not _COMPARISONS[self.comparison](mean, self.bound):
            why = f"the mean is {mean:.4g}"
        else:
            return None
        return f"{system.name}: {self.metric}{self.comparison}{self.bound:g} is not met: {why}"
