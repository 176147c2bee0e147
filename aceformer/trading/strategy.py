"""Which side to be on: by the forecast, the user's signal or a learned policy. The trader adds stops and size."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from aceformer.market.bars import Bar


class Outlook(NamedTuple):
    """What is known of one instrument at a close. The forecast is for the end of the horizon."""

    bar: Bar
    opens: int  # when the next bar should open
    spread: float  # to be expected then
    costs: tuple[float, float]  # of a round trip over the horizon, long and short, in price units
    rate: float  # the account's money for one unit of the prices'
    expected: float
    quantiles: list[float]  # QUANTILES
    usable: bool  # whether there is a forecast, and all of it is prices
    tick: float | None = None  # the step on which levels lie

    def cost(self, direction: int) -> float:
        return self.costs[direction < 0]


class Exits(NamedTuple):
    """How far a stop and a target lie from the close, as shares of the way to the user's own stop."""

    stop: float  # 1 at most, so that it never risks more
    target: float | None


class Intent(NamedTuple):
    share: float = 0.0  # of a full position: 1 is long, -1 short and 0 flat
    reason: str = ""  # why the present position is to close, or why none is wanted
    renewed: bool = False  # the present position has a fresh signal, so its target may move out
    exits: Exits | None = None  # of a new position; None takes the user's


class Strategy(Protocol):
    """Says at each close what position is wanted."""

    countdown: int  # in bars; all that it remembers

    def intent(self, outlook: Outlook, held: int, stopped: int, size: float = 1.0) -> Intent:
        """Asked at every close. `held` is the position's direction and `size` its share of a full one. `stopped` is
        the direction of one just stopped out."""


@dataclass
class Rule:
    """Follows a forecast move that clears the cost, until a whole horizon has passed without another."""

    threshold: float
    horizon: int
    countdown: int = 0

    def signal(self, outlook: Outlook) -> int:
        move = outlook.expected - outlook.bar.close
        direction = 1 if move > 0 else -1
        return direction if abs(move) > self.threshold * outlook.cost(direction) else 0

    def intent(self, outlook: Outlook, held: int, stopped: int, size: float = 1.0) -> Intent:
        signal = self.signal(outlook)
        renewed = signal == held
        self.countdown -= 1
        if held and signal != -held and not renewed and self.countdown > 0:
            return Intent(held)
        self.countdown = self.horizon
        if held:
            return (
                Intent(held, renewed=True) if renewed else Intent(signal, "reversal" if signal == -held else "horizon")
            )
        if signal:
            return Intent(signal)
        still = outlook.expected == outlook.bar.close
        return Intent(reason="no_forecast" if not outlook.usable else "no_move" if still else "below_cost")


@dataclass
class OwnSignal:
    """Follows the user's signal. A stop would mean nothing if the next bar undid it, so that side rests a horizon.

    A signal that brings its own stop is an order in full, and never rests.
    """

    horizon: int
    countdown: int = 0  # the bars of rest that are left, with the sign of the side that rests

    def intent(self, outlook: Outlook, held: int, stopped: int, size: float = 1.0) -> Intent:
        share = 0.0 if math.isnan(outlook.bar.signal) else outlook.bar.signal
        self.countdown = stopped * self.horizon or self.countdown
        if self.countdown * share > 0 and math.isnan(outlook.bar.stop):
            self.countdown -= 1 if share > 0 else -1
            return Intent(reason="resting")
        self.countdown = 0
        if not share:
            return Intent(reason="signal" if held else "no_signal")
        return Intent(share, "reversal" if share * held < 0 else "")


# What a learned policy can choose from.
SHARES = (-1.0, -0.5, 0.0, 0.5, 1.0)  # of a full position
FLAT = SHARES.index(0)
EXITS = tuple(Exits(stop, target) for stop in (1.0, 0.5) for target in (None, 1.0, 0.5))
DIGITS = (len(SHARES),) * len(SHARES) + (len(EXITS),) * 2  # of a plan's number


class ActionPlan(NamedTuple):
    """What a learned policy does at one close from each position that it may hold. So it needs no account."""

    shares: tuple[float, ...]  # wanted, for each of SHARES that is held
    long: Exits  # of a new position
    short: Exits
    number: int  # by which a run's journal keeps it


Plans = dict[int, ActionPlan]  # by the opening time of the bar, in nanoseconds
Planner = Callable[[int], ActionPlan | None]  # such as their `get`


@dataclass
class Planned(Rule):
    """Follows a learned policy's plan for each bar, and the rule on a bar that has none."""

    planner: Planner = field(kw_only=True)

    def intent(self, outlook: Outlook, held: int, stopped: int, size: float = 1.0) -> Intent:
        if (plan := self.planner(outlook.bar.time)) is None:
            return super().intent(outlook, held, stopped)
        share = plan.shares[SHARES.index(held * (0.5 if 0 < size < 1 else 1))]
        if not share:
            return Intent(reason="policy")
        return Intent(share, "reversal" if share * held < 0 else "", exits=plan.long if share > 0 else plan.short)


def plans_of(times: pd.Index, shares: np.ndarray, exits: np.ndarray) -> Plans:
    """From places in SHARES [held, bars], and in EXITS [2, bars] for a new long and a new short."""
    return numbered_plans(times, np.ravel_multi_index((*shares, *exits), DIGITS))


def fixed_plans(times: pd.Index, shares: np.ndarray, exits: np.ndarray | int = 0) -> Plans:
    """Those that want one share [bars], whatever is held."""
    return plans_of(times, np.tile(shares, (len(SHARES), 1)), np.broadcast_to(exits, (2, len(shares))))


def numbered_plans(times: pd.Index, numbers: np.ndarray) -> Plans:
    return dict(
        zip(times.to_numpy("M8[ns]").view("i8").tolist(), map(_plan, numbers.astype(int).tolist()), strict=True)
    )


@cache
def _plan(number: int) -> ActionPlan:
    *shares, long, short = np.unravel_index(number, DIGITS)
    return ActionPlan(tuple(SHARES[place] for place in shares), EXITS[long], EXITS[short], number)
