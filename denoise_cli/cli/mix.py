"""denoise mix"""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import DenoiseError, UsageError
from .console import FAILED, progress, say
from .options import Overwrite, Seed

NAME = "mix"
EXAMPLES = """
  denoise mix clean/ --noise cafe.wav --snr 0,5,10,15 -o set
  denoise enhance set/noisy -o out
  denoise evaluate out --ref set/clean --noisy set/noisy"""

_WIDEST_SNR = 60


def run(
    clean: Annotated[list[Path], typer.Argument(help="Clean recordings, or folders of them.", readable=False)],
    noise: Annotated[
        list[Path], typer.Option(metavar="PATH", help="A file, or a folder to draw from. Can be repeated.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The folder for clean/ and noisy/.")],
    snr: Annotated[str, typer.Option(metavar="LIST", help="In dB, over the whole file.")] = "0,5,10,15",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Make clean and noisy pairs to test with."""
    from ..audio.formats import AUDIO_EXTENSIONS
    from ..evaluation.mixing import make, recipe, with_earlier_mixtures
    from ..paths.clashes import check_outputs
    from ..paths.walk import gathered

    snrs, failures = _decibels(snr), 0
    voices, noises = gathered(clean, AUDIO_EXTENSIONS), [gathered([each], AUDIO_EXTENSIONS) for each in noise]
    groups = [list(each.recordings) for each in noises]
    recipes = [recipe(path, name, groups, snrs, output, seed) for path, name in voices.recordings.items()]
    read = [path for each in (voices, *noises) for path in (*each.recordings, *each.reached)]
    check_outputs([(path, each.clean) for each in recipes for path in each.written()], read, overwrite)
    recipes = with_earlier_mixtures(recipes, output)
    with progress() as show:
        for number, each in enumerate(recipes, 1):
            try:
                for warning in make(each, overwrite):
                    say(f"warning: {warning}")
            except DenoiseError as error:
                say(f"error: {error}")
                failures += 1
            show("mixing", number, len(recipes))
    if failures < len(recipes):
        say(f"wrote {(len(recipes) - failures) * len(noises) * len(snrs)} mixtures to {output / 'noisy'}")
    if failures:
        raise typer.Exit(FAILED)


def _decibels(text: str) -> list[float]:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = []
    if not values or not all(abs(value) <= _WIDEST_SNR for value in values):
        raise UsageError(f"--snr takes decibels within ±{_WIDEST_SNR}, as in 0,5,10, not {text!r}")
    return list(dict.fromkeys(values))
