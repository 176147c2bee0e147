"""The pretrained model against the same training run with one thing changed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import aceformer
from aceformer.errors import AceformerError
from aceformer.model.model import Model, shipped
from aceformer.report.terminal.plain import note
from benchmarks.results.data import SAMPLE, Panel
from benchmarks.results.runs import Runs
from benchmarks.results.scores import ratio
from benchmarks.results.text import Section, listed, number, paragraph, table

PARTS = {  # by the model file's name
    "smooth": ("No smoothing", {"smooth": False}),
    "denoise": ("No ACEEMD", {"denoise": "none"}),
    "sampling": ("Full attention for probabilistic", {"sampling": 0}),
    "time_aware": ("No time-aware terms", {"time_aware": False}),
}
SEEDS = {f"seed{seed}": (f"Nothing but the seed ({seed})", {"seed": seed}) for seed in (1, 2)}


def variants(folder: Path, corpus: Path | None, device: str | None) -> dict[str, Model]:
    """By their labels."""
    return {
        label: variant(folder / f"{name}.safetensors", change, corpus, device)
        for name, (label, change) in (PARTS | SEEDS).items()
    }


def variant(path: Path, change: Mapping[str, Any], corpus: Path | None, device: str | None) -> Model:
    """The model in this file. Without the file, it is first trained as the shipped one was, but for the change."""
    settings = shipped().settings.changed(**change)
    if not path.exists():
        if corpus is None:
            raise AceformerError(
                f"There is no {path}. Give --corpus to train it, or --models with a folder that has it."
            )
        note(f"Training {path.name} on {corpus}")
        files = sorted(corpus.glob("*.parquet"))
        aceformer.train(files, holdout=0, from_scratch=True, device=device, **settings.flat()).save(path)
    model = Model.load(path)
    if model.settings != settings:
        raise AceformerError(f"{path} was not trained with the pretrained model's settings and {change}. Delete it.")
    return model


def section(panels: Sequence[Panel], models: Mapping[str, Model], runs: Runs) -> Section:
    samples = {panel.name: panel.sample(SAMPLE) for panel in panels}
    ratios = {
        label: {name: ratio(runs.model(trials, model), runs.model(trials)) for name, trials in samples.items()}
        for label, model in models.items()
    }
    text = f"""
        Each row is the pretrained model trained anew with one of its [stages](method.md#the-forecast) taken out:
        its closes' loss over the shipped model's, on {SAMPLE:,} random bars of each panel. Above 1, the stage was of
        use. The last rows change only the random seed, and show how much of a difference is chance."""
    rows = [[label, *(number(figure, 4) for figure in own.values())] for label, own in ratios.items()]
    blocks = [paragraph(text), table(["Change", *samples], rows), paragraph(finding(ratios))]
    return ["## What each stage is worth", *blocks]


def finding(ratios: Mapping[str, Mapping[str, float]]) -> str:
    """Which changes lie farther outside a panel's seeds than those lie apart."""
    beyond: dict[str, list[str]] = {"Worse": [], "Better": []}
    for label, _ in PARTS.values():
        for panel, figure in ratios[label].items():
            seeds = [1.0, *(ratios[seed][panel] for seed, _ in SEEDS.values())]
            if not 2 * min(seeds) - max(seeds) <= figure <= 2 * max(seeds) - min(seeds):
                beyond["Worse" if figure > 1 else "Better"].append(f'"{label}" on {panel}')
    rule = "by more than the seeds differ among themselves"
    sentences = [f"{side} than every seed, {rule}: {listed(cases)}." for side, cases in beyond.items() if cases]
    found = " ".join(sentences) or f"No change is better or worse than every seed {rule}."
    return f"{found} Each change was trained once, and {1 + len(SEEDS)} seeds are a rough yardstick."
