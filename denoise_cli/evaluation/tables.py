"""Scores as JSON, CSV and the cells of a table."""

import csv
import io
import json
from collections.abc import Sequence

from ..text import printable
from .metrics import METRICS
from .scoring import Score
from .systems import System


def as_json(systems: Sequence[System], names: Sequence[str]) -> str:
    def file(each: Score) -> dict[str, object]:
        paths = {"file": str(each.trio.test), "reference": each.trio.reference and str(each.trio.reference)}
        return {
            **paths,
            **{name: each.values.get(name) for name in names},
            "missing": each.missing,
            "notes": each.notes,
        }

    def system(each: System) -> dict[str, object]:
        summaries = {name: each.summary(name) for name in names}
        keys = {"mean": "mean", "ci95": "interval", "change": "change", "missing": "missing"}
        return {
            "name": each.name,
            **{key: {name: getattr(summaries[name], field) for name in names} for key, field in keys.items()},
            "unused_references": [str(path) for path in each.unused_references],
            "files": [file(score) for score in each.scores],
        }

    return json.dumps(
        {"labels": {name: METRICS[name].label for name in names}, "systems": [system(s) for s in systems]}
    )


def as_csv(systems: Sequence[System], names: Sequence[str]) -> str:
    def text(value: object) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        cell = printable(value)
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    rows = csv.writer(content := io.StringIO())
    rows.writerow(["system", "file", "reference", *names, "missing", "notes"])
    for system in systems:
        for each in system.scores:
            known = map(text, (system.name, each.trio.test, each.trio.reference or ""))
            rows.writerow(
                [
                    *known,
                    *(each.values.get(name, "") for name in names),
                    text(reasons(each)),
                    text("; ".join(each.notes)),
                ]
            )
    return content.getvalue()


def reasons(score: Score) -> str:
    """Why scores are missing, each reason once."""
    return "; ".join(
        f"{', '.join(name for name, its in score.missing.items() if its == reason)}: {reason}"
        for reason in dict.fromkeys(score.missing.values())
    )


def cell(system: System, name: str) -> str:
    """The mean, its 95% interval, the change from the noisy recordings, and the count of missing scores."""
    (mean, interval, change, missing), digits = system.summary(name), METRICS[name].digits
    parts = ["-" if mean is None else f"{mean:.{digits}f}"]
    parts += [f"± {interval:.{digits}f}"] if interval is not None else []
    parts += [f"({change:+.{digits}f})"] if change is not None else []
    return " ".join(parts + ([f"{missing} missing"] if missing else []))


def legend(systems: Sequence[System]) -> str:
    return "mean ± 95% interval" + (" (change from noisy)" if any(system.before for system in systems) else "")
