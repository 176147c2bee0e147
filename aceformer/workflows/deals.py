"""The review of a trader's real deals: what each risked by the forecast, and what our stop and size would have made."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aceformer.arguments import check_arguments
from aceformer.compute.device import Device
from aceformer.config.commands import (
    Reviewing,
)
from aceformer.config.reading import ReadOptions
from aceformer.deals.contract import contract_of
from aceformer.deals.join import Joined, join_deals, left_out
from aceformer.deals.money import at_par, moments, netted
from aceformer.deals.read import History, read_history
from aceformer.errors import AceformerError
from aceformer.evaluation.positions import deals_summary, on_accounts, replayed
from aceformer.market.bars import Bars
from aceformer.market.timeframe import timeframe_name
from aceformer.model.forecaster import Forecaster
from aceformer.model.forecasts import Forecasts
from aceformer.model.model import Model
from aceformer.model.profile import fewest_profile_bars
from aceformer.notices import Code, Notice, by_symbol
from aceformer.progress import Progress, part_of, silent, stretch
from aceformer.report.deals import advice, render_deals
from aceformer.report.notices import say_all, summarised
from aceformer.report.tables import plain, write_table
from aceformer.storage.files import write_atomically
from aceformer.storage.folders import written_together
from aceformer.trading.backtest import trader_of
from aceformer.trading.market import Market
from aceformer.trading.terms import Terms
from aceformer.workflows.instruments import Instruments, reading_notices
from aceformer.workflows.models import Models, mismatches
from aceformer.workflows.outputs import DEALS_FILES, Inputs, protect_folder
from aceformer.workflows.request import Request
from aceformer.workflows.result import Result
from aceformer.workflows.risk.trade import PLAIN

FORECASTING = 0.7  # of the time, roughly


class Deals(NamedTuple):
    """A history, joined to a run's bars."""

    history: History
    joins: dict[str, Joined]  # by symbol
    notices: list[Notice]


@dataclass(frozen=True, repr=False)
class DealsReview(Result):
    """What a trader's positions risked, and what they would have made with our stop and size."""

    positions: pd.DataFrame  # the columns of deals.csv
    _utc: Mapping[str, bool] = field(default_factory=dict)  # by the history's symbols
    _inputs: Inputs = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<DealsReview of {self.summary['history']}\n {self.summary['advice']}>"

    def write(self, out_dir: Path | str) -> None:
        """Write deals.csv and deals.html. They replace older ones together."""
        check_arguments(self.write, locals())
        protect_folder(self._inputs, Path(out_dir), DEALS_FILES)
        with written_together(Path(out_dir)) as folder:
            table, page = (folder / name for name in DEALS_FILES)
            write_table(table, self.positions, self._utc)
            write_atomically(page, render_deals(self.summary, self.positions))


def run(request: Request) -> DealsReview:
    """`review_deals`."""
    models = request.models()
    instruments, deals = read_with_deals(request.changed(signal=None), models.first)
    assert deals
    inputs = request.input_files(request.config[Reviewing].deals)
    return replace(review(instruments, models, deals, request.device()), _inputs=inputs)


def history_of(deals: Path | str | pd.DataFrame, reading: ReadOptions, progress: Progress = silent) -> History:
    """The bars' spellings settle the history's doubts. Their encoding says nothing of it."""
    return read_history(deals, replace(reading, encoding=None), progress)


def join_all(history: History, instruments: Instruments, deals_clock: str | None) -> Deals:
    """Each position goes to one of the instruments at most."""
    joins = {
        symbol: join_deals(history, symbol, bars, deals_clock, instruments.terms.of(symbol).clock)
        for symbol, bars in instruments.bars.items()
    }
    fits = by_symbol({symbol: joined.notices for symbol, joined in joins.items()})
    return Deals(history, joins, [*fits, *left_out(history, joins), *history.notices])


def review(
    instruments: Instruments, models: Models, deals: Deals, device: Device, progress: Progress = silent
) -> DealsReview:
    """The trader's exits stand, so a position has no target unless the policy asks for one."""
    terms, history = instruments.terms.with_policy(**PLAIN | {"signal": "deals", "learned": None}), deals.history
    balance, stated, doubted = _balances(history, terms.costs.cash)
    caveats: dict[str, list[Notice]] = {symbol: [] for symbol in deals.joins}
    chosen, tested = {}, {}
    for done, (symbol, joined) in enumerate(deals.joins.items()):
        bars, own = instruments.bars[symbol], joined.positions
        if len(own) and len(own := _reviewable(own, model := models.of(symbol), bars, caveats[symbol])):
            within = part_of(stretch(progress, 0, FORECASTING), done, len(deals.joins), symbol)
            forecasts, doubts = _forecast(model, bars, _origins(own, terms.of(symbol).policy.trail), device, within)
            caveats[symbol] += doubts
            times = bars.table.index[own["entry_bar"]]
            chosen[symbol] = own.assign(bar_time=times, in_sample=times <= model.seen_until(bars))
            tested[symbol] = bars, forecasts
    if not chosen:
        raise AceformerError(f"No position of {deals.history.name} can be reviewed. {say_all(by_symbol(caveats))[0]}")

    market, parts = _market(tested, terms, instruments, history.currency), []
    converted, used = at_par(history.currency) in ("", at_par(market.currency or "")), {}
    for done, (symbol, own) in enumerate(chosen.items()):
        bars = instruments.bars[symbol]
        used[symbol], listing, taken = contract_of(symbol, own, market.listings[symbol], terms, converted)
        caveats[symbol] += taken
        if not {"open", "high", "low"} <= set(bars.table):
            caveats[symbol].append(Notice(Code.REPLAYS_AT_CLOSES))
        trader = trader_of(symbol, listing, used[symbol])
        within = part_of(stretch(progress, FORECASTING, 1), done, len(chosen), symbol)
        rows, instrument = replayed(own, listing, trader, "open" in bars.table, within), trader.instrument
        sizes = {"lot_size": instrument.lot_size, "lot_step": instrument.lot_step, "unit": instrument.unit()}
        parts.append(own.assign(**pd.DataFrame(rows, own.index), **sizes, policy=trader.policy))
    every, reviewed = history.positions, pd.concat(parts).sort_index(kind="stable")
    reviewed["balance"] = balance.reindex(reviewed.index)
    table = on_accounts(reviewed, history.parts[history.parts.index.isin(reviewed.index)], balance.iloc[0])

    utc = {name: instruments.bars[symbol].utc for symbol, own in chosen.items() for name in own["symbol"].unique()}
    about = {
        "history": deals.history.name,
        "symbols": list(chosen),
        "timeframes": sorted({timeframe_name(instruments.bars[symbol].timeframe) for symbol in chosen}),
        "model": models.first.name,
        "horizon": models.horizon,
        "history_positions": len(every),
        "history_net": every["net"].sum().round(8),
        "opening_balance": balance.iloc[0],
        "balance_from": "history" if stated else "cash",
        "transfers": every["transfers"].iloc[-1],
        "units": {symbol: own["unit"].iloc[0] for symbol, own in zip(chosen, parts, strict=True)},
        "settings": (terms if len(used) > 1 else used[symbol]).settled(chosen).settings() | {"signal": None},
    }
    summary = about | deals_summary(table, terms)
    in_sample = (
        [Notice(Code.POSITIONS_IN_SAMPLE, count=summary["in_sample"], of=len(table))] if summary["in_sample"] else []
    )
    notices = [*in_sample, *deals.notices, *doubted, *by_symbol(caveats), *instruments.notices]
    notices += reading_notices(instruments.bars)
    summary = plain(summary | summarised(notices))
    return DealsReview(summary | {"advice": advice(summary)}, table.reset_index(drop=True), utc)


def _balances(history: History, cash: float | None) -> tuple[pd.Series, bool, list[Notice]]:
    """At each position's entry; whether they are the history's own; and notices.

    `cash` is the balance at the first entry. It serves where the history tells none, or only a doubtful one.
    """
    every = history.positions
    opening, unknown = every["balance"].iloc[0], every["balance"].isna().any()
    if cash and (unknown or history.doubt):
        own = history.parts[history.parts["currency"] == history.currency]
        return cash + every["transfers"].fillna(0) + netted(own, moments(every)[0]), False, []
    if unknown:
        raise AceformerError(
            f"{history.name} shows no opening deposit or balance, and each risk is a share of that. Give the balance "
            f"at the first entry, on {every['entry_time'].iloc[0].date()}, with --cash."
        )
    if history.doubt:
        return every["balance"], True, [Notice(Code.BALANCE_IN_DOUBT, balance=float(opening))]
    if cash and not math.isclose(cash, opening, rel_tol=0.01):
        return every["balance"], True, [Notice(Code.CASH_UNUSED, balance=float(opening), cash=cash)]
    return every["balance"], True, []


def _market(
    tested: Mapping[str, tuple[Bars, Forecasts]], terms: Terms, instruments: Instruments, currency: str
) -> Market:
    """In the history's `currency`, if the bars give that rate. If not, its profits will."""
    pairs = instruments.pairs | instruments.bars
    with suppress(AceformerError):
        return Market.of(tested, terms.filled({"currency": currency or None}), pairs)
    return Market.of(tested, terms, pairs)


def _reviewable(positions: pd.DataFrame, model: Model, bars: Bars, caveats: list[Notice]) -> pd.DataFrame:
    """Those that have a forecast before them and bars up to their exit. `caveats` gets a notice on the others."""
    shape = model.settings.shape
    needed = shape.window if model.profile else fewest_profile_bars(shape)
    early = positions["entry_bar"] < needed - 1
    late = positions["exit_bar"].groupby(level=0).transform("max") >= len(bars) - 1
    averaged = positions["averaged"].groupby(level=0).transform("any") & ~early & ~late
    if count := positions.index[early].nunique():
        caveats.append(Notice(Code.POSITIONS_TOO_EARLY, count=count, needed=needed))
    if count := positions.index[late & ~early].nunique():
        caveats.append(Notice(Code.POSITIONS_TOO_LATE, count=count))
    if count := positions.index[averaged].nunique():
        caveats.append(Notice(Code.POSITIONS_AVERAGED, count=count))
    return positions[~early & ~late & ~averaged]


def _origins(positions: pd.DataFrame, trail: bool) -> np.ndarray:
    """The entries' bars, and for a trailing stop those while a position is open. The last ends the bars to trade."""
    entries, exits = positions["entry_bar"].to_numpy(), positions["exit_bar"].to_numpy()
    wanted = np.zeros(exits.max() + 2, bool)
    for entry, last in zip(entries, exits if trail else entries, strict=True):
        wanted[entry : last + 1] = True
    return np.append(np.flatnonzero(wanted), exits.max() + 1)


def _forecast(
    model: Model, bars: Bars, origins: np.ndarray, device: Device, progress: Progress
) -> tuple[Forecasts, list[Notice]]:
    """A general model is fitted to the bars up to the first entry, and again each time they double."""
    rounds = np.zeros(len(origins)) if model.profile else np.log2((origins + 1) / (origins[0] + 1)).astype(int)
    groups, prices = np.split(origins, np.flatnonzero(np.diff(rounds)) + 1), []
    for done, own in enumerate(groups):
        forecaster = Forecaster.fitted(model, bars.head(own[-1] + 1), own[0] + 1, device)
        prices.append(forecaster.forecast(own, part_of(progress, done, len(groups), "")).prices)
    notices = mismatches(forecaster.model, bars, origins[0])
    return Forecasts.from_prices(bars, origins, np.concatenate(prices)), notices


def read_with_deals(request: Request, model: Model) -> tuple[Instruments, Deals | None]:
    """The request's bars and, if it has an account history, that history on them. Deals were made at real prices."""
    own = request.config[Reviewing]
    if own.deals is None:
        return request.read(model), None
    with request.console.stage("Reading the deals") as progress:
        history = history_of(own.deals, request.config[ReadOptions], progress)
    instruments = request.read(model).as_traded()
    return instruments, join_all(history, instruments, own.deals_clock)
