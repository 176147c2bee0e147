import os
import platform
import subprocess
import sys
import time
from types import SimpleNamespace

import pyopencl as cl
import pytest

from aceformer.compute import device as device_module
from aceformer.compute.device import how_to_get_a_device, open_device
from aceformer.compute.opencl import cache, discovery, probe
from aceformer.errors import AceformerError
from aceformer.report.notices import say
from tests.workflows.live.released import FILES

KEPT = FILES / "format1"
CPU, GPU = cl.device_type.CPU, cl.device_type.GPU
MACHINE = [  # name, platform, type, shares the host's memory
    ("pocl", "Portable Computing Language", CPU, True),
    ("intel", "Intel(R) OpenCL", CPU, True),
    ("integrated", "Intel(R) OpenCL Graphics", GPU, True),
    ("card", "NVIDIA CUDA", GPU, False),
]


@pytest.fixture
def broken(monkeypatch):
    """Stands MACHINE in for the real one, with the devices named in the returned set out of order."""
    broken = set()
    handles = [
        SimpleNamespace(name=name, platform=SimpleNamespace(name=platform), type=kind, host_unified_memory=shared)
        for name, platform, kind, shared in MACHINE
    ]
    monkeypatch.setattr(discovery, "list_devices", lambda: [discovery.ListedDevice(*at) for at in enumerate(handles)])
    monkeypatch.setattr(probe, "problem_with", lambda handle: "it crashed" if handle.name in broken else None)
    monkeypatch.setattr(device_module, "_runtime", handles.__getitem__)
    monkeypatch.setattr(device_module, "_open", device_module._open.__wrapped__)
    return broken


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: tmp_path)


def test_auto_takes_the_best_device_that_works_and_names_those_it_passed_over(broken):
    for expected in ("card", "integrated", "intel", "pocl"):
        device = open_device("auto")
        assert device.name == expected
        assert (say(device.notice) if device.notice else "").count("does not work: it crashed") == len(broken)
        broken.add(expected)
    device = open_device("auto")
    assert device.runtime is None
    assert "NumPy reference" in say(device.notice)
    assert "pocl-opencl-icd" in say(device.notice)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [("gpu", "card"), (" CPU ", "intel"), ("0", "pocl"), (2, "integrated"), ("numpy", "NumPy reference")],
)
def test_a_choice_comes_from_the_argument_or_else_the_environment(broken, monkeypatch, choice, expected):
    monkeypatch.setenv("ACEFORMER_DEVICE", "3")
    assert open_device(choice).name == expected
    assert open_device(choice).notice is None
    monkeypatch.setenv("ACEFORMER_DEVICE", str(choice))
    assert open_device().name == expected


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("gpu", "it crashed.*no working OpenCL GPU"),
        ("3", "it crashed.*no working OpenCL device 3"),
        ("4", "no working OpenCL device 4"),
        ("cuda", "Unknown device 'cuda'"),
        ("-1", "Unknown device"),
    ],
)
def test_only_auto_falls_back(broken, choice, message):
    broken.update(["card", "integrated"])
    with pytest.raises(AceformerError, match=message):
        open_device(choice)


def test_a_device_is_opened_once(device):
    assert open_device() is device
    listed = next(listed for listed in discovery.list_devices() if listed.handle == device.runtime.device)
    assert open_device(listed.index).runtime is device.runtime


@pytest.mark.slow
def test_the_probe_runs_once_for_each_version_of_the_kernels(runtime, empty_cache, tmp_path, monkeypatch):
    assert probe.problem_with(runtime.device) is None
    monkeypatch.setattr(probe, "_try_in_child", lambda _: "tried again")
    assert probe.problem_with(runtime.device) is None
    assert probe.problem_with(runtime.device, fresh=True) == "tried again"
    monkeypatch.setattr(probe, "_try_in_child", lambda _: "other kernels")
    monkeypatch.setattr(probe, "KERNELS", tmp_path)
    assert probe.problem_with(runtime.device) == "other kernels"


def run_broken(tmp_path, **environment):
    """What `devices`, and `predict` on `auto` and on `cpu`, print when `environment` breaks OpenCL."""
    script = f"""
from aceformer.cli.app import run
predict = ["predict", r"{KEPT / "bars.csv"}", "--model", r"{KEPT / "model.safetensors"}", "--device"]
print("exits", run([*predict, "auto"]), run([*predict, "cpu"]), run(["devices"]))
"""
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), **environment}
    child = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "Traceback" not in child.stderr and child.stdout.endswith("exits 0 2 0\n"), child.stderr
    assert "Device: NumPy reference" in child.stderr
    return " ".join((child.stdout + child.stderr).split())


def test_a_pyopencl_that_cannot_be_imported_is_named_and_numpy_computes(tmp_path):
    (tmp_path / "pyopencl.py").write_text("raise OSError('libOpenCL is missing')")
    said = run_broken(tmp_path, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]))
    assert said.count("pyopencl cannot be imported (OSError: libOpenCL is missing)") == 3


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache in Linux's way")
@pytest.mark.slow
def test_a_device_that_builds_small_kernels_but_not_ours_is_passed_over(tmp_path, device):
    said = run_broken(tmp_path, PYOPENCL_BUILD_OPTIONS="-DTeam=1")
    assert said.count("does not work: the kernels do not build") >= 3


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
def test_a_crash_is_survived_and_forgotten_after_a_while(runtime, empty_cache, tmp_path, monkeypatch):
    crash = tmp_path / "crash"
    crash.write_text("#!/bin/sh\nkill -KILL $$\n")
    crash.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(crash))
    assert "crashed" in probe.problem_with(runtime.device)

    monkeypatch.setattr(probe, "_try_in_child", lambda _: None)
    assert "crashed" in probe.problem_with(runtime.device)
    later = time.time() + probe.FAILURE_KEPT_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert probe.problem_with(runtime.device) is None


def test_the_advice_on_windows_is_for_windows(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setattr(platform, "machine", lambda: "AMD64")
    assert "pip install" in how_to_get_a_device() and "apt-get" not in how_to_get_a_device()


def test_intels_wheel_is_added_to_the_users_runtimes_once(tmp_path, monkeypatch):
    library = tmp_path / "lib/libintelocl.so"
    library.parent.mkdir()
    library.touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("OCL_ICD_FILENAMES", "other.so")
    discovery._reveal_pip_runtime()
    discovery._reveal_pip_runtime()
    assert os.environ["OCL_ICD_FILENAMES"] == f"other.so{os.pathsep}{library}"


@pytest.mark.skipif(sys.platform != "linux", reason="hides the drivers in Linux's way")
def test_without_any_platform_the_reference_computes(tmp_path):
    script = """
from aceformer.compute.opencl import discovery
discovery.PIP_RUNTIME_LIBRARIES = ()
from aceformer.compute.device import Device, how_to_get_a_device, open_device
from aceformer.features.denoise import aceemd
from aceformer.report.notices import say
print(say(open_device().notice), aceemd([0, 1] * 5).std() < 0.3)
"""
    hidden = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": "", "ACEFORMER_DEVICE": "auto"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | hidden, text=True)
    assert printed.startswith("No OpenCL device works here")
    assert printed.endswith("True\n")
