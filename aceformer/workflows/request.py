"""What a command was asked: its data and options, and how they become bars, a model, terms and a device."""

import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from aceformer.arguments import check_arguments
from aceformer.compute.device import Device, open_device
from aceformer.config.commands import COMMANDS, Holdout, ModelChoice, RunOptions
from aceformer.config.reading import ReadOptions
from aceformer.config.run import RunConfig
from aceformer.config.tickers import Ticker, suggested
from aceformer.config.trading import Costs, Policy
from aceformer.errors import AceformerError
from aceformer.feeds.feed import Fetched
from aceformer.market.bars import Bars
from aceformer.market.calendars import EARNINGS, NO_NEWS
from aceformer.market.instrument import Instrument, pair_of
from aceformer.market.read.bars import OF_CONTEXT, read_symbols, symbols_from_frame
from aceformer.market.shares import among_shares, mostly_shares
from aceformer.model.model import Model
from aceformer.notices import Code, Notice
from aceformer.trading.currencies import account_currency
from aceformer.trading.signals import check_signals, load_strategy
from aceformer.trading.terms import Terms
from aceformer.workflows.console import Console
from aceformer.workflows.fetching import Fetcher, at_todays_rates, check_past_rates, on_brokers_account, stated_costs
from aceformer.workflows.instruments import Instruments, name_data, read_instruments
from aceformer.workflows.models import Models, options_for, read_for
from aceformer.workflows.outputs import Inputs, input_files

# Bars or ticks, with the time as the index or a column; closes by their times; a file; or a name, as yahoo:AAPL.
Data: TypeAlias = pd.DataFrame | pd.Series | Path | str
ManyData: TypeAlias = Data | Sequence[Path | str] | Mapping[str, Data]


@dataclass(frozen=True)
class Request:
    """One call of a command, from Python or from the command line."""

    command: str
    config: RunConfig
    sources: Mapping[str, Data | Ticker]  # by symbol
    context: Mapping[str, pd.DataFrame] | None  # other instruments by name, beside DataFrames
    console: Console

    @classmethod
    def of(
        cls,
        command: str,
        data: ManyData | None = None,
        /,
        *,
        costs: Costs | None = None,
        policy: Policy | None = None,
        reading: ReadOptions | None = None,
        context: Mapping[str, pd.DataFrame] | Sequence[Path | str] | None = None,
        config: Path | str | Mapping[str, Any] | None = None,
        settled: RunConfig | None = None,
        console: Console | None = None,
        **options: Any,
    ) -> "Request":
        """From the keywords that every function of the API takes. The command line gives its options `settled`."""
        sources = {} if data is None else name_data(data)
        check_arguments(cls.of, locals())
        if not isinstance(context, Mapping | None):
            context, options["context"] = None, context
        groups = [each for each in (costs, policy, reading) if each is not None]
        settled = settled or RunConfig.called(command, options, groups, config)
        request = cls(command, settled, sources, context, console or Console())
        if left_out := settled.file.left_out:
            request.console.warn([Notice(Code.OPTIONS_LEFT_OUT, config=settled.file.name, options=list(left_out))])
        return request

    @property
    def run(self) -> RunOptions:
        return self.config[RunOptions]

    @property
    def out(self) -> Path | None:
        return None if self.run.out is None else Path(self.run.out)

    @property
    def rates(self) -> dict[str, Data | Ticker]:
        """The data that serve as exchange rates alone."""
        return name_data(self.run.rates)

    def models(self) -> Models:
        choice = self.config[ModelChoice]
        return Models.chosen(choice.model, choice.horizon)

    def announced_models(self, sends_orders: bool = False) -> Models:
        """For a long run, which names its model at the start. Orders never rest on a model that nobody chose."""
        choice = self.config[ModelChoice]
        if sends_orders and choice.model is None and not choice.pretrained:
            raise AceformerError(
                "There is no model, and this run sends orders. Give --model, or --pretrained for the shipped one."
            )
        models = self.models()
        self.console.note(Notice(Code.MODEL, name=models.name))
        return models

    def device(self, choice: str | None = None) -> Device:
        """Open the chosen device, and name it."""
        with self.console.stage("Trying the device") as progress:
            progress(0, "only the first time is slow")
            device = open_device(choice or self.run.device)
        self.console.warn([device.notice] if device.notice else [])
        self.console.note(Notice(Code.DEVICE, name=device.name))
        return device

    def changed(self, **options: Any) -> "Request":
        return replace(self, config=self.config.changed(**options))

    def with_strategy(self, horizon: int, model: Model | None = None) -> "Request":
        """With the user's function or learned policy read from its file. A policy must belong to the `model`."""
        policy = self.config[Policy]
        if (policy.stop_column or policy.target_column) and not isinstance(policy.signal, str):
            raise AceformerError(
                "--stop-column and --target-column go with --signal. Name the column of sides too, or have a "
                "strategy function return (side, stop, target)."
            )
        if self.run.strategy is not None:
            return self.changed(signal=load_strategy(self.run.strategy), strategy=None)
        if (learned := policy.learned) is None:
            return self
        from aceformer.rl.learned import LearnedPolicy  # most commands do without it

        if not isinstance(learned, LearnedPolicy | str | PathLike):
            raise AceformerError(f"`learned` cannot be a {type(learned).__name__}. Give a LearnedPolicy, or its file.")
        learned = learned if isinstance(learned, LearnedPolicy) else LearnedPolicy.load(str(learned))
        learned.forecaster.check_horizon(horizon, learned.name)
        if model:
            learned.forecaster.check_model(model, learned.name)
        return self.changed(learned=learned)

    def input_files(self, *others: object) -> Inputs:
        """The files that the command reads, and so must not write."""
        choice, learned = self.config[ModelChoice], self.config[Policy].learned
        data = [*self.sources.values(), *others, *self.rates.values()]
        main = input_files(
            data, self.config[ReadOptions], choice.model or choice.base, getattr(learned, "file", learned)
        )
        tables = (input_files([], self.config.with_table(table)[ReadOptions]) for table in self.config.file.symbols)
        return dict(ChainMap(*map(dict, [main, *tables])))

    def reading_of(self, *names: str) -> ReadOptions:
        """For the instrument that goes by these names."""
        reading, policy = self._own(*names)[ReadOptions], self.config[Policy]
        if reading.adjusted is None and getattr(policy.learned, "unit_lots", False):
            reading = replace(reading, adjusted=False)  # a policy of version 0.2 learnt and traded at real prices
        names = ("signal", "stop_column", "target_column")
        columns: dict[str, Any] = {name: getattr(policy, name) for name in names}
        return replace(reading, **columns if isinstance(policy.signal, str) else dict.fromkeys(names))

    def terms(
        self,
        symbols: Mapping[str, str],
        fetched: Mapping[str, Fetched] | None = None,
        shown: Mapping[str, Instrument] | None = None,
    ) -> Terms:
        """`symbols` maps each symbol to the name of its bars.

        Options beat what the sources of `fetched` ones state, and what the bars of others have `shown`.
        """
        each, fetched = {symbol: self._own(symbol, name) for symbol, name in symbols.items()}, fetched or {}
        stated = {**(shown or {}), **{symbol: own.instrument for symbol, own in fetched.items()}}
        own_terms = {symbol: _terms(own, stated) for symbol, own in each.items() if own.table}
        for symbol, own in fetched.items():
            if costs := stated_costs(own, each[symbol].values(Costs)):
                own_terms[symbol] = _terms(replace(each[symbol], usual=costs), stated)
        terms = replace(_terms(self.config, stated), symbols=own_terms)
        if self._trades:
            terms = on_brokers_account(terms, fetched)
        if hasattr(terms.policy.learned, "terms_for"):  # until it is loaded, it is a file's name
            return terms.policy.learned.terms_for(terms, symbols, bool(self.rates or fetched))
        return terms

    def fetcher(self) -> Fetcher:
        """For the data that are given by name. It fetches far enough back for the run's period."""
        start, end = self.run.start, self.run.end or self.config.values(Holdout).get("until")
        if (start is None and end is None) or not any(isinstance(each, Ticker) for each in self.sources.values()):
            return Fetcher(self.console)
        from aceformer.workflows.periods import parse_time  # `risk` does without it

        flags = ("--from", start), ("--to" if self.run.end else "--until", end)
        return Fetcher(self.console, *(None if time is None else parse_time(time, flag, True) for flag, time in flags))

    def read(self, model: Model | None = None) -> Instruments:
        """Each instrument's closed bars, with its own reading options and those that the `model` remembers."""
        fetcher, answers = self.fetcher(), {}

        def read(name: str, source: Data | Ticker) -> dict[str, Bars]:
            if not isinstance(source, Ticker):
                return self._read_source(model, name, source, fetcher)
            answers[name], bars = self._read_ticker(model, name, source, fetcher)
            return {name: bars}

        bars = read_instruments(self.sources, read)
        if isinstance(signal := self.config[Policy].signal, str):
            for own in bars.values():
                check_signals(own, signal)
        fetched = {key: own for name, own in answers.items() for key in (name, f"{name}/{name}") if key in bars}
        if mostly_shares(bars):
            bars |= {symbol: among_shares(symbol, own) for symbol, own in bars.items() if symbol not in fetched}
        shown = {symbol: own.instrument for symbol, own in bars.items() if own.instrument}
        names, pairs = {symbol: own.name for symbol, own in bars.items()}, self._read_rates(bars, fetcher)
        terms, notices = self.terms(names, fetched, shown), []
        if fetched and self._trades:
            pairs, account = fetcher.with_rates(fetched, bars, terms, pairs), account_currency(terms, bars)
            if self.command == "risk":
                terms = at_todays_rates(terms, fetched, pairs | bars, account)
            else:
                check_past_rates(terms, fetched, pairs | bars, account)
        if self.config.file.symbols and (lacking := [key for key in bars if not self._own(key, names[key]).table]):
            notices.append(Notice(Code.NO_SYMBOL_TABLE, config=self.config.file.name, symbols=lacking))
        return Instruments(bars, terms, pairs, tuple(notices))

    @property
    def _trades(self) -> bool:
        return "rates" in COMMANDS[self.command].options

    def _read_rates(self, traded: Mapping[str, Bars], fetcher: Fetcher) -> dict[str, Bars]:
        reading = self.config[ReadOptions]
        plain = replace(
            OF_CONTEXT, date_format=reading.date_format, decimal=reading.decimal, timeframe=reading.timeframe
        )

        def read(name: str, pair: Data | Ticker) -> dict[str, Bars]:
            return {name: fetcher.rate(pair, traded)} if isinstance(pair, Ticker) else self._read_symbols(pair, plain)

        return read_instruments(self.rates, read) if self.rates else {}

    def _read_ticker(self, model: Model | None, name: str, ticker: Ticker, fetcher: Fetcher) -> tuple[Fetched, Bars]:
        """A model of one instrument sets the time frame, and takes earnings dates if they are all its news."""
        options, profile = self.reading_of(name, ticker.symbol), model.profile if model else None
        if model:
            options = options_for(model, options)
            options = replace(options, timeframe=options.timeframe or (model.timeframe if profile else None))
        news = profile.news if profile else None
        knows_earnings = news is not None and set(news.names) <= {EARNINGS}
        shown = self.command == "risk" and news is None  # it tells the next news, whatever the model knows
        fetched = fetcher.fetch(ticker, options, options.events is None and (not profile or knows_earnings or shown))
        bars = fetcher.bars(fetched, options, self.context)
        return fetched, replace(bars, events=NO_NEWS) if knows_earnings and bars.events is None else bars

    def _read_source(self, model: Model | None, name: str, source: Data, fetcher: Fetcher) -> dict[str, Bars]:
        if self.context and isinstance(source, Path | str):
            raise AceformerError("`context` goes with a DataFrame. With a file, give `context` as a list of files.")

        def read_with(options: ReadOptions) -> dict[str, Bars]:
            options, context = fetcher.context(options, lambda own: self._read_symbols(source, own, name).values())
            return self._read_symbols(source, options, name, {**(self.context or {}), **context})

        def read(options: ReadOptions) -> dict[str, Bars]:
            return read_for(model, read_with, options) if model else read_with(options)

        found = read(usual := self.reading_of(name))
        for symbol, bars in found.items() if self.config.file.symbols else ():
            if bars.name == symbol and (own := self.reading_of(symbol, name)) and _differ(own, usual):
                [found[symbol]] = read(replace(own, symbols=(symbol,))).values()  # a long table's, read again
        return {symbol: bars.closed() for symbol, bars in found.items()}

    def _read_symbols(
        self,
        source: Data,
        options: ReadOptions,
        name: str | None = None,
        context: Mapping[str, pd.DataFrame] | None = None,
    ) -> dict[str, Bars]:
        if isinstance(source, pd.DataFrame | pd.Series):
            return symbols_from_frame(source, options, context=context, called=name)
        if not isinstance(source, Path | str):
            raise AceformerError(
                f"The data must be a DataFrame, a Series or a file's path, not a {type(source).__name__}."
            )
        if meant := suggested(source):
            raise AceformerError(f"{source}: there is no such file. Check the path. For prices by name, write {meant}.")
        with self.console.stage(f"Reading {Path(source).name}" if len(self.sources) > 1 else "Reading") as progress:
            return read_symbols(source, options, progress, name, context)

    def _own(self, *names: str) -> RunConfig:
        """With the table of the longest name that serves one of these."""
        fitting = [table for table in self.config.file.symbols if any(serves(table, name) for name in names)]
        return self.config.with_table(max(fitting, key=len, default=None))


def serves(table: str, name: str) -> bool:
    """EURUSD serves eurusd_H1.csv and a broker's EURUSDm. But AA does not serve AAPL, nor BTCUSD BTCUSDT."""
    rest = re.match(rf"{re.escape(table)}([^\W_]?)", name, re.IGNORECASE)
    return rest is not None and (not rest[1] or (pair_of(table) is not None and pair_of(table) == pair_of(name)))


def _terms(config: RunConfig, stated: Mapping[str, Instrument]) -> Terms:
    costs, reading = config[Costs], config[ReadOptions]
    return Terms(replace(costs, point=costs.point or reading.point), config[Policy], reading.clock, stated=stated)


def _differ(own: ReadOptions, usual: ReadOptions) -> bool:
    """A calendar may be a DataFrame, which cannot be compared."""
    return own.events is not usual.events or replace(own, events=None) != replace(usual, events=None)
