"""Sentences about what a command was given, and about how its work goes."""

from collections.abc import Callable

from aceformer.errors import listed
from aceformer.notices import Code

SENTENCES: dict[Code, str | Callable[..., str]] = {
    Code.OPTIONS_LEFT_OUT: lambda config, options: (
        f"From {config}, Python takes the reading, cost and policy options. Left out: {', '.join(options)}."
    ),
    Code.MODEL: "Model: {name}",
    Code.DEVICE: "Device: {name}",
    Code.FOLLOWING: "Following {file}. Ctrl-C stops and writes the report.",
    Code.JOBS_RESUMABLE: "The same command with --resume skips the finished jobs.",
    Code.NO_SYMBOL_TABLE: lambda config, symbols: (
        f"{config} has no [symbols] table for {listed(symbols)}, so its top options apply."
    ),
    Code.EVENTS_UNUSED: (
        "The news dates went unused: fewer than {fewest} of them fall among the earlier bars, from which their effects "
        "are learnt. Give bars, and --events, that reach further back."
    ),
    Code.INPUT_UNUSED: "The input {name!r} went unused: it did not improve the forecasts of the earlier bars.",
    Code.CALENDAR_ENDS: (
        "The calendar of news ends at {end}, before the horizon does. After that, the range allows only for the "
        "usual news. Give a newer one with --events."
    ),
    Code.OTHER_PRICES: lambda name, now, then: (
        f"{name} closes at {now['close']:g} on {now['time']}, and the model's training data at {then['close']:g} on "
        f"{then['time']}. Is it the same instrument?"
    ),
    Code.VOLUME_MISSING: "The model reads {column}, which is missing from most of these bars. Train it again on them.",
    Code.UNVALIDATED: (
        "The model is unvalidated: `train --keep` kept its direction whether or not the validation bars showed one. "
        "Take its forecast moves for noise, unless a test on later bars finds an edge."
    ),
    Code.SHORT_PAST: (
        "Only {bars:,} bars lead up to the first forecast, and the model looks back over about {wanted:,}. Export more "
        "of the past for its best forecasts."
    ),
}
