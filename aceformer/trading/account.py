"""The account that an engine trades on: what any must offer, and the simulated one."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from aceformer.notices import Notice
from aceformer.trading.broker import Broker
from aceformer.trading.costs import CostModel
from aceformer.trading.types import DIRECTIONS, AccountState, Closed, Fill, Order, Trade

DEALS = {1: "buy", -1: "sell"}


class Account(Protocol):
    """A simulated account fills its orders in `advance`, a real one in `place`. Each inherits the other method.

    Times are the opening times of closed bars, in nanoseconds. A real account trades one symbol.
    """

    name: str  # the option that picks it; empty if it is simulated
    trouble: Notice | None  # what keeps it from doing as told, if anything does

    @property
    def notices(self) -> Sequence[Notice]:
        """What a person should know of the position since the last order."""
        return ()

    def advance(self, bars: Mapping[str, Closed], orders: Mapping[str, Order]) -> list[Fill]:
        """Run through bars that closed together, with the orders due at their opens. Others keep their positions."""
        return []

    def state_after(self, bar_time: int, symbol: str = "", /) -> AccountState | None:
        """Asked for the newest bar only, and again at each poll while the answer is None."""

    def place(self, order: Order, bar_time: int, max_spread: float = 0.0) -> list[Fill]:
        """Do what is left to do of the order, and give the fills that `state` does not count as given.

        It is called once the order is on disk, and then at each poll, also after a resume. It must not sleep.
        An entry waits while the spread is above `max_spread`, unless that is 0.
        """
        return []

    def state(self) -> dict[str, Any]:
        """As JSON. It is saved in one step with the journal of fills."""

    def load(self, state: dict[str, Any]) -> None: ...


class SimulatedAccount(Account):
    """One balance, and a position in each symbol."""

    name, trouble = "", None

    def __init__(self, cost_models: Mapping[str, CostModel], cash: float) -> None:
        self.brokers = {symbol: Broker(cost_model) for symbol, cost_model in cost_models.items()}
        self.balance = self.equity = float(cash)  # without and with the open profits
        self.lowest = self.equity  # within the last bars
        self.open_profits: dict[str, float] = {}  # at each symbol's last close
        self.trades: dict[str, list[Trade]] = {}  # those that closed in the last bars
        self.unfilled: set[str] = set()  # the symbols whose last order opened no lots
        self._rates: dict[str, float] = {}

    def advance(self, bars: Mapping[str, Closed], orders: Mapping[str, Order]) -> list[Fill]:
        self.trades, realised = {}, 0.0
        for symbol, (bar, _, rate, _) in bars.items():
            broker = self.brokers[symbol]
            self.trades[symbol] = broker.fill(orders.get(symbol) or broker.unchanged(), bar, rate)
            for trade in self.trades[symbol]:
                realised += trade.profit
        self.balance += realised
        worst = {symbol: own.worst_bid(bars[symbol].bar) for symbol in bars if (own := self.brokers[symbol]).position}
        self.lowest, fills = self._equity_at(bars, worst), []
        ruinous = self._ruinous_bids(bars, worst) if self.lowest <= 0 else {}
        for symbol, (bar, _, rate, _) in bars.items():
            broker = self.brokers[symbol]
            later = broker.settle(bar, ruinous[symbol], "ruin", rate) if symbol in ruinous else broker.watch(bar, rate)
            self.trades[symbol] += self._book(later)
            fills += self._fills(symbol, orders.get(symbol), bar.time)
        self.mark(bars)
        self.lowest = self.equity if ruinous else self.lowest
        return fills

    def mark(self, bars: Mapping[str, Closed]) -> None:
        """Value these symbols' positions at these closes and rates."""
        for symbol, (bar, _, rate, _) in bars.items():
            self.open_profits[symbol], self._rates[symbol] = self.brokers[symbol].open_profit(bar, rate), rate
        self.equity = self.balance + sum(self.open_profits.values())

    def close(self, symbol: str, closed: Closed) -> list[Trade]:
        """End a symbol's position at the close of its last bar."""
        trades = self._book(self.brokers[symbol].settle(closed.bar, closed.bar.close, "end", closed.rate))
        self.mark({symbol: closed})
        return trades

    def state_after(self, bar_time: int, symbol: str = "", /) -> AccountState:
        position, entered = self.brokers[symbol].position, symbol not in self.unfilled
        return AccountState(self.equity, position, self._rates[symbol], entered=entered)

    def state(self) -> dict[str, Any]:
        """Of an account with one symbol. Once it is loaded, it must `advance` before it can say how it stands."""
        brokers = [broker.state() for broker in self.brokers.values()]
        return {"balance": self.balance, "brokers": brokers, "entered": not self.unfilled}

    def load(self, state: dict[str, Any]) -> None:
        self.balance, self.unfilled = state["balance"], set() if state["entered"] else set(self.brokers)
        for broker, own in zip(self.brokers.values(), state["brokers"], strict=True):
            broker.load(own)

    def _equity_at(self, bars: Mapping[str, Closed], bids: Mapping[str, float]) -> float:
        """With the positions of these bars at these bids, and the others as they last closed."""
        rest, moving = 0.0, 0.0
        for symbol, profit in self.open_profits.items():
            rest += 0.0 if symbol in bars else profit
        for symbol, bid in bids.items():
            moving += self.brokers[symbol].open_profit(bars[symbol].bar, bars[symbol].rate, bid)
        return rest + self.balance + moving

    def _ruinous_bids(self, bars: Mapping[str, Closed], worst: Mapping[str, float]) -> dict[str, float]:
        """Where the positions are closed out, when their `worst` bids take the equity to zero.

        The path within a bar is unknown, so all go together from their opens to their worst.
        """
        opens = {symbol: bars[symbol].bar.open for symbol in worst}
        opening = self._equity_at(bars, opens)
        way = min(opening / (opening - self.lowest) + 1e-9, 1) if opening > 0 else 0  # a hair past zero
        return {symbol: opens[symbol] + way * (worst[symbol] - opens[symbol]) for symbol in worst}

    def _book(self, trades: list[Trade]) -> list[Trade]:
        for trade in trades:
            self.balance += trade.profit
        return trades

    def _fills(self, symbol: str, order: Order | None, time: int) -> list[Fill]:
        """Those of the bar that opened at `time`, in their order."""
        trades, held = self.trades[symbol], self.brokers[symbol].entries
        if order:
            self.unfilled.add(symbol)
        if not (trades or (held and held[-1].time == time)):
            return []
        entries = [(trade.lots, trade.entry_price) for trade in trades if trade.entry_time == time]
        entries += [(entry.lots, entry.price) for entry in held if entry.time == time]
        if not (order and entries):
            return list(map(_exit, trades))
        self.unfilled.remove(symbol)
        opened = [Fill(time, 0, DEALS[DIRECTIONS[order.side]], lots, None, price, "open") for lots, price in entries]
        replaced = sum(trade.entry_time < time for trade in trades) if order.action == "open" else 0
        return [*map(_exit, trades[:replaced]), *opened, *map(_exit, trades[replaced:])]


def _exit(trade: Trade) -> Fill:
    """It bears the costs of the entry too."""
    charges = trade.commission + trade.fee
    deal = DEALS[-DIRECTIONS[trade.side]], trade.lots, None, trade.exit_price, trade.exit_reason
    return Fill(trade.exit_time, 0, *deal, 0.0 - charges, 0.0 - trade.swap, trade.profit + charges + trade.swap)
