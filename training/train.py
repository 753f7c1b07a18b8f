"""Train the nmf-net weights: `python -m training.train DATA WORK`. Run it again to resume."""

import argparse
import itertools
import json
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from . import corpus, quality
from .batches import Batches
from .model import Network
from .optimiser import Optimiser

FLOOR = 0.01  # the method's default 40 dB of reduction
_PEAK_RATE, _WARM_UP = 3e-3, 100
_ECHOES = (0, 30, 60)  # mixing costs more than a step, so each batch is used at these many batches old
_CHECKPOINT_EVERY = 250


def measures(logits: Tensor, wanted: Tensor) -> dict[str, Tensor]:
    gain = FLOOR + (1 - FLOOR) * logits.float().sigmoid().transpose(0, 1)
    targets = quality.Targets(*wanted[:, :, : gain.shape[1]])
    found = {
        "error": quality.compressed_error(gain, targets).mean(),
        "snr": quality.snr(gain, targets).mean(),
        "opinion": quality.opinion(quality.perceived(gain, targets)).mean(),
        "intelligibility": quality.intelligibility(gain, targets).mean(),
    }
    loss = 6 * found["error"] - 0.07 * found["snr"] - found["opinion"] - 6 * found["intelligibility"]
    return {"loss": loss, **found}


def halves(batches: Batches, first: int, workers: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Steps of 4 s, and which lanes keep their memory from the step before."""
    recent: deque[list[Tensor]] = deque(maxlen=max(_ECHOES) + 1)
    for fresh in DataLoader(batches, None, sampler=itertools.count(first), num_workers=workers):
        recent.appendleft([part.clone() for part in fresh])
        for features, wanted, continues in (recent[age] for age in _ECHOES if age < len(recent)):
            # Some lanes carry memory into a new scene, so that the network is at home in hours of audio.
            yield features[:256], wanted[:, :, :256], torch.rand(len(continues)) < 0.15
            yield features[256:], wanted[:, :, 256:], continues | (torch.rand(len(continues)) < 0.15)


def validate(network: Network, held_out: list[tuple[Tensor, ...]]) -> dict[str, float]:
    with torch.no_grad():
        rows = [measures(network(features)[0], wanted) for features, wanted in held_out]
    return {name: round(float(np.mean([row[name] for row in rows])), 4) for name in rows[0]}


def validation_set(data: Path, work: Path) -> list[tuple[Tensor, ...]]:
    batches = Batches(corpus.load(data, work, validation=True), seed=0)
    made = [batches[number] for number in range(6)]
    return [(f[at : at + 256], w[:, :, at : at + 256]) for f, w, _ in made for at in (0, 256)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--name", default="nmf-net", help="of the checkpoint")
    parser.add_argument("--steps", type=int, default=41000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=1, help="processes that mix")
    parser.add_argument("--without-nmf", action="store_true", help="the ablation: hide the NMF's estimates")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)

    network = Network()
    optimiser, done = Optimiser(network), 0
    network.bfloat16()
    if options.without_nmf:
        network.register_forward_pre_hook(
            lambda _, given: (given[0].index_fill(3, torch.tensor([3, 4, 7]), 0), *given[1:])
        )
    checkpoint = options.work / f"{options.name}.pt"
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        done = saved["step"]
        optimiser.restore(saved)
    held_out = validation_set(options.data, options.work)
    batches = Batches(corpus.load(options.data, options.work, validation=False), options.seed)

    memory, losses, began = None, [], time.monotonic()
    steps = zip(range(done + 1, options.steps + 1), halves(batches, done, options.workers), strict=False)
    for step, (features, wanted, keep) in steps:
        if memory:
            masks = [keep.repeat_interleave(pair[0].shape[1] // len(keep))[:, None] for pair in memory]
            memory = [tuple(part.detach() * mask for part in pair) for pair, mask in zip(memory, masks, strict=True)]
        logits, memory = network(features, memory)
        loss = measures(logits, wanted)["loss"]
        loss.backward()
        losses.append(loss.item())
        optimiser.step(_PEAK_RATE * min(step / _WARM_UP, 1, (1 - step / options.steps) / 0.7 + 0.005))
        if step % _CHECKPOINT_EVERY == 0 or step == options.steps:
            torch.save({"step": step, "seed": options.seed, **optimiser.state()}, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
        if step % (4 * _CHECKPOINT_EVERY) == 0 or step == options.steps:
            progress = {"step": step, "seconds": round(time.monotonic() - began), "train": round(np.nanmean(losses), 4)}
            print(json.dumps(progress | validate(network, held_out)), flush=True)
            losses.clear()


if __name__ == "__main__":
    main()
