"""The program that tries a device for `probe`: `python -m aceformer.model.training.trial FINGERPRINT [mixed]`.

It runs what a default `predict` and a default `train` do, so those then find their programs in the cache.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.compute.engine import EngineConfig, GraphEngine, State
from aceformer.compute.graph import named_views
from aceformer.compute.opencl.engine import OpenCLEngine
from aceformer.compute.opencl.probe import run_trial
from aceformer.compute.opencl.runtime import Runtime
from aceformer.compute.opencl.windows import DeviceSamples
from aceformer.config.model import Architecture, Settings
from aceformer.errors import AceformerError
from aceformer.features.denoise import MEMBERS, NOISE
from aceformer.market.bars import Bars
from aceformer.model import head
from aceformer.model.network import Network
from aceformer.model.profile import Trust
from aceformer.model.training.dataset import Dataset
from aceformer.model.training.validation import Validation
from aceformer.progress import silent

SHAPE = Architecture(padding=24)  # the default, as it starts from the pretrained model
BARS = 300
TOLERANCE = 1e-3  # of a result's norm; float32 rounding stays far below
MIXED_TOLERANCE = 0.15  # rounding to 16 bits also changes which queries are chosen, and which row wins a pool
REFERENCE = Device(None)

Inputs = dict[str, np.ndarray]  # by name, [samples, rows, length]


def try_device(runtime: Runtime) -> None:
    """Raises unless the device computes what the NumPy reference does."""
    device, network = Device(runtime), Network(SHAPE)
    samples = _samples(network, 4)
    engines = [_engine(each, network, samples, mixed=False) for each in (device, REFERENCE)]
    _compare("network's output", *(engine.infer(samples) for engine in engines))
    _compare_gradients(network, engines, len(samples), TOLERANCE)
    batches, rates = np.tile(np.arange(len(samples)), (2, 1)), np.full(2, 0.01)
    _compare("loss in training", *(engine.train(batches, rates) for engine in engines))
    series = named_views(network.inputs, samples)["past"][:1, :3]
    _compare("denoising", *(each.first_modes(series, 0, MEMBERS, NOISE) for each in (device, REFERENCE)))
    _try_windows(device)
    _try_denoised_windows(device)


def try_mixed_precision(runtime: Runtime) -> None:
    network = Network(SHAPE)
    samples = _samples(network, Settings().batch_size)  # the program depends on it
    engine, reference = (_engine(each, network, samples, mixed=True) for each in (Device(runtime), REFERENCE))
    if isinstance(engine, OpenCLEngine) and engine.mixed_error:
        raise engine.mixed_error
    _compare_gradients(network, [engine, reference], len(samples), MIXED_TOLERANCE)


def _try_windows(device: Device) -> None:
    """Training's samples without denoising, and validation's losses."""
    dataset, found, expected = _windows(device, Settings(SHAPE, denoise="none", augment=0.5))
    for name in expected:
        _compare(f"training input '{name}'", found[name], expected[name])

    validation, trust = Validation.of(dataset, dataset.every("validation", [0, 1], 16)), Trust(0.5, 0.7)
    output = np.random.default_rng(0).normal(0, 0.5, (len(validation.steps), head.ROWS, len(validation.times)))
    losses = (replace(validation, device=each).losses(output, [trust])[trust] for each in (device, REFERENCE))
    _compare("validation loss", *losses)


def _try_denoised_windows(device: Device) -> None:
    """A last bit may move an extremum, so the window with the median error speaks for all."""
    found, expected = (each["past"] for each in _windows(device, Settings(SHAPE))[1:])
    usual = np.linalg.norm(found - expected, axis=(1, 2)).argsort()[len(found) // 2]
    _compare("denoised training input", found[usual], expected[usual])


def _windows(device: Device, settings: Settings) -> tuple[Dataset, Inputs, Inputs]:
    """The device's dataset, some of its samples, and the reference's."""
    dataset, reference = (Dataset([_bars(0), _bars(1)], settings, each, silent) for each in (device, REFERENCE))
    picks = dataset.draw(np.random.default_rng(0))[:16]
    found = np.concatenate([x.read() if isinstance(x, DeviceSamples) else x for _, x in dataset.samples(picks)])
    expected = np.concatenate([x for _, x in reference.samples(picks)])
    return dataset, named_views(dataset.network.inputs, found), named_views(dataset.network.inputs, expected)


def _compare_gradients(network: Network, engines: list[GraphEngine], count: int, tolerance: float) -> None:
    """Weight by weight, so that the large ones hide no fault in the small."""
    (loss, gradient), (true_loss, true_gradient) = (engine.gradient(np.arange(count)) for engine in engines)
    _compare("loss", np.array(loss), np.array(true_loss), tolerance=tolerance / 10)
    found, floor = named_views(network.weights, gradient), float(np.linalg.norm(true_gradient)) / 100
    for name, expected in named_views(network.weights, true_gradient).items():
        _compare(f"gradient of {name}", found[name], expected, tolerance=tolerance, floor=floor)


def _compare(
    what: str, found: np.ndarray, expected: np.ndarray, *, tolerance: float = TOLERANCE, floor: float = 0.0
) -> None:
    if not np.linalg.norm(found - expected) <= tolerance * max(float(np.linalg.norm(expected)), floor):
        raise AceformerError(f"its {what} differs from the NumPy reference's")


def _engine(device: Device, network: Network, samples: np.ndarray, mixed: bool) -> GraphEngine:
    engine = device.engine(network, EngineConfig(batch=len(samples), capacity=len(samples), mixed_precision=mixed))
    weights = network.initial_weights(0)  # alone, they have a head of zeros, through which no gradient passes
    engine.load(State.fresh(weights + np.random.default_rng(0).normal(0, 0.05, len(weights)).astype(np.float32)))
    engine.store_samples(0, samples)
    return engine


def _samples(network: Network, count: int) -> np.ndarray:
    samples = np.random.default_rng(0).standard_normal((count, network.sample_size), np.float32)
    inputs = named_views(network.inputs, samples)
    inputs["prior"] *= 0.3
    inputs["target"][:, -1] = 1  # each step's weight
    inputs["gate"][:] = (np.arange(count) % 3 != 1)[:, None, None]
    return samples


def _bars(seed: int) -> Bars:
    rng = np.random.default_rng(seed)
    prices = 100 * np.exp(rng.normal(0, 0.002, BARS + 1).cumsum())
    opens, closes, wicks = prices[:-1], prices[1:], np.exp(rng.uniform(0, 0.002, (2, BARS)))
    high, low = np.maximum(opens, closes) * wicks[0], np.minimum(opens, closes) / wicks[1]
    columns = {"open": opens, "high": high, "low": low, "close": closes, "volume": rng.uniform(1, 9, BARS)}
    times = pd.date_range("2020-01-01", periods=2 * BARS, freq="4h", name="time", unit="ns")
    return Bars(pd.DataFrame(columns, times[times.day_of_week < 5][:BARS]), pd.Timedelta(hours=4))


if __name__ == "__main__":
    run_trial(sys.argv[1], try_mixed_precision if "mixed" in sys.argv[2:] else try_device)
