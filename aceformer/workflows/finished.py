"""A finished run of any command and release, from its folder or its result, in one shape."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aceformer.errors import AceformerError
from aceformer.evaluation.scores import Losses, losses
from aceformer.market.timeframe import bars_per_year
from aceformer.model.forecasts import QUANTILE_COLUMNS, Forecasts
from aceformer.report.comparison import quoted_warnings
from aceformer.report.figures import when
from aceformer.storage import migrations
from aceformer.storage.folders import SUMMARY

COMMANDS = "`test`, `study-online` or `walk-forward`"
FORECAST_COLUMNS = ("time", "step", "close", "forecast", *QUANTILE_COLUMNS, "actual")
COLUMNS = {
    "forecasts": FORECAST_COLUMNS,
    "trades": ("exit_time", "exit_reason", "profit"),
    "equity": ("time", "equity"),
}
ROUNDING = 1e-8  # relative: more than a number loses in a CSV file. A loss is a small difference of two such prices
LEARNT = {  # listed among a run's settings, though nobody sets them
    "model",
    *("point_factor", "scale_factor"),
    *("online_updates", "online_restarts", "online_point_factor", "online_learner_leads"),
}


@dataclass(frozen=True)
class FinishedRun:
    """What a comparison needs of a run."""

    facts: dict[str, Any]  # the command, the data, the period and the settings
    timeframes: frozenset[str]
    horizon: int
    bars_per_year: float
    in_sample: bool
    verdict: dict[str, Any]  # its own: the rating, the advice, and the words, outcome and p-value of each claim
    warnings: list[str]  # as its own report gave them, to be quoted
    scored: pd.DataFrame  # see `_scored`
    equity: pd.Series  # by time; separate accounts are added up
    exits: np.ndarray  # the time of each trade's exit

    @classmethod
    def of(cls, summary: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> "FinishedRun":
        """`tables` has the keys of `COLUMNS`."""
        summary = migrations.summary(dict(summary))
        symbols = summary.get("symbols") or {summary["data"]["name"]: summary}
        data, periods = ([own[key] for own in symbols.values()] for key in ("data", "period"))
        timeframes, equity = sorted({own["timeframe"] for own in data}), _total_equity(tables["equity"])
        facts = {
            "command": summary["command"],
            "version": summary["version"],
            "data": sorted(own["name"] for own in data),
            "data_hash": sorted(own["sha256"][:8] for own in data),
            "timeframe": timeframes,
            "utc": all(own["utc"] for own in data),
            "from": min(when(own["from"], timeframes[-1]) for own in periods),
            "to": max(when(own["to"], timeframes[-1]) for own in periods),
            "pretrained": summary.get("pretrained", False),
            "your_inputs": sorted({each["name"] for own in symbols.values() for each in own.get("inputs") or ()}),
            **{name: value for name, value in _flattened(summary["settings"]) if name not in LEARNT},
            **dict(_flattened(summary.get("symbol_settings", {}))),
        }
        period = summary.get("period", periods[0] if len(symbols) == 1 else {})  # separate accounts share none
        return cls(
            facts,
            frozenset(timeframes),
            max(int(own["horizon"]) for own in periods),
            float(period.get("bars_per_year") or bars_per_year(pd.DatetimeIndex(equity.index), 0, len(equity) - 1)),
            bool(summary["in_sample"]),
            _verdict(summary["verdict"]),
            quoted_warnings(summary),
            _scored(tables["forecasts"]),
            equity,
            _position_ends(tables["trades"]),
        )

    @classmethod
    def from_result(cls, result: Any) -> "FinishedRun":
        """From an `Assessment` or a `WalkForward`."""
        forecasts = getattr(result, "ensemble", result.forecasts)
        return cls.of(result.summary, {"forecasts": forecasts, "trades": result.trades, "equity": result.equity})

    @classmethod
    def from_folder(cls, folder: Path) -> "FinishedRun":
        path = folder / SUMMARY
        try:
            if not path.is_file():
                problem = "it has no summary.json" if folder.is_dir() else "it is not a folder"
                problem = problem if folder.exists() else "there is no such folder"
                raise AceformerError(f"{folder} is not a finished run: {problem}. Give the --out folder of {COMMANDS}.")
            summary = json.loads(path.read_bytes())
            files = {name: name for name in COLUMNS} | {"forecasts": _judged_forecasts(summary["command"])}
            tables = {name: _read(folder / f"{files[name]}.csv", COLUMNS[name]) for name in COLUMNS}
            run = cls.of(summary, tables)
            if stray := _stray_table(summary, tables, run.equity):
                raise AceformerError(
                    f"{folder / files[stray]}.csv is not of the same run as {SUMMARY}: it was changed, or a run was "
                    "cut off while writing there, or is writing now. Let that finish, or run it again."
                )
            return run
        except OSError as error:
            raise AceformerError(f"Cannot read {path}: {error.strerror}.") from error
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise AceformerError(f"{path} is damaged, or was not written by {COMMANDS}. Run that again.") from error


def _verdict(stored: Mapping[str, Any]) -> dict[str, Any]:
    claims = {
        topic: {"words": claim["words"], "outcome": claim["outcome"], "p_value": float(claim["p_value"])}
        for topic, claim in stored["claims"].items()
    }
    return {"rating": str(stored["rating"]), "advice": str(stored["advice"]), "claims": claims}


def _stray_table(summary: Mapping[str, Any], tables: Mapping[str, pd.DataFrame], equity: pd.Series) -> str | None:
    """The name of a table that does not add up to the summary's figures, which every release has written."""
    symbols = list((summary.get("symbols") or {"": summary}).values())
    accounts = [summary] if "trading" in summary else symbols
    profit, scores = sum(own["trading"]["net_profit"] for own in accounts), [own["scores"]["model"] for own in symbols]
    lost = sum(own["count"] * own["pinball"] for own in scores if own["count"])
    money = {"rel_tol": ROUNDING, "abs_tol": ROUNDING * equity.abs().max()}
    agree = {
        "forecasts": math.isclose(np.nansum(_losses(tables["forecasts"]).pinball), lost, rel_tol=1000 * ROUNDING),
        "trades": math.isclose(tables["trades"]["profit"].sum(), profit, **money),
        "equity": math.isclose(equity.iloc[-1] - equity.iloc[0], profit, **money),
    }
    return next((name for name, same in agree.items() if not same), None)


def _position_ends(trades: pd.DataFrame) -> np.ndarray:
    """A position that was resized has several rows."""
    ends = trades[trades["exit_reason"] != "resize"]
    return _times(ends.drop_duplicates(list({"exit_time", "exit_reason", "symbol"} & {*ends}))["exit_time"]).to_numpy()


def _judged_forecasts(command: str) -> str:
    return "ensemble" if command == "walk-forward" else "forecasts"


def _read(path: Path, columns: tuple[str, ...]) -> pd.DataFrame:
    import pyarrow as pa
    from pyarrow import csv

    kinds = {
        name: pa.string() if name.endswith(("time", "symbol", "reason")) else pa.float64()
        for name in (*columns, "symbol")
    }
    options = csv.ConvertOptions(column_types=kinds, include_columns=list(kinds), include_missing_columns=True)
    try:
        with path.open("rb") as file:
            table = csv.read_csv(file, convert_options=options).to_pandas()
        table[columns[0]] = _times(table[columns[0]])
        blank = [name for name in columns if name != "actual" and table[name].isna().any()]
        if blank or (table.empty and columns != COLUMNS["trades"]):
            raise ValueError(f"it lacks values of {blank[0]!r}" if blank else "it has no rows")
    except (OSError, ValueError) as error:
        problem = getattr(error, "strerror", None) or str(error).splitlines()[0][:100]
        raise AceformerError(f"Cannot read {path}: {problem}. Run the command that wrote it again.") from error
    return table


def _times(column: pd.Series) -> pd.Series:
    return pd.to_datetime(column, format="ISO8601", utc=True).dt.tz_localize(None).dt.as_unit("ns")


def _scored(forecasts: pd.DataFrame) -> pd.DataFrame:
    """The time, step and losses of each forecast whose outcome is known, and whether its 90% band held.

    The index is a hash of the time, step, close and outcome. So runs share a forecast where they faced the same
    prices, whatever they call the symbol.
    """
    known = forecasts[forecasts["actual"].notna()]
    time, step = _times(known["time"]), known["step"].astype(int)
    lost, held = _losses(known), known["actual"].between(known["q05"], known["q95"])
    scored = pd.DataFrame({"time": time, "step": step, "range": lost.pinball[:, 0], "point": lost.squared[:, 0]})
    faced = known[["close", "actual"]].astype(np.float32).assign(time=time, step=step)
    scored = scored.assign(held=held).set_axis(pd.util.hash_pandas_object(faced, index=False).to_numpy())
    return scored[~scored.index.duplicated()]


def _losses(forecasts: pd.DataFrame) -> Losses:
    """[rows, 1]."""
    point, actual, band = (forecasts[names].to_numpy() for names in (["forecast"], ["actual"], list(QUANTILE_COLUMNS)))
    return losses(Forecasts(forecasts["time"].to_numpy(), forecasts["close"].to_numpy(), point, band[:, None], actual))


def _total_equity(table: pd.DataFrame) -> pd.Series:
    """An account holds its opening cash before its first bar, and its last equity between and after its bars."""
    accounts = table["symbol"].fillna("") if "symbol" in table else ""
    rows = pd.DataFrame({"time": _times(table["time"]), "account": accounts, "equity": table["equity"]})
    return rows.pivot_table("equity", "time", "account", "last").ffill().bfill().sum(axis=1)


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
