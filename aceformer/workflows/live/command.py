"""`study-online`: a replay of one symbol or of several, in memory or on disk, or a file that is followed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from aceformer.compute.device import Device
from aceformer.config.commands import Following
from aceformer.config.model import Learning
from aceformer.config.reading import ReadOptions
from aceformer.config.tickers import Ticker, ticker_of
from aceformer.errors import AceformerError
from aceformer.metatrader import codes
from aceformer.metatrader.advisor import AccountFile, AdvisorAccount, is_complete
from aceformer.metatrader.specification import FROM_BROKER, broker_terms, contradictions
from aceformer.notices import Code, Notice
from aceformer.progress import Progress, part_of, silent
from aceformer.workflows.assess import assess
from aceformer.workflows.instruments import Instruments, name_files
from aceformer.workflows.learned import consulted
from aceformer.workflows.live.checkpoint import forget_run, locked, refuse_live, rollbacks
from aceformer.workflows.live.forecaster import OnlineForecaster
from aceformer.workflows.live.results import score_online
from aceformer.workflows.live.resume import with_kept_cap
from aceformer.workflows.live.runner import RunEnd, Runner, serve
from aceformer.workflows.live.session import Study
from aceformer.workflows.live.sources import FixedBars, GrowingFile
from aceformer.workflows.live.status import RunState, Watcher
from aceformer.workflows.models import Models
from aceformer.workflows.outputs import (
    LIVE_FILES,
    ONLINE_FILES,
    STATE,
    model_files,
    protect_folder,
    protect_inputs,
)
from aceformer.workflows.periods import Chosen, choose_periods
from aceformer.workflows.request import Request
from aceformer.workflows.result import OnlineAssessment


@dataclass(frozen=True)
class OnlineJob:
    """The command's options, but for the data."""

    models: Models
    device: Device
    learning: Learning
    out: Path
    start: Any = None  # as `parse_time` takes it
    end: Any = None
    resume: bool = False


def run(request: Request) -> RunEnd:
    """`study-online`: in memory, or with a checkpoint in `out`."""
    inputs, options, console, out = request.input_files(), request.run, request.console, request.out
    following, learning, files = request.config[Following], request.config[Learning], list(request.sources.values())
    if following.follow and (len(files) > 1 or isinstance(files[0], pd.DataFrame) or not out):
        raise AceformerError("--follow takes one file. Start a run for each, with an --out of its own.")
    if following.follow and (isinstance(files[0], Ticker) or any(map(ticker_of, request.config[ReadOptions].context))):
        raise AceformerError(
            "--follow reads files as they grow, and no prices by name. Run it again with --resume for the newer bars, "
            "or use `live` for a MetaTrader terminal."
        )
    if out:
        protect_folder(inputs, out, LIVE_FILES if following.follow else ONLINE_FILES, own=STATE)
    # A replay's answer names the model.
    models = request.announced_models(sends_orders=bool(following.account)) if following.follow else request.models()
    device, request = request.device(), request.with_strategy(models.horizon, models.first)
    if not out:
        ready = choose_periods(request.read(models.first), models, options.start, options.end)
        return RunEnd(replace(replay_in_memory(*ready, device, learning), _inputs=inputs), RunState.FINISHED)
    job = OnlineJob(models, device, learning, out, options.start, options.end, options.resume)
    if following.follow:
        file = Path(str(files[0]))
        with console.watching(live=True) as watcher:
            console.note(Notice(Code.FOLLOWING, file=str(file)))
            if following.account:
                return follow_advisor(job, file, Path(following.account), request, watcher)
            return follow(job, file, request, following.forming, watcher)
    instruments = request.read(models.first)
    several = len(instruments.bars) > 1
    protect_inputs(inputs, out, model_files(instruments.bars) if several else ())
    console.warn(() if several else instruments.notices)
    with console.watching(live=False, stoppable=not several) as watcher:
        return replay(job, instruments, watcher)


def follow(job: OnlineJob, file: Path, request: Request, forming: bool, watcher: Watcher) -> RunEnd:
    """Until the watcher says stop, or the bar of --to has closed."""
    [symbol] = request.config[ReadOptions].symbols[:1] or name_files([file])
    model, terms = job.models.of(symbol), request.terms({symbol: file.name}).of(symbol)
    if request.rates:
        raise AceformerError("--follow reads no --rates, which would go stale. Leave them out.")
    source = GrowingFile(file, request.reading_of(symbol), model, forming)
    study = Study(model, job.device, terms, job.learning, symbol)
    return serve(study, source, job.out, start=job.start, end=job.end, resume=job.resume, watcher=watcher)


def follow_advisor(job: OnlineJob, file: Path, account_file: Path, request: Request, watcher: Watcher) -> RunEnd:
    """As `follow`, on the account of the Expert Advisor that writes both files."""
    lines, bars, out = AccountFile(account_file), account_file.with_suffix(".csv"), account_file.with_suffix("")
    if (file.resolve(), job.out.resolve()) != (bars.resolve(), out.resolve()):
        raise AceformerError(f"The Expert Advisor of {account_file} works on other files. Follow {bars}, --out {out}.")
    symbol, held = lines.newest.symbol, lines.newest.account
    if not is_complete(lines.newest):
        raise AceformerError(f"{account_file} has no equity, price or tick value yet. Start again after the next bar.")
    reading, given = request.reading_of(symbol.name), request.terms({symbol.name: file.name}).of(symbol.name)
    if request.rates or reading.timeframe not in (None, lines.newest.timeframe):
        raise AceformerError(
            "With --account the chart gives the time frame and rate. Leave out --timeframe and --rates."
        )
    given = with_kept_cap(given, job.out, job.resume, watcher.note)
    model, terms = job.models.of(symbol.name), broker_terms(symbol, held.currency, held.equity, given, job.resume)
    for notice in contradictions(symbol, given.costs):
        watcher.warn(notice)
    real = getattr(held, "trade_mode", None) not in codes.PLAY_MONEY  # an older Advisor does not say
    study = Study(
        model,
        job.device,
        terms,
        job.learning,
        symbol.name,
        from_broker=FROM_BROKER,
        real_money=real,
        cash_cap=given.costs.cash,
    )
    source, account = GrowingFile(file, reading, model, from_broker=True), AdvisorAccount(lines, given.costs)
    return serve(
        study, source, job.out, account=account, start=job.start, end=job.end, resume=job.resume, watcher=watcher
    )


def replay(job: OnlineJob, instruments: Instruments, watcher: Watcher) -> RunEnd:
    """One symbol's replay keeps a checkpoint, and can be stopped."""
    if len(instruments.bars) > 1:
        if job.resume:
            raise AceformerError("A replay of several symbols keeps no checkpoint. Leave out --resume.")
        ready = choose_periods(instruments, job.models, job.start, job.end)
        with locked(job.out):
            refuse_live(job.out)
            result = _replay_several(*ready, job.device, job.learning, watcher.progress)
            forget_run(job.out)
            result.write_own(job.out)
        return RunEnd(result, RunState.FINISHED)
    [(symbol, bars)] = instruments.bars.items()
    model = job.models.of(symbol)
    model.check(bars)
    study = Study(model, job.device, instruments.terms.of(symbol), job.learning, symbol, instruments.pairs)
    return serve(study, FixedBars(bars), job.out, start=job.start, end=job.end, resume=job.resume, watcher=watcher)


def replay_in_memory(instruments: Instruments, chosen: Chosen, device: Device, learning: Learning) -> OnlineAssessment:
    if len(chosen) > 1:
        return _replay_several(instruments, chosen, device, learning)
    [(symbol, (model, period))] = chosen.items()
    study = Study(model, device, instruments.terms.of(symbol), learning, symbol, instruments.pairs)
    bars = instruments.bars[symbol]
    start, end = (str(bars.table.index[origin]) for origin in period.origins[[0, -1]])
    snapshot = Runner(study, FixedBars(bars), start=start, end=end).loop()
    assert snapshot
    return snapshot.assessment(instruments.notices)


def _replay_several(
    instruments: Instruments, chosen: Chosen, device: Device, learning: Learning, progress: Progress = silent
) -> OnlineAssessment:
    """Each symbol learns on its own, and then all trade on one account."""
    scored, models, spans = {}, {}, {symbol: period.span for symbol, (_, period) in chosen.items()}
    instruments = consulted(instruments, spans, device, silent, learning.buffer if learning.learning_rate else 0)
    for done, (symbol, (first, stop)) in enumerate(spans.items()):
        bars = instruments.bars[symbol]
        model = chosen[symbol][0].fitted(bars, first)
        forecaster = OnlineForecaster(model, bars.head(first), device, learning)
        prices = forecaster.through(bars.part(first, stop), part_of(progress, done, len(spans), symbol))
        figures, undone = forecaster.figures(), rollbacks(forecaster.take_undone())
        scored[symbol] = score_online(model, device, bars, first, prices, figures, undone, examined=False)
        models[symbol] = forecaster.adapted_model()
    result = assess(scored, instruments.terms, instruments.pairs, progress, instruments.notices)
    return OnlineAssessment(**vars(result), models=models)
