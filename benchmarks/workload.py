"""A network with random weights and samples, for the benchmarks to share."""

from dataclasses import replace

import numpy as np

from aceformer.compute.device import Device
from aceformer.compute.engine import EngineConfig, GraphEngine, State
from aceformer.compute.graph import Graph, named_views
from aceformer.config.model import Architecture
from aceformer.model.encoder import Encoder
from aceformer.model.forecasts import LEVELS
from aceformer.model.head import HUBER, POINT_WEIGHT
from aceformer.model.network import PAPER, Network
from benchmarks.timing import Contender

CHANNELS = 11  # the paper's 6, and 5 for time
HISTORY_CHANNELS = 6
RATE = 1e-4
SHIPPED = Architecture(horizon=24, dropout=0)  # the pretrained model's
TRAINING_CASES = {
    "train-step": (PAPER, 64),
    "train-step-batch-1024": (PAPER, 1024),
    "train-step-512-positions": (replace(PAPER, window=507), 64),
    "train-step-pretrained": (SHIPPED, 1024),  # the batch that it was trained with
}
FORECAST_CASES = {"forecast": PAPER, "forecast-pretrained": SHIPPED}


class PaperNetwork(Encoder):
    """The encoder between one input and a head of two rows: the point, and the log of the quantiles' scale."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        embedded = self.dense("embed", self.input("window", CHANNELS, shape.length), shape.width)
        self.output = self.dense("head", self.transform(embedded, HISTORY_CHANNELS), 2, gain=0)
        quantiles = np.linspace(-1.6, 1.6, len(LEVELS))[:, None].repeat(shape.horizon, 1)
        levels = np.array([(level, 0, 1 / len(LEVELS), 1) for level in LEVELS]).T  # outcome, share and lean
        operands = self.input("target", 2, shape.horizon), self.constant(quantiles), self.constant(levels)
        self.loss = self.forecast_loss(self.output, *operands, point_weight=POINT_WEIGHT, huber=HUBER)


class Workload:
    """The shipped shape gets the real network, with its channels and its head. Any other gets the paper's."""

    def __init__(self, shape: Architecture, batch: int) -> None:
        rng = np.random.default_rng(0)
        self.shape, self.config = shape, EngineConfig(batch=batch, capacity=4 * batch, mixed_precision=True)
        self.network = Network(shape) if shape == SHIPPED else PaperNetwork(shape)
        self.weights = self.network.initial_weights(0)
        self.weights += rng.normal(0, 0.02, len(self.weights))  # a head of zeros would make all gradients zero
        self.samples = rng.standard_normal((self.config.capacity, self.network.sample_size), np.float32)
        inputs = named_views(self.network.inputs, self.samples)
        inputs["target"][:, -1] = 1 / shape.horizon  # each step's weight
        if "gate" in inputs:
            inputs["gate"][:] = inputs["gate"][..., :1] > 0

    def engine(self, device: Device) -> GraphEngine:
        return loaded_engine(device, self.network, self.config, self.weights, self.samples)


def loaded_engine(
    device: Device, graph: Graph, config: EngineConfig, weights: np.ndarray, samples: np.ndarray
) -> GraphEngine:
    engine = device.engine(graph, config)
    engine.load(State.fresh(weights))
    engine.store_samples(0, samples)
    if error := getattr(engine, "mixed_error", None):
        raise error
    return engine


def training(engine: GraphEngine, config: EngineConfig) -> Contender:
    rng = np.random.default_rng(1)
    return lambda steps: engine.train(rng.integers(0, config.capacity, (steps, config.batch)), np.full(steps, RATE))
