"""Whether a listed device can build our kernels and compute correctly with them.

A broken runtime may kill its process instead of raising, so the trial runs in a child.
"""

import json
import os
import sys
import time

import pyopencl as cl

from aceformer.compute.opencl import cache
from aceformer.compute.opencl.discovery import fingerprint
from aceformer.compute.opencl.runtime import KERNELS

TRIAL_SECONDS = 600  # most of it is compiling
FAILURE_KEPT_SECONDS = 3600  # a busy GPU or a missing linker may be mended without the driver changing


def problem_with(device: cl.Device, *, fresh: bool = False) -> str | None:
    """Why the device does not work, or None if it does. `fresh` ignores the remembered answer."""
    sources = (file.read_text(encoding="utf-8") for file in sorted(KERNELS.glob("*.cl")))
    path = cache.entry("probes", fingerprint(device), *sources)
    if not fresh and (stored := cache.load(path)):
        answer = json.loads(stored)
        if answer["problem"] is None or time.time() - answer["time"] < FAILURE_KEPT_SECONDS:
            return answer["problem"]
    problem = _try_in_child(fingerprint(device))
    cache.store(path, json.dumps({"problem": problem, "time": time.time()}).encode())
    return problem


def _try_in_child(wanted: str) -> str | None:
    import subprocess

    # -P and PYTHONPATH: the child imports what this process does, wherever it was started.
    command = [sys.executable, "-P", "-m", f"{__package__}.trial", wanted]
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
