"""The user's own strategy as columns of the bars: read from the file, or asked of a function bar by bar."""

import math
import reprlib
import runpy
import traceback
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aceformer.errors import AceformerError
from aceformer.market.bars import SIGNAL, STRATEGY, Bars
from aceformer.market.read.numbers import SIDE_WORDS

LOOKBACK = 5000  # bars that a function is given, at most, so that a live run's memory stays flat
MEND = "1 for long, -1 for short, 0 for flat, or a share between"
WORDS = {word: side for side, words in SIDE_WORDS.items() for word in words.split()}


def check_signals(bars: Bars, name: str) -> None:
    signals = bars.table[SIGNAL]
    if len(wild := signals[signals.abs() > 1]):
        raise AceformerError(f"--signal {name} is {wild.iloc[0]:g} at {wild.index[0]} in {bars.name}. Give {MEND}.")


class SignalFunction:
    """Asks the user's function for its signals. It gets a copy of the bars so far, and so can reach no later one."""

    def __init__(self, function: Callable[[pd.DataFrame], Any], symbol: str, past: Bars) -> None:
        self._function, self._symbol = function, symbol
        self._past = past.table.drop(columns=list(STRATEGY), errors="ignore").iloc[-LOOKBACK:]

    def extend(self, bars: Bars, progress: Callable[[float], None] = lambda share: None) -> np.ndarray:
        """[bars, STRATEGY]: its answer at the close of each of these bars, which follow those that it has had."""
        table = pd.concat([self._past, bars.table[self._past.columns]])
        times, values, signals = table.index.to_numpy(), table.to_numpy(), np.empty((len(bars), len(STRATEGY)))
        for number, stop in enumerate(range(len(self._past) + 1, len(table) + 1)):
            rows = slice(max(stop - LOOKBACK, 0), stop)
            past = pd.DataFrame(values[rows], pd.Index(times[rows], name="time", copy=True), table.columns, copy=True)
            past.attrs["symbol"] = self._symbol
            signals[number] = self._checked(self._function(past), times[stop - 1])
            progress((number + 1) / len(bars))
        self._past = table.iloc[-LOOKBACK:]
        return signals

    def _checked(self, answer: Any, time: np.datetime64) -> tuple[float, float, float]:
        side, stop, target = answer, None, None
        if isinstance(answer, tuple | list):
            if len(answer) not in (2, 3):
                raise self._error(
                    f"a {type(answer).__name__} of {len(answer)}", time, "a side, or (side, stop, target)"
                )
            side, stop, target = [*answer, None][:3]
        return self._side(side, time), self._level(stop, "stop", time), self._level(target, "target", time)

    def _side(self, answer: Any, time: np.datetime64) -> float:
        answer = math.nan if answer is None else answer
        answer = WORDS.get(answer.lower(), answer) if isinstance(answer, str) else answer
        if not isinstance(answer, Real | np.bool_) or abs(float(answer)) > 1:
            raise self._error(_described(answer), time, MEND)
        return float(answer)

    def _level(self, answer: Any, name: str, time: np.datetime64) -> float:
        """As `Bar` has it. None leaves the level to the policy, whereas NaN is one that the strategy failed to find."""
        if answer is None:
            return math.nan
        if not isinstance(answer, Real) or isinstance(answer, bool):
            raise self._error(f"{_described(answer)} as its {name}", time, "a price, or None")
        return float(answer) if math.isfinite(answer) else 0.0

    def _error(self, said: str, time: np.datetime64, mend: str) -> AceformerError:
        return AceformerError(f"The strategy gave {said} at {pd.Timestamp(time)} for {self._symbol}. Return {mend}.")


def _described(answer: Any) -> str:
    if isinstance(answer, str | bool):
        return reprlib.repr(answer)
    return f"{answer:g}" if isinstance(answer, Real) else f"a {type(answer).__name__}"


def with_signals(bars: Bars, first: int, signals: np.ndarray) -> Bars:
    """The bars with these signals from bar number `first` on, and none elsewhere. They are sides, or [·, STRATEGY]."""
    names = STRATEGY if np.ndim(signals) > 1 else (SIGNAL,)
    columns = np.full((len(names), len(bars)), np.nan)
    columns[:, first : first + len(signals)] = np.transpose(signals)
    return replace(bars, table=bars.table.assign(**dict(zip(names, columns, strict=True))))


def load_strategy(given: str) -> Callable[[Any], Any]:
    """The function of `--strategy FILE:FUNCTION`, with its errors turned into messages that name the line."""
    file, _, name = given.rpartition(":")
    if not (name.isidentifier() and Path(file).is_file()):
        raise AceformerError(f"--strategy {given} names no file and function. Write it as in mine.py:crossover.")

    def guarded(call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except Exception as error:
            lines = [
                f", line {frame.lineno}"
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename == file
            ]
            raise AceformerError(f"--strategy {file}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error

    if not callable(function := guarded(runpy.run_path, file).get(name)):
        raise AceformerError(f"--strategy {given}: {file} has no function {name}. Check its name.")

    def strategy(past: Any) -> Any:
        return guarded(function, past)

    strategy.__name__ = name
    return strategy
