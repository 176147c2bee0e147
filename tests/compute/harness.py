"""Runs one graph on the device and on the float64 reference."""

import numpy as np
import pyopencl as cl

from aceformer.compute.engine import EngineConfig, State
from aceformer.compute.graph import named_views
from aceformer.compute.opencl.recording import SharedBlock, record
from aceformer.compute.opencl.schedule import schedule
from aceformer.compute.reference.engine import ReferenceEngine

RING = (37, 3)


class Twins:
    def __init__(self, device, graph, batch=3, weights=None, series_width=RING[1], mixed=False, **inputs):
        rng = np.random.default_rng(1)
        self.graph, self.batch = graph, np.arange(batch)[::-1]
        self.weights = graph.initial_weights(0) if weights is None else weights.astype(np.float32)
        drawn = {name: rng.normal(size=(batch, x.rows, x.length)) for name, x in graph.inputs.items()}
        self.samples = graph.pack_samples(drawn | inputs)
        series = rng.normal(size=(50, series_width))  # more than the ring holds
        config = EngineConfig(
            seed=7, batch=batch, capacity=batch, series=(RING[0], series_width), mixed_precision=mixed
        )
        self.fast, self.reference = device.engine(graph, config), ReferenceEngine(graph, config, np.float64)
        for engine in (self.fast, self.reference):
            engine.load(State.fresh(self.weights))
            engine.store_samples(0, self.samples)
            engine.store_series(0, series[:20])
            engine.store_series(20, series[20:])
        self.poison()
        assert not getattr(self.fast, "mixed_error", None)  # or a test of mixed precision would pass in float32

    def poison(self):
        """Fill the slots with NaN, so that reading padding or anything unwritten shows."""
        start = 4 * self.fast.shared.size
        for memory in (self.fast.inference.memory, self.fast.training.passes.memory):
            cl.enqueue_fill_buffer(self.fast.queue, memory, np.float32("nan"), start, memory.size - start)

    def assert_agree(self, tolerance=1e-4):
        assert_close(self.fast.infer(self.samples), self.reference.infer(self.samples), tolerance, "output")
        (loss, gradient), (true_loss, true_gradient) = (e.gradient(self.batch) for e in (self.fast, self.reference))
        assert_close(loss, true_loss, tolerance, "loss", floor=1)
        floor = np.abs(true_gradient).max() / 10  # some gradients, such as a key bias's, are zero but for rounding
        for name, true in named_views(self.graph.weights, true_gradient).items():
            assert_close(named_views(self.graph.weights, gradient)[name], true, tolerance, name, floor)

    def assert_gradient_is_the_slope(self, tolerance=1e-3):
        """Both gradients against central differences of the float64 loss, along a direction in each weight."""
        rng = np.random.default_rng(2)
        gradients = {tolerance: self.fast.gradient(self.batch)[1], 1e-5: self.reference.gradient(self.batch)[1]}
        floor = np.abs(gradients[1e-5]).max() / 10
        for name in self.graph.weights:
            direction = np.zeros(len(self.weights))
            part = named_views(self.graph.weights, direction)[name]
            part[:] = rng.normal(size=part.shape)
            slope = (self._loss(self.weights + 1e-7 * direction) - self._loss(self.weights - 1e-7 * direction)) / 2e-7
            for allowed, gradient in gradients.items():
                assert_close(gradient @ direction, slope, allowed, name, floor)
        self.reference.load(State.fresh(self.weights))

    def _loss(self, weights):
        self.reference.load(State.fresh(weights))
        return self.reference.gradient(self.batch)[0]


def operations_in(graph, tuning, mixed, batch=3):
    """Those of kernels/ that a training step would run."""
    tape = record(graph, EngineConfig(batch=batch, series=RING), SharedBlock(graph, tuning, mixed), training=True)
    return {instruction.operation for part in schedule(tape, batch, 2**29) for instruction in part}


def assert_close(got, true, tolerance, what, floor=0.0):
    error = np.abs(got - true).max()
    assert error <= tolerance * max(np.abs(true).max(), floor), f"{what} is off by {error:.3g}"
