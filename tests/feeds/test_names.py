"""What is a name and what is a file, and that a file stays off the network."""

import sys
from pathlib import Path, PureWindowsPath

import pytest

from aceformer import AceformerError
from aceformer.cli.app import run
from aceformer.config.commands import COMMANDS
from aceformer.config.file import ConfigFile
from aceformer.config.tickers import Ticker, ticker_of
from aceformer.workflows.instruments import name_data
from tests.trading.markets import random_walk


@pytest.fixture
def without_libraries(monkeypatch, prices_folder):
    for name in ("yfinance", "ccxt", "MetaTrader5"):
        monkeypatch.setitem(sys.modules, name, None)  # importing one now fails


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("Yahoo:brk-b", "yahoo:BRK-B"),
        (Path("yahoo:7203.T"), "yahoo:7203.T"),
        (PureWindowsPath("binance:btc/usdt:usdt"), "binance:BTC/USDT:USDT"),
        ("mt5:XAUUSD.m", "mt5:XAUUSD.m"),
        ("mt5:us30", "mt5:us30"),
    ],
)
def test_a_name_gives_its_source_and_symbol(given, meant):
    assert str(ticker_of(given)) == meant


@pytest.mark.parametrize(
    "given",
    ["AAPL", r"C:\data\AAPL", "C:AAPL", PureWindowsPath("D:/AAPL"), r"\\?\C:\a", "data/yahoo:AAPL", "NYSE:IBM, 60.csv"],
)
def test_what_looks_like_a_file_is_no_name(given):
    assert ticker_of(given) is None


def test_a_file_with_a_colon_is_read_without_the_libraries(without_libraries, read):
    random_walk(50).table.to_csv("yahoo:AAPL")
    assert len(read("yahoo:AAPL", context=["yahoo:AAPL"]).bars["yahoo:AAPL"]) == 50


def test_a_symbol_keeps_its_source_only_where_two_share_it():
    named = name_data(["yahoo:IBM", "IBM.csv", "yahoo:MSFT", "binance:BTC/USDT", "kraken:BTC/USDT"])
    assert list(named) == ["yahoo:IBM", "IBM", "MSFT", "binance:BTC/USDT", "kraken:BTC/USDT"]
    assert name_data({"apple": "yahoo:AAPL"}) == {"apple": Ticker("yahoo", "AAPL")}
    with pytest.raises(AceformerError, match="yahoo:IBM is given twice"):
        name_data(["yahoo:IBM", "yahoo:ibm"])


def test_a_name_in_a_config_file_is_no_path_from_its_folder(tmp_path):
    (tmp_path / "c.toml").write_text("rates = ['yahoo:JPY=X', 'pair.csv']\nstrategy = 'mine:cross'")
    top = ConfigFile.load(tmp_path / "c.toml", COMMANDS["test"].options).top
    assert top["rates"] == (Path("yahoo:JPY=X"), tmp_path / "pair.csv")
    assert top["strategy"] == str(tmp_path / "mine:cross")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("inspect yahoo:AAPL", "yahoo:AAPL: yfinance cannot be loaded. Prices by name need the `data` extra"),
        ("denoise binance:BTC/USDT", "`pip install ccxt`"),
        ("risk mt5:EURUSD", "The MetaTrader5 package cannot be loaded"),
        ("risk yahoo:", "the name ends at its colon"),
        ("risk yahoo:AAPL --timeframe S5", "it has no S5 bars. Give a --timeframe among M1, M2"),
        ("risk AAPL", "For prices by name, write yahoo:AAPL"),
        ("study-online yahoo:AAPL --follow", "--follow reads files as they grow, and no prices by name"),
    ],
)
def test_what_cannot_be_fetched_is_refused(without_libraries, capsys, line, words):
    assert run(line.split()) == 2
    assert words in capsys.readouterr().err
