"""A run's data that are given by name: their bars, what their sources state, and the exchange rates that they need."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from aceformer.config.reading import ReadOptions
from aceformer.config.tickers import TERMINAL, YAHOO, Ticker, ticker_of
from aceformer.errors import AceformerError, naming
from aceformer.feeds.exchanges import CryptoExchange
from aceformer.feeds.feed import Fetched, Provider, Wanted
from aceformer.feeds.terminal import MetaTrader, rate_pairs
from aceformer.feeds.yahoo import Yahoo, dollar_rate
from aceformer.market.bars import Bars
from aceformer.market.instrument import Instrument
from aceformer.market.read.bars import Frames, PriceTable, check_options
from aceformer.market.read.unfinished import AHEAD
from aceformer.market.timeframe import DAY
from aceformer.trading.currencies import Route, account_currency, route, whole_currency
from aceformer.trading.terms import Defaults, Terms
from aceformer.workflows.console import Console

RATE_DOUBT = 0.05  # by which a pair's last close may differ from the rate that the broker pays
OTHER_LOT = 1.5  # a factor between those that no move of a rate explains
SWAPS = ("swap_mode", "swap_long", "swap_short")


class Fetcher:
    """Fetches each ticker of one run once. `start` and `end` are those of the run's period, if it has one."""

    def __init__(self, console: Console, start: pd.Timestamp | None = None, end: pd.Timestamp | None = None) -> None:
        self._console = console
        self._usual = Wanted(DAY, 0, start and start.value, end and end.value)
        self._feeds: dict[str, Provider] = {}
        self._fetched: dict[tuple[Ticker, Wanted], Fetched] = {}

    def fetch(self, ticker: Ticker, options: ReadOptions, earnings: bool = False) -> Fetched:
        """At the options' time frame, or else by the day."""
        return self._fetch(ticker, replace(self._usual, length=check_options(options) or DAY, earnings=earnings))

    def table(self, fetched: Fetched, options: ReadOptions, frames: Frames | None = None) -> PriceTable:
        """Its rows, with the options' context and these further `frames` of it."""
        options, context = self.context(options, lambda own: [self.bars(fetched, own)])
        return fetched.table(options, {**(frames or {}), **context})

    def bars(self, fetched: Fetched, options: ReadOptions, frames: Frames | None = None) -> Bars:
        table = self.table(fetched, options, frames)
        with naming(fetched.ticker):
            return fetched.bars(table)

    def context(
        self, options: ReadOptions, read: Callable[[ReadOptions], Iterable[Bars]]
    ) -> tuple[ReadOptions, dict[str, pd.DataFrame]]:
        """The options with only the files of their --context, and the closed rows of its tickers.

        Those follow the period and the time frame of the bars that they are joined to, which `read` gives.
        """
        if not (tickers := [ticker for each in options.context if (ticker := ticker_of(each))]):
            return options, {}
        first = min(read(replace(options, context=())), key=lambda bars: bars.table.index[0])
        wanted = Wanted(first.timeframe.value, 0, first.table.index[0].value, closes_only=True)
        symbols = [ticker.symbol for ticker in tickers]
        rows = {
            str(ticker) if symbols.count(ticker.symbol) > 1 else ticker.symbol: self._fetch(ticker, wanted).closed_rows
            for ticker in tickers
        }
        return replace(options, context=tuple(each for each in options.context if not ticker_of(each))), rows

    def rate(self, ticker: Ticker, traded: Mapping[str, Bars]) -> Bars:
        """Daily bars, which reach back furthest. Beside bars on another clock, a close counts once surely past."""
        first = min(bars.table.index[0].value for bars in traded.values())
        pair = self.bars(self._fetch(ticker, Wanted(DAY, 0, first, closes_only=True)), ReadOptions(closes_only=True))
        if pair.utc == (utc := any(bars.utc for bars in traded.values())):
            return pair
        return replace(pair, table=pair.table.set_axis(pair.table.index + pd.Timedelta(AHEAD)), utc=utc)

    def with_rates(
        self, fetched: Mapping[str, Fetched], bars: Mapping[str, Bars], terms: Terms, pairs: Mapping[str, Bars]
    ) -> dict[str, Bars]:
        """The `pairs` with those that bring the fetched symbols' prices into the account's currency."""
        account, pairs = account_currency(terms, bars), dict(pairs)
        for symbol, own in fetched.items():
            instrument = terms.instrument(symbol)
            if account and instrument.currency and _worth(instrument, account, {**pairs, **bars}) is None:
                one, other = whole_currency(instrument.currency)[0], whole_currency(account)[0]
                if own.broker:
                    for ticker in rate_pairs(own.ticker, one, other):
                        with suppress(AceformerError):
                            pairs[ticker.symbol] = self.rate(ticker, bars)
                else:
                    for currency in (one, other):
                        if _worth(Instrument(symbol, currency=currency), "USD", {**pairs, **bars}) is None:
                            with naming(f"The rate of {currency}, which --rates can give too"):
                                ticker = dollar_rate(currency)
                                pairs[ticker.symbol] = self.rate(ticker, bars)
        return pairs

    def _fetch(self, ticker: Ticker, wanted: Wanted) -> Fetched:
        if (ticker, wanted) not in self._fetched:
            with naming(ticker), self._console.stage(f"Fetching {ticker}") as progress:
                if not ticker.symbol:
                    raise AceformerError(
                        "the name ends at its colon. Write yahoo:AAPL, binance:BTC/USDT or mt5:EURUSD."
                    )
                feed = self._feed(ticker.source)
                self._fetched[ticker, wanted] = feed.fetch(ticker, replace(wanted, now=time.time_ns()), progress)
        return self._fetched[ticker, wanted]

    def _feed(self, source: str) -> Provider:
        if source not in self._feeds:
            self._feeds[source] = (
                Yahoo() if source == YAHOO else MetaTrader() if source == TERMINAL else CryptoExchange(source)
            )
        return self._feeds[source]


def stated_costs(fetched: Fetched, given: Mapping[str, Any]) -> dict[str, Any]:
    """The costs that its source states. Swaps go together, and those in money hold only in the broker's currency."""
    broker, costs = fetched.broker, fetched.costs
    other_money = broker and costs.get("swap_mode") == "money" and given.get("currency") not in (None, broker.currency)
    without_swaps = other_money or any(name in given for name in SWAPS)
    return {name: value for name, value in costs.items() if not (without_swaps and name in SWAPS)}


def on_brokers_account(terms: Terms, fetched: Mapping[str, Fetched]) -> Terms:
    """With a terminal's currency and equity for those that the user has not given."""
    if not (broker := next((own.broker for own in fetched.values() if own.broker), None)):
        return terms
    if terms.costs.cash is None and (terms.costs.currency not in (None, broker.currency) or broker.equity <= 0):
        raise AceformerError(
            f"The terminal's account holds {broker.equity:,.2f} {broker.currency}, on which this run cannot be sized. "
            "Give the balance with --cash."
        )
    return terms.with_defaults(Defaults(currency=broker.currency, cash=broker.equity))


def at_todays_rates(
    terms: Terms, fetched: Mapping[str, Fetched], known: Mapping[str, Bars], account: str | None
) -> Terms:
    """For a trade of today: with the broker's own rate where the `known` bars give none, or another."""
    for symbol, rate, paid in _brokers_rates(terms, fetched, account):
        instrument = terms.instrument(symbol)
        worth = _worth(instrument, account, known)
        if worth is None or abs(worth * instrument.lot_size / paid - 1) > RATE_DOUBT:
            fixed = replace(terms.of(symbol), symbols={}, rate=rate)
            terms = replace(terms, symbols={**terms.symbols, symbol: fixed})
    return terms


def check_past_rates(
    terms: Terms, fetched: Mapping[str, Fetched], known: Mapping[str, Bars], account: str | None
) -> None:
    """Past bars did not know today's rate, so a pair must give theirs, and the lot must be the one that is paid on."""
    for symbol, _, paid in _brokers_rates(terms, fetched, account):
        instrument = terms.instrument(symbol)
        worth = _last_rate(route(instrument, account, known), known)
        if not 1 / OTHER_LOT < worth * instrument.lot_size / paid < OTHER_LOT:
            raise AceformerError(
                f"For a move of 1 in {symbol} the broker pays {paid:,.6g} {account} a lot, but its lot size and "
                f"currency give {worth * instrument.lot_size:,.6g}. Give --lot-size, which seems to be about "
                f"{paid / worth:.6g}, or correct --quote-currency."
            )


def _brokers_rates(
    terms: Terms, fetched: Mapping[str, Fetched], account: str | None
) -> Iterator[tuple[str, float, float]]:
    """Each symbol that is in the broker's currencies, its rate, and what a lot earns now on a move of 1."""
    for symbol, own in fetched.items():
        if (
            own.broker
            and own.broker.currency == account
            and terms.instrument(symbol).currency == own.instrument.currency
        ):
            yield symbol, own.broker.rate, own.broker.rate * own.instrument.lot_size


def _worth(instrument: Instrument, account: str | None, pairs: Mapping[str, Bars]) -> float | None:
    """Of one unit of its prices, at the pairs' last closes. None if they do not reach the account's currency."""
    try:
        return _last_rate(route(instrument, account, pairs), pairs)
    except AceformerError:
        return None


def _last_rate(way: Route, pairs: Mapping[str, Bars]) -> float:
    return way.factor * math.prod(pairs[name].table["close"].iloc[-1] ** power for name, power in way.pairs)
