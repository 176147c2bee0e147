"""A session that is written down: it logs each bar, saves checkpoints, and goes on from one."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from aceformer.errors import AceformerError
from aceformer.market.bars import OWN_LEVELS, SIGNAL, STOP, STRATEGY, Bars
from aceformer.notices import Notice
from aceformer.progress import Progress
from aceformer.trading.account import Account
from aceformer.trading.signals import check_signals
from aceformer.trading.types import Fill, bar_rows
from aceformer.workflows.live.checkpoint import RunLog, logged_plans
from aceformer.workflows.live.journal import Row, decision_rows, fill_row
from aceformer.workflows.live.results import Snapshot
from aceformer.workflows.live.session import Session, Study
from aceformer.workflows.live.signals import Signal, signal_text


class Run(Session):
    """Each of its `blocks` is `forecast`, the newest bar gets its `signal`, and then the block is written down."""

    def __init__(
        self, study: Study, log: RunLog, past: Bars, first: int, account: Account | None, live: bool, progress: Progress
    ) -> None:
        """`past` holds the log's bars."""
        super().__init__(study, past, first, account, live, progress)
        self.log, self.first, self.utc = log, first, past.utc
        self._name, self._calendar, self._real_prices = past.name, past.events, past.real
        self.signal_text = ""  # of signal.json, if the last bar has one
        self.equity: float | None = None  # at the last live decision
        self._dealings: list[Row] = []  # not in the log yet

    def load(self, header: dict[str, Any], arrays: dict[str, np.ndarray], past: Bars, prices: np.ndarray) -> None:
        """Go on from a checkpoint, with the log's `prices`. A replay that goes live leaves its account behind."""
        had = past.part(self.first)
        self.forecaster.load(header["stream"]["learner"], arrays)
        last = had.part(max(len(had) - 1, 0))
        if self.agent:
            self.agent.load(had, header["policy_updates"], arrays)
            self.plans = logged_plans(last)
        self.prices = prices[-1] if len(prices) else self.prices
        if self.live != header["live"]:
            for bar, own in zip(bar_rows(had), prices[:, -1].tolist(), strict=True):
                self.engine.take(self._closed(bar, own))
            return
        bars = self._closed(bar_rows(last)[0], self.prices[-1].tolist()) if len(last) else {}
        self.engine.load(header["stream"]["account"], bars)
        self.signal_text, self.equity = header["signal"], header["equity"]
        if self.engine.ledger and header["ledger"]:
            self.engine.ledger.load(self.log.ledger_pages())
        else:  # a live run keeps none, and a ledger cannot begin midway
            self.engine.ledger = None

    def blocks(self, bars: Bars) -> Iterator[Bars]:
        """The bars, as many at a time as the forecaster takes, with the user's signal."""
        if isinstance(column := self.study.terms.policy.signal, str) and len(bars):
            check_signals(bars, column)
        for start in range(0, len(bars), self.forecaster.block):
            yield self._as_logged(self.consult(bars.part(start, start + self.forecaster.block)))

    def forecast(self, block: Bars) -> None:
        """And trade, if this is a replay."""
        self.signal_text = ""
        self._note(self.take(bar_rows(block), self.forecaster.values_of(block)))

    def signal(self, doubt: bool) -> Signal | None:
        """The last bar's, unless it has had one or the account cannot say how it stands."""
        if not (self.engine.undecided and (decided := self.decide(doubt))):
            return None
        signal, account = decided
        self.signal_text = signal_text(signal, self.study.model, self.utc, account, self.engine)
        if self.live:
            self._dealings += decision_rows(signal.time.value, self.trader.order, account, first=self.equity is None)
            self.equity = account.equity
        return signal

    def place(self) -> list[Fill]:
        """Have the account work on the last order. Gives a real account's new fills."""
        self._note(fills := self.engine.place())
        return fills

    def write_down(self, block: Bars) -> list[Notice]:
        """Learn from the block that was forecast last, and log it. Gives the updates that were undone."""
        self.forecaster.learn()
        self.log.add_bars(block, self.plans if self.agent else None)
        self.log.add_forecasts(self.forecaster.both_prices())
        self.log.add_events(undone=(undone := self.forecaster.take_undone()))
        return undone

    def commit(self, header: dict[str, Any]) -> bool:
        """Save a checkpoint, with the caller's `header` in it. Says whether there are new dealings."""
        dealings, self._dealings = self._dealings, []
        self.log.add_events(dealings=dealings)
        learnt, arrays = self.forecaster.save()
        own = {"live": self.live, "first": self.first, "signal": self.signal_text, "equity": self.equity}
        if self.engine.ledger:
            self.log.add_ledger_page(self.engine.ledger.new_page())
            own["ledger"] = True
        if self.agent:
            own["policy_updates"], weights = self.agent.save()
            arrays |= weights
        self.log.commit(header | own | {"stream": {"account": self.engine.state(), "learner": learnt}}, arrays)
        return bool(dealings)

    def snapshot(self, beyond: Bars | None = None) -> Snapshot | None:
        """What a report is made from, or None before the first forecast. `beyond` are the source's later bars.

        It leaves a live run as it is. It ends a replay, whose position is closed.
        """
        if not len(self.prices):
            return None
        if self.engine.ledger:
            if self.engine.undecided:
                self.engine.decide()
            self.engine.retire(self.study.symbol)
        model, figures = self.forecaster.adapted_model(), self.forecaster.figures()
        policy = self.agent.adapted(model) if self.agent else None
        return Snapshot(
            self.study,
            deepcopy(self.log),
            self.first,
            self._name,
            self._calendar,
            beyond.table if beyond else None,
            model,
            figures | ({"policy_updates": self.agent.updates} if self.agent else {}),
            "" if self.live else self.signal_text,
            self.equity,
            policy,
            self._real_prices,
            self.engine.ledger,
        )

    def _as_logged(self, block: Bars) -> Bars:
        """A journal keeps its width, and a run that began before strategies had levels has no room for them."""
        if STOP not in block.table or STOP in self.log.layout["columns"]:
            return block
        if block.table[list(OWN_LEVELS)].notna().any(axis=None):
            raise AceformerError(
                "The strategy now returns a stop or a target, and this run was started by a version that kept none. "
                "Return the side alone, or give another --out."
            )
        return replace(block, table=block.table.drop(columns=list(OWN_LEVELS)))

    def _note(self, fills: list[Fill]) -> None:
        if self.live:
            self._dealings += map(fill_row, fills)


def without_new_volume(bars: Bars, log: RunLog) -> Bars:
    """A run that began without a volume goes on without, though the file's is read now."""
    if "volume" in bars.table and "volume" not in log.layout["columns"]:
        return replace(bars, table=bars.table.drop(columns="volume"))
    return bars


def with_columns_for(study: Study, bars: Bars, levels: bool = True) -> Bars:
    """As the log keeps them: with columns for a function's side and its `levels`, or for a learned policy's plans."""
    function = callable(study.terms.policy.signal)
    if function and levels:
        return replace(bars, table=bars.table.assign(**dict.fromkeys(STRATEGY, np.nan)))
    if (function or study.terms.policy.learned) and SIGNAL not in bars.table:
        return replace(bars, table=bars.table.assign(**{SIGNAL: np.nan}))
    return bars
