"""How numbers, times and a summary's keys are written, on the page and in the terminal alike."""

import math
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any

from aceformer.errors import listed
from aceformer.evaluation.verdict import is_level

MISSING = "–"
LABELS = {  # of the baselines, within a sentence
    "no_change": "no-change",
    "drift": "drift",
    "ridge": "ridge regression",
    "ewma": "EWMA",
    "har": "HAR",
    "garch": "GARCH",
    "hourly_garch": "hour-of-day GARCH",
    "atr": "ATR(14)",
    "seasonal": "the seasonal model",
}
NAMES = {
    "model": "ACEFormer",
    "frozen": "Frozen model",
    **{name: label[0].upper() + label[1:] for name, label in LABELS.items()},
    "trading": "Strategy",
    "frozen_trading": "Frozen model",
    "rule_trading": "Built-in rule",
    "buy_and_hold": "Buy-and-hold",
}
EXITS = {
    "horizon": "time was up",
    "end": "test ended",
    "signal": "signal ended",
    "resize": "size was cut",
    "policy": "policy chose to",
}
WAITS = {  # why no position was opened
    "no_move": "the model forecast no change",
    "below_cost": "the expected move did not clear the round-trip cost (see --threshold)",
    "long_only": "a short was wanted and --long-only forbids it",
    "below_lot_step": "the size came to less than a --lot-step or a minimum order (raise --cash, --risk or --leverage)",
    "no_room": "the forecast band left no room for a stop and a target",
    "missing_stop": "your signal had no stop beside it",
    "wrong_levels": "your stop or target was on the wrong side of the price, or far from any price",
    "no_forecast": "the forecast was not a finite price",
    "no_signal": "your signal was 0 or missing",
    "policy": "the learned policy chose to wait",
    "resting": "that side was resting after a stop or a target",
    "hours": "the next bar opened outside --hours",
    "news": "news was due within --news-pause",
    "daily_loss": "the day's loss had reached --daily-loss",
    "max_risk": "the open positions had taken up --max-risk",
    "leverage": "the open positions had taken up the margin that --leverage allows",
    "gap": "the next bar opened beyond the order's stop or target",
}
SPANS = {"S": "second", "M": "minute", "H": "hour", "D": "trading day", "W": "week", "MN": "month"}

Figures = Mapping[str, Any]


def number(value: float | None, digits: int = 2) -> str:
    if value is None:
        return MISSING
    return f"{value:.3g}" if abs(value) >= 1e12 else f"{value:z,.{digits}f}"


def whole(value: float | None) -> str:
    return number(value, 0)


def percent(value: float | None, digits: int = 1) -> str:
    return MISSING if value is None else f"{number(100 * value, digits)}%"


def significant(value: float | None, digits: int = 6) -> str:
    return MISSING if value is None else f"{value:z.{digits}g}"


def aligned(column: Collection[float], digits: int) -> list[str]:
    """All with the same decimals: as many as any value needs to show `digits` significant ones."""
    decimals = max((-int(Decimal(significant(value, digits)).as_tuple().exponent) for value in column), default=0)
    return [number(value, max(decimals, 0)) for value in column]


def price_decimals(close: float) -> int:
    """The decimals that show six digits of such a price."""
    return max(2, 5 - math.floor(math.log10(close)))


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def p_text(p: float) -> str:
    """A p-value for a sentence. Near the error level it has a third digit."""
    if p < 0.01:
        return "p < 0.001" if p < 0.001 else "p < 0.01"
    return f"p = {p:.3f}" if 0.045 <= p < 0.055 else f"p = {p:.2f}"


def fine_percent(fraction: float) -> str:
    """A percentage, with a second decimal where one would round it away."""
    return f"{fraction:.2%}" if fraction < 0.001 else f"{fraction:,.1%}"


def against(ratio: float, lower: str, higher: str) -> str:
    """How a loss stands to another, as in "3.1% below"."""
    return "level with" if is_level(ratio) else f"{fine_percent(abs(ratio - 1))} {lower if ratio < 1 else higher}"


def setting(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(setting, value)) or MISSING
    if isinstance(value, dict):
        return ", ".join(f"{key}: {setting(item)}" for key, item in value.items()) or MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return significant(value, 10)
    return MISSING if value is None else str(value)


def when(time: str, timeframe: str) -> str:
    """An ISO time, shortened for reading."""
    day, clock = time[:10], time[11:19]
    return day if is_daily(timeframe) else f"{day} {clock.removesuffix(':00')}"


def is_daily(timeframe: str) -> bool:
    """Or longer, so that a bar goes by its date."""
    return timeframe[0] in "DW" or timeframe.startswith("MN")


def moment(time: str) -> str:
    """An ISO time of any time frame, without a midnight that may be a daily bar's."""
    return when(time, "D1" if time[11:19] == "00:00:00" else "H1")


def why(exit_reason: str) -> str:
    return EXITS.get(exit_reason, exit_reason.replace("_", " "))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(bars: int, timeframe: str, *others: str) -> str:
    """So many bars by the market's clock, as in "5 hours". Bars of several time frames can only be counted."""
    unit = timeframe.rstrip("0123456789")
    if others or unit not in SPANS:
        return counted(bars, "bar")
    return counted(bars * int(timeframe.removeprefix(unit)), SPANS[unit])


def symbols_of(summary: Figures) -> Mapping[str, Figures]:
    """Each symbol's own figures. A test of one symbol has them at the top."""
    return summary.get("symbols") or {summary["data"]["name"]: summary}


def title(summary: Figures) -> str:
    return listed(list(symbols_of(summary)), 4)


def last_bar_line(time: str, price: str, unfinished: bool) -> str:
    """What a forecast starts from: the last closed bar, and the newest price if an `unfinished` one follows it."""
    return f"the bar of {time} {'has closed, and the price since is' if unfinished else 'closed at'} {price}"


def assumed_line(tickers: Sequence[str]) -> str:
    """On the plain tickers of a dollar account, whose currency nothing told."""
    if not tickers:
        return ""
    return f"The prices of {listed(tickers)} are taken to be in USD; if they are not, give --quote-currency."


def bars_line(summary: Figures) -> str:
    """The bars of one symbol, or of the account that several share."""
    period, data = summary["period"], [own["data"] for own in symbols_of(summary).values()]
    timeframes = list(dict.fromkeys(own["timeframe"] for own in data))
    span = " to ".join(when(period[end], timeframes[0] if len(timeframes) == 1 else "H1") for end in ("from", "to"))
    clock = " UTC" if any(own["utc"] for own in data) else ""
    return f"{period['bars']:,} {' and '.join(timeframes)} bars, {span}{clock}"


def period_line(summary: Figures) -> str:
    """The bars that were tested, for a heading."""
    if (count := len(symbols_of(summary))) > 1:
        return f"{count} symbols on one account, {bars_line(summary)}"
    return f"{bars_line(summary)}, {whole(summary['period']['bars_per_year'])} bars a year"


Table = list[list[str]]  # the header, then the rows
