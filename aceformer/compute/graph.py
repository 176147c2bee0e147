"""The operations that a network is written in, and the graph that records them.

A graph describes one sample. Each tensor is a matrix [rows, length]: a row is a feature and a column is a position.
The functions of the same names in `reference` define what each operation computes.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

ACTIVATIONS = ("gelu", "leaky-relu", "elu", "tanh", "sigmoid", "softplus")
SOURCES = ("input", "weight", "constant")
FIRST_DROPOUT_STREAM = 1000  # the random streams below it are for `importance`
POSITIONWISE = {"linear": 1, "activate": 1, "add": 2, "layer_norm": 1, "attention": 1}  # in so many first inputs


@dataclass(frozen=True, eq=False)
class Tensor:
    """An operation and its result."""

    operation: str
    rows: int
    length: int
    inputs: tuple["Tensor | None", ...]
    settings: dict[str, Any] = field(repr=False)
    learns: bool  # a gradient flows back through it to some weight

    @property
    def size(self) -> int:
        return self.rows * self.length

    @property
    def positionwise_inputs(self) -> int:
        """Of so many of its first inputs, each position of the result reads only the same position."""
        if self.operation == "attention" and (self.inputs[3] or self.inputs[5]):  # `selected` and `visible`
            return 0
        return POSITIONWISE.get(self.operation, 0)


class Graph:
    """Records operations in order. Set `output`, and `loss` to train."""

    output: Tensor
    loss: Tensor  # the sum of its elements is one sample's loss

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.inputs: dict[str, Tensor] = {}
        self.weights: dict[str, Tensor] = {}
        self.recorded = 0  # operations, as they were written. It numbers dropout's streams

    # Sources

    def input(self, name: str, rows: int, length: int) -> Tensor:
        self.inputs[name] = self._record("input", rows, length, name=name)
        return self.inputs[name]

    def weight(
        self, name: str, rows: int, length: int, *, mean: float = 0.0, spread: float = 0.0, decay: bool = False
    ) -> Tensor:
        """A learned matrix that starts uniform within `spread` of `mean`."""
        assert name not in self.weights
        self.weights[name] = self._record("weight", rows, length, name=name, mean=mean, spread=spread, decay=decay)
        return self.weights[name]

    def constant(self, values: np.ndarray) -> Tensor:
        return self._record("constant", *values.shape, values=values.astype(np.float32))

    def history(self, origin: Tensor, age_code: Tensor, features: int) -> Tensor:
        """The series' bars up to number `origin` [1, 1], newest first, above `age_code` [codes, bars]."""
        return self._record("history", features + age_code.rows, age_code.length, origin, age_code)

    # Layers

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """weight [outputs, inputs], bias [1, outputs]. With k times as many rows in x, it acts on k blocks apart."""
        assert x.rows % weight.length == 0
        return self._record("linear", weight.rows, x.length, x, weight, bias)

    def taps(self, x: Tensor) -> Tensor:
        """x at the previous, the same and the next position, stacked: a linear layer on it is a convolution."""
        return self._record("taps", 3 * x.rows, x.length, x)

    def activate(self, x: Tensor, kind: str, dropout: float = 0.0) -> Tensor:
        assert kind in ACTIVATIONS
        return self._record("activate", x.rows, x.length, x, kind=kind, **self._dropout(dropout))

    def add(self, x: Tensor, branch: Tensor, dropout: float = 0.0) -> Tensor:
        """x + dropout(branch)."""
        assert (x.rows, x.length) == (branch.rows, branch.length)
        return self._record("add", x.rows, x.length, x, branch, **self._dropout(dropout))

    def layer_norm(self, x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        return self._record("layer_norm", x.rows, x.length, x, gain, bias)

    def max_pool(self, x: Tensor) -> Tensor:
        assert x.rows % 2 == 0
        return self._record("max_pool", x.rows // 2, x.length, x)

    def rows(self, x: Tensor, first: int, count: int) -> Tensor:
        """Some of x's rows. The parts taken from x must cover it once, and nothing else may read x."""
        return self._record("rows", count, x.length, x, first=first, count=count)

    def tail(self, x: Tensor, count: int) -> Tensor:
        """The last `count` positions."""
        return self._record("tail", x.rows, count, x, count=count)

    def pruned_tail(self, x: Tensor, count: int) -> Tensor:
        """`tail`, where the operations before it no longer compute the positions that it leaves out.

        The result is the same, under dropout too. Nothing else may read x, or the tensors that only x needed.
        """
        pruned: set[Tensor] = set()
        needed_whole: set[Tensor | None] = set()
        for tensor in reversed(self.needed_for(x)):
            if narrowed := 0 if tensor in needed_whole else tensor.positionwise_inputs:
                pruned.add(tensor)
            needed_whole.update(tensor.inputs[narrowed:])
        self.tensors = [tensor for tensor in self.tensors if tensor not in pruned]
        self.recorded += 1

        @cache
        def end_of(y: Tensor) -> Tensor:
            if y in pruned:
                inputs = (*map(end_of, y.inputs[: y.positionwise_inputs]), *y.inputs[y.positionwise_inputs :])
                skipped = {"skipped": y.settings["skipped"] + y.length - count} if "dropout" in y.settings else {}
                self.tensors.append(replace(y, length=count, inputs=inputs, settings=y.settings | skipped))
            else:
                self.tensors.append(Tensor("tail", y.rows, count, (y,), {"count": count}, y.learns))
            return self.tensors[-1]

        return end_of(x)

    def join(self, x: Tensor, later: Tensor) -> Tensor:
        """x's positions, and then those of `later`."""
        assert x.rows == later.rows
        return self._record("join", x.rows, x.length + later.length, x, later)

    def route(self, hidden: Tensor, logits: Tensor, top: int) -> Tensor:
        """Scale each expert's block of `hidden` by the softmax of the `top` largest logits [experts, length]."""
        return self._record("route", hidden.rows, hidden.length, hidden, logits, top=top)

    # Attention. q is [heads × d, queries]; k and v are [kv_heads × d, keys].

    def importance(self, q: Tensor, k: Tensor, heads: int, samples: int, stream: int) -> Tensor:
        """How peaked each query's scores are. `stream` keys the draw, and is part of what a saved model means."""
        settings = {"heads": heads, "samples": samples, "stream": stream}
        return self._record("importance", heads, q.length, q, k, stops=True, **settings)

    def top_k(self, scores: Tensor, count: int) -> Tensor:
        """The positions of each row's largest values, largest first."""
        return self._record("top_k", scores.rows, count, scores, count=count, stops=True)

    def attention(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        heads: int,
        *,
        name: str = "attention",
        scale: float | None = None,
        selected: Tensor | None = None,
        key_bias: Tensor | None = None,
        visible: Tensor | None = None,
    ) -> Tensor:
        """softmax(scale × (q·k + key_bias)) v.

        selected [heads, count]: only these queries attend; the others get the mean of v.
        key_bias [kv_heads, keys].
        visible [1, queries]: each query sees only that many of the first keys, at least one.
        """
        scale = scale or 1 / math.sqrt(q.rows // heads)
        inputs = (q, k, v, selected, key_bias, visible)
        return self._record("attention", q.rows, q.length, *inputs, heads=heads, scale=scale, name=name)

    def relative_bias(self, k: Tensor, b: Tensor, u: Tensor, w: Tensor, heads: int) -> Tensor:
        """k·b + u·k + w·b for each head and key; u and w are [1, heads × d]."""
        return self._record("relative_bias", heads, k.length, k, b, u, w, heads=heads)

    def forecast_loss(
        self,
        head: Tensor,
        target: Tensor,
        basis: Tensor,
        levels: Tensor,
        gate: Tensor | None = None,
        *,
        point_weight: float,
        huber: float,
    ) -> Tensor:
        """The point's Huber loss against the first outcome, plus the quantiles' pinball loss, for each step.

        head [1 + spreads, steps] holds the point and the logs of the spreads; `gate` [1, steps] multiplies the point.
        Quantile j is lean[j] × point + Σ spread[r] × basis[j × spreads + r].
        target [outcomes + 1, steps] holds the outcomes, and then the step's weight.
        levels [4, quantiles] holds each quantile's level, the row of its outcome, its share in the loss and its lean.
        """
        inputs = (head, target, basis, levels, gate)
        return self._record("forecast_loss", 1, head.length, *inputs, point_weight=point_weight, huber=huber)

    def squared_error(self, x: Tensor, target: Tensor) -> Tensor:
        """(x - target)² / 2. No gradient reaches the target."""
        return self._record("squared_error", x.rows, x.length, x, target)

    def policy_loss(self, logits: Tensor, rewards: Tensor, actions: int, entropy: float) -> Tensor:
        """For each block of `actions` rows, with p its softmax: Σ p × (entropy × ln p - reward).

        It is least where the logits are the mean rewards over `entropy`. No gradient reaches the rewards.
        """
        assert logits.rows % actions == 0
        settings: dict[str, Any] = {"actions": actions, "entropy": entropy}
        return self._record("policy_loss", logits.rows // actions, logits.length, logits, rewards, **settings)

    # Flat blocks: all weights in one vector, and each sample's inputs in one row

    @property
    def sample_size(self) -> int:
        return sum(tensor.size for tensor in self.inputs.values())

    def pack_samples(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """Arrays [samples, rows, length] to [samples, sample_size]. An input left out, such as the target, is zero."""
        samples = np.zeros((len(next(iter(inputs.values()))), self.sample_size), np.float32)
        views = named_views(self.inputs, samples)
        for name, values in inputs.items():
            views[name][:] = values
        return samples

    def initial_weights(self, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        parts = [w.settings["mean"] + w.settings["spread"] * rng.uniform(-1, 1, w.size) for w in self.weights.values()]
        return np.concatenate(parts, dtype=np.float32)

    def needed_for(self, result: Tensor) -> list[Tensor]:
        """The tensors that `result` depends on, itself included, in order."""
        needed: set[Tensor | None] = {result}
        for tensor in reversed(self.tensors):
            if tensor in needed:
                needed.update(tensor.inputs)
        return [tensor for tensor in self.tensors if tensor in needed]

    def _dropout(self, rate: float) -> dict[str, Any]:
        """It draws as if each row began with `skipped` more positions."""
        return {"dropout": rate, "stream": FIRST_DROPOUT_STREAM + self.recorded, "skipped": 0}

    def _record(
        self, operation: str, rows: int, length: int, *inputs: Tensor | None, stops: bool = False, **settings: Any
    ) -> Tensor:
        learns = operation == "weight" or (not stops and any(x.learns for x in inputs if x))
        self.tensors.append(Tensor(operation, rows, length, inputs, settings, learns))
        self.recorded += 1
        return self.tensors[-1]


def named_views(tensors: Mapping[str, Tensor], flat: np.ndarray) -> dict[str, np.ndarray]:
    """Views [..., rows, length] of a block [..., size] that holds `tensors` one after another."""
    return {
        name: flat[..., start : start + tensor.size].reshape(*flat.shape[:-1], tensor.rows, tensor.length)
        for (name, tensor), start in zip(tensors.items(), starts(tensors.values()), strict=True)
    }


def starts(tensors: Iterable[Tensor]) -> list[int]:
    """Where each tensor begins in a flat block."""
    return [0, *accumulate(tensor.size for tensor in tensors)][:-1]
