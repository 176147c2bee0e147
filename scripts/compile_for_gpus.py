"""Compiles the GPU programs with Intel's and AMD's own compilers, which need no hardware.

The sources and options are those that the package hands to such a GPU's driver. Debian has the compilers in
intel-opencl-icd, clang-15 and rocm-device-libs. The package must have some OpenCL device, for its buffers.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyopencl as cl

from aceformer.compute.device import Device
from aceformer.compute.engine import EngineConfig
from aceformer.compute.graph import ACTIVATIONS, Graph
from aceformer.compute.opencl.discovery import list_devices
from aceformer.compute.opencl.operations import files, signatures
from aceformer.compute.opencl.runtime import KERNELS, Runtime
from aceformer.features.denoise import MEMBERS, NOISE
from aceformer.model.network import Network
from aceformer.model.training import batches, trial, validation
from aceformer.rl.networks import Perceptron

CPU_OPERATIONS = {"transpose"}  # in a file that GPUs share


class Handed(Exception):
    """Stops the package where it hands a source and its options to the driver."""


class PretendGpu:
    """What an integrated GPU of either vendor reports. The rest is the real device's."""

    type = cl.device_type.GPU
    extensions = ""
    max_work_group_size = 256
    max_compute_units = 96
    single_fp_config = cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT

    def __init__(self, real: cl.Device) -> None:
        self.real = real

    def __getattr__(self, name: str) -> object:
        return getattr(self.real, name)


class Intercepting(Runtime):
    def __init__(self, real: cl.Device) -> None:
        super().__init__(real)
        self.device, self.is_gpu = PretendGpu(real), True

    def _build(self, source: str, options: list[str]) -> cl.Program:
        raise Handed(source, options)


def activations() -> Graph:
    graph = Graph()
    x = graph.add(graph.input("x", 8, 8), graph.weight("x", 8, 8))
    for kind in ACTIVATIONS:
        x = graph.activate(x, kind)
    graph.output = graph.loss = x
    return graph


def jobs(runtime: Runtime) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each one asks for a program. A network has its own, so these are the default's, and some with all else."""
    device = Device(runtime)

    def training(graph: Graph, batch: int = 64) -> object:
        return device.engine(graph, EngineConfig(batch=batch, capacity=1, series=(8, 8))).training

    unusual = {"history": 1024, "history_layers": 1, "attention": "relative", "kv_heads": 2, "activation": "softplus"}
    yield "unusual-training", partial(training, Network(trial.SHAPE.changed(**unusual), extras=1))
    yield "training", partial(training, Network(trial.SHAPE))
    yield "forecast", lambda: device.engine(Network(trial.SHAPE), EngineConfig()).inference
    yield "actor", partial(training, Perceptron(40, 9, 8, actions=3))
    yield "critic", partial(training, Perceptron(40, 9, 8))
    yield "activations", partial(training, activations())
    for window in (60, 100, 200):  # in local, private and global memory
        yield f"aceemd-{window}", partial(device.first_modes, np.zeros((1, 3, window)), 0, MEMBERS, NOISE)
    yield "windows", partial(runtime.program, ["windows.cl"], batches._defines())
    yield "validation", partial(runtime.program, ["validation.cl"], validation._defines())


def programs() -> dict[str, tuple[str, list[str]]]:
    """The source and options of each, having checked that together they hold all that such a GPU can run."""
    found = {}
    for name, job in jobs(Intercepting(list_devices()[0].handle)):
        try:
            job()
            sys.exit(f"{name} built no program.")
        except Handed as handed:
            found[name] = handed.args
    text = "".join(source for source, _ in found.values())
    elsewhere = {*files("cpu"), *files("nvidia")} - {*files("gpu")}
    missing = {path.name for path in KERNELS.glob("*.cl")} - elsewhere - {*re.findall(r'#line 1 "(.*)"', text)}
    missing |= signatures("gpu").keys() - CPU_OPERATIONS - {*re.findall(r"apply\(\d+, (\w+)", text)}
    if missing:
        sys.exit(f"No program holds {', '.join(sorted(missing))}. Add one to `jobs`.")
    return found


def intel(path: Path, options: list[str]) -> list[str]:
    return ["ocloc", "compile", "-file", path.name, "-device", "tgllp", "-options", " ".join(options)]


def amd(path: Path, options: list[str]) -> list[str]:
    libraries = next(Path("/usr/lib").glob("*/amdgcn/bitcode"), "rocm-device-libs is not installed")
    target = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1030", f"--rocm-device-lib-path={libraries}"]
    return ["clang-15", "-x", "cl", "-cl-std=CL1.2", "-O3", *target, *options, "-c", path.name]


def compiles(compiler: Callable[[Path, list[str]], list[str]], name: str, source: str, options: list[str]) -> bool:
    start = time.monotonic()
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.cl")
        path.write_text(source, encoding="utf-8")
        child = subprocess.run(compiler(path, options), cwd=folder, capture_output=True, text=True, errors="replace")
    verdict = f"FAILS with status {child.returncode}\n{child.stdout}{child.stderr}" if child.returncode else "builds"
    print(f"{compiler.__name__:6}{name:18}{time.monotonic() - start:4.0f} s  {verdict}", flush=True)
    return child.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the programs whose names begin so")
    names = tuple(parser.parse_args().names) or ""
    work = [
        (compiler, name, *program)
        for name, program in programs().items()
        for compiler in (intel, amd)
        if name.startswith(names)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda job: compiles(*job), work))
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
