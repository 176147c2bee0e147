"""The page of `risk` and `predict`: a card for each symbol, after the account's risk and a table of them all."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import pandas as pd

from aceformer.errors import listed
from aceformer.market.instrument import named
from aceformer.market.timeframe import timeframe_name
from aceformer.notices import Notice
from aceformer.report.basis import basis_line
from aceformer.report.candles import Candles, Level, candles
from aceformer.report.figures import (
    MISSING,
    Table,
    counted,
    duration,
    last_bar_line,
    number,
    percent,
    price_decimals,
    when,
)
from aceformer.report.notices import gravest_first, say, say_briefly
from aceformer.report.page import render_template
from aceformer.report.risk import (
    ACCOUNT_TERMS,
    NO_EDGE,
    ODDS,
    TAILS,
    away,
    brief_size,
    chance,
    digits_of,
    ending_odds,
    heading_lines,
    last_bar_of,
    limit_label,
    news_line,
    price_text,
    size_remarks,
    time_text,
    touch_lines,
)
from aceformer.report.tables import TARGET, forecast_table
from aceformer.workflows.news import NextNews, horizon_end, next_news
from aceformer.workflows.predict import Prediction, Predictions
from aceformer.workflows.risk.result import AccountRisk, PositionRisk, Risks, SideRisk, SymbolRisk

NO_CALL = "This range is no edge: it says how far the price may move, and not which way."
MOST_STEPS = 6  # in a card's table; the others are folded


class Tile(NamedTuple):
    """A figure that stands out."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Card:
    """One symbol. A cell's second line is a note on its first."""

    symbol: str
    last_bar: str
    chart: Candles
    side: str = ""  # of its only trade, which has `tiles` and `odds` in place of a `table`
    tiles: Sequence[Tile] = ()
    odds_title: str = ""
    odds: Sequence[tuple[str, str, float]] = ()  # each ending's colour, words and chance
    table: Table = field(default_factory=list)
    lines: Sequence[str] = ()
    news: str = ""
    more: Table = field(default_factory=list)  # behind a click


def render_risks(risks: Risks) -> str:
    held = [each for each in risks.account.positions if not each.new] if risks.account else []
    cards = [_risk_card(own, [each for each in held if each.symbol == own.symbol], risks) for own in risks.symbols]
    money = f"Money is in {risks.currency or 'the currency of the prices'}."
    return _render(
        "risk",
        cards,
        risks.notices,
        scope=heading_lines(risks),
        advice=NO_EDGE,
        account=risks.account and _account(risks.account, risks),
        overview=_risk_overview(risks),
        overview_note="" if risks.account else f"{money} Each trade is sized as if it were the only one.",
        more_title="More figures, and the losses if it is held with no stop",
    )


def render_predictions(predictions: Predictions) -> str:
    each = {symbol: (own, forecast_table(own.bars, own.forecasts)) for symbol, own in predictions.symbols.items()}
    rows = [["Symbol", "Price", "90% band from", "To", "Width"]]
    for symbol, (_, ahead) in each.items():
        close, low, high = ahead[["close", "q05", "q95"]].iloc[-1]
        prices = (f"{price:.{price_decimals(close)}f}" for price in (close, low, high))
        rows.append([symbol, *prices, percent((high - low) / close, 2)])
    bars = counted(len(ahead), "bar")
    return _render(
        "predict",
        [_forecast_card(symbol, *own) for symbol, own in each.items()],
        predictions.notices,
        scope=[f"Looking {bars} ahead.", basis_line(predictions.basis)],
        advice=NO_CALL,
        account=None,
        overview=rows,
        overview_note=f"The band is that of the close {bars} ahead, and its width is a share of the price.",
        more_title="Every step",
    )


def _render(command: str, cards: list[Card], notices: list[Notice], scope: list[str], **context: Any) -> str:
    """Every warning stands at the top. One that concerns only some symbols stands in their cards as well."""
    concerned: dict[str, set[str]] = defaultdict(set)
    for notice in gravest_first(notices):
        if notice.symbol:
            concerned[say(notice.about(None))].add(notice.symbol)
    cautions = defaultdict(list)
    for text, symbols in concerned.items():
        for symbol in symbols if len(symbols) < len(cards) else ():
            cautions[symbol].append(text)
    return render_template(
        "watchlist.html",
        command=command,
        title=listed([card.symbol for card in cards], 4),
        scope=" ".join([*scope, f"This page was made on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC."]),
        warnings=say_briefly(gravest_first(notices)),
        cautions=cautions,
        cards=cards,
        **context,
    )


def _forecast_card(symbol: str, own: Prediction, ahead: pd.DataFrame) -> Card:
    bars, last, timeframe = own.bars, ahead.iloc[-1], timeframe_name(own.bars.timeframe)
    digits, pip = price_decimals(last["close"]), named(symbol).pip
    price = f"{{:.{digits}f}}".format

    def band(row: Any) -> str:
        width = row.q95 - row.q05
        wide = f"{width / pip:,.0f} pips" if pip else percent(width / row.close, 2)
        return f"{price(row.q05)} to {price(row.q95)}\n{wide} wide"

    rows = list(ahead.itertuples())
    times = [when(time.isoformat(), timeframe) for time in ahead[TARGET]]
    steps = sorted({round(place * (len(rows) - 1) / (MOST_STEPS - 1)) for place in range(MOST_STEPS)})
    table = [["Close of the bar of", "90% band"], *([times[step], band(rows[step])] for step in steps)]
    every = [["Bar", "50% band", "90% band", "Buyer's 5% stop", "Seller's 5% stop"]]
    for time, row in zip(times, rows, strict=True):
        bands = (f"{price(low)} to {price(high)}" for low, high in ((row.q25, row.q75), (row.q05, row.q95)))
        every.append([time, *bands, price(row.low_q05), price(row.high_q95)])
    levels = [Level("Last", last["close"], "last"), Level("Seller's stop", last["high_q95"], "stop")]
    levels.append(Level("Buyer's stop", last["low_q05"], "stop"))
    time = time_text(bars.table.index[-1], timeframe, bars.utc)
    news = next_news(symbol, bars, horizon_end(bars, len(rows)))
    return Card(
        symbol,
        f"{timeframe}: {last_bar_line(time, price(last['close']), bool(bars.unfinished))}",
        candles(bars, ahead, levels, digits, _due(news)),
        table=table,
        lines=[f"Each stop is touched 1 time in 20 within {duration(len(rows), timeframe)}."],
        news=news_line(news, bars.utc),
        more=every,
    )


def _risk_card(own: SymbolRisk, held: list[PositionRisk], risks: Risks) -> Card:
    single = own.sides[0] if len(own.sides) == 1 else None
    levels = [] if single and not single.pending else [Level("Last", own.close, "last")]
    zones = []
    for side in own.sides:
        marks = list(_levels(side, "" if single else side.side))
        if single:
            levels.append(entry := Level("Entry", side.entry, "entry"))
            zones = [(entry, mark) for mark in marks]
        levels += marks
    for position in held:
        levels += _levels(position, "held" if own.sides else "")
        if position.entry and len(held) == 1 and not own.sides:  # or the chart would be crowded
            levels.append(Level("Bought at" if position.side == "long" else "Sold at", position.entry, "entry"))
    levels += [
        Level(f"Level, {chance(touch.odds).replace('under ', '<')}", touch.price, "level") for touch in own.touches
    ]

    lines = [*size_remarks(own.sides), *touch_lines(own), *(_held_line(own, position, risks) for position in held)]
    odds, within = [], f"within {duration(risks.horizon, own.timeframe)}"
    if single and single.odds:
        words = map(" ".join, zip(ODDS, ending_odds(single.odds, single.take_profit), strict=True))
        target, stop, neither = zip(("target", "stop", "neither"), words, single.odds, strict=True)
        odds = [target, neither, stop]
        gaps = single.stopped_money and f" With gaps, the stop loses {_money(single.stopped_money, risks)} on average."
        lines.insert(0, f"These odds are no edge.{gaps or ''}")
    return Card(
        own.symbol,
        last_bar_of(own).removeprefix(f"{own.symbol}, "),
        candles(own.bars, forecast_table(own.bars, own.forecasts), levels, digits_of(own), _due(own.news), zones),
        side=single.side if single else "",
        tiles=_trade_tiles(own, single, risks) if single else (),
        odds_title=f"How it ends {within}{', if it fills' if single and single.pending else ''}",
        odds=odds,
        table=_sides_table(own, risks) if len(own.sides) > 1 else [],
        lines=lines,
        news=news_line(own.news, own.utc),
        more=_more_table(own, risks) if own.sides else [],
    )


def _due(news: NextNews | None) -> pd.Timestamp | None:
    return news.time if news and news.in_horizon else None


def _levels(trade: SideRisk | PositionRisk, whose: str) -> Iterator[Level]:
    for kind, price in (("stop", trade.stop_loss), ("target", trade.take_profit)):
        if price:
            yield Level(f"{whose} {kind}".strip().capitalize(), price, kind)


def _trade_tiles(own: SymbolRisk, side: SideRisk, risks: Risks) -> list[Tile]:
    def level(name: str, price: float | None) -> Tile:
        whose = "yours" if name in side.given else "from the forecast"
        return Tile(
            name.capitalize(), price_text(own, price), f"{away(own, price, side.origin)}, {whose}" if price else ""
        )

    fills = f"{chance(side.entry_odds)} that it fills" if side.pending else "at the market"
    gain = "" if side.reward_money is None else f"{_money(side.reward_money, risks)} at the target"
    unit = own.instrument.size(side.lots).removeprefix(brief_size(own, side.lots)).strip()
    return [
        Tile("Buy" if side.side == "long" else "Sell", brief_size(own, side.lots), unit),
        Tile("Entry", price_text(own, side.entry), fills),
        level("stop", side.stop_loss),
        level("target", side.take_profit),
        Tile("At risk", _money(side.at_risk_money, risks), _of_account(side.at_risk_money, risks)),
        Tile("Reward to risk", number(side.reward_risk), gain),
    ]


def _held_line(own: SymbolRisk, position: PositionRisk, risks: Risks) -> str:
    stop = "It has no stop."
    if position.stop_loss:
        loss = _money(position.at_risk_money, risks)
        stop = f"Its stop is {away(own, position.stop_loss, own.close)} from here, with {loss} at risk."
    return f"You are {position.side} {own.instrument.size(position.lots)}. {stop}"


def _rows(own: SymbolRisk, cells: dict[str, Callable[[SideRisk], str]]) -> Table:
    """A column for each side."""
    header = ["", *(side.side.capitalize() for side in own.sides)]
    return [header, *([label, *map(cell, own.sides)] for label, cell in cells.items())]


def _sides_table(own: SymbolRisk, risks: Risks) -> Table:
    def level(price: float | None, side: SideRisk) -> str:
        return f"{price_text(own, price)}\n{away(own, price, side.origin)}" if price else MISSING

    table = _rows(
        own,
        {
            "Size": lambda side: own.instrument.size(side.lots).replace(" of ", "\nof "),
            "Stop": lambda side: level(side.stop_loss, side),
            "Target": lambda side: level(side.take_profit, side),
            "At risk": lambda side: (
                f"{_money(side.at_risk_money, risks)}\n{percent(side.at_risk_money / risks.cash, 2)}"
            ),
            "Reward to risk": lambda side: number(side.reward_risk),
        },
    )
    endings = zip(*(ending_odds(side.odds, side.take_profit) for side in own.sides), strict=True)
    return table + [[label, *cells] for label, cells in zip(ODDS, endings, strict=True)]


def _more_table(own: SymbolRisk, risks: Risks) -> Table:
    def tail(key: str) -> Callable[[SideRisk], str]:
        return lambda side: number(side.tails[key] * side.value)

    return _rows(
        own,
        {
            "Entry": lambda side: price_text(own, side.entry),
            "Stop touched at all": lambda side: chance(side.stop_odds),
            "Target touched at all": lambda side: chance(side.target_odds),
            "Average loss at the stop": lambda side: number(side.stopped_money),
            "Position's value": lambda side: number(side.value),
            f"Margin, at 1:{own.instrument.leverage:g}": lambda side: number(own.margin(side)),
            **{label: tail(key) for key, label in TAILS.items()},
        },
    )


def _risk_overview(risks: Risks) -> Table:
    """A row for each symbol, with the columns that any has."""
    rows = []
    for own in risks.symbols:
        row = {"Symbol": own.symbol, "Price": price_text(own, own.close)}
        for side in () if risks.account else own.sides:
            name = side.side.capitalize()
            row |= {f"{name} size": brief_size(own, side.lots), f"{name} stop": price_text(own, side.stop_loss)}
            row[f"{name} at risk"] = number(side.at_risk_money)
        if own.news and own.news.time:
            row["Next news"] = time_text(own.news.time, "M1", own.utc) + (", soon" if own.news.in_horizon else "")
        rows.append(row)
    header = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name == "Next news")
    return [header, *([row.get(name, MISSING) for name in header] for row in rows)]


def _account(account: AccountRisk, risks: Risks) -> dict[str, Any]:
    tiles = []
    for key, label in TAILS.items():
        loss = account.tails[key]
        adds = f"\nthe new trade adds {loss - account.before[key]:+z,.2f}" if account.before else ""
        tiles.append(Tile(label, _money(loss, risks), _of_account(loss, risks) + adds))
    for option, loss, odds, before in account.limits:
        without = "" if before is None else f"{chance(before)} without the new trade"
        tiles.append(Tile(f"Chance of {limit_label(option, loss, risks)}", chance(odds), without))
    symbols = {own.symbol: own for own in risks.symbols}
    table = [["Symbol", "Side", "Share of risk", "At risk", "Size", "Stop", "Stop first", "Entry", "Profit"]]
    for position in account.positions:
        own, side = symbols[position.symbol], f"{position.side}, new" if position.new else position.side
        risk = percent(position.share, 0), number(position.at_risk_money) if position.stop_loss else "no stop"
        stop = price_text(own, position.stop_loss), ending_odds(position.odds)[1] if position.stop_loss else MISSING
        so_far = price_text(own, position.entry), number(position.profit)
        table.append([own.symbol, side, *risk, brief_size(own, position.lots), *stop, *so_far])
    shares = "A share of risk is a position's part of the expected shortfall at 95%; a hedge's is negative."
    return {"tiles": tiles, "table": table, "note": f"{ACCOUNT_TERMS} {shares}"}


def _money(amount: float | None, risks: Risks) -> str:
    return f"{number(amount)} {risks.currency or ''}".strip()


def _of_account(amount: float, risks: Risks) -> str:
    return f"{percent(amount / risks.cash, 2)} of the account"
