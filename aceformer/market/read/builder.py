"""Rows to clean bars, a batch at a time. How the rows are cut into batches never changes the result."""

import numpy as np

from aceformer.errors import AceformerError
from aceformer.market.bars import BAR_COLUMNS, MAX_DIGITS, OHLC, OWN_LEVELS, digits_needed
from aceformer.market.read.adjust import FORWARD, Adjuster, forwards
from aceformer.market.read.closes import TrueCloses
from aceformer.market.read.columns import FEATURE
from aceformer.market.read.jumps import Jumps
from aceformer.market.read.limits import OPENING_ROWS
from aceformer.market.read.parser import RowParser
from aceformer.market.read.rows import FACTOR, SHARES, Notes, Rows, drop, join, take
from aceformer.market.read.unfinished import REACH
from aceformer.market.timeframe import DAY, MONTH, infer_timeframe, length_name, period_end, period_start
from aceformer.notices import Code, Notice

APART = 1.02  # the ratio of two closes of one time from which they are no revision of each other
JUNK = 1.04  # the ratio of a low to its bar's high from which one of them is no price of that bar
KEPT = ("time", "early", "line", FACTOR, SHARES, *BAR_COLUMNS, *OWN_LEVELS)
BEFORE_ALL = np.iinfo(np.int64).min
WIDE = 0.002  # a spread above this share of the price suggests that the symbol has more digits than its prices show


class BarBuilder:
    """Takes rows oldest first and gives the bars that have closed. Every rule looks back only."""

    def __init__(self, parser: RowParser, length: int | None, notes: Notes) -> None:
        self.length = length  # of the bars to build; None keeps the file's own
        self.step: int | None = None  # the length of the file's own bars
        self.spread = SpreadScale(parser.point, parser.written_digits, notes)
        self.rows = 0  # valid rows, before cleaning
        self.first_time = self.last_time = BEFORE_ALL
        self.first_close = self.last_close = np.nan
        self.lacks_close = False  # the last row was given out without its true close
        self._ticks = parser.ticks
        self._notes = notes
        self._carried: dict[str, float] = {}  # the newest known value of each column that is filled forward
        self._adjuster, self._jumps = Adjuster(parser.adjusted, notes), Jumps(notes)
        self._closes, self._mends_closes = TrueCloses(notes), not parser.closes_only
        self._conflicts = self._far_conflicts = 0
        self._forming: Rows | None = None
        self._closed = BEFORE_ALL  # the opening time of the last bar that was given out early

    @property
    def doubt(self) -> Notice | None:
        """Why the newest price cannot be known, if so."""
        return self._adjuster.slips.doubt

    def add(self, rows: Rows) -> Rows | None:
        rows = dict(rows)
        for role in rows:
            if role.startswith(FEATURE):
                rows[role] = self._filled(role, rows[role])
        if self._ticks:
            rows = self._quoted(rows)
        if not len(rows["time"]):
            return None
        if not self.rows:
            self._begin(rows)
        newest = int(rows["time"][-1]), float(rows["close"][-1])
        self.rows += len(rows["time"])
        bars = self._from_ticks(rows) if self._ticks else self._cleaned(rows)
        self.last_time, self.last_close = newest
        if self._mends_closes and self.step == DAY and len(bars["time"]) and bars.keys() >= {*OHLC}:
            bars = self._closes.add(bars)
        return self._built(bars)

    def opened(self, forming: Rows) -> Rows | None:
        """What has closed now that this row has opened."""
        return self._built(self._closes.release(forming))

    def complete(self) -> Rows | None:
        """The forming bar, if the file's last bar reaches to its end. Of ticks, only the next tick tells."""
        if self._forming and self.step and self.length:
            waiting = self._closes.waiting
            reach = waiting["time"] if waiting else period_end(np.array([self.last_time]), self.step)
            if reach >= period_end(self._forming["time"], self.length):
                return self._give_forming()
        return None

    def flush(self) -> Rows | None:
        """What is left, with the forming bar as it stands."""
        self.lacks_close = bool(self._closes.waiting)
        parts = list(filter(None, [self._built(self._closes.release()), self._give_forming()]))
        return join(parts) if parts else None

    def check(self) -> None:
        """Refuse rows that are damaged throughout, or are not one series."""
        if self._conflicts > max(0.4 * self.rows, 10) or self._far_conflicts > max(0.1 * self.rows, 10):
            raise AceformerError(
                f"{self._conflicts:,} of its {self.rows:,} rows repeat a time with another price. It may hold several "
                "instruments, or ticks, or a time of day in a column of another name: set that with --columns, "
                "which can also name a symbol column."
            )
        self._jumps.check()

    def _built(self, rows: Rows | None) -> Rows | None:
        if not (rows and len(rows["time"])):
            return None
        self._jumps.add(rows, self.step)
        rows = {role: rows[role] for role in rows if role in KEPT or role.startswith(FEATURE)}
        return self._resampled(rows, self.length) if self.length and self.length != self.step else rows

    def _give_forming(self) -> Rows | None:
        bar, self._forming = self._forming, None
        if bar:
            self._closed = int(bar["time"][0])
        return bar

    def _begin(self, rows: Rows) -> None:
        self.first_time, self.first_close = int(rows["time"][0]), float(rows["close"][0])
        self.step = None if self._ticks else infer_timeframe(rows["time"])
        if self.length and self.step and self.length != self.step:
            whole = DAY if self.length == MONTH else self.length
            if whole % self.step:
                raise AceformerError(
                    f"its bars are {length_name(self.step)}, which do not add up to {length_name(self.length)} bars. "
                    "Give a --timeframe that is a multiple of the file's, or export finer data."
                )

    def _quoted(self, rows: Rows) -> Rows:
        """An empty side of a quote is unchanged."""
        for role in rows.keys() & {"close", "ask"}:
            rows[role] = self._filled(role, rows[role])
        return drop(rows, np.isnan(rows["close"]), self._notes, "empty")

    def _from_ticks(self, rows: Rows) -> Rows:
        """Each tick as a bar of one price."""
        rows = self._adjuster.add(rows)
        price = rows["close"]
        rows |= {"open": price, "high": price, "low": price}
        rows["tick_volume"] = np.fmax(rows["tick_volume"], 1) if "tick_volume" in rows else np.ones(len(price))
        if "ask" in rows:
            rows["spread"] = self._not_negative(rows["ask"] - price, rows)
        if "volume" in rows:
            rows["volume"] = np.fmax(rows["volume"], 0)
        return rows

    def _cleaned(self, rows: Rows) -> Rows:
        notes = self._notes
        repeated = rows["time"] == _previous(rows["time"], self.last_time)
        if repeated.any():
            before = _previous(rows["close"], self.last_close)
            same, apart = rows["close"] == before, (rows["close"] > APART * before) | (before > APART * rows["close"])
            self._conflicts += int((repeated & ~same).sum())
            self._far_conflicts += int((repeated & apart).sum())
            notes.count("repeated", rows["line"][repeated & same])
            notes.count("conflicting", rows["line"][repeated & ~same])
            rows = take(rows, ~repeated)
            if not len(rows["time"]):
                return rows
        rows = self._adjuster.add(rows)
        close, lines = rows["close"], rows["line"]

        volumes = [role for role in ("volume", "tick_volume") if role in rows]
        if volumes:
            notes.count("no_volume", lines[np.isnan([rows[role] for role in volumes]).all(axis=0)])
            rows |= {role: np.fmax(rows[role], 0) for role in volumes}

        rows = self._without_junk(rows)
        others = [role for role in ("open", "high", "low") if role in rows]
        prices = np.array([close, *(rows[role] for role in others)])
        highest, lowest = np.fmax.reduce(prices), np.fmin.reduce(prices)
        notes.count("partial", lines[np.isnan(prices).any(axis=0)])
        notes.count("contradicting", lines[(rows.get("high", highest) < highest) | (rows.get("low", lowest) > lowest)])
        opening = rows.get("open", close)
        mended = {"open": np.where(np.isnan(opening), close, opening), "high": highest, "low": lowest}
        rows |= {role: mended[role] for role in others}

        if "spread" in rows:
            rows["spread"] = self._not_negative(self._filled("spread", rows["spread"]), rows)
            rows["spread"] = self.spread.convert(rows)

        before = _previous(close, self._carried.get("close", close[0]))
        self._carried["close"] = close[-1]
        if "high" in rows and "low" in rows and (flat := (highest == lowest) & (close == before)).any():
            if not volumes:
                notes.count("flat", lines[flat])
                return rows
            return drop(rows, flat & ~np.any([rows[role] for role in volumes], axis=0), notes, "filler")
        return rows

    def _without_junk(self, rows: Rows) -> Rows:
        """A high far below the whole bar must not become its low, nor the reverse."""
        if not rows.keys() >= {"high", "low"}:
            return rows
        high, low, close = rows["high"], rows["low"], rows["close"]
        if not (crossed := high * JUNK < low).any():
            return rows
        body = [close, rows.get("open", close)]
        bad_high = crossed & (low <= np.fmin.reduce(body))
        bad_low = crossed & (high >= np.fmax.reduce(body))
        self._notes.count("junk", rows["line"][bad_high | bad_low])
        return rows | {
            "high": np.where(bad_high, np.fmax.reduce(body), high),
            "low": np.where(bad_low, np.fmin.reduce(body), low),
        }

    def _resampled(self, rows: Rows, length: int) -> Rows | None:
        rows = forwards(rows) | {REACH: period_end(rows["time"], self.step or 1)}
        rows["time"] = period_start(rows["time"], length)
        rows = drop(rows, rows["time"] <= self._closed, self._notes, "late")
        if not len(rows["time"]):
            return None
        if self._forming:
            rows = join([self._forming, rows])
        opens = rows["time"] != _previous(rows["time"], BEFORE_ALL)
        first = np.flatnonzero(opens)
        last = np.append(first[1:], len(opens)) - 1
        bars = {}
        for role, values in rows.items():
            kind = role.removeprefix(FORWARD)
            if kind in ("high", "low"):
                bars[role] = (np.maximum if kind == "high" else np.minimum).reduceat(values, first)
            elif kind in ("volume", "tick_volume"):  # bincount adds in order, so batches do not change the rounding
                bars[role] = np.bincount(opens.cumsum() - 1, values)
            elif kind in OWN_LEVELS:  # the last that was given within the bar
                given = np.maximum.reduceat(np.where(values != 0, np.arange(len(values)), -1), first)
                bars[role] = np.where(given < 0, 0.0, values[given])
            else:
                bars[role] = values[first if kind in ("open", "spread") else last]
        self._forming = take(bars, slice(-1, None))
        return take(bars, slice(-1)) if len(first) > 1 else None

    def _filled(self, role: str, values: np.ndarray) -> np.ndarray:
        """Gaps take the last known value, also from an earlier batch."""
        if (missing := np.isnan(values)).any():
            known = np.maximum.accumulate(np.where(missing, -1, np.arange(len(values))))
            values = np.append(values, self._carried.get(role, np.nan))[known]
        if len(values):
            self._carried[role] = values[-1]
        return values

    def _not_negative(self, spread: np.ndarray, rows: Rows) -> np.ndarray:
        self._notes.count("crossed", rows["line"][spread < 0])
        return np.fmax(spread, 0)


def _previous(values: np.ndarray, first: float) -> np.ndarray:
    return np.concatenate(([first], values[:-1]))


class SpreadScale:
    """Turns a spread column into price units.

    MetaTrader counts the spread in points, the last digit of the price; fractions are price units already.
    Both are judged on the opening rows and the rows so far, so a later row never changes an earlier spread.
    """

    def __init__(self, point: float | None, written_digits: int, notes: Notes) -> None:
        self.point = point  # of the newest row; 1 for price units
        self._given = point is not None
        self._digits = min(written_digits, MAX_DIGITS)
        self._fractions = False
        self._notes = notes

    def convert(self, rows: Rows) -> np.ndarray:
        spread = rows["spread"]
        if self._given:
            return spread * self.point
        prices = np.array([rows[role] for role in ("open", "high", "low", "close") if role in rows])
        fractional = spread != np.rint(spread)
        if self.point is None:
            self._begin(rows, prices[:, :OPENING_ROWS], bool(fractional[:OPENING_ROWS].any()))
        digits = digits_needed(prices, self._digits)
        digits = np.maximum.accumulate(np.where(digits > MAX_DIGITS, self._digits, digits))
        fractions = np.logical_or.accumulate(fractional) | self._fractions
        if (unknown := (digits > MAX_DIGITS) & ~fractions & (spread > 0)).any():
            problem = "the spread is in points, but the prices are not rounded to one. Give its size with --point."
            raise self._notes.error(rows["line"][unknown][0], problem)
        if digits[-1] > self._digits and not fractions[-1]:
            place = self._notes.place(rows["line"][digits > self._digits][0])
            self._notes.add(Notice(Code.DIGITS_CHANGE, digits=self._digits, **place))
        self._digits, self._fractions = int(digits[-1]), bool(fractions[-1])
        self.point = 1.0 if self._fractions else 1 / 10**self._digits
        return np.where(fractions, spread, spread / 10**digits)

    def _begin(self, rows: Rows, prices: np.ndarray, fractions: bool) -> None:
        written, needed = self._digits, int(digits_needed(prices, 0).max())
        self._digits, self._fractions = max(written, needed), fractions
        spread = rows["spread"][:OPENING_ROWS]
        share = np.median(spread / prices[-1]) / (1 if fractions else 10**self._digits)
        if fractions and share > 0.1:
            problem = "the spread is too wide to be in price units. Give the size of its unit with --point."
            raise self._notes.error(rows["line"][0], problem)
        doubtful = "tick_volume" not in rows or written > needed or (not written and share > WIDE)
        if doubtful and not fractions and spread.any() and self._digits <= MAX_DIGITS:
            self._notes.add(Notice(Code.SPREAD_READ_AS_POINTS, digits=self._digits, share=float(share)))
