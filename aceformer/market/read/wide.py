"""A wide table, as yfinance gives several tickers: two names above each column, of its field and of its ticker.

Such a pair goes by one name, `('Close', 'AAPL')`, as pandas writes it in Parquet.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from aceformer.config.reading import ReadOptions
from aceformer.market.names import simplified
from aceformer.market.read.columns import ROLES, Columns, find_columns, is_stamp, known_roles

PAIR = re.compile(r"\('(.*)', '(.*)'\)")

Pair = tuple[str, str]  # a field and its ticker; a column that all the tickers share has none


def paired_names(upper: Sequence[str], lower: Sequence[str]) -> list[str] | None:
    """One name for each column, if these two rows of names are fields and several tickers, in either order."""
    upper, lower = ([re.sub(r"^Unnamed: \d+_level_\d$", "", name) for name in row] for row in (upper, lower))
    if len(upper) != len(lower) or any(map(is_stamp, [*upper, *lower])):
        return None
    for i in range(1, len(upper)):  # a workbook merges the cells of one name
        upper[i] = upper[i] or (upper[i - 1] if lower[i] and lower[i - 1] else "")
    # Above its index a file has what the two rows are called, such as Price and Ticker. Those names stand only there.
    above, below = Counter(upper), Counter(lower)
    named = zip(upper, lower, strict=True)
    pairs = _oriented([("", "") if all(pair) and above[pair[0]] == below[pair[1]] == 1 else pair for pair in named])
    own = [pair for pair in pairs if pair[1]]
    priced = {ticker for field, ticker in own if known_roles([field]) & {"close", "price"}}
    if len(priced) < 2 or len(set(own)) < len(own):
        return None
    return [str(pair) if pair[1] else pair[0] for pair in pairs]


def wide_columns(names: Sequence[str], first_row: Sequence[str], options: ReadOptions) -> Columns | None:
    """Those that are read, under their positions, with the long table that they make. None if no names are pairs."""
    matches = [PAIR.fullmatch(name) for name in names]
    if not any(matches):
        return None
    pairs = _oriented(
        [(match[1], match[2]) if match else (name, "") for name, match in zip(names, matches, strict=True)]
    )
    tickers = list(dict.fromkeys(ticker for _, ticker in pairs if ticker))
    if len(tickers) < 2:
        return find_columns([field for field, _ in pairs], first_row, options)
    places = {pair: position for position, pair in enumerate(pairs)}
    shared = [position for position, (_, ticker) in enumerate(pairs) if not ticker]
    kept = shared + list({field: position for (field, ticker), position in places.items() if ticker}.values())
    long = find_columns([*(pairs[i][0] for i in kept), "symbol"], [*(first_row[i] for i in kept), ""], options)
    roles = {role: kept[i] for role, i in long.roles.items() if i < len(kept)}
    each = {}
    for ticker in tickers:
        found = {role: i if i in shared else places.get((pairs[i][0], ticker)) for role, i in roles.items()}
        each[ticker] = {role: position for role, position in found.items() if position is not None}
    read = {str(position): position for own in each.values() for position in own.values()}
    return replace(long, names=tuple(names), roles=read | {"time": roles["time"]}, long=long, tickers=each)


def _oriented(pairs: list[Pair]) -> list[Pair]:
    """Each with its field first."""
    own = list(filter(all, pairs))
    if _likeness({second for _, second in own}) > _likeness({first for first, _ in own}):
        pairs = [(second, first) for first, second in pairs]
    return [pair if all(pair) else ("".join(pair), "") for pair in pairs]


def _likeness(names: set[str]) -> tuple[bool, float]:
    """How like fields these are. Tickers such as C, V and LOW are names of fields too, but none is spelt Close."""
    keys = [simplified(name) for name in names]
    return bool({"close", "adjclose"} & set(keys)), sum(key in ROLES for key in keys) / max(len(keys), 1)
