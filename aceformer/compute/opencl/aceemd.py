"""Launches kernels/aceemd.cl."""

import threading
from functools import lru_cache
from math import ceil

import numpy as np
import pyopencl as cl

from aceformer.compute.opencl.runtime import Runtime
from aceformer.compute.reference.aceemd import MAX_PASSES, MIN_EXTREMA, SETTLED, noise_table

SAMPLE_BYTES = 40  # the kernel's Sample, per lane
PRIVATE_CAPACITIES = (64, 128)  # longer series work in global memory
KNOT_CAPACITY = 64  # of kernels/sift_knots.cl
GPU_GROUP = 32
STRETCH = 64  # samples that a work-group averages
CPU_BYTES = 2**23  # of one launch's buffers: about what a cache holds
GPU_BYTES = 2**21  # for each compute unit, which also keeps a launch short

_lock = threading.Lock()  # a sifter's buffers serve one call at a time


def first_modes(runtime: Runtime, windows: np.ndarray, seed: int, members: int, noise: float) -> np.ndarray:
    """[W, C, n] -> [W, C, n], float32."""
    windows = np.ascontiguousarray(windows, dtype=np.float32)
    modes = np.empty_like(windows)
    count, channels, length = windows.shape
    launches = ceil(count / most_windows(runtime, channels, length, members))
    size = ceil(count / launches)
    with _lock, runtime.memory_errors():
        sifter = _recent_sifter(runtime, (size, channels, length), seed, members, noise)
        for start in range(0, count, size):
            start = min(start, count - size)  # the last launch overlaps the one before, to have the same size
            sifter.run(windows[start : start + size], modes[start : start + size])
    return modes


def most_windows(runtime: Runtime, channels: int, length: int, members: int) -> int:
    """In one launch."""
    units, memory = runtime.device.max_compute_units, runtime.device.global_mem_size
    budget = min(GPU_BYTES * units, memory // 64) if runtime.is_gpu else CPU_BYTES
    sample_bytes = 4 if _capacity(length) else 4 + SAMPLE_BYTES
    return max(1, budget // (2 * members * channels * length * sample_bytes))


def _capacity(length: int) -> int:
    return next((capacity for capacity in PRIVATE_CAPACITIES if length <= capacity), 0)


class Sifter:
    """The buffers and kernels for batches of one shape, with all arguments set."""

    def __init__(self, runtime: Runtime, shape: tuple[int, int, int], seed: int, members: int, noise: float) -> None:
        count, channels, length = shape
        series = count * channels
        lanes, group = (1, GPU_GROUP) if runtime.is_gpu else (runtime.lanes, 1)
        items = ceil(series * 2 * members / (lanes * group)) * group
        capacity, by_knots = _capacity(length), runtime.is_gpu and length <= KNOT_CAPACITY

        defines = {"LANES": lanes, "GROUP": group, "MEMBERS": 2 * members, "CAPACITY": capacity}
        defines |= {"MIN_EXTREMA": MIN_EXTREMA, "MAX_PASSES": MAX_PASSES, "BY_KNOTS": by_knots}
        exact = runtime.device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
        options = ["-cl-fp32-correctly-rounded-divide-sqrt"] if exact else []
        files = ["spline.cl", "sift_knots.cl" if by_knots else "sift_samples.cl", "aceemd.cl"]
        program = runtime.program(files, defines | {"SETTLED": SETTLED}, options)

        self.queue = runtime.queue
        self.series = runtime.buffer(4 * series * length)  # the input, and then the result
        self.table = runtime.upload(noise_table(seed, members, channels, length))
        self.modes = runtime.buffer(4 * items * lanes * length)
        self.scratch = runtime.buffer(0 if capacity else SAMPLE_BYTES * items * lanes * length)

        self.sift, self.average = cl.Kernel(program, "sift"), cl.Kernel(program, "average")
        sizes = np.int32(series), np.int32(channels), np.int32(length)
        self.sift.set_args(self.series, self.table, self.modes, self.scratch, *sizes, np.float32(noise))
        self.average.set_args(self.modes, self.series, np.int32(length))
        self.lanes, self.group = lanes, group
        self.sifts, self.stretches = channels * 2 * members, channels * ceil(length / STRETCH)  # of a window

    def launch(self, count: int) -> None:
        """Replace the first so many windows in `series` by their modes."""
        items = ceil(count * self.sifts / (self.lanes * self.group)) * self.group
        cl.enqueue_nd_range_kernel(self.queue, self.sift, (items,), (self.group,))
        cl.enqueue_nd_range_kernel(self.queue, self.average, (count * self.stretches * STRETCH,), (STRETCH,))

    def run(self, windows: np.ndarray, modes: np.ndarray) -> None:
        upload = cl.enqueue_copy(self.queue, self.series, windows, is_blocking=False)  # dropping its event would wait
        self.launch(len(windows))
        cl.enqueue_copy(self.queue, modes, self.series)
        del upload


_recent_sifter = lru_cache(maxsize=4)(Sifter)
