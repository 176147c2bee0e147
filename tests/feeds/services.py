"""Yahoo and Binance on loopback, for the real yfinance and ccxt.

The replies are written from those libraries' own source and docs. The real services have not been met.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import pandas as pd

PRICES = ["open", "high", "low", "close"]
YAHOO_DAYS = {"1m": (30, 8), "5m": (60, 60), "1h": (730, 730)}  # that it keeps, and that one request may span
NOT_FOUND = {"code": "Not Found", "description": "No data found, symbol may be delisted"}


def walk(times, price, digits=2, swing=0.01, seed=0):
    """Bars that open at these times, and end near `price`."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, swing / 2, (len(times), 4)).cumsum().reshape(-1, 4)
    path = (price * np.exp(steps - steps[-1, -1])).round(digits)
    columns = path[:, 0], path.max(axis=1), path.min(axis=1), path[:, -1], rng.integers(1000, 9999, len(times))
    return pd.DataFrame(dict(zip([*PRICES, "volume"], columns, strict=True)), times.tz_convert("UTC"), dtype=float)


@dataclass
class Listing:
    """One of Yahoo's tickers. Its days are stamped with the session's open."""

    rows: pd.DataFrame
    kind: str = "EQUITY"
    currency: str | None = "USD"
    zone: str = "America/New_York"
    hours: tuple[str, str] = ("09:30", "16:00")
    interval: str = "1d"
    dividends: dict = field(default_factory=dict)  # by the time of the row that goes without them
    earnings: list = field(default_factory=list)  # in New York's time

    @classmethod
    def daily(cls, last, price, count=600, digits=2, swing=0.01, **more):
        own = cls(None, **more)
        days = pd.date_range(end=last, periods=count, freq="D" if own.kind == "CRYPTOCURRENCY" else "B")
        own.rows = walk((days + pd.Timedelta(own.hours[0] + ":00")).tz_localize(own.zone), price, digits, swing)
        return own

    @classmethod
    def pair(cls, last, price, currency):
        london = {"zone": "Europe/London", "hours": ("00:00", "23:59")}
        return cls.daily(last, price, 700, 5, 0.003, kind="CURRENCY", currency=currency, **london)


class Services:
    """Answers for every host at one port: /HOST/PATH. It shows the rows that have opened by `now`."""

    def __init__(self, now):
        self.now, self.listings, self.candles = now, {}, {}
        self.requests = []  # each one's path and query
        self.fault = lambda path, query: None  # or a status and a body, in place of the usual reply
        self.page = 1000  # the most candles in a reply
        services = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                path, query = unquote(url.path), dict(parse_qsl(url.query))
                services.requests.append((path, query))
                status, body = services.fault(path, query) or services.reply(path, query)
                content = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_): ...

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def asked(self, part):
        """The queries for rows, of the paths that hold `part`, since the last call."""
        found = [query for path, query in self.requests if part in path and "range" not in query]
        self.requests = []
        return found

    def reply(self, path, query):
        if path.endswith("/getcrumb"):
            return 200, "Ab1.crumb"
        if "/v8/finance/chart/" in path:
            return self._chart(path.rpartition("/")[2], query)
        if path.endswith("/v7/finance/quote"):
            return 200, {"quoteResponse": {"result": [], "error": None}}
        if path.endswith("/calendar/earnings"):
            return 200, self._earnings(query["symbol"])
        if path.endswith("/exchangeInfo"):
            return 200, {"timezone": "UTC", "symbols": MARKETS[path.split("/")[2]]}
        if path.endswith("/klines"):
            return 200, self._klines(query)
        return 404, "<html>Not Found</html>"  # as fc.yahoo.com answers, too

    def _chart(self, symbol, query):
        if not (own := self.listings.get((symbol, query["interval"])) or self.listings.get(symbol)):
            return 404, {"chart": {"result": None, "error": NOT_FOUND}}
        rows, now = own.rows[own.rows.index <= self.now], int(self.now.timestamp())
        today = str(rows.index[-1].tz_convert(own.zone).date())
        start, end = (int(pd.Timestamp(f"{today} {hour}", tz=own.zone).timestamp()) for hour in own.hours)
        period = {"timezone": "EST", "start": start, "end": end, "gmtoffset": -18000}
        meta = {
            "currency": own.currency,
            "symbol": symbol,
            "instrumentType": own.kind,
            "exchangeTimezoneName": own.zone,
            "regularMarketTime": min(now, end),
            "priceHint": 2,
            "currentTradingPeriod": dict.fromkeys(("pre", "regular", "post"), period),
            "validRanges": ["1d", "5d", "1mo", "1y", "max"],
        }
        adjusted = rows["close"].copy()
        for time, amount in own.dividends.items():
            adjusted[adjusted.index < time] *= 1 - amount / rows["close"][rows.index < time].iloc[-1]
        seconds = rows.index.as_unit("s").asi8
        first, last = int(query.get("period1", seconds[-1])), min(int(query.get("period2", now + 1)), now + 1)
        kept, at_once = YAHOO_DAYS.get(query["interval"], (10**6, 10**6))
        if now - first > kept * 86_400 or last - first > at_once * 86_400:
            error = {"code": "Unprocessable Entity", "description": f"The range must be within the last {kept} days."}
            return 422, {"chart": {"result": None, "error": error}}
        shown = (seconds >= first) & (seconds < last) & (query["interval"] == own.interval)
        result = {"meta": meta, "indicators": {"quote": [{}]}}
        if shown.any():
            result["timestamp"] = seconds[shown].tolist()
            result["indicators"] = {"quote": [{name: _singles(rows[name][shown]) for name in rows}]}
            if own.interval == "1d":
                result["indicators"]["adjclose"] = [{"adjclose": _singles(adjusted[shown])}]
            paid = {int(time.timestamp()): amount for time, amount in own.dividends.items()}
            events = {str(at): {"amount": amount, "date": at} for at, amount in paid.items() if first <= at < last}
            result["events"] = {"dividends": events}
        return 200, {"chart": {"result": [result], "error": None}}

    def _earnings(self, symbol):
        times = [pd.Timestamp(time, tz="America/New_York") for time in reversed(self.listings[symbol].earnings)]
        header = "Symbol", "Company", "Earnings Date", "EPS Estimate", "Reported EPS", "Surprise (%)"
        cells = [(symbol, "Inc.", f"{time:%B %d, %Y at} {time.hour % 12} {time:%p %Z}", 1, "-", "-") for time in times]
        rows = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in cells)
        head = "".join(f"<th>{name}</th>" for name in header)
        return f"<html><table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></html>" if rows else "<html>"

    def _klines(self, query):
        if (rows := self.candles.get((query["symbol"], query["interval"]))) is None:
            return []
        rows = rows[(rows.index <= self.now) & (rows.index.as_unit("ms").asi8 >= int(query["startTime"]))]
        rows = rows[: min(int(query["limit"]), self.page)]
        return [
            [time, *(f"{value:.8f}" for value in row), time + 1, "0", 9, "0", "0", "0"]
            for time, row in zip(rows.index.as_unit("ms").asi8.tolist(), rows.to_numpy().tolist(), strict=True)
        ]


def _singles(values):
    """Yahoo keeps single precision, and null where there was no trade."""
    return [None if value != value else value for value in values.to_numpy(np.float32).tolist()]


def _market(base, quote, tick, step, cost="0", **more):
    filters = [
        {"filterType": "PRICE_FILTER", "tickSize": tick},
        {"filterType": "LOT_SIZE", "stepSize": step, "minQty": step},
        {"filterType": "NOTIONAL", "minNotional": cost},
    ]
    usual = {"symbol": base + quote, "status": "TRADING", "baseAsset": base, "quoteAsset": quote, "filters": filters}
    return usual | more


PERPETUAL = {"contractType": "PERPETUAL", "deliveryDate": 4133404800000}
MARKETS = {  # Binance's, by the first part of their path
    "api": [
        _market("BTC", "USDT", "0.01000000", "0.00001000", "5.0"),
        _market("ETH", "BTC", "0.00001000", "0.00010000"),
    ],
    "fapi": [_market("BTC", "USDT", "0.10", "0.001", "100", marginAsset="USDT", **PERPETUAL)],
    "dapi": [_market("BTC", "USD", "0.1", "1", symbol="BTCUSD_PERP", marginAsset="BTC", contractSize=100, **PERPETUAL)],
}
