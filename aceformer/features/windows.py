"""From each bar's features to what the network sees at an origin, the bar at whose close a forecast is made."""

from collections.abc import Mapping

import numpy as np

from aceformer.compute.device import Device
from aceformer.features.channels import (
    BAR,
    CLOCK,
    ECHOES,
    EXTRA,
    EXTRA_WINDOW,
    FUTURE,
    LEVELS,
    MOVES,
    OUTLOOK,
    PAST,
    RECENT,
    REMOVED,
    SERIES,
    STATE,
)
from aceformer.features.denoise import first_modes
from aceformer.features.scaler import Scaler
from aceformer.features.seasons import expected_ends, week_slots
from aceformer.features.stream import BarFeatures
from aceformer.market.timeframe import DAY, WEEK

PATH_SCALE = 0.25  # brings a window's offsets, which wander over several volatilities, near to one
CLOCK_SCALE = 0.25  # at full size the network learns single hours of the week by heart
ECHO_SCALE = 3.0  # echoes are means of many bars, and so small
RECENT_SCALE = 4.0
SMOOTHING = 0.25  # the weight of the value before, in each filter
FARTHEST = 100.0  # in volatilities: offsets and outcomes are cut off here
OUTCOMES = ("close", "high", "low")  # the last two are the extremes of all the bars up to a step

Inputs = Mapping[str, np.ndarray]  # past [origins, PAST, window], future [origins, FUTURE, steps] and, with extras,
# extras [origins, EXTRA_WINDOW × extras, window + steps]


def gather(
    inputs: Inputs,
    features: BarFeatures,
    origins: np.ndarray,
    scaler: Scaler,
    shifts: np.ndarray | int,
    opening: np.ndarray | None = None,
) -> None:
    """Fill zeroed `inputs`, with the series still raw. `shifts` [origins, 1] moves their clock, in nanoseconds.

    The steps of an `opening` [origins, steps] have no echoes: `Openings` learns their sizes, and the same hour of
    other days may have been no opening.
    """
    past, future = inputs["past"], inputs["future"]
    window, steps, last = past.shape[2], future.shape[2], origins - features.first
    rows = last[:, None] + np.arange(1 - window, 1)
    assert rows.min() >= 0, "a window reaches before the first bar"

    closes, bars = features.log_close[rows], features.bar[rows].mT
    offsets = (closes - closes[:, -1:]) / features.volatility[last, None]
    past[:, PAST["path"]] = offsets.clip(-FARTHEST, FARTHEST) * PATH_SCALE
    for part in (LEVELS, MOVES):
        past[:, PAST.span(part)] = bars[:, BAR.span(part)]
    future[:, FUTURE.span(STATE)] = features.state[last, :, None]
    future[:, FUTURE.span(OUTLOOK)] = scaler.ahead[week_slots(features.time[last])]
    future[:, FUTURE.span(ECHOES)] = _echoes(features, origins, scaler, steps, opening)
    trends = features.state[last, STATE["trend0"] :][:, : len(RECENT), None]
    future[:, FUTURE.span(RECENT)] = trends * (RECENT_SCALE / np.sqrt(np.arange(1, steps + 1, dtype=np.float32)))

    times = features.time[rows] + shifts
    past[:, PAST.span(CLOCK)] = _clock(times)
    future[:, FUTURE.span(CLOCK)] = _clock(times[:, -1:] + scaler.timeframe * np.arange(1, steps + 1))
    for name in ("distance", "change") * bool(scaler.extras):
        series = features.extras[rows, :, EXTRA[name]].mT
        _extra(inputs, name)[..., :window] = series
        _extra(inputs, f"last_{name}")[..., window:] = series[..., -1:]


def denoise(inputs: Inputs, smooth: bool, method: str, device: Device, seed: int) -> None:
    """Replace the raw series by denoised ones, and keep what was removed beside them."""
    past = inputs["past"]
    pairs = [(past[:, PAST.span(SERIES)], past[:, PAST.span(REMOVED)])]
    if "extras" in inputs:
        window = slice(past.shape[2])
        pairs.append((_extra(inputs, "distance")[..., window], _extra(inputs, "removed_distance")[..., window]))
    for series, removed in pairs:
        clean = smoothed(series) if smooth else series
        clean = clean - first_modes(clean, method, device, seed)
        removed[:], series[:] = series - clean, clean
    past[:, PAST["removed_path"]] /= PATH_SCALE


def smoothed(series: np.ndarray) -> np.ndarray:
    """Two causal filters of two taps, one after the other. A window's first value stays."""
    series = series.copy()
    for _ in range(2):
        series[..., 1:] = (1 - SMOOTHING) * series[..., 1:] + SMOOTHING * series[..., :-1]
    return series


def units(features: BarFeatures, origins: np.ndarray, horizon: int) -> np.ndarray:
    """[origins, horizon]: volatility × √step, the unit of the network's forecasts."""
    return features.volatility[origins - features.first, None] * np.sqrt(np.arange(1, horizon + 1))


def outcomes(features: BarFeatures, origins: np.ndarray, horizon: int, wicks: np.ndarray | int = 1) -> np.ndarray:
    """[origins, OUTCOMES, horizon]: log returns from the raw closes, in `units`. This alone reads bars after an origin.

    Where `wicks` [origins] is zero, the extremes are those of the closes.
    """
    rows = origins - features.first + np.arange(horizon + 1)[:, None]  # NumPy is quickest with the long axis last
    closes = features.log_close[rows]
    closes = closes[1:] - closes[0]
    highs, lows = (closes + wicks * side[rows[1:]] for side in features.wicks.T)
    for reach in 2 ** np.arange((horizon - 1).bit_length()):  # running extremes, which reach twice as far each time
        highs[reach:], lows[reach:] = np.maximum(highs[reach:], highs[:-reach]), np.minimum(lows[reach:], lows[:-reach])
    moves = np.array([closes, highs, lows]) / units(features, origins, horizon).T
    return moves.clip(-FARTHEST, FARTHEST).transpose(2, 0, 1)


def _echoes(
    features: BarFeatures, origins: np.ndarray, scaler: Scaler, steps: int, opening: np.ndarray | None
) -> np.ndarray:
    """[origins, ECHOES, steps]. Each bar up to a step counts by its usual variance."""
    times = features.time[origins - features.first]
    opens = expected_ends(times, scaler.timeframe, scaler.pauses, steps)[:, 1:] - scaler.timeframe
    echoes = features.echoes.at(origins, opens).reshape(len(origins), steps, -1)
    if opening is not None:
        echoes[opening] = 0
    variances = scaler.outlook[week_slots(times), 0, :, None]
    return np.log((variances * np.exp(2 * echoes)).cumsum(axis=1) / variances.cumsum(axis=1)).mT * (ECHO_SCALE / 2)


def _clock(times: np.ndarray) -> np.ndarray:
    """[origins, CLOCK, positions]."""
    angles = np.stack([times % DAY / DAY, times % WEEK / WEEK], axis=1).astype(np.float32) * np.float32(2 * np.pi)
    return CLOCK_SCALE * np.concatenate([np.sin(angles), np.cos(angles)], axis=1)


def _extra(inputs: Inputs, name: str) -> np.ndarray:
    """A view [origins, extras, positions] of one channel of every extra."""
    return inputs["extras"][:, EXTRA_WINDOW[name] :: len(EXTRA_WINDOW)]
