"""Where a training step's time goes: `python -m benchmarks.profile [--device D] [--case C]`.

The network's operations share one launch, so an instruction's time is what it adds to the tape cut off before it.
"""

import argparse
from collections import Counter

import numpy as np
import pyopencl as cl

from aceformer.compute.device import open_device
from aceformer.compute.opencl.engine import OpenCLEngine
from aceformer.compute.opencl.player import Launch
from aceformer.compute.opencl.tape import Instruction
from benchmarks.workload import TRAINING_CASES, Workload, training

CEILING_SOURCE = """
kernel void multiply_add(global vector *out, float factor) {
    vector sums[16];
    for (int i = 0; i < 16; i++) sums[i] = out[i];
    for (int round = 0; round < 8192; round++)
        _Pragma("unroll") for (int i = 0; i < 16; i++) sums[i] = sums[i] * factor + factor;
    for (int i = 1; i < 16; i++) sums[0] += sums[i];
    out[16 + get_global_id(0)] = sums[0];
}"""
SWEEPS = 41
MULTIPLY_ADDS = {"attend": 2, "attend_backward_queries": 2, "attend_backward_keys": 2}  # per score and head row


def milliseconds(launch: Launch, queue: cl.CommandQueue, tries: int = 25) -> float:
    events = [launch(queue) for _ in range(tries)]
    queue.finish()
    return min(event.profile.end - event.profile.start for event in events) / 1e6


def ceiling(engine: OpenCLEngine, queue: cl.CommandQueue) -> float:
    """FLOP a millisecond in a loop of nothing but multiply-adds."""
    tuning, runtime = engine.shared.tuning, engine.runtime
    lanes, items = (1 if tuning.gpu else tuning.wide), 16 * tuning.groups * tuning.group
    vector = f"typedef float{lanes if lanes > 1 else ''} vector;"
    program = cl.Program(runtime.context, vector + CEILING_SOURCE).build("-w", cache_dir=False)
    launch = Launch(program, "multiply_add", items, tuning.small_group, runtime.buffer(4 * lanes * (16 + items)), 0.5)
    return 2 * 16 * 8192 * lanes * items / milliseconds(launch, queue)


def flop(instruction: Instruction) -> int:
    """For one sample, of the products that the maths asks for: no padding, and no score computed again."""
    if instruction.operation.startswith("multiply"):
        a, y = instruction.reads[0], instruction.writes[0]
        return 2 * a.rows * a.length * y.length
    if instruction.operation in MULTIPLY_ADDS:
        q, k, _, selected = list(instruction.arguments.values())[:4]
        return 2 * MULTIPLY_ADDS[instruction.operation] * q.rows * (selected or q).length * k.length
    return 0


def instruction_times(engine: OpenCLEngine, queue: cl.CommandQueue) -> np.ndarray:
    player, times, scale = engine.training.passes, [], 1.0
    if not engine.shared.tuning.gpu:  # a short run on one core is far steadier
        player.launches[0].size, scale = 1, engine.config.batch / player.slots / 2
        player.launches[0].set(player.COUNT, 2, 1)
    for launch in player.launches:
        first, end = launch.arguments[1:3]
        so_far = np.empty((SWEEPS, end - first))
        for sweep, cut in np.ndindex(so_far.shape):  # neighbouring cuts meet the same load
            launch.set(player.END, first + cut + 1)
            so_far[sweep, cut] = milliseconds(launch, queue, 2)
        times += np.median(np.diff(so_far, prepend=0), axis=0).tolist()
    return scale * np.array(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--case", choices=TRAINING_CASES, default="train-step")
    options = parser.parse_args()
    device, work = open_device(options.device), Workload(*TRAINING_CASES[options.case])
    engine = work.engine(device)
    assert isinstance(engine, OpenCLEngine), "the profile needs an OpenCL device"
    training(engine, work.config)(2)
    trainer = engine.training
    queue = cl.CommandQueue(engine.runtime.context, properties=cl.command_queue_properties.PROFILING_ENABLE)

    times, calls, work_done = Counter(), Counter(), Counter()
    for instruction, ms in zip(trainer.passes.instructions, instruction_times(engine, queue), strict=True):
        times[instruction.operation] += ms
        calls[instruction.operation] += 1
        work_done[instruction.operation] += work.config.batch * flop(instruction)
    for name in ("sum_gradients", "adamw"):
        times[name], calls[name] = milliseconds(getattr(trainer, name), queue), 1

    peak, total = ceiling(engine, queue), times.total()
    launches = len(trainer.passes.launches) + 2
    print(f"{device.name}: {options.case} in {launches} launches; ceiling {peak / 1e6:,.0f} GFLOP/s")
    print(f"{'operation':26}{'calls':>6}{'ms':>9}{'of step':>9}{'of ceiling':>12}")
    calls["all"], work_done["all"] = calls.total(), work_done.total()
    for name, ms in [*times.most_common(), ("all", total)]:
        share = f"{work_done[name] / ms / peak:.0%}" if work_done[name] else ""
        print(f"{name:26}{calls[name]:6}{ms:9.3f}{ms / total:9.1%}{share:>12}")


if __name__ == "__main__":
    main()
