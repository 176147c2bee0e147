"""A training step on the device: the passes, the gradients' sum and AdamW, with no word from the host between."""

import numpy as np
import pyopencl as cl

from aceformer.compute.engine import BETAS, EPSILON, EngineConfig
from aceformer.compute.graph import Graph
from aceformer.compute.opencl.mixed.player import MixedPlayer
from aceformer.compute.opencl.player import Player
from aceformer.compute.opencl.recording import SharedBlock, record
from aceformer.compute.opencl.runtime import Launch, Runtime

STEPS_AT_ONCE = 256  # queued before the host looks at the losses


class TrainingStep:
    def __init__(
        self,
        runtime: Runtime,
        graph: Graph,
        config: EngineConfig,
        shared: SharedBlock,
        series: cl.Buffer,
        moments: list[cl.Buffer],
    ) -> None:
        tape = record(graph, config, shared, training=True)
        self.runtime, self.config, self.loss_size, tuning = runtime, config, tape.result_size, shared.tuning
        self.samples = runtime.buffer(4 * config.capacity * graph.sample_size)
        self.batches, self.rates = runtime.buffer(4 * STEPS_AT_ONCE * config.batch), runtime.buffer(4 * STEPS_AT_ONCE)
        self.losses = runtime.buffer(4 * STEPS_AT_ONCE * config.batch * self.loss_size)
        self.gradient, self.clock = runtime.buffer(4 * shared.weights_end), runtime.buffer(8)

        data = (self.samples, graph.sample_size, series, self.losses, self.loss_size)
        player = MixedPlayer if len(tape.copied) else Player
        self.passes = passes = player(runtime, tape, shared, config.batch, *data, self.batches, self.clock, config.seed)

        size, run = shared.weights_end // tuning.wide, 1 if tuning.gpu else 512  # vectors: in all, for a work-item
        group, sharers = tuning.small_group, tuning.sharers(size)
        groups = -(-size // (run * group))
        squares = runtime.buffer(4 * groups * sharers)
        common = (sharers, size, run, runtime.upload(shared.roles()), self.gradient, squares, self.clock)
        apart = runtime.upload(
            shared.slots_apart(passes.instructions, passes.joint_samples(config.batch))[:: tuning.wide]
        )
        slots = (passes.memory, shared.size, passes.slot_size, passes.slots, apart)
        self.sum_gradients = Launch(passes.program, "sum_gradients", groups * group * sharers, group, *slots, *common)
        settings = (self.rates, *map(float, (config.weight_decay, config.clip, 1 - BETAS[0], 1 - BETAS[1], EPSILON)))
        self.adamw = Launch(passes.program, "adamw", groups * group, group, passes.memory, *moments, *common, *settings)

    def run(self, steps_taken: int, batches: np.ndarray, rates: np.ndarray | None) -> np.ndarray:
        """The loss of each step. Without `rates` it stops at the gradient."""
        queue, batch = self.runtime.queue, self.config.batch
        assert (
            batches.shape[1] == batch and 0 <= batches.min(initial=0) <= batches.max(initial=0) < self.config.capacity
        )
        losses = np.empty((len(batches), batch * self.loss_size), np.float32)
        for first in range(0, len(batches), STEPS_AT_ONCE):
            steps = slice(first, first + STEPS_AT_ONCE)
            uploads = [(self.clock, np.array([steps_taken + first, 0], np.uint32))]
            uploads.append((self.batches, np.ascontiguousarray(batches[steps], np.int32)))
            if rates is not None:
                uploads.append((self.rates, np.ascontiguousarray(rates[steps], np.float32)))
            with self.runtime.memory_errors():
                _uploads = [cl.enqueue_copy(queue, *upload, is_blocking=False) for upload in uploads]
                for _ in batches[steps]:
                    self.passes(batch)
                    self.sum_gradients(queue)
                    if rates is not None:
                        self.adamw(queue)
                cl.enqueue_copy(queue, losses[steps], self.losses)
        with np.errstate(invalid="ignore"):  # a diverging loss comes back as NaN, for the caller to report
            return losses.sum(1, dtype=np.float64) / batch
