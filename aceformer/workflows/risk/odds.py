"""The odds of a trade's endings and of touching a price, on one symbol's simulated paths."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from aceformer.evaluation.trades import touch_chance, trade_odds
from aceformer.model.paths import PathInputs, Paths, simulate
from aceformer.trading.stops import touch_odds
from aceformer.trading.strategy import Outlook
from aceformer.trading.types import DIRECTIONS
from aceformer.workflows.risk.result import Odds, SideRisk, Touch

FEWEST_FILLS = 40  # paths that reach a pending entry; fewer say nothing of what follows


class Asked(NamedTuple):
    """Of one symbol. It is small enough to send to another process."""

    symbol: str
    inputs: PathInputs | None  # None if no odds are wanted
    outlook: Outlook
    lot_money: float  # as in `Quote`
    sides: Sequence[SideRisk]
    levels: Sequence[float]


def odds_of(asked: Asked) -> tuple[tuple[SideRisk, ...], list[Touch]]:
    """On the symbol's own paths, which are the same whatever others there are."""
    if not (asked.inputs and (asked.sides or asked.levels)):
        return tuple(asked.sides), []
    paths = simulate({asked.symbol: asked.inputs})[asked.symbol]
    sides = tuple(_with_odds(side, asked, paths) for side in asked.sides)
    return sides, [_touch_of(price, asked.outlook, paths) for price in asked.levels]


def _with_odds(side: SideRisk, asked: Asked, paths: Paths) -> SideRisk:
    """With how it ends, what its stop loses on average, and the odds of the levels that the user has set."""
    direction, stop, target = DIRECTIONS[side.side], side.stop_loss, side.take_profit
    opening = asked.outlook.spread, side.entry if side.pending else None
    found = trade_odds(paths, direction, stop, target, *opening)
    side = replace(side, entry_odds=found.entry_odds if side.pending else None)
    if stop is None or found.entry_odds * len(paths) < FEWEST_FILLS:
        return side
    if "stop" in side.given:
        side = replace(side, stop_odds=trade_odds(paths, direction, stop, None, *opening).stop_first)
    if "target" in side.given:
        side = replace(side, target_odds=trade_odds(paths, direction, None, target, *opening).target_first)
    beyond = max(direction * (stop - found.stop_fill), 0.0) * side.lots * asked.lot_money
    return replace(side, odds=Odds(*found[:3]), stopped_money=side.at_risk_money + beyond)


def _touch_of(price: float, outlook: Outlook, paths: Paths) -> Touch:
    """By the forecast lows and highs as far as they tell, and by the paths nearer and further than that."""
    least, most = touch_odds(outlook.quantiles, outlook.bar.close, price)
    return Touch(price, least, most, min(max(touch_chance(paths, price), least), most))
