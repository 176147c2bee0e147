"""Training as `train` runs it. Only NVIDIA's GPUs round more coarsely; others run their usual kernels."""

from dataclasses import replace

import numpy as np
import pytest

from aceformer.compute.engine import EngineConfig, State
from aceformer.compute.graph import named_views
from aceformer.compute.opencl import launches, player, program
from aceformer.compute.opencl.assembly import encode, into_phases, place
from aceformer.compute.opencl.mixed import local
from aceformer.compute.opencl.mixed.patterns import find_layers
from aceformer.compute.opencl.operations import signatures
from aceformer.compute.opencl.recording import SharedBlock, record
from aceformer.compute.opencl.schedule import schedule
from aceformer.compute.opencl.tuning import Tuning
from aceformer.model.network import PAPER, Network
from tests.compute.harness import Twins, assert_close, operations_in
from tests.compute.test_engine import SHAPES, twins
from tests.compute.test_operations import Case


def dense(g, x, rows):
    return g.linear(x, g.w(rows, x.rows), g.w(1, rows))


def residual(g, x, branch, dropout=0.3):
    return g.layer_norm(g.add(x, dense(g, branch, x.rows), dropout), g.w(1, x.rows), g.w(1, x.rows))


def feed_forward(g, x, rows, kind, dropout):
    return residual(g, x, g.activate(dense(g, x, rows), kind, dropout), dropout)


def attention(g, x, heads, count=0):
    qkv = dense(g, x, 3 * x.rows)
    q, k, v = (g.rows(qkv, i * x.rows, x.rows) for i in range(3))
    selected = g.top_k(g.importance(q, k, heads, 11, stream=2), min(count, x.length)) if count else None
    return residual(g, x, g.attention(q, k, v, heads, selected=selected))


def convolution(g, n):
    """The biases decide each pair, since rounding must not."""
    bias = g.weight("bias", 1, 24, mean=np.tile([3, 0, 0, 3], 6))
    x = g.activate(g.x(24, n), "sigmoid")
    return g.max_pool(g.activate(g.linear(g.taps(x), g.w(24, 72), bias), "gelu"))


def embedding(g, n):
    past, future = g.input("past", 83, 2 + n // 2 * 2), g.input("future", 5, n)
    joined = g.join(dense(g, past, 24), dense(g, future, 24))
    return g.add(joined, g.constant(np.random.default_rng(n).normal(size=(24, joined.length))))


def used_twice(g, n):
    x, w = g.x(8, n), g.w(8, 8)
    return g.add(residual(g, x, g.linear(g.linear(x, w), w)), x)


LAYERS = {
    "dense": lambda g, n: dense(g, dense(g, g.x(19, n), 83), 5),
    "dense-of-input": lambda g, n: g.linear(g.input("plain", 11, n), g.w(72, 11)),
    "dense-used-twice": used_twice,
    "embed": embedding,
    "feed_forward": lambda g, n: feed_forward(g, g.x(8, n), 37, "softplus", 0),
    "feed_forward-widest": lambda g, n: feed_forward(g, g.x(64, n), 96, "gelu", 0.2),
    "offset": lambda g, n: g.add(g.add(dense(g, g.x(3, n), 5), g.w(5, n)), g.w(5, n)),
    "convolution": convolution,
    "self_attention": lambda g, n: attention(g, g.x(24, n), heads=3),
    "self_attention-pruned": lambda g, n: g.pruned_tail(
        feed_forward(g, attention(g, g.x(16, n), heads=4), 37, "gelu", 0.2), 1 + n // 4
    ),
    "self_attention-half-pruned": lambda g, n: g.pruned_tail(attention(g, g.x(8, n), heads=1), 1 + n // 2),
    "self_attention-narrow": lambda g, n: attention(g, g.x(8, n), heads=8),
    "self_attention-all-selected": lambda g, n: attention(g, g.x(16, n), heads=4, count=n),
}


def build(name, length):
    graph = Case()
    return graph.ends_in(LAYERS[name](graph, length))


def assert_gradients_agree(both, tolerance):
    """In norm, for each weight. bf16 rounds by up to 0.4%."""
    (loss, found), (true_loss, true) = (e.gradient(both.batch) for e in (both.fast, both.reference))
    assert_close(loss, true_loss, 2e-3, "loss", floor=both.graph.loss.size**0.5)
    found, floor = named_views(both.graph.weights, found), np.linalg.norm(true) / 100
    for name, part in named_views(both.graph.weights, true).items():
        error = np.linalg.norm(found[name] - part) / max(np.linalg.norm(part), floor)
        assert error < tolerance, f"{name} is off by {error:.3g}"


@pytest.mark.parametrize("name", LAYERS)
def test_layer_matches_reference(device, name):
    graph = build(name, 9)
    assert name.split("-")[0] in {layer.operation for layer in find_layers(graph.tensors).values()}
    for length in (1, 9, 32, 85, 117):
        assert_gradients_agree(Twins(device, build(name, length), mixed=True), 0.015)


@pytest.mark.parametrize("name", LAYERS)
def test_layer_gradient_matches_finite_differences(device, name):
    Twins(device, build(name, 23), mixed=True).assert_gradient_is_the_slope(tolerance=0.1)


@pytest.mark.parametrize("name", LAYERS)
def test_a_nan_reaches_the_loss(device, name):
    both = Twins(device, build(name, 9), mixed=True)
    next(iter(named_views(both.graph.inputs, both.samples).values()))[1] = np.nan
    both.fast.store_samples(0, both.samples)
    assert np.isnan(both.fast.gradient(both.batch)[0])


@pytest.mark.parametrize(("length", "heads", "count"), [(9, 2, 4), (85, 4, 25), (117, 16, 13), (301, 8, 37)])
def test_the_same_queries_are_selected(device, length, heads, count):
    """Small whole numbers times eighths are exact in bf16, so rounding cannot change the choice."""
    graph, rng = Case(), np.random.default_rng(3)
    graph.ends_in(attention(graph, graph.x(16, length, "x"), heads, count))
    weights = np.round(8 * graph.initial_weights(0)) / 8
    named_views(graph.weights, weights)["x"][:] = 0
    assert_gradients_agree(
        Twins(device, graph, weights=weights, mixed=True, x=rng.integers(-4, 5, (3, 16, length))), 0.02
    )


def test_these_cases_reach_every_kernel():
    tuning = Tuning("nvidia", wide=4, group=512, groups=8, smallest_team=64)
    graphs = [(build(case, length), batch) for case in LAYERS for length, batch in ((9, 3), (85, 3), (21, 45))]
    reached = {name for graph, batch in graphs for name in operations_in(graph, tuning, True, batch)}
    assert set(signatures("nvidia")) - reached <= set(signatures("gpu"))


@pytest.mark.parametrize("teams", [1, 4, 8])
def test_local_memory_keeps_each_tensor_until_its_last_reader(teams):
    """Plays the shipped network's tape on one place that remembers who wrote it last."""
    graph, tuning = Network(SHAPES["pretrained"]), Tuning("nvidia", wide=4, group=512, groups=8, smallest_team=64)
    shared = SharedBlock(graph, tuning, mixed=True)
    early, late = schedule(record(graph, EngineConfig(batch=64), shared, training=True), 64, 2**29)
    phases = into_phases(early) + into_phases(late)
    place(phases, shared.size + shared.weights_end)
    kept, held = local.kept_locally(phases, shared.size, teams), set()
    assert 0 < teams * max(map(local.local_size, kept)) <= local.LOCAL_FLOATS
    for phase in phases:
        assert {x.region for instruction in phase for x in instruction.reads} & kept <= held
        held = {x.region for instruction in phase for x in instruction.writes} & kept or held
        assert len(held) <= 1


def test_forecasts_have_the_same_tape_whichever_precision_trains():
    """An unrolled program holds the addresses, so another tape would be compiled anew, and not be the one on trial."""
    graph, tuning = Network(SHAPES["pretrained"]), Tuning("nvidia", wide=4, group=512, groups=8, smallest_team=64)

    def words(mixed):
        shared = SharedBlock(graph, tuning, mixed)
        phases = into_phases(schedule(record(graph, EngineConfig(), shared, training=False), 1, 2**29)[0])
        place(phases, shared.size)
        return encode(phases, [])

    np.testing.assert_array_equal(words(True), words(False))


def test_the_length_of_the_data_is_in_no_program():
    graph, tuning = Network(SHAPES["history"]), Tuning("nvidia", wide=4, group=512, groups=8, smallest_team=64)

    def calls(ring):
        tape = record(graph, EngineConfig(series=(ring, 3)), SharedBlock(graph, tuning, True), training=True)
        [load] = [instruction for instruction in tape.instructions if instruction.operation == "load_history"]
        place([[load]], 0)
        return program._call(load, True, True), program._unrolled_call(load, encode([[load]], [])[0], set())

    assert calls(1000) == calls(1001)


def test_layers_cover_the_papers_network():
    network = Network(PAPER)
    layers = find_layers(network.needed_for(network.loss))
    covered = {x for end, layer in layers.items() for x in (end, *layer.inner)}
    left = {x.operation for x in network.tensors if x not in covered}
    assert not left & {"linear", "attention", "layer_norm", "activate", "taps", "max_pool"}


@pytest.mark.slow
@pytest.mark.parametrize("name", SHAPES)
def test_network_matches_reference(device, name):
    """Rounding may change which queries are chosen, and which row wins a pool."""
    assert_gradients_agree(twins(device, name, batch=16, mixed=True), 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pretrained", "history"])
def test_network_matches_reference_in_the_work_groups_of_a_large_batch(device, monkeypatch, name):
    for_mixed = Tuning.for_mixed
    monkeypatch.setattr(Tuning, "for_mixed", lambda tuning, batch: for_mixed(tuning, 2**20))
    both = twins(device, name, batch=16, mixed=True)
    assert both.fast.training.passes.tuning.paired == both.fast.shared.mixed
    assert_gradients_agree(both, 0.1)


@pytest.mark.parametrize("rounds", [0.4, 0.7, 1.3])
@pytest.mark.parametrize("name", ["feed_forward", "offset", "convolution", "self_attention-all-selected"])
def test_teams_share_work_groups(device, name, rounds):
    tuning = Tuning.of(device.runtime)
    batch = int(rounds * tuning.groups * tuning.group / tuning.smallest_team) | 1
    assert_gradients_agree(Twins(device, build(name, 21), batch, mixed=True), 0.015)


@pytest.mark.parametrize("length", [9, 40, 85, 117])
def test_a_large_batch_sums_gradients_over_any_number_of_strips(device, length):
    tuning = Tuning.of(device.runtime)
    batch = int(0.6 * tuning.groups * tuning.group / tuning.smallest_team) | 3
    assert_gradients_agree(Twins(device, build("feed_forward", length), batch, mixed=True), 0.015)


@pytest.mark.parametrize("most", [3000, 100_000])
def test_short_launches_give_the_same_bits(device, monkeypatch, most):
    monkeypatch.setattr(player, "SCRATCH_FLOATS", 1)
    whole = Twins(device, build("self_attention-all-selected", 40), mixed=True)
    gradient = whole.fast.gradient(whole.batch)[1]
    monkeypatch.setattr(launches, "MOST_WORK", most)
    short = Twins(device, whole.graph, mixed=True)
    np.testing.assert_array_equal(short.fast.gradient(short.batch)[1], gradient)
    assert_gradients_agree(short, 0.015)


@pytest.mark.slow
def test_training_ends_at_the_same_loss(device):
    """The outcomes' size can be read from the window, so there is much to learn."""
    both, rng = twins(device, "pretrained", batch=1024), np.random.default_rng(0)
    inputs = named_views(both.graph.inputs, both.samples)
    inputs["target"][:, :3] *= np.exp(inputs["past"][:, :1, -5:].mean(2, keepdims=True) * 2)
    batches, rates = rng.integers(0, 1024, (400, 32)), np.linspace(3e-3, 0, 400)
    config, losses = EngineConfig(batch=32, capacity=1024), []
    for mixed in (False, True):
        engine = device.engine(both.graph, replace(config, mixed_precision=mixed))
        engine.load(State.fresh(both.weights))
        engine.store_samples(0, both.samples)
        losses.append(engine.train(batches, rates))
    exact, mixed = (loss[-100:].mean() for loss in losses)
    assert exact < 0.8 * losses[0][:10].mean()
    assert mixed == pytest.approx(exact, rel=0.01)
