"""Arguments of the wrong type, in the Python API."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import aceformer
from aceformer import AceformerError, Costs, Policy, ReadOptions
from aceformer.cli.app import run

KEPT = Path(__file__).parents[1] / "workflows/live/files/format1"
BARS, MODEL = pd.read_csv(KEPT / "bars.csv"), KEPT / "model.safetensors"
CALLS = {
    "train": lambda **given: aceformer.train(BARS, **given),
    "walk_forward": lambda **given: aceformer.walk_forward(BARS, **given),
    "predict": lambda **given: aceformer.predict(BARS, MODEL, **given),
    "test": lambda **given: aceformer.test(BARS, MODEL, **given),
    "study_online": lambda **given: aceformer.study_online(BARS, MODEL, **given),
    "Stream": lambda **given: aceformer.Stream(BARS, MODEL, **given),
    "review_deals": lambda **given: aceformer.review_deals(BARS, model=MODEL, **given),
    "train_policy": lambda **given: aceformer.train_policy(BARS, **given),
    "Costs": Costs,
    "Policy": Policy,
    "load_model": aceformer.load_model,
}
READERS, TRADERS = list(CALLS)[:6], ["walk_forward", "test", "study_online", "Stream"]
WRONG = [
    *((call, "reading", {"timeframe": "H1"}) for call in READERS),
    *((call, "context", [BARS]) for call in READERS),
    *((call, "costs", 0.1) for call in TRADERS),
    *((call, "policy", lambda outlook: 1) for call in TRADERS),
    ("test", "costs", Costs),
    ("test", "start", [2020]),
    ("predict", "device", 0.5),
    ("train", "smooth", "no"),
    ("train", "time_aware", "no"),
    ("walk_forward", "folds", "3"),
    ("walk_forward", "rolling", "no"),
    ("walk_forward", "out", 3),
    ("walk_forward", "scheduler", 8786),
    ("train", "base", 5),
    ("review_deals", "deals", None),
    ("train_policy", "experience", None),
    ("Costs", "spread", "0.1"),
    ("Costs", "fee", None),
    ("Policy", "risk", [0.01]),
    ("Policy", "long_only", "no"),
    ("load_model", "path", None),
]


@pytest.mark.parametrize(("call", "name", "value"), WRONG, ids=[f"{call}-{name}" for call, name, _ in WRONG])
def test_a_wrong_type_is_refused_by_name(call, name, value):
    with pytest.raises(AceformerError, match=f"`{name}` cannot be"):
        CALLS[call](**{name: value})


@pytest.mark.parametrize("given", [{"timeframe": 60}, {"point": "0.1"}, {"features": None}, {"context": [BARS]}])
def test_so_is_one_within_the_reading_options(given):
    with pytest.raises(AceformerError, match=f"`{next(iter(given))}` cannot be"):
        CALLS["predict"](reading=ReadOptions(**given))


def test_the_message_says_what_was_given_and_what_is_wanted():
    with pytest.raises(AceformerError, match=r"a list of DataFrame\. Give it the type .*Mapping\[str, DataFrame\]"):
        CALLS["test"](context=[BARS])


def test_near_types_serve_and_a_folder_must_be_a_path(device):
    costs, policy = Costs(spread=np.float32(0.25), cash=1000), Policy(long_only=np.True_, leverage=np.int64(2))
    reading = ReadOptions(columns=list(BARS), context=[])
    result = CALLS["test"](costs=costs, policy=policy, reading=reading, start=20200122, end=np.datetime64("2020-01-23"))
    assert result.summary["settings"]["spread"] == 0.25 and result.summary["period"]["from"].startswith("2020-01-22")
    with pytest.raises(AceformerError, match="`out_dir` cannot be None"):
        result.write(None)


def test_what_a_function_cannot_use_is_refused_before_it_starts(tmp_path):
    with pytest.raises(AceformerError, match="`on_signal` and `stop` must be functions"):
        aceformer.live("EURUSD", pretrained=True, out=tmp_path, on_signal=None)
    with pytest.raises(AceformerError, match="A Stream takes no `follow`"):
        CALLS["Stream"](follow=True)


@pytest.mark.parametrize("name", ["commission", "spread", "slippage"])
def test_a_cost_that_is_typed_as_a_percentage_is_sent_to_the_fee(name, tmp_path, capsys):
    mend, config = r"use --fee, as in --fee 0\.1%", tmp_path / "costs.toml"
    config.write_text(f"[symbols.bars]\n{name} = '0.1%'")
    for given in {name: "0.1%"}, {"config": config}:
        with pytest.raises(AceformerError, match=mend):
            CALLS["test"](**given)
    assert run(["risk", str(KEPT / "bars.csv"), f"--{name}", "0.1%"]) == 2
    assert re.search(mend, capsys.readouterr().err)
    assert Costs(fee="0.1%") == Costs(fee=0.001)
