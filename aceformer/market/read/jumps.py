"""Prices that jump. Those off by a power of ten are mended; splits, crashes and damage are reported or refused."""

import math
from typing import Any

import numpy as np

from aceformer.errors import AceformerError
from aceformer.market.bars import OHLC
from aceformer.market.read.limits import OPENING_ROWS
from aceformer.market.read.rows import FACTOR, SPLIT, WRITTEN, Notes, Rows, join, take
from aceformer.market.timeframe import DAY
from aceformer.notices import Code, Notice

# Distances are in decades: log10 of a ratio of prices.
FAR = 0.7  # nothing nearer is looked at
CALM = math.log10(1.4)  # the most that the prices of an ordinary bar lie apart
NEAR, NEAR_A_CRASH = 0.12, 0.05  # to a power of ten; the second for a fall to a tenth, which markets do make
BORNE_OUT = 3  # rows at a new level, from which it is the real one
RECENT, FEWEST = 20, 5  # rows that show the usual range and volume
WILD, LEAST_WILD = 5, math.log10(1.1)  # times the usual range, and the least range, of a bar that the market moved
TRADED_AS_SPLIT = {1: 0.7, 2: 0.5}  # by rows at a new level: the share of a split's change of volume that proves one
STAMPEDE = 1.5  # a rise of the volume that no ten-for-one split brings

# Moves are logarithms of price ratios.
JUMP = np.log(1.4)  # reported in any series; the smallest common split is 3 for 2
SPLITS = np.log([1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 12, 15, 20, 25, 30, 40, 50])
NEAR_A_SPLIT, QUIET = 0.03, 0.1  # how far from its ratio a split's bar opens, and how far it ranges
RUSH = 3  # times the volume that a split would bring
OUTLIER, LEAST_OUTLIER = 25, 0.01  # times the usual move, and the least size
USUAL_OVER = 100  # bars
DAMAGED_TENFOLD, DAMAGED_OTHER = 3, 10  # jumps that undo the one before, from which a file is refused


class Slips:
    """Mends prices that are off by a power of ten, in each batch of rows, oldest first, by the rows before it.

    A row at a tenfold level is moved back until enough rows have borne that level out. From then on the prices stand
    as written, and the rows' `level` is what joins them to the earlier ones. `doubt` says whether the
    newest price is a guess: a volume or a range may suggest a reading, but a size must not rest on it.
    """

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._written = self._close = self._move = math.nan  # the newest close as written, once mended, and its move
        self._power = 0  # of ten, by which the newest row lies above the first
        self._believed = self._former = 0  # the power of the real level, and of the one that it may return to
        self._rows = self._since = 0  # so far, and before the believed level began
        self._doubted = 0  # rows in a row at another
        self._recent: list[Rows] = []  # the rows before this batch
        self._doubt: Notice | None = None  # unless the file shows that the doubted rows have slipped
        self._sure_from = 0  # the count of rows from which a level that was believed on weak evidence is in no doubt

    @property
    def doubt(self) -> Notice | None:
        """Why the newest price cannot be known, if so."""
        return self._doubt if self._power != self._believed or self._rows < self._sure_from else None

    def mend(self, rows: Rows, splits: np.ndarray) -> tuple[Rows, np.ndarray]:
        """The rows, and each one's `level`. `splits` marks those whose jump the file itself explains."""
        rows, lone = self._mend_cells(dict(rows))
        powers, believed = self._levels(rows, splits)
        self._recent = [self._up_to(rows, len(splits) - 1)]
        if (off := powers != believed).any():
            for role in rows.keys() & {*OHLC, "ask"}:
                rows[role] = _moved(rows[role], powers - believed)
        self._notes.count("decimal", rows["line"][lone | off], rows["time"][lone | off])
        return rows, 10.0**-believed

    def _mend_cells(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        """A price that is off from the rest of its row. Also gives which rows had one."""
        roles, close = [role for role in (*OHLC, "ask") if role in rows], rows["close"]
        cells = np.array([*(rows[role] for role in roles), np.append(self._written, close[:-1])])
        self._written, mended = close[-1], np.zeros(len(close), bool)
        wide = np.flatnonzero(np.fmax.reduce(cells[:-1]) > 10**FAR * np.fmin.reduce(cells[:-1]))
        if not len(wide):
            return rows, mended
        decades = np.log10(cells[:, wide])
        apart = np.nan_to_num(decades - np.nanquantile(decades, 0.5, axis=0, method="lower"))[:-1]
        powers = np.rint(apart)
        own = {role: cells[i, wide] for i, role in enumerate(roles)}
        # A bar that crashed or leapt closes far from its open, and its low or high goes with it.
        moved = (own.get("low", np.nan) <= own["close"]) & (own["close"] <= own.get("high", np.nan))
        moved &= np.abs(np.log10(own["close"] / cells[-1, wide])) > FAR
        moved &= ~(np.abs(np.log10(own["close"] / own.get("open", np.nan))) < FAR)
        slipped = (np.abs(apart - powers) < np.where(powers, NEAR, CALM)).all(axis=0) & powers.any(axis=0) & ~moved
        slipped &= ~_in_pennies(cells[:-1, wide])
        mended[wide[slipped]] = True
        for role, power in zip(roles, powers, strict=True):
            rows[role] = _moved(rows[role], np.bincount(wide, power * slipped, len(close)))
        body = [rows[role] for role in ("open", "close") if role in rows]
        for role, outer in ("high", np.fmax), ("low", np.fmin):  # a junk price may be near a power of ten by chance
            if role in rows:
                rows[role] = np.where(mended, outer.reduce([rows[role], *body]), rows[role])
        return rows, mended

    def _levels(self, rows: Rows, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The power at which each row is written, and the one that is believed there."""
        close = rows["close"]
        before = np.append(self._close, close[:-1])
        moves = np.nan_to_num(np.log10(close / before))
        powers, believed = np.full(len(close), self._power), np.full(len(close), self._believed)
        jumps = np.flatnonzero(np.abs(moves) > CALM)
        watched = (np.append(0, jumps)[:, None] + np.arange(BORNE_OUT + 1)).ravel()
        for i in np.unique(watched[watched < len(close)]):
            state = self._power, self._believed
            if self._rows + i > 2 * self._since:  # the new level has outlasted the old
                self._former = self._believed
            if abs(moves[i]) > CALM:
                power = 0 if splits[i] else self._power_of(rows, i, before[i])
                # Amid wild moves a tenfold one is chance, and a wild one bears no level out.
                chance = self._power == self._believed and abs(self._move) > CALM
                self._power = self._power + power if power and not chance else self._believed
                self._doubted, self._move = 0, moves[i] - (self._power - state[0]) * bool(power)
            else:
                self._move = 0.0
            self._doubted += self._power != self._believed
            if self._power != self._believed and self._borne_out(self._up_to(rows, i)):
                self._await_proof(self._up_to(rows, i), self._rows + i + 1, self._doubted, self._power - self._believed)
                if self._power == self._former:
                    self._sure_from = 0
                self._former = self._power if self._power == self._former else self._believed
                self._believed, self._since = self._power, self._rows + i
                self._notes.count("level", rows["line"][i : i + 1], rows["time"][i : i + 1])
            if state != (self._power, self._believed):
                powers[i:], believed[i:] = self._power, self._believed
        self._close, self._rows = close[-1], self._rows + len(close)
        return powers, believed

    def _up_to(self, rows: Rows, i: int) -> Rows:
        """The newest rows, of this batch and the last, that end with this batch's row `i`."""
        count = RECENT + BORNE_OUT
        return take(join([*self._recent, take(rows, slice(max(i + 1 - count, 0), i + 1))]), slice(-count, None))

    def _borne_out(self, recent: Rows) -> bool:
        """Whether the level of the doubted rows, which `recent` ends with, is real. If not, notes how sure that is."""
        if self._doubted >= BORNE_OUT or self._power == self._former:
            return True
        first, power = -self._doubted, self._power - self._believed
        eve, time = recent["time"][[first - 1, first]]
        self._doubt = None
        adjusted = recent.get("adj_close")
        if adjusted is not None and abs(math.log10(adjusted[-1] / adjusted[first - 1])) < CALM:
            return False  # the adjusted close has stayed where it was
        as_split = _volume_change(recent, self._doubted) / -power
        # Pounds among pence are common, and no share is split a hundred for one. It may be merged so.
        if not (power <= -2 or (power >= 2 and as_split < TRADED_AS_SPLIT[2])):
            self._doubt = self._unknown(recent, self._doubted, power, BORNE_OUT)
        if time // DAY == eve // DAY or (power > 0 and self._doubted == 1):  # one thin row may just be unfinished
            return False
        return as_split > TRADED_AS_SPLIT[self._doubted]

    def _await_proof(self, recent: Rows, seen: int, count: int, power: int) -> None:
        """Doubt the level of the last `count` of the rows `seen` until it has lasted. At a hundredth it is most likely
        in pounds among pence, and must outlast the rows before it."""
        needed = max(seen - count, BORNE_OUT) if power <= -2 else BORNE_OUT
        self._doubt, self._sure_from = self._unknown(recent, count, power, needed), seen - count + needed

    def _unknown(self, recent: Rows, count: int, power: int, needed: int) -> Notice:
        """On the jump before the last `count` rows."""
        before, close = recent["close"][[-count - 1, -count]]
        day = str(recent["time"][-count].view("M8[ns]").astype("M8[D]"))
        move: dict[str, Any] = {"before": float(before), "close": float(close), "factor": 10.0**-power, "day": day}
        return Notice(Code.PRICE_UNKNOWN, rows=needed, **self._notes.place(recent["line"][-count]), **move)

    def _power_of(self, rows: Rows, i: int, before: float) -> int:
        """The power of ten by which a whole row lies above the last close; 0 if its move is the market's."""
        prices = np.array([rows[role][i] for role in OHLC if role in rows])
        prices = prices[~np.isnan(prices)]
        gap = math.log10(prices[0] / before)
        power = round(gap)
        away = abs(power) == 1 and self._power + power not in (self._believed, self._former)
        falls = away and power < 0
        fits = abs(gap - power) < (NEAR_A_CRASH if falls else NEAR)
        calm = math.log10(prices.max() / prices.min()) < (CALM if falls else FAR)
        if not (fits and calm) or _in_pennies(np.append(prices, before)[:, None])[0]:
            return 0
        if away and _stormy(recent := self._up_to(rows, i)):
            self._await_proof(recent, self._rows + i + 1, 1, power)
            return 0
        return power


def _stormy(recent: Rows) -> bool:
    """Whether the last row is a crash or a leap. A slip leaves an ordinary bar, and so does a split."""
    ranges = np.log10(recent.get("high", recent["close"]) / recent.get("low", recent["close"]))
    usual = ranges[:-1][ranges[:-1] > 0]
    wild = len(usual) >= FEWEST and ranges[-1] > max(WILD * np.median(usual), LEAST_WILD)
    return bool(wild or _volume_change(recent, 1) > STAMPEDE)


def _volume_change(recent: Rows, count: int) -> float:
    """By how many decades the volume of the last `count` rows lies above the usual one; NaN if that is not known."""
    volumes = recent.get("volume", np.zeros(count))
    usual, new = volumes[:-count][volumes[:-count] > 0], volumes[-count:]
    if len(usual) < FEWEST or not (new > 0).all():
        return math.nan
    return float(np.log10(new / np.median(usual)).mean())


def _moved(prices: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Divided by these powers of ten, to the very number that the right spelling gives."""
    prices, off = prices.copy(), np.flatnonzero(powers)
    prices[off] = [float(f"{price:.15g}") for price in prices[off] / 10.0 ** powers[off]]
    return prices


def _in_pennies(prices: np.ndarray) -> np.ndarray:
    """Which columns hold only prices like 0.0001 and 0.001, a few steps of such a share apart."""
    digits = prices / 10 ** np.floor(np.log10(prices) + 1e-6)
    return (np.isnan(prices) | ((prices < 0.5) & np.isclose(digits, np.rint(digits)))).all(axis=0)


class Jumps:
    """Counts the splits, crashes and spikes in an `Adjuster`'s bars, and refuses a damaged series. It changes none."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._last: Rows = {}  # the newest bar
        self._recent = np.empty(0)  # sizes of the newest moves
        self._written: list[np.ndarray] = []  # [2, ·]: each jump of the closes as written, and its line
        self._left: list[np.ndarray] = []  # the same for those that mending has left

    def add(self, rows: Rows, step: int | None) -> None:
        """`step` is the length of a bar; None for ticks."""
        columns: Rows = {role: rows[role] for role in ("time", WRITTEN, "volume") if role in rows}
        columns["close"] = rows["close"] * rows[FACTOR]
        before = {role: np.append(self._last.get(role, new[:1]), new[:-1]) for role, new in columns.items()}
        self._last = {role: new[-1:] for role, new in columns.items()}
        moves = np.log(columns["close"] / before["close"])
        sizes = np.abs(moves)
        history = np.concatenate((self._history(sizes), sizes))
        self._recent = history[-USUAL_OVER:] if len(history) > len(sizes) else self._recent
        self._written += _jumps(rows[WRITTEN], before[WRITTEN], rows)
        reach = np.maximum(sizes, _wicks(rows) / 2) if step else sizes  # long wicks are commoner
        if reach.max() < LEAST_OUTLIER:
            return

        self._left += _jumps(columns["close"], before["close"], rows)
        if (jumps := (sizes > JUMP) & ~rows[SPLIT]).any():
            splits = jumps & _like_splits(rows, before)
            self._notes.count("split", rows["line"][splits], rows["time"][splits])
            self._notes.count("jump", rows["line"][jumps & ~splits], rows["time"][jumps & ~splits])

        if len(history) > len(sizes):
            sums = np.append(0, history.cumsum())
            usual = (sums[USUAL_OVER:-1] - sums[: -USUAL_OVER - 1]) / USUAL_OVER
            if step:  # prices move on while a market is closed
                usual *= np.sqrt(np.clip((rows["time"] - before["time"]) / step / 4, 1, 16))
            outliers = (reach > np.maximum(OUTLIER * usual, LEAST_OUTLIER)) & (usual > 0) & ~jumps & ~rows[SPLIT]
            self._notes.count("outlier", rows["line"][outliers], rows["time"][outliers])

    def check(self) -> None:
        """Refuse a series that keeps jumping to another level and back. Splits and crashes do not come back."""
        for jumps, most_tenfold in (self._written, DAMAGED_TENFOLD), (self._left, 1):
            if not jumps:
                continue
            moves, lines = np.concatenate(jumps, axis=1)
            back = np.abs(moves[1:] + moves[:-1]) < 0.1 * np.abs(moves[1:])
            tenfold, unit = _are_tenfold(np.abs(moves)), self._notes.unit
            if (back & tenfold[1:]).sum() >= most_tenfold and tenfold.mean() > 0.5:
                raise AceformerError(
                    f"its price jumps by a power of ten {tenfold.sum():,} times, the first at {unit} "
                    f"{lines[tenfold][0]:.0f}. A spreadsheet may have moved the decimal point: mend those rows, or "
                    "export the file again and do not open it in one."
                )
            if back.sum() >= max(DAMAGED_OTHER, 0.4 * len(moves)):
                raise AceformerError(
                    f"its price jumps to another level or back {len(moves):,} times, the first at {unit} "
                    f"{lines[0]:.0f}. It may mix instruments, or plain and adjusted prices. Keep one series in a file, "
                    "or add a symbol column."
                )

    def _history(self, sizes: np.ndarray) -> np.ndarray:
        """The moves before these. The first bars have none, so their own median stands in, if they are enough."""
        if len(self._recent) or len(sizes) < OPENING_ROWS // 2:
            return self._recent
        opening = sizes[:OPENING_ROWS]
        return np.full(USUAL_OVER, 1.5 * np.median(opening[opening > 0]) if opening.any() else 0)


def _jumps(closes: np.ndarray, before: np.ndarray, rows: Rows) -> list[np.ndarray]:
    """The moves that neither a split nor a penny's coarse steps explain, with their lines; if there are any."""
    moves = np.log(closes / before)
    if (counted := (np.abs(moves) > JUMP) & ~rows[SPLIT]).any():
        counted[counted] = ~_a_penny_s_step(np.minimum(closes, before)[counted], np.abs(moves[counted]))
    return [np.array([moves[counted], rows["line"][counted]])] if counted.any() else []


def _like_splits(rows: Rows, before: Rows) -> np.ndarray:
    """A split comes overnight, by a simple ratio, and an ordinary bar follows. A crash is wild, and draws a crowd."""
    close = rows["close"]
    if "adj_close" in rows:  # it would have shown one
        return np.zeros(len(close), bool)
    gaps = np.log(rows.get("open", close) * rows[FACTOR] / before["close"])
    like = np.any([np.abs(np.abs(gaps) - ratio) < NEAR_A_SPLIT for ratio in SPLITS], axis=0)
    like &= rows["time"] // DAY > before["time"] // DAY
    like &= np.log(rows.get("high", close) / rows.get("low", close)) < QUIET
    if "volume" in rows:
        like &= rows["volume"] <= RUSH * np.exp(np.maximum(-gaps, 0)) * before["volume"]
    return like


def _wicks(rows: Rows) -> np.ndarray:
    """How far the high or the low lies beyond the open and the close."""
    close = rows["close"]
    body = np.log([close, rows.get("open", close)])
    above, below = np.log(rows.get("high", close)) - body.max(axis=0), body.min(axis=0) - np.log(rows.get("low", close))
    return np.maximum(above, below)


def _are_tenfold(sizes: np.ndarray) -> np.ndarray:
    decades = sizes / np.log(10)
    return np.abs(decades - np.rint(decades)) < 0.05


def _a_penny_s_step(lower: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """From 0.01 to 0.02, or from 0.002 to 0.003, is the least that such a price can move."""
    digit = lower / 10 ** np.floor(np.log10(lower) + 1e-6)
    return (lower < 0.5) & np.isclose(digit, np.rint(digit)) & (sizes < np.log(5))
