"""The odds of a trade's endings and of touching a price, on one symbol's simulated paths."""

from dataclasses import replace

from aceformer.evaluation.trades import touch_chance, trade_odds
from aceformer.model.paths import Paths
from aceformer.trading.stops import touch_odds
from aceformer.trading.types import DIRECTIONS
from aceformer.workflows.risk.result import Odds, SideRisk, Touch
from aceformer.workflows.risk.trade import Quote

FEWEST_FILLS = 40  # paths that reach a pending entry; fewer say nothing of what follows


def with_odds(side: SideRisk, quote: Quote, paths: Paths) -> SideRisk:
    """With how it ends, what its stop loses on average, and the odds of the levels that the user has set."""
    direction, stop, target = DIRECTIONS[side.side], side.stop_loss, side.take_profit
    opening = quote.outlook.spread, side.entry if side.pending else None
    found = trade_odds(paths, direction, stop, target, *opening)
    side = replace(side, entry_odds=found.entry_odds if side.pending else None)
    if stop is None or found.entry_odds * len(paths) < FEWEST_FILLS:
        return side
    if "stop" in side.given:
        side = replace(side, stop_odds=trade_odds(paths, direction, stop, None, *opening).stop_first)
    if "target" in side.given:
        side = replace(side, target_odds=trade_odds(paths, direction, None, target, *opening).target_first)
    beyond = max(direction * (stop - found.stop_fill), 0.0) * side.lots * quote.lot_money
    return replace(side, odds=Odds(*found[:3]), stopped_money=side.at_risk_money + beyond)


def touch_of(price: float, quote: Quote, paths: Paths) -> Touch:
    """By the forecast lows and highs as far as they tell, and by the paths nearer and further than that."""
    least, most = touch_odds(quote.outlook.quantiles, quote.bid, price)
    return Touch(price, least, most, min(max(touch_chance(paths, price), least), most))
