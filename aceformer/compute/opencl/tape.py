"""A list of the operations of kernels/, on tensors that have no place in memory yet."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from aceformer.compute.opencl.operations import signatures
from aceformer.compute.opencl.tuning import Tuning

ALIGNMENT = 32  # floats; regions start on a cache line of any device


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def row_stride(length: int, tuning: Tuning) -> int:
    """Whole vectors. On a GPU, whole 32-byte sectors; on a CPU, no multiple that puts all rows in few cache sets."""
    if tuning.gpu:
        return round_up(length, 8)
    stride = round_up(length, tuning.wide)
    return stride + 16 if stride % 128 == 0 else stride


@dataclass(eq=False)
class Region:
    """Memory for one matrix. One without an offset gets a place in the slot for as long as it is in use."""

    rows: int
    length: int
    stride: int
    offset: int | None = None  # floats
    gradient_offset: int | None = None  # of a weight
    across_samples: bool = False  # a weight's gradient: it sums over the slot's samples

    @property
    def size(self) -> int:
        return round_up(self.rows * self.stride, ALIGNMENT)

    @cached_property
    def gradient(self) -> "Region":
        lasts = self.gradient_offset is not None
        return Region(self.rows, self.length, self.stride, self.gradient_offset, across_samples=lasts)

    @property
    def view(self) -> "View":
        return View(self, 0, self.rows, self.length)


@dataclass(frozen=True)
class View:
    """Some rows of a region."""

    region: Region
    first: int
    rows: int
    length: int
    learns: bool = field(default=False, compare=False)

    @property
    def grad(self) -> "View":
        return replace(self, region=self.region.gradient)

    @property
    def places(self) -> np.ndarray:
        """[rows, length]: each element's offset, once the region has one."""
        assert self.region.offset is not None
        rows = self.first + np.arange(self.rows)[:, None]
        return self.region.offset + rows * self.region.stride + np.arange(self.length)

    def part(self, first: int, rows: int) -> "View":
        return replace(self, first=self.first + first, rows=rows)

    def blocks(self, count: int) -> list["View"]:
        return [self.part(first, self.rows // count) for first in range(0, self.rows, self.rows // count)]

    def overlaps(self, other: "View") -> bool:
        apart = self.first >= other.first + other.rows or other.first >= self.first + self.rows
        return self.region is other.region and not apart


Argument = View | float | None


@dataclass(frozen=True)
class Instruction:
    operation: str
    arguments: dict[str, Argument]  # by parameter; the last ones may be left out, and are then absent or zero

    def tensors(self, *kinds: str) -> list[View]:
        declared = signatures()[self.operation]
        return [x for name, x in self.arguments.items() if isinstance(x, View) and declared[name] in kinds]

    @property
    def reads(self) -> list[View]:
        return self.tensors("In")

    @property
    def writes(self) -> list[View]:
        return self.tensors("Out", "Sum")

    @property
    def is_weight_gradient(self) -> bool:
        """No other instruction reads what it writes."""
        return {x.region.across_samples for x in self.writes} == {True}


class Tape:
    def __init__(self, tuning: Tuning, training: bool, copies_start: int) -> None:
        self.tuning, self.training, self.copies_start = tuning, training, copies_start
        self.copied = np.zeros((0, 2), np.int32)  # for each word there: the two weights that `pack_weights` puts in it
        self.instructions: list[Instruction] = []
        self.result_size = 0  # floats that it stores for each sample

    def new(self, rows: int, length: int) -> View:
        return Region(rows, length, row_stride(length, self.tuning)).view

    def for_backward(self, rows: int, length: int) -> View | None:
        """A tensor that only training keeps."""
        return self.new(rows, length) if self.training else None

    def copy_of(self, places: np.ndarray) -> View:
        """A matrix of the weights at these places [rows, length, 2], which all samples share."""
        rows, length, _ = places.shape
        region = Region(rows, length, length, self.copies_start + len(self.copied))
        self.copied = np.concatenate([self.copied, places.reshape(-1, 2)], dtype=np.int32)
        return region.view

    def __call__(self, operation: str, *arguments: Argument) -> None:
        """Record an OPERATION of kernels/. A Sum is overwritten the first time, and added to from then on."""
        named = dict(zip(signatures()[operation], arguments, strict=False))
        self.instructions.append(Instruction(operation, named))

    def is_written(self, view: View) -> bool:
        return any(view in instruction.writes for instruction in self.instructions)
