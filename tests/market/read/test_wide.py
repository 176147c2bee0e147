"""The tables of other libraries: yfinance's of several tickers, neuralforecast's long one, and a Series."""

import re

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer.config.reading import ReadOptions
from aceformer.errors import AceformerError
from aceformer.market.bars import SIGNAL
from aceformer.market.live.follow import Follower
from aceformer.market.read.bars import bars_from_frame, read_bars, read_symbols, symbols_from_frame
from aceformer.notices import Code
from tests.trading.markets import random_walk


def history(seed, days):
    table = random_walk(len(days), seed).table.round(2).set_axis(pd.DatetimeIndex(days, name="Date"))
    return table.rename(columns=str.capitalize).assign(Volume=1000 + np.arange(len(days)))


DAYS = pd.date_range("2024-01-01", periods=60, unit="ns")
WEEKDAYS = DAYS[DAYS.day_of_week < 5]
# A coin that trades on weekends, a share that is listed late, one that looks like a number, and two named as fields.
EACH = {"7203.T": history(1, WEEKDAYS[10:]), "BTC-USD": history(2, DAYS), "C": history(3, WEEKDAYS)}
EACH["LOW"] = history(4, WEEKDAYS)


def download(each=EACH, group_by="column"):
    """As `yfinance.download` joins its tickers."""
    table = pd.concat(each, axis=1, sort=True, names=["Ticker", "Price"])
    return table.swaplevel(axis=1).sort_index(level=0, axis=1) if group_by == "column" else table


def check(found, each=EACH):
    assert list(found) == list(each)
    for ticker, bars in found.items():
        expected = each[ticker].rename(columns=str.lower).rename_axis("time").astype(float)
        pd.testing.assert_frame_equal(bars.table, expected, check_freq=False)
        assert bars.name == ticker and [each for each in bars.notices if each.code is Code.CLEANED] == []


SAVED = {
    "csv": lambda table, file: table.to_csv(file),
    "csv, German": lambda table, file: table.to_csv(file, sep=";", decimal=","),
    "csv of reset_index": lambda table, file: table.reset_index().to_csv(file, index=False),
    "csv of reset_index, with its index": lambda table, file: table.reset_index().to_csv(file),
    "csv of version 0.1": lambda table, file: table.rename_axis(columns=[None, None]).to_csv(file),
    "csv, with a comma after each line": lambda table, file: file.write_text(table.to_csv().replace("\n", ",\n")),
    "csv, with the dates last": lambda table, file: file.write_text(
        re.sub(r"(?m)^(.*?),(.*)$", r"\2,\1", table.to_csv())
    ),
    "csv, with other labels": lambda table, file: table.rename_axis(columns=["Field", "Symbol"]).to_csv(file),
    "parquet": lambda table, file: table.to_parquet(file),
    "xlsx": lambda table, file: table.to_excel(file.with_suffix(".xlsx")) or file.with_suffix(".xlsx").rename(file),
}


@pytest.mark.parametrize("group_by", ["column", "ticker"])
@pytest.mark.parametrize("form", ["frame", "reset_index", "read back", *SAVED])
def test_each_ticker_has_its_own_bars(form, group_by, tmp_path):
    table, file = download(group_by=group_by), tmp_path / "prices"
    SAVED.get(form, SAVED["csv"])(table, file)
    frames = {"frame": table, "reset_index": table.reset_index()}
    if form == "read back":
        frames[form] = pd.read_csv(file, header=[0, 1], index_col=0)
    check(symbols_from_frame(frames[form]) if form in frames else read_symbols(file))


def test_one_is_picked_or_else_asked_for(tmp_path):
    download().to_csv(file := tmp_path / "prices.csv")
    check({"C": read_bars(file, ReadOptions(symbols="c"))}, {"C": EACH["C"]})
    with pytest.raises(AceformerError, match=r"several instruments .*Pick one with --symbol"):
        read_bars(file)
    with pytest.raises(AceformerError, match="several tickers side by side, and --follow takes one"):
        Follower(file, ReadOptions(symbols="C")).poll()


def test_a_ticker_that_failed_is_told_as_left_out(tmp_path):
    """yfinance gives it empty columns, with an adjusted close that the others lack."""
    failed = pd.DataFrame(np.nan, WEEKDAYS[:0], ["Open", "High", "Low", "Close", "Adj Close", "Volume"])
    (table := download({"GONE": failed} | EACH)).to_csv(tmp_path / "prices.csv")
    for found in (symbols_from_frame(table), read_symbols(tmp_path / "prices.csv")):
        check(dict(sorted(found.items())))
        told = [notice for bars in found.values() for notice in bars.notices if notice.code is Code.SYMBOLS_TOO_SHORT]
        assert [notice.facts for notice in told] == [{"symbols": ["GONE"]}]


def test_adjusted_closes_and_a_signal_go_with_their_tickers():
    each = {"A": EACH["C"].assign(side=1), "B": EACH["LOW"].assign(side=-1)}
    each = {ticker: table.assign(**{"Adj Close": table["Close"]}) for ticker, table in each.items()}
    each["B"].loc[: WEEKDAYS[20], "Adj Close"] *= 0.9
    for ticker, bars in symbols_from_frame(download(each), ReadOptions(signal="side")).items():
        np.testing.assert_allclose(bars.table[["close", SIGNAL]], each[ticker][["Adj Close", "side"]])


def test_the_closes_alone_and_one_ticker_in_parquet(tmp_path):
    closes = {ticker: table[["Close"]] for ticker, table in EACH.items()}
    check(symbols_from_frame(download()["Close"]), closes)
    check(symbols_from_frame(download()["Close"].stack().dropna()), {"BTC-USD": 0, "C": 0, "LOW": 0} | closes)
    download({"C": EACH["C"]}).to_parquet(tmp_path / "C.parquet")
    assert read_bars(tmp_path / "C.parquet").table["low"].tolist() == EACH["C"]["Low"].tolist()


@pytest.mark.parametrize("form", ["frame", "indexed", "csv", "parquet"])
def test_neuralforecasts_table(form, tmp_path):
    closes = {ticker: table[["Close"]] for ticker, table in EACH.items()}
    long = pd.concat(closes, names=["unique_id", "ds"]).reset_index().rename(columns={"Close": "y"})
    if form in ("csv", "parquet"):
        getattr(long, f"to_{form}")(tmp_path / "long", index=False)
        check(read_symbols(tmp_path / "long"), closes)
    else:
        check(symbols_from_frame(long.set_index("unique_id") if form == "indexed" else long), closes)


def test_y_is_the_close_only_beside_ds_and_no_other_price():
    table = pd.DataFrame({"ds": DAYS, "y": EACH["BTC-USD"]["Close"].to_numpy()})
    assert bars_from_frame(table).table["close"].tolist() == table["y"].tolist()
    assert bars_from_frame(table.assign(price=table["y"] + 1)).table["close"].tolist() == (table["y"] + 1).tolist()
    with pytest.raises(AceformerError, match="there is no close column"):
        bars_from_frame(table.rename(columns={"ds": "date"}))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # on its dates, its wicks and its costs
def test_a_series_is_forecast_as_its_closes_are_and_goes_by_its_ticker(device):
    closes = random_walk(400).table["close"]
    expected = aceformer.predict({"AAPL": closes.to_frame(), "MSFT": closes.to_frame()})
    wide = pd.concat({"AAPL": closes, "MSFT": closes}, axis=1, names=["Ticker"])
    pd.testing.assert_frame_equal(aceformer.predict(wide), expected)
    assert aceformer.predict(closes.rename(None))["q05"].tolist() == expected["q05"][:5].tolist()
    assert set(aceformer.risk(wide["AAPL"])["symbol"]) == {"AAPL"}
