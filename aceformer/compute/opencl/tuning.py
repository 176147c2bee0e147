"""How the network's kernels are fitted to a kind of device."""

from dataclasses import dataclass, replace

import pyopencl as cl

from aceformer.compute.opencl.runtime import Runtime


def has_tensor_cores(device: cl.Device) -> bool:
    """Of the kind that NVIDIA's own paths need."""
    return "cl_nv_device_attribute_query" in device.extensions and device.compute_capability_major_nv >= 8


@dataclass(frozen=True)
class Tuning:
    product: str  # cpu, gpu or nvidia: which kernels/product_*.cl multiplies matrices
    wide: int  # floats in a vector
    group: int  # work-items in a work-group
    groups: int  # that the device runs at once
    smallest_team: int = 1
    real_gpu: bool = False  # False where a CPU tests a GPU's layout
    specialised: bool = False  # a program holds only what one tape needs, since a GPU's compiler is slow
    paired: bool = False  # two work-groups share each compute unit

    @classmethod
    def of(cls, runtime: Runtime) -> "Tuning":
        device, units = runtime.device, runtime.device.max_compute_units
        if not runtime.is_gpu:
            return cls("cpu", wide=runtime.lanes, group=1, groups=units)
        if has_tensor_cores(device):
            product, group = "nvidia", 512  # at most 8 teams
        else:
            product, group = "gpu", 256 if device.max_work_group_size >= 256 else 64
        real = bool(device.type & cl.device_type.GPU)
        return cls(product, wide=4, group=group, groups=units, smallest_team=64, real_gpu=real, specialised=real)

    def for_mixed(self, batch: int) -> "Tuning":
        """With samples enough, groups of half the size: one computes while the other waits for memory."""
        if 2 * batch * self.smallest_team <= self.groups * self.group:
            return self
        return replace(self, group=self.group // 2, groups=2 * self.groups, paired=True)

    @property
    def gpu(self) -> bool:
        return self.product != "cpu"

    @property
    def has_mixed_precision(self) -> bool:
        return self.product == "nvidia"

    @property
    def small_group(self) -> int:
        """For the optimiser, whose few elements should reach many compute units."""
        return min(self.group, 128)

    def sharers(self, vectors: int) -> int:
        """Work-items that sum one of so many gradients over the slots. With few, it takes more to fill a GPU."""
        return min(self.group, 32 if 8 * vectors <= self.groups * self.group else 8)
