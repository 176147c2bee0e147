"""Trains and runs a graph on an OpenCL device."""

from functools import cached_property

import numpy as np
import pyopencl as cl

from aceformer.compute.engine import EngineConfig, Samples, State
from aceformer.compute.graph import Graph
from aceformer.compute.opencl.player import Player
from aceformer.compute.opencl.recording import SharedBlock, record
from aceformer.compute.opencl.runtime import BuildError, Runtime
from aceformer.compute.opencl.training import TrainingStep
from aceformer.compute.opencl.tuning import Tuning
from aceformer.compute.opencl.windows import DeviceSamples

INFERENCE_FLOATS = 2**22  # of samples uploaded at once


class OpenCLEngine:
    """A `GraphEngine`. Inference and training are each recorded on first use, and work on a copy of the weights."""

    def __init__(self, runtime: Runtime, graph: Graph, config: EngineConfig) -> None:
        self.runtime, self.queue, self.graph, self.config = runtime, runtime.queue, graph, config
        tuning = Tuning.of(runtime)
        mixed = config.mixed_precision and tuning.has_mixed_precision
        self.shared = SharedBlock(graph, tuning, mixed)
        self.weights, *self.moments = (runtime.buffer(4 * self.shared.weights_end) for _ in range(3))
        self.series = runtime.buffer(4 * config.series[0] * config.series[1])
        self.chunk = min(max(1, INFERENCE_FLOATS // graph.sample_size), 4096)
        self.inputs = runtime.buffer(4 * self.chunk * graph.sample_size)
        self.outputs = runtime.buffer(4 * self.chunk * graph.output.size)
        self.mixed_error: BuildError | None = None  # why training fell back to float32
        self.step = 0
        self.weights_changed = True  # since inference copied them

    @cached_property
    def inference(self) -> Player:
        graph, tape = self.graph, record(self.graph, self.config, self.shared, training=False)
        data = (self.inputs, graph.sample_size, self.series, self.outputs, graph.output.size)
        return Player(self.runtime, tape, self.shared, self.chunk, *data, None, None, self.config.seed)

    @cached_property
    def training(self) -> TrainingStep:
        given = self.runtime, self.graph, self.config, self.shared, self.series, self.moments
        try:
            return TrainingStep(*given)
        except BuildError as error:  # each network has a program of its own, so the trial's may have built
            if not self.shared.mixed:
                raise
            self.shared.mixed, self.mixed_error = False, error.with_traceback(None)
        return TrainingStep(*given)

    def load(self, state: State) -> None:
        vectors = (state.weights, state.first_moment, state.second_moment)
        for buffer, vector in zip((self.weights, *self.moments), vectors, strict=True):
            self._write(buffer, 0, self.shared.spread(vector))
        self.step, self.weights_changed = state.step, True

    def state(self) -> State:
        weights, first, second = (self._read_weights(buffer) for buffer in (self.weights, *self.moments))
        return State(weights, first, second, self.step)

    def current_weights(self) -> np.ndarray:
        return self._read_weights(self.weights)

    def store_samples(self, first: int, samples: Samples) -> None:
        assert first >= 0 and first + len(samples) <= self.config.capacity
        if isinstance(samples, DeviceSamples):
            samples.copy_to(self.training.samples, first, 0, len(samples))
        else:
            self._write(self.training.samples, first * self.graph.sample_size, samples)

    def store_series(self, first: int, bars: np.ndarray) -> None:
        ring, features = self.config.series
        first, bars = (first + max(0, len(bars) - ring)) % ring, bars[-ring:]
        self._write(self.series, first * features, bars[: ring - first])
        self._write(self.series, 0, bars[ring - first :])

    def train(self, batches: np.ndarray, rates: np.ndarray) -> np.ndarray:
        self._copy_weights(self.training.passes.memory, self.weights)
        losses = self.training.run(self.step, batches, rates)
        self._copy_weights(self.weights, self.training.passes.memory)
        self.step, self.weights_changed = self.step + len(batches), True
        return losses

    def gradient(self, batch: np.ndarray) -> tuple[float, np.ndarray]:
        self._copy_weights(self.training.passes.memory, self.weights)
        return self.training.run(self.step, batch[None], None)[0], self._read_weights(self.training.gradient)

    def infer(self, samples: Samples) -> np.ndarray:
        if self.weights_changed:
            self._copy_weights(self.inference.memory, self.weights)
            self.weights_changed = False
        results = np.empty((len(samples), self.graph.output.rows, self.graph.output.length), np.float32)
        with self.runtime.memory_errors():
            for first in range(0, len(samples), self.chunk):
                count = min(self.chunk, len(samples) - first)
                if isinstance(samples, DeviceSamples):
                    samples.copy_to(self.inputs, 0, first, count)
                else:  # to drop the upload's event would wait for it
                    chunk = np.ascontiguousarray(samples[first : first + count], np.float32)
                    _upload = cl.enqueue_copy(self.queue, self.inputs, chunk, is_blocking=False)
                self.inference(count)
                cl.enqueue_copy(self.queue, results[first : first + self.chunk], self.outputs)
        return results

    def _copy_weights(self, to: cl.Buffer, source: cl.Buffer) -> None:
        cl.enqueue_copy(self.queue, to, source, byte_count=self.weights.size)

    def _write(self, buffer: cl.Buffer, first: int, values: np.ndarray) -> None:
        if values.size:
            cl.enqueue_copy(self.queue, buffer, np.ascontiguousarray(values, np.float32), dst_offset=4 * first)

    def _read_weights(self, buffer: cl.Buffer) -> np.ndarray:
        padded = np.empty(self.shared.weights_end, np.float32)
        cl.enqueue_copy(self.queue, padded, buffer)
        return padded[self.shared.weight_places]
