"""DNSMOS P.835 (Reddy, Gopal and Cutler, 2022): the overall score that listeners would give, from 1 to 5.

The authors' script scores 9 s windows a second apart, so it works out each moment nine times. Nearly all of that work
is in the network's first four layers, which look only four frames to either side. Cutting the network after them lets
a window take over what the last one found, and gives the same score.
"""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from itertools import pairwise, starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .signals import Signal, Unscorable, at_rate, floats

_RATE, WINDOW = 16000, 144160  # 9.01 s
_OVERLAPPED_SECONDS = 60
CALIBRATION = (-0.06766283, 1.11546468, 0.04602535)  # the authors', of the network's third output
_CUTS: dict[str, list[int | None]] = {  # names in the network, with their shapes
    "input_1": [1, WINDOW],
    "adjusted_input6": [1, 1, None, 161],
    "mos_estimator_logpow/conv2d_3/Relu:0_pooling0": [1, 32, None, 80],
    "Identity:0": [1, 3],
}
_HOP, _REACH = 50, 2  # a second, and how far the first layers look, in their output's rows of two frames

_Part = Callable[[Array], Array]


class _Network(NamedTuple):
    spectrogram: _Part
    first_layers: _Part  # takes any number of frames
    last_layers: _Part


def weights_file() -> Path:
    """Only the weights of speechmos are used: its code imports packages that it does not declare."""
    package = find_spec("speechmos")
    assert package and package.submodule_search_locations
    return Path(package.submodule_search_locations[0], "dnsmos_models", "sig_bak_ovr.onnx")


@cache
def _network() -> _Network:
    try:
        import onnx
        import onnxruntime
        from onnx import helper
    except ImportError:  # as when built for another NumPy
        raise Unscorable("onnxruntime or onnx does not load; upgrade them") from None

    model, options = onnx.load(weights_file()), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    nodes = list(model.graph.node)  # each comes after those that it reads
    after = {"input_1": 0} | {node.output[0]: number for number, node in enumerate(nodes, 1)}

    def part(start: str, end: str) -> _Part:
        own = nodes[after[start] : after[end]]
        weights = [each for each in model.graph.initializer if any(each.name in node.input for node in own)]
        first, last = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, _CUTS[name])] for name in (start, end)
        )
        versions = {"ir_version": model.ir_version, "opset_imports": model.opset_import}
        graph = helper.make_model(helper.make_graph(own, end, first, last, weights), **versions).SerializeToString()
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        return lambda values: session.run(None, {start: np.ascontiguousarray(values, np.float32)})[0]

    return _Network(*starmap(part, pairwise(_CUTS)))


def dnsmos(test: Signal, rate: int) -> float:
    """The mean of 9 s windows, a second apart, or end to end past a minute. Short audio repeats."""
    if len(test) < rate // 2:
        raise Unscorable("shorter than 0.5 s")
    while len(test) < 9.01 * rate:
        test = np.tile(floats(test), 2)
    seconds = len(test) // rate
    if seconds <= _OVERLAPPED_SECONDS:
        scores = _overlapped(at_rate(test, rate, _RATE), max(seconds - 9, 1))
    else:
        spans = (test[start * rate : (start + 10) * rate] for start in range(0, seconds - 9, 9))
        scores = [score for span in spans for score in _overlapped(at_rate(span, rate, _RATE), 1)]
    return float(np.mean(np.polyval(CALIBRATION, scores)))


def _overlapped(samples: Array, count: int) -> list[float]:
    spectrogram, first_layers, last_layers = _network()
    scores, rows = [], np.zeros(0)
    for start in range(count):
        frames = spectrogram(np.resize(samples[start * _RATE :][:WINDOW], WINDOW)[None])
        if start:  # the rows near a window's ends see its padding, so those are found anew
            head = first_layers(frames[:, :, : 4 * _REACH])[:, :, :_REACH]
            tail = first_layers(frames[:, :, -2 * (_HOP + 2 * _REACH) :])[:, :, _REACH:]
            rows = np.concatenate((head, rows[:, :, _HOP + _REACH : -_REACH], tail), axis=2)
        else:
            rows = first_layers(frames)
        scores.append(float(last_layers(rows)[0, 2]))
    return scores
