"""Names that stand where a file may, such as yahoo:AAPL."""

import os
import re
from dataclasses import dataclass
from pathlib import PurePath

YAHOO, TERMINAL = "yahoo", "mt5"  # any other source is an exchange of ccxt
NAME = re.compile(r"([a-z][a-z\d]+):(?![/\\])(.*)", re.IGNORECASE)  # a drive has one letter, and a URL has slashes
SYMBOL = re.compile(r"[A-Za-z\d^][A-Za-z\d=.-]{0,14}|[A-Z\d]{2,10}/[A-Z]{3,5}")
FILE_ENDING = re.compile(r"\.(csv|tsv|txt|json|xlsx?|html?|parquet|feather|gz|zip|bz2|xz|safetensors)$", re.IGNORECASE)


@dataclass(frozen=True)
class Ticker:
    """An instrument, and the source that has its prices."""

    source: str
    symbol: str

    def __str__(self) -> str:
        return f"{self.source}:{self.symbol}"


def ticker_of(given: object) -> Ticker | None:
    """None for whatever is a file, or looks like one."""
    if not isinstance(given, PurePath | str):
        return None
    text = given.as_posix() if isinstance(given, PurePath) else given  # Windows turns the slash of BTC/USDT round
    if not (match := NAME.fullmatch(text)) or FILE_ENDING.search(text) or os.path.lexists(text):
        return None
    source, symbol = match[1].lower(), match[2].strip()
    keeps_case = source == TERMINAL or (source != YAHOO and not symbol.islower())  # EURUSDm, kPEPE/USDC
    return Ticker(source, symbol if keeps_case else symbol.upper())


def suggested(missing: PurePath | str) -> str | None:
    """The name that may be meant, if this is no file and looks like a bare symbol."""
    text = PurePath(missing).as_posix()
    if not SYMBOL.fullmatch(text) or FILE_ENDING.search(text) or os.path.lexists(text):
        return None
    if "/" in text:
        return f"binance:{text}"
    return f"{TERMINAL}:{text} or {YAHOO}:{text}=X" if len(text) == 6 and text.isalpha() else f"{YAHOO}:{text}"
