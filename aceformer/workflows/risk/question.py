"""What `risk` is asked, from its options: a trade of the user's own, and prices whose odds are wanted."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from aceformer.config.commands import LEVEL, Question
from aceformer.deals.positions import symbols_of
from aceformer.deals.tables import side_of
from aceformer.errors import AceformerError, listed

Prices = Mapping[str, Sequence[float]]  # by symbol; the only symbol may go by the empty name
MOST_LEVELS = 100  # of a symbol
PARTS = ("side", "entry", "stop", "target")  # of a trade


class Level(NamedTuple):
    """An entry, a stop or a target, as the user gave it."""

    said: str  # the option with its value, for messages
    amount: float
    unit: str  # pip, tick or %; empty for the prices' own
    way: int  # -1 if it is written as below the entry, 1 as above, and 0 without a sign

    @property
    def price(self) -> float | None:
        """None if it is a distance."""
        return None if self.unit or self.way else self.amount


@dataclass(frozen=True)
class OwnTrade:
    """As much of a trade as the user has said. The forecast supplies the rest."""

    symbol: str = ""  # as it was named, if it was
    side: int = 0  # 1 or -1
    entry: Level | None = None
    stop: Level | None = None
    target: Level | None = None

    @classmethod
    def of(cls, question: Question) -> "OwnTrade":
        values = {part: value for part in PARTS if (value := getattr(question, part)) is not None}
        split = {part: str(value).rpartition("=") for part, value in values.items()}
        if len(names := {name.strip().upper(): name.strip() for name, _, _ in split.values() if name}) > 1:
            raise AceformerError(f"The trade names {listed(list(names.values()))}. Ask about one trade at a time.")
        texts = {part: text.strip() for part, (_, _, text) in split.items()}
        side = side_of(texts.pop("side", ""))
        if "side" in values and not side:
            raise AceformerError(f"--side cannot be {values['side']!r}. Choose from long, short.")
        trade = cls(next(iter(names.values()), ""), side, **{part: _level(part, text) for part, text in texts.items()})
        if trade.entry and not trade.entry.price:
            raise AceformerError(f"{trade.entry.said} is a distance. Give the entry's price.")
        return trade

    @property
    def given(self) -> frozenset[str]:
        return frozenset(part for part in PARTS if getattr(self, part))

    def symbols(self, every: Collection[str], held: Collection[str] | None) -> list[str]:
        """Those that it is asked of. Beside open positions, which are `held`, it is one trade in one symbol."""
        if self.symbol:
            if len(meant := _meant(self.symbol, every)) == 1:
                return meant
            problem = "could be any" if meant else "is none"
            raise AceformerError(f"The trade's symbol {self.symbol!r} {problem} of {listed(meant or list(every))}.")
        if held is not None and not self.given:
            return []
        priced = any(level and level.price for level in (self.entry, self.stop, self.target))
        if len(every) == 1 or (held is None and not priced):
            return list(every)
        if held is not None and len(free := [symbol for symbol in every if symbol not in held]) == 1:
            return free
        part = next(part for part in PARTS if part in self.given)
        value = ("short", "long")[self.side > 0] if part == "side" else getattr(self, part).said.partition(" ")[2]
        raise AceformerError(
            f"The trade could be in any of {listed(list(every))}. Name its symbol in one of its options, as in "
            f"--{part} {next(iter(every))}={value}."
        )


def _level(part: str, text: str) -> Level:
    match = LEVEL.fullmatch(text)
    if not (match and 0 < float(match["amount"]) < math.inf):
        raise AceformerError(f"--{part} cannot be {text!r}. Give a number above zero.")
    way = 0 if not match["sign"] else 1 if match["sign"] == "+" else -1
    return Level(f"--{part} {text}", float(match["amount"]), (match["unit"] or "").lower().removesuffix("s"), way)


def levels_by_symbol(given: Prices | Sequence[float | str]) -> Prices:
    """From prices, each perhaps written as SYMBOL=PRICE. The symbol is empty where none is named."""
    if isinstance(given, Mapping):
        return given
    levels: dict[str, list[float]] = {}
    for each in given:
        symbol, _, price = str(each).rpartition("=")
        try:
            levels.setdefault(symbol, []).append(float(price))
        except ValueError:
            raise AceformerError(f"--level cannot be {each!r}. Give a price, as in 1.085 or EURUSD=1.085.") from None
    return levels


def levels_of(levels: Prices, symbols: Collection[str]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for name, given in levels.items():
        prices = np.ravel(given).tolist()
        if not all(isinstance(price, Real) and 0 < float(price) < math.inf for price in prices):
            raise AceformerError(f"--level cannot be {listed(list(map(str, prices)))}. Give prices above zero.")
        meant = _meant(name, symbols)
        if len(meant) != 1 and len(prices):
            problem = f"--level names {name!r}, which is none of" if name else "--level needs one of"
            raise AceformerError(f"{problem} the symbols {listed(list(symbols))}. Write it as SYMBOL=PRICE.")
        found.setdefault(meant[0] if meant else name, []).extend(map(float, prices))
    if any(len(prices) > MOST_LEVELS for prices in found.values()):
        raise AceformerError(f"--level is given more than {MOST_LEVELS} times for one symbol. Give fewer.")
    return found


def _meant(name: str, symbols: Collection[str]) -> list[str]:
    """The symbols that an option's `name` may stand for. The empty name stands for all."""
    found = symbols_of(name, symbols) if name else []
    return found or [symbol for symbol in symbols if symbol.upper().startswith(name.upper())]
