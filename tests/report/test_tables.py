import csv
import io
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from aceformer.report.plotting import MOST_POINTS, time_line
from aceformer.report.tables import TARGET, iso_times, plain, to_csv, write_table


def test_times_are_iso_8601():
    times = np.array(["2024-03-01", "2024-03-01T09:30:00.25"], dtype="datetime64[ns]")
    assert iso_times(times, utc=False).tolist() == ["2024-03-01T00:00:00", "2024-03-01T09:30:00.250000000"]
    assert iso_times(times[:1], utc=True).tolist() == ["2024-03-01T00:00:00+00:00"]


def test_names_stay_text_in_csv():
    names = ["=1+1", "@SUM(A1)", "-x", 'a,"b"\nc', "Нефть"]
    text = to_csv(pd.DataFrame({"symbol": names, "value": [-1.5, np.nan, 0.1, 2, 3]}), utc=False).decode()
    rows = list(csv.reader(io.StringIO(text)))
    assert rows[1:] == [["'=1+1", "-1.5"], ["'@SUM(A1)", ""], ["'-x", "0.1"], [names[3], "2"], ["Нефть", "3"]]


def test_a_long_table_keeps_its_order_and_each_symbols_clock(tmp_path, monkeypatch):
    monkeypatch.setattr("aceformer.report.tables.ROWS_AT_ONCE", 3)
    monkeypatch.setattr("aceformer.report.tables.MOST_ROWS", 100)
    times, symbols = pd.date_range("2024", periods=250, freq="h"), ["A"] * 130 + ["B"] * 120
    table = pd.DataFrame({"time": times, "symbol": symbols, TARGET: times, "number": range(250)})
    write_table(tmp_path / "table.csv", table, {"A": False, "B": True})
    texts = [time.isoformat() + ("+00:00" if n >= 130 else "") for n, time in enumerate(times)]
    rows = [f"{text},{symbol},{text},{n}" for n, (text, symbol) in enumerate(zip(texts, symbols, strict=True))]
    assert (tmp_path / "table.csv").read_text().splitlines() == ["time,symbol,target_time,number", *rows]


def test_plain_gives_strict_json_types():
    value = {"a": (np.float32(0.5), np.inf), 1: np.array([np.nan]), "b": np.True_, "c": PurePosixPath("x/y")}
    assert plain(value) == {"a": [0.5, None], "1": [None], "b": True, "c": "x/y"}


def test_a_thinned_line_keeps_its_ends_and_extremes():
    y = np.random.default_rng(0).integers(10**6, size=50_001).astype(float)
    drawn = time_line("", np.arange(len(y)).astype("datetime64[s]"), y, "")["y"]
    assert len(drawn) <= MOST_POINTS + 2
    assert (drawn[0], drawn[-1], min(drawn), max(drawn)) == (y[0], y[-1], y.min(), y.max())
