"""From scored forecasts to a result: trade them, judge the run, and sum it up.

`test`, `study-online` and `walk-forward` all end in `conclude`, so a check that belongs to every run goes there.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from aceformer.evaluation.advice import DOUBTS, Rating, range_use, rate
from aceformer.evaluation.attribution import behaviour, hourly_profit, symbol_shares, traded_symbols
from aceformer.evaluation.calibration import calibrate, stop_rates
from aceformer.evaluation.limits import limit_figures
from aceformer.evaluation.moments import calibrate_moments
from aceformer.evaluation.performance import performance, stop_distance
from aceformer.evaluation.verdict import Claim, Inconclusive, Outcome, Topic, Verdict, judge, trading_claim
from aceformer.market.bars import Bars
from aceformer.notices import MOST_READ, Code, Notice, by_symbol
from aceformer.progress import Progress, part_of, silent, stretch
from aceformer.report.evidence import Evidence, SymbolEvidence
from aceformer.report.notices import summarised
from aceformer.report.tables import account_tables, forecast_table, iso_times, marked, plain
from aceformer.report.verdict import advice, headed, tallied, worded
from aceformer.trading.backtest import Backtest, backtest, buy_and_hold
from aceformer.trading.ledger import Ledger
from aceformer.trading.market import Market
from aceformer.trading.terms import Terms
from aceformer.version import __version__
from aceformer.workflows.caveats import account_caveats, limit_caveats, symbol_caveats
from aceformer.workflows.result import Assessment
from aceformer.workflows.scoring import Scored, Tested

SUSPICIOUS_ACCURACY = 0.6
COMPARED = ("net_profit", "total_return", "sharpe", "max_drawdown", "volatility", "trades", "win_rate", "exits")


@dataclass(frozen=True)
class Traded:
    """One account's trading, of one symbol or of several."""

    accounts: dict[str, Backtest]  # "trading", "buy_and_hold" and perhaps "frozen_trading" or "rule_trading"
    summary: dict[str, Any]  # the figures of each, "stops", "limits" and, for several symbols, "portfolio"
    claim: Claim
    notices: list[Notice]  # on the account as a whole
    symbol_notices: dict[str, list[Notice]]


def assess(
    symbols: Mapping[str, Scored],
    terms: Terms,
    pairs: Mapping[str, Bars] | None = None,
    progress: Progress = silent,
    notices: Sequence[Notice] = (),
    ledger: Ledger | None = None,
) -> Assessment:
    """Trade the symbols on one account. `pairs` give exchange rates, and `notices` are about the whole run."""
    traded, (name, first) = trade(symbols, terms, pairs, progress, ledger), next(iter(symbols.items()))
    settled, several = terms.settled(symbols), len(symbols) > 1
    if several:
        alike = {key: value for key, value in first.run.settings.items() if _alike(key, symbols)}
        settings = alike | settled.settings() | {"clock": settled.clock}
        about = {"settings": settings, "symbol_settings": settled.own_settings()}
        summary = conclude(symbols, terms, traded, {}, notices, about)
        for symbol, own in symbols.items():
            summary["symbols"][symbol]["settings"] = own.run.settings
        evidence = gather_evidence(symbols, traded, {})
    else:
        settings = {**first.run.settings, **settled.of(name).settings(), "clock": settled.of(name).clock}
        summary = conclude(symbols, terms, traded, {}, notices, {"settings": settings})
        del summary["symbols"], summary["period"], summary["verdict"]["claims_tested"]
        summary |= first.summary | {"in_sample": summary["in_sample"]}  # one symbol's figures stand at the top
        evidence = gather_evidence(symbols, None, {name: traded})
    made = [
        forecast_table(own.bars, own.forecasts, **{"symbol": name} if several else {}) for name, own in symbols.items()
    ]
    tables = pd.concat(made, ignore_index=True), *account_tables(traded.accounts["trading"], several)
    forecasts, trades, equity, orders = (marked(table, summary["in_sample"]) for table in tables)
    return Assessment(plain(summary), forecasts, trades, equity, orders, evidence)


def trade(
    symbols: Mapping[str, Tested],
    terms: Terms,
    pairs: Mapping[str, Bars] | None = None,
    progress: Progress = silent,
    ledger: Ledger | None = None,
) -> Traded:
    """Backtest the symbols on one account, beside its yardsticks. `pairs` give the rates that the symbols do not.

    A replay gives the `ledger` of the trades that it has made, and only the yardsticks are backtested.
    """
    market = Market.of({symbol: (own.bars, own.forecasts) for symbol, own in symbols.items()}, terms, pairs)
    first = 1 if terms.policy.signal is None else 1 / 3  # a signal is traded again with the other kinds of stop
    run = Backtest.of(market, ledger) if ledger else backtest(market, terms, stretch(progress, 0, first, "trading"))
    accounts = {"trading": run, "buy_and_hold": buy_and_hold(market, terms)}
    frozen = {symbol: (own.bars, own.run.frozen) for symbol, own in symbols.items() if own.run.frozen is not None}
    changed = ledger and any(each.code is Code.OPTIONS_CHANGED for own in symbols.values() for each in own.bars.notices)
    # A policy reads its own frozen forecaster in any case, and trades on other options say nothing of the learning.
    if frozen and not (terms.policy.learned or changed):
        accounts["frozen_trading"] = backtest(Market.of(frozen, terms, pairs), terms)
    if learned := terms.policy.learned:
        accounts["rule_trading"] = backtest(market, terms.with_policy(learned=None))

    summary: dict[str, Any] = {name: performance(account) for name, account in accounts.items()}
    for name in {"trading", "rule_trading"} & accounts.keys():
        summary[name] |= hourly_profit(accounts[name], terms)
    summary["stops"] = _stops(run, summary["trading"], symbols, terms, stretch(progress, first, 1))
    summary["limits"] = limit_figures(run, terms.policy)
    if learned:
        summary["policy"] = {name: getattr(learned, name) for name in ("name", "kept", "validation", "folds")}
        summary["policy"] |= behaviour(run, accounts["rule_trading"], terms)
    if len(symbols) > 1:
        summary["portfolio"] = symbol_shares(run)

    notices = limit_caveats(summary["limits"]) + account_caveats(run, summary["trading"], terms)
    if _policy_has_seen(terms, symbols):
        notices.insert(0, Notice(Code.POLICY_SAW_DATES, until=str(terms.policy.learnt_until)))
    about = {symbol: symbol_caveats(run, symbol, terms.of(symbol)) for symbol in symbols}
    costless = any(own.code in DOUBTS[Rating.COSTS_MISSING] for symbol in traded_symbols(run) for own in about[symbol])
    return Traded(accounts, summary, trading_claim(summary["trading"], costless=costless), notices, about)


def conclude(
    symbols: Mapping[str, Scored],
    terms: Terms,
    shared: Traded | None,
    separate: Mapping[str, Traded],
    notices: Sequence[Notice],
    about: Mapping[str, Any],
) -> dict[str, Any]:
    """A run's summary: the verdict, the notices, and each symbol's and account's figures.

    The trading that is judged is that of the `shared` account if there is one, and else that of the `separate` ones,
    by symbol. `notices` concern the whole run, and `about` is the command's own part, such as its settings.
    """
    in_sample = any(own.summary["in_sample"] for own in symbols.values()) or _policy_has_seen(terms, symbols)
    claims = {name: own.claims if shared else [*own.claims, separate[name].claim] for name, own in symbols.items()}
    verdict = judge(claims, shared.claim if shared else None, in_sample=in_sample)

    found, accounts = {}, [shared] if shared else list(separate.values())
    for name, own in symbols.items():
        trading = ([] if shared else separate[name].notices) + (shared or separate[name]).symbol_notices[name]
        found[name] = trading + own.notices + _leak(verdict.symbols[name][Topic.DIRECTION], own)
    whole = [Notice(Code.IN_SAMPLE), *notices] if in_sample else [*notices]
    whole += shared.notices if shared else []
    reading = by_symbol({name: own.bars.notices for name, own in symbols.items()}, MOST_READ)

    traded = [name for account in accounts for name in traded_symbols(account.accounts["trading"])]
    codes = {notice.code for own in (whole, *(found[name] for name in traded)) for notice in own}
    first, held = next(iter(symbols.values())), _odds_held(list(symbols.values()))
    each = {name: own.summary | (separate[name].summary if separate else {}) for name, own in symbols.items()}
    overall, verdicts = _worded(verdict, each, shared.summary if shared else {})
    return {
        "version": __version__,
        "command": first.run.command,
        "device": first.run.device,
        "in_sample": in_sample,
        "verdict": overall | _advice(verdict, accounts, held, codes, terms),
        **summarised(whole + by_symbol(found) + reading),
        **about,
        **({"period": _period(shared), **shared.summary} if shared else {}),
        **held,
        "symbols": {name: {"verdict": verdicts[name], **own} for name, own in each.items()},
    }


def gather_evidence(symbols: Mapping[str, Scored], shared: Traded | None, separate: Mapping[str, Traded]) -> Evidence:
    """The series for the charts of a run that `conclude` has summed up."""
    each = {
        name: SymbolEvidence(
            own.bars, own.forecasts, own.baselines, separate[name].accounts if separate else {}, own.run
        )
        for name, own in symbols.items()
    }
    return Evidence(each, shared.accounts if shared else {})


def _odds_held(symbols: Sequence[Scored]) -> dict[str, Any]:
    """The hit rates over all the symbols: on all bars, and at each kind of moment."""
    if len(symbols) == 1:
        return {key: symbols[0].summary[key] for key in ("calibration", "moments")}
    moments = calibrate_moments([(own.bars, own.forecasts) for own in symbols])
    return {"calibration": calibrate([own.forecasts for own in symbols]), "moments": moments}


def _leak(direction: Claim, scored: Scored) -> list[Notice]:
    """A notice if the model's edge in direction is too good to be true."""
    accuracy = scored.summary["scores"]["model"]["accuracy"]
    suspect = direction.outcome is Outcome.BETTER and accuracy > SUSPICIOUS_ACCURACY
    return [Notice(Code.SUSPECT_ACCURACY, accuracy=accuracy)] if suspect else []


def _worded(
    verdict: Verdict, symbols: Mapping[str, dict[str, Any]], shared: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The whole run's verdict and each symbol's, from the figures of the symbols and of a shared account."""
    each = {
        name: {topic: worded(claim, symbols[name] | shared) for topic, claim in claims.items()}
        for name, claims in verdict.symbols.items()
    }
    first, *others = each.values()
    overall = {topic: tallied(verdict, topic) for topic in first} if others else first
    if verdict.account:
        overall[Topic.TRADING] = worded(verdict.account, shared)
    return headed(verdict, overall), {name: headed(verdict, claims) for name, claims in each.items()}


def _advice(
    verdict: Verdict, accounts: Sequence[Traded], held: Mapping[str, Any], codes: set[Code], terms: Terms
) -> dict[str, Any]:
    accounts = [account for account in accounts if account.claim.inconclusive is not Inconclusive.NO_TRADES] or accounts
    figures = [account.summary["trading"] for account in accounts]
    entries = accounts[0].summary["stops"]["kinds"]["forecast"]["entries"] if len(accounts) == 1 else None
    rating, use = rate(verdict, figures, codes), range_use(held["calibration"], entries, held["moments"])
    said = advice(rating, use, verdict, figures, entries, held["moments"], terms.policy.signal is not None)
    return {"advice": said, "rating": rating, "range_use": use}


def _period(traded: Traded) -> dict[str, Any]:
    market = traded.accounts["trading"].market
    first, last = iso_times(market.times[[0, -1]], market.utc)
    bars = {"bars": len(market.times), "bars_per_year": market.ticks_a_year, "horizon": market.horizon}
    return {"from": first, "to": last, **bars}


def _policy_has_seen(terms: Terms, symbols: Mapping[str, Tested]) -> bool:
    """Whether a learned policy was trained or validated on some of these dates."""
    learnt = terms.policy.learnt_until
    return bool(learnt) and any(own.forecasts.time[0] <= learnt for own in symbols.values())


def _stops(
    run: Backtest, figures: Mapping[str, Any], symbols: Mapping[str, Tested], terms: Terms, progress: Progress
) -> dict[str, Any]:
    """How often the forecast's stops and ATR's were hit and, for a user's signal, what it makes with each or none.

    Where the signal brings its own stops, those stand first. The others then keep its entries and its targets.
    """
    odds = {symbol: terms.of(symbol).policy.stop_odds for symbol in symbols}
    kinds = {"forecast": stop_rates(run, {symbol: own.forecasts for symbol, own in symbols.items()}, odds)}
    if all("atr" in own.baselines for own in symbols.values()):
        kinds["atr"] = stop_rates(run, {symbol: own.baselines["atr"] for symbol, own in symbols.items()}, odds)
    brought = any(not math.isnan(bar.stop) for own in run.market.listings.values() for bar in own.bars)
    if terms.policy.signal is not None:
        kinds["none"] = {}
        for number, (kind, own) in enumerate(kinds.items()):
            within = part_of(progress, number, len(kinds), f"trading with --stops {kind}")
            other = terms.with_policy(stops=kind, stop_column=None, **({"trail": False} if kind == "none" else {}))
            again = run if other == terms and not brought else backtest(run.market, other, within, own_stops=False)
            own["trading"] = _compared(again, figures if again is run else performance(again))
    if brought:
        kinds = {"own": {"trading": _compared(run, figures)}} | kinds
    return {
        "used": "own" if brought else terms.policy.stops,
        "horizon": max(own.forecasts.horizon for own in symbols.values()),
        "kinds": kinds,
    }


def _compared(run: Backtest, figures: Mapping[str, Any]) -> dict[str, Any]:
    return {name: figures[name] for name in COMPARED} | {"stop_distance": stop_distance(run)}


def _alike(setting: str, symbols: Mapping[str, Scored]) -> bool:
    first, *others = (own.run.settings.get(setting) for own in symbols.values())
    return all(other == first for other in others)
