"""Brings several symbols' bars onto one clock, without which their paths would not move together."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from aceformer.errors import AceformerError
from aceformer.market.clock import from_clock, on_clock
from aceformer.market.timeframe import DAY, HOUR
from aceformer.model.paths import MOST_GUIDES, PathInputs

SHIFTS = np.arange(-28, 29) * (HOUR // 2)  # by which two clocks may differ
CLEAR, BEYOND_CHANCE, TIMES = 0.25, 7.0, 3.0  # a telling correlation: in itself, in standard errors, and over another
LARGEST = 2.0  # deviations, so that no single bar makes a correlation


def aligned(inputs: Mapping[str, PathInputs], clocks: Mapping[str, str | None], shared: str) -> dict[str, PathInputs]:
    """From their own `clocks` onto the `shared` one, which is also taken for any that is not known.

    Daily and longer bars meet by their dates.
    """
    if len(inputs) < 2 or any(given.timeframe >= DAY for given in inputs.values()):
        return dict(inputs)
    moved = {symbol: _moved(given, clocks[symbol] or shared, shared) for symbol, given in inputs.items()}
    _check({symbol: given for symbol, given in moved.items() if len(given.past.times)})
    return moved


def _moved(given: PathInputs, clock: str, shared: str) -> PathInputs:
    if clock == shared:
        return given
    past, ahead = (on_clock(from_clock(times, clock), shared) for times in (given.past.times, given.times))
    return replace(given, past=replace(given.past, times=past), times=ahead)


def _check(inputs: Mapping[str, PathInputs]) -> None:
    """No market repeats another's moves hours later, so two that seem to are on different clocks."""
    if len(inputs) < 2:
        return
    symbols, times = list(inputs), np.unique(np.concatenate([given.past.times for given in inputs.values()]))
    moves, known = np.zeros((2, len(inputs), len(times)), np.float32)
    for row, given in enumerate(inputs.values()):
        own, at = given.past.moves[-1].clip(-LARGEST, LARGEST), times.searchsorted(given.past.times)
        moves[row, at], known[row, at] = (own - own.mean()) / (own.std() or 1), 1

    def correlations(shift: int) -> tuple[np.ndarray, np.ndarray]:
        """Both [symbols, guides]: with each guide's moves so much later, and over how many bars."""
        later = times.searchsorted(times + shift).clip(max=len(times) - 1)
        there = times[later] == times + shift
        products, counts = (each @ (each[:MOST_GUIDES, later] * there).T for each in (moves, known))
        return np.abs(products) / counts.clip(1), counts.clip(1)

    usual, timeframe = correlations(0)[0], inputs[symbols[0]].timeframe
    np.fill_diagonal(usual, np.inf)
    for shift in SHIFTS[(SHIFTS != 0) & (SHIFTS % timeframe == 0)].tolist():
        found, counts = correlations(shift)
        if (telling := (found > TIMES * usual) & (found > np.maximum(CLEAR, BEYOND_CHANCE / np.sqrt(counts)))).any():
            ahead, behind = (symbols[row] for row in np.argwhere(telling)[0][:: -1 if shift > 0 else 1])
            raise AceformerError(
                f"The times of {ahead} seem to be {abs(shift) / HOUR:g} h ahead of those of {behind}, which would hide "
                "how they move together. Give each one's clock, such as UTC or NY+7, in its --config table; or take "
                "all from one source."
            )
