"""Which column is which."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from aceformer.errors import AceformerError
from aceformer.market.limits import MAX_COLUMNS
from aceformer.market.notes import listing, quoted
from aceformer.market.vocabulary import ALIASES, COMMA_ALIASES, INDEX_NAMES

BAR_COLUMNS = ("open", "high", "low", "close", "volume", "tick_volume", "spread")
PRICES = ("close", "price", "bid", "open", "high", "low", "ask")
FEATURE = "feature:"  # before a --feature's name among the roles, so that it never collides with one
ROLES = {alias: role for table in (ALIASES, COMMA_ALIASES) for role, names in table.items() for alias in names.split()}
RANKS = {alias: rank for rank, alias in enumerate(ROLES)}
COMMA_NAMES = {alias for names in COMMA_ALIASES.values() for alias in names.split()}
NAME_THEM = (
    "Name the file's columns in order with --columns, such as time,open,high,low,close,volume or time,bid,ask "
    "or time,price,volume (- skips one)."
)


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]  # as the file or --columns wrote them
    roles: dict[str, int]  # a key of ALIASES, "clock" or a feature, to its position

    @property
    def comma_language(self) -> bool:
        return any(simplified(self.names[position]) in COMMA_NAMES for position in self.roles.values())


def simplified(name: str) -> str:
    """Both <Tick Vol.> and tick_vol (lots) give tickvol."""
    text = unicodedata.normalize("NFKD", name).casefold()
    text = re.sub(r"(?<=\w)\s*[(\[][^%]*[)\]]\s*$", "", text).replace("%", "percent")
    return "".join(filter(str.isalnum, text))


def known_roles(names: Sequence[str]) -> set[str]:
    return {ROLES[key] for key in map(simplified, names) if key in ROLES}


def find_columns(names: Sequence[str], first_row: Sequence[str], features: Sequence[str]) -> Columns:
    """Give the columns their roles. The first row of values tells a time of day from a whole time stamp."""
    if len(names) > MAX_COLUMNS:
        raise AceformerError(f"it has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer.")
    keys = [simplified(name) for name in names]
    found: dict[str, list[int]] = {}
    for position in sorted((i for i, key in enumerate(keys) if key in ROLES), key=lambda i: RANKS[keys[i]]):
        found.setdefault(ROLES[keys[position]], []).append(position)
    roles = {role: positions[0] for role, positions in found.items()}
    listed = listing(names)

    if "close" not in roles and "price" in roles and roles.keys() & {"open", "high", "low"}:
        roles["close"] = roles["price"]
    if not roles.keys() & {"close", "bid", "price"} or ("close" not in roles and "open" in roles):
        raise AceformerError(f"there is no close column (nor a bid or a trade price) among {listed}. {NAME_THEM}")
    unused = ("price", "bid", "ask") if "close" in roles else ("high", "low", "tick_volume", "spread")
    roles = {role: position for role, position in roles.items() if role not in unused}
    for role in roles.keys() & set(PRICES):
        if keys.count(keys[roles[role]]) > 1:
            raise AceformerError(
                f"several columns are named {quoted(names[roles[role]])}. Keep one instrument in a file. {NAME_THEM}"
            )

    stamps = found.get("time") or [i for i, key in enumerate(keys) if key in INDEX_NAMES and i not in roles.values()]
    if not stamps:
        raise AceformerError(f"there is no date or time column among {listed}. {NAME_THEM}")
    roles |= time_roles(stamps, keys, first_row)

    for feature in features:
        name = feature_name(feature)
        matches = [i for i, each in enumerate(names) if feature_name(each) == name]
        matches = matches or [i for i, key in enumerate(keys) if key and key == simplified(name)]
        if name in (*BAR_COLUMNS, "time"):
            raise AceformerError(f"--feature {feature} names a column that is always read. Leave the option out.")
        if len(matches) != 1:
            problem = f"matches {len(matches)} columns" if matches else "is not a column"
            raise AceformerError(f"--feature {quoted(feature)} {problem}. The columns are {listed}.")
        roles[FEATURE + name] = matches[0]
    return Columns(tuple(names), roles)


def time_roles(stamps: list[int], keys: Sequence[str], first_row: Sequence[str]) -> dict[str, int]:
    """Which of these columns, the likeliest first, is the time, and which a time of day that goes with it."""
    clocks = [i for i in stamps if re.fullmatch(r"\d\d?:\d\d.*|\d{1,6}", first_row[i].strip()) and keys[i] != "day"]
    roles = {"time": next((i for i in stamps if i not in clocks), stamps[-1])}
    date = re.sub(r"[ T]0?0:00(:00)?$", "", first_row[roles["time"]].strip())  # spreadsheets add a midnight
    if clocks and clocks[0] != roles["time"] and not re.search(r"\d:\d|\d{9}", date):
        roles["clock"] = clocks[0]
    return roles


def feature_name(name: str) -> str:
    return name.strip().lower()
