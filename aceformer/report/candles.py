"""A symbol's recent candles, its forecast cone and its levels, laid out for watchlist.html.

The chart is plain SVG that stretches to any width, with its labels in HTML. So hundreds of them cost little, and they
show where no script runs, as in a phone's preview of an attachment.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aceformer.market.bars import Bars
from aceformer.market.instrument import decimals
from aceformer.market.timeframe import timeframe_name
from aceformer.report.figures import when
from aceformer.report.tables import TARGET, iso_times

CANDLES = 48
SIZE = 1000  # of the SVG, each way
NOW = 740  # where the candles end and the cone begins
HEIGHT, TAG = 320, 30  # pixels: of the plot, and of a level's label
REACH = 1.5  # a level that is further off, in heights of the candles and the cone, would flatten them
READINGS = {
    "50% band": ("q25", "q75"),
    "90% band": ("q05", "q95"),
    "Buyer's 5% stop": ("low_q05",),
    "Seller's 5% stop": ("high_q95",),
}


class Level(NamedTuple):
    """A price to mark. Its `kind` gives the colour: last, entry, stop, target or level."""

    name: str
    price: float
    kind: str


class Tag(NamedTuple):
    """A level on the chart."""

    name: str
    price: str
    kind: str
    x: int  # where its line starts
    y: int | None  # of its line; None if it lies off the chart
    top: int | None  # pixels, of its label's middle; None if there is no room for one


@dataclass(frozen=True)
class Candles:
    """Places are in the SVG's units."""

    paths: dict[str, str]  # by their classes in style.css, the lowest first
    tags: list[Tag]
    grid: list[tuple[int, str]]  # with no price where a tag stands
    cone_top: int
    news: int | None  # where news is due within the cone
    times: list[str]  # of the first bar, the last, and the last of the forecast
    readings: dict[str, Any]  # for watchlist.js


def candles(
    bars: Bars,
    ahead: pd.DataFrame,
    levels: Sequence[Level],
    digits: int,
    news: pd.Timestamp | None,
    zones: Sequence[tuple[Level, Level]] = (),
) -> Candles:
    """`ahead` is the forecast's table. The first `levels` get a label if not all can.

    Each of the `zones` is shaded from one level to another, in the colour of the second. `news` is due within the
    horizon.
    """
    recent, text = bars.table.tail(CANDLES), f"{{:.{digits}f}}".format
    prices = {name: recent[name].to_numpy() for name in ("open", "high", "low", "close") if name in recent}
    bands = {name: ahead[name].to_numpy() for name in ("q05", "q25", "q75", "q95", "low_q05", "high_q95")}
    low, high = _span(np.concatenate([*prices.values(), bands["q05"], bands["q95"]]), levels)

    def y(price: Any) -> Any:
        return np.rint(SIZE * np.clip((high - np.asarray(price)) / (high - low), 0, 1)).astype(int).tolist()

    steps, close = np.linspace(NOW, SIZE, len(ahead) + 1).round().astype(int).tolist(), prices["close"][-1]

    def cone(lower: str, upper: str) -> str:
        return _line([*steps, *steps[:0:-1]], y([close, *bands[lower], *bands[upper][::-1]])) + "Z"

    paths = {f"zone {to.kind}": f"M0 {y(start.price)}H{SIZE}V{y(to.price)}H0Z" for start, to in zones}
    paths |= {"cone": cone("q05", "q95"), "cone inner": cone("q25", "q75")}
    paths |= _marks({name: y(own) for name, own in prices.items()})

    tops = _apart([y(level.price) * HEIGHT / SIZE for level in levels[: HEIGHT // TAG]])
    tags = []
    for place, (name, price, kind) in enumerate(levels):
        arrow = " ↑" if price > high else " ↓" if price < low else ""
        top = tops[place] if place < len(tops) else None
        tags.append(
            Tag(
                name + arrow,
                text(price),
                kind,
                NOW if kind == "last" else 0,
                None if arrow else y(price),
                top,
            )
        )
    grid = [
        (y(price), label if all(abs(y(price) * HEIGHT / SIZE - top) > 0.75 * TAG for top in tops) else "")
        for price, label in _round_prices(low, high, digits)
    ]

    timeframe = timeframe_name(bars.timeframe)
    past, coming = ([when(time, timeframe) for time in iso_times(own, False)] for own in (recent.index, ahead[TARGET]))
    times = [past[0], past[-1], coming[-1]]
    if bars.unfinished:
        past[-1] += ", and since"
    columns = {name.capitalize(): list(map(text, own)) for name, own in prices.items()}
    forecast = {
        label: [" to ".join(map(text, own)) for own in zip(*map(bands.get, names), strict=True)]
        for label, names in READINGS.items()
    }
    readings = {"past": [past, columns], "ahead": [coming, forecast], "now": NOW / SIZE}
    due = None
    if news:  # in the middle of the bar during which it is due, or of the first if that is yet to open
        step = max(int((ahead[TARGET] <= news).sum()), 1)
        due = (steps[step - 1] + steps[step]) // 2
    return Candles(paths, tags, grid, y(bands["q95"].max()), due, times, readings)


def _span(prices: np.ndarray, levels: Sequence[Level]) -> tuple[float, float]:
    """The lowest and the highest price of the chart."""
    low, high = np.nanmin(prices), np.nanmax(prices)
    near = [price for _, price, _ in levels if low - REACH * (high - low) <= price <= high + REACH * (high - low)]
    low, high = min([low, *near]), max([high, *near])
    margin = 0.06 * (high - low) or 0.001 * high
    return low - margin, high + margin


def _marks(heights: dict[str, list[int]]) -> dict[str, str]:
    """Candles, or a line of closes for bars that have no opens."""
    close = heights["close"]
    slot = NOW / len(close)
    middles, half = [round(slot * (place + 0.5), 1) for place in range(len(close))], min(0.34 * slot, 10)
    ends = zip(middles, heights.get("high", close), heights.get("low", close), strict=True)
    wicks = [f"M{x:g} {top}V{bottom}" for x, top, bottom in ends]
    if "open" not in heights:
        return {"closes": _line(middles, close) + "".join(wicks)}
    paths = {"rose": "", "fell": ""}
    for x, wick, opened, closed in zip(middles, wicks, heights["open"], close, strict=True):
        paths["rose" if closed <= opened else "fell"] += (
            f"{wick}M{x - half:.1f} {opened}h{2 * half:.1f}V{closed}h{-2 * half:.1f}Z"
        )
    return paths


def _line(xs: Iterable[float], ys: Iterable[int]) -> str:
    return "M" + "L".join(f"{x:g} {y}" for x, y in zip(xs, ys, strict=True))


def _apart(wanted: Sequence[float]) -> list[int]:
    """Places for labels, in their order and as near these as they can be without covering each other."""
    order = np.argsort(wanted, kind="stable")
    stack = TAG * np.arange(len(order))
    free = np.asarray(wanted, dtype=float)[order] - stack
    rising = (np.maximum.accumulate(free) + np.minimum.accumulate(free[::-1])[::-1]) / 2
    places = np.empty(len(order), int)
    places[order] = np.rint(rising.clip(TAG / 2, HEIGHT + TAG / 2 - TAG * len(order))) + stack
    return places.tolist()


def _round_prices(low: float, high: float, digits: int) -> list[tuple[float, str]]:
    """Three to seven, for the grid."""
    power = 10.0 ** math.floor(math.log10((high - low) / 7))
    step = next(power * each for each in (1, 2, 5, 10) if (high - low) / (power * each) <= 7)
    prices = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return [(price, f"{price:z.{max(digits, decimals(step))}f}") for price in prices]
