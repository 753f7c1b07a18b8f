"""denoise info"""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError
from ..methods import DEFAULT, METHODS, method_class
from ..text import printable
from .options import AtomPlot, Overwrite

NAME = "info"
EXAMPLES = """
  denoise info                              the methods
  denoise info nmf-online                   one method and its settings
  denoise info voice.nmf.npz --plot a.png   a dictionary"""


def run(
    file: Annotated[
        Path | None, typer.Argument(metavar="NAME", help="A method or a dictionary.", readable=False)
    ] = None,
    plot: AtomPlot = None,
    overwrite: Overwrite = False,
) -> None:
    """List the methods, or one method's settings, or describe a dictionary."""
    if file and (os.path.isfile(file) or not _is_meant_as_a_method(file)):
        _describe_file(file, plot, overwrite)
    elif plot:
        raise UsageError("--plot draws a dictionary; name one")
    elif file:
        print(_described_method(str(file)))
    else:
        print(*(f"{name:14}{summary}" for name, (_, summary) in METHODS.items()), sep="\n")
        print(f"\nThe default is {DEFAULT}; choose another with -m. `denoise info METHOD` lists one's settings.")


def _is_meant_as_a_method(name: Path) -> bool:
    return str(name) in METHODS or (str(name) == name.stem and not os.path.lexists(name))


def _described_method(name: str) -> str:
    method = method_class(name)
    lines = [f"{name}{' (default)' if name == DEFAULT else ''}: {METHODS[name][1]}"]
    lines.append(f"  --max-reduction {method.max_reduction:g} by default; presets: {', '.join(method.presets)}")
    for key, setting in method.table.items():
        paper = f"; paper {setting.paper:g}" if "paper" in method.presets and setting.paper is not None else ""
        lines.append(f"  {f'{key}={setting.tuned:g}':26}{setting.meaning} ({setting.low:g} to {setting.high:g}{paper})")
    return "\n".join(lines)


def _describe_file(path: Path, plot: Path | None, overwrite: bool) -> None:
    from ..dictionary.archive import VERSION
    from ..dictionary.file import load
    from ..dictionary.weights import KIND, load_weights
    from ..paths.clashes import check_outputs
    from ..plots import atoms_figure, save

    facts: dict[str, object]
    if not plot and (weights := load_weights(path)):
        facts = {"kind": KIND, "weights": sum(values.size for values in weights.arrays.values()), **weights.provenance}
    else:
        found = load(path)
        count, length = found.atoms.shape
        facts = {
            "kind": found.kind,
            "role": found.role,
            "preset": found.preset,
            "atoms": f"{count} of {length} " + ("bands" if found.grid else f"samples at {found.rate} Hz"),
            "bandwidth": f"{found.rate / 2:g} Hz",
            **found.provenance,
        }
        if plot:
            check_outputs([(plot, "--plot")], [path], overwrite)
            save(atoms_figure(found), plot, overwrite, [path])
    for name, value in {"file": path, "format": VERSION, **facts}.items():
        print(printable(f"{name:11} {_in_words(value)}"))


def _in_words(fact: object) -> str:
    if isinstance(fact, dict):
        return ", ".join(f"{name} {_in_words(value)}" for name, value in fact.items())
    return str(fact)
