"""Where a training step's time goes: `python -m benchmarks.profile [--device D] [--case C] [--avx2]`.

The network's operations share one launch, so an instruction's time is what it adds to the tape cut off before it.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import pyopencl as cl

from aceformer.compute.device import open_device
from aceformer.compute.opencl.engine import OpenCLEngine
from aceformer.compute.opencl.launches import multiply_adds
from aceformer.compute.opencl.player import Player
from aceformer.compute.opencl.runtime import Launch
from benchmarks.avx2 import open_held_to_avx2
from benchmarks.ceiling import bare_loop
from benchmarks.workload import TRAINING_CASES, Workload, training

SWEEPS = 41


def milliseconds(launch: Callable[[], cl.Event], tries: int = 25) -> float:
    events = [launch() for _ in range(tries)]
    cl.wait_for_events(events)
    return min(event.profile.end - event.profile.start for event in events) / 1e6


def ceiling(engine: OpenCLEngine, queue: cl.CommandQueue) -> float:
    """FLOP a millisecond in a loop of nothing but multiply-adds."""
    count = 2**38 if engine.runtime.is_gpu else 2**28  # some milliseconds' worth
    return 2 * count / milliseconds(partial(bare_loop(engine, count), queue))


def instruction_times(player: Player, batch: int, queue: cl.CommandQueue) -> np.ndarray:
    pieces, scale = player.pieces(batch), 1.0
    if not player.tuning.gpu:  # a short run on one core is far steadier
        pieces, scale = [pieces[0]._replace(end_sample=2, slots=1)], batch / player.slots / 2
    times = np.zeros(len(player.instructions))
    for piece in pieces:
        so_far = np.empty((SWEEPS, piece.end - piece.first))
        for sweep, cut in np.ndindex(so_far.shape):  # neighbouring cuts meet the same load
            step = player.playing(piece._replace(end=piece.first + cut + 1))
            so_far[sweep, cut] = milliseconds(partial(step, queue), 2)
        times[piece.first : piece.end] += np.median(np.diff(so_far, prepend=0), axis=0)
    return scale * times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--case", choices=TRAINING_CASES, default="train-step")
    parser.add_argument("--avx2", action="store_true", help="on a CPU with AVX-512")
    options = parser.parse_args()
    device = (open_held_to_avx2 if options.avx2 else open_device)(options.device)
    work = Workload(*TRAINING_CASES[options.case])
    engine = work.engine(device)
    assert isinstance(engine, OpenCLEngine), "the profile needs an OpenCL device"
    training(engine, work.config)(2)
    trainer, player = engine.training, engine.training.passes
    queue = cl.CommandQueue(engine.runtime.context, properties=cl.command_queue_properties.PROFILING_ENABLE)

    times, calls, work_done = Counter(), Counter(), Counter()
    for instruction, ms in zip(player.instructions, instruction_times(player, work.config.batch, queue), strict=True):
        times[instruction.operation] += ms
        calls[instruction.operation] += 1
        work_done[instruction.operation] += 2 * work.config.batch * multiply_adds(instruction)
    for launch in (*player.steps, trainer.sum_gradients, trainer.adamw):
        if isinstance(launch, Launch):  # outside the tape
            name = launch.kernel.function_name.replace("weight_gradients", "weight_gradient")
            times[name] += milliseconds(partial(launch, queue))
            calls[name] = max(calls[name], 1)

    peak, total = ceiling(engine, queue), times.total()
    launches = len(player.steps) + 2
    print(f"{device.name}: {options.case} in {launches} launches; ceiling {peak / 1e6:,.0f} GFLOP/s")
    print(f"{'operation':26}{'calls':>6}{'ms':>9}{'of step':>9}{'of ceiling':>12}")
    calls["all"], work_done["all"] = calls.total(), work_done.total()
    for name, ms in [*times.most_common(), ("all", total)]:
        share = f"{work_done[name] / ms / peak:.0%}" if work_done[name] else ""
        print(f"{name:26}{calls[name]:6}{ms:9.3f}{ms / total:9.1%}{share:>12}")


if __name__ == "__main__":
    main()
