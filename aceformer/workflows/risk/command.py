"""`risk`: from the bars and the question to each symbol's trades."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from aceformer.compute.device import Device
from aceformer.config.commands import Question
from aceformer.market.bars import Bars
from aceformer.market.timeframe import timeframe_name
from aceformer.model.forecasts import Forecasts
from aceformer.notices import Code, Notice, by_symbol
from aceformer.progress import Progress, silent
from aceformer.trading.backtest import trader_of
from aceformer.trading.market import Market
from aceformer.trading.stops import touch_odds
from aceformer.trading.strategy import Outlook
from aceformer.workflows.caveats import early_end, unit_caveats
from aceformer.workflows.instruments import Instruments
from aceformer.workflows.models import Basis, Models
from aceformer.workflows.news import horizon_end, next_news
from aceformer.workflows.outputs import PAGE_SUFFIXES, protect_output
from aceformer.workflows.predict import Prediction, predict
from aceformer.workflows.request import Request
from aceformer.workflows.risk.question import OwnTrade, Prices, levels_by_symbol, levels_of
from aceformer.workflows.risk.result import Risks, SideRisk, SymbolRisk, Touch
from aceformer.workflows.risk.trade import PLAIN, Quote, trades_of


def run(request: Request) -> Risks:
    """`risk`."""
    if request.out:
        protect_output(request.input_files(), request.out, PAGE_SUFFIXES)
    request = request.changed(signal=None)
    question, models = request.config[Question], request.models()
    trade, levels = OwnTrade.of(question), levels_by_symbol(question.levels)
    instruments, device = request.read(models.first), request.device()
    with request.console.stage("Forecasting") as progress:
        return assess_risk(instruments, models, trade, levels, device, progress)


def assess_risk(
    instruments: Instruments,
    models: Models,
    trade: OwnTrade,
    levels: Prices,
    device: Device,
    progress: Progress = silent,
) -> Risks:
    """`levels` are prices whose odds of being touched are wanted."""
    every, terms = instruments.bars, instruments.terms.with_policy(**PLAIN)
    levels, profile = levels_of(levels, every), models.first.profile
    traded = trade.symbols(every, None)
    seen = {symbol: bars for symbol, bars in every.items() if symbol in traded or symbol in levels}
    notices = list(instruments.notices)
    if profile and not profile.news and any(bars.events for bars in seen.values()):
        seen = {symbol: replace(bars, events=None) for symbol, bars in seen.items()}
        notices.append(Notice(Code.STOPS_WITHOUT_NEWS))
    predictions = predict(seen, models, device, progress)
    tested = {symbol: (own.bars, _with_wicks(own)) for symbol, own in predictions.symbols.items()}
    market, symbols, caveats = Market.of(tested, terms, instruments.pairs | every), [], {}
    for symbol, listing in market.listings.items():
        bars, trader = every[symbol], trader_of(symbol, listing, terms)
        outlook = trader.observe(listing.bars[0], listing.prices[0].tolist(), listing.rate(listing.ticks[0]))
        close, until = outlook.bar.close, horizon_end(bars, listing.horizon)
        sides = trades_of(Quote(trader, outlook), trade, terms.cash) if symbol in traded else ()
        bounds = [(price, *touch_odds(outlook.quantiles, close, price)) for price in levels.get(symbol, ())]
        own = SymbolRisk(
            symbol=symbol,
            instrument=trader.instrument,
            time=bars.table.index[-1],
            until=until,
            utc=bars.utc,
            timeframe=timeframe_name(bars.timeframe),
            close=close,
            unfinished=bool(bars.unfinished),
            sides=sides,
            touches=[Touch(price, least, most, most if least == most else math.nan) for price, least, most in bounds],
            news=next_news(symbol, bars, until),
            bars=tested[symbol][0],
            forecasts=tested[symbol][1],
        )
        symbols.append(own)
        caveats[symbol] = [*unit_caveats(listing, terms.of(symbol)), *_notices(bars, outlook, sides)]
        caveats[symbol] += early_end(market, symbol)
    notices += [*predictions.notices, *by_symbol(caveats)]
    return Risks(symbols, models.horizon, terms.cash, market.currency, notices, Basis(models.name, instruments.ages()))


def _with_wicks(prediction: Prediction) -> Forecasts:
    """A real stop is hit between closes too, also where the file shows none of those prices."""
    return prediction.forecasts if {"high", "low"} <= set(prediction.bars.table) else prediction.forecasts.with_wicks()


def _notices(bars: Bars, outlook: Outlook, sides: Sequence[SideRisk]) -> Iterator[Notice]:
    if not {"high", "low"} <= set(bars.table):
        yield Notice(Code.WICKS_ESTIMATED)
    if sides and not any(outlook.costs):
        yield Notice(Code.RISK_WITHOUT_COSTS)
    for side in sides:
        if side.reward_risk is not None and side.reward_risk <= 0:
            yield Notice(Code.TARGET_BELOW_COSTS, side=side.side, own="target" in side.given)
