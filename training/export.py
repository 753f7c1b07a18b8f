"""Write a checkpoint for the product: `python -m training.export CHECKPOINT OUTPUT`."""

import argparse
from pathlib import Path

import torch

from .train import TASKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("output", type=Path, help="a file of weights, or a folder for the atoms of nmf-online")
    options = parser.parse_args()
    saved = torch.load(options.checkpoint, map_location="cpu")
    task = TASKS[saved["network"]]()
    task.network.load_state_dict(saved["weights"])
    provenance = {"corpus": "see dictionaries/README.md", "steps": saved["step"], "seed": saved["seed"]}
    if saved["start"]:
        provenance["fine-tuned from"] = saved["start"]
    task.export(options.output, provenance)


if __name__ == "__main__":
    main()
