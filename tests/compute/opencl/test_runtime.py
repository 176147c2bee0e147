from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest

from aceformer.compute.opencl import cache
from aceformer.compute.opencl import runtime as runtime_module
from aceformer.compute.opencl.runtime import Runtime
from aceformer.errors import AceformerError

DEFINES = {"SCALE": 0.5, "SHIFT": 3, "NEGATE": True}
FILES = ["helper.cl", "main.cl"]


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """Two files of kernels that draw a warning from the compiler, and an empty cache."""
    (tmp_path / "helper.cl").write_text("#warning chatter\nfloat affine(float x) { return SCALE * x + SHIFT; }")
    (tmp_path / "main.cl").write_text("kernel void apply(global float *x) { *x = NEGATE ? -affine(*x) : affine(*x); }")
    monkeypatch.setattr(runtime_module, "KERNELS", tmp_path)
    monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path


def apply_in_new_runtime(device, defines=DEFINES):
    runtime = Runtime(device)
    x = np.array([4], np.float32)
    buffer = runtime.upload(x)
    cl.Kernel(runtime.program(FILES, defines), "apply")(runtime.queue, (1,), (1,), buffer)
    cl.enqueue_copy(runtime.queue, x, buffer)
    return x[0]


@pytest.mark.filterwarnings("error")
def test_a_program_is_built_quietly_and_once(runtime, kernels, capfd):
    assert apply_in_new_runtime(runtime.device) == -5
    assert capfd.readouterr() == ("", "")
    (binary,) = (kernels / "cache/programs").iterdir()
    written = binary.stat().st_ino

    assert apply_in_new_runtime(runtime.device) == -5
    assert binary.stat().st_ino == written
    fresh = Runtime(runtime.device)
    assert fresh.program(FILES, DEFINES) is fresh.program(FILES, dict(DEFINES))


def test_threads_get_one_and_the_same_program(runtime, kernels):
    fresh = Runtime(runtime.device)
    with ThreadPoolExecutor(4) as pool:
        programs = list(pool.map(fresh.program, [FILES] * 4, [DEFINES] * 4))
    assert all(program is programs[0] for program in programs)


def test_other_defines_or_sources_are_built_anew(runtime, kernels):
    assert apply_in_new_runtime(runtime.device) == -5
    assert apply_in_new_runtime(runtime.device, DEFINES | {"NEGATE": False}) == 5
    (kernels / "helper.cl").write_text("float affine(float x) { return x; }")
    assert apply_in_new_runtime(runtime.device) == -4


def test_a_program_that_does_not_build_is_an_error_with_the_compilers_words(runtime, kernels):
    (kernels / "helper.cl").write_text("float affine(float x) { return unheard_of; }")
    with pytest.raises(AceformerError, match=r"do not build.*unheard_of.*another --device"):
        apply_in_new_runtime(runtime.device)


def test_a_damaged_or_foreign_binary_is_built_anew(runtime, kernels):
    apply_in_new_runtime(runtime.device)
    (binary,) = (kernels / "cache/programs").iterdir()
    binary.write_bytes(binary.read_bytes()[:200])
    assert apply_in_new_runtime(runtime.device) == -5
    cache.store(binary, b"no program for any driver")
    assert apply_in_new_runtime(runtime.device) == -5


def test_a_cache_that_cannot_be_written_is_no_error(runtime, kernels):
    (kernels / "cache").write_text("a file where the folder should be")
    assert apply_in_new_runtime(runtime.device) == -5


@pytest.mark.parametrize("nbytes", [5, 4096])
def test_a_buffer_starts_zeroed(runtime, nbytes):
    runtime.upload(np.full(nbytes, 255, np.uint8))  # freed at once, for the next one to reuse
    content = np.ones(nbytes, np.uint8)
    cl.enqueue_copy(runtime.queue, content, runtime.buffer(nbytes))
    assert not content.any()


def test_too_large_a_buffer_gets_a_clear_error(runtime):
    with pytest.raises(AceformerError, match=r"too little free memory.*--device"):
        runtime.buffer(runtime.device.max_mem_alloc_size + 1)
    with pytest.raises(AceformerError, match="too little free memory"), runtime.memory_errors():
        cl.Buffer(runtime.context, cl.mem_flags.READ_WRITE, 0)  # the driver's own INVALID_BUFFER_SIZE


def test_buffers_count_against_the_memory_until_they_are_dropped(runtime):
    fresh = Runtime(runtime.device)
    fresh.allocated_bytes = fresh.device.global_mem_size - 1500
    held = fresh.buffer(1000)
    with pytest.raises(AceformerError, match="too little free memory"):
        fresh.buffer(1000)
    del held
    assert fresh.buffer(1000).size == 1000
