"""The device that the tests compute on: ACEFORMER_DEVICE, --platform, or else the best OpenCL device."""

import os
from functools import partial

import pytest

from aceformer.compute.device import open_device
from aceformer.compute.opencl import probe
from aceformer.compute.opencl.discovery import list_devices
from aceformer.features.sessions import Sessions
from aceformer.model import tails
from aceformer.model.profile import Profile
from aceformer.report.notices import say


def pytest_addoption(parser):
    parser.addoption("--platform", help="run on the OpenCL device whose name contains this, such as pocl or intel")
    parser.addoption("--tuning", choices=["cpu", "gpu"], help="run the kernels as tuned for this kind of device")


def pytest_configure(config):
    config.addinivalue_line("markers", "small: a kernel test that is small enough to run under Oclgrind")
    if platform := config.getoption("--platform"):
        matches = [listed.index for listed in list_devices() if platform.lower() in listed.name.lower()]
        if not matches:
            raise pytest.UsageError(f"No OpenCL device has {platform!r} in its name. See `aceformer devices`.")
        os.environ["ACEFORMER_DEVICE"] = str(matches[0])  # reaches the commands that tests start, too
        if platform == "oclgrind":  # the simulator would take far too long over the trial's network
            probe.problem_with = lambda *_, **__: None


@pytest.fixture(scope="session")
def device(pytestconfig):
    device = open_device()
    if device.runtime is None:
        why = say(device.notice) if device.notice else "The tests need an OpenCL device, not ACEFORMER_DEVICE=numpy."
        pytest.fail(why, pytrace=False)
    if tuning := pytestconfig.getoption("--tuning"):
        device.runtime.is_gpu = tuning == "gpu"
    return device


@pytest.fixture
def without_sessions(monkeypatch):
    """Every bar is taken as it is, gap and all, as in the releases whose forecasts the tests keep."""
    monkeypatch.setattr(Profile, "fit", partial(Profile.fit, plain=True))
    monkeypatch.setattr(Sessions, "fit", lambda *_: None)


@pytest.fixture
def uncorrected(monkeypatch):
    """Forecasts as they are before the running correction of their tails, which is how releases up to 0.2 gave them."""
    monkeypatch.setattr(tails, "FEWEST_OUTCOMES", 10**9)


@pytest.fixture(scope="session")
def runtime(device):
    return device.runtime
