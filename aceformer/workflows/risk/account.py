"""The open positions: to which bars each belongs, whether its levels can stand, and what all may lose together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from aceformer.config.reading import ReadOptions
from aceformer.config.tickers import TERMINAL, YAHOO
from aceformer.deals.positions import Holdings, OpenPosition, read_positions, symbols_of
from aceformer.errors import AceformerError, listed, naming, quoted
from aceformer.evaluation.book import Book, Position
from aceformer.evaluation.trades import trade_odds
from aceformer.feeds.positions import read_account
from aceformer.market.instrument import Kind, named
from aceformer.model.paths import Paths
from aceformer.notices import Code, Notice
from aceformer.trading.stops import is_far
from aceformer.trading.terms import Terms
from aceformer.trading.types import DIRECTIONS, SIDES
from aceformer.workflows.caveats import NAMELESS
from aceformer.workflows.instruments import Instruments
from aceformer.workflows.risk.result import AccountRisk, Limit, Odds, PositionRisk, SideRisk
from aceformer.workflows.risk.trade import Quote


def holdings_of(
    source: Path | str | pd.DataFrame, instruments: Instruments, reading: ReadOptions
) -> tuple[Holdings, Instruments]:
    """The positions under the symbols of their bars. A terminal also states the equity and the contracts."""
    account = None
    if isinstance(source, Path | str) and Path(source).name.lower() == TERMINAL and not Path(source).is_file():
        account = read_account()
    holdings = account.holdings if account else read_positions(source, reading)
    with naming(holdings.name):
        symbols = _symbols_by_name(holdings.positions, list(instruments.bars), TERMINAL if account else YAHOO)
    terms = account.terms(instruments.terms, symbols) if account else instruments.terms
    terms.check_cash()
    positions = [_placed(position, symbols[position.symbol], terms) for position in holdings.positions]
    return holdings._replace(positions=positions), replace(instruments, terms=terms)


def _symbols_by_name(positions: Sequence[OpenPosition], symbols: list[str], source: str) -> dict[str, str]:
    """Bars without a name take positions that are all in one symbol. `source` is where others may be had."""
    places = {position.symbol: position.place for position in reversed(positions)}
    found = {name: symbols_of(name, symbols) for name in reversed(places)}
    if symbols == [NAMELESS] and len(found) == 1:
        return dict.fromkeys(found, NAMELESS)
    if unknown := [name for name, own in found.items() if not own]:
        raise AceformerError(
            f"{places[unknown[0]]}: there are no bars of {listed(list(map(quoted, unknown)))} among {listed(symbols)}. "
            f"Check the spelling, or add them to the data: as a file of that name, or as in {source}:{unknown[0]}."
        )
    for name, own in found.items():
        if len(own) > 1:
            raise AceformerError(
                f"{places[name]}: {quoted(name)} could be any of {listed(own)}. Give only one of them."
            )
    return {name: own[0] for name, own in found.items()}


def _placed(position: OpenPosition, symbol: str, terms: Terms) -> OpenPosition:
    """A position in EURUSDc has a cent account's lots, though its bars are EURUSD's."""
    own, lot_size = named(position.symbol), position.lot_size
    if own.kind is Kind.PAIR and not terms.of(symbol).costs.lot_size:
        lot_size = lot_size or min(own.lot_size, terms.instrument(symbol).lot_size)
    return position._replace(symbol=symbol, lot_size=lot_size)


def priced(holdings: Holdings, quotes: Mapping[str, Quote]) -> list[PositionRisk]:
    """Each position at the newest price, as yet without the figures that paths give."""
    with naming(holdings.name):
        return [_priced(position, quotes[position.symbol]) for position in holdings.positions]


def _priced(position: OpenPosition, quote: Quote) -> PositionRisk:
    symbol, direction, lots, lot_size, entry, stop, target, _ = position
    lots = round(lots * lot_size / quote.instrument.lot_size, 10) if lot_size else lots
    price, money = quote.price(-direction), lots * quote.lot_money
    _check_levels(position, quote)
    return PositionRisk(
        symbol=symbol,
        side=SIDES[direction],
        lots=lots,
        entry=entry,
        stop_loss=stop,
        take_profit=target,
        value=money * quote.bid,
        profit=None if entry is None else direction * (price - entry) * money,
        at_risk_money=None if stop is None else direction * (price - stop) * money,
    )


def _check_levels(position: OpenPosition, quote: Quote) -> None:
    """Against the price now, and not the entry: a stop may have been trailed into profit."""
    direction, price = position.direction, quote.price(-position.direction)
    for name, level, way in (("stop", position.stop, -direction), ("target", position.target, direction)):
        about = f"{position.place}: the {name} of the {SIDES[direction]} in {position.symbol}"
        if level and name == "stop" and is_far(level, quote.bid):
            raise AceformerError(f"{about}, {level:.10g}, is far from the price, {price:.10g}. Give it as a price.")
        if level and way * (level - price) <= 0:
            raise AceformerError(
                f"{about}, {level:.10g}, is on the wrong side: it must lie {'above' if way > 0 else 'below'} the "
                f"price, {price:.10g}. Check its side and its {name}, and that the bars are up to date."
            )


def margin_of(positions: Sequence[PositionRisk], quotes: Mapping[str, Quote]) -> float:
    return sum(position.value / quotes[position.symbol].instrument.leverage for position in positions)


def holdings_caveats(holdings: Holdings, margin: float, terms: Terms) -> Iterator[Notice]:
    """On sizes that may not be what they were taken for. The positions tie up this `margin`."""
    yield from holdings.notices
    unsized = dict.fromkeys(position.symbol for position in holdings.positions if not position.lot_size)
    for symbol in unsized:
        if terms.instrument(symbol).kind is Kind.OTHER and not terms.of(symbol).costs.lot_size:
            yield Notice(Code.LOT_UNKNOWN, symbol)
    if margin > terms.cash:
        yield Notice(Code.BEYOND_MARGIN, margin=margin, cash=terms.cash)


def assess_account(
    held: Sequence[PositionRisk],
    trades: Mapping[str, Sequence[SideRisk]],
    quotes: Mapping[str, Quote],
    paths: Mapping[str, Paths],
    terms: Terms,
) -> AccountRisk:
    """`trades` holds the new one under its symbol, if there is one. The `paths` move together."""
    positions, orders = [], []
    for position in held:
        order = _order(position, quotes[position.symbol])
        direction, own = DIRECTIONS[position.side], paths[position.symbol]
        odds = trade_odds(own, direction, position.stop_loss, position.take_profit, order.spread)
        positions.append(replace(position, odds=Odds(*odds[:3])))
        orders.append(order)
    for symbol, sides in trades.items():
        if len(sides) > 1:
            raise AceformerError("Nothing tells the new trade's side, and what it adds depends on that. Give --side.")
        positions.append(_as_position(symbol, sides[0]))
        orders.append(_order(positions[-1], quotes[symbol], sides[0].entry if sides[0].pending else None))

    book, before = Book.of(paths, orders), Book.of(paths, orders[: len(held)]) if trades else None
    positions = [
        replace(position, tails=book.tails(number), share=share)
        for number, (position, share) in enumerate(zip(positions, book.shares().tolist(), strict=True))
    ]
    return AccountRisk(positions, book.tails(), before.tails() if before else None, _limits(book, before, terms))


def _as_position(symbol: str, side: SideRisk) -> PositionRisk:
    levels = side.entry, side.stop_loss, side.take_profit
    return PositionRisk(
        symbol, side.side, side.lots, *levels, side.value, None, side.at_risk_money, side.odds, new=True
    )


def _order(position: PositionRisk, quote: Quote, pending: float | None = None) -> Position:
    units = DIRECTIONS[position.side] * position.lots * quote.lot_money
    return Position(position.symbol, units, position.stop_loss, position.take_profit, quote.outlook.spread, pending)


def _limits(book: Book, before: Book | None, terms: Terms) -> list[Limit]:
    """The day is taken to have opened at the present equity."""
    limits, cash, share = [], terms.cash, terms.policy.daily_loss
    if share:
        earlier = before.daily_loss_odds(share, cash) if before else None
        limits.append(Limit("daily_loss", share * cash, book.daily_loss_odds(share, cash), earlier))
    if terms.policy.min_equity:
        loss = cash - terms.policy.min_equity
        limits.append(Limit("min_equity", loss, book.loss_odds(loss), before.loss_odds(loss) if before else None))
    return limits
