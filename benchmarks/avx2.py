"""Holds both sides of a benchmark to AVX2, on a CPU that has AVX-512."""

import os

from platformdirs import user_cache_path

from aceformer.compute.device import Device, open_device

LIMITS = {
    "CL_CONFIG_CPU_TARGET_ARCH": "core-avx2",  # Intel's OpenCL compiler
    "ATEN_CPU_CAPABILITY": "avx2",  # PyTorch's own kernels, and the vectors that torch.compile writes
    "TORCHINDUCTOR_CPP_MARCH": "haswell",  # what the C++ compiler adds to those
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def open_held_to_avx2(choice: str | None) -> Device:
    """Call it before PyTorch is imported or a device is opened."""
    cache = user_cache_path("aceformer", appauthor=False) / "avx2"  # the usual caches hold code for the whole CPU
    os.environ |= LIMITS | {"XDG_CACHE_HOME": str(cache), "TORCHINDUCTOR_CACHE_DIR": str(cache / "torch")}
    device = open_device(choice or "cpu")
    if not device.runtime or device.runtime.is_gpu or "Intel" not in device.runtime.device.platform.name:
        raise SystemExit("--avx2 needs a CPU on Intel's OpenCL runtime.")
    device.runtime.lanes = 8  # it still reports the hardware's
    return device
