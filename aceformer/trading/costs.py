"""One instrument's costs, worked out: points as prices, nights as the broker counts them, money at a rate.

A `rate` is what one unit of the prices' currency is worth in the account's.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from zoneinfo import ZoneInfo

from aceformer.config.trading import ROLLOVER, WEEKDAYS
from aceformer.errors import AceformerError
from aceformer.market.bars import Bars, price_step, tick_of
from aceformer.market.clock import parse_clock
from aceformer.market.timeframe import DAY, HOUR, MINUTE, SECOND
from aceformer.trading.terms import Terms

FOREX_ROLLOVER = "17:00 America/New_York"
BANK_YEAR = 360  # days, by which MetaTrader divides a yearly swap
EPOCH = datetime(1970, 1, 1)  # a Thursday


class CostModel:
    """What it costs to open, hold and close a position in one instrument."""

    def __init__(self, symbol: str, earlier: Bars, terms: Terms, tick: float | None = None) -> None:
        """`earlier` are the bars before trading starts. Their prices show the `tick`, unless a broker states it."""
        self.costs = costs = terms.of(symbol).costs
        instrument, self.point = terms.instrument(symbol), costs.point
        tick = self._dearer_tick = tick or instrument.tick
        if not tick:
            shown, price = tick_of(earlier), earlier.table["close"].iloc[-1]
            tick, self._dearer_tick = (instrument.likely_tick(shown, each) for each in (price, max(price, 1)))
        self.instrument = replace(instrument, tick=tick)
        self.rollover = Rollover(costs.rollover, "UTC" if earlier.utc else terms.of(symbol).clock)
        if self.point is None and (costs.spread_points is not None or costs.swap_mode == "points"):
            self.point = price_step(earlier)
            if self.point is None:
                raise AceformerError(
                    f"A cost is in points, but the prices of {earlier.name} are not rounded to one. Give its size with "
                    "--point, such as 0.00001."
                )
        # In price units; None if each bar quotes its own.
        self.fixed_spread = costs.spread if costs.spread_points is None else costs.spread_points * (self.point or 0)
        triple = costs.triple_swap
        week = [3 if day == triple else 1 for day in WEEKDAYS] + [0 if triple else 1] * 2
        self._nights_before = [0, *accumulate(week)]  # each weekday, from Monday on
        self._counts_rollovers = bool(costs.rollover or costs.swap_mode or triple)  # or else the bars' midnights

    def tick_at(self, price: float) -> float | None:
        """The step of orders up to this price. A share that began below a dollar goes on in cents above it."""
        return self._dearer_tick if price >= 1 else self.instrument.tick

    def spread(self, quoted: float, time: int) -> float:
        """The spread to pay on the bar that opens at `time`, if the file quotes `quoted`."""
        spread = quoted if self.fixed_spread is None else self.fixed_spread
        multiple = self.costs.rollover_spread
        return spread * multiple if multiple != 1 and self.widens(time) else spread

    def widens(self, time: int) -> bool:
        return self.costs.rollover_spread != 1 and self.rollover.since(time) % DAY < HOUR

    def swap(self, direction: int, price: float, rate: float) -> float:
        """The money charged for one lot and night."""
        costs = self.costs
        stated = costs.swap_long if direction > 0 else costs.swap_short
        if costs.swap_mode is None or not stated:
            return stated
        if costs.swap_mode == "money":
            return -stated
        unit = self.point if costs.swap_mode == "points" and self.point else price / 100 / BANK_YEAR
        return -stated * unit * self.instrument.lot_size * rate

    def nights(self, opened: int, closed: int) -> int:
        """How many swaps a position pays between these times."""
        if not self._counts_rollovers:
            return closed // DAY - opened // DAY
        (weeks, day), (last_weeks, last_day) = (divmod(self.rollover.since(t) // DAY + 3, 7) for t in (opened, closed))
        return 7 * (last_weeks - weeks) + self._nights_before[last_day] - self._nights_before[day]

    def round_trip(self, direction: int, price: float, spread: float, nights: float, rate: float = 1.0) -> float:
        """The cost of opening, holding and closing a position, in price units. A swap credit is not counted on."""
        costs = self.costs
        per_lot = 2 * costs.commission + max(self.swap(direction, price, rate), 0.0) * nights
        return spread + 2 * costs.slippage + 2 * costs.fee * price + per_lot / (self.instrument.lot_size * rate)


class Rollover:
    """The end of the broker's day. Unless it is given: New York's 17:00 if the bars' clock is known, else midnight."""

    def __init__(self, given: str | None, clock: str | None) -> None:
        match = ROLLOVER.fullmatch((given or (FOREX_ROLLOVER if clock else "00:00")).strip())
        assert match
        time = int(match[1]) * HOUR + int(match[2]) * MINUTE
        self._time = time - DAY * (time > DAY // 2)  # an evening's rollover starts the next day
        if match[3] and not clock:
            raise AceformerError(
                f"--rollover {given!r} names a zone, so the bars' own is needed. Give it with --clock."
            )
        self._clocks = (parse_clock(clock), parse_clock(match[3], "--rollover")) if clock and match[3] else None

    def since(self, time: int) -> int:
        """`time` on a clock whose midnight is the rollover."""
        if self._clocks:
            (zone, shift), (its_zone, its_shift) = self._clocks
            written = EPOCH + timedelta(seconds=(time - shift) // SECOND)
            there = written.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC).astimezone(ZoneInfo(its_zone))
            time += (there.replace(tzinfo=None) - written) // timedelta(seconds=1) * SECOND + its_shift - shift
        return time - self._time
