"""The instruments of a run, and the symbols that files, DataFrames and long tables go by."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from aceformer.config.tickers import Ticker, ticker_of
from aceformer.errors import AceformerError, listed
from aceformer.market.bars import Age, Bars
from aceformer.market.read.columns import known_roles
from aceformer.notices import MOST_READ, Notice, by_symbol
from aceformer.trading.currencies import account_currency, running_rate
from aceformer.trading.terms import Terms
from aceformer.trading.types import Bar


@dataclass(frozen=True)
class Instruments:
    bars: dict[str, Bars]  # by symbol
    terms: Terms
    pairs: dict[str, Bars] = field(default_factory=dict)  # for their exchange rates alone
    notices: tuple[Notice, ...] = ()  # on the run as a whole

    def as_traded(self) -> "Instruments":
        """At real prices, as an account's deals are."""
        return replace(self, bars={symbol: bars.as_traded() for symbol, bars in self.bars.items()})

    def ages(self) -> dict[str, Age]:
        return {symbol: bars.age(self.terms.of(symbol).clock) for symbol, bars in self.bars.items()}

    def rate(self, symbol: str) -> Callable[[Bar], float]:
        """What one unit of the symbol's prices is worth in the account's money, at each of its closes."""
        terms = self.terms.filled({"currency": account_currency(self.terms, self.bars)})
        return running_rate(symbol, terms, self.pairs | self.bars, self.bars[symbol])


def read_instruments(sources: Mapping[str, Any], read: Callable[[str, Any], dict[str, Bars]]) -> dict[str, Bars]:
    """A source of one instrument goes by its own name, and those picked from a long table by their symbols."""
    if not sources:
        raise AceformerError("There is no data. Give one symbol or more.")
    found = []
    for name, source in sources.items():
        whole = Path(source).name if isinstance(source, Path | str) else "data"  # what its one instrument is called
        found += [(name, name if bars.name == whole else symbol, bars) for symbol, bars in read(name, source).items()]
    counts = Counter(symbol for _, symbol, _ in found)
    named = {f"{name}/{symbol}" if counts[symbol] > 1 else symbol: bars for name, symbol, bars in found}
    return {key: replace(bars, name=key) if bars.name == "data" else bars for key, bars in named.items()}


def gathered(warnings: Mapping[str, Iterable[str]]) -> list[str]:
    """Each of the symbols' warnings once, after the symbols that it is about."""
    concerned: dict[str, list[str]] = {}
    for symbol, own in warnings.items():
        for warning in dict.fromkeys(own):
            concerned.setdefault(warning, []).append(symbol)
    return [f"{listed(about)}: {text}" if len(warnings) > 1 else text for text, about in concerned.items()]


def reading_notices(instruments: Mapping[str, Bars]) -> list[Notice]:
    return by_symbol({symbol: bars.notices for symbol, bars in instruments.items()}, MOST_READ)


def name_data(data: Any) -> dict[str, Any]:
    """Files, tickers or DataFrames by their symbols, from one of them, a list or a mapping."""
    if isinstance(data, Mapping):
        return {str(symbol): ticker_of(source) or source for symbol, source in data.items()}
    if isinstance(data, pd.Series) and str(data.name).isupper() and not known_roles([str(data.name)]):
        return {str(data.name): data}  # a ticker, as a column of yfinance's closes has it
    if not isinstance(data, Path | str | Sequence):
        return {"data": data}
    files = [data] if isinstance(data, Path | str) else data
    if not all(isinstance(file, Path | str) for file in files):
        raise AceformerError('A list must hold files. Give DataFrames by name: {"EURUSD": frame, ...}.')
    sources = [ticker_of(file) or Path(file) for file in files]
    tickers = [source for source in sources if isinstance(source, Ticker)]
    if twice := [ticker for ticker, count in Counter(tickers).items() if count > 1]:
        raise AceformerError(f"{twice[0]} is given twice. Name each once.")
    names: dict[Path | Ticker, str] = {
        file: name for name, file in name_files([source for source in sources if isinstance(source, Path)]).items()
    }
    counts = Counter([*names.values(), *(ticker.symbol for ticker in tickers)])
    names |= {ticker: str(ticker) if counts[ticker.symbol] > 1 else ticker.symbol for ticker in tickers}
    return {names[source]: source for source in sources}


def name_files(files: Sequence[Path]) -> dict[str, Path]:
    """Each file by its symbol: its name without the extension or, where two share that, as much path as differs."""
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100  # `resolve` would rename a link
    if twice := [file for file, path in zip(files, paths, strict=True) if paths.count(path) > 1]:
        raise AceformerError(f"{twice[0]} is given twice. Name each file once.")
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    counts, named = Counter(stems), {}
    for file, path, stem in zip(files, paths, stems, strict=True):
        if counts[stem] > 1:
            alike = [other for other, its in zip(paths, stems, strict=True) if its == stem]
            stem = path.relative_to(os.path.commonpath(alike)).as_posix()
        named[stem.encode(errors="replace").decode()] = file  # a file's name need not be valid UTF-8
    return named
