"""One trade's entry, stop, target and size. What the user has not said is what a backtest would order."""

import math
from dataclasses import dataclass, replace

from aceformer.errors import AceformerError
from aceformer.evaluation.shortfall import tail_losses
from aceformer.market.instrument import Instrument, on_grid
from aceformer.trading.backtest import trader_of
from aceformer.trading.costs import CostModel
from aceformer.trading.market import Listing
from aceformer.trading.sizing import lot_limits, orderable, whole_steps
from aceformer.trading.stops import is_far
from aceformer.trading.strategy import Outlook
from aceformer.trading.terms import Terms
from aceformer.trading.trader import Trader
from aceformer.trading.types import SIDES
from aceformer.workflows.risk.question import Level, OwnTrade
from aceformer.workflows.risk.result import SideRisk

ROUNDING = 0.05  # the lot step has decided a size once it takes this share off
HAIR = 1e-9  # of a price, which sums of floats may miss
PLAIN = {  # a policy may hold more than concerns one position with the forecast's stop
    **dict.fromkeys(("signal", "hours", "target_volatility")),
    "stops": "forecast",
    "news_pause": 0.0,
}


@dataclass(frozen=True)
class Quote:
    """A symbol at its newest price, with its forecast and its costs."""

    trader: Trader
    outlook: Outlook

    @classmethod
    def of(cls, symbol: str, listing: Listing, terms: Terms) -> "Quote":
        """From a `listing` of one bar."""
        trader = trader_of(symbol, listing, terms)
        return cls(trader, trader.observe(listing.bars[0], listing.prices[0].tolist(), listing.rate(listing.ticks[0])))

    @property
    def instrument(self) -> Instrument:
        return self.trader.instrument

    @property
    def bid(self) -> float:
        return self.outlook.bar.close

    @property
    def lot_money(self) -> float:
        """What a lot gains when the price rises by 1."""
        return self.instrument.lot_size * self.outlook.rate

    def markup(self, direction: int) -> float:
        """How far above the chart's price a purchase (1) or a sale (-1) is filled."""
        return self.outlook.spread if direction > 0 else 0.0

    def price(self, direction: int) -> float:
        """Of a purchase (1) or a sale (-1) now."""
        return round(self.bid + self.markup(direction), 12)

    def moved_to(self, bid: float) -> "Quote":
        """As it would be at that price, with the same forecast of the moves from there."""
        outlook = self.outlook
        prices = [price * bid / self.bid for price in (outlook.expected, *outlook.quantiles)]
        return replace(self, outlook=self.trader.observe(outlook.bar._replace(close=bid), prices, outlook.rate))


def trades_of(quote: Quote, trade: OwnTrade, cash: float, tied: float = 0.0) -> tuple[SideRisk, ...]:
    """Both sides, unless the user has said one or their levels show it. `tied` is the open positions' margin."""
    for level in (trade.entry, trade.stop, trade.target):
        if level and level.price and is_far(level.price, quote.bid):
            example = "25pips or 1.5%" if quote.instrument.pip else "1.5%, or with its sign: -15"
            mend = "Check the symbol." if level is trade.entry else f"Write a distance as {example}."
            raise AceformerError(f"{level.said} is far from the price, {quote.bid:.10g}. {mend}")
    direction = trade.side or _side_shown(trade, trade.entry.amount if trade.entry else quote.bid)
    return tuple(_trade(quote, trade, each, cash, tied) for each in ([direction] if direction else [1, -1]))


def _side_shown(trade: OwnTrade, entry: float) -> int:
    """A stop below the entry is a long's, and so is a target above it. Zero if neither tells."""
    stop, target = (
        0 if level is None else level.way if level.price is None else 1 if level.price > entry else -1
        for level in (trade.stop, trade.target)
    )
    return -stop or target


def _trade(market: Quote, trade: OwnTrade, direction: int, cash: float, tied: float) -> SideRisk:
    entry = trade.entry.amount if trade.entry else market.price(direction)
    pending = not market.bid * (1 - HAIR) <= entry <= market.price(1) * (1 + HAIR)
    quote = market.moved_to(entry - market.markup(direction)) if trade.entry else market
    trader, outlook = quote.trader, quote.outlook

    ours = trader.stops.levels(direction, outlook)
    stop, target, distance = ours or (None, None, 0.0)
    if trade.stop:
        stop = _price(trade.stop, entry, -direction, direction, trader.cost_model)
        distance = direction * (quote.price(-direction) - stop)
        if distance <= HAIR * entry:
            raise AceformerError(
                f"{trade.stop.said} lies within the spread of {outlook.spread:.10g}, so it would be hit at once. "
                "Give a wider stop."
            )
    if trade.target:
        target = _price(trade.target, entry, direction, direction, trader.cost_model)

    lots, loss, sized_by, reward_risk = 0.0, 0.0, "no_room", None
    if stop:
        loss = trader.size(direction, abs(quote.price(-direction) - stop), outlook, cash).loss
        lots, sized_by = _lots(quote, direction, distance, loss, cash, tied)
        if lots and not orderable(lots, quote.instrument, entry, stop):
            lots, sized_by = 0.0, "min_order"
        if target:
            gain = direction * (target - quote.price(-direction)) - outlook.cost(direction)
            reward_risk = gain * quote.lot_money / loss
    return SideRisk(
        side=SIDES[direction],
        given=trade.given,
        entry=entry,
        origin=entry if trade.given - {"side"} else market.bid,
        pending=pending,
        stop_loss=stop,
        take_profit=target,
        stop_odds=None if trade.stop else trader.policy.stop_odds,
        target_odds=None if trade.target else trader.stops.target_odds,
        lots=lots,
        sized_by=sized_by,
        at_risk_money=lots * loss,
        reward_risk=reward_risk,
        value=lots * quote.instrument.lot_size * quote.bid * outlook.rate,
        tails=tail_losses(outlook.quantiles, quote.bid, direction),
    )


def _lots(quote: Quote, direction: int, distance: float, loss: float, cash: float, tied: float) -> tuple[float, str]:
    """With what decided them. One lot has this `loss` at the stop."""
    trader, policy = quote.trader, quote.trader.policy
    wanted, _, capped = trader.size(direction, distance, quote.outlook, cash)
    room = max(lot_limits(policy, cash, loss, trader.margin, tied=tied)["leverage"], 0.0)
    wanted, capped = min(wanted, room), capped or room < wanted
    most = policy.risk_cap * cash / loss if policy.risk_cap < policy.risk else math.inf
    lots = whole_steps(min(wanted, most), quote.instrument.lot_step)
    sized_by = "max_risk" if most < wanted else "leverage" if capped else "risk"
    rounded_away = (wanted and not lots) or (lots < (1 - ROUNDING) * wanted and sized_by == "risk")
    return lots, "lot_step" if rounded_away else sized_by


def _price(level: Level, entry: float, way: int, direction: int, cost_model: CostModel) -> float:
    """Of a stop or a target, which must lie that `way` from the entry. A distance is rounded towards the entry."""
    price = level.price
    if price is None:
        price = entry + (level.way or way) * level.amount * _unit(level, entry, cost_model.instrument)
        if price <= 0:
            raise AceformerError(f"{level.said} lies below zero, from an entry at {entry:.10g}. Give a shorter one.")
        price = on_grid(price, cost_model.tick_at(price), -(level.way or way))
    if way * (price - entry) <= HAIR * entry:
        place = "above" if way > 0 else "below"
        raise AceformerError(
            f"{level.said} is on the wrong side: for a {SIDES[direction]} it must lie {place} the entry, "
            f"{entry:.10g}. Check it, and --side and --entry."
        )
    return price


def _unit(level: Level, entry: float, instrument: Instrument) -> float:
    """In price units."""
    size = {"": 1.0, "%": entry / 100, "pip": instrument.pip, "tick": instrument.tick}[level.unit]
    if size is None:
        raise AceformerError(
            f"{level.said}: {instrument.symbol} has no {level.unit} that brokers agree on. Give a price, a percentage "
            "such as 1.5%, or the distance in price with its sign: -15 is 15 below the entry."
        )
    return size
