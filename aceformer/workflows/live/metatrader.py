"""`study-online` on a MetaTrader 5 terminal: its bars and costs, and with `trade` its account."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout
from platformdirs import user_state_path

from aceformer.config.commands import LiveOptions
from aceformer.config.model import Learning
from aceformer.errors import AceformerError
from aceformer.market.read.events import CalendarReader, Grid
from aceformer.market.timeframe import parse_timeframe
from aceformer.metatrader.account import BrokerAccount
from aceformer.metatrader.source import TerminalBars, terminal_timeframe
from aceformer.metatrader.specification import FROM_BROKER, broker_terms, contradictions
from aceformer.metatrader.terminal import Terminal
from aceformer.model.profile import fewest_profile_bars
from aceformer.notices import Code, Notice
from aceformer.workflows.live.command import OnlineJob
from aceformer.workflows.live.resume import with_kept_cap
from aceformer.workflows.live.runner import RunEnd, serve
from aceformer.workflows.live.session import Study
from aceformer.workflows.live.status import Watcher
from aceformer.workflows.outputs import CHECKPOINT, LIVE_FILES, STATE, protect_folder
from aceformer.workflows.request import Request


def run(request: Request, symbol: str) -> RunEnd:
    """`live`."""
    terminal, learning = LiveOptions(symbol, **request.config.values(LiveOptions)), request.config[Learning]
    if not request.out:
        raise AceformerError("`live` needs `out`, a folder for its checkpoint and its report.")
    protect_folder(request.input_files(), request.out, LIVE_FILES, own=STATE)
    models = request.announced_models(sends_orders=terminal.trade)
    job = OnlineJob(models, request.device(), learning, request.out, resume=request.run.resume)
    request = request.with_strategy(job.models.horizon, job.models.first)
    with request.console.watching(live=True) as watcher:
        return run_live(job, terminal, request, watcher)


def run_live(job: OnlineJob, options: LiveOptions, request: Request, watcher: Watcher) -> RunEnd:
    """Until the watcher says stop."""
    symbol, model = options.symbol, job.models.of(options.symbol)
    reading, given = request.reading_of(symbol), request.terms({symbol: symbol}).of(symbol)
    given = with_kept_cap(given, job.out, job.resume, watcher.note)
    if isinstance(given.policy.signal, str):
        raise AceformerError("--signal names a column, and the terminal's bars have none. Give a --strategy function.")
    timeframe = terminal_timeframe(reading.timeframe or (model.timeframe if model.profile else "H1"))
    fewest = model.settings.shape.window if model.profile else fewest_profile_bars(model.settings.shape) + 1
    if options.bars < fewest:
        raise AceformerError(f"--bars {options.bars} is too few for this model. Give {fewest:,} or more.")
    events = CalendarReader(reading).calendar([symbol], Grid(utc=False, length=parse_timeframe(timeframe).value))

    told: list[Notice] = []

    def waits(notice: Notice) -> bool:
        if notice not in told:
            watcher.warn(notice)
            told.append(notice)
        return not watcher.stopped()

    with ExitStack() as stack:
        terminal, account = stack.enter_context(closing(Terminal(symbol, options.terminal, waits))), None
        if options.trade and terminal.real and not options.real_money:
            raise AceformerError(
                f"Account {terminal.name} holds real money. Log in to a demo account, or add --real-money."
            )
        specification = terminal.patiently(terminal.specification)
        goes_on = job.resume and (job.out / STATE / CHECKPOINT).exists()
        terms = broker_terms(specification, terminal.currency, terminal.account().equity, given, goes_on)
        for notice in contradictions(specification, given.costs):
            watcher.warn(notice)
        newest = terminal.patiently(lambda: terminal.rates(timeframe, 1, 1))["time"][0]
        if options.trade:
            requests = stack.enter_context(_claimed(terminal, options.magic))
            account = BrokerAccount(terminal, timeframe, options.magic, given.costs, requests)
        facts: dict[str, Any] = {"timeframe": timeframe, "account": terminal.name, "real": terminal.real}
        watcher.note(Notice(Code.TERMINAL_ATTACHED, name=symbol, magic=options.magic if account else None, **facts))
        study = Study(
            model,
            job.device,
            terms,
            job.learning,
            symbol,
            from_broker=("from", *FROM_BROKER),
            real_money=options.real_money,
            cash_cap=given.costs.cash,
        )
        source = TerminalBars(terminal, timeframe, options.bars, fewest, events)
        start = str(pd.Timestamp(int(newest), unit="s"))
        return serve(study, source, job.out, account=account, start=start, resume=job.resume, watcher=watcher)


@contextmanager
def _claimed(terminal: Terminal, magic: int) -> Iterator[Path]:
    """Keep other runs off these positions, whatever their --out. Gives the file for the requests sent about them."""
    key = hashlib.sha256(f"{terminal.name} {terminal.symbol} {magic}".encode()).hexdigest()[:16]
    lock = FileLock(user_state_path("aceformer", appauthor=False) / f"{key}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise AceformerError(
            f"Another run trades {terminal.symbol} on this account with --magic {magic}. Stop it, or give another."
        ) from error
    except OSError as error:
        raise AceformerError(f"Cannot write {lock.lock_file}: {error.strerror}.") from error
    try:
        yield Path(lock.lock_file).with_suffix(".json")
    finally:
        lock.release()
