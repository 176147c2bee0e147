"""Notices on a backtest: costs that look wrong, and profits that a real account would not see."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from aceformer.config.option import flag_of
from aceformer.evaluation.attribution import LEAK_SHARPE, foresight, levels_foresight, traded_symbols
from aceformer.evaluation.significance import LEVEL
from aceformer.market.timeframe import DAY
from aceformer.notices import Code, Notice
from aceformer.report.tables import plain
from aceformer.trading.backtest import Backtest
from aceformer.trading.costs import CostModel
from aceformer.trading.currencies import STALE
from aceformer.trading.ledger import SymbolRecord
from aceformer.trading.market import Listing, Market
from aceformer.trading.stops import fault_of
from aceformer.trading.terms import Terms

SUSPICIOUS_COST = 0.02  # of the price, for a round trip over one night
RECKLESS = 0.25  # of equity; from here on, a fraction was probably meant as a percentage
NAMELESS = "data"  # the symbol of a DataFrame


def symbol_caveats(run: Backtest, symbol: str, terms: Terms) -> list[Notice]:
    """All that is doubtful in one symbol's trading. `terms` are its own."""
    listing, cuts, policy = run.market.listings[symbol], run.books[symbol].cuts, terms.policy
    caveats = missing_costs(listing, terms) + unit_caveats(listing, terms)
    if "open" not in listing.earlier.table:
        caveats.append(Notice(Code.FILLS_AT_CLOSE))
    if policy.target_volatility and 4 * cuts["leverage"] > cuts.total():
        caveats.append(Notice(Code.CUT_BY_LEVERAGE, leverage=listing.instrument.leverage))
    if 4 * cuts["max_risk"] > cuts.total():
        option = flag_of("target_volatility" if policy.target_volatility else "risk")
        caveats.append(Notice(Code.CUT_BY_MAX_RISK, max_risk=policy.risk_cap, option=option))
    if policy.signal is not None:
        caveats += _leak(listing) + _refused_levels(listing, run.books[symbol])
    return caveats + early_end(run.market, symbol)


def account_caveats(run: Backtest, trading: Mapping[str, Any], terms: Terms) -> list[Notice]:
    """All that is doubtful in the account as a whole. `trading` are its figures."""
    return _faint_leak(run, trading, terms) + _policy_caveats(run, terms) + _rollover_caveats(run, trading, terms)


def limit_caveats(limits: Mapping[str, Mapping[str, Any]]) -> list[Notice]:
    """A notice for each of the `limit_figures` that was passed."""
    codes = {"min_equity": Code.MIN_EQUITY_PASSED, "daily_loss": Code.DAILY_LOSS_PASSED}
    passed = {name: dict(limits[name]) for name in codes if name in limits}
    return [Notice(codes[name], **plain(facts)) for name, facts in passed.items() if facts.pop("passed")]


def missing_costs(listing: Listing, terms: Terms) -> list[Notice]:
    """A notice if most trades would pay nothing to get in and out."""
    costs = terms.costs
    if costs.spread or costs.spread_points or costs.commission or costs.fee or costs.slippage:
        return []
    if costs.spread is not None or costs.spread_points is not None or "spread" not in listing.earlier.table:
        return [Notice(Code.NO_COSTS)]
    free = float(np.mean([bar.spread <= 0 for bar in listing.bars]))
    return [Notice(Code.SPREAD_MOSTLY_ZERO, share=free)] if free > 0.5 else []


def unit_caveats(
    listing: Listing, terms: Terms, trades: bool = True, cost_model: CostModel | None = None
) -> list[Notice]:
    """Options and spreads that may not mean what the user takes them to. Without `trades`, no costs are charged."""
    caveats = [
        Notice(Code.RECKLESS_SHARE, option=flag_of(name), share=share)
        for name in (("risk", "daily_loss") if trades else ("daily_loss",))
        if (share := getattr(terms.policy, name) or 0) >= RECKLESS
    ]
    if listing.at_par:
        caveats.append(Notice(Code.TAKEN_AT_PAR))
    cost_model = cost_model or CostModel(listing.instrument.symbol, listing.earlier, terms)
    price, rate = listing.bars[-1].close, listing.rate(-1)
    cost = max(
        cost_model.round_trip(direction, price, cost_model.fixed_spread or 0.0, 1, rate) for direction in (1, -1)
    )
    if cost > SUSPICIOUS_COST * price:
        caveats.append(Notice(Code.DEAR_ROUND_TRIP, share=cost / price, lot_size=listing.instrument.lot_size))
    if not trades:
        return caveats
    if cost_model.swap(1, price, rate) + cost_model.swap(-1, price, rate) < 0:
        caveats.append(Notice(Code.SWAP_CREDIT, swap_mode=terms.costs.swap_mode))
    if listing.earlier.timeframe.value >= DAY and cost_model.widens(listing.bars[-1].time):
        caveats.append(Notice(Code.FILLS_AT_ROLLOVER))
    from_metatrader = "tick_volume" in listing.earlier.table
    if cost_model.fixed_spread is None and from_metatrader and any(bar.spread for bar in listing.bars):
        caveats.append(Notice(Code.SPREAD_FROM_FILE))
    return caveats


def early_end(market: Market, symbol: str) -> list[Notice]:
    """A notice if the symbol's bars end well before another's."""
    listing = market.listings[symbol]
    last, latest = pd.Timestamp(listing.times[-1]), market.times[-1]
    if (latest - last).value <= STALE + listing.earlier.timeframe.value:
        return []
    return [Notice(Code.ENDS_EARLY, last=str(last.date()), latest=str(latest.date()))]


def _leak(listing: Listing) -> list[Notice]:
    """A notice if the user's signal seems to know the future, or else if the levels that go with it do."""
    if sharpe := foresight(listing):
        return [Notice(Code.SUSPECT_SIGNAL, sharpe=sharpe, before_costs=True)]
    return [Notice(Code.SUSPECT_LEVELS, sharpe=sharpe)] if (sharpe := levels_foresight(listing)) else []


def _refused_levels(listing: Listing, book: SymbolRecord) -> list[Notice]:
    """On the entries that the user's own levels ruled out. A signal that merely goes on need not bring a stop."""
    if all(math.isnan(bar.stop) and math.isnan(bar.target) for bar in listing.bars):
        return []
    sides = np.sign(np.nan_to_num([0, *(bar.signal for bar in listing.bars)])).tolist()
    wrong, missing = [], []
    for bar, (before, side), (_, wanted) in zip(listing.bars, pairwise(sides), book.positions, strict=True):
        fault = fault_of(bar, side) if side and not wanted else ""
        if fault == "wrong_levels":
            wrong.append(bar)
        elif fault and side != before:
            missing.append(bar)
    caveats = []
    if wrong:
        bar = wrong[0]
        first = plain({"long": bar.signal > 0, "close": bar.close, "stop": bar.stop, "target": bar.target})
        caveats.append(Notice(Code.WRONG_LEVELS, count=len(wrong), time=str(pd.Timestamp(bar.time)), **first))
    if missing:
        caveats.append(Notice(Code.STOPS_MISSING, count=len(missing), time=str(pd.Timestamp(missing[0].time))))
    return caveats


def _faint_leak(run: Backtest, trading: Mapping[str, Any], terms: Terms) -> list[Notice]:
    """A leak that is too faint to show in any traded symbol's signal can still earn the account a good verdict."""
    skilled = max(trading["p_profit"], trading["p_excess"]) < LEVEL
    if not (terms.policy.signal is not None and skilled and trading["sharpe"] > LEAK_SHARPE):
        return []
    if any(_leak(run.market.listings[symbol]) for symbol in traded_symbols(run)):
        return []
    return [Notice(Code.SUSPECT_SIGNAL, sharpe=trading["sharpe"], before_costs=False)]


def _policy_caveats(run: Backtest, terms: Terms) -> list[Notice]:
    if not terms.policy.learned:
        return []
    from aceformer.workflows.policy_caveats import policy_caveats  # most runs do without a policy's code

    return policy_caveats(run, terms)


def _rollover_caveats(run: Backtest, trading: Mapping[str, Any], terms: Terms) -> list[Notice]:
    rollover, profit = trading["rollover"], trading["net_profit"]
    if not (rollover and 0 < profit < 2 * rollover["profit"]):
        return []
    each = list(map(terms.of, run.books))
    return [
        Notice(
            Code.ROLLOVER_PROFIT,
            profit=profit,
            near=rollover["profit"],
            hours=list(map(int, rollover["hours"])),
            widened=any(own.costs.rollover_spread > 1 for own in each),
            clock_known=run.market.utc or any(own.clock or own.costs.rollover for own in each),
        )
    ]
