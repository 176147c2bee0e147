"""An account kept by hand from a run's orders, after docs/reference.md. It shares no code with the product."""

import math
from dataclasses import dataclass, field

import pandas as pd

HOUR = pd.Timedelta(hours=1)


@dataclass
class Contract:
    bars: pd.DataFrame  # hourly
    worth: object  # from a time to the dollars in one unit of the prices' currency
    units: float
    spread: float
    commission: float = 0.0
    fee: float = 0.0
    slippage: float = 0.0
    swap: object = None  # from the sign and the entry price to the credit for one unit and night, in price units
    triple: str | None = None
    at_rollover: float = 1.0
    step: float = 0.01
    tickets: list = field(default_factory=list)  # [lots, time, price]
    sign: int = 0
    stop: float = float("nan")
    target: float = float("nan")

    def spread_on(self, time):
        return self.spread * (self.at_rollover if time.hour == 0 else 1)

    def fill(self, sign, bid, time):
        return bid + self.spread_on(time) + self.slippage if sign > 0 else bid - self.slippage

    def net(self, ticket, bid, time, now):
        lots, opened, entry = ticket
        price = self.fill(-self.sign, bid, time)
        days = pd.date_range(opened.normalize(), time.normalize())[:-1].day_name()
        nights = sum(3 if day == self.triple else 0 if self.triple and day[0] == "S" else 1 for day in days)
        move = self.sign * (price - entry) - self.fee * (price + entry) + nights * self.swap(self.sign, entry)
        return lots * (self.units * move * self.worth(now) - 2 * self.commission)

    def close(self, lots, bid, time):
        profits = []
        while lots > 1e-9 and self.tickets:
            part = min(lots, self.tickets[0][0])
            profits.append(self.net([part, *self.tickets[0][1:]], bid, time, time + HOUR))
            self.tickets[0][0] -= part
            self.tickets, lots = [ticket for ticket in self.tickets if ticket[0] > 1e-9], lots - part
        return profits

    def exit_bid(self, time, low, high):
        ask = self.spread_on(time) * (self.sign < 0)
        worst, best = (low, high) if self.sign > 0 else (high, low)
        for level, reach in (
            (self.stop, self.sign * (self.stop - worst - ask)),
            (self.target, self.sign * (best + ask - self.target)),
        ):
            if reach >= -1e-10:
                return min(max(level - ask, low), high)
        return None

    def affordable(self, lots, order, bid, time):
        """Fewer lots if the open lies further from the stop than the order allows."""
        distance = abs(bid + self.spread_on(time) * (self.sign > 0) - order.stop_loss)
        if distance > order.max_distance:
            return math.floor(lots * order.max_distance / distance / self.step + 1e-9) * self.step
        return lots

    def run(self, time, order):
        """The profits of what closes in the bar of `time`, at whose open `order` (or None) is due."""
        bar, profits, everything = self.bars.loc[time], [], float("inf")
        if order is not None and order.action == "hold":
            self.stop, self.target = order.stop_loss, order.take_profit
        if self.tickets and (self.exit_bid(time, bar.open, bar.open) or (order is not None and order.action != "hold")):
            profits += self.close(everything, bar.open, time)
        if order is not None and order.action == "open":
            self.sign, self.stop, self.target = 1 if order.side == "long" else -1, order.stop_loss, order.take_profit
            if not self.exit_bid(time, bar.open, bar.open) and (
                lots := self.affordable(order.lots, order, bar.open, time)
            ):
                self.tickets = [[lots, time, self.fill(self.sign, bar.open, time)]]
        elif order is not None and self.tickets:
            change = order.lots - sum(ticket[0] for ticket in self.tickets)
            profits += self.close(-change, bar.open, time)
            change = self.affordable(change, order, bar.open, time)
            self.tickets += [[change, time, self.fill(self.sign, bar.open, time)]] * (change > 1e-9)
        if self.tickets and (bid := self.exit_bid(time, bar.low, bar.high)):
            profits += self.close(everything, bid, time)
        return profits


def keep(contracts, orders, start, cash):
    """The equity by time, and each symbol's closed profits."""
    due = {(order.symbol, order.time): order for order in orders.itertuples()}
    last, profits, equity = {}, {symbol: [] for symbol in contracts}, {}
    for time in sorted({time for own in contracts.values() for time in own.bars.index if time >= start}):
        for symbol, own in contracts.items():
            if time in own.bars.index:
                profits[symbol] += own.run(time, due.get((symbol, last.get(symbol))))
                last[symbol] = time
                if time == own.bars.index[-1]:
                    profits[symbol] += own.close(float("inf"), own.bars["close"].iloc[-1], time)
        held = [
            own.net(ticket, own.bars["close"][last[symbol]], last[symbol], time + HOUR)
            for symbol, own in contracts.items()
            for ticket in own.tickets
        ]
        equity[time] = cash + sum(map(sum, profits.values())) + sum(held)
    return pd.Series(equity), profits
