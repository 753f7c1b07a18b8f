"""The gated running mean, both ways along one axis: Triton kernels on a GPU, a loop elsewhere.

`gates` is outer × steps × inner × 2 directions × (value, keep, emit) × width. In each direction,
state = keep · state + (1 − keep) · value with keep = sigmoid(·), and the output is state · silu(emit).
"""

import torch
from torch import Tensor
from torch.nn.functional import silu

if torch.cuda.is_available():  # only PyTorch's builds for a GPU come with Triton
    from . import scan_triton


def _running(keep: Tensor, fresh: Tensor, backwards: bool) -> Tensor:
    order = -1 if backwards else 1
    state, states = torch.zeros_like(keep[:, 0]), []
    for kept, added in zip(keep.unbind(1)[::order], fresh.unbind(1)[::order], strict=True):
        state = torch.addcmul(added, kept, state)
        states.append(state)
    return torch.stack(states[::order], 1)


def looped(gates: Tensor) -> Tensor:
    value, keep, emit = gates.unbind(4)
    keep = keep.sigmoid()
    directions = zip(keep.unbind(3), ((1 - keep) * value).unbind(3), (False, True), strict=True)
    return torch.stack([_running(*direction) for direction in directions], 3) * silu(emit)


def scan(gates: Tensor) -> Tensor:
    mixed: Tensor = scan_triton.scan(gates)[0] if gates.is_cuda else looped(gates)
    return mixed
