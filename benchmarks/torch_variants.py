"""The ways in which a skilled user speeds PyTorch up."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from aceformer.compute.device import Device
from benchmarks.timing import Contender, repeating


@dataclass(frozen=True)
class Variant:
    fused_attention: bool  # scaled_dot_product_attention
    mode: str = "default"  # of torch.compile, or "eager"
    precision: str = "float32"  # of the matrix products: float32, TF32 or bf16
    hashed: bool = False  # dropout from a hash and GELU as a sigmoid, as in our kernels: both vectorise on a CPU

    def name(self, place: str) -> str:
        attention = "SDPA" if self.fused_attention else "written-out attention"
        parts = [self.mode.replace("default", "compiled"), self.precision, attention]
        return "PyTorch " + ", ".join(parts + ["hashed dropout"] * self.hashed + ["CUDA graph"] * (place == "cuda"))

    def compile(self, function: Callable, place: str) -> Callable:
        """TF32 is a global setting, so each variant needs a process of its own."""
        torch.set_float32_matmul_precision("highest" if self.precision == "float32" else "high")
        if self.mode != "eager":
            mode = self.mode.replace("autotune", "autotune-no-cudagraphs")  # `graphed` takes in the optimiser too
            function = torch.compile(function, fullgraph=True, dynamic=False, mode=mode)
        return torch.autocast(place, torch.bfloat16, self.precision == "bf16", cache_enabled=False)(function)


VARIANTS = {
    "cpu": [Variant(True, "eager"), *(Variant(fused, hashed=True) for fused in (True, False))],
    "cuda": [Variant(fused, "default", precision, True) for precision in ("TF32", "bf16") for fused in (True, False)],
}


def place_for(device: Device) -> str:
    """PyTorch's name for the same hardware. On a CPU it gets as many threads as OpenCL has."""
    assert device.runtime, "the benchmarks need an OpenCL device"
    if device.runtime.is_gpu:
        if not torch.cuda.is_available():
            raise SystemExit("This PyTorch cannot use the GPU. Install a CUDA build, or give --device cpu.")
        return "cuda"
    torch.set_num_threads(device.runtime.device.max_compute_units)
    return "cpu"


def graphed(job: Callable[[], object], place: str) -> Callable[[], object]:
    """On a GPU, the job as one CUDA graph."""
    if place != "cuda":
        return job
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            job()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        job()
    return lambda: (graph.replay(), job)  # the job holds the tensors that the graph uses


def queued(job: Callable[[], object], place: str) -> Contender:
    """Repeats the job without waiting for the GPU in between."""
    return repeating(graphed(job, place), torch.cuda.synchronize if place == "cuda" else lambda: None)
