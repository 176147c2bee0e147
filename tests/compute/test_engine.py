"""The whole network and the optimiser, on the device against the reference."""

from dataclasses import replace

import numpy as np
import pytest

from aceformer.compute.device import Device
from aceformer.compute.engine import State
from aceformer.compute.graph import Graph
from aceformer.compute.opencl import launches, player, training
from aceformer.compute.opencl.tuning import Tuning
from aceformer.config.model import Architecture
from aceformer.features.stream import series_width
from aceformer.model import head
from aceformer.model.network import PAPER, Network
from tests.compute.harness import Twins, assert_close

TINY = Architecture(window=8, horizon=3, width=8, feed_forward=7, heads=2, stages=1, blocks=1, sampling=1)
SHAPES = {
    "tiny": TINY,
    "paper": PAPER,
    "odd": replace(TINY, window=38, width=12, feed_forward=21, heads=3, kv_heads=1, stages=2, activation="softplus"),
    "wide": replace(TINY, feed_forward=259, sampling=0),
    "relative": replace(TINY, attention="relative", activation="elu"),
    "history": replace(TINY, history=29, history_layers=2, experts=3),
    "long": replace(TINY, window=520, feed_forward=70, sampling=5),
    "pretrained": Architecture(horizon=24, dropout=0),
    "padded": replace(TINY, padding=7),
    "no-blocks": replace(TINY, blocks=0),
}
EXTRAS = {"odd": 2, "history": 1}


def twins(device, name, batch=3, mixed=False):
    shape, rng = SHAPES[name], np.random.default_rng(0)
    extras = EXTRAS.get(name, 0)
    network = Network(shape, extras, head.usual_table(shape.steps) + np.linspace(-0.1, 0.2, shape.steps))
    weights = network.initial_weights(0)
    target = rng.uniform(0.2, 2, (batch, 4, shape.steps))  # the close, the high, the low and the step's weight
    target[:, 0] *= rng.choice([-2, 2], (batch, shape.steps))
    target[:, 2] *= -1
    gate = np.arange(batch)[:, None, None] % 3 != 1
    inputs = {"target": target, "gate": gate, "prior": rng.normal(0, 0.3, (batch, head.ROWS, shape.steps))}
    if shape.history:
        origin = np.linspace(0, 49, batch).round()[:, None, None]
        inputs |= {"origin": origin, "visible": np.minimum(origin + 1, shape.history)}
    weights += rng.normal(0, 0.05, len(weights))
    return Twins(device, network, batch, weights, series_width(extras), mixed, **inputs)


@pytest.mark.parametrize("name", SHAPES)
def test_network_matches_reference(device, name):
    twins(device, name).assert_agree(3e-4)


@pytest.mark.parametrize("name", ["odd", "relative", "history"])
def test_network_gradient_matches_finite_differences(device, name):
    twins(device, name, batch=2).assert_gradient_is_the_slope()


@pytest.mark.parametrize("name", ["tiny", "relative", "history", "no-blocks"])
def test_pruning_changes_no_output_and_no_gradient(name, monkeypatch):
    """Under dropout too, so a stored model goes on learning as it did."""
    monkeypatch.setattr(Twins, "poison", lambda _: None)
    pruned = twins(Device(None), name)
    monkeypatch.setattr(Graph, "pruned_tail", Graph.tail)
    whole = twins(Device(None), name)
    assert_close(pruned.reference.infer(pruned.samples), whole.reference.infer(whole.samples), 1e-12, "output")
    assert_close(*(each.reference.gradient(each.batch)[1] for each in (pruned, whole)), 1e-12, "gradient")


def test_the_last_block_computes_only_the_positions_that_the_head_reads():
    network = Network(SHAPES["pretrained"])
    lengths = [x.length for x in network.tensors if x.operation in ("attention", "layer_norm")]
    assert lengths == [84, 84, 84, 24, 24, 24]


@pytest.mark.small
def test_adamw_steps_match_reference(device):
    both = twins(device, "tiny", batch=2)
    batches, rates = np.array([[0, 1], [1, 1], [1, 0]]), np.array([0.01, 0.003, 0.02])
    gradient = both.reference.gradient(batches[0])[1]
    assert np.linalg.norm(gradient) > both.fast.config.clip
    assert_close(both.fast.train(batches, rates), both.reference.train(batches, rates), 1e-4, "losses")
    got, true = both.fast.state(), both.reference.state()
    assert got.step == true.step == 3
    assert_close(got.first_moment, true.first_moment, 1e-3, "first moment")
    assert_close(got.second_moment, true.second_moment, 1e-3, "second moment")
    moved = true.second_moment > 1e-12  # Adam blows the rounding in a zero gradient up to a whole step
    assert_close((got.weights - both.weights)[moved], (true.weights - both.weights)[moved], 5e-3, "weights")


@pytest.mark.small
def test_slots_take_several_samples(device, monkeypatch):
    monkeypatch.setattr(player, "SCRATCH_FLOATS", 1)
    both = twins(device, "relative")
    assert both.fast.training.passes.slots == 1
    both.assert_agree(3e-4)


@pytest.mark.parametrize("name", [pytest.param("tiny", marks=pytest.mark.small), "wide", "history"])
def test_idle_compute_units_take_the_weights_gradients(device, name, monkeypatch):
    tuning = Tuning.of(device.runtime)
    monkeypatch.setattr(Tuning, "of", lambda runtime: replace(tuning, groups=max(tuning.groups, 4)))
    both = twins(device, name, batch=2)
    assert bool(both.fast.training.passes.late) == tuning.gpu
    both.assert_agree(3e-4)


@pytest.mark.parametrize("most", [3000, pytest.param(15_000, marks=pytest.mark.small), 30_000, 400_000])
def test_short_launches_give_the_same_bits(device, monkeypatch, most):
    """Cut within phases, between phases and between samples. A CPU has no watchdog, and is never cut."""
    monkeypatch.setattr(player, "SCRATCH_FLOATS", 1)
    whole = twins(device, "tiny")
    output, gradient = whole.fast.infer(whole.samples), whole.fast.gradient(whole.batch)[1]
    monkeypatch.setattr(launches, "MOST_WORK", most)
    short = twins(device, "tiny")
    np.testing.assert_array_equal(short.fast.infer(short.samples), output)
    np.testing.assert_array_equal(short.fast.gradient(short.batch)[1], gradient)
    assert (len(short.fast.training.passes.steps) > 1) == device.runtime.is_gpu


@pytest.mark.parametrize("rounds", [0.7, 1.3])
def test_teams_share_work_groups(device, rounds):
    """A batch that fills the device, with a last group and a last round that are not full."""
    tuning = Tuning.of(device.runtime)
    twins(device, "wide", int(rounds * tuning.groups * tuning.group / tuning.smallest_team) | 1).assert_agree(1e-3)


@pytest.mark.parametrize("name", ["odd", "history", "long"])
def test_a_forecast_does_not_depend_on_its_batch(device, name):
    both = twins(device, name, batch=7)
    alone = [both.fast.infer(sample[None])[0] for sample in both.samples]
    np.testing.assert_array_equal(both.fast.infer(both.samples), alone)
    np.testing.assert_array_equal(both.fast.infer(np.tile(both.samples, (100, 1)))[-7:], alone)


@pytest.mark.parametrize("name", ["paper", "history", "long"])
def test_training_is_repeatable_and_resumable(device, name, monkeypatch):
    batches, rates = np.random.default_rng(5).integers(0, 9, (6, 9)), np.linspace(1e-3, 1e-2, 6)
    whole, first_half, second_half = (twins(device, name, batch=9, mixed=True).fast for _ in range(3))
    first_half.train(batches[:3], rates[:3])
    second_half.load(first_half.state())
    late_losses = second_half.train(batches[3:], rates[3:])
    monkeypatch.setattr(training, "STEPS_AT_ONCE", 4)
    np.testing.assert_array_equal(whole.train(batches, rates)[3:], late_losses)
    np.testing.assert_array_equal(whole.state().weights, second_half.state().weights)


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_other_cpus(device, lanes, monkeypatch):
    """The vector widths of NEON, AVX2 and AVX-512, whatever this device has."""
    monkeypatch.setattr(Tuning, "of", lambda runtime: Tuning("cpu", wide=lanes, group=1, groups=2))
    for name in ("odd", "relative", "long", "history"):
        twins(device, name).assert_agree(3e-4)


@pytest.mark.slow
def test_a_specialised_program(device, monkeypatch):
    """As a GPU builds them, whatever this device is."""
    tuning = Tuning.of(device.runtime)
    monkeypatch.setattr(Tuning, "of", lambda runtime: replace(tuning, specialised=True))
    twins(device, "history").assert_agree(3e-4)


def test_loading_a_state_heals_a_diverged_engine(device):
    both = twins(device, "history")
    both.fast.load(State.fresh(np.full_like(both.weights, np.nan)))
    assert np.isnan(both.fast.train(both.batch[None], np.ones(1))).all()
    both.fast.load(State.fresh(both.weights))
    both.assert_agree(3e-4)
