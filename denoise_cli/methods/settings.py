"""A method's settings: each one's default, range and meaning, declared once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import UsageError, unknown

Record = Any  # a NumPy record of float32 values, which kernels and Python both read by name


@dataclass(frozen=True)
class Setting:
    """A whole-number setting is one whose bounds are ints."""

    tuned: float
    low: float
    high: float
    meaning: str
    paper: float | None = None

    def default(self, preset: str) -> float:
        return self.paper if preset == "paper" and self.paper is not None else self.tuned

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def parse(self, name: str, given: float | str) -> float:
        try:
            value = float(given)
        except ValueError:
            value = np.nan
        if not self.low <= value <= self.high or (self.whole and not value.is_integer()):
            kind = "a whole number" if self.whole else "a number"
            raise UsageError(f"{name} must be {kind} from {self.low:g} to {self.high:g}, not {given!r}")
        return value


STRENGTH = {"strength": Setting(1, 0.1, 4.0, "Power of the gain: less keeps more speech, more removes more noise")}


def resolve(table: Mapping[str, Setting], preset: str, changes: Mapping[str, float | str]) -> Record:
    values = {name: setting.default(preset) for name, setting in table.items()}
    for name, given in changes.items():
        if name not in table:
            raise unknown("setting", name, table)
        values[name] = table[name].parse(name, given)
    return record(values)


def record(values: Mapping[str, float]) -> Record:
    return np.rec.array([tuple(values.values())], dtype=[(name, np.float32) for name in values])[0]


def retuned(table: Mapping[str, Setting], **defaults: float) -> dict[str, Setting]:
    """Shared settings, with another method's defaults."""
    return {**table, **{name: replace(table[name], tuned=value) for name, value in defaults.items()}}
