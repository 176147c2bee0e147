"""The trial of a device, with kernels that are broken on purpose."""

import shutil
from dataclasses import replace

import pytest

from aceformer.cli.app import run
from aceformer.compute.device import Device
from aceformer.compute.opencl import cache, probe, program, tuning
from aceformer.compute.opencl import runtime as runtime_module
from aceformer.compute.opencl.engine import OpenCLEngine
from aceformer.compute.opencl.runtime import BuildError, Runtime
from aceformer.compute.opencl.tuning import Tuning
from aceformer.config.model import Settings
from aceformer.errors import AceformerError
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.training import trial
from aceformer.model.training.trainer import fit
from tests.compute.harness import Twins
from tests.compute.test_mixed_precision import build
from tests.model.series import TINY, market, market_bars

FAULTS = {  # the file, its text, the text in its place, and the result that shows it
    "selection": ("selection.cl", "largest - total /", "largest + total /", "output"),
    "pooling": ("max_pool.cl", "first_wins ? gradient : (wide)0", "gradient", "gradient"),
    "loss": ("loss.cl", "point_weight * pull);", "pull);", "gradient"),
    "optimiser": ("adamw.cl", "mean * unbias1", "mean", "loss in training"),
    "windows": ("windows.cl", "SMOOTHING * before", "before", "training input 'past'"),
    "pauses": ("windows.cl", "opening += pause * SLOT", "opening += 2 * pause * SLOT", "training input 'future'"),
    "denoising": ("windows.cl", "x[is.removed] - (sifted ?", "x[is.removed] + (sifted ?", "denoised training input"),
    "validation": ("validation.cl", "POINT_WEIGHT", "(2 * POINT_WEIGHT)", "validation loss"),
}


@pytest.fixture
def mixed_precision_everywhere(monkeypatch):
    monkeypatch.setattr(Tuning, "has_mixed_precision", True)


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_kernel_fails_the_trial(fault, runtime, tmp_path, monkeypatch):
    name, right, wrong, result = FAULTS[fault]
    kernels = shutil.copytree(runtime_module.KERNELS, tmp_path / "kernels")
    text = (kernels / name).read_text(encoding="utf-8")
    assert right in text
    (kernels / name).write_text(text.replace(right, wrong), encoding="utf-8")
    monkeypatch.setattr(runtime_module, "KERNELS", kernels)
    monkeypatch.setattr(program, "USUAL_HEAD_SIZES", {4, 8})  # a shorter build
    monkeypatch.setattr(cache, "store", lambda *_: None)
    with pytest.raises(AceformerError, match=f"{result}.* differs"):
        trial.try_device(Runtime(runtime.device))


@pytest.mark.parametrize("factor", [1.01, float("nan")])
def test_a_device_that_computes_wrongly_fails_the_trial(factor, runtime, monkeypatch):
    infer = OpenCLEngine.infer
    monkeypatch.setattr(OpenCLEngine, "infer", lambda engine, samples: factor * infer(engine, samples))
    with pytest.raises(AceformerError, match="output differs"):
        trial.try_device(runtime)


def test_the_trial_builds_every_program_of_a_default_run(runtime, monkeypatch):
    """A GPU's programs are those of the shape that the pretrained model gives."""
    fresh, built = Runtime(runtime.device), []
    trial.try_device(fresh)
    trial.try_mixed_precision(fresh)
    build = fresh._build
    monkeypatch.setattr(fresh, "_build", lambda *source: built.append(source) or build(*source))
    bars = bars_from_frame(market(300).drop(columns="mood"))  # a further input would make it another network
    model = fit([bars], Settings.of(epochs=1, padding=24), Device(fresh))
    assert model.training.epochs == 1 and not built


def test_a_wrong_gradient_fails_the_trial_of_mixed_precision(runtime, monkeypatch):
    gradient = OpenCLEngine.gradient

    def with_one_weight_wrong(engine, batch):
        loss, found = gradient(engine, batch)
        found[-10:] *= 1.3
        return loss, found

    monkeypatch.setattr(OpenCLEngine, "gradient", with_one_weight_wrong)
    with pytest.raises(AceformerError, match=r"gradient of head\.bias differs"):
        trial.try_mixed_precision(runtime)


@pytest.mark.parametrize("problem", [None, "its loss differs"])
def test_training_is_in_mixed_precision_only_after_its_trial(device, mixed_precision_everywhere, monkeypatch, problem):
    asked, engine = [], Device.engine

    def in_float32(device, graph, config):
        asked.append(config.mixed_precision)
        return engine(device, graph, replace(config, mixed_precision=False))

    monkeypatch.setattr(probe, "problem_with", lambda handle, mixed: problem)
    monkeypatch.setattr(Device, "engine", in_float32)
    fit([market_bars(200)], TINY.changed(epochs=1), device)
    assert set(asked) == {problem is None}


@pytest.mark.slow
def test_mixed_precision_that_does_not_build_trains_in_float32(device, mixed_precision_everywhere, monkeypatch):
    """A CPU's program lacks the mixed operations, so the compiler itself refuses it."""
    monkeypatch.setattr(Tuning, "of", lambda runtime: Tuning("cpu", wide=4, group=1, groups=2, specialised=True))
    both = Twins(device, build("dense", 9))
    both.fast = device.engine(both.graph, replace(both.fast.config, mixed_precision=True))
    both.fast.load(both.reference.state())
    both.fast.store_samples(0, both.samples)
    both.assert_agree()
    assert isinstance(both.fast.mixed_error, BuildError)
    with pytest.raises(BuildError):
        trial.try_mixed_precision(device.runtime)


def test_devices_says_that_one_trains_in_float32(device, monkeypatch, capsys):
    monkeypatch.setattr(tuning, "has_tensor_cores", lambda handle: True)
    monkeypatch.setattr(probe, "problem_with", lambda handle, fresh, mixed=False: "it crashed" if mixed else None)
    assert run(["devices"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert (
        "what --device auto takes. It trains in float32, which is slower, since in mixed precision it crashed" in said
    )
