"""`risk`: from the bars and the question to each symbol's trades and the account's risk."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace

import pandas as pd

from aceformer.compute.device import Device
from aceformer.config.commands import LIMITS, Question
from aceformer.config.option import flag_of
from aceformer.config.reading import ReadOptions
from aceformer.deals.positions import Holdings
from aceformer.errors import AceformerError, naming
from aceformer.market.bars import Bars
from aceformer.market.timeframe import period_end, timeframe_name
from aceformer.model.forecasts import Forecasts
from aceformer.notices import Code, Notice, by_symbol
from aceformer.parallel import Workers
from aceformer.progress import Progress, silent
from aceformer.report.notices import say
from aceformer.trading.market import Market
from aceformer.trading.strategy import Outlook
from aceformer.workflows.caveats import early_end, unit_caveats
from aceformer.workflows.instruments import Instruments
from aceformer.workflows.models import Basis, Models
from aceformer.workflows.news import horizon_end, next_news
from aceformer.workflows.outputs import PAGE_SUFFIXES, protect_output
from aceformer.workflows.predict import Prediction, Predictions, predict, workers_for
from aceformer.workflows.request import Request
from aceformer.workflows.risk.account import assess_account, holdings_caveats, holdings_of, margin_of, priced
from aceformer.workflows.risk.odds import Asked, odds_of
from aceformer.workflows.risk.question import OwnTrade, Prices, levels_by_symbol, levels_of
from aceformer.workflows.risk.result import BRIEF_TRADES, Risks, SideRisk, SymbolRisk, Touch
from aceformer.workflows.risk.trade import PLAIN, Quote, trades_of


def run(request: Request) -> Risks:
    """`risk`."""
    question = request.config[Question]
    if request.out:
        protect_output(request.input_files(question.positions), request.out, PAGE_SUFFIXES)
    request, models = request.changed(signal=None), request.models()
    trade, levels = OwnTrade.of(question), levels_by_symbol(question.levels)
    if question.positions is None:
        if unused := [flag_of(name) for name in LIMITS if request.config.given.get(name)]:
            raise AceformerError(f"{unused[0]} goes with --positions. Give the open positions, or leave it out.")
        request = request.changed(**{name: each.default for name, each in LIMITS.items()})  # a config may hold them
    instruments, holdings = request.read(models.first), None
    if question.positions is not None:
        holdings, instruments = holdings_of(question.positions, instruments, request.config[ReadOptions])
    device, brief = request.device(), request.console.is_brief and not request.out
    with request.console.stage("Forecasting") as progress:
        return assess_risk(instruments, models, trade, levels, holdings, device, progress, brief)


def assess_risk(
    instruments: Instruments,
    models: Models,
    trade: OwnTrade,
    levels: Prices,
    holdings: Holdings | None,
    device: Device,
    progress: Progress = silent,
    brief: bool = False,
) -> Risks:
    """`levels` are prices whose odds of being touched are wanted. Symbols that nothing is asked of serve as rates.

    For a `brief` answer on a watchlist, only the symbols that it can show get paths, and so odds.
    """
    every, terms = instruments.bars, instruments.terms.with_policy(**PLAIN)
    held = None if holdings is None else {position.symbol for position in holdings.positions}
    levels, traded = levels_of(levels, every), set(trade.symbols(every, held))
    needed = set() if held is None else held | traded
    asked = {*needed, *traded, *levels} or {next(iter(every))}
    wanted = {symbol: every[symbol] for symbol in every if symbol in asked}
    with workers_for(len(wanted)) as workers:
        shown = BRIEF_TRADES if brief and holdings is None and not levels else len(wanted)
        predictions = _predicted(wanted, models, device, progress, shown, workers)
        if needed - predictions.symbols.keys():  # an account's risk without one of its positions would be wrong
            raise AceformerError(next(say(each) for each in predictions.notices if each.code is Code.SYMBOLS_LEFT_OUT))
        tested = {symbol: (own.bars, _with_wicks(own)) for symbol, own in predictions.symbols.items()}
        market = Market.of(tested, terms, instruments.pairs | every)
        quotes = {symbol: Quote.of(symbol, listing, terms) for symbol, listing in market.listings.items()}

        positions = [] if holdings is None else priced(holdings, quotes)
        tied, questions = margin_of(positions, quotes), []
        for symbol, quote in quotes.items():
            with naming(symbol) if len(traded) > 1 else nullcontext():
                sides = trades_of(quote, trade, terms.cash, tied) if symbol in traded else ()
            inputs = predictions.symbols[symbol].path_inputs
            questions.append(Asked(symbol, inputs, quote.outlook, quote.lot_money, sides, levels.get(symbol, ())))
        symbols, caveats = [], {}
        answers = (map if shown < len(wanted) else workers.map)(odds_of, questions)
        for (symbol, quote), odds in zip(quotes.items(), answers, strict=True):
            symbols.append(own := _symbol_risk(every[symbol], quote, *odds, predictions.symbols[symbol]))
            listing, cost_model = market.listings[symbol], quote.trader.cost_model
            caveats[symbol] = unit_caveats(listing, terms.of(symbol), bool(own.sides), cost_model)
            caveats[symbol] += [*_notices(own, quote.outlook), *early_end(market, symbol)]
    notices, account = [*instruments.notices, *predictions.notices, *by_symbol(caveats)], None
    if holdings is not None:
        paths = predictions.joint_paths([symbol for symbol in quotes if symbol in (needed or asked)], terms=terms)
        account = assess_account(
            positions, {own.symbol: own.sides for own in symbols if own.sides}, quotes, paths, terms
        )
        notices += holdings_caveats(holdings, tied, terms)
    ages = {symbol: age for symbol, age in instruments.ages().items() if symbol in quotes}
    return Risks(symbols, models.horizon, terms.cash, market.currency, notices, Basis(models.name, ages), account)


def _predicted(
    bars: Mapping[str, Bars], models: Models, device: Device, progress: Progress, shown: int, workers: Workers
) -> Predictions:
    """The first `shown` are made ready for paths, and so are those of closes alone, whose stops need that.

    A model that was trained without a calendar is not given one.
    """
    profile, notices = models.first.profile, []
    if profile and not profile.news and any(own.events for own in bars.values()):
        bars = {symbol: replace(own, events=None) for symbol, own in bars.items()}
        notices.append(Notice(Code.STOPS_WITHOUT_NEWS))
    simulating = {symbol for place, (symbol, own) in enumerate(bars.items()) if place < shown or not _has_wicks(own)}
    predictions = predict(bars, models, device, progress, simulating, workers)
    first = list(predictions.symbols.items())[:shown]
    if moved_up := {symbol: bars[symbol] for symbol, own in first if not own.path_inputs}:  # as others were left out
        predictions.symbols.update(predict(moved_up, models, device, simulating=moved_up).symbols)
    return replace(predictions, notices=notices + predictions.notices)


def _symbol_risk(
    bars: Bars, quote: Quote, sides: tuple[SideRisk, ...], touches: list[Touch], prediction: Prediction
) -> SymbolRisk:
    symbol, inputs, length = quote.trader.symbol, prediction.path_inputs, bars.timeframe.value
    until = pd.Timestamp(period_end(inputs.times, length)[-1]) if inputs else horizon_end(bars, quote.trader.horizon)
    return SymbolRisk(
        symbol=symbol,
        instrument=quote.instrument,
        time=bars.table.index[-1],
        until=until,
        utc=bars.utc,
        timeframe=timeframe_name(bars.timeframe),
        close=quote.bid,
        unfinished=bool(bars.unfinished),
        sides=sides,
        touches=touches,
        news=next_news(symbol, bars, until),
        bars=prediction.bars,
        forecasts=_with_wicks(prediction),
    )


def _has_wicks(bars: Bars) -> bool:
    return {"high", "low"} <= set(bars.table)


def _with_wicks(prediction: Prediction) -> Forecasts:
    """A real stop is hit between closes too, also where the file shows none of those prices."""
    if _has_wicks(prediction.bars):
        return prediction.forecasts
    assert prediction.path_inputs
    return prediction.forecasts.with_wicks(prediction.path_inputs.gap_shares[0])


def _notices(own: SymbolRisk, outlook: Outlook) -> Iterator[Notice]:
    if not {"high", "low"} <= set(own.bars.table):
        yield Notice(Code.WICKS_ESTIMATED)
    if own.sides and not any(outlook.costs):
        yield Notice(Code.RISK_WITHOUT_COSTS)
    for side in own.sides:
        if side.reward_risk is not None and side.reward_risk <= 0:
            yield Notice(Code.TARGET_BELOW_COSTS, side=side.side, own="target" in side.given)
