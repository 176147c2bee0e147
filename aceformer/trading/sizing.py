"""How many lots a position has, as it opens and while it is held: by its risk, or for a volatility target."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from aceformer.config.trading import Policy
from aceformer.market.instrument import Instrument
from aceformer.model.forecasts import LEVELS
from aceformer.trading.types import Order, Position

# A position is resized once it is this many times too large or too small. A forecast wavers more than a signal.
DRIFT, VOLATILITY_DRIFT = 1.1, 1.25


class Size(NamedTuple):
    """The size of a full position."""

    lots: float  # not rounded yet
    loss: float  # money per lot if the stop is hit, costs included
    capped: bool  # by the leverage


def lot_limits(
    policy: Policy, equity: float, loss: float, margin: float, at_risk: float = 0.0, tied: float = 0.0
) -> dict[str, float]:
    """The most lots that each option allows a new position, if one lot takes `margin` and loses `loss` at its stop.

    All are in money. The open positions have `at_risk` to lose, and have `tied` up so much as margin.
    """
    return {
        "risk": policy.risk * equity / loss,
        "leverage": (equity - tied) / margin,
        "max_risk": (policy.risk_cap * equity - at_risk) / loss * (1 + 1e-9),
        "min_equity": math.inf if equity > policy.min_equity else 0.0,
    }


def whole_steps(lots: float, step: float) -> float:
    return round(math.floor(lots / step + 1e-9) * step, 10)  # 0.3 / 0.1 is a hair under 3


def orderable(lots: float, instrument: Instrument, price: float, stop: float | None = None) -> float:
    """In whole steps; or 0 if the exchange would reject the entry at `price`, or its `stop`, as too small."""
    lots = whole_steps(lots, instrument.lot_step)
    return lots if lots >= instrument.min_lots(min(price, stop or price)) else 0.0


def lots_at(order: Order, lots: float, price: float, step: float) -> float:
    """How many of an order's new `lots` may be traded at `price`, which a gap may have taken far from the stop."""
    if order.max_distance is None or order.stop_loss is None:
        return lots
    distance = abs(price - order.stop_loss)
    return lots if distance <= order.max_distance else whole_steps(lots * order.max_distance / distance, step)


@dataclass
class Stake:
    """What a position risks: each of its entries loses its own way to the stop of its time."""

    entries: list[list[float]] = field(default_factory=list)  # lots and `Size.loss`, oldest first
    loss: float = 0.0  # that of the lots which the last order opens or adds
    full: float = 0.0  # `Size.lots` when the position opened

    def follow(self, order: Order, position: Position | None) -> None:
        """Take what the account holds after the last `order`. If that is less than was ordered, it stays so."""
        lots = position.lots if position else 0.0
        held = sum(size for size, _ in self.entries) if order.action == "hold" else 0.0
        if order.max_distance and held < lots < order.lots:  # lots that a gap cut risk as much as the whole order did
            self.loss *= (order.lots - held) / (lots - held)
        self.entries = self._after(order.action, lots)
        if lots != order.lots or not lots:
            self.full *= lots / order.lots if order.lots else 0.0

    def risk(self, order: Order) -> float:
        """Once `order` is filled."""
        return sum(lots * loss for lots, loss in self._after(order.action, order.lots))

    def _after(self, action: str, lots: float) -> list[list[float]]:
        """The newest lots are the last to go."""
        kept = []
        for size, loss in reversed(self.entries if action == "hold" else []):
            if lots > 1e-10:
                kept.append([min(size, lots), loss])
                lots -= size
        return kept[::-1] + ([[lots, self.loss]] if lots > 1e-10 else [])


BAND_WIDTH = 3.29  # of a normal distribution from 5% to 95%, in standard deviations
MEMORY = 60  # days on which a position was held
PRIOR_DAYS = 5
PRIOR_CORRELATION = 0.3
PRIOR_TAILS = 1.2  # the variance of real returns, over that of a normal distribution with their 90% band


@dataclass
class OwnVolatility:
    """The forecast variance of one bar, averaged over `memory` bars so that sizes do not follow the time of day."""

    memory: float
    variance: float = 0.0
    count: int = 0

    def observe(self, quantiles: list[float], horizon: int) -> None:
        variance = (math.log(quantiles[len(LEVELS) - 1] / quantiles[0]) / BAND_WIDTH) ** 2 / horizon
        self.count += 1
        self.variance += (variance - self.variance) / min(self.count, self.memory)


@dataclass
class Overlap:
    """The variance of all positions together over the sum of their forecast variances, learnt from past days.

    It is 1 for independent symbols with exact forecasts, and their number if they all move as one.
    """

    day: int = 0
    result: float = 0.0  # the day's sum of the positions' returns, each in its forecast volatilities
    expected: float = 0.0  # the variance of that sum, were they independent
    seen: float = 0.0  # fading sums over the finished days: of result², of expected, and of one
    foreseen: float = 0.0
    days: float = 0.0

    def add(self, day: int, share: float, move: float) -> None:
        """A position of `share` was held through a bar that moved by so many volatilities."""
        if day > self.day:
            if self.expected:
                kept = 1 - 1 / MEMORY
                self.seen = kept * self.seen + self.result**2
                self.foreseen, self.days = kept * self.foreseen + self.expected, kept * self.days + 1
            self.day, self.result, self.expected = day, 0.0, 0.0
        self.result += share * move
        self.expected += share**2

    def share(self, symbols: int) -> float:
        """Each symbol's volatility, as a share of the account's, when all are held in full."""
        prior = PRIOR_TAILS * (1 + (symbols - 1) * PRIOR_CORRELATION)
        learnt = self.seen / self.foreseen if self.foreseen else prior
        overlap = (self.days * learnt + PRIOR_DAYS * prior) / (self.days + PRIOR_DAYS)
        return 1 / math.sqrt(symbols * max(overlap, 0.5))
