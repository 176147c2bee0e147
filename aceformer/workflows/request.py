"""What a command was asked: its data and options, and how they become bars, a model, terms and a device."""

import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from aceformer.arguments import check_arguments
from aceformer.compute.device import Device, open_device
from aceformer.config.commands import ModelChoice, RunOptions
from aceformer.config.reading import ReadOptions
from aceformer.config.run import RunConfig
from aceformer.config.trading import Costs, Policy
from aceformer.errors import AceformerError
from aceformer.market.bars import Bars
from aceformer.market.instrument import pair_of
from aceformer.market.read.bars import read_symbols, symbols_from_frame
from aceformer.model.model import Model
from aceformer.notices import Code, Notice
from aceformer.trading.signals import check_signals, load_strategy
from aceformer.trading.terms import Terms
from aceformer.workflows.console import Console
from aceformer.workflows.instruments import Instruments, name_data, read_instruments
from aceformer.workflows.models import Models, read_for
from aceformer.workflows.outputs import Inputs, input_files

# Bars or ticks, with the time as the index or a column; closes by their times; or a file.
Data: TypeAlias = pd.DataFrame | pd.Series | Path | str
ManyData: TypeAlias = Data | Sequence[Path | str] | Mapping[str, Data]


@dataclass(frozen=True)
class Request:
    """One call of a command, from Python or from the command line."""

    config: RunConfig
    sources: Mapping[str, Data]  # by symbol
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
        request = cls(settled, sources, context, console or Console())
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
    def rates(self) -> dict[str, Data]:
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

    def terms(self, symbols: Mapping[str, str]) -> Terms:
        """`symbols` maps each symbol to the name of its bars."""
        each = {symbol: self._own(symbol, name) for symbol, name in symbols.items()}
        terms = replace(_terms(self.config), symbols={symbol: _terms(own) for symbol, own in each.items() if own.table})
        if hasattr(terms.policy.learned, "terms_for"):  # until it is loaded, it is a file's name
            return terms.policy.learned.terms_for(terms, symbols, bool(self.rates))
        return terms

    def read(self, model: Model | None = None) -> Instruments:
        """Each instrument's closed bars, with its own reading options and those that the `model` remembers."""
        bars = read_instruments(self.sources, partial(self._read_source, model))
        if isinstance(signal := self.config[Policy].signal, str):
            for own in bars.values():
                check_signals(own, signal)
        pairs, reading = {}, self.config[ReadOptions]
        if self.rates:
            plain = ReadOptions(
                point=1, date_format=reading.date_format, decimal=reading.decimal, timeframe=reading.timeframe
            )
            pairs = read_instruments(self.rates, lambda _, pair: self._read_symbols(pair, plain))
        terms, notices = self.terms({symbol: own.name for symbol, own in bars.items()}), []
        if self.config.file.symbols and (lacking := [symbol for symbol in bars if symbol not in terms.symbols]):
            notices.append(Notice(Code.NO_SYMBOL_TABLE, config=self.config.file.name, symbols=lacking))
        return Instruments(bars, terms, pairs, tuple(notices))

    def _read_source(self, model: Model | None, name: str, source: Data) -> dict[str, Bars]:
        def read(options: ReadOptions) -> dict[str, Bars]:
            read_with = partial(self._read_symbols, source, name=name, context=self.context)
            return read_for(model, read_with, options) if model else read_with(options)

        found = read(usual := self.reading_of(name))
        for symbol, bars in found.items():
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
        if context:
            raise AceformerError("`context` goes with a DataFrame. With a file, give `context` as a list of files.")
        with self.console.stage(f"Reading {Path(source).name}" if len(self.sources) > 1 else "Reading") as progress:
            return read_symbols(source, options, progress, name)

    def _own(self, *names: str) -> RunConfig:
        """With the table of the longest name that serves one of these."""
        fitting = [table for table in self.config.file.symbols if any(serves(table, name) for name in names)]
        return self.config.with_table(max(fitting, key=len, default=None))


def serves(table: str, name: str) -> bool:
    """EURUSD serves eurusd_H1.csv and a broker's EURUSDm. But AA does not serve AAPL, nor BTCUSD BTCUSDT."""
    rest = re.match(rf"{re.escape(table)}([^\W_]?)", name, re.IGNORECASE)
    return rest is not None and (not rest[1] or (pair_of(table) is not None and pair_of(table) == pair_of(name)))


def _terms(config: RunConfig) -> Terms:
    costs, reading = config[Costs], config[ReadOptions]
    return Terms(replace(costs, point=costs.point or reading.point), config[Policy], reading.clock)


def _differ(own: ReadOptions, usual: ReadOptions) -> bool:
    """A calendar may be a DataFrame, which cannot be compared."""
    return own.events is not usual.events or replace(own, events=None) != replace(usual, events=None)
