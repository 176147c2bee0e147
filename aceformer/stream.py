"""`Stream`, for a program that has its bars one at a time, and the reading of each such bar."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from aceformer.api import AnyModel
from aceformer.config.commands import Following, RunOptions
from aceformer.config.model import Learning
from aceformer.config.reading import ReadOptions
from aceformer.config.tickers import Ticker
from aceformer.errors import AceformerError
from aceformer.market.bars import CONTEXT, SIGNAL, STOP, STRATEGY, TARGET, Bar, Bars, Reason
from aceformer.market.live.filter import BarFilter
from aceformer.market.read.bars import DEFAULTS, bars_from_frame, read_bars
from aceformer.market.timeframe import period_end, timeframe_name
from aceformer.model.model import Model
from aceformer.notices import Code, Notice
from aceformer.report.notices import say
from aceformer.trading.signals import MEND
from aceformer.trading.types import bar_rows
from aceformer.workflows.live.session import Session, Study
from aceformer.workflows.live.signals import Signal
from aceformer.workflows.models import mismatches
from aceformer.workflows.request import Data, Request

PRICES = ("open", "high", "low", "close")
POINTS = 50  # a whole-numbered spread so many times the usual one is in points

GivenBar: TypeAlias = Mapping[str, Any] | pd.Series | np.void  # the last is a record of a structured array


class Stream:
    """`study_online` a bar at a time. `data` holds the bars so far, and `step` takes each one that closes later.

    It takes the options of `study_online`, but for those of a period, a folder, `follow` and `rates`.
    """

    def __init__(self, data: Data | Mapping[str, Data], model: AnyModel = None, **options: Any) -> None:
        refused = RunOptions.declared(but=("device", "strategy")) | Following.declared()
        if unusable := options.keys() & refused.keys():
            raise AceformerError(f"A Stream takes no `{min(unusable)}`. Leave it out, or call `study_online`.")
        request = Request.of("study-online", data, model=model, **options)
        learning, models, sources = request.config[Learning], request.models(), request.sources
        request = request.with_strategy(models.horizon, models.first)
        instruments = request.read(models.first)
        if len(instruments.bars) > 1:
            raise AceformerError("A Stream takes one instrument. Pick it with `reading=ReadOptions(symbols=...)`.")
        [(symbol, past)] = instruments.bars.items()
        # Only the first step's time shows whether a bar that may have been open was meant as a closed one.
        doubtful = past.unfinished is not None and past.unfinished.reason is Reason.MAYBE_OPEN
        closed, past = past, replace(past.reopened(), notices=past.notices[:-1]) if doubtful else past
        model, reading = models.of(symbol).fitted(past, len(past)), request.reading_of(symbol)
        self._warn = request.console.warn
        self._warn([*past.notices, *mismatches(model, past, len(past))])
        learnt = max(model.last_time, instruments.terms.policy.learnt_until or model.last_time)
        if past.table.index[-1] < learnt:
            self._warn([Notice(Code.STREAM_IN_SAMPLE, until=str(learnt))])
        if isinstance(source := next(iter(sources.values())), Ticker):
            points = 1 / (instruments.terms.of(symbol).costs.point or math.nan)
        else:
            points = points_per_unit(past, source, reading)
        study = Study(model, request.device(), instruments.terms.of(symbol), learning, symbol)
        self._reader_after = partial(BarReader, inputs=model.instrument.scaler.columns, points=points, reading=reading)
        self._start(study, past)
        self._without_last = (replace(study, model=models.of(symbol)), closed) if doubtful else None

    def __repr__(self) -> str:
        forecaster = self._session.forecaster
        return f"<Stream of {forecaster.model.timeframe} bars, up to {pd.Timestamp(forecaster.last_time)}>"

    def step(self, bar: GivenBar) -> Signal:
        """Take a closed bar, and give the forecast at its close with the order for the next open.

        A bar with a wild time or price is held back until the next one bears it out. It draws a warning, and the last
        signal comes again, with the reason "held_back" and the order to keep its position.
        """
        if self._without_last:
            study, closed = self._without_last
            if self._reader_after(closed).read(bar)[0].time == self._session.forecaster.last_time:
                self._start(replace(study, model=study.model.fitted(closed, len(closed))), closed)
            self._without_last = None
        try:
            return self._step(bar)
        finally:
            self._warn(self._take_notices())

    def learn(self) -> None:
        """Learn from the last bar now, while there is time. Otherwise the next `step` does it, to the same effect."""
        self._session.learn()
        self._warn(self._take_notices())

    @property
    def model(self) -> Model:
        """The model as adapted so far."""
        return self._session.forecaster.adapted_model()

    def _start(self, study: Study, past: Bars) -> None:
        self._session, self._reader = Session(study, past, len(past)), self._reader_after(past)
        self._filter = BarFilter(past.timeframe.value)
        self._filter.learn(past)
        self._last: Signal | None = None

    def _step(self, bar: GivenBar) -> Signal:
        """A bar that was held back is forecast and learnt from with the one that bears it out, but not traded."""
        session, believed = self._session, self._filter.push(*self._reader.read(bar))
        if not believed:
            if self._last is None:
                assert self._filter.holding
                raise AceformerError(f"{say(self._filter.holding)} There is no signal yet: give the next bar.")
            return replace(self._last, action="hold" if self._last.lots else "wait", reason="held_back")
        for candidate in believed:
            row, values = self._reader.accept(*candidate)
            if session.consults:  # only then is a table built, which takes longer than the forecast
                [consulted] = bar_rows(session.consult(self._reader.last_bar()))
                row = row._replace(signal=consulted.signal, stop=consulted.stop, target=consulted.target)
            session.take([row], values)
        decided = session.decide()
        assert decided, "a simulated account always knows how it stands"
        self._last = decided[0]
        return self._last

    def _take_notices(self) -> list[Notice]:
        forecaster = self._session.forecaster
        ended = forecaster.calendar_end.notices(forecaster.last_time) if self._last else []
        return [*self._filter.take_notices(), *ended, *forecaster.take_undone()]


def points_per_unit(past: Bars, data: Data, options: ReadOptions) -> float:
    """How many of the source's own spread units make a price unit. NaN if it has no spread above zero to tell by."""
    if options.point:
        return 1 / options.point
    if "spread" not in past.table or not (quoted := past.table["spread"] > 0).any():
        return math.nan
    read = partial(bars_from_frame, data) if isinstance(data, pd.DataFrame) else partial(read_bars, data)
    written = read(replace(options, point=1, timeframe=timeframe_name(past.timeframe), features=(), context=()))
    return float(round((written.table["spread"] / past.table["spread"])[quoted].iloc[-1]))


class BarReader:
    """Reads the bars that follow `past`, which says what columns they have. It builds no table, for speed."""

    def __init__(
        self, past: Bars, inputs: tuple[str, ...], points: float = 1.0, reading: ReadOptions = DEFAULTS
    ) -> None:
        """`inputs` are the columns that the model reads, and `points` is the past bars' `points_per_unit`."""
        table, self.points, self.opening = past.table, points, past.opening
        self.inputs, self.utc, self.timeframe, self.time = inputs, past.utc, past.timeframe, table.index[-1].value
        needed = [name for name in table if name in (*inputs, *PRICES, "spread")]
        self.keys = {name: name.removeprefix(CONTEXT).lower() for name in needed}
        strategy = {SIGNAL: reading.signal, STOP: reading.stop_column, TARGET: reading.target_column}
        self.keys |= {name: key.strip().lower() for name, key in strategy.items() if key}
        carried = [*past.extras, SIGNAL] if reading.signal else [*past.extras]  # a missing value is the last one known
        self.extras = table[carried].iloc[-1].to_dict()
        self._past = past.part(len(past) - 1)
        self.usual_spread = table["spread"][table["spread"] > 0].median() if "spread" in table else math.nan

    def read(self, bar: GivenBar) -> tuple[Bar, dict[str, Any]]:
        """With all its columns. Nothing changes until they are accepted."""
        given = _fields(bar)
        stamp = given.get("time", getattr(bar, "name", None))
        from_terminal = "time" in given and isinstance(stamp, Real)  # a row's name may be its mere number
        time = self._time(stamp, epoch=from_terminal)
        row = {name: _number(given, key) for name, key in self.keys.items()}
        for name in PRICES:
            if not 0 < row.get(name, 1) < math.inf:
                raise AceformerError(f"The bar's {name} is {row[name]:g}. Prices must be above zero.")
        for name in ("volume", "tick_volume"):
            if row.get(name, 0) < 0:
                raise AceformerError(f"The bar's {name} is {row[name]:g}. Give zero or more, or None if it is unknown.")
        if abs(row.get(SIGNAL, 0)) > 1:
            raise AceformerError(f"The bar's {self.keys[SIGNAL]} is {row[SIGNAL]:g}. Give {MEND}.")
        row |= {name: 0.0 for name in (STOP, TARGET) if math.isnan(row.get(name, 0))}  # as `Bar` has a missing one
        row["spread"] = self._spread(row.get("spread", 0.0), from_terminal)
        prices = [row[name] for name in PRICES if name in row]
        row |= {"high": max(prices), "low": min(prices)}
        # Without an open, an order fills at the close, so this bar's earlier high and low cannot touch it.
        open_, high, low = (row[name if "open" in row else "close"] for name in ("open", "high", "low"))
        volumes = {name: given.get(name) for name in ("volume", "tick_volume")}
        return Bar(time, open_, high, low, row["close"], row["spread"]), volumes | row

    def accept(self, bar: Bar, row: dict[str, Any]) -> tuple[Bar, np.ndarray]:
        """Go on from a bar that was read. Gives it with its signal, and its `inputs` [1, ·]."""
        self.time = bar.time
        self.extras = {name: last if math.isnan(row[name]) else row[name] for name, last in self.extras.items()}
        self._row = row = row | self.extras
        strategy = (row.get(name, math.nan) for name in STRATEGY)
        return Bar(*bar[:6], *strategy), np.array([[row[name] for name in self.inputs]])

    def last_bar(self) -> Bars:
        """The one that was accepted last. A column that neither the model nor the broker reads may be missing."""
        index = pd.DatetimeIndex([self.time], dtype="M8[ns]", name="time")
        return replace(self._past, table=pd.DataFrame([self._row], index, self._past.table.columns, float))

    def _spread(self, spread: float, from_terminal: bool) -> float:
        """In price units. A terminal's row counts it as the past bars did; in another, its size must show that."""
        if not (spread > 0 and spread.is_integer()):
            return spread if spread > 0 else 0.0
        if from_terminal and math.isnan(self.points):
            raise AceformerError(
                f"The bar's spread is {spread:g}, and the past bars have none to show its unit. Give that with "
                "`reading=ReadOptions(point=...)`, or 1 for price units."
            )
        nearer_as_points = self.points > 1 and spread > math.sqrt(self.points) * self.usual_spread
        if from_terminal or nearer_as_points:
            spread /= self.points
        if spread > POINTS * self.usual_spread and not self.points > 1:
            raise AceformerError(
                f"The bar's spread is {spread:g}, where {self.usual_spread:g} is usual. Give it in price units, not "
                "in points."
            )
        return spread

    def _time(self, value: Any, epoch: bool) -> int:
        try:
            if isinstance(value, Real):
                value = pd.Timestamp(value, unit="s") if epoch else None
            time = pd.Timestamp(value).as_unit("ns")
        except (TypeError, ValueError, OverflowError) as error:
            raise AceformerError(f"The bar's time, {value!r}, is not a time.") from error
        if time is pd.NaT:
            raise AceformerError("A bar needs its opening time: a datetime, ISO text or epoch seconds under 'time'.")
        if time.tz and not self.utc:
            raise AceformerError("The bar's time has a UTC offset, but those of the past bars have none.")
        if self.opening:
            offset = pd.Timedelta(time.utcoffset() or 0).value
            time = pd.Timestamp(self.opening.of(np.array([time.value]), np.array([offset]))[0][0])
        if time.value <= self.time:
            raise AceformerError(f"The bar of {time} is not after the last one, of {pd.Timestamp(self.time)}.")
        if time.value < period_end(np.array([self.time]), self.timeframe.value)[0] - self.timeframe.value // 4:
            raise AceformerError(
                f"The bar of {time} is too soon after that of {pd.Timestamp(self.time)}. Give closed "
                f"{timeframe_name(self.timeframe)} bars."
            )
        return time.value


def _fields(bar: GivenBar) -> dict[str, Any]:
    """By their names in lower case."""
    if isinstance(bar, np.void) and bar.dtype.names:
        bar = {name: bar[name] for name in bar.dtype.names}
    if not isinstance(bar, Mapping | pd.Series):
        raise AceformerError(f"A bar must be a dict, a DataFrame's row or a NumPy record, not a {type(bar).__name__}.")
    given = {str(key).lower(): value for key, value in bar.items()}
    return {"volume": given["real_volume"]} | given if "real_volume" in given else given


def _number(given: Mapping[str, Any], key: str) -> float:
    try:
        number = math.nan if given[key] is None else float(given[key])
    except KeyError as error:
        raise AceformerError(f"The bar has no {key!r}, which the past bars have.") from error
    except (TypeError, ValueError) as error:
        raise AceformerError(f"The bar's {key} is {given[key]!r}, which is not a number.") from error
    if math.isinf(number):
        raise AceformerError(f"The bar's {key} is infinite.")
    return number
