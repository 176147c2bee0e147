"""Rows of checked numbers and times, as equally long columns, and the notes on what was found among them."""

from typing import Any

import numpy as np

from aceformer.errors import AceformerError
from aceformer.notices import Code, Notice

FACTOR, SHARES = "factor", "shares"  # what a row's prices are multiplied by, and its volume divided by
SPLIT, WRITTEN = "is_split", "written"  # whether the file shows a row's move to be a split; its close before mending

CLEANINGS = (  # in the order in which they are told
    *("text", "no_symbol", "empty", "unordered", "late", "repeated", "conflicting", "filler", "flat", "partial"),
    *("contradicting", "junk", "false_close", "no_volume", "no_side", "crossed"),
    *("decimal", "level", "adjusted", "unadjusted", "split", "jump", "outlier"),
)

# "time" (ns), "line", and float64 values by role. "early" is how many ns before its time a bar really begins.
Rows = dict[str, np.ndarray]


class AmbiguousError(AceformerError):
    """The rows so far can be read in two ways. More rows, or an option, would settle it."""


class TooShortError(AmbiguousError):
    """There are no rows to make bars of, or too few."""


class Notes:
    """Collects a source's notices, each once, and counts its cleaned rows by kind, with the first place of each."""

    def __init__(self, unit: str = "line") -> None:
        self.unit = unit  # "row" where the source has no lines
        self.counts: dict[str, int] = {}
        self._first: dict[str, dict[str, Any]] = {}
        self._notices: list[Notice] = []

    def count(self, kind: str, lines: np.ndarray, times: np.ndarray | None = None) -> None:
        if len(lines):
            day = None if times is None else str(times[:1].view("M8[ns]").astype("M8[D]")[0])
            self._first.setdefault(kind, self.place(lines[0]) | {"day": day})
            self.counts[kind] = self.counts.get(kind, 0) + len(lines)

    def add(self, notice: Notice) -> None:
        if notice not in self._notices:
            self._notices.append(notice)

    def place(self, line: Any) -> dict[str, Any]:
        """The facts by which a notice names a line."""
        return {"unit": self.unit, "line": int(line)}

    def error(self, line: int, problem: str) -> AceformerError:
        return AceformerError(f"{self.unit} {line}: {problem}")

    def take(self) -> tuple[Notice, ...]:
        """The notices since the last call."""
        kinds = sorted(self.counts, key=CLEANINGS.index)
        counted = [Notice(Code.CLEANED, kind=kind, count=self.counts[kind], **self._first[kind]) for kind in kinds]
        notices = (*self._notices, *counted)
        self.counts, self._first, self._notices = {}, {}, []
        return notices


def take(rows: Rows, which: np.ndarray | slice) -> Rows:
    return {role: values[which] for role, values in rows.items()}


def drop(rows: Rows, unwanted: np.ndarray, notes: Notes, kind: str) -> Rows:
    if not unwanted.any():
        return rows
    notes.count(kind, rows["line"][unwanted])
    return take(rows, ~unwanted)


def join(parts: list[Rows]) -> Rows:
    return parts[0] if len(parts) == 1 else {role: np.concatenate([part[role] for part in parts]) for role in parts[0]}


def oldest_first(rows: Rows, notes: Notes) -> Rows:
    """Turn a newest-first file round, and sort any other disorder. Rows of one time keep their order."""
    steps = np.diff(rows["time"])
    if not (steps < 0).any():
        return rows
    if (steps < 0).sum() > (steps > 0).sum():
        rows = take(rows, slice(None, None, -1))
    notes.count("unordered", rows["line"][1:][np.diff(rows["time"]) < 0])
    return take(rows, np.argsort(rows["time"], kind="stable"))
