"""ACEFormer's layers, written once against the operations. Tensors are [features, positions], for one sample.

Every model format shares them. With a history they take two inputs of their own:
    origin   [1, 1]      the last bar's number in the engine's series
    visible  [1, steps]  how many of its bars exist
"""

import numpy as np

from aceformer.compute.graph import Graph, Tensor
from aceformer.config.model import Architecture

AGE_SCALES = 4.0 ** np.arange(1, 7)  # bars


class Encoder(Graph):
    latent: Tensor  # what the head reads

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape

    def transform(self, x: Tensor, history_channels: int) -> Tensor:
        """From the embedded positions [width, length] to the padded ones' latent state [·, steps]."""
        shape = self.shape
        x = self.add(x, self.constant(position_code(shape.width, shape.length)))
        for stage in range(shape.stages):
            x = self.distil(f"stage{stage}", x, stage)
        for block in range(shape.blocks):
            name = f"block{block}"
            x = self.encode(name, x, self.self_attention(f"{name}.attention", x, shape.attention == "relative"))
        x = self.pruned_tail(x, shape.steps)
        return self.recall(x, history_channels) if shape.history else x

    def distil(self, name: str, x: Tensor, stage: int) -> Tensor:
        x = self.encode(name, x, self.probabilistic_attention(f"{name}.attention", x, stage))
        x = self.max_pool(self.activate(self.dense(f"{name}.convolution", self.taps(x), x.rows), self.shape.activation))
        return self.add(x, self.weight(f"{name}.time", x.rows, x.length, spread=0.02)) if self.shape.time_aware else x

    def encode(self, name: str, x: Tensor, attended: Tensor) -> Tensor:
        x = self.residual(f"{name}.attention", x, attended)
        return self.residual(f"{name}.feed_forward", x, self.expand(f"{name}.feed_forward", x, self.shape.feed_forward))

    def probabilistic_attention(self, name: str, x: Tensor, stage: int) -> Tensor:
        heads, count = self.shape.heads, self.shape.active_queries
        q, k, v = self.project(name, x, x.rows // heads * (self.shape.kv_heads or heads))
        selected = self.top_k(self.importance(q, k, heads, count, stream=stage), count) if count else None
        return self.attention(q, k, v, heads, name=name, selected=selected)

    def self_attention(self, name: str, x: Tensor, relative: bool = False) -> Tensor:
        heads = self.shape.heads
        q, k, v = self.project(name, x, x.rows)
        if not relative:
            return self.attention(q, k, v, heads, name=name)
        b, c = (self.weight(f"{name}.{part}_position", x.rows, x.length, spread=0.02) for part in ("key", "value"))
        u, w = (self.weight(f"{name}.{part}_bias", 1, x.rows) for part in ("content", "position"))
        key_bias = self.relative_bias(k, b, u, w, heads)
        return self.attention(q, self.add(k, b), self.add(v, c), heads, name=name, key_bias=key_bias)

    def recall(self, x: Tensor, channels: int) -> Tensor:
        """Stacked target-to-history cross attention: the padded positions read the last `history` bars."""
        shape = self.shape
        age_code = self.constant(np.exp(-np.arange(shape.history) / AGE_SCALES[:, None]))
        bars = self.history(self.input("origin", 1, 1), age_code, channels)
        context = self.activate(self.dense("history.embed", bars, shape.history_width), shape.activation)
        visible = self.input("visible", 1, shape.steps)
        for layer in range(shape.history_layers):
            cross, among, experts = (f"history{layer}.{part}" for part in ("cross", "attention", "experts"))
            x = self.residual(cross, x, self.cross_attention(cross, x, context, visible))
            x = self.residual(among, x, self.self_attention(among, x))
            hidden = self.expand(experts, x, shape.experts * shape.feed_forward)
            logits = self.dense(f"{experts}.router", x, shape.experts)
            x = self.residual(experts, x, self.route(hidden, logits, shape.active_experts))
        return x

    def show_latent(self) -> None:
        """From now on the output also holds the latent state that the head reads, below the head's own rows."""
        rows = self.output.rows
        upper, lower = map(self.constant, np.split(np.eye(rows + self.latent.rows), [rows], axis=1))
        self.output = self.add(self.linear(self.output, upper), self.linear(self.latent, lower))

    def cross_attention(self, name: str, x: Tensor, context: Tensor, visible: Tensor) -> Tensor:
        """The key and value projections act on the few queries, so the context itself is every head's k and v."""
        heads, d = self.shape.heads, x.rows // self.shape.heads
        q = self.linear(self.dense(f"{name}.query", x, x.rows), self.matrix(f"{name}.key", heads * context.rows, d))
        read = self.attention(q, context, context, heads, name=name, scale=d**-0.5, visible=visible)
        return self.linear(read, self.matrix(f"{name}.value", x.rows, context.rows))

    def project(self, name: str, x: Tensor, kv_rows: int) -> tuple[Tensor, Tensor, Tensor]:
        qkv = self.dense(f"{name}.qkv", x, x.rows + 2 * kv_rows)
        return self.rows(qkv, 0, x.rows), self.rows(qkv, x.rows, kv_rows), self.rows(qkv, x.rows + kv_rows, kv_rows)

    def expand(self, name: str, x: Tensor, rows: int) -> Tensor:
        return self.activate(self.dense(f"{name}.in", x, rows), self.shape.activation, self.shape.dropout)

    def residual(self, name: str, x: Tensor, branch: Tensor) -> Tensor:
        x = self.add(x, self.dense(f"{name}.out", branch, x.rows), self.shape.dropout)
        gain, bias = self.weight(f"{name}.norm.weight", 1, x.rows, mean=1), self.weight(f"{name}.norm.bias", 1, x.rows)
        return self.layer_norm(x, gain, bias)

    def dense(self, name: str, x: Tensor, rows: int, gain: float = 1) -> Tensor:
        return self.linear(x, self.matrix(name, rows, x.rows, gain), self.weight(f"{name}.bias", 1, rows))

    def matrix(self, name: str, outputs: int, inputs: int, gain: float = 1) -> Tensor:
        # What the history says starts faint, and decay would erase its path before the network learnt to use it.
        decay = name != "history.embed" and ".cross." not in name
        return self.weight(f"{name}.weight", outputs, inputs, spread=gain * inputs**-0.5, decay=decay)


def position_code(width: int, length: int) -> np.ndarray:
    """Sines on the even rows and cosines on the odd ones, from fast to slow."""
    row = np.arange(width)[:, None]
    angle = np.arange(length) / 10_000 ** (row // 2 * 2 / width)
    return np.where(row % 2, np.cos(angle), np.sin(angle))
