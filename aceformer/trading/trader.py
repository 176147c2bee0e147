"""One instrument's orders: the strategy picks the side, and the forecast range gives the stops and the size."""

import math
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from aceformer.config.trading import Costs
from aceformer.market.bars import Bar, Bars
from aceformer.market.instrument import Instrument
from aceformer.market.timeframe import DAY, bars_per_year
from aceformer.trading.costs import CostModel
from aceformer.trading.schedule import Timetable
from aceformer.trading.sizing import (
    DRIFT,
    VOLATILITY_DRIFT,
    OwnVolatility,
    Size,
    Stake,
    lot_limits,
    orderable,
    whole_steps,
)
from aceformer.trading.stops import Stops, fault_of
from aceformer.trading.strategy import Intent, Outlook, OwnSignal, Planned, Planner, Rule, Strategy
from aceformer.trading.terms import Terms
from aceformer.trading.types import DIRECTIONS, SIDES, AccountState, Closed, Order, Position


class Trader:
    """Turns each close of one symbol into an order. It keeps no history, so its memory is flat."""

    def __init__(self, symbol: str, earlier: Bars, terms: Terms, horizon: int, planner: Planner | None = None) -> None:
        """`earlier` are the bars before trading starts. A `planner` gives a learned policy's plans."""
        self.symbol, self.earlier, self.terms, self.policy, self.horizon = symbol, earlier, terms, terms.policy, horizon
        self.cost_model = CostModel(symbol, earlier, terms)
        self.schedule = Timetable(symbol, self.policy, earlier)
        self.stops = Stops(self.policy, earlier, horizon)
        self.strategy: Strategy = Rule(self.policy.threshold, horizon)
        if self.policy.signal is not None:
            self.strategy = OwnSignal(horizon)
        elif planner:
            self.strategy = Planned(self.policy.threshold, horizon, planner=planner)
        self.volatility = OwnVolatility(max(2 * DAY / earlier.timeframe.value, 1))
        self._nights = horizon * (earlier.timeframe.value / DAY)
        self._bars_a_year = bars_per_year(earlier.table.index, len(earlier) - 1, len(earlier) - 1)
        self.order = Order()  # the last, which waits for the next open
        self.stake = Stake()
        self.share = 0.0  # of a full position, that the strategy wanted last
        self.close = 0.0  # the last
        self.held = 0.0  # the lots at that close
        self.margin = 0.0  # that a lot takes at that close, in the account's money
        self._outlook: Outlook | None = None  # at that close
        self.cut_by = ""  # "leverage" or "max_risk", if that made the last order's entry smaller

    @property
    def instrument(self) -> Instrument:
        return self.cost_model.instrument

    @property
    def adds_lots(self) -> bool:
        """Whether the last order opens or grows a position."""
        return self.order.action == "open" or self.order.lots > self.held

    def adopt(self, costs: Costs | None, tick: float | None) -> None:
        """Go on with the costs and the price step that a broker states, where it does."""
        stated = costs or self.cost_model.costs, tick or self.instrument.tick
        if stated != (self.cost_model.costs, self.instrument.tick):
            self.cost_model = CostModel(
                self.symbol, self._recent, replace(self.terms, costs=stated[0], symbols={}), stated[1]
            )

    def observe(self, bar: Bar, prices: list[float], rate: float) -> Outlook:
        """Take a closed bar and the last step of `Forecasts.prices` at its close."""
        cost_model, close = self.cost_model, bar.close
        opens = self.schedule.next_open(bar.time)
        spread = cost_model.spread(bar.spread, opens)
        long = cost_model.round_trip(1, close, spread, self._nights, rate)
        short = cost_model.round_trip(-1, close, spread, self._nights, rate)
        usable = math.isfinite(sum(prices)) and min(prices) > 0
        tick = cost_model.tick_at(max(close, *prices) + spread)
        outlook = Outlook(bar, opens, spread, (long, short), rate, prices[0], prices[1:], usable, tick)
        if self.stops.atr:
            self.stops.atr.observe(bar)
        if outlook.usable:
            self.volatility.observe(outlook.quantiles, self.horizon)
        self.close, self.margin, self._outlook = close, self._margin(outlook), outlook
        return outlook

    def skip(self, closed: Closed) -> None:
        """Take a bar that is too old to trade on. It counts as a bar held, or of rest."""
        self.observe(closed.bar, closed.prices, closed.rate)
        self.strategy.countdown -= (self.strategy.countdown > 0) - (self.strategy.countdown < 0)

    def was_stopped(self, account: AccountState) -> bool:
        """Whether a stop or a target has ended the last order's position. An entry that was never filled had none."""
        return bool(self.order.lots) and not account.position and (account.entered or self.order.action != "open")

    def entry_stop(self, direction: int) -> float | None:
        """Where a position opened after the bar that was observed last would have its stop."""
        levels = self.stops.levels(direction, self._outlook) if self._outlook and self._outlook.usable else None
        return levels.stop_loss if levels else None

    def decide(self, outlook: Outlook, position: Position | None, stopped: bool, equity: float, target: float) -> Order:
        """The order for the next open. `target` is the yearly volatility of a full position; zero sizes by risk."""
        held = DIRECTIONS[position.side] if position else 0
        intent = self.strategy.intent(outlook, held, DIRECTIONS[self.order.side] * stopped, abs(self.share))
        self.stake.follow(self.order, position)
        self.share, self.held, self.cut_by = intent.share, position.lots if position else 0.0, ""
        if position and intent.share * held > 0 and not intent.reason:
            return self._hold(position, intent, outlook, equity, target)
        entry = self._entry(intent, outlook, equity, target) if intent.share else Order(reason=intent.reason)
        if position is None:
            return entry
        return entry._replace(reason=intent.reason) if entry.action == "open" else Order("close", reason=intent.reason)

    def refuse(self, reason: str) -> None:
        """Take out of the last order any lots that it opens or adds. What it closes is still closed."""
        order = self.order
        if order.action == "open":
            self.order = Order("close", reason=order.reason) if self.held else Order(reason=reason)
        elif order.lots > self.held:
            self.order = order._replace(lots=self.held, max_distance=None)

    def size(self, direction: int, distance: float, outlook: Outlook, equity: float, target: float = 0.0) -> Size:
        """Of a full position whose stop lies `distance` from the close: by the risk, or for a `target` volatility."""
        money = self.instrument.lot_size * outlook.rate  # of a lot, for each price unit
        loss = (distance + outlook.cost(direction)) * money
        limits = lot_limits(self.policy, equity, loss, self._margin(outlook))
        lots = limits["risk"]
        if target:
            weight = target / max(math.sqrt(self.volatility.variance * self._bars_a_year), 1e-12)
            lots = weight * equity / (outlook.bar.close * money)
        return Size(min(lots, limits["leverage"]), loss, lots > limits["leverage"])

    def state(self) -> dict[str, Any]:
        """All that changes from bar to bar, as values that pass through JSON exactly."""
        return {
            "order": self.order._asdict(),
            "stake": asdict(self.stake),
            "share": self.share,
            "close": self.close,
            "countdown": self.strategy.countdown,
            "volatility": asdict(self.volatility),
            "atr": self.stops.atr and self.stops.atr.average,
        }

    def load(self, state: dict[str, Any]) -> None:
        self.order, self.strategy.countdown = Order(**state["order"]), state["countdown"]
        self.stake, self.share, self.close = Stake(**state["stake"]), state["share"], state["close"]
        self.volatility = replace(self.volatility, **state["volatility"])
        if atr := self.stops.atr:
            atr.average, atr.close = state["atr"] or atr.average, self.close or atr.close

    @cached_property
    def _recent(self) -> Bars:
        return self.earlier.part(max(len(self.earlier) - 1000, 0))

    def _margin(self, outlook: Outlook) -> float:
        instrument = self.instrument
        return (outlook.bar.close + outlook.spread) * instrument.lot_size * outlook.rate / instrument.leverage

    def _entry(self, intent: Intent, outlook: Outlook, equity: float, target: float) -> Order:
        """An order to open a position, or to wait, with the reason."""
        direction = 1 if intent.share > 0 else -1
        if not outlook.usable:
            return Order(reason="no_forecast")
        if direction < 0 and self.policy.long_only:
            return Order(reason="long_only")
        if objection := self.schedule.objection(outlook.opens):
            return Order(reason=objection)
        if fault := fault_of(outlook.bar, direction, outlook.spread):
            return Order(reason=fault)
        if (levels := self.stops.for_entry(direction, outlook, intent.exits)) is None:
            return Order(reason="no_room")
        size = self.size(direction, levels.distance, outlook, equity, target)
        if not (lots := orderable(abs(intent.share) * size.lots, self.instrument, self.close, levels.stop_loss)):
            return Order(reason="below_lot_step")
        self.stake.full, self.stake.loss, self.cut_by = size.lots, size.loss, "leverage" if size.capped else ""
        order = Order("open", SIDES[direction], lots, levels.stop_loss, levels.take_profit)
        return order if target else self._within(order, lots, abs(intent.share) * self.policy.risk * equity, outlook)

    def _hold(self, position: Position, intent: Intent, outlook: Outlook, equity: float, target: float) -> Order:
        """The stop only ever tightens, and the target only ever moves out."""
        side, lots, stop, aim = position
        direction, share, stake = DIRECTIONS[side], abs(intent.share), self.stake
        stake.full = stake.full or lots / share  # a position that was there before this run
        resizes = target or self._resized(lots, share * stake.full, DRIFT) != lots
        if not (resizes or self.policy.trail or intent.renewed) or not outlook.usable:
            return Order("hold", *position)
        if (fresh := self.stops.for_position(direction, outlook, stop)) is None:
            return Order("hold", *position)
        ahead = max if direction > 0 else min
        if fresh.stop_loss and (self.policy.trail or not stop):
            stop = ahead(stop or fresh.stop_loss, fresh.stop_loss)
        if intent.renewed and aim and fresh.take_profit:
            aim = ahead(aim, fresh.take_profit)
        if resizes:
            distance = max(fresh.distance, abs(outlook.bar.close - stop) if stop else 0.0)
            lots = self._lots(lots, share, self.size(direction, distance, outlook, equity, target), equity, target)
            lots = min(lots, position.lots) if self.schedule.objection(outlook.opens) else lots
        order = Order("hold", side, lots, stop, aim) if lots else Order("close", reason="below_lot_step")
        if target or lots <= position.lots:
            return order
        return self._within(order, lots - position.lots, self._unspent(position.lots, share, equity), outlook)

    def _within(self, order: Order, lots: float, budget: float, outlook: Outlook) -> Order:
        """The order, with how far from its stop its new `lots` may be filled before they risk more than `budget`."""
        if order.stop_loss is None:
            return order
        charges = outlook.cost(DIRECTIONS[order.side]) - outlook.spread  # the spread is in the fill
        return order._replace(max_distance=budget / (lots * self.instrument.lot_size * outlook.rate) - charges)

    def _unspent(self, held: float, share: float, equity: float) -> float:
        """The money that may still be risked beside the lots that are held."""
        return share * self.policy.risk * equity - self.stake.risk(Order("hold", lots=held))

    def _lots(self, held: float, share: float, now: Size, equity: float, target: float) -> float:
        """By the volatility of now; or else the share of the position's first size, as far as the risk allows."""
        self.stake.loss = now.loss
        if target:
            return self._resized(held, share * now.lots, VOLATILITY_DRIFT)
        room = self._unspent(held, share, equity) / now.loss
        most = min(held + room, share * now.lots if now.capped else math.inf)
        return self._resized(held, min(share * self.stake.full, max(held, most)), DRIFT)

    def _resized(self, held: float, wanted: float, drift: float) -> float:
        """A change is an order of its own, and must be large enough for one. A rest that is too small is closed too."""
        instrument = self.instrument
        lots = whole_steps(wanted, instrument.lot_step)
        if held / drift < wanted < held * drift or (lots and abs(lots - held) < instrument.min_lots(self.close)):
            return held
        return lots if lots > held else orderable(lots, instrument, self.close, self.order.stop_loss)
