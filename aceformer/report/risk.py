"""The words for a trade's size and odds and for an account's risk, in the terminal and on the page alike."""

from collections.abc import Iterator, Sequence

import pandas as pd

from aceformer.market.instrument import decimals
from aceformer.report.basis import basis_line
from aceformer.report.figures import (
    MISSING,
    assumed_line,
    counted,
    duration,
    last_bar_line,
    number,
    percent,
    price_decimals,
    when,
)
from aceformer.workflows.news import NextNews
from aceformer.workflows.risk.result import Odds, PositionRisk, Risks, SideRisk, SymbolRisk

NO_EDGE = "These odds are no edge: before costs, any stop and target break even on average."
TAILS = {
    "var_95": "Value at risk, 95%",
    "es_95": "Expected shortfall, 95%",
    "var_99": "Value at risk, 99%",
    "es_99": "Expected shortfall, 99%",
}
SIZED_BY = {  # what can decide a size, other than --risk
    "leverage": "--leverage caps the size, so less is at risk than was asked for.",
    "max_risk": "--max-risk is below --risk, and sets the size.",
    "lot_step": "The lots were rounded down to a --lot-step, so less than --risk is at risk.",
    "min_order": "The size is below the exchange's minimum order, and a larger one would risk more than you allow.",
    "no_room": "The forecast leaves no room for a stop and a target at these odds.",
}
NO_LOTS = "The size comes to nothing. Raise --cash, --risk or --leverage, or check the account's --currency."
MARKS = {"leverage": "L", "max_risk": "M", "lot_step": "S", "min_order": "O", "no_room": "N"}  # after a size
ODDS = ("Target first", "Stop first", "Neither")
ACCOUNT_TERMS = (
    "Value at risk: the account loses more than this 1 time in 20 (95%) or in 100, from now, with its stops. Expected "
    "shortfall: the average loss at those times."
)


def chance(odds: float | None) -> str:
    """No finer than simulated paths can tell, and never as if it were certain."""
    if odds is None:
        return MISSING
    if odds < 0.001:
        return "under 0.1%"
    return "over 99%" if odds > 0.99 else percent(odds, 1 if odds < 0.0095 else 0)


def limit_label(option: str, loss: float, risks: Risks) -> str:
    """What it is to reach --daily-loss or --min-equity, which lies `loss` below the present equity.

    The odds are those within the horizon, which may be far less than a day, or many.
    """
    if option != "daily_loss":
        return f"falling to {number(risks.cash - loss, 0)}"
    own, losing = risks.symbols[0], f"losing {100 * loss / risks.cash:g}%"
    days = risks.horizon * own.bars.timeframe / pd.Timedelta(days=1)
    if days > 1:
        return f"{losing} on any of these days"
    return f"{losing} in {'a day' if days == 1 else duration(risks.horizon, own.timeframe)}"


def heading_lines(risks: Risks) -> list[str]:
    last = max(risks.symbols, key=lambda own: own.until)
    daily = when(last.until.isoformat(), last.timeframe) == str(last.until.date())
    end = last.until - pd.Timedelta(1) if daily else last.until  # a day's bar ends when the next day begins
    timeframes = {own.timeframe for own in risks.symbols}
    bars = counted(risks.horizon, f"{last.timeframe} bar" if len(timeframes) == 1 < len(risks.symbols) else "bar")
    until = f", to {end:%a} {time_text(end, last.timeframe, last.utc)}," if len(timeframes) == 1 else ""
    currency = risks.currency or "in the prices' currency"
    assumed = [own.symbol for own in risks.symbols if risks.currency and not own.instrument.currency]
    account = f"Looking {bars} ahead{until} with {number(risks.cash)} {currency}. {assumed_line(assumed)}"
    return [account.strip(), basis_line(risks.basis)]


def last_bar_of(own: SymbolRisk) -> str:
    last = last_bar_line(time_text(own.time, own.timeframe, own.utc), price_text(own, own.close), own.unfinished)
    return f"{own.symbol}, {own.timeframe}: {last}"


def touch_lines(own: SymbolRisk) -> Iterator[str]:
    return (f"The chance of touching {touch.price:.10g} is {chance(touch.odds)}." for touch in own.touches)


def ending_odds(odds: Odds | None, target: float | None = None) -> list[str]:
    """A cell for each of ODDS."""
    first, *others = map(chance, odds or [None] * len(ODDS))
    return [first if target else MISSING, *others]


def brief_size(own: SymbolRisk, lots: float) -> str:
    """As in "0.02 lots"."""
    return own.instrument.size(lots).partition(" of ")[0]


def away(own: SymbolRisk, price: float | None, origin: float) -> str:
    if not price:
        return MISSING
    move, pip = price - origin, own.instrument.pip
    return f"{move / pip:+,.1f} pips" if pip else f"{move:+.{digits_of(own)}f}"


def price_text(own: SymbolRisk, price: float | None) -> str:
    return MISSING if price is None else f"{price:.{digits_of(own)}f}"


def digits_of(own: SymbolRisk) -> int:
    """Those of the tick, so that a level can be typed as it stands."""
    return decimals(own.instrument.tick) if own.instrument.tick else price_decimals(own.close)


def time_text(time: pd.Timestamp, timeframe: str, utc: bool) -> str:
    text = when(time.isoformat(), timeframe)
    return f"{text} UTC" if utc else text


def position_name(position: PositionRisk) -> str:
    return f"{position.symbol} {position.side}{', new' if position.new else ''}"


def size_remarks(sides: Sequence[SideRisk], marked: bool = False) -> Iterator[str]:
    for name, meaning in SIZED_BY.items():
        if any(side.sized_by == name for side in sides):
            yield f"{MARKS[name]}: {meaning}" if marked else meaning
    if any(side.stop_loss and not side.lots for side in sides):
        yield NO_LOTS


def news_line(news: NextNews | None, utc: bool) -> str:
    """Empty without a calendar."""
    if news and news.names and news.time:
        place = "WITHIN" if news.in_horizon else "after"
        return f"Next news, {place} the horizon: {time_text(news.time, 'M1', utc)}, {news.names}"
    return "The calendar holds no later news for it." if news else ""
