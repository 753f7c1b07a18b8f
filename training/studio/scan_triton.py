"""`scan.looped` and its gradient as two Triton kernels. Each program walks one lane in one direction."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

# Triton reads a kernel's annotations as its own types, so only the constants have any.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators


@triton.jit
def _forward(gates, out, states, steps: tl.constexpr, inner: tl.constexpr, width: tl.constexpr):
    lane, direction, column = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.arange(0, width)
    at = ((lane // inner * steps + direction * (steps - 1)) * inner + lane % inner) * 2 + direction
    stride = (1 - 2 * direction) * inner * 2
    state = tl.zeros([width], tl.float32)
    for _ in range(steps):
        row = gates + at * 3 * width + column
        value = tl.load(row).to(tl.float32)
        keep = tl.sigmoid(tl.load(row + width).to(tl.float32))
        emit = tl.load(row + 2 * width).to(tl.float32)
        state = value + keep * (state - value)
        tl.store(states + at * width + column, state)
        tl.store(out + at * width + column, state * emit * tl.sigmoid(emit))
        at += stride


@triton.jit
def _backward(gates, states, d_out, d_gates, steps: tl.constexpr, inner: tl.constexpr, width: tl.constexpr):
    lane, direction, column = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.arange(0, width)
    at = ((lane // inner * steps + (1 - direction) * (steps - 1)) * inner + lane % inner) * 2 + direction
    stride = (1 - 2 * direction) * inner * 2
    d_state = tl.zeros([width], tl.float32)
    state = tl.load(states + at * width + column).to(tl.float32)
    for step in range(steps):
        row = at * 3 * width + column
        value = tl.load(gates + row).to(tl.float32)
        keep = tl.sigmoid(tl.load(gates + row + width).to(tl.float32))
        emit = tl.load(gates + row + 2 * width).to(tl.float32)
        d = tl.load(d_out + at * width + column).to(tl.float32)
        inside = (column >= 0) & (step < steps - 1)
        before = tl.load(states + (at - stride) * width + column, mask=inside, other=0.0).to(tl.float32)
        opened = tl.sigmoid(emit)
        d_state += d * emit * opened
        tl.store(d_gates + row, d_state * (1 - keep))
        tl.store(d_gates + row + width, d_state * (before - value) * keep * (1 - keep))
        tl.store(d_gates + row + 2 * width, d * state * opened * (1 + emit * (1 - opened)))
        d_state *= keep
        state = before
        at -= stride


def _launch(kernel: Any, gates: Tensor, *others: Tensor) -> None:
    outer, steps, inner, directions, _, width = gates.shape
    kernel[outer * inner, directions](gates.contiguous(), *others, steps, inner, width=width, num_warps=1)


def _outputs(gates: Tensor) -> tuple[Tensor, Tensor]:
    shape = (*gates.shape[:4], gates.shape[5])
    return gates.new_empty(shape), gates.new_empty(shape)


@torch.library.custom_op("studio::scan", mutates_args=())
def scan(gates: Tensor) -> tuple[Tensor, Tensor]:
    """The output, and the states that the gradient needs."""
    out, states = _outputs(gates)
    _launch(_forward, gates, out, states)
    return out, states


@torch.library.custom_op("studio::scan_gradient", mutates_args=())
def _gradient(gates: Tensor, states: Tensor, d_out: Tensor) -> Tensor:
    d_gates = gates.new_empty(gates.shape)
    _launch(_backward, gates, states.contiguous(), d_out.contiguous(), d_gates)
    return d_gates


scan.register_fake(_outputs)
_gradient.register_fake(lambda gates, states, d_out: gates.new_empty(gates.shape))
scan.register_autograd(
    lambda ctx, d_out, _: _gradient(*ctx.saved_tensors, d_out),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(inputs[0], output[1]),
)
