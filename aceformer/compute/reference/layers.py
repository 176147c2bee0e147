"""The layers, on arrays [samples, rows, length]. Weights and constants come as [1, rows, length].

Each gives its result and a function from the result's gradient to its inputs' gradients. A weight's gradient may
keep the samples' axis; the engine sums over it.
"""

from collections.abc import Callable

import numpy as np

from aceformer.compute.reference.random import dropout_threshold, random_bits

Array = np.ndarray
Result = tuple[Array, Callable[[Array], tuple[Array | None, ...]]]

NORM_EPSILON = 1e-5
LEAK = 0.01


def linear(x: Array, weight: Array, bias: Array | None) -> Result:
    samples, _, length = x.shape
    blocks = x.reshape(samples, -1, weight.shape[2], length)
    matrices = weight.reshape(blocks.shape[1], -1, weight.shape[2])
    y = (matrices @ blocks).reshape(samples, -1, length)

    def backward(dy: Array) -> tuple[Array | None, ...]:
        dy_blocks = dy.reshape(samples, len(matrices), -1, length)
        dx = (matrices.mT @ dy_blocks).reshape(x.shape)
        return dx, (dy_blocks @ blocks.mT).sum(0).reshape(weight.shape), _row_sums(dy)

    return y if bias is None else y + bias.mT, backward


def taps(x: Array) -> Result:
    def backward(dy: Array) -> tuple[Array]:
        previous, same, following = np.split(dy, 3, axis=1)
        return (_shift(previous, 1) + same + _shift(following, -1),)

    return np.concatenate([_shift(x, -1), x, _shift(x, 1)], axis=1), backward


def activate(x: Array, kind: str, dropout: float, skipped: int, keys: Array) -> Result:
    y, slope = _value_and_slope(x, kind)
    kept = _kept(x, dropout, skipped, keys)
    return y * kept, lambda dy: (dy * slope * kept,)


def add(x: Array, branch: Array, dropout: float, skipped: int, keys: Array) -> Result:
    kept = _kept(x, dropout, skipped, keys)
    return x + branch * kept, lambda dy: (dy, dy * kept)


def layer_norm(x: Array, gain: Array, bias: Array) -> Result:
    scale = 1 / np.sqrt(x.var(1, keepdims=True) + NORM_EPSILON)
    normal = (x - x.mean(1, keepdims=True)) * scale

    def backward(dy: Array) -> tuple[Array, ...]:
        g = dy * gain.mT
        dx = scale * (g - g.mean(1, keepdims=True) - normal * (g * normal).mean(1, keepdims=True))
        return dx, _row_sums(dy * normal), _row_sums(dy)

    return normal * gain.mT + bias.mT, backward


def max_pool(x: Array) -> Result:
    """The larger of each pair of rows; the first on a tie."""
    first_wins = x[:, 0::2] >= x[:, 1::2]

    def backward(dy: Array) -> tuple[Array]:
        return (np.stack([dy * first_wins, dy * ~first_wins], axis=2).reshape(x.shape),)

    return np.maximum(x[:, 0::2], x[:, 1::2]), backward


def rows(x: Array, first: int, count: int) -> Result:
    margins = ((0, 0), (first, x.shape[1] - first - count), (0, 0))
    return x[:, first : first + count], lambda dy: (np.pad(dy, margins),)


def tail(x: Array, count: int) -> Result:
    margins = ((0, 0), (0, 0), (x.shape[2] - count, 0))
    return x[:, :, -count:], lambda dy: (np.pad(dy, margins),)


def join(x: Array, later: Array) -> Result:
    return np.concatenate([x, later], axis=2), lambda dy: tuple(np.split(dy, [x.shape[2]], axis=2))


def route(hidden: Array, logits: Array, top: int) -> Result:
    rank = np.argsort(-logits, axis=1, kind="stable").argsort(axis=1)
    gate = np.exp(logits - logits.max(1, keepdims=True)) * (rank < top)
    gate /= gate.sum(1, keepdims=True)
    gates = gate.repeat(hidden.shape[1] // gate.shape[1], axis=1)

    def backward(dy: Array) -> tuple[Array, ...]:
        dgate = (dy * hidden).reshape(*gate.shape[:2], -1, gate.shape[2]).sum(2)
        return dy * gates, gate * (dgate - (gate * dgate).sum(1, keepdims=True))

    return hidden * gates, backward


def history(origin: Array, age_code: Array, series: Array) -> Result:
    """series is a ring [bars, features]. Bars before the first are zero."""
    bar = origin[:, 0].astype(np.int64) - np.arange(age_code.shape[2])
    bars = np.where(bar[:, None] >= 0, series[bar % len(series)].mT, 0)
    return np.concatenate([bars, age_code.repeat(len(bars), axis=0)], axis=1), lambda dy: ()


def forecast_loss(
    head: Array, target: Array, basis: Array, levels: Array, gate: Array | None, point_weight: float, huber: float
) -> Result:
    level, outcome, share, lean = levels[0][:, :, None]  # each [quantiles, 1]
    basis = basis[0].reshape(len(level), -1, head.shape[2])  # [quantiles, spreads, steps]
    passed = 1 if gate is None else gate
    point, spreads, weight = head[:, :1] * passed, np.exp(head[:, 1:]), target[:, -1:]
    misses = target[:, outcome[:, 0].astype(int)] - lean * point - np.einsum("brs,qrs->bqs", spreads, basis)
    side = share * (level - (misses < 0))  # the pinball loss's slope
    miss = target[:, :1] - point
    pull = np.clip(miss, -huber, huber)
    loss = point_weight * pull * (miss - pull / 2) + (side * misses).sum(1, keepdims=True)

    def backward(dy: Array) -> tuple[Array]:
        dpoint = passed * (point_weight * pull + (side * lean).sum(1, keepdims=True))
        dspreads = spreads * np.einsum("bqs,qrs->brs", side, basis)
        return (-dy * weight * np.concatenate([dpoint, dspreads], axis=1),)

    return weight * loss, backward


def squared_error(x: Array, target: Array) -> Result:
    return (x - target) ** 2 / 2, lambda dy: (dy * (x - target),)


def policy_loss(logits: Array, rewards: Array, actions: int, entropy: float) -> Result:
    blocks = (len(logits), -1, actions, logits.shape[2])
    shifted = logits.reshape(blocks) - logits.reshape(blocks).max(2, keepdims=True)
    log_chances = shifted - np.log(np.exp(shifted).sum(2, keepdims=True))
    chances, costs = np.exp(log_chances), entropy * log_chances - rewards.reshape(blocks)
    loss = (chances * costs).sum(2, keepdims=True)
    return loss[:, :, 0], lambda dy: ((dy[:, :, None] * chances * (costs - loss)).reshape(logits.shape),)


def _value_and_slope(x: Array, kind: str) -> tuple[Array, Array]:
    match kind:
        case "gelu":  # the tanh form
            c = (2 / np.pi) ** 0.5
            t = np.tanh(c * (x + 0.044715 * x * x * x))
            return x * (1 + t) / 2, (1 + t + x * (1 - t * t) * c * (1 + 3 * 0.044715 * x * x)) / 2
        case "leaky-relu":
            slope = np.where(x > 0, 1, LEAK).astype(x.dtype)
            return x * slope, slope
        case "elu":
            slope = np.exp(np.minimum(x, 0))
            return np.where(x > 0, x, slope - 1), slope
        case "tanh":
            return np.tanh(x), 1 - np.tanh(x) ** 2
    sigmoid = (1 + np.tanh(x / 2)) / 2
    return (sigmoid, sigmoid * (1 - sigmoid)) if kind == "sigmoid" else (np.logaddexp(x, 0), sigmoid)


def _kept(x: Array, rate: float, skipped: int, keys: Array) -> Array | float:
    """Dropout's factors: 0 or 1 / (1 - rate)."""
    if not rate:
        return 1.0
    numbers = np.arange(x.shape[1] * (skipped + x.shape[2])).reshape(x.shape[1], -1)[:, skipped:]
    bits = random_bits(keys[:, None, None], numbers)
    threshold = dropout_threshold(rate)
    return (bits >= threshold) / (1 - threshold / 2**32)


def _shift(x: Array, by: int) -> Array:
    """x at each position plus `by`, and zero past the ends."""
    return np.pad(x, ((0, 0), (0, 0), (1, 1)))[:, :, 1 + by : 1 + by + x.shape[2]]


def _row_sums(x: Array) -> Array:
    return x.sum(2)[:, None]
