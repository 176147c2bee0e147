"""--pretrained, --base and --from-scratch on the command line, and `inspect` on models."""

import json
from pathlib import Path

import pandas as pd
import pytest

import aceformer
from aceformer.cli.app import run
from aceformer.model.model import shipped
from tests.model.series import assert_uncrossed, market
from tests.model.test_model import PLAIN

BARS = market(300).drop(columns="mood")
FILES = {
    "bars": BARS,
    "short": BARS[:150],
    "closes": BARS[["close"]][:150],
    "shorter": BARS[:100],
    "earlier": BARS.shift(-364, freq="D"),
}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, device):
    monkeypatch.chdir(tmp_path)

    def command(line):
        for name in FILES.keys() & {word.removesuffix(".csv") for word in line.split()}:
            FILES[name].to_csv(f"{name}.csv")
        code, printed = run(line.split()), capsys.readouterr()
        return code, *(" ".join(text.split()) for text in printed)

    return command


@pytest.mark.slow
@pytest.mark.parametrize(("file", "horizon"), [("short", 24), ("closes", 1)])
@pytest.mark.parametrize("name", ["predict", "test", "study-online", "walk-forward"])
def test_150_bars_are_enough_even_of_closes_alone(command, name, file, horizon):
    code, out, err = command(f"{name} {file}.csv --pretrained --horizon {horizon} {'--json' * (name == 'predict')}")
    assert code == 0 and "IN-SAMPLE" not in out + err, err
    forecasts = pd.DataFrame(json.loads(out)) if name == "predict" else pd.read_csv(next(Path().glob("runs/*/fore*")))
    assert forecasts["step"].max() == horizon and forecasts["time"].max() == BARS.index[149].isoformat()
    assert_uncrossed(forecasts)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["predict", "test", "study-online", "walk-forward"])
def test_earlier_dates_are_said_to_be_in_sample(command, name):
    code, out, err = command(f"{name} earlier.csv --pretrained")
    assert code == 0 and "IN-SAMPLE" in (err if name == "predict" else out)
    if name != "predict":
        assert "IN-SAMPLE" in next(Path().glob("runs/*/report.html")).read_text(encoding="utf-8")
    if name == "study-online":
        assert json.loads(next(Path().glob("runs/*/signal.json")).read_text())["in_sample"] is True


@pytest.mark.parametrize(
    ("given", "base", "words"),
    [
        ("bars.csv", "the pretrained model", "the pretrained model"),
        ("bars.csv --from-scratch", None, "Trained on 240 H1 bars"),
        ("earlier.csv", None, "starts from scratch: the pretrained model has seen prices up to 2019-12-31"),
        ("bars.csv --window 16", None, "starts from scratch: the pretrained model needs --window 60."),
        ("bars.csv --base mine", "mine", "mine"),
    ],
)
def test_train_says_where_it_started(command, given, base, words):
    shipped().save("mine")
    code, out, _ = command(f"train {given} --epochs 1")
    assert code == 0 and words in out and aceformer.load_model("model.safetensors").training.base == base
    assert ("starts from scratch" in out) == ("starts from scratch" in words)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict bars.csv --pretrained --model mine", "--model and --pretrained both choose the model"),
        ("predict bars.csv --pretrained --horizon 25", "from 1 to 24"),
        ("predict shorter.csv --pretrained", "has 100 bars, and the pretrained model needs"),
        ("predict bars.csv --model old --horizon 2", "trained for --horizon 3"),
        ("walk-forward bars.csv --pretrained --epochs 2", "--epochs has no effect"),
        ("walk-forward bars.csv --pretrained --from-scratch", "--pretrained and --from-scratch both choose"),
        ("walk-forward bars.csv --base mine --window 16", "Give --window 60"),
        ("train bars.csv --base mine --window 16", "Give --window 60"),
        ("train bars.csv --base mine --from-scratch", "Give one of them"),
        ("train bars.csv --base mine --model mine", "over the input"),
        ("train bars.csv --window 4096 --width 512 --blocks 16 --batch-size 8192", "too large together"),
        ("inspect", "Give either a file"),
        ("inspect mine --pretrained", "Give either a file"),
    ],
)
def test_bad_usage_gets_one_message(command, line, message):
    shipped().save("mine")
    Path("old").write_bytes(PLAIN.read_bytes())
    code, out, err = command(line)
    assert (code, out, err.count("Error: ")) == (2, "", 1) and message in err


def test_inspect_describes_the_shipped_model_with_its_credits(command):
    facts = json.loads(command("inspect --pretrained --json")[1])
    assert (facts["kind"], facts["format"], facts["general"], facts["horizon"]) == ("model", 2, True, 24)
    assert facts["weights"] == len(shipped().weights) and facts["last_time"].startswith("2019-12-31")
    code, out, _ = command("inspect --pretrained --verbose")
    assert code == 0 and all(words in out for words in ("general", "up to 24 bars", "aceformer train", "CC0"))


def test_inspect_describes_a_format_1_file_under_any_name(command):
    Path("old").write_bytes(PLAIN.read_bytes())
    facts = json.loads(command("inspect old --json")[1])
    assert (facts["format"], facts["general"], facts["timeframe"], facts["credits"]) == (1, False, "H1", None)
    code, out, _ = command("inspect old")
    assert code == 0 and "format 1, for one instrument" in out and "mood" in out


def test_inspect_names_a_damaged_model_and_does_not_read_it_as_bars(command):
    Path("cut.safetensors").write_bytes(PLAIN.read_bytes()[:-1])
    code, _, err = command("inspect cut.safetensors")
    assert code == 2 and "damaged" in err


@pytest.mark.slow
def test_an_online_run_resumes_to_the_same_bytes_and_only_with_the_same_model(command):
    line = "study-online bars.csv --pretrained --buffer 50 --out"
    assert command(f"{line} whole")[0] == command(f"{line} parts --to {BARS.index[270].isoformat()}")[0] == 0
    shipped().save("mine")
    for other, words in (("--model mine", "started with --pretrained"), ("--pretrained --horizon 3", "--horizon 5")):
        code, _, err = command(f"{line.replace('--pretrained', other)} parts --resume")
        assert code == 2 and words in err
    assert "Resuming after" in command(f"{line} parts --resume")[2]
    for name in ("forecasts.csv", "trades.csv", "model.safetensors", "signal.json"):
        assert Path("parts", name).read_bytes() == Path("whole", name).read_bytes()
