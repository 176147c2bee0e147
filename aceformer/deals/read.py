"""An account history to its closed positions. Names, account numbers, tickets and comments are left behind."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from aceformer.config.reading import ReadOptions
from aceformer.deals.cells import Remarks, remarks_of, values_of
from aceformer.deals.fills import effects, in_order, parts_of, split_by_deals
from aceformer.deals.money import Rates, at_par, balances_of
from aceformer.deals.tables import HistorySchema, TableKind, refusal, tables
from aceformer.deals.vocabulary import MONEY, REQUIRED, TIMES
from aceformer.errors import AceformerError, naming
from aceformer.market.read.bars import DEFAULTS, check_options
from aceformer.market.read.files import opened
from aceformer.market.read.layout import Schema
from aceformer.market.read.rows import Notes
from aceformer.market.read.sources import Row, TableSource, file_source
from aceformer.notices import Code, Notice
from aceformer.progress import Progress, silent

COLUMNS = (*REQUIRED[:-1], "stop", "target", *MONEY, "net")
OF_THE_ACCOUNT = ("lot_size", "currency", "transfers", "balance")
MAX_BYTES = 128 << 20  # about 50,000 positions in MetaTrader 5's HTML, and a million in CSV


@dataclass(frozen=True)
class History:
    """An account's closed positions, as its broker's report tells them.

    `parts` has the COLUMNS and those OF_THE_ACCOUNT, with a row for each exit, under the number of its position.

    The oldest entry comes first. Times are as written, or in UTC if they have offsets. `side` is 1 or -1. `stop` and
    `target` are the last that were set. Money has the broker's sign, so a charge is negative, and `commission` includes
    taxes. `balance` is that at the entry, and `transfers` is what had been paid in, less what had been taken out, since
    the first. What the history does not tell is NaN, or for `currency` empty.
    """

    parts: pd.DataFrame
    name: str = "deals"  # for messages and reports
    notices: tuple[Notice, ...] = ()
    clock: str | None = None  # that its header names
    currency: str = ""  # of the account
    doubt: bool = False  # whether `balance` rests on a guess that the history is complete

    @cached_property
    def positions(self) -> pd.DataFrame:
        """A row for each. `read_history` takes it back."""
        positions = whole(self.parts, ("lots", *MONEY, "net"), ("exit_price",))
        if self.clock:
            positions.attrs["clock"] = self.clock
        return positions


def whole(parts: pd.DataFrame, sums: Collection[str], means: Collection[str]) -> pd.DataFrame:
    """Each position's last part, with these columns summed over all its parts, or averaged by their lots."""
    table, split = parts[~parts.index.duplicated("last")].copy(), parts[parts.index.duplicated(False)]
    if len(split):
        shares = split["lots"] / split["lots"].groupby(level=0).transform("sum")
        table.update(split[list(sums)].groupby(level=0).sum(min_count=1).round(10))
        table.update(split[list(means)].mul(shares, axis=0).groupby(level=0).sum(min_count=1).round(12))
    return table


def read_history(
    source: Path | str | pd.DataFrame, options: ReadOptions = DEFAULTS, progress: Progress = silent
) -> History:
    """The options' `date_format` and `decimal` count only where the history leaves a doubt."""
    check_options(options)
    if isinstance(source, pd.DataFrame):
        with naming("deals"):
            return _history(frame_rows(source), "deals", source.attrs.get("clock"), options, Notes("row"))
    with naming(source):
        name = re.sub(r"\d{5,}", "…", Path(source).name)  # brokers name a report after the account's number
        file = report_source(Path(source), HistorySchema(options.encoding), progress)
        return _history(file.rows(), name, None, options, file.notes())


def report_source(path: Path, schema: Schema, progress: Progress = silent) -> TableSource:
    """A report's rows are all held in memory, so its size is limited."""
    with opened(path) as (stream, _):
        if len(stream.read(MAX_BYTES + 1)) > MAX_BYTES:
            limit = f"it holds more than {MAX_BYTES >> 20} MB, which is the limit."
            raise AceformerError(f"{limit} Export a shorter period.")
    return file_source(path, schema, progress)


def frame_rows(frame: pd.DataFrame) -> Iterator[Row]:
    """Its index is a column only if it has a name, such as `entry_time`."""
    frame = frame.reset_index() if any(frame.index.names) else frame
    yield Row(0, list(map(str, frame.columns)))
    for line, cells in enumerate(frame.itertuples(index=False), 1):
        yield Row(line, ["" if pd.isna(cell) is True else str(cell) for cell in cells])


def _history(rows: Iterable[Row], name: str, clock: str | None, options: ReadOptions, notes: Notes) -> History:
    rows = list(rows)
    every = tables(rows)
    found = [table for table in every if table.body and not table.missing]
    if all(table.kind is TableKind.TRANSFERS for table in found):
        raise AceformerError(refusal(every))
    values, remarks = values_of(found, options, notes), remarks_of(rows, found)
    closed, fills, transfers = (values[values["kind"] == kind] for kind in TableKind)

    traded = (fills if closed.empty else closed)["currency"]
    currency = remarks.currency or max(traded.value_counts().index, key=lambda each: at_par(each) == "USD")
    rates = Rates(fills, remarks.rates, currency)
    parts = _numbered(_parts(closed, fills, rates, notes))
    parts, transfers = (_converted(each, currency, rates, notes) for each in (parts, transfers))
    doubt = False
    if not any("transfers" in table.roles or "bartime" in table.keys for table in found):  # not a table of our own
        parts, doubt = _with_balances(parts, transfers, values, remarks._replace(currency=currency))
    parts = parts[[*COLUMNS, *OF_THE_ACCOUNT]].astype({"symbol": str, "side": int, "currency": str})
    return History(parts, name, notes.take(), clock or remarks.clock, currency, doubt)


def _parts(closed: pd.DataFrame, fills: pd.DataFrame, rates: Rates, notes: Notes) -> pd.DataFrame:
    """Those of one position have the same number under `position`."""
    if closed.empty:
        if (parts := parts_of(_with_fees(fills, rates, notes), notes)).empty:
            raise AceformerError(
                f"no position both opens and closes among its {len(fills):,} fills. Export a longer period."
            )
        return parts
    entries = closed.assign(row=closed.index).groupby(["symbol", "side", "entry_time", "entry_price"])
    in_parts = entries["exit_time"].transform("nunique") > 1  # a row for each exit, as in MetaTrader 4 and cTrader
    closed = closed.assign(position=entries["row"].transform("first").where(in_parts, closed.index.to_series()))
    deals = fills[fills["effect"] != ""]
    return closed if deals.empty or (parts := parts_of(deals, Notes())).empty else split_by_deals(closed, parts)


def _with_fees(fills: pd.DataFrame, rates: Rates, notes: Notes) -> pd.DataFrame:
    """With each fee as a negative `commission` in the currency of the price."""
    worth = rates.worth(fills["fee_currency"], fills["currency"], fills["entry_time"])
    worth = np.where((fills["fee_currency"] == fills["base"]) & (fills["base"] != ""), fills["entry_price"], worth)
    fees = fills["commission"] * (-1 if np.sign(fills["commission"]).sum() > 0 else 1)
    for currency, lost in fees[np.isnan(worth) & (fees != 0)].groupby(fills["fee_currency"]):
        first = notes.place(fills["line"][lost.index[0]])
        notes.add(Notice(Code.FEES_UNPRICED, amount=-float(lost.sum()), currency=currency, count=len(lost), **first))
    return fills.assign(commission=fees * np.nan_to_num(worth))


def _numbered(parts: pd.DataFrame) -> pd.DataFrame:
    parts = parts.sort_values([*TIMES, "symbol", "side", "lots"], kind="stable")
    return parts.set_axis(pd.factorize(parts["position"])[0]).sort_index(kind="stable")


def _converted(table: pd.DataFrame, currency: str, rates: Rates, notes: Notes) -> pd.DataFrame:
    """With its money in the account's currency, where the history gives a rate."""
    worth = rates.worth(table["currency"], currency, table["exit_time"])
    if (foreign := np.isnan(worth)).any():
        notes.add(Notice(Code.MONEY_UNCONVERTED, currencies=list(table["currency"][foreign].unique()), to=currency))
    money = {name: (table[name] * np.where(foreign, 1, worth)).round(10) + 0.0 for name in MONEY}
    return table.assign(**money, net=sum(money.values()), currency=table["currency"].where(foreign, currency)).round(
        {"net": 8}
    )


def _with_balances(
    parts: pd.DataFrame, transfers: pd.DataFrame, values: pd.DataFrame, remarks: Remarks
) -> tuple[pd.DataFrame, bool]:
    stated = effects(in_order(values[values["balance"].notna()]))
    charged = stated["commission"].where(
        (stated["kind"] == TableKind.FILLS) & ~stated["closes"], 0
    )  # counted at the exit
    after = (stated["balance"] - charged).groupby(stated["exit_time"]).last()
    own, paid = (
        each.assign(net=each["net"].where(each["currency"] == remarks.currency, 0)) for each in (parts, transfers)
    )
    found = balances_of(own, paid, after, remarks.opening, remarks.closing)
    return parts.assign(transfers=found.transfers, balance=found.balance), found.doubt
