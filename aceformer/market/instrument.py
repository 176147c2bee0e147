"""What is traded: its currency, its lot and its price steps, and how far a symbol's name tells them.

Brokers differ, so where a convention is unsure the tables err towards the smaller position. `--help` reads this file,
so it imports no NumPy.
"""

import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum, auto
from functools import lru_cache

MONEY = (
    "USD|EUR|JPY|GBP|CHF|AUD|NZD|CAD|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|RUB|ZAR|MXN|BRL|CLP|COP|SGD|HKD|CNH|CNY|INR|KRW|THB"
    "|TWD|IDR|ILS|AED|SAR"
)
MAJORS = "USD|EUR|JPY|GBP|CHF|AUD|CAD|HKD|SGD"
STABLECOINS = ("USDT", "USDC", "BUSD", "FDUSD")
COINS = "|".join((*STABLECOINS, "BTC", "ETH", "BNB"))  # those in which others are priced
KNOWN_COINS = "BTC|XBT|ETH|BNB|LTC|XRP|SOL|ADA|DOGE|BCH|DOT|AVAX|LINK|TRX|XLM|XMR|ETC|UNI|ATOM|SHIB|MATIC|USDT|USDC"
HUNDREDTHS = {"GBX": "GBP", "ZAC": "ZAR", "ILA": "ILS", "USC": "USD", "EUC": "EUR"}

METALS = {"XAU": (100, 20), "XAG": (5000, 10), "XPT": (1, 10), "XPD": (1, 10)}  # ounces in a lot, and leverage
METAL_NAMES = {"GOLD": "XAU", "SILVER": "XAG", "PLATINUM": "XPT", "PALLADIUM": "XPD"}
COIN_STEPS = {"BTC": 1e-5, "XBT": 1e-5, "ETH": 1e-4}
FRACTIONS, DEAREST_BOND = [0.5**power for power in range(3, 9)], 200  # only bonds are priced in 8ths to 256ths
FINEST_TICK = 5e-7  # of the price, but for coins
CHEAPEST_PAIR, DEAREST_PAIR = 0.1, 25  # of those that are priced with four or five decimals
CONTRACTS = {  # indices, commodities and futures, by the currency of their prices
    "USD": r"US(A)?(30|100|500|2000)|USTECH?(100)?|USATECH|SPX?500|SPX|GSPC|NAS(DAQ)?100|NDX(100)?|IXIC|DJI(30)?"
    r"|DJ30|WS30|RUT|WTI|BRENT|(US|UK)OIL|N(AT)?GAS"
    r"|(M?(ES|NQ|YM|CL|GC)|RTY|M2K|SI|HG|NG|Z[BNFTCSW])([FGHJKMNQUVXZ]\d\d?|1!)?",
    "EUR": r"(DE|GER|DAX)(30|40)|F?DAX|GDAXI|FRA?40|CAC40|FCHI|EU(STX)?50|STOXX50E?|FESX|(ES|ESP|SPA|IBEX)35|ITA?40",
    "GBP": r"UK100|FTSE(100)?",
    "JPY": r"(JPN?|NIKKEI|N)225",
    "HKD": r"HK(G)?(33|50)|HSI",
    "AUD": r"AUS?200|AXJO",
    "CHF": r"(SWI|CH)20|SSMI",
    "INR": r"(BANK)?NIFTY(50)?|NSEI",
}
EXCHANGES = {  # by the suffixes of Yahoo and Stooq. London's shares are in pence, and some of its funds are not
    "USD": "US",
    "EUR": "DE F PA MI AS BR MC LS VI HE IR",
    "JPY": "T",
    "INR": "NS",
    "HKD": "HK",
    "CAD": "TO V",
    "AUD": "AX",
    "NZD": "NZ",
    "CHF": "SW",
    "SEK": "ST",
    "NOK": "OL",
    "DKK": "CO",
    "PLN": "WA",
    "TRY": "IS",
    "BRL": "SA",
    "MXN": "MX",
    "KRW": "KS",
    "TWD": "TW",
    "CNY": "SS",
    "ZAC": "JO",
    "ILA": "TA",
    None: "L IL SI",
}
EXCHANGE_OF = {suffix: currency for currency, suffixes in EXCHANGES.items() for suffix in suffixes.split()}
SAME_EXCHANGE = {  # other spellings of a suffix, by brokers and Reuters
    **dict.fromkeys(("N", "O", "OQ", "NAS", "NYSE", "NASDAQ"), "US"),
    **{"LSE": "L", "UK": "L", "XETRA": "DE", "JP": "T", "KQ": "KS", "SH": "SS", "SZ": "SS", "BO": "NS"},
}
WORDS = (  # no tickers
    "(HISTORICAL|HISTORY|STOCK|PRICE)?(DATA|BARS?|PRICES?|QUOTES?|CANDLES|OHLCV?)|HISTORICAL|HISTORY|STOCK|TICKS?|RATES"
    "|CHART|TABLE|EXPORT|DOWNLOAD|FILE|TEST|TRAIN|DAILY|INPUT|BOOK|SHEET|MY"
)
US_VENUES = "NASDAQ|NYSE|AMEX|ARCA|BATS"  # TradingView puts a venue before the ticker
FOREIGN_VENUES = "LSE|XETR|FWB|EURONEXT|SIX|MIL|BME|TSX|ASX|NSE|BSE|TSE|HKEX|KRX|SSE|SZSE|TWSE"
VENUES = f"{US_VENUES}|TVC|OANDA|FX|CAPITALCOM|CME(_MINI)?|NYMEX|COMEX|CBOT"
TIMEFRAME = r"(?:[MHDW]|MN)\d+|\d+(?:[MHDW]|MIN)|HOURLY|DAILY|WEEKLY|MONTHLY|1440|10080|240|60|30|15|5|1"

PAIRS = (
    re.compile(  # brokers add suffixes to these
        rf"(?<![A-Z])({MONEY}|{'|'.join(METALS)}|{KNOWN_COINS})[/_ -]?((?:{COINS})(?![A-Z])|{MONEY})"
    ),
    re.compile(r"(?<![A-Z0-9])([A-Z0-9]{3,10}?|[A-Z]{2}(?=USDT))[/_-]?(USD[TC]?|EUR|GBP|JPY)(?![A-Z])"),
    re.compile(  # any other needs a separator or the mark of an index, or AUTOCAD would be priced in dollars
        rf"(?<![A-Z0-9])([A-Z0-9]{{2,10}}?(?:IDX|CMD|\d|(?=[/_-])))[/_-]?({MAJORS}|{COINS})(?![A-Z])"
    ),
)
YAHOO_PAIR = re.compile(rf"(?<![A-Z])({MONEY})=X")
CENT_SUFFIX = re.compile(r"(?<=[A-Z]{6})c(?![A-Za-z])")
PREFIX = re.compile(r"(?<![A-Za-z])[a-z]+(?=[A-Z]{6})")  # frxEURUSD
SOURCE = re.compile(rf"^({VENUES})(_DLY)?[_:]")
US_SHARE = re.compile(rf"({US_VENUES})(_DLY)?[_:](?!DLY_|NDX|IXIC|{TIMEFRAME})[A-Z]")
FOREIGN_SHARE = re.compile(  # some venues' names are tickers too, and Asia's tickers are numbers, but so are years
    rf"({FOREIGN_VENUES})[_:](?!([MHDW]\d+|{WORDS})(?![A-Z0-9]))|(?!19|20[0-3])\d{{4,6}}(?![A-Z0-9])"
)
LONE_COIN = re.compile(r"(BTC|XBT|ETH|BNB|XRP|DOGE|AVAX|XLM|XMR|SHIB|MATIC)(?![A-Z])")  # SOL and others are shares too
BROKER_SUFFIX = r"(?:CASH|MICRO|PRO|M|C)?(?![A-Z0-9])"
LISTED = re.compile(rf"[A-Z0-9&-]+\.(?!(?:CSV|TSV|TXT|JSON|XLSX|{WORDS})(?![A-Z]))(?P<suffix>[A-Z]{{1,6}})(?![A-Z0-9])")
PERIOD = rf"\d|{TIMEFRAME}|HIST|DATA|PRICES|SIGNALS?|TICKS"  # what a file's name adds to a ticker
TICKER = re.compile(rf"(?!({WORDS})(?![A-Z]))[A-Z]{{1,5}}([_-][A-Z]|1440|10080)?($|[.,]|[ _-]+({PERIOD}))")


class Kind(Enum):
    PAIR = auto()  # of currencies
    METAL = auto()
    SHARE = auto()  # or fund
    COIN = auto()
    OTHER = auto()  # an index, a future, or whatever the name does not tell


@dataclass(frozen=True)
class Instrument:
    """What it takes to turn a price move into money, and a risk into an order."""

    symbol: str
    kind: Kind = Kind.OTHER
    base: str | None = None  # what one unit is, if the name says: EUR, XAU or BTC
    currency: str | None = None  # of the prices, if anything tells it; perhaps one of HUNDREDTHS
    abroad: bool = False  # the name shows an exchange outside the United States
    lot_size: float = 1.0  # units in a lot
    lot_step: float = 0.01
    leverage: float = 1.0  # a position's value over the margin that it takes
    tick: float | None = None  # the prices' step; None if they lie on no grid
    exchange: str | None = None  # a share's, by its suffix in EXCHANGES
    min_units: float = 0.0  # the least that its exchange takes in one order
    min_value: float = 0.0  # likewise, in the prices' currency

    @property
    def pip(self) -> float | None:
        """In price units. Only currency pairs have one that brokers agree on."""
        if self.kind is not Kind.PAIR:
            return None
        return 0.01 if self.currency == "JPY" else 0.0001

    @property
    def is_plain_ticker(self) -> bool:
        """Such as IBM, which is most likely priced in dollars."""
        return self.kind is Kind.SHARE and not self.abroad

    def min_lots(self, price: float) -> float:
        """Of an order at this price, with a hair to spare for the rounding of floats."""
        return max(self.min_units, self.min_value / price) / self.lot_size * (1 - 1e-9)

    def unit(self, plural: bool = True) -> str:
        """What a size counts: "lots of 100 oz", "shares", "BTC", or "units" where the contract is unknown."""
        ending = "s" if plural else ""
        thing = {Kind.PAIR: self.base, Kind.COIN: self.base, Kind.METAL: "oz"}.get(self.kind)
        if self.lot_size != 1:
            return f"lot{ending} of {self.lot_size:,.10g} {thing or 'units'}"
        return thing or ("share" if self.kind is Kind.SHARE else "unit") + ending

    def size(self, lots: float) -> str:
        """As in "0.02 lots of 100 oz". A broker's fill may be finer than the lot step."""
        places = max(decimals(self.lot_step), decimals(round(lots, 8)))
        return f"{lots:,.{places}f} {self.unit(plural=lots != 1)}"

    def likely_tick(self, shown: float | None, price: float) -> float | None:
        """The step that prices near this one have `shown`, or else the usual one.

        Adjusted or averaged prices show none, or only how they were stored: in binary, or with many digits. From a
        dollar on, a share's are in cents at the finest, and a pair's in tenths of a pip. But CABLE is no share.
        """
        usual = self._usual_tick(price)
        if shown is None or (shown in FRACTIONS and not (self.kind is Kind.OTHER and price < DEAREST_BOND)):
            return usual
        like_a_pair = not self.exchange and price < DEAREST_PAIR
        no_finer = price >= CHEAPEST_PAIR if self.pip else self.kind is Kind.SHARE and price >= 1 and not like_a_pair
        return max(shown, usual) if usual and (no_finer or shown < FINEST_TICK * price) else shown

    def _usual_tick(self, price: float) -> float | None:
        if self.pip:
            return self.pip / 10
        if self.kind in (Kind.SHARE, Kind.METAL):
            return 0.01 if price >= 1 else 0.0001
        return None


def decimals(step: float) -> int:
    """How many it takes to write the multiples of `step`."""
    return len(f"{Decimal(f'{step:.14g}'):f}".partition(".")[2])  # digits past the 14th are a float's noise


def on_grid(price: float, tick: float | None, way: int) -> float:
    """The next multiple of `tick` below (`way` is -1) or above (1), but never zero."""
    if not tick:
        return price
    return round(max(way * math.ceil(way * price / tick - 1e-6), 1) * tick, decimals(tick))  # a price on the grid stays


def pair_of(symbol: str) -> tuple[str, str] | None:
    """The base and the quote currency in a name such as EURUSD_H1, usd/jpy, GBPUSDm, BTCUSDT or JPY=X."""
    name = PREFIX.sub("", CENT_SUFFIX.sub("", symbol)).upper()
    if match := YAHOO_PAIR.search(name):
        return "USD", match[1]
    match = next(filter(None, (pattern.search(name) for pattern in PAIRS)), None)
    return match and (match[1], match[2])


@lru_cache(maxsize=4096)
def named(symbol: str) -> Instrument:
    """All that a symbol, or the name of its file, tells."""
    if pair := pair_of(symbol):
        return _priced_in(symbol, *pair)
    parts = reversed(symbol.upper().split("/"))
    return next(filter(None, (_listed(symbol, part) for part in parts)), Instrument(symbol))


def coin(symbol: str, base: str, currency: str | None) -> Instrument:
    return Instrument(symbol, Kind.COIN, base, currency, lot_step=COIN_STEPS.get(base, 0.001))


def _priced_in(symbol: str, base: str, currency: str) -> Instrument:
    known, money = Instrument(symbol, base=base, currency=currency), MONEY.split("|")
    if currency in money and base in money:
        return replace(known, kind=Kind.PAIR, lot_size=1000 if CENT_SUFFIX.search(symbol) else 100_000, leverage=30)
    if currency in money and base in METALS:
        return replace(known, kind=Kind.METAL, lot_size=METALS[base][0], leverage=METALS[base][1])
    if currency not in money or base in KNOWN_COINS.split("|"):
        return coin(symbol, base, currency)
    return known


def _listed(symbol: str, name: str) -> Instrument | None:
    """From a `name` in capitals that holds no currency."""
    if US_SHARE.match(name):  # GOLD and ES are shares there
        return Instrument(symbol, Kind.SHARE, currency="USD", lot_step=1, exchange="US")
    name = SOURCE.sub("", name).lstrip("#^.@$")
    suffix = SAME_EXCHANGE.get(match["suffix"], match["suffix"]) if (match := LISTED.match(name)) else None
    contract = next((money for money, names in CONTRACTS.items() if re.match(f"({names}){BROKER_SUFFIX}", name)), None)
    if suffix in EXCHANGE_OF and not (contract and re.search(r"\d\.", name)):  # US500.F is a broker's, not Frankfurt's
        currency = EXCHANGE_OF[suffix]
        return Instrument(symbol, Kind.SHARE, currency=currency, abroad=suffix != "US", lot_step=1, exchange=suffix)
    if match := re.match(f"({'|'.join(METAL_NAMES)})(?:{TIMEFRAME})?{BROKER_SUFFIX}", name):
        return _priced_in(symbol, METAL_NAMES[match[1]], "USD")
    if contract or "=F" in name:
        return Instrument(symbol, currency=contract)
    if FOREIGN_SHARE.match(name):
        return Instrument(symbol, Kind.SHARE, abroad=True, lot_step=1)
    if match := LONE_COIN.match(name):
        return coin(symbol, match[1], None)
    if TICKER.match(name) and not symbol.startswith("^"):
        return Instrument(symbol, Kind.SHARE, abroad=len(suffix or "") > 1, lot_step=1)
    return None
