"""The traders of one account, under its limits. It reads an account's state, and so serves any account."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from aceformer.config.trading import Policy
from aceformer.errors import AceformerError
from aceformer.market.instrument import named
from aceformer.market.timeframe import DAY
from aceformer.trading.sizing import Overlap, orderable
from aceformer.trading.trader import Trader
from aceformer.trading.types import AccountState, Closed, Order

CRUMB = 0.25  # of an order: with less room than that under a cap, nothing opens

Use = Callable[[str, Trader], float]  # what a symbol's wanted position takes of a limit, in money


@dataclass
class Limits:
    """Whether losses have stopped trading, for the day or for good."""

    halted: str = ""  # "ruin" or "min_equity"
    day: int | None = None
    opening: float = 0.0  # the equity at which the day began
    last: float = 0.0
    paused: bool = False
    cash: float | None = None  # the part of a real account that the run works with, if it is given only a part
    aside: float = 0.0  # the rest of the equity, when that was given

    def update(self, day: int, equity: float, policy: Policy, cash: float = math.inf) -> None:
        """Under a cap of `cash`, the limits allow the loss that they would on an account of that size."""
        if cash != (self.cash or math.inf):
            self.cash, self.aside = cash if cash < math.inf else None, max(equity - cash, 0.0)
        if self.day is None or day > self.day:
            self.opening = equity if self.day is None else self.last
            self.day, self.paused = day, False
        self.last = equity
        if not self.halted and equity <= (policy.min_equity + self.aside if policy.min_equity else 0):
            self.halted = "ruin" if equity <= 0 else "min_equity"
        if policy.daily_loss is not None:
            spare = max(self.opening - cash, 0.0)
            self.paused |= equity - spare <= (1 - policy.daily_loss) * (self.opening - spare)

    def veto(self, day: int) -> str:
        """Why no position may be held on that day, if none may."""
        paused = self.paused and self.day is not None and day <= self.day
        return self.halted or ("daily_loss" if paused else "")


class Portfolio:
    """Asks each symbol's trader for its order, and keeps them together within the account's limits."""

    def __init__(self, traders: Mapping[str, Trader], policy: Policy) -> None:
        if policy.daily_loss and all(trader.schedule.length >= DAY for trader in traders.values()):
            raise AceformerError("--daily-loss needs bars shorter than a day, as it is checked at closes. Drop it.")
        self.traders, self.policy = dict(traders), policy
        self.limits, self.overlap = Limits(), Overlap()

    def decide(self, bars: Mapping[str, Closed], states: Mapping[str, AccountState], doubt: bool = False) -> None:
        """Set the orders of the symbols whose bars closed at one moment. In `doubt`, nothing opens or grows."""
        day = max(closed.bar.time + closed.shift for closed in bars.values()) // DAY
        traders, outlooks = {}, {}
        for symbol, closed in bars.items():
            traders[symbol] = trader = self.traders[symbol]
            if trader.order.lots and trader.volatility.variance:
                move = math.log(closed.bar.close / trader.close) / math.sqrt(trader.volatility.variance)
                self.overlap.add(day, trader.share, move)
            account = states[symbol]  # the equity is the same in all
            outlooks[symbol] = trader.observe(closed.bar, closed.prices, account.rate)
        cash = (account.costs and account.costs.cash) or math.inf  # on a real account, the most to size on
        equity, capital = account.equity, min(account.equity, cash)
        self.limits.update(day, equity, self.policy, cash)
        if target := self.policy.target_volatility or 0.0:
            target *= self.overlap.share(sum(trader.close > 0 for trader in self.traders.values()))

        for symbol, trader in traders.items():
            outlook, position = outlooks[symbol], states[symbol].position
            stopped = trader.was_stopped(states[symbol])
            order = trader.decide(outlook, position, stopped, capital, target)
            veto = self.limits.veto((outlook.opens + bars[symbol].shift) // DAY)
            trader.order = Order("close" if position else "wait", reason=veto) if veto else order
        if not any(trader.adds_lots for trader in traders.values()):
            return

        def margin(symbol: str, trader: Trader) -> float:
            waiting = 0.0 if symbol in traders else trader.held  # a shut market has yet to close its lots
            return max(trader.order.lots, waiting) * trader.margin

        taken = sum(value / (self.policy.leverage or named(other).leverage) for other, value in account.others.items())
        self._cap(traders, "leverage", equity - taken, margin)
        self._cap(traders, "max_risk", self.policy.risk_cap * capital, _risk)
        for symbol, trader in traders.items():
            if states[symbol].crowded or doubt:
                trader.refuse("other_position" if states[symbol].crowded else "doubt")

    def risk(self) -> float:
        """What the wanted positions lose from their entries if every stop is hit."""
        return sum(_risk(symbol, trader) for symbol, trader in self.traders.items())

    def state(self) -> dict[str, Any]:
        traders = {symbol: trader.state() for symbol, trader in self.traders.items()}
        return {"limits": asdict(self.limits), "overlap": asdict(self.overlap), "traders": traders}

    def load(self, state: dict[str, Any]) -> None:
        self.limits, self.overlap = Limits(**state["limits"]), Overlap(**state["overlap"])
        for trader, own in zip(self.traders.values(), state["traders"].values(), strict=True):
            trader.load(own)

    def _cap(self, deciding: Mapping[str, Trader], limit: str, cap: float, use: Use) -> None:
        """Keep what the positions `use` together within `cap`, which is that of the option `limit`.

        If there is too little room, no position grows, and the new ones share what there is.
        """

        def used() -> float:
            return sum(use(symbol, trader) for symbol, trader in self.traders.items())

        cap, opening = cap * (1 + 1e-6), {}
        if used() <= cap:
            return
        for symbol, trader in deciding.items():
            if trader.order.action == "open":
                opening[symbol] = use(symbol, trader)
            else:
                trader.refuse(limit)
        wanted = sum(opening.values())
        room = cap - (used() - wanted)
        crowded = room <= 0 or room < CRUMB * min(max(opening.values(), default=0), cap)
        for trader in (deciding[symbol] for symbol in opening if room < wanted):
            order = trader.order
            if not crowded and (
                lots := orderable(order.lots * room / wanted, trader.instrument, trader.close, order.stop_loss)
            ):
                trader.order, trader.cut_by = order._replace(lots=lots), limit
            else:
                trader.refuse(limit)


def _risk(symbol: str, trader: Trader) -> float:
    return trader.stake.risk(trader.order) if trader.order.lots else 0.0
