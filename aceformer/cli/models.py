"""A model's facts in words, for `train` and `inspect`."""

from collections.abc import Iterator, Mapping
from typing import Any

Facts = Mapping[str, Any]  # as `describe` gives them


def model_lines(facts: Facts) -> Iterator[tuple[str, str]]:
    training, settings = facts["training"], facts["settings"]
    kind = "general: it fits itself to any instrument" if facts["general"] else "for one instrument"
    if training["instruments"] > 1 and not facts["general"]:
        kind = f"a general model, since fitted to one instrument's {facts['timeframe']} bars"
    yield "Model", f"format {facts['format']}, {kind}"
    timeframes = ", ".join(training["timeframes"]) or facts["timeframe"]
    yield "Trained on", f"{training['bars']:,} {timeframes} bars" + _instruments(training)
    yield "Last bar", f"{facts['last_time']}; forecasts up to then are in-sample"
    yield "Horizon", f"{'up to ' * facts['general']}{facts['horizon']} bars, from a window of {settings['window']}"
    shape = ", ".join(f"{name} {settings[name]}" for name in ("width", "heads", "stages", "blocks", "history"))
    yield "Network", f"{facts['weights']:,} weights: {shape}"
    if facts["columns"]:
        yield "Columns", ", ".join(facts["columns"])
    for label, lines in (("Training", [outcome_line(training)]), ("Validation", trust_lines(training))):
        yield from ((label * (number == 0), line) for number, line in enumerate(lines))
    if facts["inputs"]:
        yield "Inputs", ", ".join(name + " (unused)" * (not used) for name, used in facts["inputs"].items())


def outcome_line(training: Facts) -> str:
    base, epochs = training["base"], len(training["losses"]) - 1
    if training["best_epoch"]:
        return f"Kept epoch {training['best_epoch']} of {epochs}, starting from {base or 'scratch'}."
    if base:
        return f"No epoch of {epochs} clearly beat {base} on the validation bars, so its weights were kept."
    return (
        f"No epoch of {epochs} clearly beat the untrained network on the validation bars, so the model "
        "forecasts no change. Its range comes from the fitted seasonal volatility model, not from the transformer."
    )


def trust_lines(training: Facts) -> list[str]:
    return [
        f"{name}: the validation bars support {own['point']:.0%} of the network's point forecast, and give it "
        f"{own['share']:.0%} of the range. Their loss is {own['ratio']:.4f} of the seasonal model's."
        for name, own in training["timeframes"].items()
        if training["best_epoch"] or training["base"]
    ]


def _instruments(training: Facts) -> str:
    return f" of {training['instruments']:,} instruments" * (training["instruments"] > 1)
