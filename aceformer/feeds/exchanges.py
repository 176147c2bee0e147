"""Crypto exchanges, through ccxt. Only their public prices are asked for, so no key is needed."""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from aceformer.config.tickers import TERMINAL, YAHOO, Ticker
from aceformer.errors import AceformerError, quoted, reason_of
from aceformer.feeds import cache
from aceformer.feeds.feed import NO_NETWORK, TOO_OFTEN, Fetched, Wanted, missing_library
from aceformer.market.instrument import Instrument, coin
from aceformer.market.timeframe import SECOND
from aceformer.progress import Progress

MILLISECOND = 10**6
USUAL_PAGE, LARGEST_PAGE = 300, 1000  # rows; the first where ccxt does not know the exchange's limit
TIMEFRAME = re.compile(r"\d+[smh]|1d|1w")  # longer ones begin on other days than ours
COLUMNS = ["time", "open", "high", "low", "close", "volume"]


class CryptoExchange:
    """The `Provider` of one exchange."""

    def __init__(self, name: str) -> None:
        problem = f"there is no such file, and {quoted(name)} is"
        try:
            import ccxt
        except ImportError as error:
            raise AceformerError(
                f"{problem} not {YAHOO} or {TERMINAL}. If it is a crypto exchange: {missing_library('ccxt')}"
            ) from error
        if name not in ccxt.exchanges:
            near = difflib.get_close_matches(name, [YAHOO, TERMINAL, *ccxt.exchanges], 1, 0.7)
            mend = f"Did you mean {near[0]}?" if near else f"Use {YAHOO}, {TERMINAL}, or an exchange such as binance."
            raise AceformerError(f"{problem} no source of prices. {mend}")
        self._ccxt, self._exchange = ccxt, getattr(ccxt, name)({"timeout": 30_000, "requests_trust_env": True})

    def fetch(self, ticker: Ticker, wanted: Wanted, progress: Progress) -> Fetched:
        exchange = self._exchange
        if not (exchange.has.get("fetchOHLCV") and exchange.timeframes):
            raise AceformerError(f"{exchange.name} gives no bars. Name another exchange.")
        names = {exchange.parse_timeframe(n) * SECOND: n for n in exchange.timeframes if TIMEFRAME.fullmatch(n)}
        length = wanted.row_length(names)
        with self._asking():
            market = self._market(ticker.symbol)
            download = partial(self._download, market["symbol"], names[length], length, wanted.now, progress)
            rows = cache.history(ticker, length, wanted.since(length), download)
        forming = wanted.now < rows.index[-1].value + length
        costs = {"fee": market["taker"]} if (market.get("taker") or 0) > 0 else {}
        return Fetched(ticker, rows, length, wanted.length, forming, self._instrument(ticker.symbol, market), costs)

    def _market(self, symbol: str) -> Mapping[str, Any]:
        exchange = self._exchange
        markets = exchange.load_markets()
        if not markets:
            raise AceformerError(f"the reply of {exchange.name} holds no markets. Try again later.")
        if symbol not in markets and symbol not in exchange.markets_by_id:
            near = difflib.get_close_matches(symbol.replace("-", "/"), list(markets), 3)
            mend = f"It has {', '.join(near)}." if near else "Write it as in BTC/USDT, or BTC/USDT:USDT for a swap."
            raise AceformerError(f"{exchange.name} has no such market. {mend}")
        market = exchange.market(symbol)
        if market["contract"] and (market["option"] or not market["linear"]):
            raise AceformerError(
                "its profit is not its price's move times a size, so it cannot be sized here. Name a spot market, or "
                "a linear one such as BTC/USDT:USDT."
            )
        return market

    def _instrument(self, symbol: str, market: Mapping[str, Any]) -> Instrument:
        usual, mode = coin(symbol, market["base"], market["quote"]), self._exchange.precisionMode

        def step(of: str) -> float | None:
            """Exchanges state it outright, or in decimals, or else in significant digits, which make no grid."""
            stated = market["precision"].get(of)
            if stated is None or mode == self._ccxt.SIGNIFICANT_DIGITS:
                return None
            return float(stated) if mode == self._ccxt.TICK_SIZE else float(f"1e{-int(stated)}")

        def least(of: str) -> float:
            return float(((market.get("limits") or {}).get(of) or {}).get("min") or 0)

        lot_step = max(step("amount") or (1.0 if market["contract"] else usual.lot_step), 1e-8)
        lot_size = market.get("contractSize") or 1.0
        return replace(
            usual,
            lot_size=lot_size,
            lot_step=lot_step,
            tick=step("price"),
            min_units=max(least("amount"), least("market")) * lot_size,  # market orders may have a limit of their own
            min_value=least("cost"),
        )

    def _download(
        self, symbol: str, timeframe: str, length: int, now: int, progress: Progress, since: int, until: int | None
    ) -> pd.DataFrame:
        """A `cache.Download`. It goes back page by page, since exchanges differ on what precedes a listing."""
        size = min(self._exchange.feature_value(symbol, "fetchOHLCV", "limit") or USUAL_PAGE, LARGEST_PAGE)
        first, last, step = since // MILLISECOND, (until or now) // MILLISECOND, length // MILLISECOND
        rows: list[list[float]] = []
        for end in range(last, first, -(size - 1) * step):
            progress((last - end) / (last - first))
            try:
                page = self._span(symbol, timeframe, step, size, max(end - (size - 1) * step, first), end)
            except self._ccxt.BadRequest:  # how some say that they keep nothing so old
                if not (rows or until):
                    raise
                break
            if not page:
                break
            rows += page
        table = pd.DataFrame([row[: len(COLUMNS)] for row in rows], columns=COLUMNS, dtype=float)
        times = pd.DatetimeIndex(pd.to_datetime(table.pop("time").astype("int64"), unit="ms", utc=True))
        return table.set_axis(times)[~times.duplicated()].sort_index()

    def _span(self, symbol: str, timeframe: str, step: int, size: int, start: int, end: int) -> list[list[float]]:
        """All the rows from `start` to before `end`, in milliseconds, however few come at once."""
        rows: list[list[float]] = []
        while start < end:
            page = self._exchange.fetch_ohlcv(symbol, timeframe, start, size)
            if not (page := [row for row in page if start <= row[0] < end]):
                break
            rows, start = rows + page, page[-1][0] + step
        return rows

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Each failure becomes our message."""
        ccxt, name = self._ccxt, self._exchange.name
        try:
            yield
        except AceformerError:
            raise
        except (ccxt.DDoSProtection, ccxt.RateLimitExceeded) as error:
            raise AceformerError(f"{name} {TOO_OFTEN}") from error
        except (ccxt.ExchangeNotAvailable, ccxt.RestrictedLocation, ccxt.AuthenticationError) as error:
            raise AceformerError(
                f"{name} refuses to answer: it is down, does not serve your country, or wants a key. Try again later, "
                "or name another exchange."
            ) from error
        except ccxt.NetworkError as error:
            raise AceformerError(f"{name} cannot be reached. {NO_NETWORK}") from error
        except Exception as error:  # it takes a reply apart unchecked, so a strange one can raise anything
            raise AceformerError(
                f"the reply of {name} cannot be read ({quoted(reason_of(error))}). Try again later. If it lasts, run "
                "`pip install --upgrade ccxt`."
            ) from error
