"""A model in words: what `train` prints, and what `inspect` shows of a model file."""

from collections.abc import Iterator

from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.model.model import Model, Training
from aceformer.report.figures import against, when
from aceformer.report.notices import is_aside, say
from aceformer.report.terminal.plain import print_filled, print_more, print_notices
from aceformer.workflows.train import Trained


def print_trained(result: Trained, run: RunOptions) -> None:
    model, training = result.model, result.model.training
    source = result.sources[0] if len(result.sources) == 1 else f"{training.instruments:,} instruments"
    print_notices(result.notices, run.verbose)
    last = when(result.last_time.isoformat(), model.timeframe)
    print_filled(
        f"Trained on {training.bars:,} {model.timeframe} bars of {source}, up to {last}; "
        f"{result.untouched:,} later bars are untouched."
    )
    if run.verbose:
        print_filled(*map(say, model.notices), _outcome_line(training), *_trust_lines(model))
    else:
        told = (say(notice) for notice in model.notices if not is_aside(notice))
        print_filled(*told, _gain_line(training), *_validation_lines(model))
        print_filled("Run `aceformer test` on later bars before you trade on it.")
        print_more("the training's own figures")
    echo(f"Saved {run.path}")


def model_lines(model: Model, verbose: bool = True) -> Iterator[tuple[str, str]]:
    """Each with its label."""
    training, shape, profile = model.training, model.settings.shape, model.profile
    if profile is None:
        kind = "general: it fits itself to any instrument"
    elif training.instruments > 1:
        kind = f"a general model, since fitted to one instrument's {model.timeframe} bars"
    else:
        kind = "for one instrument"
    if model.settings.keep:
        kind += "; unvalidated"
    yield "Model", f"format {model.format}, {kind}"
    instruments = f" of {training.instruments:,} instruments" if training.instruments > 1 else ""
    yield "Trained on", f"{training.bars:,} {', '.join(training.timeframes) or model.timeframe} bars{instruments}"
    yield "Last bar", f"{model.last_time.isoformat()}; forecasts up to then are in-sample"
    yield "Horizon", f"{'' if profile else 'up to '}{shape.horizon} bars, from a window of {shape.window}"
    sizes = ", ".join(f"{name} {getattr(shape, name)}" for name in ("width", "heads", "stages", "blocks", "history"))
    if verbose:
        yield "Network", f"{len(model.weights):,} weights: {sizes}"
    if columns := profile.scaler.columns if profile else model.extras:
        yield "Columns", ", ".join(columns)
    yield "Training", _outcome_line(training) if verbose else _gain_line(training)
    for number, line in enumerate(_trust_lines(model) if verbose else _validation_lines(model)):
        yield "" if number else "Validation", line
    if profile and (inputs := model.inputs()):
        yield "Inputs", ", ".join(name if used else f"{name} (unused)" for name, used in inputs.items())


def _gain_line(training: Training) -> str:
    """`_outcome_line`, without the trainer's words."""
    if training.best_epoch:
        return f"Training improved on {training.base or 'the untrained network'}."
    if training.base:
        return f"Training did not improve on {training.base}, whose network is kept."
    return "Training found nothing to learn, so it forecasts no change, within a range from recent swings and the hour."


def _validation_lines(model: Model) -> list[str]:
    """`_trust_lines`, likewise."""
    training, lines = model.training, []
    for name, own in training.timeframes.items() if training.best_epoch or training.base else ():
        direction = "it calls a direction" if own["point"] else "it calls no direction"
        accuracy = against(own["ratio"], "more accurate than", "less accurate than")
        lines.append(f"{name}: on bars held back, its range was {accuracy} a simple method's, and {direction}.")
    return lines


def _outcome_line(training: Training) -> str:
    base, epochs = training.base, training.epochs
    if training.best_epoch:
        return f"Kept epoch {training.best_epoch} of {epochs}, starting from {base or 'scratch'}."
    if base:
        return f"No epoch of {epochs} clearly beat {base} on the validation bars, so its weights were kept."
    return (
        f"No epoch of {epochs} clearly beat the untrained network on the validation bars, so the model "
        "forecasts no change. Its range comes from the fitted seasonal volatility model, not from the transformer."
    )


def _trust_lines(model: Model) -> list[str]:
    training, point = model.training, "the validation bars support {:.0%} of the network's point forecast, and"
    if model.settings.keep:
        point = "--keep takes the network's whole point forecast, unvalidated. The validation bars"
    return [
        f"{name}: {point.format(own['point'])} give it "
        f"{own['share']:.0%} of the range. Their loss is {own['ratio']:.4f} of the seasonal model's."
        for name, own in training.timeframes.items()
        if training.best_epoch or training.base
    ]
