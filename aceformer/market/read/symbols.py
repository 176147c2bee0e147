"""A long table, which holds several instruments under a symbol column, as one source for each.

A wide table, which holds them side by side, is first made long.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aceformer.errors import AceformerError, listing, quoted
from aceformer.market.read import limits
from aceformer.market.read.columns import PRICES, QUOTES
from aceformer.market.read.numbers import parse_numbers
from aceformer.market.read.rows import Notes
from aceformer.market.read.sources import Batch, TableSource, as_text, at_least, joined
from aceformer.progress import Progress

OPTIONAL = ("open", "high", "low", "volume", "tick_volume", "spread", "ask", *QUOTES)  # an instrument may lack these


class SeveralSymbolsError(AceformerError):
    """One instrument was wanted, and the table holds more."""


class Symbols:
    """Numbers the symbols as they come, without regard to letter case."""

    def __init__(self) -> None:
        self.names: list[str] = []  # each as first written
        self._numbers: dict[str, int] = {}

    def of(self, batch: Batch) -> np.ndarray:
        """Each row's number; -1 for a row without a symbol or a time, such as a repeated header or a footer."""
        cells = batch.cells["symbol"].cast(pa.string())
        encoded = as_text(pc.if_else(batch.dated(), cells, None)).dictionary_encode()
        numbers = [self._number(name.strip()) for name in encoded.dictionary.to_pylist()]
        return np.array(numbers, np.int32)[encoded.indices.to_numpy()]

    def find(self, wanted: Iterable[str]) -> list[int]:
        """The numbers of those that have come."""
        return [self._numbers[key] for name in wanted if (key := _key(name)) in self._numbers]

    def check(self, wanted: Iterable[str]) -> None:
        for name in wanted:
            if not self.find([name]):
                raise AceformerError(
                    f"--symbol {quoted(name)} is not among its {len(self.names):,} symbols: {listing(self.names)}."
                )

    def _number(self, name: str) -> int:
        if name and _key(name) not in self._numbers:
            if len(self.names) == limits.MAX_SYMBOLS:
                raise AceformerError(f"it has more than {limits.MAX_SYMBOLS:,} symbols, which is the limit.")
            self._numbers[_key(name)] = len(self.names)
            self.names.append(name)
        return self._numbers.get(_key(name), -1)


class Pick:
    """Lets one instrument's rows through: the wanted one's, or else all, as long as they are of one."""

    def __init__(self, wanted: tuple[str, ...], symbols: Symbols | None = None) -> None:
        self._wanted, self._symbols = wanted, symbols or Symbols()

    @property
    def name(self) -> str | None:
        """The symbol as the table writes it, once it has come."""
        names = self._symbols.names
        return next((names[i] for i in (self._symbols.find(self._wanted) if self._wanted else range(len(names)))), None)

    def rows(self, batch: Batch) -> Batch:
        if "symbol" not in batch.cells:
            return batch
        numbers, found = self._symbols.of(batch), self._symbols.find(self._wanted)
        if len({_key(name) for name in self._wanted}) > 1:
            raise SeveralSymbolsError(f"--symbol names several instruments ({listing(self._wanted)}). Give one here.")
        if self._wanted:
            return batch.take(np.flatnonzero(np.isin(numbers, found)))
        if len(self._symbols.names) > 1:
            raise SeveralSymbolsError(
                f"it holds several instruments ({listing(self._symbols.names)}). Pick one with --symbol (a --context "
                "needs a file of its own), or skip the symbols' column with --columns if they are one series."
            )
        return batch

    def source(self, table: TableSource) -> TableSource:
        """A stream of those rows."""
        if "symbol" not in table.columns.roles:
            return table

        def batches(notes: Notes) -> Iterator[Batch]:
            yield from at_least(limits.SAMPLE_ROWS, map(self.rows, table.batches(notes)))
            self._symbols.check(self._wanted)

        return replace(table, batches=batches)


def lengthened(table: TableSource) -> TableSource:
    """A wide table as a long one, without the rows on which a ticker has no price, as on its own holidays."""
    if not (long := table.columns.long):
        return table

    def batches(notes: Notes) -> Iterator[Batch]:
        unseen, last = dict.fromkeys(table.columns.tickers), None
        for batch in table.batches(notes):
            whole = _stacked(batch, table.columns.tickers, long.roles)
            priced = np.any([whole.cells[role].is_valid() for role in whole.cells.keys() & PRICES], axis=0)
            for ticker in compress(table.columns.tickers, priced.reshape(-1, len(batch.lines)).any(axis=1)):
                unseen.pop(ticker, None)
            last = batch.take(np.flatnonzero(batch.dated())[-1:]) if batch.dated().any() else last
            yield whole.take(np.flatnonzero(priced))
        if unseen and last:  # a row for each download that failed, so that it is told as left out
            empty = _stacked(last, table.columns.tickers, long.roles)
            yield empty.take(np.flatnonzero([ticker in unseen for ticker in table.columns.tickers]))

    return replace(table, columns=long, batches=lambda notes: at_least(limits.SAMPLE_ROWS, batches(notes)))


def _stacked(batch: Batch, tickers: Mapping[str, Mapping[str, int]], roles: Iterable[str]) -> Batch:
    """Each ticker's rows in turn. One that lacks a column has empty cells there."""
    count = len(batch.lines)
    cells = {"symbol": pa.concat_arrays([pa.repeat(ticker, count) for ticker in tickers])}
    for role in set(roles) - {"symbol"}:
        parts = [batch.cells[str(own[role])] if role in own else pa.nulls(count) for own in tickers.values()]
        kinds = {part.type for part in parts} - {pa.null()}  # gaps turn one ticker's whole numbers into floats
        kind = kinds.pop() if len(kinds) == 1 else pa.string() if pa.string() in kinds else pa.float64()
        cells[role] = pa.concat_arrays([part.cast(kind, safe=False) for part in parts])
    return Batch(cells, np.tile(batch.lines, len(tickers)), batch.progress)


def symbol_names(table: TableSource) -> list[str]:
    symbols = Symbols()
    for batch in table.batches(table.notes()):
        symbols.of(batch)
    return symbols.names


def split(
    table: TableSource, wanted: tuple[str, ...], symbols: Symbols, notes: Notes, progress: Progress
) -> dict[str, TableSource]:
    """Every wanted symbol, or else all, from one pass over the table. Their cells stay in memory."""
    parts, owners, count = [], [], 0
    for batch in table.batches(notes):
        numbers = symbols.of(batch)
        notes.count("no_symbol", batch.lines[(numbers < 0) & batch.dated()])
        kept = np.flatnonzero(np.isin(numbers, symbols.find(wanted)) if wanted else numbers >= 0)
        parts.append(batch._replace(cells={role: x for role, x in batch.cells.items() if role != "symbol"}).take(kept))
        owners.append(numbers[kept])
        count += len(kept)
        share = 1.0 if wanted else batch.progress  # the wanted ones may all stand at the top
        limits.check_size(count, share, limits.MAX_SORTED_ROWS, "rows of several symbols", "Pick fewer with --symbol.")
        progress(batch.progress)
    symbols.check(wanted)
    whole, owner = joined(parts), np.concatenate(owners)
    groups = np.split(np.argsort(owner, kind="stable"), np.bincount(owner, minlength=len(symbols.names)).cumsum())

    def own(rows: np.ndarray) -> TableSource:
        batch = whole.take(rows)
        return replace(table, batches=lambda _: iter([batch]))

    return {symbols.names[i]: own(groups[i]) for i in symbols.find(wanted) or range(len(symbols.names))}


def without_empty_columns(source: TableSource) -> TableSource:
    """A table may mix instruments with and without highs, lows and volume."""
    empty = source.columns.roles.keys() & set(OPTIONAL)
    for batch in source.batches(source.notes()):
        empty = {role for role in empty if np.isnan(parse_numbers(batch.cells[role], ".")).all()}
        if not empty:
            break
    roles = {role: position for role, position in source.columns.roles.items() if role not in empty}
    return replace(source, columns=replace(source.columns, roles=roles))


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
