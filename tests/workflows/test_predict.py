"""`predict` over a period, its paths, and its files."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import aceformer
from aceformer.cli.app import run
from aceformer.errors import AceformerError
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.model import pretrained
from tests.model.series import prices, scrambled_after, ticking
from tests.model.test_format1 import FILES

BARS = ticking(560, 0)
START, END = str(BARS.index[520]), str(BARS.index[530])
TIMES = ["time", "target_time"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, device):
    monkeypatch.chdir(tmp_path)
    BARS.to_csv("gold.csv")


@pytest.mark.slow
def test_a_period_has_the_forecasts_of_a_test_and_is_flagged_as_it_is():
    assert_frame_equal(
        aceformer.predict(BARS, start=START), aceformer.test(BARS, start=START).forecasts, check_exact=True
    )
    early = BARS.set_axis(BARS.index - pd.Timedelta(days=365))
    with pytest.warns(UserWarning, match="IN-SAMPLE|have seen prices") as warned:
        table = aceformer.predict(early, start="2019-01-23")
    assert "IN-SAMPLE" in str(warned[0].message) and table["in_sample"].all()
    assert_frame_equal(table, aceformer.test(early, start="2019-01-23").forecasts, check_exact=True)


def test_later_bars_change_no_forecast_of_a_period():
    whole = aceformer.predict(BARS, start=START, end=END)
    assert whole["time"].unique().tolist() == BARS.index[520:531].tolist()
    for other in (BARS[:531], scrambled_after(BARS, 531)):
        table = aceformer.predict(other, start=START, end=END)
        assert np.array_equal(prices(table), prices(whole)) and table["volatility"].equals(whole["volatility"])
    assert np.array_equal(prices(aceformer.predict(BARS, start=START, end=START)), prices(whole[:5]))


def test_the_files_hold_the_table(capsys):
    table, given = aceformer.predict(BARS, start=START, out="python.parquet"), ["predict", "gold.csv", "--from", START]
    assert list(table)[-2:] == ["target_time", "volatility"]
    assert_frame_equal(pd.read_parquet("python.parquet"), table)
    assert run([*given, "--out", "new/all.csv"]) == 0
    assert "Wrote" in (out := capsys.readouterr().out) and "40 forecasts of gold" in out
    assert_frame_equal(pd.read_csv("new/all.csv", parse_dates=TIMES), table, check_dtype=False)
    assert run(given) == 0 and capsys.readouterr().out == Path("new/all.csv").read_text()


def test_simulate_gives_each_symbols_paths_as_the_command_does(capsys):
    table = aceformer.simulate({"gold": BARS, "twin": 2 * BARS}, paths=3, seed=5)
    assert ",".join(table) == "symbol,path,step,target_time,open,high,low,close"
    gold, twin = (rows for _, rows in table.groupby("symbol"))
    assert gold["path"].tolist() == [1] * 5 + [2] * 5 + [3] * 5
    assert (gold["target_time"] == BARS.index[-1] + gold["step"] * pd.Timedelta("1h")).all()
    np.testing.assert_allclose(twin["close"], 2 * gold["close"])
    assert run(["predict", "gold.csv", "--paths", "3", "--seed", "5"]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out), parse_dates=TIMES[1:])
    assert_frame_equal(printed, gold, check_dtype=False)


def test_a_config_files_period_and_folder_are_for_the_other_commands(capsys):
    Path("mine.toml").write_text("from = 2020-01-20\nout = 'runs/mine'\n")
    assert run(["predict", "gold.csv", "--config", "mine.toml", "--json"]) == 0
    assert len(pd.read_json(io.StringIO(capsys.readouterr().out))) == 5 and not Path("runs").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"paths": 5, "start": START}, "do not go with --from"),
        ({"paths": 0}, "--paths cannot be 0"),
        ({"out": "table.xlsx"}, "Name a file that ends in .csv"),
        ({"out": "gold.csv"}, "would be written over the input"),
        ({"start": "2031-01-01"}, "No bars of gold.csv are left"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(AceformerError, match=message):
        aceformer.predict("gold.csv", **options)
    assert len(pd.read_csv("gold.csv")) == len(BARS)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["format1/close", "format2/single"])
def test_the_models_of_earlier_releases_give_paths(name):
    given = FILES / "bars.csv", FILES / f"{name}.safetensors"
    news = {"events": FILES / "format2/news.csv"} if name == "format2/single" else {}
    closes = aceformer.simulate(*given, paths=4000, **news).groupby("step")["close"]
    np.testing.assert_allclose(closes.quantile(0.25), aceformer.predict(*given, **news)["q25"], rtol=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_symbols_own_model_forecasts_a_period_as_it_does_cut_bars():
    model = pretrained().fitted(bars_from_frame(BARS), 500)
    period, cut = aceformer.predict(BARS, model, start=START, end=END), aceformer.predict(BARS[:531], model)
    assert np.array_equal(prices(period[-5:]), prices(cut))
