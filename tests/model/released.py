"""Writes the models that the tests keep, with their forecasts: `python -m tests.model.released`.

Run it once for each new format. What a release has written must never be replaced. The networks are tiny, and noise
is added to their weights, so that every input shows in the forecast and in each quantile.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import aceformer
from aceformer.model.effects import Effects
from aceformer.model.model import FORMAT
from aceformer.model.profile import Trust
from tests.model.series import TINY
from tests.model.test_format1 import FILES, KEPT, read

BARS = {"calm": FILES / "bars.csv", "rough": KEPT / "rough.csv.gz", "daily": KEPT / "daily.csv.gz"}
RUNS = ("single-calm", "single-rough", "single-calm-online", "general-rough", "general-daily", "general-closes")
SETTINGS = TINY.changed(window=16, epochs=1, denoise="aceemd", sampling=2)
TRUST = Trust(point=0.8, share=0.6)


def forecasts(kept, name):
    """Of one of RUNS: a model, the bars, and perhaps online learning."""
    model, bars, *online = name.split("-")
    frame = read(BARS["calm"])[["time", "close"]] if bars == "closes" else read(BARS[bars])
    reading = aceformer.ReadOptions(events=kept / "news.csv" if model == "single" else None)
    options = {"start": frame["time"][40 if model == "single" else 150], "reading": reading}
    if online:
        options |= {"learning_rate": 0.002, "buffer": 64}
    function = aceformer.study_online if online else aceformer.test
    return function(frame, kept / f"{model}.safetensors", **options).forecasts


def write(kept):
    if kept.exists():
        sys.exit(f"{kept} exists, and must never be replaced. A new format gets a new number.")
    kept.mkdir(parents=True)
    rng, calm, options = np.random.default_rng(0), read(BARS["calm"]), {"holdout": 0, "from_scratch": True}

    def shaken(values):
        return values + rng.normal(0, 0.1, values.shape).astype(values.dtype)

    moves = np.log(calm["close"]).diff().abs()
    times = {"Rates": calm["time"][moves > moves.quantile(0.95)], "Speech": calm["time"][::17]}
    news = pd.concat(pd.DataFrame({"time": when, "name": name}) for name, when in times.items())
    news.to_csv(kept / "news.csv", index=False)
    reading = aceformer.ReadOptions(features=("mood",), events=kept / "news.csv")
    model = aceformer.train(calm[:300], reading=reading, **options, **SETTINGS.changed(history=30).flat())
    profile = replace(model.profile.trusting(TRUST), effects=Effects(shaken(model.profile.effects.slopes)))
    replace(model, weights=shaken(model.weights), profile=profile).save(kept / "single.safetensors")

    daily = read(BARS["daily"])
    daily["time"] += (calm["time"].max() - daily["time"].max()).floor("7D") + pd.Timedelta(days=7)
    model = aceformer.train({"calm": calm, "daily": daily}, **options, **SETTINGS.changed(padding=6).flat())
    trusted = {name: own | TRUST._asdict() for name, own in model.training.timeframes.items()}
    assert len(trusted) == 2
    model = replace(model, weights=shaken(model.weights), training=replace(model.training, timeframes=trusted))
    model.save(kept / "general.safetensors")

    for name in RUNS:
        table, packing = forecasts(kept, name)[::11], {"method": "gzip", "mtime": 0}
        table.to_csv(kept / f"{name}.forecasts.csv.gz", index=False, float_format="%.11g", compression=packing)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write(FILES / f"format{FORMAT}")
