"""Each bar's features, made from that bar and running averages of the earlier ones.

Bars may come all at once or one by one, and the results are the same to the bit.
"""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from aceformer.features.averages import RunningAverages
from aceformer.features.channels import BAR, DECAYS, EXTRA, SIZES, STATE
from aceformer.features.echoes import Echoes, EchoStream
from aceformer.features.scaler import Scaler, reopened, sizes
from aceformer.features.seasons import week_slots
from aceformer.features.sessions import Gaps, Sessions, missing_bars, run_lengths
from aceformer.market.hours import Hours
from aceformer.market.timeframe import DAY

BASE = 3  # among DECAYS: that of the volatility and the base size, which the others are compared with
EXTRA_DECAY = np.array([0.98])
FLOOR = 0.05  # of a typical size, added to every average: a still market must not divide by zero
BASE_EXCESS = np.log(1.25)  # the base size has its floor and a fifth of itself added
LARGEST = 10.0  # standardised values are cut off here
SOFTENING = {"size": 0.2, "range": 0.1, "volume": 0.1}  # under a log: it bounds a still bar, and centres the rest
STIRRED = {"size": 1.0, "range": 0.9, "volume": 0.5}  # how far each follows the news' effect on the returns
LATELY = (0.0, 0.15, 0.35, 0.2, 0.15, 0.15)  # about the weights that seasonal models give the averages of DECAYS
SURPRISE_DECAY, WILDEST_SURPRISE = np.array([0.999]), 5.0
BLOCK = 8192  # bars at once, which bounds the memory
TREND_SCALE = np.sqrt((1 + DECAYS) / (1 - DECAYS)) / 4  # gives each average of random returns the same deviation

Columns = dict[str, Any]  # an array [bars], or one number for all, by name


class ScheduledNews(Protocol):
    """The log of the factor by which news was expected to stir a market."""

    def on_bars(self, times: np.ndarray) -> np.ndarray:
        """In the bars that open then."""

    def on_gaps(self, opens: np.ndarray, waits: np.ndarray) -> np.ndarray:
        """In the gaps of the pauses that end then, and last so long."""


@dataclass(frozen=True)
class BarFeatures:
    """The features of consecutive bars. Bars are numbered from the first that the stream saw."""

    first: int  # the number of the first row
    time: np.ndarray  # [bars] nanoseconds
    log_close: np.ndarray  # [bars] less the gaps of all the pauses so far, if there are `gaps`
    wicks: np.ndarray  # [bars, 2] the log of the high and of the low, less that of the close; zero without them
    volatility: np.ndarray  # [bars] of one bar's log return
    bar: np.ndarray  # [bars, BAR]
    state: np.ndarray  # [bars, STATE]
    extras: np.ndarray  # [bars, extras, EXTRA]
    suspended: np.ndarray  # [bars] whether it is one of too many without a trade, or the first after them
    echoes: Echoes  # which reach further back
    gaps: Gaps | None  # for bars shorter than a day, with `Sessions`

    def __len__(self) -> int:
        return len(self.time)

    def since(self, first: int, echoes: bool = True) -> "BarFeatures":
        """A copy from bar number `first` on. Without the `echoes` it gives outcomes and scales, but no windows."""
        own = {name: x[first - self.first :].copy() for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        kept = self.echoes if echoes else EchoStream(0).extend(self.time[:0], self.echoes.sizes[:0])
        return BarFeatures(first, **own, echoes=kept, gaps=self.gaps)

    def series(self, first: int) -> np.ndarray:
        """[bars, `series_width`]: what the long history holds of each bar from number `first` on."""
        rows = slice(first - self.first, None)
        extras = (self.extras[rows, :, EXTRA[name]] for name in ("distance", "change"))
        return np.hstack([self.bar[rows], self.state[rows, STATE["base_level"], None], *extras])


def bar_sizes(state: np.ndarray, scaler: Scaler) -> np.ndarray:
    """[bars]: the mean absolute log return of late, freed of season. A gap is measured against it."""
    log_size = state[:, STATE["base_level"]].astype(np.float64) + state[:, STATE["size4"]]
    return np.exp(log_size - BASE_EXCESS) * scaler.typical[0]


def series_width(extras: int) -> int:
    return len(BAR) + 1 + 2 * extras


class FeatureStream:
    """Turns bars into `BarFeatures`, and carries its running averages from one call to the next."""

    def __init__(
        self,
        scaler: Scaler,
        keep: int = 1,
        news: ScheduledNews | None = None,
        sessions: Sessions | None = None,
    ) -> None:
        """The results of `extend` also reach back over the last `keep` bars that came before.

        The `news` counts as a part of the season, so that the averages and echoes hold only what it does not explain.
        With `sessions`, they hold no gap after a pause either, and no suspension.
        """
        self.scaler, self.keep, self.news, self.sessions = scaler, keep, news, sessions
        self.gaps: Gaps | None = None
        self.gapped, self.idle = 0.0, 0  # the sum of the gaps, and the last bars in a row without a trade
        self.means = np.empty(0)  # [columns, decays, 1] at the last bar that counted
        self.count = 0  # bars seen
        self.carried: dict[str, np.ndarray] = {}  # the last bar
        self.averages = RunningAverages(DECAYS[1:])
        self.extra_trends, self.extra_squares = RunningAverages(EXTRA_DECAY), RunningAverages(EXTRA_DECAY)
        self.surprises = RunningAverages(SURPRISE_DECAY)
        self.recent: dict[str, np.ndarray] = {}
        self.echoes = EchoStream(keep)

    def extend(self, times: np.ndarray, values: np.ndarray) -> BarFeatures:
        """Take one or more new bars: `times` [bars] in nanoseconds, and `values` [bars, scaler.columns]."""
        if self.gaps:
            self.gaps = self.gaps.trimmed(self.keep)
        elif self.sessions and self.scaler.timeframe < DAY:
            self.gaps = Gaps.before(Hours.of(times[:1], self.scaler.timeframe))
        parts = [self.recent] if self.recent else []
        parts += [self._block(times[at : at + BLOCK], values[at : at + BLOCK]) for at in range(0, len(times), BLOCK)]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        self.count += len(times)
        self.recent = {name: rows[-self.keep :].copy() for name, rows in joined.items()}
        echoes = self.echoes.extend(times, joined["bar"][-len(times) :, BAR.rows(SIZES.needs)])
        return BarFeatures(self.count - len(joined["time"]), **joined, echoes=echoes, gaps=self.gaps)

    def _block(self, times: np.ndarray, values: np.ndarray) -> dict[str, np.ndarray]:
        scaler, count = self.scaler, len(times)
        before = self._previous("values", values)
        given = dict(zip(scaler.columns, np.ascontiguousarray(values.T), strict=True))
        close, typical, usual = given["close"], scaler.typical[0], scaler.seasons[week_slots(times)]
        earlier, start = self._previous("time", times), before[:, 0]
        stir, pending = self.news.on_bars(times) if self.news else np.zeros(count), np.ones(count)
        if self.sessions and self.gaps:
            hours = self.gaps.hours.after(np.append(earlier[0], times))
            reopens, opening = hours.reopens(times), self.sessions.on_bars(hours, times)
            stir = stir + opening
            if scaler.opens:
                start = reopened(start, given["open"], reopens)
            else:
                pending = np.exp(opening * reopens)  # the move holds the gap
        measured = sizes(given, start, scaler.volume)
        suspended, missed = self._suspensions(measured.get("range", measured["size"]) == 0, times - earlier)
        resumed = np.sqrt(1 + missed)  # the first move after a suspension makes up for all its bars
        usual = usual * np.exp((stir + np.log(resumed))[:, None] * [STIRRED[name] for name in measured])
        wicks = np.zeros((count, 2))
        if scaler.ranges:
            wicks = np.log(np.array([np.fmax(given["high"], close), np.fmin(given["low"], close)]) / close).T

        # All in typical sizes and, but for the move and its variance, freed of season.
        move = np.log(close / start) / typical
        gap = np.nan_to_num(np.log(given["open"] / start)) / typical if scaler.opens else 0 * move
        trend, own = move / usual[:, 0], move / pending / resumed  # the last is the part that one bar would have moved
        plain = {name: size / scaler.typical[at] / usual[:, at] for at, (name, size) in enumerate(measured.items())}
        products = {"square": trend**2, "lagged": trend * self._previous("trend", trend)}
        others = {"variance": own**2, "trend": trend, "gap": np.abs(gap) / usual[:, 0]}
        mean = self._means(plain | products | others, ~suspended)
        plain = {name: np.where(suspended, mean[name][BASE], size) for name, size in plain.items()}
        volatility = np.sqrt(mean["variance"][BASE] + FLOOR**2)

        bar: Columns = {
            name: np.log((size + FLOOR) / (mean[name][BASE] + FLOOR) + SOFTENING[name]) for name, size in plain.items()
        }
        elapsed = np.maximum(times - earlier, scaler.timeframe) / scaler.timeframe
        bar |= {"move": own / volatility, "elapsed": np.log(elapsed) / 2, "season": np.log(usual[:, 0])}
        reach = wicks.T / (typical * volatility)
        bar |= {"gap": gap / volatility, "upper_wick": reach[0], "lower_wick": reach[1]}
        extras = slice(values.shape[1] - len(scaler.extras), None)
        state, log_close = _bounded(STATE.stack(self._state(mean, volatility), count)), np.log(close)
        if self.gaps:
            jumps, levels = np.log(start / before[:, 0]), self._previous("level", bar_sizes(state, scaler))
            squares = np.where(
                suspended, np.nan, self._surprises(plain["size"], mean["range" if scaler.ranges else "size"])
            )
            moves = (move * typical / levels).clip(-LARGEST * usual[:, 0], LARGEST * usual[:, 0])
            if self.news and reopens.any():
                levels = levels * np.exp(self.news.on_gaps(times, times - earlier - scaler.timeframe))
            self.gaps = self.gaps.after(hours, times, jumps / levels, squares, moves)
            gapped = np.append(self.gapped, jumps).cumsum()[1:]
            self.gapped, log_close = gapped[-1], log_close - gapped
        return {
            "time": times,
            "log_close": log_close,
            "wicks": wicks.astype(np.float32),
            "volatility": volatility * typical,
            "bar": _bounded(BAR.stack(bar, count)),
            "state": state,
            "extras": _bounded(self._extras(values[:, extras], before[:, extras])),
            "suspended": suspended | (missed > 0),
        }

    def _surprises(self, sizes: np.ndarray, means: np.ndarray) -> np.ndarray:
        """[bars]: the square of each size over the running `means` before it, against that square's own average."""
        lately = FLOOR + sum((share * row for share, row in zip(LATELY, means, strict=True)), np.zeros(len(sizes)))
        squares = np.square(np.minimum(sizes / self._previous("lately", lately), WILDEST_SURPRISE))
        weights, sums = self.surprises.extend(np.array([np.ones(len(squares)), squares]))[:, 0]
        return squares / (sums / weights + FLOOR**2)

    def _suspensions(self, idle: np.ndarray, elapsed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the `idle` bars, without a trade, lie in a suspension; and the length of any that a bar ends."""
        if not self.sessions:
            return np.zeros(len(idle), bool), np.zeros(len(idle))
        if not self.means.size:  # the very first bar has no move, and starts the averages
            idle = np.append(False, idle[1:])
        runs = np.append(self.idle, run_lengths(idle, self.idle))
        self.idle, beyond = int(runs[-1]), np.maximum(runs - self.sessions.patience, 0)
        return beyond[1:] > 0, beyond[:-1] * ~idle + missing_bars(elapsed, self.scaler.timeframe)

    def _state(self, mean: Columns, volatility: np.ndarray) -> Columns:
        """From the running means [decays, bars]."""
        scaler = self.scaler
        logs: Columns = {  # one still bar says little, so each has a part of the base mean
            name: np.log(mean[name] + FLOOR + 0.2 * mean[name][BASE])
            for name in ("size", "range", "volume")
            if name in mean
        }
        base = logs["size"][BASE]
        numbered: Columns = {name: log - (log[BASE + 1] if name == "volume" else base) for name, log in logs.items()}
        numbered["trend"] = mean["trend"] / np.exp(base) * TREND_SCALE[:, None]
        size, square = mean["size"][-1] + FLOOR, mean["square"][-1] + FLOOR**2
        return {
            **{f"{name}{number}": row for name, table in numbered.items() for number, row in enumerate(table)},
            "base": base - np.log(volatility),
            "base_level": base,
            "tails": 2 * np.log(np.sqrt(square) / size),
            "momentum": 4 * mean["lagged"][-1] / square,
            "gaps": np.minimum(mean["gap"][-1] / size, 2),
            "timeframe": min(max(1 + 2 * math.log(scaler.timeframe / DAY, 24), -1), 1),
            "has_open": scaler.opens,
            "has_range": scaler.ranges,
            "has_volume": bool(scaler.volume),
        }

    def _extras(self, values: np.ndarray, before: np.ndarray) -> np.ndarray:
        """[bars, extras, EXTRA]. These suit prices, volumes and oscillators alike, and are zero until a first value."""
        if not values.size:
            return np.zeros((*values.shape, len(EXTRA)), np.float32)
        known = np.isfinite(values - before).T
        changes = np.where(known, (values - before).T, 0)  # [extras, bars]
        both = np.array([self.extra_trends.extend(changes)[:, 0], changes])
        squares = self.extra_squares.extend(np.concatenate([both**2, known[None]]))[:, :, 0]
        distance, change = (both * np.sqrt(squares[2]) / np.sqrt(squares[:2] + 1e-300)).mT
        mean, deviation, least, greatest = self.scaler.extra_moments
        value = np.nan_to_num((values.clip(least, greatest) - mean) / deviation)
        columns = {"distance": distance.ravel(), "change": change.ravel(), "value": value.ravel()}
        return EXTRA.stack(columns, values.size).reshape(*values.shape, -1)

    def _means(self, columns: Columns, counted: np.ndarray) -> Columns:
        """Each column's running means [decays, bars], which stand still over the bars that are not `counted`."""
        rows = np.array([np.ones(len(counted)), *columns.values()])  # a constant's corrects the others' start from zero
        if skips := not counted.all():
            rows = rows[:, counted]
        averages, means = self.averages.extend(rows), np.empty((len(columns), len(DECAYS), rows.shape[1]))
        means[:, 0] = rows[1:]  # the first decay is zero
        np.divide(averages[1:], averages[0], out=means[:, 1:])
        if skips:
            earlier = self.means if self.means.size else means[..., :1]
            means = np.concatenate([earlier, means], axis=2).take(counted.cumsum(), axis=2)
        self.means = means[..., -1:].copy()
        return dict(zip(columns, means, strict=True))

    def _previous(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Each row's predecessor. The very first row is its own."""
        earlier = np.concatenate([self.carried.get(name, rows[:1]), rows[:-1]])
        self.carried[name] = rows[-1:].copy()
        return earlier


def _bounded(table: np.ndarray) -> np.ndarray:
    return table.clip(-LARGEST, LARGEST, out=table)
