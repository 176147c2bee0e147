"""A comparison of runs in words and tables, for the terminal and notebooks alike."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from aceformer.evaluation.advice import DOUBTS
from aceformer.evaluation.significance import LEVEL
from aceformer.evaluation.verdict import FEWEST_TRADES, NEGLIGIBLE, Inconclusive, Outcome
from aceformer.report.figures import MISSING, Figures, Table, number, p_text, percent, setting, whole
from aceformer.report.verdict import RATINGS, halves

TOPICS = {  # the label, what a leader has, and the claim of a run's own verdict on the same topic
    "range": ("Range", "the best range", "range"),
    "point": ("Point forecast", "the best point forecast", "direction"),
    "trading": ("Trading", "the best return for its risk", "trading"),
}
INCONCLUSIVE = {
    Inconclusive.NO_BARS: "not compared, as the runs share no forecast of the same prices",
    Inconclusive.IN_SAMPLE: "not compared, as an in-sample run proves nothing",
    Inconclusive.SAME: "the same in every run",
    Inconclusive.FEW_BARS: "too few shared bars to judge",
    Inconclusive.FEW_TRADES: f"too few trades to judge: it takes {FEWEST_TRADES}",
}
FIGURES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "bars": ("Bars", whole),
    "net_profit": ("Net profit", number),
    "total_return": ("Return", percent),
    "sharpe": ("Sharpe ratio", number),
    "max_drawdown": ("Deepest drawdown", percent),
    "trades": ("Trades", whole),
    "coverage_90": ("90% band held", percent),
}
LISTED, LISTED_VALUES = 4, 8  # names in a sentence, and values in a cell, at most
LEGEND = (
    "Range and point forecast: how much further each run missed than the best (pinball loss, squared error). Trading: "
    "the Sharpe ratio, which is the yearly return over its swings. p is the chance of so large a gap between equal "
    f"runs, allowing for all that were tried. Below {LEVEL:g}, the gap is more than luck."
)


def put_into_words(summary: dict[str, Any], verdicts: Mapping[str, Figures]) -> dict[str, Any]:
    """The summary with a `headline`, and each topic's `words` and `detail`. `verdicts` are the runs' own."""
    topics, tried = summary["topics"], summary["tried"]
    for name, topic in topics.items():
        own = verdicts[topic["leaders"][0]]["claims"].get(TOPICS[name][2]) if topic["leaders"] else None
        topic |= {"words": _words(topic, tried), "detail": _on_its_own(topic["leaders"][0], own, tried) if own else ""}
    wins = [
        f"{_names(topic['leaders'], 'has', 'have')} {TOPICS[name][1]}"
        for name, topic in topics.items()
        if topic["outcome"] == Outcome.BETTER
    ]
    headline = f"Of {tried:,} runs tried, " + (f"{'; '.join(wins)}." if wins else "none is proven to be the best.")
    trading = topics["trading"]
    if doubted := next((name for name in trading["leaders"] if verdicts[name]["rating"] in DOUBTS), None):
        short = RATINGS[verdicts[doubted]["rating"]][0].lower()
        quoted = halves(verdicts[doubted]["advice"])[0].partition(": ")[2]  # its reason, without the range
        trading["detail"] = f"The report of {doubted} says: {short}; {quoted}"
        if trading["outcome"] == Outcome.BETTER:
            headline += f" But the profit of {doubted} is {short}."
    if in_sample := [name for name, run in summary["runs"].items() if run["in_sample"]]:
        headline += f" {_names(in_sample, 'is', 'are')} IN-SAMPLE, and left out of the tests."
    return {"headline": headline, **summary}


def quoted_warnings(run: Figures) -> list[str]:
    """What a comparison repeats from the summary of a run that wins."""
    return [*(f"A job failed: {each['message']}" for each in run.get("failures", ())), *run["warnings"]]


def _words(topic: Figures, tried: int) -> str:
    if topic["outcome"] in INCONCLUSIVE:
        return INCONCLUSIVE[topic["outcome"]]
    leaders, beaten, tests = topic["leaders"], topic["beaten"], topic["tests"]
    if topic["outcome"] == Outcome.BETTER:
        p = p_text(max(test["p_value"] for test in tests.values()))
        return f"{_names(leaders, 'beats', 'beat')} {_names(beaten)} by more than luck ({p})"
    if beaten:
        close = [name for name in tests if name not in beaten]
        return f"{_names(leaders, 'beats', 'beat')} {_names(beaten)}, but the lead over {_names(close)} may be luck"
    values = topic["values"]
    if all(abs(values[run] - values[leaders[0]]) < NEGLIGIBLE * abs(values[leaders[0]]) for run in tests):
        return "level, to within 0.01%"
    return f"{_names(leaders, 'leads', 'lead')}, but as the best of {tried:,} that may be luck"


def _on_its_own(name: str, claim: Figures, tried: int) -> str:
    """To beat other runs is not to be any good. And a run's own verdict knew nothing of the others."""
    said = f"The report of {name} says: {claim['words']}."
    if claim["outcome"] != Outcome.BETTER:
        return said
    p = min(1.0, claim["p_value"] * tried)
    return f"{said} With {tried:,} runs tried, that {'still holds' if p < LEVEL else 'may be luck'} ({p_text(p)})."


def _names(names: Sequence[str], singular: str = "", plural: str = "") -> str:
    *most, last = names if len(names) <= LISTED else [*names[: LISTED - 1], f"{len(names) - LISTED + 1:,} more"]
    return (f"{', '.join(most)} and {last} {plural}" if most else f"{last} {singular}").removesuffix(" ")


def figure_table(summary: Figures) -> Table:
    runs = summary["runs"]
    header = ["On its own bars", *(f"{name} (IN-SAMPLE)" if run["in_sample"] else name for name, run in runs.items())]
    return [header, *([label, *(form(run[key]) for run in runs.values())] for key, (label, form) in FIGURES.items())]


def difference_table(summary: Figures) -> Table:
    def cell(value: Any) -> str:
        if isinstance(value, list) and len(value) > LISTED_VALUES:
            return f"{setting(value[:LISTED])} and {len(value) - LISTED:,} more"
        return re.sub(r"(?<=\d)T(\d\d:\d\d):00$", r" \1", setting(value))

    body = [[fact, *map(cell, row.values())] for fact, row in summary["differences"].items()]
    return [["What differs", *summary["runs"]], *body]


def paired_table(summary: Figures) -> Table:
    """Each run against the leader, on the shared bars."""
    body = []
    for name, topic in summary["topics"].items():
        if not topic["leaders"]:
            continue
        values, best, tests = topic["values"], topic["values"][topic["leaders"][0]], topic["tests"]
        gaps = {run: f"{value / best - 1:+z.2%}" if best else MISSING for run, value in values.items()}
        shown = map(number, values.values()) if name == "trading" else gaps.values()
        verdicts = dict.fromkeys(topic["leaders"], "best") | {run: p_text(own["p_value"]) for run, own in tests.items()}
        body += [[TOPICS[name][0], *shown], ["", *(verdicts.get(run, "not tested") for run in values)]]
    return [[f"On {summary['shared']['bars']:,} shared bars", *summary["runs"]], *body]


def tables(summary: Figures) -> list[Table]:
    """The comparison's tables that have rows. Each has a column of labels, and then one for each run."""
    return [table for make in (figure_table, difference_table, paired_table) if len(table := make(summary)) > 1]
