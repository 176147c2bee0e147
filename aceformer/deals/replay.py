"""A trader's positions traded again with our stops, and sized on an account of our own."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from aceformer.config.trading import Policy
from aceformer.deals.money import moments, sums_until
from aceformer.market.bars import Bar
from aceformer.market.instrument import on_grid
from aceformer.trading.broker import Broker
from aceformer.trading.market import Listing
from aceformer.trading.sizing import lot_limits, whole_steps
from aceformer.trading.stops import Levels
from aceformer.trading.strategy import Outlook
from aceformer.trading.trader import Trader
from aceformer.trading.types import SIDES, Order, Trade


class Deal(NamedTuple):
    """A trader's entry or exit."""

    time: int
    price: float
    number: int  # among the listing's bars, of the last that had closed


class Replay:
    """One of a trader's positions through our broker: at their own fills, unless our stop or target comes first.

    To enter at the bar's open would be to enter before the trader had seen a reason to.
    """

    def __init__(self, listing: Listing, trader: Trader, opens: bool, side: int, entry: Deal, exit: Deal) -> None:
        """`opens` is whether the bars have them."""
        self._listing, self._trader, self._opens = listing, trader, opens
        self.side, self.entry, self.exit = side, entry, exit
        self.outlook = self._outlook(entry.number)
        self.bid = self._bid(entry, side)
        self.levels = self._entry_levels()

    def trade(self, levels: Levels | None) -> Trade:
        """Of one lot. Its `exit_time` is the trader's, or the end of the bar in which one of the `levels` was met."""
        broker, length = Broker(self._trader.cost_model), self._trader.schedule.length
        order = Order("open", SIDES[self.side], 1.0, *(levels or ())[:2])
        for number, bar in self._parts(watched=levels is not None):
            if closed := broker.execute(order, bar, self._rate(number)):
                return closed[0]._replace(exit_time=min(bar.time + length, self.exit.time))
            order = order._replace(action="hold", stop_loss=self._trailed(order.stop_loss, number))
        return broker.settle(bar, bar.close, "yours", self._rate(number))[0]._replace(exit_time=self.exit.time)

    def _entry_levels(self) -> Levels | None:
        """As far from the entry as the forecast put them from the close, and never within the entry's own spread.

        Their `distance` is from the entry to the stop itself, which lies on the prices' grid.
        """
        outlook, side = self.outlook, self.side
        if not outlook.usable or (levels := self._trader.stops.levels(side, outlook)) is None:
            return None
        bar = self._listing.bars[self.entry.number + 1]
        spread = self._trader.cost_model.spread(bar.spread, bar.time)
        shift = self.bid - outlook.bar.close + (spread - outlook.spread) * (side < 0)
        stop, target = (price and on_grid(price + shift, outlook.tick, -side) for price in levels[:2])
        assert stop, "a review's policy always sets one"
        return Levels(stop, target, side * (self.bid + spread * (side < 0) - stop))

    def _parts(self, watched: bool) -> Iterator[tuple[int, Bar]]:
        """The part of each bar in which the position was open. The bars between matter only if levels are `watched`.

        A bar does not say when it made its high and low, so they count if the position was open for half of it.
        """
        first, last, length = self.entry.number + 1, self.exit.number + 1, self._trader.schedule.length
        for number in range(first, last + 1) if watched else sorted({first, last}):
            bar = self._listing.bars[number]
            if number in (first, last):
                held = min(self.exit.time, bar.time + length) - max(self.entry.time, bar.time)
                close = self._bid(self.exit, -self.side) if number == last else bar.close
                start = self.bid if number == first else bar.open if self._opens and held >= 0 else close
                seen = [start, close, *([bar.high, bar.low] if self._opens and 2 * held >= length else [])]
                bar = bar._replace(open=start, high=max(seen), low=min(seen), close=close)
            yield number, bar

    def _trailed(self, stop: float | None, number: int) -> float | None:
        if stop and self._trader.policy.trail and (outlook := self._outlook(number)).usable:
            fresh = self._trader.stops.levels(self.side, outlook)
            return (max if self.side > 0 else min)(stop, (fresh and fresh.stop_loss) or stop)
        return stop

    def _bid(self, fill: Deal, direction: int) -> float:
        """What the chart showed if our broker filled a buy (1) or a sale (-1) at that price."""
        bar, cost_model = self._listing.bars[fill.number + 1], self._trader.cost_model
        spread = cost_model.spread(bar.spread, bar.time) if direction > 0 else 0.0
        return fill.price - spread - direction * cost_model.costs.slippage

    def _outlook(self, number: int) -> Outlook:
        listing = self._listing
        return self._trader.observe(listing.bars[number], listing.prices[number].tolist(), self._rate(number))

    def _rate(self, number: int) -> float:
        return self._listing.rate(self._listing.ticks[number])


class Candidate(NamedTuple):
    """An entry with our stop. The money is for one lot."""

    entry_time: int
    exit_time: int
    net: float
    loss: float  # at the stop; NaN if the forecast leaves no room for one
    margin: float
    lot_step: float
    policy: Policy
    transfer: float = 0.0  # paid into the trader's account since the entry before
    kept: float = 1.0  # the share of it that withdrawals since then have left
    min_lots: float = 0.0


def open_together(positions: pd.DataFrame, column: str) -> np.ndarray:
    """The column's sum over the positions that were open just after each entry."""
    (entries, exits), amounts = moments(positions), positions[column].fillna(0).to_numpy()
    return sums_until(entries, entries, amounts) - sums_until(entries, exits, amounts)


def sized(candidates: Sequence[Candidate], cash: float) -> Iterator[tuple[float, str, float]]:
    """In the order of their entries: the lots, what decided them, and the share of the balance that they risk."""
    balance, at_risk, tied = cash, 0.0, 0.0
    held: list[tuple[int, float, float, float]] = []  # a heap of exit times, with the net, the risk and the margin
    for entry_time, exit_time, net, loss, margin, lot_step, policy, transfer, kept, min_lots in candidates:
        while held and held[0][0] <= entry_time:
            _, made, risked, freed = heapq.heappop(held)
            balance, at_risk, tied = balance + made, at_risk - risked, tied - freed
        balance = balance * kept + transfer
        if np.isnan(loss):
            yield 0.0, "no_room", 0.0
            continue
        limits = lot_limits(policy, balance, loss, margin, at_risk, tied)
        reason = min(limits, key=limits.__getitem__)
        lots = whole_steps(max(limits[reason], 0.0), lot_step)
        lots = lots if lots >= min_lots else 0.0
        heapq.heappush(held, (max(exit_time, entry_time + 1), lots * net, lots * loss, lots * margin))
        at_risk, tied = at_risk + lots * loss, tied + lots * margin
        if not lots and 0 < limits["risk"] < min_lots + lot_step:
            reason = "lot_step"
        yield lots, reason, lots and lots * loss / balance
