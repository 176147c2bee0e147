"""Finds the runs of a graph's operations that one layer of `layers.py` can stand for."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from aceformer.compute.graph import SOURCES, Tensor

# What a warp's registers hold
WIDEST_RESIDUAL = 64  # rows
HEAD_SIZES = (1, 2, 4, 8)
MOST_SAMPLED, MOST_RANKED = 64, 1024  # keys, and queries


@dataclass(frozen=True)
class Layer:
    operation: str
    inputs: tuple[Tensor | None, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    inner: tuple[Tensor, ...] = ()  # results that it never writes


def find_layers(tensors: list[Tensor]) -> dict[Tensor, Layer]:
    """The layers by the tensor that each ends in. Whatever none of them covers keeps its own operation."""
    readers = Counter(x for tensor in tensors for x in tensor.inputs)
    layers: dict[Tensor, Layer] = {}
    covered: set[Tensor] = set()
    for tensor in reversed(tensors):
        layer = None if tensor in covered else _layer(tensor, readers)
        inside = Counter(x for reader in (tensor, *layer.inner) for x in reader.inputs) if layer else readers
        if layer and all(readers[x] == inside[x] for x in layer.inner):
            layers[tensor] = layer
            covered.update(layer.inner)
    return layers


def _layer(y: Tensor, readers: Counter) -> Layer | None:
    if _is_dense(y):
        return Layer("dense", y.inputs)
    if embedding := _embedding(y):
        return embedding
    match y:
        case Tensor("layer_norm", inputs=(Tensor("add", inputs=(x, Tensor() as product)) as total, gain, shift)):
            if _is_biased(product) and y.rows % 8 == 0 and y.rows <= WIDEST_RESIDUAL:
                return _residual(x, total, product, gain, shift)
        case Tensor("max_pool", inputs=(Tensor("activate", inputs=(Tensor() as product,)) as active,)):
            if _is_dense(product) and product.rows % 8 == 0 and not active.settings["dropout"]:
                return _convolution(product, active)
        case Tensor("add", inputs=(Tensor() as x, Tensor("weight" | "constant" | "input"))):
            if readers[x] == 1 and x.operation not in (*SOURCES, "rows") and not y.settings["dropout"]:
                return Layer("offset", y.inputs)
    return None


def _is_dense(y: Tensor | None) -> bool:
    match y:
        case Tensor("linear", inputs=(Tensor() as x, Tensor("weight") as weight, None | Tensor("weight"))):
            return x.rows == weight.length
    return False


def _is_biased(y: Tensor) -> bool:
    return _is_dense(y) and y.inputs[2] is not None


def _embedding(y: Tensor) -> Layer | None:
    """Its inner tensors begin with the inputs. A lane takes two positions, so the second must begin at an even one."""
    match y:
        case Tensor("add", inputs=(Tensor("join", inputs=(Tensor() as a, Tensor() as b)) as both, Tensor("constant"))):
            inputs = [x for part in (a, b) if _is_biased(part) and (x := part.inputs[0]) and x.operation == "input"]
            fits = y.rows % 8 == 0 and y.rows <= WIDEST_RESIDUAL and a.length % 2 == 0
            if len(set(inputs)) == 2 and fits and not y.settings["dropout"]:
                operands, lengths = (y.inputs[1], *a.inputs[1:], *b.inputs[1:]), [a.length, b.length]
                return Layer("embed", operands, {"lengths": lengths}, (*inputs, a, b, both))
    return None


def _residual(x: Tensor | None, total: Tensor, product: Tensor, *norm: Tensor | None) -> Layer | None:
    branch, *weights = product.inputs
    match branch:
        case Tensor("activate", inputs=(Tensor() as first,)) if branch.settings["dropout"] == total.settings["dropout"]:
            settings = {"kind": branch.settings["kind"], "hidden_stream": branch.settings["stream"]}
            layer: Layer | None = Layer("feed_forward", (), settings, (first,))
        case Tensor("attention", total.rows):
            layer = _attention(branch)
        case _:
            return None
    kept = (x,) if branch.operation == "attention" else ()  # there x may be the tail of what the keys come from
    whole = _before_tail(x)[0] if kept else x
    if not (layer and _is_biased(first := layer.inner[0]) and first.inputs[0] in (x, whole)):
        return None
    inputs, inner = (*kept, *first.inputs, *weights, *norm), (*layer.inner, branch, product, total)
    return Layer(layer.operation, inputs, total.settings | layer.settings, inner)


def _before_tail(y: Tensor | None) -> tuple[Tensor | None, tuple[Tensor, ...]]:
    """The tensor whose last positions y is, and (y,). Or else y, and ()."""
    return (y.inputs[0], (y,)) if y and y.operation == "tail" else (y, ())


def _attention(y: Tensor) -> Layer | None:
    """Its first inner tensor is the projection, whose thirds are q, k and v."""
    queries, tails = _before_tail(y.inputs[0])
    match (queries, *y.inputs[1:]):
        case (Tensor("rows", inputs=(Tensor() as qkv,)) as q, Tensor() as k, Tensor() as v, selected, None, None):
            thirds = [(x.inputs, x.settings) for x in (q, k, v)]
            if thirds != [((qkv,), {"first": i * q.rows, "count": q.rows}) for i in range(3)]:
                return None
        case _:
            return None
    heads = y.settings["heads"]
    if q.rows // heads not in HEAD_SIZES:
        return None
    settings = {"heads": heads, "scale": y.settings["scale"]}
    match selected:
        case None:
            return Layer("self_attention", (), settings, (qkv, q, k, v, *tails))
        case Tensor("top_k", inputs=(Tensor("importance", heads_ranked) as scores,)) if scores.inputs == (q, k):
            samples, stream = scores.settings["samples"], scores.settings["stream"]
            if heads_ranked == heads and samples <= MOST_SAMPLED and y.length <= MOST_RANKED:
                settings |= {"count": selected.length, "samples": samples, "keys_stream": stream}
                return Layer("self_attention", (), settings, (qkv, q, k, v, scores, selected))
    return None


def _convolution(product: Tensor, active: Tensor) -> Layer | None:
    match product.inputs:
        case (Tensor("taps", inputs=(Tensor() as x,)) as taps, *weights) if x.rows % 8 == 0:
            return Layer("convolution", (x, *weights), {"kind": active.settings["kind"]}, (taps, product, active))
    return None
