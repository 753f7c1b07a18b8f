"""denoise train-dict"""

import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError
from ..limits import MAX_ATOMS, MAX_RATE, MIN_RATE
from .console import FAILED, progress, say
from .options import AtomPlot, Overwrite, Preset, Seed

NAME = "train-dict"
EXAMPLES = """
  denoise train-dict --nmf my-voice/
  denoise train-dict --nmf --role noise fan.wav -o fan.npz
  denoise train-dict --ksvd corpus/ --frame 128 --atoms 512 --rate 8000"""


class Role(StrEnum):
    speech = "speech"
    noise = "noise"


def run(
    corpus: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.", readable=False)],
    nmf: Annotated[bool, typer.Option("--nmf", help="Learn spectra, for the nmf- methods.")] = False,
    exemplar: Annotated[bool, typer.Option("--exemplar", help="Sample frames, for nmf-exemplar.")] = False,
    ksvd: Annotated[bool, typer.Option("--ksvd", help="Learn waveforms, for mt-bcs.")] = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="[default: CORPUS.KIND.npz]")
    ] = None,
    overwrite: Overwrite = False,
    preset: Annotated[Preset, typer.Option(help="The enhance --preset that it is for.")] = Preset.tuned,
    role: Annotated[Role, typer.Option(help="What the corpus holds.")] = Role.speech,
    atoms: Annotated[int | None, typer.Option(min=1, max=MAX_ATOMS, metavar="N", help="How many to learn.")] = None,
    frame: Annotated[int | None, typer.Option(min=16, max=2048, metavar="N", help="Samples in a --ksvd atom.")] = None,
    rate: Annotated[
        int | None, typer.Option(min=MIN_RATE, max=MAX_RATE, metavar="HZ", help="Learn up to half of this, in Hz.")
    ] = None,
    iterations: Annotated[int | None, typer.Option(min=1, metavar="N", help="[default: 150; 20 for --ksvd]")] = None,
    seed: Seed = 0,
    plot: AtomPlot = None,
) -> None:
    """Learn a dictionary of a voice or a noise, for enhance --dict. Give one of --nmf, --exemplar and --ksvd."""
    kinds = [kind for kind, asked in (("nmf", nmf), ("exemplar", exemplar), ("ksvd", ksvd)) if asked]
    if len(kinds) != 1:
        raise UsageError("choose one of --nmf, --exemplar and --ksvd")

    from ..audio.formats import AUDIO_EXTENSIONS
    from ..dictionary.training import Observer, Recipe, train
    from ..paths.clashes import check_outputs
    from ..paths.safe_write import whole_file
    from ..paths.walk import gathered
    from ..plots import atoms_figure, image_format, save

    recipe = Recipe(kinds[0], role.value, preset.value, atoms, frame, rate, iterations, seed)
    found = gathered(corpus, AUDIO_EXTENSIONS)
    files = list(found.recordings)
    first = Path(os.path.abspath(corpus[0]))
    name = first.name if first.is_dir() else first.stem
    output = output or Path(f"{name}.{recipe.kind}.npz")
    if plot:
        image_format(plot)
    check_outputs([(output, "--output"), (plot, "--plot")], [*files, *found.reached], overwrite)

    with progress() as show:

        def step(stage: str, done: int, total: int, error: float | None) -> None:
            show(stage, done, total)
            if error is not None:
                say(f"iteration {done} of {total}: error {error:.4f}")

        observer = Observer(step)
        dictionary = train(recipe, files, name, observer)
    with whole_file(output, overwrite, files) as file:
        file.write(dictionary.to_bytes())
    if plot:
        save(atoms_figure(dictionary), plot, overwrite, files)

    for label, messages in ("warning", observer.warnings), ("error", observer.failures):
        for message in messages:
            say(f"{label}: {message}")
    say(f"wrote {output}: {len(dictionary.atoms)} {role} atoms. Use it with:")
    method = {
        "nmf": "-m nmf-online " if preset == "paper" else "",
        "exemplar": "-m nmf-exemplar ",
        "ksvd": "-m mt-bcs ",
    }
    chosen = method[recipe.kind] + ("--preset paper " if preset == "paper" else "")
    print(f"denoise enhance noisy.wav {chosen}--dict {shlex.quote(str(output))}")
    if observer.failures:
        raise typer.Exit(FAILED)
