"""Format 1's instrument, network and head: a point and one scale for each step, on a fixed table of seven quantiles.

It forecasts closes alone. The highs and lows follow from the closes' band: see `Format1Profile.completed`.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from aceformer.compute.device import Device
from aceformer.compute.graph import named_views
from aceformer.config.model import Architecture, Settings
from aceformer.features.denoise import first_modes
from aceformer.market.bars import Bars
from aceformer.market.calendars import Calendar
from aceformer.model.encoder import Encoder
from aceformer.model.forecasts import QUANTILES
from aceformer.model.format1.features import (
    PATH_SCALE,
    TRENDS,
    Format1Features,
    Format1Scaler,
    Format1Stream,
    smoothed,
    week_slots,
)
from aceformer.model.head import CHAINS, uncrossed
from aceformer.model.tails import LOOKBACK

LEVELS = np.array([0.05, 0.10, 0.25, 0.50, 0.75, 0.90, 0.95])
POINT_WEIGHT, HUBER = 0.5, 2.0
MEMBERS, NOISE = 4, 0.2
LARGEST_RETURN = 20.0

# The extremes that are passed at odds of 50, 25, 10, 5 and 1%, in ways from the closes' median to their true 5% or 95%
# quantile. Fitted on daily, four-hour and hourly bars up to 2019. By the reflection principle a Brownian motion has a
# REACH of 0.41, 0.70, 1.00, 1.19 and 1.57, and its UNSEEN is 0.35 throughout.
REACH = np.array([0.40, 0.67, 1.00, 1.24, 1.84])[:, None]  # of a path that is watched all the time
UNSEEN = np.array([0.39, 0.32, 0.29, 0.27, 0.20])[:, None]  # what closes alone miss of that, at the first step
WICK_REACH = np.array([0.37, 0.33, 0.33, 0.35, 0.51])[:, None]  # what wicks as long as a bar's move add again
TAIL = 1.6  # the closes' 1% and 99% quantiles


@dataclass(frozen=True)
class Format1Profile:
    """What a format-1 model knows of its instrument. It stands in for a `Profile`."""

    scaler: Format1Scaler
    slopes: np.ndarray  # [horizon, 1 + summary] of the starting scale's log
    quantiles: np.ndarray  # [levels, horizon]
    last_time: pd.Timestamp
    last_close: float
    factors: tuple[float, float] = (1.0, 1.0)  # the head's weights hold those that validation chose
    wicks: float = 0.0  # how far a bar's true range exceeds its move, in moves; both are means

    format: ClassVar[int] = 1
    news: ClassVar[None] = None
    trust: ClassVar[None] = None  # only the training record has it

    def reading(self, bars: Bars) -> "Format1Profile":
        """For these bars, which may have the highs and lows that the training bars lacked.

        Closes alone have no wicks. The extremes are then the closes' own, which `Forecasts.with_wicks` may widen.
        """
        if self.scaler.ranges:
            return self
        prices = np.log(bars.table.filter(["close", "high", "low"]))
        prices["before"] = prices["close"].shift()
        moves, ranges = (prices["close"] - prices["before"]).abs(), prices.max(axis=1) - prices.min(axis=1)
        return replace(self, wicks=float(ranges[1:].sum() / moves.sum() - 1) if moves.sum() else 0.0)

    def completed(self, returns: np.ndarray) -> np.ndarray:
        """[origins, horizon, 1 + QUANTILES] from the point and the band [origins, horizon, 1 + LEVELS], as log returns.

        Wicks and the gaps between closes are of one bar's size, so their part shrinks with the root of the step.
        """
        band, steps = returns[..., 1:].mT, np.arange(1, returns.shape[1] + 1)
        reach = REACH + (self.wicks * WICK_REACH - UNSEEN) / np.sqrt(steps)
        moves = np.empty((len(band), len(QUANTILES), len(steps)))
        moves[:, : len(LEVELS)] = band
        for outcome, side in (("high", 1), ("low", -1)):
            median, *_, edge, tail = CHAINS["close", side]
            way = moves[:, edge] - moves[:, median]
            moves[:, tail] = moves[:, median] + TAIL * way
            # A drift carries a path's extremes half as far as its end.
            moves[:, CHAINS[outcome, side]] = moves[:, median, None] / 2 + reach * way[:, None]
        return np.concatenate([returns[..., :1], uncrossed(moves).mT.clip(-LARGEST_RETURN, LARGEST_RETURN)], axis=2)

    def inputs(self) -> dict[str, bool]:
        """Only its network reads them."""
        return dict.fromkeys(self.scaler.extras, False)

    def without(self, name: str) -> "Format1Profile":
        return self

    def sampler(self, settings: Settings, calendar: Calendar | None = None) -> "Format1Sampler":
        return Format1Sampler(settings, self)

    @classmethod
    def unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Format1Profile":
        tables: dict = {name: arrays[f"recipe.{name}"] for name in ("typical", "profiles", "outlook")}
        scaler = Format1Scaler(**header["recipe"] | {"extras": tuple(header["recipe"]["extras"])}, **tables)
        last = pd.Timestamp(header["last_time"]), header["last_close"]
        wicks = float(scaler.typical[1] / scaler.typical[0] - 1) if scaler.ranges else 0.0
        return cls(scaler, arrays["calibration.weights"], arrays["calibration.quantiles"], *last, wicks=wicks)

    def pack(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        scaler = asdict(self.scaler)
        arrays = {f"recipe.{name}": scaler.pop(name) for name in ("typical", "profiles", "outlook")}
        arrays |= {"calibration.weights": self.slopes, "calibration.quantiles": self.quantiles}
        last = {"last_time": self.last_time.isoformat(), "last_close": self.last_close}
        return {"format": self.format, "recipe": scaler, **last}, arrays


class Format1Network(Encoder):
    """Format 1's embedding and head, around the encoder. The order of its tensors keys dropout, so it must stay."""

    def __init__(self, shape: Architecture, channels: int, quantiles: np.ndarray, history_channels: int) -> None:
        super().__init__(shape)
        x = self.dense("embed", self.input("window", channels, shape.length), shape.width)
        self.latent = self.transform(x, history_channels)
        x = self.dense("head", self.latent, 2, gain=0)
        self.output = self.add(x, self.input("prior", 2, shape.horizon))
        levels = np.stack([LEVELS, np.zeros(7), np.full(7, 1 / 7), np.ones(7)])
        tables = self.input("target", 2, shape.horizon), self.constant(quantiles), self.constant(levels)
        self.loss = self.forecast_loss(self.output, *tables, point_weight=POINT_WEIGHT, huber=HUBER)


@dataclass(frozen=True)
class Format1Sampler:
    """Format 1's `Sampling`."""

    settings: Settings
    profile: Format1Profile

    @cached_property
    def network(self) -> Format1Network:
        scaler = self.profile.scaler
        levels, moves = len(scaler.typical) - 1 + len(scaler.extras), 2 + len(scaler.extras)
        channels = 2 * (1 + levels) + moves + (2 + TRENDS) + 4
        return Format1Network(self.settings.shape, channels, self.profile.quantiles, self.series_width)

    @property
    def layout(self) -> Encoder:
        return self.network

    @property
    def series_width(self) -> int:
        return len(self.profile.scaler.typical) + 2 * len(self.profile.scaler.extras) + 2

    def stream(self) -> Format1Stream:
        return Format1Stream(self.profile.scaler, keep=self.settings.shape.length + LOOKBACK)

    def samples(self, features: Format1Features, origins: np.ndarray, device: Device) -> np.ndarray:
        shape, scaler, last = self.settings.shape, self.profile.scaler, origins - features.first
        rows = last[:, None] + np.arange(1 - shape.window, 1)
        raw, _, clean = self._denoised(features, rows, device)

        prior = self._prior(features, origins)
        ahead = np.ones((len(origins), 2 + TRENDS, shape.horizon), np.float32)
        ahead[:, 1], ahead[:, 2:] = prior[:, 1], features.trends(origins)[:, :, None]
        inputs = {"window": features.window(rows, raw, clean, ahead, scaler.timeframe), "prior": prior}
        if shape.history:
            inputs["origin"] = origins[:, None, None]
            inputs["visible"] = np.minimum(origins + 1, shape.history)[:, None, None]
        return self.network.pack_samples(inputs)

    def add_targets(self, samples: np.ndarray, features: Format1Features, origins: np.ndarray) -> np.ndarray:
        target = named_views(self.network.inputs, samples)["target"]
        target[:, 0], target[:, 1] = self.outcomes(features, origins), 1 / self.settings.shape.horizon
        return samples

    def outcomes(self, features: Format1Features, origins: np.ndarray) -> np.ndarray:
        return features.outcomes(origins, self.settings.shape.horizon)

    def returns(self, output: np.ndarray, features: Format1Features, origins: np.ndarray) -> np.ndarray:
        unit = features.units(origins, self.settings.shape.horizon)
        point = (output[:, 0] * unit)[:, :, None]
        scale = np.exp(output[:, 1].astype(np.float64).clip(max=LARGEST_RETURN)) * unit
        quantiles = point + scale[:, :, None] * self.profile.quantiles.T
        return self.profile.completed(np.concatenate([point, quantiles], axis=2).clip(-LARGEST_RETURN, LARGEST_RETURN))

    def seasonal_returns(self, features: Format1Features, origins: np.ndarray, steps: int | None = None) -> np.ndarray:
        return self.returns(self._prior(features, origins), features, origins)[:, :steps]

    def gap_shares(self, features: Format1Features, origins: np.ndarray, steps: int | None = None) -> np.ndarray:
        return np.zeros((len(origins), steps or self.settings.shape.horizon))

    def closes(self, features: Format1Features, origin: int, device: Device) -> list[np.ndarray]:
        rows = origin - features.first + np.arange(1 - self.settings.shape.window, 1)[None]
        return [series[0, 0] / PATH_SCALE for series in self._denoised(features, rows, device)]

    def _prior(self, features: Format1Features, origins: np.ndarray) -> np.ndarray:
        last = origins - features.first
        terms = np.column_stack([np.ones(len(last)), features.summary[last]])
        slopes = np.stack([(terms * row).sum(axis=1) for row in self.profile.slopes], axis=1)
        prior = np.zeros((len(origins), 2, self.settings.shape.horizon), np.float32)
        prior[:, 1] = np.log(self.profile.scaler.outlook[week_slots(features.time[last])]) + slopes
        return prior

    def _denoised(self, features: Format1Features, rows: np.ndarray, device: Device) -> tuple[np.ndarray, ...]:
        settings, raw = self.settings, features.raw_series(rows)
        smooth = smoothed(raw) if settings.smooth else raw
        return raw, smooth, smooth - first_modes(smooth, settings.denoise, device, settings.seed, MEMBERS, NOISE)
