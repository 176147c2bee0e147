"""The record of a simulated account: what was ordered, held and made at each close."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, MutableSequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aceformer.trading.account import SimulatedAccount
from aceformer.trading.portfolio import Portfolio
from aceformer.trading.types import DIRECTIONS, AccountState, Closed, Order, Position, Trade


@dataclass
class SymbolRecord:
    """What happened in one symbol."""

    profits: np.ndarray  # [ticks]: made so far, the open position included
    trades: list[Trade] = field(default_factory=list)
    orders: list[tuple[int, Order]] = field(
        default_factory=list
    )  # those that change the position, by their bars' numbers
    waits: Counter[str] = field(default_factory=Counter)  # reason: on how many bars nothing was opened for it
    positions: list[tuple[float, float]] = field(default_factory=list)  # at each close: lots held and wanted, signed
    closed_profit: float = 0.0
    exposed: int = 0  # bars on which a position was held
    held: float = 0.0  # the sum over those of its value as a share of equity; a short counts against a long
    cuts: Counter[str] = field(default_factory=Counter)  # entries, by the limit that made them smaller; "" for none

    def add_trades(self, trades: list[Trade]) -> None:
        for trade in trades:
            self.trades.append(trade)
            self.closed_profit += trade.profit


class Ledger:
    """An engine writes in it as it goes. A replay saves it page by page, so that it outlasts a resume."""

    def __init__(self, portfolio: Portfolio, account: SimulatedAccount) -> None:
        self._portfolio, self._account = portfolio, account
        self._books = {symbol: SymbolRecord(np.empty(0)) for symbol in portfolio.traders}
        self._profits = {symbol: array("d") for symbol in portfolio.traders}  # a book's, while they grow
        self.equity = array("d")  # at each tick
        self.lowest = array("d")  # at its worst within each tick's bars
        self._within = math.inf  # that of the last bars, until they are decided on
        self.most_risk = 0.0  # the highest `Portfolio.risk`, as a share of equity
        self._saved = [0] * len(self._columns())

    @property
    def books(self) -> dict[str, SymbolRecord]:
        for symbol, book in self._books.items():
            book.profits = np.array(self._profits[symbol])
        return self._books

    @property
    def halted(self) -> str:
        return self._portfolio.limits.halted

    def add_fills(self, bars: Mapping[str, Closed]) -> None:
        """After the account has been through these bars, and before the traders have seen them."""
        account, self._within = self._account, self._account.lowest
        for symbol, closed in bars.items():
            book, trader = self._books[symbol], self._portfolio.traders[symbol]
            book.add_trades(account.trades[symbol])
            if trader.order.action == "open" and symbol in account.unfilled:
                book.waits["gap"] += 1
            elif trader.order.lots:
                lots = _signed(account.brokers[symbol].position or trader.order)
                book.exposed += 1
                book.held += lots * trader.instrument.lot_size * trader.close * closed.rate / self.equity[-1]

    def add_orders(self, states: Mapping[str, AccountState]) -> None:
        """After these symbols' traders have decided."""
        equity, open_profits = self._account.equity, self._account.open_profits
        self.equity.append(equity)
        self.lowest.append(min(self._within, equity))
        for symbol, profits in self._profits.items():
            profits.append(self._books[symbol].closed_profit + open_profits.get(symbol, 0.0))
        if equity > 0:
            self.most_risk = max(self.most_risk, self._portfolio.risk() / equity)
        for symbol, state in states.items():
            book, trader, position = self._books[symbol], self._portfolio.traders[symbol], state.position
            order = trader.order
            if order.action == "wait":
                book.waits[order.reason] += not self.halted
            elif order.action != "hold" or order[1:5] != position:
                book.orders.append((len(book.positions), order))
                book.cuts[trader.cut_by] += order.action == "open"
            book.positions.append((_signed(position) if position else 0.0, _signed(order)))

    def close(self, symbol: str, closed: Closed) -> None:
        """End the symbol's position at the close of its last bar."""
        self._books[symbol].add_trades(self._account.close(symbol, closed))

    def new_page(self) -> dict[str, Any]:
        """What was written since the last page, and the totals, as JSON."""
        columns = self._columns()
        rows = [list(column[start:]) for column, start in zip(columns, self._saved, strict=True)]
        lowest, self._saved = list(self.lowest[self._saved[0] :]), list(map(len, columns))
        totals = [[own.closed_profit, own.exposed, own.held, own.waits, own.cuts] for own in self._books.values()]
        return {"rows": rows, "totals": totals, "most_risk": self.most_risk, "lowest": lowest, "within": self._within}

    def load(self, pages: Iterable[dict[str, Any]]) -> None:
        for page in pages:
            self.most_risk, self._within = page["most_risk"], page["within"]
            self.lowest.extend(page["lowest"])
            for column, rows in zip(self._columns(), page["rows"], strict=True):
                column.extend(rows)
            for book, (*sums, waits, cuts) in zip(self._books.values(), page["totals"], strict=True):
                book.closed_profit, book.exposed, book.held = sums
                book.waits, book.cuts = Counter(waits), Counter(cuts)
        for book in self._books.values():
            book.trades = [Trade(*trade) for trade in book.trades]
            book.orders = [(number, Order(*order)) for number, order in book.orders]
        self._saved = list(map(len, self._columns()))

    def _columns(self) -> list[MutableSequence[Any]]:
        """All that only grows."""
        columns: list[MutableSequence[Any]] = [self.equity]
        for symbol, book in self._books.items():
            columns += [self._profits[symbol], book.trades, book.orders, book.positions]
        return columns


def _signed(position: Position | Order) -> float:
    return DIRECTIONS[position.side] * position.lots
