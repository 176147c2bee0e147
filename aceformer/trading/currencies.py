"""Which currencies a symbol is in, and what they were worth in the account's."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from aceformer.errors import AceformerError, listed
from aceformer.market.bars import Bar, Bars
from aceformer.market.clock import from_clock, on_clock
from aceformer.market.instrument import HUNDREDTHS, STABLECOINS, Instrument, pair_of
from aceformer.market.timeframe import DAY, period_end
from aceformer.trading.terms import Terms

STALE = 7 * DAY  # longer than any holiday


class Route(NamedTuple):
    """How one unit of a symbol's prices becomes the account's money."""

    factor: float = 1.0  # from hundredths, or into them
    pairs: tuple[tuple[str, int], ...] = ()  # whose prices multiply it, each to its power
    at_par: bool = False  # a stablecoin was taken for a dollar


def account_currency(terms: Terms, symbols: Iterable[str]) -> str | None:
    """The one that was given; or else dollars if a symbol has them, or the first symbol's. None if nothing tells.

    Prices in an unknown currency are refused, since to take them for the account's can be wrong a hundredfold.
    """
    instruments = [terms.instrument(symbol) for symbol in symbols]
    homes = [_home(own) for own in instruments if own.currency]
    unknown = [own for own in instruments if not own.currency]
    if not (terms.currency or homes or any(own.abroad for own in unknown)):
        return "USD" if all(own.is_plain_ticker for own in unknown) else None
    account = terms.currency or ("USD" if unknown or "USD" in homes else homes[0])
    if doubtful := [own.symbol for own in unknown if not (own.is_plain_ticker and account == "USD")]:
        raise AceformerError(
            f"Nothing tells the currency of the prices of {listed(doubtful)}, and the size depends on it. Give it with "
            "--quote-currency, as in USD, EUR, or GBX for pence; for one of several symbols, in its --config table."
        )
    return account


def settled(terms: Terms, symbols: Collection[str]) -> Terms:
    """The terms of one account with nothing left to a default, so that a run or an experience keeps its sizes."""
    return terms.settled(symbols).filled({"currency": account_currency(terms, symbols)})


def route(instrument: Instrument, account: str | None, pairs: Collection[str]) -> Route:
    """By the fewest of these `pairs`."""
    if account is None or instrument.currency in (None, account):
        return Route()
    assert instrument.currency
    (start, part), (end, its_part) = whole_currency(instrument.currency), whole_currency(account)
    links = [(name, *pair) for name in pairs if (pair := pair_of(name))]
    for usable in (links, links + [("", coin, "USD") for coin in STABLECOINS]):
        if (steps := _paths(start, usable).get(end)) is not None:
            return Route(part / its_part, tuple(step for step in steps if step[0]), not all(name for name, _ in steps))
    raise AceformerError(
        f"The profits of {instrument.symbol} are in {start} and the account is in {end}, and no pair gives that rate. "
        f"Add {start}{end} or {end}{start} to the data or with --rates, or correct --currency or --quote-currency."
    )


def closes_at(name: str, pair: Bars, moments: np.ndarray) -> np.ndarray:
    """The newest close that was known at each moment."""
    ends = period_end(opening_times(pair), pair.timeframe.value)
    newest = ends.searchsorted(moments, "right") - 1
    if (missing := (newest < 0) | (moments - ends[newest] > STALE + pair.timeframe.value)).any():
        raise AceformerError(
            f"{name} has no price near {pd.Timestamp(moments[missing][0])}, and profits need that rate. Export that "
            f"period of {name} too, or narrow the run with --from and --to."
        )
    return pair.table["close"].to_numpy()[newest]


def running_rate(symbol: str, terms: Terms, pairs: Mapping[str, Bars], bars: Bars) -> Callable[[Bar], float]:
    """The rate at the close of each bar of a lone symbol, as it comes. `bars` are some of its own."""
    if fixed := terms.of(symbol).rate:
        return lambda bar: fixed
    factor, steps, _ = route(terms.instrument(symbol), account_currency(terms, [symbol]), {**pairs, symbol: None})
    length, others = bars.timeframe.value, [name for name, _ in steps if name != symbol]
    pairs = {name: on_one_clock(pairs[name], bars.utc, terms.of(name if bars.utc else symbol).clock) for name in others}

    def rate(bar: Bar) -> float:
        worth = np.full(1, factor)
        for name, power in steps:
            end = period_end(np.array([bar.time]), length)
            worth *= (np.array([bar.close]) if name == symbol else closes_at(name, pairs[name], end)) ** power
        return float(worth[0])

    return rate if steps else lambda bar: factor


def opening_times(bars: Bars) -> np.ndarray:
    return bars.table.index.to_numpy("M8[ns]").view(np.int64)


def on_one_clock(bars: Bars, utc: bool, clock: str | None) -> Bars:
    """The bars in UTC, or else on `clock`, which is that of the bars without offsets."""
    if bars.utc == utc:
        return bars
    if clock is None:
        raise AceformerError(
            f"The times of {bars.name} have {'no ' * utc}UTC offsets, unlike another symbol's, and an account needs "
            "one clock. Give that of the files without offsets with --clock, such as UTC or NY+7."
        )
    convert, steps = from_clock if utc else on_clock, np.arange(len(bars))
    times = (
        np.maximum.accumulate(convert(opening_times(bars), clock) - steps) + steps
    )  # rising, even as the clocks change
    table = bars.table.set_axis(pd.DatetimeIndex(times.view("M8[ns]"), name="time"))
    return replace(bars, table=table, utc=utc)


def whole_currency(currency: str) -> tuple[str, float]:
    """GBP and 0.01 for GBX."""
    return (HUNDREDTHS[currency], 0.01) if currency in HUNDREDTHS else (currency, 1.0)


def _home(instrument: Instrument) -> str:
    """The currency that an account for it is most likely in."""
    assert instrument.currency
    return "USD" if instrument.base == "USD" else whole_currency(instrument.currency)[0]


def _paths(start: str, links: list[tuple[str, str, str]]) -> dict[str, list[tuple[str, int]]]:
    """To each currency that the `links` reach, which are names with their base and quote currencies."""
    paths: dict[str, list[tuple[str, int]]] = {start: []}
    reached = [start]
    for currency in reached:
        for name, base, quote in links:
            if (other := {base: quote, quote: base}.get(currency)) and other not in paths:
                paths[other] = [*paths[currency], (name, 1 if currency == base else -1)]
                reached.append(other)
    return paths
