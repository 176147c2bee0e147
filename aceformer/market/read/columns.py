"""Which column is which."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError, listing, quoted
from aceformer.market.bars import BAR_COLUMNS, OHLC, SIGNAL, STOP, TARGET
from aceformer.market.names import simplified
from aceformer.market.read.limits import MAX_COLUMNS
from aceformer.market.read.vocabulary import ALIASES, CELLS, COMMA_ALIASES, INDEX_NAMES, LIKELY, NOT_LIKELY
from aceformer.notices import Code, Notice

PRICES = ("close", "price", "bid", "open", "high", "low", "ask")
QUOTES = ("spread_bid", "spread_ask")  # two columns of a bar file whose difference is its spread
ADJUSTED = tuple(f"adj_{role}" for role in (*OHLC, "volume"))
ADJUSTING = {"adj_close", "dividend", "split"}  # any of these says how to adjust the prices
AIDS = (*QUOTES, *ADJUSTED, "dividend", "split", "flags")  # they help to read the other columns, and reach no bar
FEATURE = "feature:"  # before a --feature's name among the roles, so that it never collides with one
ROLES = {
    simplified(alias): role
    for table in (ALIASES, COMMA_ALIASES)
    for role, names in table.items()
    for alias in names.split()
}
RANKS = {alias: rank for rank, alias in enumerate(ROLES)}
COMMA_NAMES = {alias for names in COMMA_ALIASES.values() for alias in names.split()}
NAME_THEM = (
    "Name the file's columns in order with --columns, such as time,open,high,low,close,volume or time,bid,ask "
    "or time,price,volume (- skips one)."
)
OPENING_WORDS = {"open", "opening", "start", "begin", "from"}
Found = dict[str, list[int]]  # the positions whose names fit a role, the likeliest first


@dataclass(frozen=True)
class Columns:
    """A table's column names, and the position of each role that is read."""

    names: tuple[str, ...]  # as the file or --columns wrote them
    roles: dict[str, int]  # a key of ALIASES, "clock", one of QUOTES or OWN_LEVELS, or a feature, to its position
    closing: bool = False  # the header shows that the time is each bar's closing time
    long: "Columns | None" = None  # of a wide table: those of the long one that it makes, a row for each ticker
    tickers: dict[str, dict[str, int]] = field(default_factory=dict)  # and each one's position for each of those roles

    def key(self, role: str) -> str:
        return simplified(self.names[self.roles[role]])

    @property
    def comma_language(self) -> bool:
        return any(self.key(role) in COMMA_NAMES for role in self.roles)

    @property
    def labelled(self) -> bool:
        """Whether the symbols are under a vague name, under which a file of one instrument may hold anything."""
        return "symbol" in self.roles and ROLES[self.key("symbol")] == "label"

    @property
    def unread(self) -> list[str]:
        return [name for i, name in enumerate(self.names) if i not in self.roles.values() and name.strip(" -")]

    def passed_over(self) -> Iterator[Notice]:
        """About columns whose names hint at something that the bars lack."""
        has = self.roles.keys() | ({"spread", "ask"} if self.roles.keys() & {"spread", "ask", "spread_ask"} else set())
        has |= ADJUSTING if has & ADJUSTING or "close" not in has else set()
        unused = [name for name in self.unread if simplified(name) not in ROLES]
        for role, hints in LIKELY.items():
            others = set(NOT_LIKELY.split()) - {role} | ({"volume", "vol"} if role == "ask" else set())
            likely = [name for name in unused if _words(name) & set(hints.split()) and not _words(name) & others]
            if likely and role not in has and ("close" in has or role not in OHLC):
                yield Notice(Code.COLUMN_PASSED_OVER, role=role, columns=likely)


def known_roles(names: Sequence[str]) -> set[str]:
    """An ask's or an adjusted close counts as a close."""
    return {re.sub("^(ask|adj)_", "", ROLES[key]) for key in _keys(names) if key in ROLES}


def find_columns(names: Sequence[str], first_row: Sequence[str], options: ReadOptions) -> Columns:
    """Give the columns their roles. The first row of values tells a time of day from a whole time stamp."""
    if len(names) > MAX_COLUMNS:
        raise AceformerError(f"it has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer.")
    keys = _keys(names)
    found: Found = {}
    for position in sorted((i for i, key in enumerate(keys) if key in ROLES), key=lambda i: RANKS[keys[i]]):
        found.setdefault(ROLES[keys[position]], []).append(position)
    roles = _price_roles(found, names, keys)
    if "flags" in found and "bid" in roles and "last" in keys and first_row[found["flags"][0]].strip().isdigit():
        roles["flags"] = found["flags"][0]  # MetaTrader's; other vendors' flags mean other things
    priced = [i for i, cell in enumerate(first_row) if re.fullmatch(r"-?\d+[.,]\d+", cell)]  # "stock" may be a price
    labels = [i for i in found.get("label", []) if i not in priced or keys[i] == "uniqueid"]
    if symbols := found.get("symbol") or labels:
        roles["symbol"] = symbols[0]

    stamps = _time_columns(found, names, first_row, taken=set(roles.values()))
    roles |= time_roles(stamps, keys, first_row)
    time, cell = roles["time"], first_row[roles["time"]]
    twins = [i for i in found.get("end", []) if first_row[i] == cell]  # a date twice says nothing of the hour
    closing = bool(_words(names[time]) & {"close", "closing", "end"}) or time in twins
    closing |= bool(twins) and bool(re.search(r"\d:\d|\d{9}", cell)) and not _words(names[time]) & OPENING_WORDS

    for option, given, role in _asked_for(options):
        name = feature_name(given)
        matches = [i for i, each in enumerate(names) if feature_name(each) == name]
        matches = matches or [i for i, key in enumerate(keys) if key and key == simplified(name)]
        if name in (*BAR_COLUMNS, "time") and role.startswith(FEATURE):  # a stop may well be the bar's low
            mend = "Name a column of sides: 1, 0 or -1" if role == FEATURE + SIGNAL else "Leave the option out"
            raise AceformerError(f"{option} {given} names a column that is always read. {mend}.")
        if len(matches) != 1:
            problem = f"matches {len(matches)} columns" if matches else "is not a column"
            raise AceformerError(f"{option} {quoted(given)} {problem}. The columns are {listing(names)}.")
        roles[role] = matches[0]
        if roles.get("symbol") == matches[0] and "symbol" not in found:  # the user knows it for a number
            del roles["symbol"]
    return Columns(tuple(names), roles, closing)


def time_roles(stamps: list[int], keys: Sequence[str], first_row: Sequence[str]) -> dict[str, int]:
    """Which of these columns, the likeliest first, is the time, and which a time of day that goes with it."""
    clocks = [i for i in stamps if _is_clock(first_row[i]) and keys[i] != "day"]
    roles = {"time": next((i for i in stamps if i not in clocks), stamps[-1])}
    date = re.sub(r"[ T]0?0:00(:00)?$", "", first_row[roles["time"]].strip())  # spreadsheets add a midnight
    if clocks and clocks[0] != roles["time"] and not re.search(r"\d:\d|\d{9}", date):
        roles["clock"] = clocks[0]
    return roles


def feature_name(name: str) -> str:
    return name.strip().lower()


def is_stamp(cell: str) -> bool:
    """Whether a cell is plainly a date, with or without a time of day."""
    return bool(re.fullmatch(CELLS["date"], cell.strip().lower()))


def _keys(names: Sequence[str]) -> list[str]:
    """Beside a `ds`, as neuralforecast and Prophet have it, `y` is the close. Elsewhere it is anything."""
    keys = [simplified(name) for name in names]
    if "ds" in keys and not {ROLES.get(key) for key in keys} & {"close", "price", "bid", "adj_close"}:
        return ["close" if key == "y" else key for key in keys]
    return keys


def _asked_for(options: ReadOptions) -> list[tuple[str, str, str]]:
    """The further columns: each one's option, the name that it was given, and its role."""
    features = [("--feature", each, FEATURE + feature_name(each)) for each in options.features]
    strategy = [
        ("--signal", options.signal, FEATURE + SIGNAL),
        ("--stop-column", options.stop_column, STOP),
        ("--target-column", options.target_column, TARGET),
    ]
    return features + [(option, given, role) for option, given, role in strategy if given]


def _price_roles(found: Found, names: Sequence[str], keys: Sequence[str]) -> dict[str, int]:
    first = {role: positions[0] for role, positions in found.items()}
    roles = {role: first[role] for role in (*PRICES, "volume", "tick_volume", "spread") if role in first}
    if "close" not in roles and "adj_close" in first:
        roles |= {role: first["adj_" + role] for role in OHLC if role not in roles and "adj_" + role in first}
    if "close" not in roles and "price" in roles and roles.keys() & {"open", "high", "low"}:
        roles["close"] = roles["price"]
    if not roles.keys() & set(PRICES):  # a file of ask prices alone
        roles |= {role: first["ask_" + role] for role in OHLC if "ask_" + role in first}
    if not roles.keys() & {"close", "bid", "price"} or ("close" not in roles and "open" in roles):
        garbled = "" if "".join(names).isascii() else " If those names look garbled, give the file's --encoding."
        raise AceformerError(
            f"there is no close column (nor a bid or a trade price) among {listing(names)}. {NAME_THEM}{garbled}"
        )
    unused = ("price", "bid", "ask") if "close" in roles else ("high", "low", "tick_volume", "spread")
    roles = {role: position for role, position in roles.items() if role not in unused}
    for role in roles.keys() & set(PRICES):
        if keys.count(keys[roles[role]]) > 1:
            raise AceformerError(
                f"several columns are named {quoted(names[roles[role]])}. Keep one instrument in a file. {NAME_THEM}"
            )
    if "close" in roles:
        if "volume" not in roles and "adj_volume" in first:
            roles["volume"] = first["adj_volume"]
        roles |= {role: first[role] for role in ("adj_close", "adj_volume", "dividend", "split") if role in first}
        roles |= {} if "spread" in roles else _quote_roles(found, keys)
    return roles


def _quote_roles(found: Found, keys: Sequence[str]) -> dict[str, int]:
    """A bid and an ask of one moment: of the open if there are, as orders are filled there."""
    on_bids = "close" in found and "bid" in keys[found["close"][0]]
    for bid, ask in ("open", "ask_open"), ("close", "ask_close"), ("close" if on_bids else "bid", "ask"):
        if bid in found and ask in found:
            position = next((i for i in found[bid] if "bid" in keys[i]), found[bid][0])
            return {"spread_bid": position, "spread_ask": found[ask][0]}
    return {}


def _time_columns(found: Found, names: Sequence[str], first_row: Sequence[str], taken: set[int]) -> list[int]:
    """Those with a time's name, or else one that plainly holds the time, or else the index."""
    named = found.get("time", [])
    if any(not _is_clock(first_row[i]) for i in named):
        return named
    free = [i for i in range(len(names)) if i not in taken and i not in named]
    index = [i for i in free if simplified(names[i]) in INDEX_NAMES]
    # Any long number looks like an epoch, so that needs a hint in its name, or the first place.
    dates = [i for i in free if is_stamp(first_row[i])]
    hinted = [i for i in dates if not first_row[i].strip().isdigit() or re.search("time|date|stamp", names[i].lower())]
    dates = [i for i in dates if i in index] or hinted or [i for i in dates if i == 0]
    dates = [i for i in dates if _words(names[i]) & OPENING_WORDS] or dates
    if len(dates) > 1:
        raise AceformerError(f"any of {listing([names[i] for i in dates])} could be its time. {NAME_THEM}")
    after = [i for i in free if i - 1 in dates and re.fullmatch(CELLS["clock"], first_row[i].strip())]
    if stamps := dates + (named or after) or found.get("end") or index:
        return stamps
    raise AceformerError(f"there is no date or time column among {listing(names)}. {NAME_THEM}")


def _is_clock(cell: str) -> bool:
    return bool(re.fullmatch(r"\d\d?:\d\d.*|\d{1,6}", cell.strip()))


def _words(name: str) -> set[str]:
    """Both OpenTime and open_time give open and time."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
