"""Sentences about a forecast, a risk table, denoised closes or a learned policy."""

from collections.abc import Callable, Mapping

from aceformer.errors import listed
from aceformer.notices import Code
from aceformer.report.figures import counted


def _hindsight(causal: bool, window: int, lag: int) -> str:
    text = "`denoised` and `removed` use later bars too: a backtest on them sees the future."
    if not causal:
        return f"{text} --causal adds a column that does not."
    bar = "that bar" if lag == 0 else "the bar before" if lag == 1 else f"{lag} bars before"
    return f"{text} `causal` uses only the {window} bars up to its own row, and is the denoised close of {bar}."


def _deals_before_experience(bars: int, covered: int, pretrained: bool) -> str:
    mend = "Give earlier bars too" if pretrained else "Use --pretrained, or a model trained before them"
    return f"{CANNOT_LEAN.format(bars=bars, covered=covered)} went to fit the forecaster. {mend}."


def _position_rows_left_out(kind: str, count: int, unit: str, line: int) -> str:
    what = counted(count, "pending order") if kind == "pending" else f"{counted(count, unit)} of text"
    return f"The positions' table has {what}, which went uncounted. The first is in {unit} {line}."


def _kept_terms(options: Mapping[str, str | float]) -> str:
    given = (f"{name} {value if isinstance(value, str) else format(value, '.10g')}" for name, value in options.items())
    return f"The policy keeps the terms that it was judged on: {' '.join(given)}. An option that you give wins."


CANNOT_LEAN = "A policy cannot lean towards {bars:,} of the {covered:,} bars that your deals cover, as those"

SENTENCES: dict[Code, str | Callable[..., str]] = {
    # train
    Code.NO_TRAINING_CHECKPOINT: "There is no {file}, so training starts afresh.",
    Code.TRAINING_RESUMABLE: "The same command with --resume goes on from the last whole epoch.",
    # predict and risk
    Code.SYMBOLS_LEFT_OUT: lambda symbols, error: f"Left out {listed(symbols)}. {error}",
    Code.FORECAST_IN_SAMPLE: "IN-SAMPLE: the model was trained on bars after this one, up to {last_time}.",
    Code.STOPS_WITHOUT_NEWS: "The model was trained without --events, so the stops allow only for the usual news.",
    Code.WICKS_ESTIMATED: "The file has no highs and lows, so how far the price goes between closes was estimated.",
    Code.RISK_WITHOUT_COSTS: (
        "Trading costs are zero, so more is at risk than shown. Give your broker's --spread or --commission."
    ),
    Code.TARGET_BELOW_COSTS: lambda side, own: (
        f"A {side}'s target does not pay its costs. Give "
        f"{'a further --target' if own else 'a longer --horizon or lower --target-odds'}."
    ),
    Code.POSITION_ROWS_LEFT_OUT: _position_rows_left_out,
    Code.LOT_UNKNOWN: (
        "Nothing tells what a lot holds, so it is taken as one unit, and the risk may be far more. Give --lot-size, "
        "or the positions a column lot_size."
    ),
    Code.BEYOND_MARGIN: (
        "The positions take {margin:,.0f} of margin, and the account has {cash:,.0f}. Check --cash and --leverage. If "
        "their sizes are not lots, name that column units."
    ),
    # denoise
    Code.HINDSIGHT: _hindsight,
    Code.NOTHING_DENOISED: "The closes have too few peaks and troughs to denoise, so nothing was removed.",
    Code.CAUSAL_IS_CLOSE: "ACEEMD never changes a window's last bar, so with --lag 0 `causal` is the close itself.",
    # research and train-policy
    Code.SIGNAL_UNUSED: "A policy takes the place of your signal, which is not used.",
    Code.DEALS_BEFORE_EXPERIENCE: _deals_before_experience,
    Code.DEALS_AFTER_EXPERIENCE: f"{CANNOT_LEAN} are left for testing. A later --until adds them.",
    Code.REWARDS_DIFFER: (
        "The rewards that the policy learnt from lie {share:.0%} from those that the broker paid in the passes, "
        "perhaps as exchange rates moved. Validation used the broker's."
    ),
    Code.POLICY_KEEPS_TERMS: _kept_terms,
    Code.POLICY_SIZES_UNUSED: lambda known, lot_size, leverage: (
        f"The policy's lot size and leverage belong to {listed(known)}, so these bars trade at --lot-size "
        f"{lot_size:.10g} --leverage {leverage:g}."
    ),
}
