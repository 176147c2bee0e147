"""A learned policy in a run: its file, what it observes, and a backtest of its plans."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from aceformer.compute.device import Device
from aceformer.market.bars import Bars
from aceformer.model.forecasts import Forecasts
from aceformer.model.model import Model
from aceformer.progress import Progress, part_of, silent
from aceformer.trading.backtest import Backtest, backtest
from aceformer.trading.market import Market
from aceformer.trading.signals import SignalFunction, with_signals
from aceformer.trading.strategy import Plans
from aceformer.trading.terms import Terms
from aceformer.workflows.instruments import Instruments

Tables = Mapping[str, pd.DataFrame]  # by symbol: an `Observer`'s rows


def consulted(
    instruments: Instruments, spans: Mapping[str, tuple[int, int]], device: Device, progress: Progress, buffer: int = 0
) -> Instruments:
    """With what the user's function or a learned policy says of each symbol's bars from one number up to another.

    With a `buffer`, the policy goes on learning from so many bars.
    """
    every, plans = dict(instruments.bars), {}
    for done, (symbol, span) in enumerate(spans.items()):
        bars, terms = every[symbol], instruments.terms.of(symbol)
        within = part_of(progress, done, len(spans), symbol if len(spans) > 1 else "")
        if terms.policy.learned:
            from aceformer.rl.agent import Agent  # most tests do without a policy's code

            agent = Agent(symbol, bars.head(span[0]), terms, instruments.rate(symbol), device, buffer)
            plans[symbol] = agent.extend(bars.part(*span), within)
        else:
            every[symbol] = signalled(symbol, bars, *span, terms, within)
    return replace(instruments, bars=every, terms=planned(instruments.terms, plans) if plans else instruments.terms)


def planned(terms: Terms, plans: Mapping[str, Plans]) -> Terms:
    """With their learned policy's plans for a run, by which a backtest trades."""
    return terms.with_policy(learned=replace(terms.policy.learned, plans=plans))


def observed(
    model: Model, instruments: Instruments, spans: Mapping[str, tuple[int, int]], device: Device, progress: Progress
) -> Tables:
    """Each symbol's bars from one number up to another. A general model is fitted to those before."""
    from aceformer.rl.observer import Observer

    tables = {}
    for done, (symbol, (first, stop)) in enumerate(spans.items()):
        bars, terms = instruments.bars[symbol], instruments.terms.of(symbol)
        past = bars.head(first)
        observer = Observer(symbol, model.fitted(past, first), past, terms, instruments.rate(symbol), device)
        tables[symbol] = observer.extend(bars.part(first, stop), part_of(progress, done, len(spans), symbol))
    return tables


def planned_backtest(
    instruments: Instruments,
    tables: Tables,
    horizon: int,
    plans: Mapping[str, Plans] | None,
    progress: Progress = silent,
) -> Backtest:
    """Of these rows, with their own forecasts, on one account. Without `plans` the rule trades."""
    from aceformer.rl.observer import FORECAST

    tested = {}
    for symbol, table in tables.items():
        bars = instruments.bars[symbol]
        origins, prices = bars.table.index.get_indexer(table.index), table[list(FORECAST)].to_numpy()
        forecasts = Forecasts.from_prices(bars, origins, prices[:, None].repeat(horizon, axis=1))
        tested[symbol] = bars, forecasts
    terms = instruments.terms.with_policy(learned=None)
    return backtest(Market.of(tested, terms, instruments.bars | instruments.pairs), terms, progress, plans)


def signalled(symbol: str, bars: Bars, first: int, stop: int, terms: Terms, progress: Progress = silent) -> Bars:
    """With what the user's strategy function, if there is one, says at the closes of bars `first` to `stop`."""
    if not callable(terms.policy.signal):
        return bars
    function = SignalFunction(terms.policy.signal, symbol, bars.head(first))
    return with_signals(bars, first, function.extend(bars.part(first, stop), progress))
