"""The words for a trade's size and odds and for an account's risk, in the terminal and on the page alike."""

from aceformer.report.figures import MISSING, number, percent

NO_EDGE = (
    "These odds are no edge. They follow from the forecast range, which calls no direction: before costs, every stop "
    "and target breaks even on average."
)
TAILS = {
    "var_95": "Value at risk, 95%",
    "es_95": "Expected shortfall, 95%",
    "var_99": "Value at risk, 99%",
    "es_99": "Expected shortfall, 99%",
}
SIZED_BY = {  # what can decide a size, other than --risk
    "leverage": "--leverage caps the size, so less is at risk than was asked for.",
    "max_risk": "--max-risk is below --risk, and sets the size.",
    "lot_step": "The lots were rounded down to a --lot-step, so less is at risk than was asked for.",
    "no_room": "The forecast leaves no room for a stop and a target at these odds.",
}
NO_LOTS = "The size comes to nothing. Check the account's --currency, or raise --cash, --risk or --leverage."


def chance(odds: float | None) -> str:
    """No finer than simulated paths can tell, and never as if it were certain."""
    if odds is None:
        return MISSING
    if odds < 0.001:
        return "under 0.1%"
    return "over 99%" if odds > 0.99 else percent(odds, 1 if odds < 0.0095 else 0)


def limit_label(option: str, loss: float, cash: float) -> str:
    """What it is to reach --daily-loss or --min-equity, which lies `loss` below the present equity."""
    if option == "daily_loss":
        return f"losing {100 * loss / cash:g}% in a day"
    return f"falling to {number(cash - loss, 0)}"
