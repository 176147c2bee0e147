"""Sentences about how far a test's results can be trusted."""

from collections.abc import Callable

from aceformer.errors import listed
from aceformer.notices import Code
from aceformer.report.figures import counted, moment, number, percent
from aceformer.report.policy import kept_line

GIVE_COSTS = "so real profits would be lower. Give your broker's --spread, --commission or --fee."


def _suspect_signal(sharpe: float, before_costs: bool) -> str:
    return (
        f"Your signal earns a Sharpe ratio of {sharpe:,.1f}{' before costs' if before_costs else ''}, which is rare "
        "on real prices. Check that it holds no later information: a centred average, a repainting indicator, or a "
        "column shifted by a row."
    )


def _wrong_levels(count: int, time: str, long: bool, close: float, stop: float | None, target: float | None) -> str:
    levels = " and ".join(f"{name} {price:.6g}" for name, price in (("stop", stop), ("target", target)) if price)
    return (
        f"No position was opened on {counted(count, 'bar')} whose stop or target was wrong. The first is "
        f"{moment(time)}: a {'long' if long else 'short'} at {close:.6g}, with {levels}. Give prices, not distances: "
        f"the stop {'below' if long else 'above'} the close, and the target {'above' if long else 'below'} it."
    )


def _daily_loss_passed(
    limit: float,
    first: str,
    days: int,
    days_at_a_close: int,
    worst_day: str,
    worst_loss: float,
    worst_loss_money: float,
) -> str:
    within = f" ({days - days_at_a_close:,} of them only within a bar)" if days > days_at_a_close else ""
    return (
        f"--daily-loss {100 * limit:g}% was passed on {counted(days, 'day')}{within}, first on {moment(first)}. "
        f"The worst, {worst_day}, was {percent(worst_loss, 2)} down at its lowest, "
        f"a loss of {number(worst_loss_money)}."
    )


def _min_equity_passed(limit: float, first: str, lowest: float, lowest_time: str) -> str:
    later = "" if lowest_time == first else f", on {moment(lowest_time)}"
    return f"--min-equity {limit:,.10g} was passed on {moment(first)}. The lowest equity was {number(lowest)}{later}."


def _rollover_profit(profit: float, near: float, hours: list[int], widened: bool, clock_known: bool) -> str:
    text = (
        f"The profit of {profit:,.2f} leans on the bars around the daily rollover "
        f"({', '.join(f'{hour:02d}:00' for hour in hours)}), which made {near:,.2f}. Real spreads widen many times "
        f"then, and bid bars show a dip that nobody can trade. {'Check' if widened else 'Give'} --rollover-spread, "
        "or avoid those hours with --hours."
    )
    return text if clock_known else f"{text} If the file's midnight is not your broker's, give --clock or --rollover."


def _swap_credit(swap_mode: str | None) -> str:
    if swap_mode:
        return "The swaps add up to a credit. With --swap-mode a charge is negative, as brokers state it."
    return (
        "The swaps add up to a credit. Here a positive swap is a charge; MetaTrader shows charges as negative, so "
        "give figures taken from it with --swap-mode."
    )


def _failed_folds(failed: int, folds: int, kept: bool) -> str:
    result = "It traded only because of --keep" if kept else "A simpler way took its place there"
    return f"The policy failed validation before {failed} of the {folds} folds. {result}."


SENTENCES: dict[Code, str | Callable[..., str]] = {
    Code.IN_SAMPLE: "IN-SAMPLE: the model was trained on some of these dates, so every figure flatters it.",
    Code.WEIGHTS_SAW_PRICES: "The weights of {model} have seen prices up to {until}. Test after that.",
    Code.FEW_BASELINES: (
        "The file holds {bars} bars of the training period, and fitting all the baselines takes {needed}. GARCH, "
        "drift and the regression are left out, and no-change and EWMA have normal quantiles, which are easier to "
        "beat. Give more of the earlier bars for the full comparison."
    ),
    Code.UPDATES_UNDONE: "Online updates rolled back: {count:,}. The report lists them.",
    Code.SUSPECT_ACCURACY: (
        "An accuracy of {accuracy:.0%} is rare on real prices. Check that the prices are not smoothed or averaged, "
        "and that no --feature column or --context file holds later information."
    ),
    Code.SUSPECT_SIGNAL: _suspect_signal,
    Code.SUSPECT_LEVELS: (
        "Your stops and targets earn a Sharpe ratio of {sharpe:,.1f} in a trade's first bar, which is rare on real "
        "prices. Check that they hold no later information: a later bar's high or low, a swing point that later bars "
        "confirm, or a column shifted by a row."
    ),
    Code.WRONG_LEVELS: _wrong_levels,
    Code.STOPS_MISSING: lambda count, time: (
        f"No position was opened on {counted(count, 'new signal')} whose stop was empty, NaN or 0, first on "
        f"{moment(time)}. Give a stop with each entry."
    ),
    Code.DAILY_LOSS_PASSED: _daily_loss_passed,
    Code.MIN_EQUITY_PASSED: _min_equity_passed,
    Code.ROLLOVER_PROFIT: _rollover_profit,
    Code.NO_COSTS: "Trading costs are zero, " + GIVE_COSTS,
    Code.SPREAD_MOSTLY_ZERO: (
        "Trading costs are mostly zero: the file's spread is 0 on {share:.0%} of these bars, " + GIVE_COSTS
    ),
    Code.SPREAD_FROM_FILE: (
        "The file's spread is probably each bar's smallest, so real costs are higher. Give your broker's usual one "
        "with --spread-points."
    ),
    Code.DEAR_ROUND_TRIP: (
        "A round trip costs {share:,.0%} of the price. Check the units: --spread and --slippage are in price units, "
        "not points or pips; --fee is a fraction, not a percentage; --commission and the swaps are per lot, and "
        "--lot-size is {lot_size:g}."
    ),
    Code.SWAP_CREDIT: _swap_credit,
    Code.FILLS_AT_ROLLOVER: (
        "Each daily bar opens at the rollover, so every fill pays --rollover-spread times the spread."
    ),
    Code.FILLS_AT_CLOSE: "The file has no opening prices, so orders fill at the next bar's close.",
    Code.TAKEN_AT_PAR: "No pair gives the rate between the stablecoin and the dollar, so they were taken at par.",
    Code.RECKLESS_SHARE: lambda option, share: (
        f"{option} {share:g} is {100 * share:g}% of the account. If you meant {share:g}%, write that."
    ),
    Code.CUT_BY_LEVERAGE: (
        "--leverage {leverage:g} cut the size of many positions, which keeps the account below --target-volatility. "
        "Raise it if your broker allows."
    ),
    Code.CUT_BY_MAX_RISK: "--max-risk {max_risk:g} made many positions smaller than {option} asks for.",
    Code.ENDS_EARLY: "Its bars end on {last}, and another symbol's on {latest}.",
    Code.POLICY_SAW_DATES: "The policy has learnt from some of these dates. Test it after {until}.",
    Code.POLICY_FAILED: kept_line,
    Code.POLICY_FAILED_FOLDS: _failed_folds,
    Code.POLICY_WITHOUT_COSTS: (
        "The policy was learnt and validated without costs. Run `research` again with your broker's."
    ),
    Code.POLICY_ON_NEW_SYMBOLS: lambda known, new: (
        f"The policy was learnt and validated on {listed(known)}, and never on {listed(new)}."
    ),
    Code.POLICY_KEEPS_DEFAULTS: (
        "This policy keeps the defaults that it was saved with: a lot of one unit, a leverage of 1, and an account "
        "in the prices' currency. Give --lot-size, --leverage and --currency for others."
    ),
    Code.UNEQUAL_COSTS: lambda costs: (
        f"The runs pay different costs ({', '.join(costs)}), which alone can decide who trades best."
    ),
    Code.FEW_SHARED_BARS: "The tests use only the {shared:,} bars that all runs share. The longest has {longest:,}.",
    Code.MORE_NOTICES: "{count:,} more like these. `aceformer inspect FILE --symbol NAME` shows a symbol's own.",
}
