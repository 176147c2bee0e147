"""Bars in, forecasts out: for a whole file at once, or for bars as they close. The two agree to the bit."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.compute.engine import EngineConfig, GraphEngine, State
from aceformer.compute.graph import Graph
from aceformer.errors import AceformerError
from aceformer.features.scaler import arrays
from aceformer.market.bars import Bars
from aceformer.model.forecasts import Forecasts
from aceformer.model.model import Model
from aceformer.model.profile import Profile
from aceformer.model.sampler import Features, chunk_size, chunks
from aceformer.model.tails import LOOKBACK, Past, Tails
from aceformer.progress import Progress, silent


class Forecaster:
    """Forecasts from one instrument's bars, with a model that has its profile.

    An origin is the number of a bar at whose close a forecast is made, counted from the first of `bars`. `forecast`
    takes any of those that have a whole window. Later bars go through `extend`, and then only their origins serve.

    Both take the same steps: `samples`, an engine's `infer`, and `prices`. A caller with a network of its own, such
    as one that goes on learning, gets an `engine` for it and puts that in the middle. If it forecasts with several
    networks, each needs `Tails` of its own.
    """

    def __init__(
        self, model: Model, bars: Bars, device: Device, features: Features = None, memory: int | None = None
    ) -> None:
        """`features` are those of `bars`, if they are at hand and no later bars will come. They must reach over the
        windows of `LOOKBACK` bars before the first origin.

        With a long history, engines can take the samples of the last `memory` origins: by default as many as `bars`.
        """
        self.model, self.bars, self.device = model, bars, device
        self.sampler, self.columns = model.sampler(bars.events), model.instrument.scaler.columns
        self.block = chunk_size(self.sampler)  # later bars at once, at most
        self.count = len(bars)  # with the later ones
        times, values = arrays(bars, self.columns)
        self._price_columns = [self.columns.index(name) for name in ("close", "high", "low") if name in self.columns]
        self._prices = values[:, self._price_columns]  # of the newest bars
        self.tails = Tails(model.settings.shape.window)
        self._stream = None if features else self.sampler.stream()
        self.features = self._stream.extend(times, values) if self._stream else features
        history = model.settings.shape.history
        self._ring = history + self.block + (len(bars) if memory is None else max(memory, LOOKBACK)) if history else 0
        self._remembering: list[GraphEngine] = []  # those that hold the long history

    @classmethod
    def fitted(cls, model: Model, bars: Bars, count: int, device: Device) -> "Forecaster":
        """For `model.fitted(bars, count)`, and quicker: to fit a profile gives the features too."""
        if model.profile:
            return cls(model.fitted(bars, count), bars, device)
        model.check(bars)
        profile, features = Profile.fit(bars, count, model.settings.shape)
        return cls(model.given(profile, bars, count), bars, device, features)

    def forecast(self, origins: np.ndarray, progress: Progress = silent) -> Forecasts:
        """The frozen model's forecasts at these origins among `bars`."""
        earlier = self.tails.lacking(int(origins[0]))  # one batch costs little more than one forecast
        returns = self.uncorrected(np.append(earlier, origins), progress)
        self.tails.sample(earlier, returns[: len(earlier)])
        returns = self.tails.correct(returns[len(earlier) :], origins, self._past())
        return Forecasts.from_prices(self.bars, origins, self._priced(returns, origins))

    def uncorrected(self, origins: np.ndarray, progress: Progress = silent) -> np.ndarray:
        """The frozen model's `returns` before the correction of their tails."""
        parts = []
        for chunk in chunks(self.sampler, len(origins)):
            parts.append(self._returns(self.frozen.infer(self.samples(origins[chunk])), origins[chunk]))
            progress(chunk.stop / len(origins))
        return np.concatenate(parts)

    def extend(self, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Take up to `block` later bars, and give their origins. `times` are nanoseconds, `values` [bars, columns]."""
        assert self._stream, "it was given its features"
        engines = dict.fromkeys([self.frozen, *self._remembering]) if self._ring else {}
        first, self.count = self.count, self.count + len(times)
        self._prices = np.concatenate([self._prices[-LOOKBACK:], values[:, self._price_columns]])
        self.features = self._stream.extend(times, values)
        for engine in engines:
            engine.store_series(first, self.features.series(first))
        return np.arange(first, self.count)

    def samples(self, origins: np.ndarray) -> np.ndarray:
        """[origins, sample_size]: the network's inputs."""
        return self.sampler.samples(self.features, origins, self.device)

    def returns(self, output: np.ndarray, origins: np.ndarray, tails: Tails | None = None) -> np.ndarray:
        """[origins, horizon, 1 + QUANTILES]: a network's output as log returns from each origin's close, corrected."""
        return (tails or self.tails).correct(self._returns(output, origins), origins, self._past())

    def prices(self, output: np.ndarray, origins: np.ndarray, tails: Tails | None = None) -> np.ndarray:
        """The same as prices, laid out as `Forecasts.prices`."""
        return self._priced(self.returns(output, origins, tails), origins)

    @cached_property
    def frozen(self) -> GraphEngine:
        """Runs the model as it was given. Without a long history, forecasters with equal weights may share one."""
        return self.engine(self.sampler.layout)

    def engine(self, network: Graph, device: Device | None = None, **config: Any) -> GraphEngine:
        """A new engine with the model's weights and any long history, which `extend` keeps up. Make it before that.

        `config` holds fields of `EngineConfig`.
        """
        series = (self._ring, self.sampler.series_width) if self._ring else (0, 0)
        engine = (device or self.device).engine(
            network, EngineConfig(self.model.settings.seed, series=series, **config)
        )
        engine.load(State.fresh(self.model.trusted_weights()))
        if self._ring:
            engine.store_series(0, self.features.series(0))
            self._remembering.append(engine)
        return engine

    def _returns(self, output: np.ndarray, origins: np.ndarray) -> np.ndarray:
        if not np.isfinite(output).all():
            origin = origins[np.isfinite(output).all(axis=(1, 2)).argmin()]
            time = pd.Timestamp(self.features.time[origin - self.features.first])
            raise AceformerError(
                f"The forecast for {self.bars.name} at {time} is not finite. Look for a bad price, or train again."
            )
        return self.sampler.returns(output, self.features, origins)

    def _priced(self, returns: np.ndarray, origins: np.ndarray) -> np.ndarray:
        return self._prices[origins - self.count, 0, None, None] * np.exp(returns)

    def _past(self) -> Past:
        seasonal = partial(self.sampler.seasonal_returns, self.features)
        gap_shares = partial(self.sampler.gap_shares, self.features)
        bars = self.count, self._prices, self.features.suspended
        return Past(*bars, seasonal, self.uncorrected, gap_shares, self.bars.timeframe.value)
