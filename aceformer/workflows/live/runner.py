"""The loop of a run: it polls a source, and has the bars forecast, traded, learnt from and saved."""

import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aceformer.errors import AceformerError
from aceformer.market.bars import Bars
from aceformer.model.profile import fewest_profile_bars
from aceformer.notices import Code, Notice
from aceformer.storage.files import remove
from aceformer.trading.account import Account
from aceformer.trading.engine import protect
from aceformer.workflows.live.checkpoint import (
    RunLog,
    Saved,
    forget_run,
    layout_of,
    locked,
    refuse_live,
)
from aceformer.workflows.live.journal import fill_notice
from aceformer.workflows.live.results import Snapshot
from aceformer.workflows.live.resume import as_started, changed_options, resumed, saved_run
from aceformer.workflows.live.run import Run, with_columns_for, without_new_volume
from aceformer.workflows.live.session import Study
from aceformer.workflows.live.signals import publish
from aceformer.workflows.live.sources import Source
from aceformer.workflows.live.status import RunState, StatusWriter, Watcher
from aceformer.workflows.models import mismatches
from aceformer.workflows.outputs import FITTED, SIGNAL, STATE
from aceformer.workflows.periods import first_origin, forecast_period, parse_time
from aceformer.workflows.policy_caveats import validation_caveats
from aceformer.workflows.result import Assessment

CHECKPOINT_SECONDS = 1.0  # apart, while there are bars to catch up on
ENDS = (RunState.FINISHED, RunState.STOPPED)
NOBODY = Watcher()


class RunEnd(NamedTuple):
    """How a run ended."""

    result: Assessment | None  # None if no bar has been forecast
    state: RunState  # finished or stopped


def serve(
    study: Study,
    source: Source,
    out: Path,
    *,
    account: Account | None = None,
    start: str | None = None,
    end: str | None = None,
    resume: bool = False,
    watcher: Watcher = NOBODY,
) -> RunEnd:
    """Take the folder, run to the end or until the watcher says stop, and write the report."""
    with locked(out):
        runner = Runner(study, source, out, account, start, end, resume, watcher)
        try:
            snapshot = runner.loop()
        finally:
            if account and runner.run and (order := runner.run.trader.order).lots:
                size = runner.run.trader.instrument.size(order.lots)
                watcher.warn(Notice(Code.POSITION_LEFT_OPEN, size=size, side=order.side))
        if result := snapshot.assessment() if snapshot else None:
            result.write_own(out)
    return RunEnd(result, runner.state)


class Runner:
    """Feeds a run with a source's bars, and tells the watcher how it goes.

    With no `out` nothing is written. With no `account` one is simulated. `start` and `end` are --from and --to.
    """

    def __init__(
        self,
        study: Study,
        source: Source,
        out: Path | None = None,
        account: Account | None = None,
        start: str | None = None,
        end: str | None = None,
        resume: bool = False,
        watcher: Watcher = NOBODY,
    ) -> None:
        watcher = watcher if source.live else replace(watcher, warn=NOBODY.warn)  # a replay's report has them all
        self.source, self.out, self.watcher, self._account = source, out, watcher, account
        self.state = RunState.WAITING_FOR_HISTORY
        self.run: Run | None = None  # made when the first bar to forecast from has come
        self._start = Start(study, source, out, account, (start, end), resume, watcher)
        self._status = StatusWriter(out, study.symbol, watcher) if out and self._start.live else None
        self._beyond: Bars | None = None  # the source's bars past the last that was used
        self._told: list[Notice] = []  # those that stood at the last poll, and those that the source has told since
        self._troubled = False
        self._committed = time.monotonic()
        self._saved: dict[str, Any] = {}  # the real account's state in the last checkpoint

    def loop(self) -> Snapshot | None:
        """Until the bars end or the watcher says stop. Gives the run as it stands then, if it has a forecast."""
        failure = []
        try:
            while self.state not in ENDS:
                self.step()
        except BaseException as error:
            self.state, failure = RunState.FAILED, [Notice(Code.RUN_FAILED, error=str(error) or type(error).__name__)]
            raise
        finally:
            if self._status:
                self._status.close(self.state, self.run, failure or self._troubles(), self._notices())
        return self.run.snapshot(self._beyond) if self.run else None

    def step(self) -> None:
        """One poll, and all that follows from it."""
        bars = self.source.poll()
        if not self.run:
            self._start.protect()
        if bars is not None:
            for notice in bars.notices:
                self.watcher.warn(notice)
                self._told.append(_standing_form(notice))
            if self.run:
                self._take(self.run, bars)
            elif opened := self._start.offer(bars):
                self.run = opened[0]
                if self._account:  # from here on, what it opens is known as this run's
                    self._commit(self.run)
                    self._place(self.run)
                self._take(*opened)
        if self.run and self.state == RunState.WAITING_FOR_ACCOUNT and self._decide(self.run):
            self._commit(self.run)
        if self.run:
            self._place(self.run)  # only now is the order on disk
        if self.state in ENDS:
            return
        if self.watcher.stopped():
            self.state = RunState.STOPPED
            return
        self._show()
        if bars is None:
            self.source.wait()

    def _take(self, run: Run, bars: Bars) -> None:
        """Go through those of the bars that are new and within --to, and save the state."""
        run.log.add_events(bars.notices)
        if not len(bars):
            self._commit(run)
            return
        bars = without_new_volume(bars, run.log)
        times, end = bars.table.index.to_numpy("M8[ns]").view("i8"), self._start.end(run.utc)
        known = int(times.searchsorted(run.forecaster.last_time, "right"))
        stop = len(bars) if end is None else max(int(times.searchsorted(end.value, "right")), known)
        # A live order is for the newest bar alone, and the source may be behind the run or past --to.
        current = not run.live or (stop == len(bars) and times[-1] >= run.forecaster.last_time)
        done = known + self._go_through(run, bars.part(known, stop), current)
        for ended in run.forecaster.calendar_end.notices(run.forecaster.last_time):
            self.watcher.warn(Notice(Code.READ_AGAIN_ON_RESUME, notice=ended.to_json()))
        self._beyond = bars.part(done)
        self._commit(run)
        at_the_end = not self.source.live or (end is not None and times[-1] + bars.timeframe.value > end.value)
        if done == stop and at_the_end:
            self.state = RunState.FINISHED
        elif done == stop and not current:
            self.state, last = RunState.WAITING_FOR_HISTORY, pd.Timestamp(run.forecaster.last_time)
            self.watcher.warn(Notice(Code.SOURCE_BEHIND, name=bars.name, time=str(last)))

    def _go_through(self, run: Run, bars: Bars, current: bool) -> int:
        """Gives how many are done: all, unless the watcher says stop. The last gets a signal if it is `current`."""
        if not len(bars) and current:
            self._decide(run)
        done = 0
        for block in run.blocks(bars):
            done += len(block)
            run.forecast(block)
            if done == len(bars) and current:
                self._decide(run)
            for undone in run.write_down(block)[-1:]:
                self.watcher.warn(undone)
            self.watcher.progress(done / len(bars), f"{done:,} of {len(bars):,} bars")
            if done < len(bars):
                self.state = RunState.CATCHING_UP
                if time.monotonic() - self._committed >= CHECKPOINT_SECONDS:
                    self._commit(run)
                    self._place(run)
                self._show()
                if self.watcher.stopped():
                    self.state = RunState.STOPPED
                    break
        return done

    def _decide(self, run: Run) -> bool:
        """Publish the last bar's signal, unless the account keeps us waiting. No bar is decided on twice."""
        signal = run.signal(bool(self.source.doubt))
        self.state = RunState.WAITING_FOR_ACCOUNT if run.engine.undecided else RunState.LIVE
        if self.out and run.signal_text:
            publish(
                self.out / SIGNAL, run.signal_text, partial(self.watcher.signal, signal) if signal else lambda: None
            )
        return signal is not None

    def _place(self, run: Run) -> None:
        """An account may learn something between bars and fills, such as a stop that a person has tightened."""
        fills = run.place()
        if fills or (self._account and self._account.state() != self._saved):
            self._commit(run)
        for fill in fills:
            self.watcher.note(fill_notice(fill, run.trader.instrument))

    def _commit(self, run: Run) -> None:
        if self.out:
            dealt = run.commit({"stamp": self._start.stamp, "source": self.source.state()})
            if self._status:
                self._status.saved(dealt)
        self._committed, self._saved = time.monotonic(), deepcopy(self._account.state()) if self._account else {}

    def _troubles(self) -> list[Notice]:
        each = self.source.trouble, self.source.doubt, self._account.trouble if self._account else None
        troubles = list(filter(None, each))
        return [own for at, own in enumerate(troubles) if own not in troubles[:at]]  # a lost terminal troubles both

    def _notices(self) -> list[Notice]:
        return [*self.source.notices, *(self._account.notices if self._account else ())]

    def _show(self) -> None:
        """Tell each trouble and notice as it arises, and not again while it lasts."""
        troubles, notices = self._troubles(), self._notices()
        for notice in notices + troubles:
            if notice not in self._told:
                self.watcher.warn(notice)
        if self._troubled and not troubles:
            self.watcher.note(Notice(Code.TROUBLE_PASSED))
        self._told, self._troubled = notices + troubles, bool(troubles and self.run)
        if self._status:
            self._status.show(self.state, self.run, troubles, notices)


def _standing_form(notice: Notice) -> Notice:
    """The trouble whose onset a source's notice tells of, as the source then goes on giving it."""
    if notice.code is Code.OF_CONTEXT:
        return Notice(**notice.facts["notice"])
    return Notice(Code.CONTEXT_SILENT, **notice.facts) if notice.code is Code.CONTEXT_FELL_SILENT else notice


class Start:
    """Makes the run: afresh, once the source has given enough bars, or from the checkpoint in its folder.

    It refuses what it can at once, since a live source may keep us waiting.
    """

    def __init__(
        self,
        study: Study,
        source: Source,
        out: Path | None,
        account: Account | None,
        span: tuple[str | None, str | None],
        resume: bool,
        watcher: Watcher,
    ) -> None:
        """`span` is --from and --to."""
        self._out, self._account, self._watcher = out, account, watcher
        self._start, self._end = span
        for option, value in zip(("--from", "--to"), span, strict=True):
            if value is not None:
                parse_time(value, option, utc=True)
        self._saved = saved_run(out, study) if out and resume else None
        self._study, self._kept = as_started(study, self._saved[0]) if self._saved else (study, {})
        # A replay's leverage may be a mere default, whereas a run that has traded on this account keeps its own.
        (self._study if self._saved and self._saved[0]["live"] else study).check_leverage()
        study = self._study
        if source.live:
            study.check_live_rate()
        first = self._start if isinstance(self._start, int | np.integer | None) else str(self._start)  # for JSON
        self.stamp = study.stamp() | {"from": first, "account": account.name if account else ""} if out else {}
        self.live = source.live  # and a run that has been live stays so
        self._early: Bars | None = None  # the bars so far
        # Keeps a resumed run's position protected until there are bars. Its fills are given again to the run.
        self.protect: Callable[[], object] = lambda: None
        if out and self._saved:
            header = self._saved[0]
            self._changes, self.live = changed_options(out, study, self.stamp, header), self.live or header["live"]
            source.load(header["source"])
            if account and header["live"]:
                self.protect = protect(account, header["stream"]["account"])
        elif out and resume:
            watcher.note(Notice(Code.NO_RUN_CHECKPOINT, out=str(out)))
        elif out:
            refuse_live(out)

    def end(self, utc: bool) -> pd.Timestamp | None:
        return None if self._end is None else parse_time(self._end, "--to", utc, day_end=True)

    def offer(self, bars: Bars) -> tuple[Run, Bars] | None:
        """The source's next bars. Once they are enough, it gives the run, and all of them for it to take."""
        if self._early is not None:
            notices = self._early.notices + bars.notices
            if len(self._early) and len(bars):
                bars = replace(bars, table=pd.concat([self._early.table, bars.table]))
            bars = replace(bars if len(bars) else self._early, notices=notices)
        opened = None
        if len(bars):
            opened = self._resume(self._out, self._saved, bars) if self._out and self._saved else self._begin(bars)
        self._early = None if opened else bars
        return opened

    def _begin(self, bars: Bars) -> tuple[Run, Bars] | None:
        model, times, out = self._study.model, bars.table.index, self._out
        learnt = self._study.terms.policy.learnt_until
        if not self.live:
            forecast_period(model, bars, self._start, self._end, learnt)  # refuses an empty one
        if len(bars) < (model.settings.shape.window if model.profile else fewest_profile_bars(model.settings.shape)):
            return None
        model.check(bars)
        first, end = first_origin(model, bars, self._start, learnt), self.end(bars.utc)
        if end is not None and end < (nearest := times[min(first, len(bars) - 1)]):
            raise AceformerError(f"--to lies before {nearest}, so there is no bar to forecast from. Give a later one.")
        if first == len(bars):
            self._watcher.note(Notice(Code.FIRST_BAR_AWAITED, name=bars.name, time=str(times[-1])))
            return None
        study = replace(self._study, model=model.fitted(bars, first))
        doubts = validation_caveats(study.terms, [study.symbol]) if study.terms.policy.learned else []
        for notice in [*mismatches(study.model, bars, first), *doubts]:
            self._watcher.warn(notice)
        past = with_columns_for(study, bars.head(first))
        log = RunLog(out and out / STATE, {"layout": layout_of(past)})
        run = Run(study, log, past, first, self._account, self.live, self._reviewing)
        if out:
            forget_run(out)
            if not model.profile:
                study.model.save(out / STATE / FITTED)
        log.add_bars(past)
        return run, bars

    def _resume(self, out: Path, saved: Saved, bars: Bars) -> tuple[Run, Bars]:
        run, bars, notices = resumed(self._study, out, saved, bars, self._account, self.live, self._reviewing)
        last, end = pd.Timestamp(run.forecaster.last_time), self.end(bars.utc)
        if end is not None and end < last:
            raise AceformerError(f"The run in {out} has reached {last}, which is past --to. Give a later one.")
        if self.live and not saved[0]["live"]:
            remove(out / SIGNAL)  # the replay's account sized it
        if "min_equity" in self._changes:
            run.engine.portfolio.limits.halted = ""  # the next bar halts it again if the equity is still too low
        if self._changes:
            backtested = run.engine.ledger is None
            notices.append(Notice(Code.OPTIONS_CHANGED, time=str(last), changes=self._changes, backtested=backtested))
        self._watcher.note(Notice(Code.RUN_RESUMED, time=str(last)))
        if self._kept:
            self._watcher.note(Notice(Code.OPTIONS_KEPT, options=self._kept))
        for notice in notices:
            self._watcher.warn(notice)
        return run, replace(bars, notices=(*bars.notices, *notices))

    def _reviewing(self, share: float, status: str = "") -> None:
        self._watcher.progress(0, f"filling the replay buffer: {share:.0%}")
