"""The options of trading: what it costs, and when and how much to trade."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from aceformer.config.kinds import CURRENCY, FILE, FLAG, LEVERAGE, choice, fraction, number, pattern, positive, text
from aceformer.config.option import Options, Panel, option
from aceformer.errors import AceformerError

USUAL_CASH = 100_000.0
USUAL_MAX_RISK = 0.1
SWAP_MODES = ("points", "money", "percent")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday")
STOPS = ("forecast", "atr", "none")
ROLLOVER = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?: +(\S.*))?")
SPAN = re.compile(r"\s*([01]?\d|2[0-3])(?::([0-5]\d))?\s*[-–]\s*([01]?\d|2[0-4])(?::([0-5]\d))?\s*")

USE_FEE = "; for a share of the traded value use --fee, as in --fee 0.1%"
PRICE = replace(number(0, wanted="zero or more, in price units"), spelling=f"a number in price units{USE_FEE}")
COMMISSION = replace(number(0, wanted="zero or more, in money per lot"), spelling=f"a sum of money per lot{USE_FEE}")
SWAP = replace(
    number(wanted="the money charged per lot and night"),
    spelling="a plain number; a yearly percentage takes --swap-mode percent",
)
SHARE = fraction(1e-15, 1, "a fraction above 0 and up to 1, such as 0.01 for 1%")
CHANCE = fraction(0.01, 0.5, "a chance from 0.01 to 0.5, such as 0.05 for 5%")
DAY_END = pattern(
    "TIME",
    lambda given: ROLLOVER.fullmatch(given.strip()),
    'Give a time such as 21:00, or with its zone "17:00 America/New_York".',
)
SPREAD, SIGNAL, STOP = "give the spread", "say when to trade", "set the stop"

per_symbol = partial(option, per_symbol=True)


@dataclass(frozen=True, kw_only=True, repr=False)
class Costs(Options):
    """What trading costs, and the account that pays it. Money is in the account's currency."""

    PANEL = Panel.COSTS

    spread: float | None = per_symbol(
        None,
        "In price units: 0.0001 is a pip of EURUSD.",
        PRICE,
        shown="the file's",
        conflict=SPREAD,
        panel=Panel.EVERYDAY,
    )
    commission: float = per_symbol(
        0.0, "Money per lot and side. A percentage is --fee.", COMMISSION, panel=Panel.EVERYDAY
    )
    fee: float = per_symbol(
        0.0,
        "Fraction of the traded value, per side.",
        fraction(0, 1 - 1e-15, "a fraction from 0 to below 1, such as 0.001 for 0.1%"),
    )
    slippage: float = per_symbol(0.0, "Price units lost on every fill.", PRICE)
    swap_long: float = per_symbol(0.0, "Money charged per long lot and night.", SWAP)
    swap_short: float = per_symbol(0.0, "Money charged per short lot and night.", SWAP)
    lot_size: float | None = per_symbol(
        None, "Units of the instrument in a lot.", positive("the units in a lot, above zero"), shown="by the name"
    )
    cash: float | None = option(
        None,
        "Your equity, or a test's opening balance. At a broker, the most to size on.",
        positive("an opening balance above zero"),
        shown=f"{USUAL_CASH:.0f}, or the equity",
        panel=Panel.EVERYDAY,
    )
    spread_points: float | None = per_symbol(
        None, "The spread in points, as brokers state it.", number(0, wanted="zero or more, in points"), conflict=SPREAD
    )
    point: float | None = per_symbol(
        None,
        "The size of those points. None takes the reading's, or the prices' last digit.",
        positive("a price step above zero, such as 0.00001"),
        python_only=True,
    )
    swap_mode: str | None = per_symbol(
        None, "The swaps are in this unit, and negative is a charge, as at a broker.", choice(SWAP_MODES)
    )
    triple_swap: str | None = per_symbol(None, "The night that pays for the weekend too.", choice(WEEKDAYS, "WEEKDAY"))
    rollover: str | None = per_symbol(None, 'The end of the broker\'s day: "17:00 America/New_York".', DAY_END)
    rollover_spread: float = per_symbol(
        1.0,
        "The spread's multiple in the hour after the rollover.",
        number(1, wanted="a multiple of the usual spread, 1 or more"),
    )
    currency: str | None = option(
        None, "The account's currency.", CURRENCY, shown="USD, or the prices'", panel=Panel.EVERYDAY
    )
    quote_currency: str | None = per_symbol(None, "The prices' currency; GBX for pence.", CURRENCY, shown="by the name")


@dataclass(frozen=True, kw_only=True, repr=False)
class Policy(Options):
    """When to enter, where to put the stops, and how much to trade."""

    PANEL = Panel.TRADING

    threshold: float = per_symbol(
        1.0,
        "Round-trip costs that the expected move must exceed.",
        number(0, wanted="zero or more round-trip costs"),
        may_change=True,
    )
    risk: float = per_symbol(
        0.01, "Fraction of equity lost if the stop is hit.", SHARE, may_change=True, panel=Panel.EVERYDAY
    )
    long_only: bool = per_symbol(False, "Never sell short.", FLAG, may_change=True)
    leverage: float | None = per_symbol(
        None,
        "Cap on all positions' value, as a multiple of equity.",
        LEVERAGE,
        shown="pairs 30, gold 20, silver 10, else 1",
        may_change=True,
    )
    lot_step: float | None = per_symbol(
        None,
        "Lots are rounded down to a multiple of this.",
        number(1e-8, wanted="1e-08 lots or more, such as 0.01"),
        shown="by the name",
        may_change=True,
    )
    min_equity: float = option(
        0.0,
        "Stop trading once equity is at or below this.",
        number(0, wanted="zero or more, in money"),
        may_change=True,
    )
    signal: str | Callable[[Any], Any] | None = option(  # in Python, also a function of the past bars
        None,
        "Trade your own signal: 1, 0, -1 or a share between.",
        text("COLUMN"),
        conflict=SIGNAL,
        panel=Panel.EVERYDAY,
    )
    stop_column: str | None = option(
        None, "With --signal: your own stop, as a price.", text("COLUMN"), conflict=STOP, panel=Panel.EVERYDAY
    )
    target_column: str | None = option(
        None, "With --signal: your own take-profit, as a price.", text("COLUMN"), panel=Panel.EVERYDAY
    )
    learned: Any = option(  # a `LearnedPolicy`, or its file
        None, "Trade with this learned policy, from train-policy.", FILE, flag="--policy", conflict=SIGNAL
    )
    stops: str = per_symbol("forecast", "What sets the stops.", choice(STOPS), conflict=STOP)
    stop_odds: float = per_symbol(0.05, "The chance that a stop is hit within the horizon.", CHANCE, may_change=True)
    target_odds: float | None = per_symbol(
        None, "The same for a take-profit.", CHANCE, shown="the stop's; a signal has none", may_change=True
    )
    trail: bool = per_symbol(False, "Tighten the stop with each new forecast.", FLAG, may_change=True)
    target_volatility: float | None = option(
        None, "Size for this yearly volatility, such as 0.1.", SHARE, may_change=True
    )
    max_risk: float | None = option(
        None, "Cap on the risk of all positions together.", SHARE, shown=f"{USUAL_MAX_RISK}", may_change=True
    )
    hours: str | None = per_symbol(
        None, "When positions may open: 8-17, or 09:30-12,14-16.", text("SPANS"), may_change=True
    )
    news_pause: float = per_symbol(
        0.0,
        "Minutes around --events in which none opens.",
        number(0, 10_080, "minutes, up to a week's"),
        may_change=True,
    )
    daily_loss: float | None = option(None, "Go flat for the day after losing this fraction.", SHARE, may_change=True)

    def check(self) -> None:
        if self.trail and self.stops == "none":
            raise AceformerError("--trail moves a stop, and --stops none sets none. Leave out one of them.")
        self.open_minutes()

    @property
    def risk_cap(self) -> float:
        return self.max_risk or max(USUAL_MAX_RISK, self.risk)

    @property
    def learnt_until(self) -> Any:
        """The time of the last bar that a learned policy has seen, or None."""
        return getattr(self.learned, "last_time", None)

    def open_minutes(self) -> list[tuple[int, int]]:
        """Each span of `hours`, as the minute of the day at which it starts and its length."""
        spans = []
        for span in [] if self.hours is None else self.hours.split(","):
            if not (match := SPAN.fullmatch(span)):
                raise AceformerError(f"--hours cannot be {self.hours!r}. Give spans such as 8-17 or 09:30-12,14-16.")
            start, end = (60 * int(match[at]) + int(match[at + 1] or 0) for at in (1, 3))
            if start == end:
                raise AceformerError(f"--hours cannot be {self.hours!r}, which ends as it starts. One hour is 9-10.")
            spans.append((start, (end - start) % 1440 or 1440))
        return spans
