"""Rows of checked numbers and times, as equally long columns."""

import numpy as np

from aceformer.market.notes import Notes

# "time" (ns), "line", and float64 values by role. "early" is how many ns before its time a bar really begins.
Rows = dict[str, np.ndarray]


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
