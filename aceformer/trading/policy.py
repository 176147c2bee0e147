"""From a forecast to an order."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from aceformer.arguments import check_fields
from aceformer.trading.costs import Costs, check_option
from aceformer.trading.orders import Order


class Outlook(NamedTuple):
    """What is known at a close: the bid and the spread, and the forecast for the end of the horizon."""

    close: float
    spread: float
    expected: float
    low: float  # the 5% quantile
    median: float
    high: float  # the 95% quantile
    nights: float  # the horizon's length in days


@dataclass(frozen=True, kw_only=True)
class Policy:
    """When to enter, where to put the stops, and how much to trade."""

    threshold: float = 1.0  # the expected move must exceed this many round-trip costs
    risk: float = 0.01  # fraction of equity lost if the stop is hit
    long_only: bool = False
    leverage: float = 1.0  # cap on the position's value, as a multiple of equity
    lot_step: float = 0.01  # lots are rounded down to a multiple of it
    min_equity: float = 0.0  # trading stops for good once equity is at or below it

    def __post_init__(self) -> None:
        check_fields(self)
        check_option("threshold", self.threshold, "zero or more round-trip costs", valid=self.threshold >= 0)
        check_option("risk", self.risk, "a fraction above 0 and up to 1, such as 0.01 for 1%", valid=0 < self.risk <= 1)
        check_option("leverage", self.leverage, "a multiple of equity above zero", valid=self.leverage > 0)
        check_option("lot_step", self.lot_step, "1e-08 lots or more, such as 0.01", valid=self.lot_step >= 1e-8)
        check_option("min_equity", self.min_equity, "zero or more, in money", valid=self.min_equity >= 0)

    def signal(self, outlook: Outlook, costs: Costs) -> int:
        """1 or -1 where the expected rise or fall clears the cost, else 0."""
        move = outlook.expected - outlook.close
        direction = 1 if move > 0 else -1
        cost = costs.round_trip(direction, outlook.close, outlook.spread, outlook.nights)
        return direction if abs(move) > self.threshold * cost else 0

    def entry(self, outlook: Outlook, costs: Costs, equity: float) -> Order:
        """The order of a flat account: to open a position, or to wait, with the reason."""
        close, spread = outlook.close, outlook.spread
        if not (all(map(math.isfinite, outlook)) and outlook.median > 0):
            return Order(reason="no_forecast")
        direction = self.signal(outlook, costs)
        if direction == 0:
            return Order(reason="no_move" if outlook.expected == close else "below_cost")
        if direction < 0 and self.long_only:
            return Order(reason="long_only")

        # The band's adverse half hangs from the close: after a strong forecast the quantile itself may lie in profit.
        adverse, target = (outlook.low, outlook.high) if direction > 0 else (outlook.high, outlook.low)
        stop = close * (adverse / outlook.median)
        if direction * (close - stop) <= 0 or direction * (target - close) <= 0:
            return Order(reason="no_room")

        loss_per_unit = abs(close - stop) + costs.round_trip(direction, close, spread, outlook.nights)
        units = min(self.risk * equity / loss_per_unit, self.leverage * equity / (close + spread))
        steps = math.floor(units / costs.lot_size / self.lot_step + 1e-9)  # 0.3 / 0.1 is a hair under 3
        if steps < 1:
            return Order(reason="below_lot_step")
        lots = round(steps * self.lot_step, 10)
        if direction > 0:
            return Order("open", "long", lots, stop, target)
        return Order("open", "short", lots, stop + spread, target + spread)
