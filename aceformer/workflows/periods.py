"""Which bars a run trains on, and which it forecasts from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aceformer.config.commands import HOLDOUT, Holdout, Time
from aceformer.errors import AceformerError
from aceformer.features.scaler import arrays
from aceformer.market.bars import Bars
from aceformer.market.timeframe import period_end
from aceformer.model.forecasts import QUANTILES, Forecasts
from aceformer.model.model import Model
from aceformer.model.profile import fewest_profile_bars
from aceformer.model.training.dataset import cut_time
from aceformer.notices import Code, Notice
from aceformer.trading.backtest import portfolio_of
from aceformer.trading.market import Market
from aceformer.workflows.instruments import Instruments
from aceformer.workflows.models import CalendarEnd, Models, mismatches

YEAR_FIRST = re.compile(r"(\d{4})(?=[-./]\d+[-./]|\d{4})[-./]?(\d\d?)[-./]?(\d\d?)(?:[T ]+(\d.*))?", re.IGNORECASE)


@dataclass(frozen=True)
class Period:
    origins: np.ndarray  # the consecutive bars to forecast from
    trained_bars: int  # how many of the bars the profile is fitted on, and the baselines too
    in_sample: bool

    @property
    def span(self) -> tuple[int, int]:
        return int(self.origins[0]), int(self.origins[-1]) + 1


def training_bars(bars: Bars, end: Holdout) -> Bars:
    """The bars up to `until`, or else all but the share `holdout` at the end."""
    if end.until is not None:
        return bars.head(
            bars.table.index.searchsorted(parse_time(end.until, "--until", bars.utc, day_end=True), "right")
        )
    return bars.head(len(bars) - round(end.share * len(bars)))


def training_sets(instruments: Sequence[Bars], end: Holdout) -> list[Bars]:
    """The same for one instrument or many. Many are cut at one time, since they share their days."""
    if len(instruments) == 1 or end.until is not None or not end.share:
        return [training_bars(bars, end) for bars in instruments]
    time = cut_time(instruments, end.share)
    ends = (period_end(arrays(bars, ())[0], bars.timeframe.value) for bars in instruments)
    return [bars.head(int(own.searchsorted(time.value, "right"))) for bars, own in zip(instruments, ends, strict=True)]


def first_origin(model: Model, bars: Bars, start: Time | None, learnt: pd.Timestamp | None = None) -> int:
    """The bar of `start`, or else the one after the model's last and a policy's, which is `learnt`; for the pretrained
    model, the one after the first 80%. It comes no earlier than the model has the bars that it needs."""
    times, shape = bars.table.index, model.settings.shape
    if start is not None:
        first = times.searchsorted(parse_time(start, "--from", bars.utc))
    elif model.is_pretrained and not model.profile:
        first = len(training_bars(bars, Holdout()))
    else:
        first = times.searchsorted(model.seen_until(bars), "right")
    if start is None and learnt:
        first = max(first, times.searchsorted(learnt, "right"))
    return max(int(first), shape.window - 1 if model.profile else fewest_profile_bars(shape))


def period_of(model: Model, bars: Bars, origins: np.ndarray) -> Period:
    times, first = bars.table.index, int(origins[0])
    trained = int(times.searchsorted(model.profile.last_time, "right")) if model.profile else first
    return Period(origins, trained, in_sample=bool(times[first] <= model.seen_until(bars)))


def forecast_period(
    model: Model,
    bars: Bars,
    start: Time | None = None,
    end: Time | None = None,
    learnt: pd.Timestamp | None = None,
    traded: bool = True,
) -> Period:
    """From `first_origin` to `end`. It takes two bars to be `traded`."""
    times, first = bars.table.index, first_origin(model, bars, start, learnt)
    stop = len(bars) if end is None else times.searchsorted(parse_time(end, "--to", bars.utc, day_end=True), "right")
    if start is None and times[-1] <= model.last_time and not model.is_pretrained:
        raise AceformerError(
            f"{bars.name} has no bars after {model.last_time}, the last that the model was trained on. Give newer "
            "bars, train with a --holdout, or give --from for an in-sample run."
        )
    if start is None and learnt and times[-1] <= learnt:
        raise AceformerError(
            f"{bars.name} has no bars after {learnt}, the last that the policy learnt from. Give newer bars, run "
            "`research` with a --holdout, or give --from for an in-sample run."
        )
    if stop - first < 1 + traded:
        few = "Fewer than two" if traded else "No"
        begin = f"begin at {times[first]}" if first < len(bars) else "begin after its last bar"
        raise AceformerError(
            f"{few} bars of {bars.name} are left to forecast from. It runs from {times[0]} to {times[-1]}, "
            f"and forecasts would {begin}. Give more bars, or a wider --from and --to."
        )
    return period_of(model, bars, np.arange(first, stop))


def parse_time(value: Time, option: str, utc: bool, day_end: bool = False) -> pd.Timestamp:
    """A time on the bars' clock. A date alone means its start or, with `day_end`, the whole day."""
    unreadable = AceformerError(f'{option} {str(value)!r} is not a time. Write 2024-03-28 or "2024-03-28 16:00".')
    match = YEAR_FIRST.fullmatch(str(value).strip())
    if not match:
        raise unreadable
    year, month, day, clock = match.groups()
    try:
        time = pd.Timestamp(f"{year}-{month:0>2}-{day:0>2} {clock or '00:00'}").as_unit("ns")
        if day_end and not clock:
            time += pd.Timedelta(days=1) - pd.Timedelta(1, "ns")
    except (ValueError, OverflowError) as error:
        raise unreadable from error
    if time.tz and not utc:
        raise AceformerError(f"{option} has a UTC offset, but the data's times have none. Write it as the data does.")
    return time.tz_convert(None) if time.tz else time


Chosen = dict[str, tuple[Model, Period]]  # by symbol


def choose_periods(
    instruments: Instruments, models: Models, start: Time | None, end: Time | None
) -> tuple[Instruments, Chosen]:
    """The `periods_of` symbols that are to be traded, and those instruments alone."""
    every = instruments.bars
    chosen, left_out = periods_of(every, models, start, end, instruments.terms.policy.learnt_until)
    kept, others = (
        {symbol: bars for symbol, bars in every.items() if (symbol in chosen) == own} for own in (True, False)
    )
    ready = Instruments(kept, instruments.terms, others | instruments.pairs, (*instruments.notices, *left_out))
    check_trading(ready, {symbol: period.span for symbol, (_, period) in chosen.items()}, models.horizon)
    return ready, chosen


def periods_of(
    every: Mapping[str, Bars],
    models: Models,
    start: Time | None,
    end: Time | None,
    learnt: pd.Timestamp | None = None,
    traded: bool = True,
) -> tuple[Chosen, list[Notice]]:
    """Several symbols start together. One that has no bars to forecast from then is left out, with a warning."""
    chosen, errors = {}, {}
    if start is None and len(every) > 1 and models.first.is_pretrained:
        start = cut_time(list(every.values()), HOLDOUT)
        start = max(start, learnt + pd.Timedelta(seconds=1)) if learnt else start
    for symbol, bars in every.items():
        model = models.of(symbol)
        try:
            model.check(bars)
            chosen[symbol] = model, forecast_period(model, bars, start, end, learnt, traded)
        except AceformerError as error:
            errors[symbol] = error
    if not chosen:
        raise next(iter(errors.values()))
    firsts = [*errors.values()][:1]
    return chosen, [Notice(Code.SYMBOLS_LEFT_OUT, symbols=list(errors), error=str(first)) for first in firsts]


def period_notices(model: Model, bars: Bars, period: Period) -> list[Notice]:
    """On how well the fitted `model` suits these bars over the period."""
    first, last = period.origins[[0, -1]]
    notices = mismatches(model, bars, first)
    notices += CalendarEnd(bars, model.settings.shape.horizon).notices(bars.table.index[last].value)
    if period.in_sample and first >= period.trained_bars:
        notices.insert(0, Notice(Code.WEIGHTS_SAW_PRICES, model=model.name, until=str(model.last_time.date())))
    return notices


def check_trading(instruments: Instruments, spans: Mapping[str, tuple[int, int]], horizon: int) -> None:
    """Refuse now, and not after the forecasts, what would stop these symbols' bars from being traded on one account."""
    blank = np.ones((2, horizon, 1 + len(QUANTILES)))
    tested = {
        symbol: (
            instruments.bars[symbol],
            Forecasts.from_prices(instruments.bars[symbol], np.array([first, stop - 1]), blank),
        )
        for symbol, (first, stop) in spans.items()
    }
    portfolio_of(Market.of(tested, instruments.terms, instruments.pairs | instruments.bars), instruments.terms)
