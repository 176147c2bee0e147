"""One opened OpenCL device: its queue, its compiled programs and its memory."""

import threading
import warnings
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from aceformer.compute.opencl import cache
from aceformer.compute.opencl.discovery import fingerprint, name_of
from aceformer.errors import AceformerError

_PACKAGE = Path(__file__).parents[2]
KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"  # wheel, checkout

OUT_OF_MEMORY = {
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.INVALID_BUFFER_SIZE,
}

_building = threading.Lock()  # or two threads would build one program, and undo each other's filters of warnings


class BuildError(AceformerError):
    """The device's compiler refused a program."""

    reason: str  # without the device's name and the advice


class _Buffer(cl.Buffer):
    """Unlike its base, it can be weakly referenced."""


class Runtime:
    def __init__(self, device: cl.Device) -> None:
        self.device = device
        self.name = name_of(device)
        self.is_gpu = bool(device.type & cl.device_type.GPU)  # picks each kernel's tuning; either is right anywhere
        self.lanes = min(max(device.native_vector_width_float, 4), 16)  # floats in a CPU's vector
        with self.memory_errors():
            self.context = cl.Context([device])
            self.queue = cl.CommandQueue(self.context)  # in order
        self.allocated_bytes = 0
        self._programs: dict[tuple[tuple[str, ...], str, tuple[str, ...]], cl.Program] = {}

    def program(self, files: Sequence[str], defines: Mapping[str, object], options: Sequence[str] = ()) -> cl.Program:
        """These files of kernels/, joined behind one #define each of `defines`, and built.

        Booleans become 1 and 0, and floats single-precision literals. Take kernels with `cl.Kernel(program, name)`.
        """
        header = "".join(f"#define {name} {_literal(value)}\n" for name, value in defines.items())
        key = (tuple(files), header, tuple(options))
        with _building:
            if key not in self._programs:
                texts = (f'#line 1 "{file}"\n{(KERNELS / file).read_text(encoding="utf-8")}\n' for file in files)
                try:
                    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning), self.memory_errors():
                        self._programs[key] = self._build(header + "".join(texts), ["-w", *options])
                except cl.Error as error:
                    raise self._build_error(str(error)) from error
        return self._programs[key]

    def _build(self, source: str, options: list[str]) -> cl.Program:
        path = cache.entry("programs", fingerprint(self.device), source, *options)
        if binary := cache.load(path):
            with suppress(cl.Error):  # a binary that the driver refuses is built anew
                return cl.Program(self.context, [self.device], [binary]).build(options)
        program = cl.Program(self.context, source).build(options, cache_dir=False)  # type: ignore[arg-type]
        cache.store(path, program.binaries[0])
        return program

    def buffer(self, nbytes: int) -> cl.Buffer:
        """Zeroed device memory, freed with the last reference to it."""
        nbytes = max(int(nbytes), 4)  # OpenCL has no empty buffer
        # CPU runtimes promise more than there is, and the system then kills the process: count for them.
        if nbytes > self.device.max_mem_alloc_size or self.allocated_bytes + nbytes > self.device.global_mem_size:
            raise self._out_of_memory()
        with self.memory_errors():
            buffer = _Buffer(self.context, cl.mem_flags.READ_WRITE, nbytes)
            # Drivers allocate at first use, so use it now.
            zero = np.zeros(1, np.uint8 if nbytes % 4 else np.uint32)
            cl.enqueue_fill_buffer(self.queue, buffer, zero, 0, nbytes).wait()
        self._count(nbytes)
        weakref.finalize(buffer, self._count, -nbytes)
        return buffer

    def upload(self, array: np.ndarray) -> cl.Buffer:
        """A new buffer with the array's values in C order."""
        buffer = self.buffer(array.nbytes)
        if array.size:
            cl.enqueue_copy(self.queue, buffer, np.ascontiguousarray(array))
        return buffer

    @contextmanager
    def memory_errors(self) -> Iterator[None]:
        """Turns the ways in which a driver says "out of memory" into one message. Launches can say it too."""
        try:
            yield
        except cl.Error as error:
            if error.code in OUT_OF_MEMORY:
                raise self._out_of_memory() from error
            raise

    def _count(self, nbytes: int) -> None:
        self.allocated_bytes += nbytes

    def _build_error(self, log: str) -> BuildError:
        lines = log.splitlines()
        complaint = next((line for line in lines if "error:" in line), lines[0]).strip()[:200]
        reason = f"the kernels do not build ({complaint})"
        error = BuildError(f"On {self.name}, {reason}. Update its driver, or choose another --device, such as numpy.")
        error.reason = reason
        return error

    def _out_of_memory(self) -> AceformerError:
        total, piece = self.device.global_mem_size / 2**30, self.device.max_mem_alloc_size / 2**30
        return AceformerError(
            f"{self.name} has too little free memory for this job (it has {total:.1f} GB, at most {piece:.1f} GB in "
            "one piece). Use fewer bars or a smaller batch, --window or --history, close other programs that use the "
            "device, or choose another --device."
        )


class Launch:
    """A kernel whose arguments are set once."""

    def __init__(self, program: cl.Program, name: str, size: int, group: int, *arguments: object) -> None:
        self.kernel, self.arguments = cl.Kernel(program, name), arguments  # the kernel does not keep its buffers alive
        self.size, self.group = size, group
        self.first: np.ndarray | None = None  # as `with_first` set it last
        self.set(0, *arguments)

    def set(self, first: int, *values: Any) -> None:
        for index, value in enumerate(values, start=first):
            if isinstance(value, int | float):
                value = np.float32(value) if isinstance(value, float) else np.uint32(value % 2**32)
            self.kernel.set_arg(index, value)

    def __call__(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self.kernel, (self.size,), (self.group,))

    def with_first(self, argument: np.ndarray, size: int, queue: cl.CommandQueue) -> cl.Event:
        if argument is not self.first:
            self.kernel.set_arg(0, argument)
            self.first = argument
        return cl.enqueue_nd_range_kernel(queue, self.kernel, (size,), (self.group,))


def _literal(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return f"({float(value)!r}f)"
    return str(value)
