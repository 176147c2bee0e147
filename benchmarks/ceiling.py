"""The fastest that a device can compute: a loop of nothing but multiply-adds, in registers."""

import pyopencl as cl

from aceformer.compute.opencl.engine import OpenCLEngine
from aceformer.compute.opencl.launches import multiply_adds
from aceformer.compute.opencl.runtime import Launch
from benchmarks.timing import Contender, repeating

SUMS = 12  # with the factor, they fit AVX2's 16 registers
SOURCE = """
kernel void multiply_add(global vector *out, float factor, int rounds) {
    vector sums[SUMS];
    for (int i = 0; i < SUMS; i++) sums[i] = out[i];
    for (int round = 0; round < rounds; round++)
        _Pragma("unroll") for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * factor + factor;
    for (int i = 1; i < SUMS; i++) sums[0] += sums[i];
    out[SUMS + get_global_id(0)] = sums[0];
}"""


def bare_loop(engine: OpenCLEngine, count: int) -> Launch:
    """Does `count` multiply-adds, shared among all the device's lanes."""
    tuning, runtime = engine.shared.tuning, engine.runtime
    lanes, items = (1 if tuning.gpu else tuning.wide), 16 * tuning.groups * tuning.group
    header = f"#define SUMS {SUMS}\ntypedef float{lanes if lanes > 1 else ''} vector;"
    program = cl.Program(runtime.context, header + SOURCE).build("-w", cache_dir=False)
    out, rounds = runtime.buffer(4 * lanes * (SUMS + items)), round(count / (SUMS * lanes * items))
    return Launch(program, "multiply_add", items, tuning.small_group, out, 0.5, rounds)


def step_at_ceiling(engine: OpenCLEngine, batch: int) -> Contender:
    """A training step's multiply-adds and nothing else. No float32 program that does them all can be faster."""
    loop = bare_loop(engine, batch * sum(map(multiply_adds, engine.training.passes.instructions)))
    return repeating(lambda: loop(engine.runtime.queue), engine.runtime.queue.finish)
