"""Each layer as instructions on a tape, like `lowering.py`: its forward pass, `yield`, then its backward pass."""

from typing import Any

import numpy as np

from aceformer.compute.graph import ACTIVATIONS
from aceformer.compute.opencl.lowering import Passes, dropout_stream
from aceformer.compute.opencl.tape import Argument, Tape, View, round_up
from aceformer.compute.reference.random import dropout_threshold

MOST_BLOCKS, MOST_OPERANDS = 8, 12  # of 8 features, as in kernels/mixed_dense.cl
FEW_QUERIES = 32  # as in kernels/mixed_attention.cl
FORWARD, BACKWARD = range(2)  # as in kernels/mixed_strips.cl
HIDDEN_TURN = 32  # features, as in kernels/mixed_residual.cl


def dense(tape: Tape, y: View, x: View, weight: View, bias: View | None) -> Passes:
    x_stash, dy_stash = _stash(tape, x.rows, x.length), _stash(tape, y.rows, y.length)
    inputs, outputs = _at_once(x.rows), _at_once(y.rows)
    tape("dense", x, _packed(tape, FORWARD, weight.places.T, inputs, outputs), bias, y, x_stash, inputs, outputs, 1)
    yield
    if x.learns:
        packed = _packed(tape, BACKWARD, weight.places, outputs, inputs)
        tape("dense", y.grad, packed, None, x.grad, dy_stash, outputs, inputs, 1, BACKWARD)
    else:
        tape("stash_gradient", y.grad, dy_stash, outputs)
    tape("weight_gradient", dy_stash, x_stash, weight.grad, bias and bias.grad)


def embed(tape: Tape, y: View, code: View, *weights: View, lengths: list[int], starts: list[int]) -> Passes:
    """Inputs at their `starts` in the sample, each through its weight and bias, joined, with the code added."""
    outputs, parts, first = y.rows // 8, [], 0
    for weight, bias, length, start in zip(weights[::2], weights[1::2], lengths, starts, strict=True):
        x_stash, inputs = _stash(tape, weight.length, length), _at_once(weight.length)
        packed = _packed(tape, FORWARD, weight.places.T, inputs, outputs)
        tape("embed", start, weight.length, packed, bias, code, y, x_stash, inputs, outputs, first, length)
        parts.append((weight, bias, x_stash, first, length))
        first += length
    yield
    for weight, bias, x_stash, first, length in parts:
        dy_stash = _stash(tape, y.rows, length)
        tape("stash_gradient", y.grad, dy_stash, outputs, None, first, length)
        tape("weight_gradient", dy_stash, x_stash, weight.grad, bias.grad)


def convolution(tape: Tape, y: View, x: View, weight: View, bias: View | None, kind: str) -> Passes:
    """Three taps, the activation and the pooling."""
    rows = weight.rows
    taps_stash, slopes, dz_stash = (_stash(tape, count, x.length) for count in (3 * x.rows, rows, rows))
    taps = weight.places.reshape(rows, 3, x.rows)
    packed, *sizes = _packed_taps(tape, FORWARD, taps.transpose(2, 1, 0))
    tape("dense", x, packed, bias, y, taps_stash, *sizes, FORWARD, 0, 0, slopes, ACTIVATIONS.index(kind))
    yield
    tape("stash_gradient", y.grad, dz_stash, _at_once(rows), slopes)
    packed, *sizes = _packed_taps(tape, BACKWARD, taps[:, ::-1])
    tape("dense", dz_stash, packed, None, x.grad, None, *sizes, BACKWARD, 1)
    tape("weight_gradient", dz_stash, taps_stash, weight.grad, bias and bias.grad)


def feed_forward(
    tape: Tape,
    y: View,
    x: View,
    hidden_weight: View,
    hidden_bias: View,
    weight: View,
    bias: View,
    gain: View,
    shift: View,
    dropout: float,
    stream: int,
    skipped: int,
    kind: str,
    hidden_stream: int,
) -> Passes:
    """With its residual sum and norm."""
    stream, hidden_stream = dropout_stream(stream, skipped), dropout_stream(hidden_stream, skipped)
    rows, norm = round_up(hidden_weight.rows, HIDDEN_TURN), _Norm(tape, x, gain, shift, stream, dropout)
    hidden, slopes, dhidden, x_stash = (_stash(tape, count, x.length) for count in (rows, rows, rows, x.rows))
    first, second = (np.pad(w, ((0, rows - len(w)), (0, 0))) for w in (hidden_weight.places, weight.places.T))
    widening, narrowing = (x.rows // 8, HIDDEN_TURN // 8), (HIDDEN_TURN // 8, x.rows // 8)
    inner = (hidden_bias, hidden, slopes, ACTIVATIONS.index(kind), hidden_stream)
    wider, narrower = _packed(tape, FORWARD, first.T, *widening), _packed(tape, FORWARD, second, *narrowing)
    norm.forward(y, None, narrower, bias, x_stash, wider, *inner)
    yield
    wider, narrower = _packed(tape, BACKWARD, second.T, *widening), _packed(tape, BACKWARD, first, *narrowing)
    dproduct = norm.backward(y, wider, None, narrower, slopes, dhidden)
    tape("weight_gradient", dproduct, hidden, weight.grad, bias.grad)
    tape("weight_gradient", dhidden, x_stash, hidden_weight.grad, hidden_bias.grad)


def self_attention(
    tape: Tape,
    y: View,
    kept: View,
    x: View,
    qkv_weight: View,
    qkv_bias: View,
    weight: View,
    bias: View,
    gain: View,
    shift: View,
    dropout: float,
    stream: int,
    skipped: int,
    **attention: Any,
) -> Passes:
    """With the projections before and after it, its residual sum and its norm. `kept` is x, or its tail."""
    blocks, norm = x.rows // 8, _Norm(tape, kept, gain, shift, dropout_stream(stream, skipped), dropout)
    x_stash, qkv = (_stash(tape, count * x.rows, x.length) for count in (1, 3))
    attended = _stash(tape, y.rows, y.length)
    packed = _packed(tape, FORWARD, qkv_weight.places.T, blocks, blocks)
    tape("dense", x, packed, qkv_bias, qkv, x_stash, blocks, blocks, 1, FORWARD, 0, 1)
    passes = _attend(tape, attended, qkv, x.length, x.length - y.length, **attention)
    next(passes)
    norm.forward(y, attended, _packed(tape, FORWARD, weight.places.T, blocks, blocks), bias, None)
    yield
    dproduct = norm.backward(y, _packed(tape, BACKWARD, weight.places, blocks, blocks), attended.grad)
    next(passes, None)
    inputs = _at_once(3 * x.rows, MOST_OPERANDS)
    packed = _packed(tape, BACKWARD, qkv_weight.places, inputs, blocks)
    tape("dense", qkv.grad, packed, None, x.grad, None, inputs, blocks, 1, BACKWARD, 1, 0)
    tape("weight_gradient", dproduct, attended, weight.grad, bias.grad)
    tape("weight_gradient", qkv.grad, x_stash, qkv_weight.grad, qkv_bias.grad)


def offset(tape: Tape, y: View, x: View, term: View) -> Passes:
    """Adds a weight, a constant or an input. Nothing else reads x, so its gradient is y's own."""
    tape("add", x, term, y)
    yield
    x.region.gradient = y.region.gradient
    if term.learns:
        tape("offset_gradient", y.grad, term.grad)


class _Norm:
    """The `residual` operations around x. `inner` are their arguments for hidden rows."""

    def __init__(self, tape: Tape, x: View, gain: View, shift: View, stream: int, dropout: float) -> None:
        self.tape, self.x, self.gain, self.shift = tape, x, gain, shift
        self.saved = _stash(tape, x.rows, x.length), tape.new(1, x.length)
        self.settings = x.rows // 8, stream, dropout_threshold(dropout)

    def forward(
        self, y: View, branch: View | None, packed: View, bias: View, x_stash: View | None, *inner: Argument
    ) -> None:
        operands = (self.x, branch, packed, bias, self.gain, self.shift)
        self.tape("residual", *operands, y, x_stash, *self.saved, *self.settings, *inner)

    def backward(self, y: View, packed: View, dbranch: View | None, *inner: Argument) -> View:
        """Gives the stash of the last product's gradient."""
        tape, x = self.tape, self.x
        dproduct = _stash(tape, x.rows, x.length)
        sums = tape.new(dproduct.rows, 2 * x.rows)
        results = (x.grad, dbranch, sums, dproduct)
        tape("residual_backward", y.grad, packed, self.gain, *self.saved, *results, *self.settings, *inner)
        tape("norm_gradients", sums, self.gain.grad, self.shift.grad)
        return dproduct


def _attend(
    tape: Tape,
    y: View,
    qkv: View,
    length: int,
    skipped: int,
    heads: int,
    scale: float,
    count: int = 0,
    samples: int = 0,
    keys_stream: int = 0,
) -> Passes:
    """From stash to stash. With a `count`, only so many queries attend. y leaves out `skipped` positions."""
    blocks = y.length // 64
    d, selected = 8 * blocks // heads, tape.new(heads, count) if count else None
    lse = tape.new(heads, round_up(count or length - skipped, 16))
    few = lse.length <= FEW_QUERIES
    if count:
        tape("select_queries", qkv, length, d, samples, keys_stream, 2 * -(-length // 64), selected)
    if count and not few:
        tape("mean_values_mixed", qkv, y, length)
    strips, means = (lse.length // 16, int(count > 0)) if few else (1, 0)
    tape("attend_mixed", qkv, selected, length, d, scale, y, lse, skipped, strips, means)
    yield
    if few:
        tape("attend_mixed_backward", qkv, selected, length, d, scale, y, lse, y.grad, qkv.grad, skipped)
        return
    if count:
        tape("mean_values_mixed_backward", y.grad, qkv.grad, length)
    elif skipped:
        tape("clear_queries", qkv.grad, length)
    delta, lined_up = tape.new(heads, lse.length), _stash(tape, 16 * blocks, lse.length) if count or skipped else None
    tape("attend_mixed_queries", qkv, selected, length, d, scale, y, lse, y.grad, qkv.grad, delta, lined_up, skipped)
    queries = (lined_up, lined_up, blocks) if lined_up else (qkv, y.grad, 0)
    tape("attend_mixed_keys", qkv, length, d, scale, *queries, lse, delta, qkv.grad, int(bool(count)))


def _stash(tape: Tape, features: int, length: int) -> View:
    return tape.new(-(-length // 16), 8 * round_up(features, 8))


def _at_once(features: int, most: int = MOST_BLOCKS) -> int:
    blocks = -(-features // 8)
    return max(count for count in range(1, most + 1) if blocks % count == 0)


def _packed(tape: Tape, way: int, places: np.ndarray, inputs: int, outputs: int) -> View:
    """A matrix [all inputs, all outputs] for `multiply_blocks`, with a row for each so many blocks of both."""
    padded = np.pad(places, [(0, -size % 8) for size in places.shape])  # place 0 holds a zero
    tiles = padded.reshape(len(padded) // (8 * inputs), inputs, 8, -1, outputs, 8).transpose(3, 0, 1, 4, 5, 2)
    order = sorted(range(inputs * outputs), key=lambda n: (n // outputs // 2, n % outputs))  # inputs two by two
    tiles = tiles.reshape(-1, inputs * outputs, 32, 2)[:, order]  # two weights for each lane
    fours, last = np.split(tiles, [len(order) // 4 * 4], axis=1)
    fours = fours.reshape(len(tiles), len(order) // 4, 4, 32, 2).swapaxes(2, 3)
    words = np.hstack([part.reshape(len(tiles), -1, 2) for part in (fours, last)])
    return tape.copy_of(words if way == FORWARD else -words)


def _packed_taps(tape: Tape, way: int, places: np.ndarray) -> tuple[View, int, int, int]:
    """From [inputs, 3, outputs], with the sizes that `dense` needs. It takes a block's three taps together."""
    inputs, outputs = _at_once(len(places), MOST_OPERANDS // 3), _at_once(places.shape[2])
    by_block = places.reshape(-1, 8, *places.shape[1:]).swapaxes(1, 2).reshape(3 * len(places), -1)
    return _packed(tape, way, by_block, 3 * inputs, outputs), inputs, outputs, 3
