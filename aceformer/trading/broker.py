"""Fills, stops and costs, for one instrument's simulated position."""

from typing import Any, NamedTuple

from aceformer.market.bars import Bar
from aceformer.trading.costs import CostModel
from aceformer.trading.sizing import lots_at
from aceformer.trading.types import DIRECTIONS, Order, Position, Trade

HAIR = 1e-12  # of a price: a bid plus a spread may miss the very ask that it makes


class Entry(NamedTuple):
    """A position is one of these, or several if it has grown."""

    lots: float
    time: int
    price: float  # the fill
    spread: float  # in price units
    position: int  # the time of the first


class Broker:
    """Holds one symbol's simulated position. A `rate` is the account's money for one unit of the prices'."""

    def __init__(self, cost_model: CostModel) -> None:
        self.cost_model = cost_model
        self.position: Position | None = None
        self.entries: list[Entry] = []  # oldest first

    def unchanged(self) -> Order:
        """The order that leaves the position as it is."""
        return Order("hold", *self.position) if self.position else Order()

    def execute(self, order: Order, bar: Bar, rate: float = 1.0) -> list[Trade]:
        """Run through one bar: fill `order` at its open, then watch the levels. Returns the trades that closed."""
        return self.fill(order, bar, rate) + self.watch(bar, rate)

    def fill(self, order: Order, bar: Bar, rate: float = 1.0) -> list[Trade]:
        """What happens at the bar's open."""
        if self.position and order.action == "hold":
            self.position = Position(self.position.side, self.position.lots, order.stop_loss, order.take_profit)
        closed = self._exit_at_level(bar, bar.open, bar.open, rate)  # a gap reaches the levels before any order
        if self.position and order.action in ("open", "close"):
            closed += self.settle(bar, bar.open, order.reason, rate)
        if order.action == "open":
            self.position = Position(order.side, 0.0, order.stop_loss, order.take_profit)
            if self._level_reached(bar, bar.open, bar.open):
                self.position = None  # brokers refuse an order whose stop or target the market has already passed
        if self.position and order.lots > self.position.lots:
            self._grow(self.position, order, bar)
        elif self.position and order.action == "hold" and order.lots < self.position.lots:
            closed += self._shrink(self.position, order.lots, bar, rate)
        return closed

    def watch(self, bar: Bar, rate: float = 1.0) -> list[Trade]:
        """What happens in the rest of the bar."""
        return self._exit_at_level(bar, bar.low, bar.high, rate)

    def worst_bid(self, bar: Bar) -> float:
        """How far the bar goes against the position, up to its stop."""
        assert self.position
        reached = self._level_reached(bar, bar.low, bar.high)
        if reached and reached[1] == "stop_loss":
            return reached[0]
        return bar.low if self.position.side == "long" else bar.high

    def open_profit(self, bar: Bar, rate: float = 1.0, bid: float | None = None) -> float:
        """What closing the position at `bid`, or else at this close, would net, all costs paid."""
        profit = 0.0
        for entry in self.entries:
            profit += self._closing(entry, bar, bar.close if bid is None else bid, rate)[-1]
        return profit

    def settle(self, bar: Bar, bid: float, reason: str, rate: float = 1.0) -> list[Trade]:
        """Close the position when the chart shows `bid`."""
        trades = [self._trade(entry, bar, bid, reason, rate) for entry in self.entries]
        self.position, self.entries = None, []
        return trades

    def state(self) -> dict[str, Any]:
        return {"holding": self.position and list(self.position), "entries": list(map(list, self.entries))}

    def load(self, state: dict[str, Any]) -> None:
        self.position = state["holding"] and Position(*state["holding"])
        self.entries = [Entry(*entry) for entry in state["entries"]]

    def _grow(self, position: Position, order: Order, bar: Bar) -> None:
        direction, spread = DIRECTIONS[position.side], self.cost_model.spread(bar.spread, bar.time)
        wanted = round(order.lots - position.lots, 10) if self.entries else order.lots
        quoted = bar.open + spread if direction > 0 else bar.open
        instrument = self.cost_model.instrument
        added = lots_at(order, wanted, quoted, instrument.lot_step)
        if added := added if added >= instrument.min_lots(quoted) else 0.0:
            first = self.entries[0].position if self.entries else bar.time
            self.entries.append(Entry(added, bar.time, self._fill(direction, bar.open, spread), spread, first))
        lots = order.lots if added == wanted else round(position.lots + added, 10)
        self.position = position._replace(lots=lots) if lots else None

    def _shrink(self, position: Position, lots: float, bar: Bar, rate: float) -> list[Trade]:
        """The oldest lots go first."""
        trades, excess = [], round(position.lots - lots, 10)
        while excess > 0 and self.entries:
            oldest = self.entries.pop(0)
            trades.append(self._trade(oldest._replace(lots=min(oldest.lots, excess)), bar, bar.open, "resize", rate))
            if (excess := round(excess - oldest.lots, 10)) < 0:
                self.entries.insert(0, oldest._replace(lots=-excess))
        self.position = position._replace(lots=lots)
        return trades

    def _trade(self, entry: Entry, bar: Bar, bid: float, reason: str, rate: float) -> Trade:
        assert self.position
        side, (price, spread, units, *money) = self.position.side, self._closing(entry, bar, bid, rate)
        spread = entry.spread if side == "long" else spread  # it is paid on the buy
        in_prices = units * spread, 2 * self.cost_model.costs.slippage * units
        fills = entry.time, bar.time, side, entry.lots, entry.price, price
        return Trade._make([*fills, reason, *in_prices, *money, units * entry.price, entry.position])

    def _closing(self, entry: Entry, bar: Bar, bid: float, rate: float) -> tuple[float, ...]:
        """An entry's exit price, the spread, its money for each price unit, its commission, fee, swap and net."""
        assert self.position
        cost_model, costs = self.cost_model, self.cost_model.costs
        direction, spread = DIRECTIONS[self.position.side], cost_model.spread(bar.spread, bar.time)
        units = entry.lots * cost_model.instrument.lot_size * rate
        price = self._fill(-direction, bid, spread)
        commission = 2 * costs.commission * entry.lots
        fee = costs.fee * units * (entry.price + price)
        swap = cost_model.swap(direction, entry.price, rate)
        swap = swap and swap * entry.lots * cost_model.nights(entry.time, bar.time)
        profit = direction * (price - entry.price) * units - commission - fee - swap
        return price, spread, units, commission, fee, swap, profit

    def _fill(self, direction: int, bid: float, spread: float) -> float:
        """The price of a buy (1) or a sale (-1) when the chart shows `bid`."""
        slippage = self.cost_model.costs.slippage
        return bid + spread + slippage if direction > 0 else bid - slippage

    def _level_reached(self, bar: Bar, low: float, high: float) -> tuple[float, str] | None:
        """The bid at which a level is met while the bid spans `low` to `high`, and which level. The stop wins."""
        if self.position is None:
            return None
        side, _, stop, target = self.position
        if side == "long":
            if stop is not None and low <= stop:
                return min(stop, high), "stop_loss"
            if target is not None and high >= target:
                return max(target, low), "take_profit"
            return None
        # A short is bought back, so the ask must reach its levels.
        spread = self.cost_model.spread(bar.spread, bar.time)
        if stop is not None and high + spread >= stop * (1 - HAIR):
            return max(stop - spread, low), "stop_loss"
        if target is not None and low + spread <= target * (1 + HAIR):
            return min(target - spread, high), "take_profit"
        return None

    def _exit_at_level(self, bar: Bar, low: float, high: float, rate: float) -> list[Trade]:
        reached = self._level_reached(bar, low, high)
        return self.settle(bar, *reached, rate) if reached else []
