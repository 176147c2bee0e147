"""Yahoo Finance, through yfinance."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from aceformer.config.tickers import YAHOO, Ticker
from aceformer.errors import AceformerError, quoted, reason_of
from aceformer.feeds import cache
from aceformer.feeds.feed import NO_NETWORK, TOO_OFTEN, Fetched, Wanted, missing_library
from aceformer.market.bars import column_arrays
from aceformer.market.instrument import (
    EXCHANGE_OF,
    KNOWN_COINS,
    MONEY,
    SAME_EXCHANGE,
    Instrument,
    Kind,
    coin,
    named,
)
from aceformer.market.read.closes import FalseCloses
from aceformer.market.timeframe import DAY, HOUR, MINUTE, SECOND
from aceformer.notices import Code, Notice
from aceformer.progress import Progress

INTERVALS = {  # by length: Yahoo's name, the days for which it keeps them, and the most days in one request
    MINUTE: ("1m", 29, 7),
    **{minutes * MINUTE: (f"{minutes}m", 59, 59) for minutes in (2, 5, 15, 30)},
    HOUR: ("1h", 729, 729),
    DAY: ("1d", 36_500, 36_500),
}
DELAY = 30 * MINUTE  # by which its prices may be behind the market
EARNINGS_LAST = 12 * HOUR  # before they are fetched again
PRICES = ["open", "high", "low", "close"]
CENTS = {"GBp": "GBX", "ZAc": "ZAC", "USX": "USC"}
METAL_FUTURES = {"GC=F": ("XAU", 100), "MGC=F": ("XAU", 10), "SI=F": ("XAG", 5000), "SIL=F": ("XAG", 1000)}  # ounces
BEFORE_THE_DOLLAR = ("EUR", "GBP", "AUD", "NZD")
UNKNOWN = "Yahoo knows no such ticker. Write it as finance.yahoo.com does: AAPL, VOD.L, EURUSD=X, GC=F, BTC-USD, ^GSPC."


class Yahoo:
    """The `Provider` of yahoo:."""

    def fetch(self, ticker: Ticker, wanted: Wanted, progress: Progress) -> Fetched:
        length = wanted.row_length(INTERVALS)
        with _asking() as yfinance:
            chart = _Chart(yfinance, ticker.symbol, length, wanted.now, progress)
            rows = cache.history(ticker, length, wanted.since(length), chart.download)
            about = chart.about
            days_of_pair = length == DAY and about["instrumentType"] == "CURRENCY"
            if days_of_pair and not wanted.closes_only and FalseCloses().among(column_arrays(rows))[-1]:
                # Its hours are right, and unlike the next day's open they give the newest close too.
                hourly = _Chart(yfinance, ticker.symbol, HOUR, wanted.now, progress)
                hours = cache.history(ticker, HOUR, wanted.since(HOUR), hourly.download)
                rows = _weekdays(hours.tz_convert(about["exchangeTimezoneName"]))
        reports = wanted.earnings and about["instrumentType"] == "EQUITY"
        earnings = _earnings(ticker, about["exchangeTimezoneName"], wanted.now) if reports else None
        undated = reports and (earnings is None or earnings[-1].value < wanted.now)
        return Fetched(
            ticker,
            rows.tz_convert(about["exchangeTimezoneName"]),
            length,
            wanted.length,
            _is_forming(rows.index[-1].value, length, about, wanted.now),
            _instrument(ticker.symbol, about),
            earnings=earnings,
            notices=(Notice(Code.NO_EARNINGS_DATE),) if undated else (),
        )


def dollar_rate(currency: str) -> Ticker:
    """The pair of this currency or coin with the dollar, the way round that is traded."""
    if currency in KNOWN_COINS.split("|"):
        return Ticker(YAHOO, f"{currency}-USD")
    after = currency in MONEY.split("|") and currency not in BEFORE_THE_DOLLAR
    return Ticker(YAHOO, f"{currency}=X" if after else f"{currency}USD=X")


class _Chart:
    """One ticker's rows of one length."""

    def __init__(self, yfinance: Any, symbol: str, length: int, now: int, progress: Progress) -> None:
        self._ticker, self._missing = yfinance.Ticker(symbol), yfinance.exceptions.YFPricesMissingError
        self._length, self._now, self._progress = length, now, progress
        self.about: Mapping[str, Any] = {}  # what came with the first rows

    def download(self, since: int, until: int | None) -> pd.DataFrame:
        """A `cache.Download`. It goes back page by page, until one is empty."""
        _, days_kept, days_at_once = INTERVALS[self._length]
        since, last = max(since, self._now - days_kept * DAY), until or self._now
        pages: list[pd.DataFrame] = []
        for end in range(last, since, -days_at_once * DAY):
            self._progress((last - end) / (last - since))
            page = self._page(max(end - days_at_once * DAY, since), None if end == self._now else end)
            if page is None:
                break
            pages.append(page)
        if not pages:
            return pd.DataFrame(index=pd.DatetimeIndex([], tz="UTC"))
        rows = pd.concat(pages)
        return rows[~rows.index.duplicated()].sort_index()

    def _page(self, start: int, end: int | None) -> pd.DataFrame | None:
        period = {"start": start // SECOND, "end": end and end // SECOND, "interval": INTERVALS[self._length][0]}
        try:
            page = self._ticker.history(auto_adjust=False, timeout=30, **period)
        except self._missing:
            return None
        self.about = self.about or self._about()
        # Its closes are without splits already. Only days have adjusted ones, without dividends too.
        adjusting = "adj close" if self._length == DAY else "dividends"
        page = page.rename(columns=str.lower).dropna(subset="close")[[*PRICES, "volume", adjusting]].astype(float)
        page[PRICES] = page[PRICES].where(page[PRICES] > 0)  # old opens are 0, and oil once closed below it
        return page.tz_convert("UTC").rename_axis("time")

    def _about(self) -> dict[str, Any]:
        told = self._ticker.get_history_metadata()  # to read all of it would make another request
        keys = "currency", "instrumentType", "exchangeTimezoneName", "regularMarketTime", "currentTradingPeriod"
        return {key: told.get(key) for key in keys}


@contextmanager
def _asking() -> Iterator[Any]:
    """Gives yfinance, which then raises its failures instead of logging them. Each becomes our message."""
    try:
        import yfinance
    except ImportError as error:
        raise AceformerError(f"yfinance cannot be loaded. {missing_library('yfinance')}") from error
    logger, debug = logging.getLogger("yfinance"), yfinance.config.debug
    before = logger.disabled, debug.hide_exceptions
    logger.disabled, debug.hide_exceptions = True, False
    try:
        yield yfinance
    except AceformerError:
        raise
    except Exception as error:  # it takes a reply apart unchecked, so a strange one can raise anything
        raise AceformerError(_trouble(error, yfinance.exceptions)) from error
    finally:
        logger.disabled, debug.hide_exceptions = before


def _trouble(error: Exception, errors: Any) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.YFRateLimitError):
        return f"Yahoo {TOO_OFTEN}"
    if isinstance(error, errors.YFTickerMissingError) or status in (401, 404):  # of the second place where it looks
        return UNKNOWN
    if isinstance(error, OSError) and not isinstance(error, ValueError) and not status:
        return f"Yahoo cannot be reached. {NO_NETWORK}"
    return (
        f"Yahoo's reply cannot be read ({quoted(reason_of(error))}). Try again later. If it lasts, run "
        "`pip install --upgrade yfinance`."
    )


def _weekdays(hours: pd.DataFrame) -> pd.DataFrame:
    """Sunday's hours count to Monday, and Saturday's to Friday. The first day is left out, as it may lack some."""
    dates = hours.index.tz_localize(None).normalize()
    dates += pd.to_timedelta((dates.day_of_week == 6).astype(int) - (dates.day_of_week == 5), unit="D")
    days = hours.groupby(dates).agg({"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"})
    return days.tz_localize(hours.index.tz).rename_axis("time").iloc[1 if len(days) > 1 else 0 :]


def _is_forming(opened: int, length: int, about: Mapping[str, Any], now: int) -> bool:
    """A day's last row ends with the session. It is whole once Yahoo has a later trade, or has had time to get one."""
    end, traded = opened + length, about["regularMarketTime"]
    if session := (about["currentTradingPeriod"] or {}).get("regular"):
        end = min(end, session["end"].value) if opened < session["end"].value else end
    return now < end + DELAY and not (isinstance(traded, pd.Timestamp) and traded.value >= end)


def _instrument(symbol: str, about: Mapping[str, Any]) -> Instrument:
    """Yahoo tells the kind and the currency. A name alone misleads: GOLD and ES are shares."""
    kind, currency = about["instrumentType"], CENTS.get(about["currency"], about["currency"])
    if kind in ("EQUITY", "ETF", "MUTUALFUND"):
        suffix = symbol.rpartition(".")[2] if "." in symbol else "US"
        suffix = SAME_EXCHANGE.get(suffix, suffix)
        exchange = suffix if suffix in EXCHANGE_OF else None
        return Instrument(symbol, Kind.SHARE, None, currency, abroad=suffix != "US", lot_step=1, exchange=exchange)
    if kind == "CRYPTOCURRENCY":
        return coin(symbol, symbol.rpartition("-")[0], currency)
    if symbol in METAL_FUTURES:  # in hundredths of a contract, as brokers' lots of the metal are
        metal, ounces = METAL_FUTURES[symbol]
        return replace(named(f"{metal}USD"), symbol=symbol, lot_size=ounces)
    usual = named(symbol) if kind == "CURRENCY" else Instrument(symbol)
    return replace(usual, currency=currency or usual.currency)


def _earnings(ticker: Ticker, zone: str, now: int) -> pd.DatetimeIndex | None:
    """The past dates and the next. The bars do not depend on them, so after a failure the cached ones serve."""
    path = cache.path_of(ticker, "earnings")
    dates, fetched = cache.load(path) or (None, 0)
    if not 0 <= now - fetched < EARNINGS_LAST:
        with suppress(AceformerError), _asking() as yfinance:
            listed = yfinance.Ticker(ticker.symbol).get_earnings_dates(limit=100)
            if listed is not None and len(listed):
                dates = pd.DataFrame({"time": pd.to_datetime(listed.index, utc=True)})
                cache.store(path, dates, now)
    if dates is None:
        return None
    times = pd.DatetimeIndex(dates["time"]).tz_convert(zone).sort_values()
    return times[~pd.Index(times.date).duplicated()]  # it lists the call as well
