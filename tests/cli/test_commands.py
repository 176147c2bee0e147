"""train, test and predict, as a user runs them, and the same through the Python API."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import aceformer
from aceformer.cli.app import run
from aceformer.compute.graph import named_views
from aceformer.config.model import Settings
from aceformer.config.run import RunConfig
from aceformer.model import head
from aceformer.model.profile import Trust
from tests.model.series import BAND, OUTER, market

QUICK = "--window 16 --horizon 3 --epochs 3 --batch-size 16 --learning-rate 0.005"
TRAIN = f"train bars.csv {QUICK} --feature Mood --context index.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, device):
    folder = tmp_path_factory.mktemp("commands")
    market().to_csv(folder / "bars.csv")
    market(seed=1).iloc[30:].to_csv(folder / "index.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert run(TRAIN.split()) == 0
        assert run(["test", "bars.csv", "--context", "index.csv", "--out", "out", "--spread", "0.01"]) == 0
    return folder


@pytest.fixture
def command(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    return lambda line: (run(line.split()), *capsys.readouterr())


def read_table(path):
    return pd.read_csv(path, float_precision="round_trip", dtype={"time": str})


def test_the_test_starts_after_training_and_writes_every_file(folder):
    forecasts, summary = read_table(folder / "out/forecasts.csv"), json.loads((folder / "out/summary.json").read_text())
    assert ",".join(forecasts) == f"{BAND},{OUTER},target_time,volatility"
    assert forecasts["time"][0] == market().index[560].isoformat() and len(forecasts) == 140 * 3
    assert (np.diff(forecasts.loc[:, "q05":"q95"], axis=1) > 0).all()
    assert not summary["in_sample"] and summary["settings"]["window"] == 16
    assert [layer["name"] for layer in summary["attention"]] == ["stage0.attention", "block0.attention"]
    assert {"report.html", "trades.csv", "equity.csv"} < {path.name for path in (folder / "out").iterdir()}
    assert not (folder / "model.safetensors.checkpoint").exists()


def test_predict_agrees_with_the_test(command, folder):
    code, out, err = command("predict bars.csv --context index.csv --json")
    expected = read_table(folder / "out/forecasts.csv").iloc[-3:].replace(np.nan, None)
    assert code == 0 and json.loads(out) == expected.to_dict("records") and "Device: " in err
    assert f"{expected['q95'].iloc[-1]:.2f}"[:-1] in command("predict bars.csv --context index.csv --verbose")[1]


@pytest.mark.filterwarnings("ignore:Only")
def test_the_api_gives_what_the_commands_give(folder):
    frame, index = (read_table(folder / name) for name in ("bars.csv", "index.csv"))
    settings = {"window": 16, "horizon": 3, "epochs": 3, "batch_size": 16, "learning_rate": 0.005}
    reading, context = aceformer.ReadOptions(features=("mood",)), {"index": index}
    model = aceformer.train(frame, reading=reading, context=context, **settings)
    assert model.to_bytes() == (folder / "model.safetensors").read_bytes()
    result = aceformer.test(frame, model, context=context, costs=aceformer.Costs(spread=0.01))
    np.testing.assert_array_equal(result.equity["equity"], read_table(folder / "out/equity.csv")["equity"])

    whole, short = (aceformer.predict(frame.iloc[first:], model, context=context) for first in (0, 200))
    assert (abs(short["q95"] - whole["q95"]) < 0.02 * (whole["q95"] - whole["q05"])).all()


@pytest.mark.slow
@pytest.mark.parametrize("bias", [0, 0.1])
def test_the_transformer_gets_no_credit_for_a_range_that_it_leaves_alone(command, folder, bias):
    model = aceformer.load_model(folder / "model.safetensors")
    named = named_views(model.sampler().network.weights, model.weights)
    named["head.weight"][head.SPREADS], named["head.bias"][...] = 0, [0.1, *[bias] * (head.ROWS - 1)]
    replace(model, profile=model.profile.trusting(Trust(point=1.0, share=1.0 if bias else 0.0))).save(
        folder / "head.safetensors"
    )
    given = "bars.csv --context index.csv --model head.safetensors --verbose"
    printed = " ".join(command(f"test {given} --out head")[1].split())
    for text in (printed, (folder / "head/report.html").read_text(encoding="utf-8"), command(f"predict {given}")[2]):
        assert ("seasonal volatility model, not from the transformer" in text) == (bias == 0)


def test_an_earlier_start_is_marked_in_sample(command, folder):
    code, out, _ = command("test bars.csv --context index.csv --out early --from 2020-01-20 --to 2020-01-21")
    forecasts = read_table(folder / "early/forecasts.csv")
    assert code == 0 and "IN-SAMPLE" in out and len(forecasts) == 48 * 3 and forecasts["in_sample"].all()


def test_another_instrument_and_a_short_export_draw_warnings(command, folder):
    (market().iloc[500:] * 2).to_csv(folder / "other.csv")
    code, _, err = command("predict other.csv --context index.csv")
    assert code == 0 and "same instrument" in err and "Only 200 bars" in err
    for factor in (2, 10):  # without the model's last bar, only a far price is a sign
        (market().iloc[600:] * factor).to_csv(folder / "other.csv")
        assert ("same instrument" in command("predict other.csv --context index.csv")[2]) == (factor == 10)


def test_ticks_are_read_at_the_models_time_frame(command, folder):
    bids = market(3000)["close"].to_numpy()
    times = pd.date_range("2024-01-02", periods=3000, freq="7s", name="time")
    pd.DataFrame({"bid": bids, "ask": bids + 0.01}, times).to_csv(folder / "ticks.csv")
    assert command(f"train ticks.csv --timeframe M1 --model ticks.safetensors {QUICK}")[0] == 0
    code, out, _ = command("test ticks.csv --model ticks.safetensors --out ticks")
    assert code == 0 and "70 M1 bars" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train bars.csv --until 2020-01-03", "leaves 72 bars to train on"),
        ("train bars.csv --until 1999-01-01", "leaves 0 bars"),
        ("train bars.csv --until 2020-01-20 --holdout 0.1", "Give one of them"),
        ("train bars.csv --holdout 20", "--holdout cannot be 20"),
        ("train bars.csv --heads 5", "--heads 5"),
        ("train bars.csv --window many", "--window"),
        ("train bars.csv --windw 30", "--window"),
        ("train bars.csv --model bars.csv", "would overwrite"),
        ("train bars.csv --model .", "is a folder"),
        ("train bars.csv --model bars.csv/model", "bars.csv is a file, not a folder"),
        ("test bars.csv --context index.csv --out bars.csv", "--out bars.csv: bars.csv is a file"),
        ("train missing.csv", "missing.csv"),
        ("train no_close.csv", "close"),
        ("train negative.csv", "negative.csv"),
        ("test bars.csv", "'index'. Give it with --context"),
        ("test bars.csv --context index.csv --context bars.csv", "trained without"),
        ("test bars.csv --context index.csv --timeframe H4", "has H4 bars, but the model was trained on H1"),
        ("test bars.csv --context index.csv --from 2030-01-01", "Fewer than two bars"),
        ("test bars.csv --model bars.csv", "not an aceformer model"),
        ("test bars.csv --model missing", "Cannot read the model file missing"),
        ("test old.csv --context index.csv", "no bars after"),
        ("predict short.csv --context index.csv", "needs its window of 16"),
        ("predict no_volume.csv --context index.csv", "column 'volume'"),
        ("predict no_mood.csv --context index.csv", "mood"),
        ("forecast bars.csv", "No such command"),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(command, folder, line, message):
    frame = market()
    spoilt = {f"no_{column}": frame.drop(columns=column) for column in ("close", "volume", "mood")}
    spoilt |= {"negative": frame.assign(close=-frame["close"]), "old": frame.iloc[:500], "short": frame.iloc[-10:]}
    if (name := line.split()[1].removesuffix(".csv")) in spoilt:
        spoilt[name].to_csv(folder / f"{name}.csv")
    before = [(folder / name).read_bytes() for name in ("model.safetensors", "bars.csv")]
    code, out, err = command(line)
    assert (code, out, err.count("Error: ")) == (2, "", 1) and message in err.splitlines()[-1]
    assert before == [(folder / name).read_bytes() for name in ("model.safetensors", "bars.csv")]


def test_another_programs_weights_are_not_overwritten(command, folder):
    safetensors.numpy.save_file({"weight": np.ones(3)}, folder / "theirs.safetensors")
    code, _, err = command(f"{TRAIN} --model theirs.safetensors")
    assert code == 2 and "would overwrite" in err
    assert list(safetensors.numpy.load_file(folder / "theirs.safetensors")) == ["weight"]


@pytest.mark.slow
def test_training_goes_on_after_a_kill(command, folder):
    line = f"{TRAIN} --epochs 30 --model"
    process = subprocess.Popen([sys.executable, "-m", "aceformer", *line.split(), "killed"], stderr=subprocess.DEVNULL)
    while not (folder / "killed.checkpoint").exists() and process.poll() is None:
        time.sleep(0.002)
    process.kill()
    process.wait()
    assert not (folder / "killed").exists()
    code, _, err = command(f"{line} killed --resume")
    assert code == 0 and "afresh" not in err
    assert "starts afresh" in command(f"{line} unbroken --resume")[2]
    assert (folder / "killed").read_bytes() == (folder / "unbroken").read_bytes()


def test_ctrl_c_exits_with_130(command, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("aceformer.workflows.train.fit", interrupt)
    code, _, err = command(TRAIN)
    assert code == 130 and err.endswith("Interrupted.\n")


@pytest.mark.parametrize(
    ("line", "heavy"),
    [
        ("--help", {"numpy", "pandas", "pyopencl", "rich"}),
        ("predict bars.csv --context index.csv", {"scipy", "plotly", "jinja2", "PyEMD"}),
        pytest.param("test bars.csv --context index.csv --out quick", {"scipy.stats", "arch"}, marks=pytest.mark.slow),
    ],
)
def test_quick_commands_import_nothing_slow(folder, line, heavy):
    script = f"import sys; from aceformer.cli.app import run; assert not run({line.split()}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=True)
    assert not heavy & set(done.stdout.splitlines()[-1].split())


def test_the_options_defaults_are_the_librarys(command):
    config = RunConfig.typed("walk-forward", {})
    assert (config[Settings], config[aceformer.Costs], config[aceformer.Policy]) == (
        Settings(),
        aceformer.Costs(),
        aceformer.Policy(),
    )
    assert command("--version")[:2] == (0, f"aceformer {aceformer.__version__}\n")
    assert all(hasattr(aceformer, name) for name in aceformer.__all__)
