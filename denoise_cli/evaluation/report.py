"""One self-contained HTML page: the means, a chart for each metric, and the worst files to see and hear."""

import base64
import html
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from ..audio.pcm import quantise
from ..audio.reader import open_audio
from ..errors import DenoiseError
from ..plots import Spectrogram, figure, rendered, spectrogram_figure
from ..text import printable
from .metrics import METRICS
from .scoring import Score
from .systems import System
from .tables import cell, legend, reasons

_WORST_FILES, _EXCERPT_SECONDS = 3, 10
_RANKED_BY = ("pesq_wb", "pesq_nb", "si_sdr", "dnsmos")
_LOWER_IS_BETTER = ("noise_floor", "clipping")
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>denoise evaluate</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left }
img { max-width: 100% } h3 { overflow-wrap: anywhere } details { overflow-x: auto }
figure { display: inline-block; margin: 0 1rem 1rem 0 }
</style>"""


def _shortened(name: str) -> str:
    return name if len(name) <= 24 else "…" + name[-23:]


def _tag(name: str, text: object) -> str:
    """The only way for text to enter the page."""
    return f"<{name}>{html.escape(printable(text))}</{name}>"


def _table(head: Sequence[object], rows: Sequence[Sequence[object]]) -> str:
    lines = ["".join(_tag("th", each) for each in head), *("".join(_tag("td", each) for each in row) for row in rows)]
    return "<table>" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _data(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _charts(systems: Sequence[System], names: Sequence[str]) -> str:
    """Each file as a dot, with the system's mean and its interval."""
    rows = -(-len(names) // 3)
    drawing, rng = figure(10, rows * (0.9 + 0.35 * len(systems))), np.random.default_rng(0)
    for place, name in enumerate(names):
        axes = drawing.add_subplot(rows, min(len(names), 3), place + 1)
        for number, system in enumerate(systems):
            values, summary = system.values(name), system.summary(name)
            axes.plot(values, number + rng.uniform(-0.25, 0.25, len(values)), ".", alpha=0.4, markersize=5)
            if summary.mean is not None:
                axes.errorbar(summary.mean, number, xerr=summary.interval, fmt="k|", capsize=4, markersize=12)
        labels = [_shortened(printable(system.name)) if place % 3 == 0 else "" for system in systems]
        axes.set_yticks(range(len(systems)), labels, parse_math=False)
        axes.set_ylim(len(systems) - 0.5, -0.5)
        axes.set_title(METRICS[name].label, fontsize=10)
    picture = _data("image/png", rendered(drawing, "png"))
    return f'<img alt="The scores of all files, a chart for each metric" src="{picture}">'


def _excerpt(path: Path) -> tuple[Spectrogram, bytes]:
    with open_audio(path) as source:
        samples = source.excerpt(0, _EXCERPT_SECONDS * source.rate).mean(axis=1, keepdims=True)
    picture, wav = Spectrogram(source.rate, 1), io.BytesIO()
    picture.add(samples)
    soundfile.write(wav, quantise(samples, "PCM_16")[0], source.rate, format="WAV")
    return picture, wav.getvalue()


def _example(score: Score, metric: str) -> str:
    roles = {"noisy": score.trio.noisy, "scored": score.trio.test, "reference": score.trio.reference}
    try:
        excerpts = {role: _excerpt(path) for role, path in roles.items() if path}
    except DenoiseError as error:
        return _tag("p", error)
    picture = rendered(spectrogram_figure({role: each[0] for role, each in excerpts.items()}), "jpg")
    players = "".join(
        f'<figure>{_tag("figcaption", role)}<audio controls src="{_data("audio/wav", wav)}"></audio></figure>'
        for role, (_, wav) in excerpts.items()
    )
    heading = _tag("h3", f"{score.trio.test}: {score.values[metric]:.{METRICS[metric].digits}f}")
    return f'{heading}<img alt="Spectrograms" src="{_data("image/jpeg", picture)}"><div>{players}</div>'


def _system(system: System, names: Sequence[str]) -> str:
    parts = [_tag("h2", system.name)]
    if metric := next((name for name in (*_RANKED_BY, *names) if system.values(name)), None):
        scored = (each for each in system.scores if metric in each.values)
        worst = sorted(scored, key=lambda each: each.values[metric], reverse=metric in _LOWER_IS_BETTER)[:_WORST_FILES]
        parts.append(_tag("p", f"The worst files by {METRICS[metric].label}; the first {_EXCERPT_SECONDS} s of each."))
        parts += [_example(each, metric) for each in worst]
    rows = [
        [
            each.trio.test,
            *(f"{each.values[name]:.{METRICS[name].digits}f}" if name in each.values else "-" for name in names),
            "; ".join(filter(None, [reasons(each), *each.notes])),
        ]
        for each in system.scores
    ]
    parts.append(f"<details><summary>Every file</summary>{_table(['file', *names, 'notes'], rows)}</details>")
    return "\n".join(parts)


def as_html(systems: Sequence[System], names: Sequence[str]) -> str:
    head = [legend(systems), *(f"{system.name} ({len(system.scores)})" for system in systems)]
    means = _table(head, [[METRICS[name].label, *(cell(system, name) for system in systems)] for name in names])
    sections = (_system(system, names) for system in systems)
    return "\n".join([_HEAD, _tag("h1", "Speech quality"), means, "<p>", _charts(systems, names), *sections, "</html>"])
