"""A running MetaTrader 5 terminal, which is only read. It keeps the history itself, so nothing is cached."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from time import sleep
from typing import Any

import pandas as pd

from aceformer.config.tickers import TERMINAL, Ticker
from aceformer.config.trading import Costs
from aceformer.errors import AceformerError
from aceformer.feeds.feed import BrokerState, Fetched, Wanted
from aceformer.market.instrument import Instrument, Kind, named, pair_of
from aceformer.market.read.unfinished import BEHIND
from aceformer.market.timeframe import SECOND, length_name, parse_timeframe, period_end
from aceformer.metatrader import codes
from aceformer.metatrader.source import PRICES, TerminalBars
from aceformer.metatrader.specification import broker_costs, currency_code, currency_rate
from aceformer.metatrader.terminal import Terminal, UnavailableError
from aceformer.notices import Code, Notice
from aceformer.progress import Progress

TRIES = 15  # a second apart, while the terminal connects or loads a symbol
LENGTHS = [parse_timeframe(name).value for name in codes.TIMEFRAMES]


class MetaTrader:
    """The `Provider` of mt5:."""

    def fetch(self, ticker: Ticker, wanted: Wanted, progress: Progress) -> Fetched:
        length = wanted.row_length(LENGTHS)
        with attached(ticker.symbol) as terminal:
            symbol = terminal.patiently(terminal.specification)
            rates, behind = _loaded(terminal, length, (wanted.now - wanted.since(length)) // length, progress)
            account = terminal.account()
        rates = rates[(pd.DataFrame(rates)[list(PRICES)] > 0).all(axis=1).to_numpy()]
        if not len(rates):
            raise AceformerError("the terminal has no bars of it. Open its chart there, and try again.")
        times = pd.DatetimeIndex((rates["time"] * SECOND).view("M8[ns]"), name="time")
        rows = pd.DataFrame(rates, times).drop(columns="time").astype(float)
        # The broker's clock is not known, so while no later price has come, the last bar is over once it is anywhere.
        forming = not behind and wanted.now < period_end(rates["time"][-1:] * SECOND, length)[0] + BEHIND
        return Fetched(
            ticker,
            rows,
            length,
            wanted.length,
            forming,
            _instrument(ticker.symbol, symbol),
            broker_costs(symbol, account.currency, Costs()).given(),
            broker=BrokerState(currency_code(account.currency), account.equity, currency_rate(symbol)),
            notices=(Notice(Code.TERMINAL_BARS_BEHIND, time=str(times[-1])),) if behind else (),
        )


def rate_pairs(ticker: Ticker, one: str, other: str) -> list[Ticker]:
    """The broker's pair of these two currencies, or else those of each with the dollar, as far as it has them."""
    with attached(ticker.symbol) as terminal:
        names = [each.name for each in terminal.patiently(lambda: terminal.call("symbols_get"))]
    names.sort(key=lambda name: (name[6:] != ticker.symbol[6:], len(name)))  # those of the same account type first
    pairs = {frozenset(pair): name for name in reversed(names) if (pair := pair_of(name))}
    sought = [{one, other}] if frozenset((one, other)) in pairs else [{one, "USD"}, {other, "USD"}]
    return [Ticker(TERMINAL, pairs[pair]) for pair in map(frozenset, sought) if pair in pairs]


@contextmanager
def attached(symbol: str = "") -> Iterator[Terminal]:
    """The running terminal, for one symbol or for the account alone."""
    try:
        with closing(Terminal(symbol, waits=_for_a_while())) as terminal:
            yield terminal
    except AceformerError as error:
        if isinstance(cause := error.__cause__ or error, UnavailableError):
            raise AceformerError(f"{cause} Start MetaTrader 5, log in there, and try again.") from error
        raise


def _for_a_while() -> Callable[[Notice], bool]:
    tries = iter(range(TRIES))
    return lambda _: next(tries, None) is not None


def _loaded(terminal: Terminal, length: int, count: int, progress: Progress) -> tuple[Any, bool]:
    """The bars, and whether they are behind the price.

    The terminal answers with what it has loaded so far, so it is asked until they reach the price and stop growing.
    """
    source, before = TerminalBars(terminal, length_name(length), count), 0
    for _ in range(TRIES):
        tick = terminal.patiently(lambda: terminal.call("symbol_info_tick", terminal.symbol))
        rates = terminal.patiently(source.rates)
        behind = not len(rates) or tick.time * SECOND >= period_end(rates["time"][-1:] * SECOND, length)[0]
        if not behind and (len(rates) == before or len(rates) >= min(count, terminal.max_bars - 1)):
            break
        before = len(rates)
        progress(min(before / count, 1))
        sleep(1)
    return rates[-count - 1 :], bool(behind)


def _instrument(name: str, symbol: Any) -> Instrument:
    usual = named(name)
    if usual.kind is Kind.OTHER and symbol.currency_base != symbol.currency_profit:
        usual = named(symbol.currency_base + symbol.currency_profit)
    return replace(
        usual,
        symbol=name,
        currency=Costs(quote_currency=currency_code(symbol.currency_profit)).quote_currency,  # GBp is GBX
        lot_size=symbol.trade_contract_size,
        lot_step=max(symbol.volume_step, symbol.volume_min),  # so that every size can be ordered
        tick=symbol.trade_tick_size,
    )
