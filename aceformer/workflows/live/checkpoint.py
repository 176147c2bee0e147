"""A run's folder: its lock, journals of all that happened, and a checkpoint that says how much of them counts.

The replay buffer is kept as the bars that it is made from, a few hundred times smaller than its windows.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from aceformer.errors import AceformerError
from aceformer.market.bars import SIGNAL as SIGNAL_COLUMN
from aceformer.market.bars import Bars
from aceformer.model.forecasts import BAND
from aceformer.model.format1.profile import Format1Profile
from aceformer.model.model import Model
from aceformer.notices import Notice
from aceformer.report.evidence import Rollback
from aceformer.report.notices.online import why_undone
from aceformer.storage import container, migrations
from aceformer.storage.files import cannot_write, remove, write_atomically
from aceformer.storage.folders import remove_drafts
from aceformer.storage.journal import Journal, MemoryJournal
from aceformer.trading.currencies import opening_times
from aceformer.trading.signals import with_signals
from aceformer.trading.strategy import Plans, numbered_plans
from aceformer.workflows.outputs import CHECKPOINT, JOURNALS, LIVE_FILES, LOCK, SIGNAL, STATE

KIND = "online checkpoint"
FORMAT = 2

Saved = tuple[dict[str, Any], dict[str, np.ndarray]]  # a checkpoint's header and arrays


class Events(NamedTuple):
    notices: tuple[Notice, ...]  # each once
    rollbacks: list[Rollback]
    dealings: list[dict[str, Any]]  # the rows of a live run's journal.csv


class RunLog:
    """All that a run has seen and said. Without a folder it is kept in memory."""

    def __init__(self, folder: Path | None, header: dict[str, Any]) -> None:
        self.folder, self.layout = folder, header["layout"]
        marks = header.get("journals", {})
        self.journals = [
            Journal(folder / name, *marks.get(name, ())) if folder else MemoryJournal(Path(name)) for name in JOURNALS
        ]
        self._bars, self._forecasts, self._events, self._ledger = self.journals
        self._row = np.dtype([("time", "<i8"), ("values", "<f8", (len(self.layout["columns"]),))])
        # A journal keeps its width, and that of a format-1 model may have only the point and the band.
        count = self._bars.size // self._row.itemsize - header.get("first", 0)
        self._per_bar = self._forecasts.size // (8 * count) if count else None  # prices

    def add_bars(self, bars: Bars, plans: Plans | None = None) -> None:
        """A learned policy's `plans` are kept by their numbers, in the column that a user's signal would have."""
        if plans is not None:
            numbers = [plans[time].number if time in plans else np.nan for time in opening_times(bars).tolist()]
            bars = with_signals(bars, 0, np.array(numbers))
        rows = np.empty(len(bars), self._row)
        rows["time"], rows["values"] = opening_times(bars), bars.table.to_numpy()
        self._bars.append(rows.tobytes())

    def add_forecasts(self, prices: np.ndarray) -> None:
        """`prices` [bars, 2, horizon, ·]: the learning model's, then the frozen one's."""
        width = self._per_bar and self._per_bar // (2 * prices.shape[2])
        self._forecasts.append(prices[..., :width].astype("<f8").tobytes())

    def add_events(
        self, notices: Iterable[Notice] = (), undone: Iterable[Notice] = (), dealings: Iterable[dict[str, Any]] = ()
    ) -> None:
        kinds = {
            "notice": map(Notice.to_json, notices),
            "rollback": map(asdict, rollbacks(undone)),
            "dealing": dealings,
        }
        events = [{kind: event} for kind, own in kinds.items() for event in own]
        self._events.append("".join(json.dumps(event) + "\n" for event in events).encode())

    def add_ledger_page(self, page: dict[str, Any]) -> None:
        self._ledger.append(json.dumps(page).encode() + b"\n")

    def ledger_pages(self) -> Iterator[dict[str, Any]]:
        return (migrations.ledger_page(json.loads(line)) for line in self._ledger.read().splitlines())

    def bars(self, name: str) -> Bars:
        rows, layout = np.frombuffer(self._bars.read(), self._row), self.layout
        index = pd.DatetimeIndex(rows["time"].astype("M8[ns]"), name="time")
        table = pd.DataFrame(rows["values"], index, layout["columns"])
        return Bars(table, pd.Timedelta(layout["timeframe"]), name, layout["utc"], tuple(layout["extras"]))

    def forecasts(self, model: Model, bars: Bars) -> np.ndarray:
        """Those made at the close of all these `bars`, as `add_forecasts` took them."""
        shape = len(bars), 2, model.settings.shape.horizon, -1 if len(bars) else 0
        prices = np.frombuffer(self._forecasts.read(), "<f8").reshape(shape)
        if prices.shape[3] != 1 + len(BAND):
            return prices
        assert isinstance(model.profile, Format1Profile)
        closes = bars.table["close"].to_numpy()[:, None, None, None]
        returns = model.profile.completed(np.concatenate(np.log(prices / closes))).reshape(shape)
        return np.concatenate([prices, closes * np.exp(returns[..., prices.shape[3] :])], axis=3)

    def events(self) -> Events:
        events = [migrations.event(json.loads(line)) for line in self._events.read().splitlines()]
        notices = {json.dumps(event["notice"]): Notice(**event["notice"]) for event in events if "notice" in event}
        undone, dealings = ([event[kind] for event in events if kind in event] for kind in ("rollback", "dealing"))
        return Events(tuple(notices.values()), [Rollback(**each) for each in undone], dealings)

    def commit(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        """The journals reach the disk before the checkpoint that counts on them."""
        assert self.folder
        marks = {journal.path.name: journal.sync() for journal in self.journals}
        content = container.pack(KIND, FORMAT, header | {"layout": self.layout, "journals": marks}, arrays)
        write_atomically(self.folder / CHECKPOINT, content)


def read_checkpoint(folder: Path) -> Saved | None:
    """As its release wrote it."""
    return container.read(folder / CHECKPOINT, KIND, FORMAT) if (folder / CHECKPOINT).exists() else None


def rollbacks(undone: Iterable[Notice]) -> list[Rollback]:
    """The updates that were undone, as the log and the report list them."""
    return [Rollback(each.facts["time"], why_undone(each.facts["loss"])) for each in undone]


def logged_plans(bars: Bars) -> Plans:
    """Those that `add_bars` took with these bars."""
    numbers = bars.table[SIGNAL_COLUMN].dropna()
    return numbered_plans(numbers.index, numbers.to_numpy())


def layout_of(bars: Bars) -> dict[str, Any]:
    columns, extras = list(bars.table.columns), list(bars.extras)
    return {"columns": columns, "extras": extras, "timeframe": bars.timeframe.value, "utc": bars.utc}


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however it ends."""
    lock = FileLock(out / STATE / LOCK, timeout=0)
    try:
        (out / STATE).mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise AceformerError(f"Another study-online is using {out}. Stop it first, or give another --out.") from error
    except OSError as error:
        raise cannot_write(out, error) from error
    try:
        for name in LIVE_FILES:
            for draft in (out / name).parent.glob(f".{Path(name).name}.*.tmp"):  # left by a process that was killed
                remove(draft)
        remove_drafts(out)
        yield
    finally:
        lock.release()


def forget_run(out: Path) -> None:
    """Before a new run takes an earlier replay's place: nothing may resume that one, or act on its last signal."""
    for stale in (out / STATE / CHECKPOINT, out / SIGNAL):
        remove(stale)


def refuse_live(out: Path) -> None:
    """A replay can be made again and so may be replaced; a live run cannot."""
    if (saved := read_checkpoint(out / STATE)) and saved[0]["live"]:
        raise AceformerError(
            f"{out} holds a run that followed a live file. Add --resume to go on with it. To start afresh, give "
            f"another --out or delete {out / STATE}."
        )
