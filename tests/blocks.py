import numpy as np


def in_blocks(stream, samples, sizes=(0, 1, 160, 333, 5000)):
    """What an Enhancer or a stage gives for blocks whose sizes are drawn from `sizes`."""
    cuts = np.cumsum(np.random.default_rng(0).choice(sizes, int(len(samples) / np.mean(sizes))))
    return np.concatenate([*map(stream.process, np.split(samples, cuts)), stream.flush()])
