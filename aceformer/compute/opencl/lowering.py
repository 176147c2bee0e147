"""Each operation of a graph as instructions on a tape: its forward pass, then `yield`, then its backward pass."""

from collections.abc import Iterator

from aceformer.compute.graph import ACTIVATIONS
from aceformer.compute.opencl.tape import Tape, View, round_up
from aceformer.compute.reference.random import dropout_threshold

Passes = Iterator[None]

PLAIN, A_TRANSPOSED, B_TRANSPOSED = range(3)  # as in kernels/product.cl
IDENTITY = -1  # no activation
JOINT_WEIGHTS = 2048  # a matrix this large has a tile for each warp of a work-group
KEYS_PER_PART = 128  # at least, where a GPU shares out the keys of few queries
MOST_PARTS = 64
CPU_KEYS = 128  # KEYS in kernels/attention_cpu.cl
CACHED_FLOATS = 2**14  # a CPU transposes so many in no time


def linear(tape: Tape, y: View, x: View, weight: View, bias: View | None) -> Passes:
    count = x.rows // weight.length
    assert count == 1 or bias is None
    blocks = list(zip(y.blocks(count), x.blocks(count), weight.blocks(count), strict=True))
    for y_block, x_block, matrix in blocks:
        tape("multiply", matrix, x_block, bias, y_block, PLAIN, IDENTITY)
    yield
    for y_block, x_block, matrix in blocks:
        if x.learns:
            tape("multiply", matrix, y_block.grad, None, x_block.grad, A_TRANSPOSED, IDENTITY)
        if tape.tuning.gpu and weight.rows * weight.length >= JOINT_WEIGHTS:
            tape("multiply_jointly", y_block.grad, x_block, matrix.grad)
        elif tape.tuning.gpu:
            tape("multiply", y_block.grad, x_block, None, matrix.grad, B_TRANSPOSED, IDENTITY)
        else:
            _multiply_transposed(tape, y_block.grad, x_block, matrix.grad)
    if bias:
        tape("sum_rows", y.grad, None, bias.grad)


def _multiply_transposed(tape: Tape, a: View, b: View, y: View) -> None:
    """y = a bᵀ on a CPU. It is (b aᵀ)ᵀ where that leaves far less to transpose."""
    if b.rows * b.length > max(CACHED_FLOATS, 2 * a.rows * (a.length + b.rows)):
        y_transposed = tape.new(y.length, y.rows)
        _multiply_transposed(tape, b, a, y_transposed)
        tape("transpose", y_transposed, y)
    else:
        b_transposed = tape.new(b.length, b.rows)
        tape("transpose", b, b_transposed)
        tape("multiply", a, b_transposed, None, y, PLAIN, IDENTITY)


def taps(tape: Tape, y: View, x: View) -> Passes:
    tape("taps", x, y)
    yield
    tape("taps_backward", y.grad, x.grad)


def activate(tape: Tape, y: View, x: View, kind: str, dropout: float, stream: int, skipped: int) -> Passes:
    stream = dropout_stream(stream, skipped)
    slopes = tape.for_backward(x.rows, x.length)
    tape("activate", x, y, slopes, ACTIVATIONS.index(kind), stream, _threshold(tape, dropout))
    yield
    tape("activate_backward", y.grad, slopes, x.grad)


def add(tape: Tape, y: View, x: View, branch: View, dropout: float, stream: int, skipped: int) -> Passes:
    stream = dropout_stream(stream, skipped)
    tape("add", x, branch, y, stream, _threshold(tape, dropout))
    yield
    tape("add_backward", y.grad, x.grad, branch.grad, stream, _threshold(tape, dropout))


def layer_norm(tape: Tape, y: View, x: View, gain: View, bias: View) -> Passes:
    moments, means, normal = tape.new(2, x.length), tape.new(2, x.length), tape.for_backward(x.rows, x.length)
    tape("norm_moments", x, moments)
    tape("norm", x, moments, gain, bias, normal, y)
    yield
    tape("norm_backward_means", y.grad, normal, gain, means)
    tape("sum_rows", y.grad, normal, gain.grad)
    tape("sum_rows", y.grad, None, bias.grad)
    tape("norm_backward", y.grad, normal, gain, moments, means, x.grad)


def max_pool(tape: Tape, y: View, x: View) -> Passes:
    tape("max_pool", x, y)
    yield
    tape("max_pool_backward", y.grad, x, x.grad)


def tail(tape: Tape, y: View, x: View, count: int) -> Passes:
    tape("shift", x, y, x.length - count)
    yield
    tape("shift", y.grad, x.grad, count - x.length)


def join(tape: Tape, y: View, x: View, later: View) -> Passes:
    tape("shift", x, y, 0)
    tape("shift", later, y, -x.length)
    yield
    tape("shift", y.grad, x.grad, 0)
    tape("shift", y.grad, later.grad, x.length)


def route(tape: Tape, y: View, hidden: View, logits: View, top: int) -> Passes:
    gates = tape.new(logits.rows, logits.length)
    tape("expert_gates", logits, gates, top)
    tape("expert_scale", hidden, gates, y)
    yield
    tape("expert_scale", y.grad, gates, hidden.grad)
    tape("expert_gates_backward", y.grad, y, gates, logits.grad)


def history(tape: Tape, y: View, origin: View, age_code: View, ring: int) -> Passes:
    features = y.rows - age_code.rows
    tape("load_history", origin, y.part(0, features), ring)
    tape("shift", age_code, y.part(features, age_code.rows), 0)
    yield


def importance(tape: Tape, y: View, q: View, k: View, heads: int, samples: int, stream: int) -> Passes:
    d = q.rows // heads
    tape("importance", q, k, y, d, samples, stream, None if tape.tuning.gpu else tape.new(1, samples * d))
    yield


def top_k(tape: Tape, y: View, scores: View, count: int) -> Passes:
    block, positions = round_up(max(128, 3 * count), 16), None
    while scores.length > block:
        winners = scores.length // block * count + min(count, scores.length % block)
        best_scores, best_positions = tape.new(y.rows, winners), tape.new(y.rows, winners)
        tape("top_k", scores, positions, best_scores, best_positions, count, block)
        scores, positions = best_scores, best_positions
    tape("top_k", scores, positions, None, y, count, block)
    yield


def attention(
    tape: Tape,
    y: View,
    q: View,
    k: View,
    v: View,
    selected: View | None,
    key_bias: View | None,
    visible: View | None,
    heads: int,
    scale: float,
    name: str,
) -> Passes:
    if not tape.tuning.gpu:
        yield from _attention_on_cpu(tape, y, q, k, v, selected, key_bias, visible, heads, scale)
        return
    operands = (q, k, v, selected, key_bias, visible, heads, q.rows // heads, scale)
    few_queries = 4 * (selected or q).length <= k.length
    span = max(KEYS_PER_PART, round_up(k.length // MOST_PARTS, 4)) if few_queries else k.length
    parts = -(-k.length // span)
    lse, delta = tape.for_backward(heads, q.length), tape.new(heads, q.length)
    if selected:
        tape("mean_values", v, y, q.rows // heads)
    if parts == 1:
        tape("attend", *operands, y, lse, span)
    else:
        y_parts, lse_parts = tape.new(parts * y.rows, y.length), tape.new(parts * heads, y.length)
        tape("attend", *operands, y_parts, lse_parts, span)
        tape("merge_parts", y_parts, lse_parts, selected, heads, y, lse)
    yield
    assert not tape.is_written(q.grad), "queries feed one attention and nothing else"
    if selected:
        tape("fill", q.grad, 0.0)
        tape("mean_values_backward", y.grad, selected, v.grad, q.rows // heads)
    dq = q.grad if parts == 1 else tape.new(parts * q.rows, q.length)
    tape("attend_backward_queries", *operands, y, lse, y.grad, dq, delta, span)
    tape("attend_backward_keys", *operands, lse, delta, y.grad, k.grad, v.grad, key_bias and key_bias.grad)
    if parts > 1:
        tape("merge_parts", dq, None, selected, heads, q.grad, None)


def _attention_on_cpu(
    tape: Tape,
    y: View,
    q: View,
    k: View,
    v: View,
    selected: View | None,
    key_bias: View | None,
    visible: View | None,
    heads: int,
    scale: float,
) -> Passes:
    d, group = q.rows // heads, q.rows // k.rows
    in_line, count = not selected and group == 1, group * (selected or q).length

    def lined_up(x: View, d: int) -> View:
        if in_line:
            return x
        lined = tape.new(heads // group * d, count)
        tape("line_up", x, selected, heads, d, lined)
        return lined

    operands = (lined_up(q, d), k, v, key_bias, visible and lined_up(visible, 1), d, scale)
    attended = y if in_line else tape.new(k.rows, count)
    if k.length <= CPU_KEYS:
        lse, kept = None, tape.for_backward(heads // group * count, round_up(k.length, 2 * tape.tuning.wide))
    else:
        lse, kept = tape.for_backward(heads // group, count), None
    tape("attend_lined_up", *operands, attended, lse, kept)
    if selected:
        tape("mean_values", v, y, d)
    if not in_line:
        tape("put_back", attended, selected, heads, d, y)
    yield
    assert not tape.is_written(q.grad), "queries feed one attention and nothing else"
    dy, dq = lined_up(y.grad, d), q.grad if in_line else tape.new(k.rows, count)
    if selected:
        tape("fill", q.grad, 0.0)
        tape("mean_values_backward", y.grad, selected, v.grad, d, dy)
    gradients = dq, k.grad, v.grad, key_bias and key_bias.grad
    tape("attend_lined_up_backward", *operands, attended, lse, kept, dy, *gradients)
    if not in_line:
        tape("put_back", dq, selected, heads, d, q.grad)


def relative_bias(tape: Tape, y: View, k: View, b: View, u: View, w: View, heads: int) -> Passes:
    tape("relative_bias", k, b, u, w, y)
    yield
    repeated = tape.new(k.rows, k.length)
    tape("relative_bias_backward", y.grad, k, b, u, w, k.grad, b.grad, repeated)
    tape("sum_rows", repeated, k, u.grad)
    tape("sum_rows", repeated, b, w.grad)


def forecast_loss(
    tape: Tape,
    y: View,
    head: View,
    target: View,
    basis: View,
    levels: View,
    gate: View | None,
    point_weight: float,
    huber: float,
) -> Passes:
    misses, slopes = tape.new(levels.length, y.length), tape.for_backward(head.rows, y.length)
    tape("forecast_misses", head, target, basis, levels, gate, misses)
    tape("forecast_loss", head, target, basis, levels, gate, misses, y, slopes, point_weight, huber)
    yield
    tape("forecast_loss_backward", y.grad, slopes, head.grad)


def squared_error(tape: Tape, y: View, x: View, target: View) -> Passes:
    slopes = tape.for_backward(x.rows, x.length)
    tape("squared_error", x, target, y, slopes)
    yield
    tape("expert_scale", slopes, y.grad, x.grad)


def policy_loss(tape: Tape, y: View, logits: View, rewards: View, actions: int, entropy: float) -> Passes:
    slopes = tape.for_backward(logits.rows, logits.length)
    tape("policy_loss", logits, rewards, y, slopes, actions, entropy)
    yield
    tape("expert_scale", slopes, y.grad, logits.grad)


def dropout_stream(stream: int, skipped: int) -> int:
    """Both in one word, for `open_dropout` of kernels/random.cl."""
    assert max(stream, skipped) < 2**16
    return skipped << 16 | stream


def _threshold(tape: Tape, dropout: float) -> int | None:
    return dropout_threshold(dropout) if tape.training and dropout else None
