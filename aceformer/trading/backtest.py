"""Trading a market's forecasts on one account, and the buy-and-hold account to compare it with."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aceformer.progress import Progress, silent
from aceformer.trading.account import SimulatedAccount
from aceformer.trading.broker import Broker
from aceformer.trading.costs import CostModel
from aceformer.trading.engine import Engine
from aceformer.trading.ledger import Ledger, SymbolRecord
from aceformer.trading.market import Listing, Market
from aceformer.trading.portfolio import Portfolio
from aceformer.trading.strategy import Plans, Rule
from aceformer.trading.terms import Terms
from aceformer.trading.trader import Trader
from aceformer.trading.types import Closed, Order, Trade

ORDER_COLUMNS = {"time": "M8[ns]", "action": str, "side": str, "lots": float, "stop_loss": float, "take_profit": float}


@dataclass(frozen=True)
class Backtest:
    """How a simulated account fared in a market."""

    market: Market
    equity: pd.Series  # at each tick, by time; the first value is the opening cash
    books: dict[str, SymbolRecord]
    halted: str = ""  # "ruin" or "min_equity" if trading stopped early
    most_risk: float = 0.0  # the highest `Portfolio.risk`, as a share of equity
    lowest: np.ndarray | None = None  # [ticks]: the equity at its worst within the bars; None if it was not followed

    @classmethod
    def of(cls, market: Market, ledger: Ledger) -> "Backtest":
        """From the ledger of an engine that has been through all of the market."""
        equity = pd.Series(np.array(ledger.equity), market.times, name="equity")
        return cls(market, equity, ledger.books, ledger.halted, ledger.most_risk, np.array(ledger.lowest))

    @cached_property
    def trades(self) -> pd.DataFrame:
        """The fields of `Trade` and the symbol, on the account's clock and in the order of the exits."""
        kinds = {name: "M8[ns]" if kind is int else kind for name, kind in Trade.__annotations__.items()}
        rows = []
        for symbol, book in self.books.items():
            listing = self.market.listings[symbol]
            moved = dict(zip((bar.time for bar in listing.bars), listing.times.tolist(), strict=True))
            rows += [(moved[opened], moved[closed], *rest, symbol) for opened, closed, *rest in book.trades]
        table = pd.DataFrame(rows, columns=[*kinds, "symbol"]).astype(kinds | {"symbol": str})
        return table.sort_values("exit_time", kind="stable", ignore_index=True)

    @property
    def orders(self) -> pd.DataFrame:
        """The fields of `Order`, after the time of the bar at whose close it was made, and the symbol."""
        rows = [
            (self.market.listings[symbol].times[number], *order, symbol)
            for symbol, book in self.books.items()
            for number, order in book.orders
        ]
        kinds = ORDER_COLUMNS | {"reason": str, "max_distance": float, "symbol": str}
        return (
            pd.DataFrame(rows, columns=list(kinds)).astype(kinds).sort_values("time", kind="stable", ignore_index=True)
        )


def trader_of(symbol: str, listing: Listing, terms: Terms, plans: Plans | None = None) -> Trader:
    return Trader(symbol, listing.earlier, terms.of(symbol), listing.horizon, plans.get if plans else None)


def portfolio_of(market: Market, terms: Terms, plans: Mapping[str, Plans] | None = None) -> Portfolio:
    terms.check_cash()
    traders = {
        symbol: trader_of(symbol, own, terms, plans[symbol] if plans else None)
        for symbol, own in market.listings.items()
    }
    return Portfolio(traders, terms.policy)


def backtest(
    market: Market,
    terms: Terms,
    progress: Progress = silent,
    plans: Mapping[str, Plans] | None = None,
    *,
    own_stops: bool = True,
) -> Backtest:
    """Take an engine through the market. Each symbol's last bar closes its position.

    `plans`, by symbol, are by default those of the terms' learned policy. Without any, the rule or a signal trades.
    Without `own_stops`, a signal that brings stops keeps its entries and targets, but has the policy's stops.
    """
    if plans is None and terms.policy.learned:
        plans = {symbol: terms.policy.learned.plans[symbol] for symbol in market.listings}
    listings, count = market.listings, len(market.times)
    portfolio = portfolio_of(market, terms, plans)
    for trader in portfolio.traders.values():
        trader.stops.overrules = not own_stops
    if all(_sees_no_move(listings[symbol], trader) for symbol, trader in portfolio.traders.items()):
        return _idle(market, terms.cash)
    account = SimulatedAccount({symbol: trader.cost_model for symbol, trader in portfolio.traders.items()}, terms.cash)
    ledger = Ledger(portfolio, account)
    engine, foreign = Engine(portfolio, account, ledger), {}
    for tick, numbers in enumerate(_closing(listings, count)):
        bars = {}
        for symbol, number in numbers.items():
            listing = listings[symbol]
            bar, prices = listing.bars[number], listing.prices[number].tolist()
            bars[symbol] = Closed(bar, prices, listing.rate(tick), int(listing.times[number]) - bar.time)
            if listing.rates is not None:
                foreign[symbol] = bars[symbol]
        engine.take(bars)
        if shut := foreign.keys() - bars.keys():  # their currencies still move
            account.mark({symbol: foreign[symbol]._replace(rate=listings[symbol].rate(tick)) for symbol in shut})
        engine.decide()
        for symbol, number in numbers.items():
            if number == len(listings[symbol].bars) - 1:
                engine.retire(symbol)
        progress((tick + 1) / count)
    return Backtest.of(market, ledger)


def buy_and_hold(market: Market, terms: Terms) -> Backtest:
    """Share the cash evenly among the symbols, each at the first open that the model could trade, at the same costs."""
    books, count = {}, len(market.times)
    for symbol, listing in market.listings.items():
        books[symbol] = book = SymbolRecord(np.zeros(count))
        if len(listing.bars) == 1:
            continue
        costs, first = terms.of(symbol).costs, listing.bars[1]
        broker = Broker(CostModel(symbol, listing.earlier, terms))
        ask = (first.open + broker.cost_model.spread(first.spread, first.time) + costs.slippage) * listing.rate(
            listing.ticks[0]
        )
        lots = (
            terms.cash / len(market.listings) / (ask * listing.instrument.lot_size * (1 + costs.fee) + costs.commission)
        )
        broker.execute(Order("open", "long", lots), first)
        later = zip(listing.bars[1:], map(listing.rate, listing.ticks[1:]), strict=True)
        profits = np.array([0.0, *(broker.open_profit(bar, rate) for bar, rate in later)])
        book.profits = profits[np.maximum(listing.ticks.searchsorted(np.arange(count), "right") - 1, 0)]
        book.trades = broker.settle(listing.bars[-1], listing.bars[-1].close, "end", listing.rate(listing.ticks[-1]))
        book.exposed = len(listing.bars) - 1
        book.held = book.exposed / len(market.listings)
    equity = terms.cash + sum(book.profits for book in books.values())
    return Backtest(market, pd.Series(equity, market.times, name="equity"), books)


def _sees_no_move(listing: Listing, trader: Trader) -> bool:
    """Whether the rule waits on every bar, as it does with any model that has found no direction."""
    prices = listing.prices
    if type(trader.strategy) is not Rule or not (np.isfinite(prices) & (prices > 0)).all():
        return False
    return prices[:, 0].tolist() == [bar.close for bar in listing.bars]


def _idle(market: Market, cash: float) -> Backtest:
    books = {
        symbol: SymbolRecord(
            np.zeros(len(market.times)),
            waits=Counter(no_move=len(own.bars)),
            positions=[(0.0, 0.0)] * len(own.bars),
        )
        for symbol, own in market.listings.items()
    }
    equity = pd.Series(float(cash), market.times, name="equity")
    return Backtest(market, equity, books, lowest=equity.to_numpy())


def _closing(listings: Mapping[str, Listing], count: int) -> Iterator[dict[str, int]]:
    """For each tick: the symbols whose bars close at it, with the numbers of their quotes."""
    closing: dict[int, dict[str, int]] = defaultdict(dict)
    for symbol, listing in listings.items():
        for number, tick in enumerate(listing.ticks.tolist()):
            closing[tick][symbol] = number
    return (closing.pop(tick) for tick in range(count))
