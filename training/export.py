"""Write a checkpoint as the shipped weights: `python -m training.export CHECKPOINT OUTPUT`."""

import sys
from pathlib import Path

import numpy as np
import torch

from denoise_cli.dictionary.file import Dictionary
from denoise_cli.methods.nmf_online import SETTINGS

from .corpus import RATE
from .model import Network
from .optimiser import Optimiser


def main() -> None:
    saved, network = torch.load(sys.argv[1]), Network()
    Optimiser(network).restore(saved)
    provenance = {
        "corpus": "speech, speech-fullband, noise and rooms; see dictionaries/README.md",
        "steps": saved["step"],
        "seed": saved["seed"],
        "separation": {name: setting.tuned for name, setting in SETTINGS.items()},
    }
    arrays = {name: values.astype(np.float16) for name, values in network.exported().items()}
    Path(sys.argv[2]).write_bytes(Dictionary("network", "speech", "tuned", RATE, arrays, provenance).to_bytes())


if __name__ == "__main__":
    main()
