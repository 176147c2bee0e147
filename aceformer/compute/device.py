"""Choosing where to compute: an OpenCL device or, without one, the NumPy reference."""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from aceformer.errors import AceformerError
from aceformer.notices import Code, Notice
from aceformer.progress import Progress, silent

if TYPE_CHECKING:
    import numpy as np

    from aceformer.compute.engine import EngineConfig, GraphEngine
    from aceformer.compute.graph import Graph
    from aceformer.compute.opencl.runtime import Runtime

REFERENCE_NAME = "NumPy reference"
AUTO_KINDS = ("gpu", "cpu")  # an accelerator of another kind is taken only by its index


@dataclass(frozen=True)
class Device:
    runtime: Runtime | None  # None for the NumPy reference
    notice: Notice | None = None  # to show the user once: `auto` had to settle for less

    @property
    def name(self) -> str:
        return self.runtime.name if self.runtime else REFERENCE_NAME

    def trains_in_mixed_precision(self) -> bool:
        """Whether it has that, and computes it correctly."""
        if not self.runtime:
            return False
        from aceformer.compute.opencl.probe import problem_with
        from aceformer.compute.opencl.tuning import Tuning

        return Tuning.of(self.runtime).has_mixed_precision and not problem_with(self.runtime.device, mixed=True)

    def engine(self, graph: Graph, config: EngineConfig) -> GraphEngine:
        if self.runtime:
            from aceformer.compute.opencl.engine import OpenCLEngine

            return OpenCLEngine(self.runtime, graph, config)
        from aceformer.compute.reference.engine import ReferenceEngine

        return ReferenceEngine(graph, config)

    def first_modes(self, windows: np.ndarray, seed: int, members: int, noise: float) -> np.ndarray:
        """ACEEMD's averaged first mode of each series in `windows` [W, C, n], as float32."""
        if self.runtime:
            from aceformer.compute.opencl import aceemd

            return aceemd.first_modes(self.runtime, windows, seed, members, noise)
        from aceformer.compute.reference.aceemd import first_modes

        return first_modes(windows, seed, members, noise).astype("float32")


def open_device(choice: str | int | None = None) -> Device:
    """`auto`, `gpu`, `cpu`, `numpy` or an index; None takes ACEFORMER_DEVICE, or else `auto`."""
    if choice is None:
        choice = os.environ.get("ACEFORMER_DEVICE", "").strip() or "auto"
    return _open(str(choice).strip().lower())


@dataclass(frozen=True)
class DeviceReport:
    """An entry of `aceformer devices --json`."""

    index: int
    name: str
    kind: str  # gpu, cpu or other
    driver: str
    memory_bytes: int
    works: bool
    problem: str | None  # of one that works: why it cannot train in mixed precision
    auto: bool  # --device auto takes it


def survey(progress: Progress = silent) -> list[DeviceReport]:
    """Tries every listed device anew."""
    if _import_problem():
        return []
    from aceformer.compute.opencl.discovery import list_devices
    from aceformer.compute.opencl.probe import problem_with
    from aceformer.compute.opencl.tuning import has_tensor_cores

    reports: list[DeviceReport] = []
    for listed in sorted(list_devices(), key=lambda listed: listed.rank):
        problem = problem_with(listed.handle, fresh=True)
        if (works := not problem) and has_tensor_cores(listed.handle):
            problem = problem_with(listed.handle, fresh=True, mixed=True)
        auto = works and listed.kind in AUTO_KINDS and not any(report.auto for report in reports)
        facts = listed.name, listed.kind, listed.handle.driver_version, listed.handle.global_mem_size
        reports.append(DeviceReport(listed.index, *facts, works, problem, auto))
        progress(len(reports) / len(list_devices()))
    return sorted(reports, key=lambda report: report.index)


def has_intel_wheel() -> bool:
    """Whether pip can install Intel's CPU runtime, the `cpu` extra, on this kind of machine."""
    return platform.machine() in ("x86_64", "AMD64") and platform.system() != "Darwin"


def this_machine() -> dict[str, Any]:
    """What decides how to get a device. A notice carries it, since a cluster's worker may be of another kind."""
    return {"import_problem": _import_problem(), "intel_wheel": has_intel_wheel(), "system": platform.system()}


def how_to_get_a_device(machine: dict[str, Any] | None = None) -> str:
    machine = machine or this_machine()
    if problem := machine["import_problem"]:
        return f"pyopencl cannot be imported ({problem}). Mend it with `pip install --force-reinstall pyopencl`."
    runtimes = []
    if machine["intel_wheel"]:
        packages = "--upgrade pyopencl intel-opencl-rt intel-cmplr-lib-rt"  # an older pyopencl does not find it
        runtimes.append(f"Intel's runtime (`pip install {packages}`: any x86-64, no special rights)")
    if machine["system"] == "Linux":
        runtimes.append("your system's PoCL (Debian and Ubuntu: `sudo apt-get install pocl-opencl-icd binutils`)")
    for_cpu = f"For a CPU, install {' or '.join(runtimes)}. " if runtimes else ""
    return f"{for_cpu}For a GPU, install its vendor's driver."


@cache
def _import_problem() -> str | None:
    try:
        import_module("aceformer.compute.opencl.discovery")
    except Exception as error:  # a missing library or a clash of versions can raise anything
        return " ".join(f"{type(error).__name__}: {error}".split())
    return None


@cache
def _open(choice: str) -> Device:
    if choice == "numpy":
        return Device(None)
    if choice not in ("auto", "gpu", "cpu") and not choice.isdecimal():
        raise AceformerError(
            f"Unknown device {choice!r}. --device and ACEFORMER_DEVICE take auto, gpu, cpu, numpy "
            "or an index from `aceformer devices`."
        )
    if _import_problem():
        if choice == "auto":
            return Device(None, Notice(Code.NO_DEVICE, broken=[], machine=this_machine()))
        raise AceformerError(f"--device {choice} needs OpenCL, but {how_to_get_a_device()}")
    from aceformer.compute.opencl.discovery import list_devices
    from aceformer.compute.opencl.probe import problem_with

    kinds = AUTO_KINDS if choice == "auto" else (choice,)
    wanted = [listed for listed in list_devices() if listed.kind in kinds or str(listed.index) == choice]
    broken: list[list[str]] = []
    for listed in sorted(wanted, key=lambda listed: listed.rank):
        if not (problem := problem_with(listed.handle)):
            return Device(_runtime(listed.index), Notice(Code.DEVICES_BROKEN, broken=broken) if broken else None)
        broken.append([listed.name, problem.rstrip(".")])
    if choice == "auto":
        return Device(None, Notice(Code.NO_DEVICE, broken=broken, machine=this_machine()))
    problems = "".join(f"{name} does not work: {problem}. " for name, problem in broken)
    what = f"device {choice}" if choice.isdecimal() else choice.upper()
    raise AceformerError(
        f"{problems}There is no working OpenCL {what}. `aceformer devices` tries each device and says how to get one; "
        "--device auto takes the best there is."
    )


@cache
def _runtime(index: int) -> Runtime:
    """One context a device, by whichever name it was chosen."""
    from aceformer.compute.opencl.discovery import list_devices
    from aceformer.compute.opencl.runtime import Runtime

    return Runtime(list_devices()[index].handle)
