"""Between the features and the network: one instrument's samples, and the network's output as log returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from aceformer.compute.device import Device
from aceformer.compute.graph import named_views
from aceformer.config.model import Settings
from aceformer.features import windows
from aceformer.features.channels import PAST
from aceformer.features.scaler import Scaler
from aceformer.features.sessions import USUAL_EDGE, Ahead, Sessions
from aceformer.features.stream import BarFeatures, FeatureStream, bar_sizes, series_width
from aceformer.model import head
from aceformer.model.encoder import Encoder
from aceformer.model.forecasts import BAND
from aceformer.model.gaps import with_gaps
from aceformer.model.network import Network, general_network
from aceformer.model.news import NewsSchedule
from aceformer.model.seasonal import plain_log_scale
from aceformer.model.tails import LOOKBACK

if TYPE_CHECKING:
    from aceformer.model.profile import Profile

CHUNK_BYTES = 2**23  # of samples built at once

Features = (
    Any  # what the format's own stream gives; others read only its length, `first`, `time`, `suspended` and `series`
)


class Sampling(Protocol):
    """What forecasting and online learning need of a model, whichever its format.

    `origins` are bars' numbers, and `features` reach over their windows.
    """

    @property
    def settings(self) -> Settings: ...

    @property
    def network(self) -> Encoder:
        """The first row of its output is the point. An output of zeros forecasts no change."""

    @property
    def layout(self) -> Encoder:
        """A network with the same inputs and output, which may be one that all instruments share."""

    @property
    def series_width(self) -> int:
        """The features of a bar in the long history."""

    def stream(self) -> Any:
        """A new feature stream, which keeps enough bars for the samples of a horizon ago and of `LOOKBACK` ago."""

    def samples(self, features: Features, origins: np.ndarray, device: Device) -> np.ndarray:
        """[origins, sample_size], without targets. Nothing after an origin is read."""

    def add_targets(self, samples: np.ndarray, features: Features, origins: np.ndarray) -> np.ndarray:
        """Fill in the outcomes, in place, to train on. `features` must reach a horizon past the origins."""

    def outcomes(self, features: Features, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon]: what the point forecasts, in its unit."""

    def returns(self, output: np.ndarray, features: Features, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon, 1 + QUANTILES]: the network's output as log returns, laid out as `Forecasts.prices`."""

    def seasonal_returns(self, features: Features, origins: np.ndarray, steps: int | None = None) -> np.ndarray:
        """The same in the seasonal model's scale, without the network. It is quicker for the first `steps` alone."""

    def gap_shares(self, features: Features, origins: np.ndarray, steps: int | None = None) -> np.ndarray:
        """[origins, horizon]: the share of the variance up to each step that is due to the pauses ahead."""

    def closes(self, features: Features, origin: int, device: Device) -> list[np.ndarray]:
        """One window's closes, in volatilities from the last: raw, smoothed and denoised."""


def chunk_size(sampler: Sampling) -> int:
    """How many samples should be built at once."""
    return 16 if sampler.settings.denoise == "ceemdan" else max(1, CHUNK_BYTES // (4 * sampler.layout.sample_size))


def chunks(sampler: Sampling, count: int) -> list[slice]:
    size = chunk_size(sampler)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def scheduled(
    scaler: Scaler,
    sessions: Sessions | None,
    news: NewsSchedule | None,
    features: BarFeatures,
    origins: np.ndarray,
    horizon: int,
) -> np.ndarray:
    """[origins, horizon]: what the market's hours and the news add to the log of the scale."""
    rows, total = origins - features.first, np.zeros((len(origins), horizon))
    times = features.time[rows]
    if sessions and features.gaps:
        ahead = sessions.ahead(scaler, features.gaps.hours, times, horizon)
        total += sessions.log_scale(scaler, features.gaps, times, ahead)
    if news:
        total += news.log_scale(times, horizon, features.state[rows] if sessions else None)
    return total


@dataclass(frozen=True)
class Sampler:
    """The `Sampling` of today's network."""

    settings: Settings
    profile: "Profile"
    schedule: NewsSchedule | None = None

    @cached_property
    def table(self) -> np.ndarray:
        """[QUANTILES, steps]: the quantiles that the head stretches."""
        table = head.usual_table(self.settings.shape.steps)
        table[:, : self.settings.shape.horizon] = head.blended_table(self.profile.table, self.profile.share)
        return table

    @cached_property
    def network(self) -> Network:
        return Network(self.settings.shape, len(self.profile.scaler.extras), self.table)

    @property
    def layout(self) -> Network:
        return general_network(self.settings.shape, len(self.profile.scaler.extras))

    @property
    def series_width(self) -> int:
        return series_width(len(self.profile.scaler.extras))

    def stream(self) -> FeatureStream:
        keep = self.settings.shape.length + LOOKBACK
        return FeatureStream(self.profile.scaler, keep, self.schedule, self.profile.sessions)

    def samples(self, features: BarFeatures, origins: np.ndarray, device: Device) -> np.ndarray:
        samples = np.zeros((len(origins), self.layout.sample_size), np.float32)
        inputs = named_views(self.layout.inputs, samples)
        self.gather(inputs, features, origins)
        self.denoise(inputs, device)
        return samples

    def gather(
        self, inputs: windows.Inputs, features: BarFeatures, origins: np.ndarray, shifts: np.ndarray | None = None
    ) -> None:
        """The first half of `samples`. The second, `denoise`, can then take many instruments' at once.

        `shifts` are given for training's windows. Those keep an opening's echoes, as on a device.
        """
        shape, scaler, sessions, opening = self.settings.shape, self.profile.scaler, self.profile.sessions, None
        if sessions and features.gaps and shifts is None:
            ahead = sessions.ahead(scaler, features.gaps.hours, features.time[origins - features.first], shape.steps)
            opening = ahead.ages < features.gaps.openings.bars
        windows.gather(inputs, features, origins, scaler, 0 if shifts is None else shifts, opening)
        inputs["prior"][:, head.SPREADS, : shape.horizon] = self.log_scale(features, origins, self.profile.share)[
            :, None
        ]
        if shape.history:
            inputs["origin"][:] = origins[:, None, None]
            inputs["visible"][:] = np.minimum(origins + 1, shape.history)[:, None, None]

    def denoise(self, inputs: windows.Inputs, device: Device) -> None:
        windows.denoise(inputs, self.settings.smooth, self.settings.denoise, device, self.settings.seed)

    def log_scale(
        self, features: BarFeatures, origins: np.ndarray, share: float, steps: int | None = None
    ) -> np.ndarray:
        """[origins, horizon]: the scale that the network corrects, if its share in the range is `share`."""
        profile, horizon = self.profile, steps or self.settings.shape.horizon
        log_scale = np.zeros((len(origins), horizon))
        if share > 0:
            log_scale += share * plain_log_scale(profile.scaler, features, origins, horizon).astype(np.float64)
        if share < 1:
            log_scale += (1 - share) * profile.seasonal.log_scale(profile.scaler, features, origins, horizon)
        return log_scale + self.stir(features, origins, horizon)

    def stir(self, features: BarFeatures, origins: np.ndarray, steps: int | None = None) -> np.ndarray:
        """[origins, horizon]: what the extras, the market's hours and the news add to the log of the scale."""
        profile, horizon = self.profile, steps or self.settings.shape.horizon
        stir = scheduled(profile.scaler, profile.sessions, self.schedule, features, origins, horizon)
        return profile.effects.log_scale(features, origins)[:, :horizon] + stir

    def add_targets(self, samples: np.ndarray, features: BarFeatures, origins: np.ndarray) -> np.ndarray:
        self.fill_targets(named_views(self.network.inputs, samples), features, origins)
        return samples

    def fill_targets(
        self, inputs: windows.Inputs, features: BarFeatures, origins: np.ndarray, wicks: np.ndarray | int = 1
    ) -> None:
        horizon = self.settings.shape.horizon
        inputs["target"][:, :-1, :horizon] = windows.outcomes(features, origins, horizon, wicks)
        inputs["target"][:, -1, :horizon], inputs["gate"][:] = head.step_weights(horizon), 1

    def outcomes(self, features: BarFeatures, origins: np.ndarray) -> np.ndarray:
        return windows.outcomes(features, origins, self.settings.shape.horizon)[:, 0]

    def returns(self, output: np.ndarray, features: BarFeatures, origins: np.ndarray) -> np.ndarray:
        horizon = min(self.settings.shape.horizon, output.shape[2])
        returns = head.returns(
            output[..., :horizon], self.table[:, :horizon], windows.units(features, origins, horizon)
        )
        return self.with_pauses(returns, features, origins)

    def with_pauses(self, returns: np.ndarray, features: BarFeatures, origins: np.ndarray) -> np.ndarray:
        """`returns` with the gaps that the features leave out, wherever a pause is expected. In place."""
        scaler, sessions, horizon = self.profile.scaler, self.profile.sessions, returns.shape[1]
        if not (sessions and features.gaps and scaler.opens):
            return returns
        times = features.time[origins - features.first]
        ahead = sessions.ahead(scaler, features.gaps.hours, times, horizon)
        drifts = features.gaps.learnt(times, ahead)[..., 1]
        if not len(rows := np.flatnonzero(((ahead.waits > 0) | (drifts != 0)).any(axis=1))):
            return returns
        times, ahead, drifts = times[rows], Ahead(*(each[rows] for each in ahead)), drifts[rows]
        levels = bar_sizes(features.state[origins[rows] - features.first], scaler)[:, None]
        sizes, means = features.gaps.expected(times, ahead.waits, ahead.kinds)
        if self.schedule:
            sizes = sizes * np.exp(self.schedule.on_gaps(ahead.opens, ahead.waits))
        stretches = features.gaps.stretches(times, ahead.kinds)
        returns[rows] = with_gaps(returns[rows], sizes * levels, stretches, means * levels, drifts * levels)
        return returns

    def seasonal_returns(self, features: BarFeatures, origins: np.ndarray, steps: int | None = None) -> np.ndarray:
        horizon = steps or self.settings.shape.horizon
        spreads = np.exp(np.minimum(self.log_scale(features, origins, 0, steps), head.LARGEST_RETURN))
        returns = head.table_returns(self.table[:, :horizon], spreads * windows.units(features, origins, horizon))
        return self.with_pauses(returns, features, origins)

    def gap_shares(self, features: BarFeatures, origins: np.ndarray, steps: int | None = None) -> np.ndarray:
        horizon = steps or self.settings.shape.horizon
        alone = self.with_pauses(np.zeros((len(origins), horizon, 1 + len(head.LEVEL))), features, origins)
        gaps = (alone[..., len(BAND)] - alone[..., 1]) / (2 * USUAL_EDGE)  # their mean size, from their 90% band
        if not gaps.any():
            return gaps
        bars = np.exp(self.log_scale(features, origins, 0, steps)) * windows.units(features, origins, horizon)
        return gaps**2 / (gaps**2 + bars**2)

    def closes(self, features: BarFeatures, origin: int, device: Device) -> list[np.ndarray]:
        past = named_views(self.network.inputs, self.samples(features, np.array([origin]), device))["past"][0]
        denoised = past[PAST["path"]] / windows.PATH_SCALE
        raw = denoised + past[PAST["removed_path"]]
        return [raw, windows.smoothed(raw) if self.settings.smooth else raw, denoised]
