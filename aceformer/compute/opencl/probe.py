"""Whether a listed device can build our kernels and compute correctly with them.

A broken runtime may kill its process instead of raising, so the trial runs in a child.
"""

import json
import os
import sys
import time
from collections.abc import Callable

import pyopencl as cl

from aceformer.compute.opencl import cache
from aceformer.compute.opencl.discovery import fingerprint, list_devices
from aceformer.compute.opencl.runtime import KERNELS, BuildError, Runtime
from aceformer.errors import AceformerError

TRIAL = "aceformer.model.training.trial"  # the child's program
TRIAL_SECONDS = 600  # most of it is compiling
FAILURE_KEPT_SECONDS = 3600  # a busy GPU or a missing linker may be mended without the driver changing


def problem_with(device: cl.Device, *, fresh: bool = False, mixed: bool = False) -> str | None:
    """Why the device does not work, or None if it does. `fresh` ignores the remembered answer.

    With `mixed`, why it cannot train in mixed precision. That is a trial of its own, which no forecast waits for.
    """
    arguments = [fingerprint(device), *(["mixed"] if mixed else [])]
    sources = (file.read_text(encoding="utf-8") for file in sorted(KERNELS.glob("*.cl")))
    path = cache.entry("probes", *arguments, *sources)
    if not fresh and (stored := cache.load(path)):
        answer = json.loads(stored)
        if answer["problem"] is None or time.time() - answer["time"] < FAILURE_KEPT_SECONDS:
            return answer["problem"]
    problem = _try_in_child(arguments)
    cache.store(path, json.dumps({"problem": problem, "time": time.time()}).encode())
    return problem


def run_trial(wanted: str, trial: Callable[[Runtime], None]) -> None:
    """The child's side, on the device with this fingerprint. It exits with the problem, if there is one."""
    try:
        runtime = Runtime(next(each.handle for each in list_devices() if fingerprint(each.handle) == wanted))
        _compile_afresh(runtime)
        trial(runtime)
    except BuildError as error:
        sys.exit(error.reason)
    except (cl.Error, AceformerError) as error:
        sys.exit(" ".join(str(error).split()))


def _compile_afresh(runtime: Runtime) -> None:
    """A constant that differs every time keeps any cache from standing in for the compiler and the linker."""
    source = f"kernel void probe(global int *out) {{ *out = {time.time_ns() % 2**30}; }}"
    program = cl.Program(runtime.context, source).build(["-w"], cache_dir=False)  # type: ignore[arg-type]
    program.probe(runtime.queue, (1,), None, runtime.buffer(4)).wait()


def _try_in_child(arguments: list[str]) -> str | None:
    import subprocess

    # -P and PYTHONPATH: the child imports what this process does, wherever it was started.
    command = [sys.executable, "-P", "-m", TRIAL, *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}
    try:
        child = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace", timeout=TRIAL_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"a test network did not finish in {TRIAL_SECONDS} s"
    if child.returncode == 0:
        return None
    said = child.stderr.strip().splitlines()
    return said[-1][:300] if said else f"a test network crashed the runtime (exit status {child.returncode})"
