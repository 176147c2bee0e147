"""Each operation alone: the kernel against the reference, and both gradients against finite differences."""

import numpy as np
import pytest

from aceformer.compute.graph import ACTIVATIONS, Graph
from aceformer.compute.opencl.lowering import CPU_KEYS
from aceformer.compute.opencl.operations import signatures
from aceformer.compute.opencl.tuning import Tuning
from tests.compute.harness import RING, Twins, assert_close, operations_in


class Case(Graph):
    def x(self, rows, length, name=None):
        """A tensor that differs from sample to sample, and whose gradient shows in a weight's."""
        name = name or f"x{len(self.inputs)}"
        return self.add(self.input(name, rows, length), self.weight(name, rows, length, spread=0.1))

    def w(self, rows, length):
        return self.weight(f"w{len(self.weights)}", rows, length, spread=length**-0.5)

    def ends_in(self, y):
        """A loss whose gradient differs at each element of y."""
        self.output = y
        self.loss = self.activate(self.add(y, self.x(y.rows, y.length)), "tanh")
        return self


def attend(g, n, heads=2, kv_heads=2, d=2, queries=None, count=0, bias=False, visible=False, shared=False):
    queries = queries or n
    q, k = g.x(heads * d, queries, "q"), g.x(kv_heads * d, n, "k")
    return g.attention(
        q,
        k,
        k if shared else g.x(kv_heads * d, n),
        heads,
        selected=g.top_k(g.importance(q, k, heads, 4, stream=0), min(count, n)) if count else None,
        key_bias=g.x(kv_heads, n) if bias else None,
        visible=g.constant(np.linspace(1, n, queries).round()[None]) if visible else None,
    )


def used_twice(g, n):
    x, w = g.x(5, n), g.w(5, 5)
    return g.add(g.linear(g.linear(x, w), w), x)


def split(g, n):
    x = g.x(6, n)
    return g.add(g.rows(x, 3, 3), g.activate(g.rows(x, 0, 3), "elu"))


def residual(g, n):
    x = g.x(5, n)
    hidden = g.activate(g.linear(x, g.w(11, 5), g.w(1, 11)), "gelu", 0.3)
    return g.layer_norm(g.add(x, g.linear(hidden, g.w(5, 11), g.w(1, 5)), 0.3), g.w(1, 5), g.w(1, 5))


def loss(g, n, gated=False):
    basis = g.constant(np.linspace(-1, 1, 15 * n).reshape(15, n))
    levels = g.constant(
        np.array([[0.1, 0.5, 0.8, 0.9, 0.3], [0, 0, 0, 1, 2], [0.3, 0.2, 0.1, 0.2, 0.4], [1, 1, 1, 0.5, 0]])
    )
    head, target, gate = g.x(4, n), g.input("target", 4, n), g.input("gate", 1, n) if gated else None
    return g.forecast_loss(head, target, basis, levels, gate, point_weight=0.7, huber=1.0)


OPERATIONS = {
    "linear": lambda g, n: g.linear(g.x(19, n), g.w(21, 19), g.w(1, 21)),
    "linear-deep": lambda g, n: g.linear(g.linear(g.x(3, n), g.w(133, 3)), g.w(6, 133), g.w(1, 6)),
    "linear-large": lambda g, n: g.linear(g.x(35, n), g.w(61, 35)),
    "linear-blocks": lambda g, n: g.linear(g.x(6, n), g.w(15, 2)),
    "used-twice": used_twice,
    "residual": residual,
    "taps": lambda g, n: g.taps(g.x(3, n)),
    **{kind: lambda g, n, kind=kind: g.activate(g.x(3, n), kind, 0.25) for kind in ACTIVATIONS},
    "add": lambda g, n: g.add(g.x(3, n), g.x(3, n), 0.4),
    "layer-norm": lambda g, n: g.layer_norm(g.x(7, n), g.w(1, 7), g.w(1, 7)),
    "max-pool": lambda g, n: g.max_pool(g.x(6, n)),
    "rows": split,
    "tail": lambda g, n: g.tail(g.x(3, n), min(n, 5)),
    "pruned-tail": lambda g, n: g.pruned_tail(residual(g, n), min(n, 5)),
    "route": lambda g, n: g.route(g.x(15, n), g.x(5, n), 2),
    "relative-bias": lambda g, n: g.relative_bias(g.x(6, n), g.w(6, n), g.w(1, 6), g.w(1, 6), 3),
    "join": lambda g, n: g.join(g.x(3, n), g.x(3, 1 + n // 3)),
    "loss": loss,
    "loss-gated": lambda g, n: loss(g, n, gated=True),
    "squared-error": lambda g, n: g.squared_error(g.x(3, n), g.input("target", 3, n)),
    "policy-loss": lambda g, n: g.policy_loss(g.x(15, n), g.input("rewards", 15, n), 5, 0.3),
    "attention": attend,
    "attention-narrow": lambda g, n: attend(g, n, heads=3, kv_heads=3, d=1),
    "attention-grouped": lambda g, n: attend(g, n, heads=4, d=4),
    "attention-causal": lambda g, n: attend(g, n, visible=True),
    "attention-biased": lambda g, n: attend(g, n, heads=2, kv_heads=1, d=8, bias=True),
    "attention-probabilistic": lambda g, n: attend(g, n, count=6),
    "attention-probabilistic-grouped": lambda g, n: attend(g, n, heads=6, count=37),
    "attention-probabilistic-causal": lambda g, n: attend(g, n, heads=4, count=9, bias=True, visible=True),
    "attention-history": lambda g, n: attend(g, n, heads=4, kv_heads=1, d=16, queries=5, visible=True, shared=True),
}
SMALL, LONG = pytest.param(9, marks=pytest.mark.small), 301  # LONG is above a work-group's size


def build(name, length):
    graph = Case()
    return graph.ends_in(OPERATIONS[name](graph, length))


@pytest.mark.parametrize("length", [1, SMALL, 32, 65, LONG])
@pytest.mark.parametrize("name", OPERATIONS)
def test_kernel_matches_reference(device, name, length):
    Twins(device, build(name, length)).assert_agree()


@pytest.mark.parametrize("name", OPERATIONS)
def test_gradient_matches_finite_differences(device, name):
    Twins(device, build(name, 23)).assert_gradient_is_the_slope()


@pytest.mark.parametrize("name", ["linear-deep", "attention-biased", "attention-probabilistic-grouped"])
def test_long_gradient_matches_finite_differences(device, name):
    """A CPU takes other ways through these on long rows."""
    Twins(device, build(name, 147), batch=2).assert_gradient_is_the_slope()


@pytest.mark.parametrize("length", [pytest.param(150, marks=pytest.mark.small), 9001])
def test_long_history_with_masks(device, length):
    """Long enough for a GPU to cut the keys into parts, some wholly masked, and to spread a sample over groups."""
    Twins(device, build("attention-history", length), batch=2).assert_agree()


@pytest.mark.parametrize("name", ["attention-probabilistic", "layer-norm", "linear"])
def test_lengths_above_any_work_group_limit(device, name):
    Twins(device, build(name, 1031 if "attention" in name else 8209), batch=1).assert_agree()


@pytest.mark.parametrize("length", [CPU_KEYS, CPU_KEYS + 1])
def test_the_most_keys_whose_probabilities_are_kept(device, length):
    Twins(device, build("attention-probabilistic-causal", length)).assert_agree()


def test_head_size_outside_the_usual(device):
    graph = Case()
    Twins(device, graph.ends_in(attend(graph, 21, d=3, count=7))).assert_agree()


@pytest.mark.parametrize("name", ["attention-biased", "attention-history", "attention-causal"])
@pytest.mark.parametrize("level", [10_000, -10_000])
@pytest.mark.parametrize("length", [70, 200])
def test_scores_of_ten_thousand(device, name, level, length):
    """Every score lies near `level`. float32 resolves 0.001 there, which bounds the agreement."""
    graph = build(name, length)
    q, k = (np.random.default_rng(3).normal(size=(3, x.rows, x.length)) for x in map(graph.inputs.get, "qk"))
    d = q.shape[1] // next(t.settings["heads"] for t in graph.tensors if t.operation == "attention")
    q[:, ::d], k[:, ::d] = level * d**0.5 / 100, 100 + k[:, ::d] / 100
    twins = Twins(device, graph, weights=0 * graph.initial_weights(0), q=q, k=k)
    assert_close(twins.fast.infer(twins.samples), twins.reference.infer(twins.samples), 2e-3, "output")
    assert_close(*(e.gradient(twins.batch)[1] for e in (twins.fast, twins.reference)), 2e-2, "gradient")


@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_activations_far_from_zero(device, kind):
    graph = Case()
    graph.ends_in(graph.activate(graph.x(1, 8), kind))
    twins = Twins(device, graph, batch=1, x0=np.array([[[-1e4, -200, -90, -20, 20, 90, 200, 1e4]]]))
    np.testing.assert_allclose(twins.fast.infer(twins.samples), twins.reference.infer(twins.samples), 1e-5, 1e-5)
    twins.assert_agree()


@pytest.mark.parametrize("length", [SMALL, pytest.param(140, marks=pytest.mark.small), 700, 5000])
def test_top_k_gives_ties_to_the_lower_position(device, length):
    graph = Case()
    graph.ends_in(graph.top_k(graph.input("scores", 2, length), min(length, 35)))
    scores = np.random.default_rng(4).integers(0, 20, (2, 2, length))
    twins = Twins(device, graph, batch=2, scores=scores)
    best = sorted(range(length), key=lambda i: (-scores[1, 1, i], i))[:35]
    assert twins.fast.infer(twins.samples)[1, 1].tolist() == best
    np.testing.assert_array_equal(twins.fast.infer(twins.samples), twins.reference.infer(twins.samples))


def test_importance_matches_reference(device):
    graph = Case()
    graph.ends_in(graph.importance(graph.input("q", 8, 45), graph.input("k", 4, 45), 4, 11, stream=2))
    Twins(device, graph).assert_agree()


@pytest.mark.small
def test_history_reads_the_ring_backwards(device):
    graph = Case()
    age_code = graph.constant(np.arange(2 * 21).reshape(2, 21))
    graph.ends_in(graph.history(graph.input("origin", 1, 1), age_code, RING[1]))
    Twins(device, graph, origin=np.array([4, 36, 49])[:, None, None]).assert_agree(1e-5)


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_nan_is_passed_on(device, name):
    twins = Twins(device, build(name, 9))
    twins.samples[1] = np.nan
    assert np.isnan(twins.fast.infer(twins.samples)).any(axis=(1, 2)).tolist() == [False, True, False]


def test_these_cases_reach_every_kernel(device):
    tuning = Tuning.of(device.runtime)
    reached = {name for case in OPERATIONS for name in operations_in(build(case, LONG), tuning, mixed=False)}
    other_tuning = {"transpose"} if device.runtime.is_gpu else {"join_product", "multiply_jointly"}
    offered = set(signatures("gpu" if tuning.gpu else "cpu"))
    assert reached | other_tuning | {"load_history"} == offered  # the last has a test of its own
