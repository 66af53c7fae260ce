"""The cells of `torch.nn.LSTM` and `GRU`, which PyTorch asks an accelerator to do whole."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._ops import nn
from tensorwire._torch.functions import on_server
from tensorwire._torch.registry import expect, lowers


def _split(gates: Array, count: int, bias: Array | None = None) -> list[Array]:
    gates, width = gates if bias is None else gates + bias, gates.shape[1] // count
    return [gates[:, place * width : (place + 1) * width] for place in range(count)]


@lowers("_thnn_fused_lstm_cell", widen=True)
@on_server
def _lstm(inputs: Array, hidden: Array, cell: Array, *biases: Any) -> tuple[Array, ...]:
    expect(inputs.shape == hidden.shape == (len(cell), 4 * cell.shape[1]))
    sums = _split(inputs + hidden, 4, None if biases[0] is None else biases[0] + biases[1])
    gates = [xp.tanh(x) if place == 2 else nn.sigmoid(x) for place, x in enumerate(sums)]
    admit, keep, candidate, emit = gates
    cell = keep * cell + admit * candidate
    return emit * xp.tanh(cell), cell, xp.concat(gates, axis=1)


@lowers("_thnn_fused_lstm_cell_backward_impl", widen=True)
@on_server
def _lstm_backward(
    of_hidden: Any, of_cell: Any, before: Array, after: Array, gates: Array, has_bias: bool
) -> tuple[Any, ...]:
    admit, keep, candidate, emit = _split(gates, 4)
    of_hidden, squashed = 0.0 if of_hidden is None else of_hidden, xp.tanh(after)
    of_cell = (0.0 if of_cell is None else of_cell) + of_hidden * emit * (1 - squashed * squashed)
    terms = [
        of_cell * candidate * admit * (1 - admit),
        of_cell * before * keep * (1 - keep),
        of_cell * admit * (1 - candidate * candidate),
        of_hidden * squashed * emit * (1 - emit),
    ]
    of_gates = xp.concat(terms, axis=1)
    return of_gates, of_cell * keep, xp.sum(of_gates, axis=0) if has_bias else None


@lowers("_thnn_fused_gru_cell", widen=True)
@on_server
def _gru(inputs: Array, hidden: Array, state: Array, *biases: Any) -> tuple[Array, Array]:
    expect(inputs.shape == hidden.shape == (len(state), 3 * state.shape[1]))
    new, old = _split(inputs, 3, biases[0]), _split(hidden, 3, biases[1])
    reset, keep = nn.sigmoid(new[0] + old[0]), nn.sigmoid(new[1] + old[1])
    candidate = xp.tanh(new[2] + reset * old[2])
    saved = xp.concat([reset, keep, candidate, state, old[2]], axis=1)
    return candidate + keep * (state - candidate), saved


@lowers("_thnn_fused_gru_cell_backward", widen=True)
@on_server
def _gru_backward(grad: Array, saved: Array, has_bias: bool) -> tuple[Any, ...]:
    reset, keep, candidate, state, recalled = _split(saved, 5)
    of_candidate = grad * (1 - keep) * (1 - candidate * candidate)
    shared = [
        of_candidate * recalled * reset * (1 - reset),
        grad * (state - candidate) * keep * (1 - keep),
    ]
    both = [xp.concat([*shared, last], axis=1) for last in (of_candidate, of_candidate * reset)]
    return *both, grad * keep, *(xp.sum(x, axis=0) if has_bias else None for x in both)
