"""The forecasts' scores, by step, baseline, fold and seed, as text for the page and the terminal alike."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from aceformer.evaluation.scores import SIDES, stated
from aceformer.report.figures import (
    LABELS,
    MISSING,
    NAMES,
    Figures,
    Table,
    against,
    counted,
    number,
    p_text,
    p_value,
    percent,
    when,
    whole,
)

COLUMNS: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "pinball_ratio": ("Pinball", partial(number, digits=3)),
    "mse_ratio": ("Squared error", partial(number, digits=3)),
    "accuracy": ("Accuracy", percent),
    "always_up_on_calls": ("Always-up", percent),
    "coverage_90": ("90% band", percent),
    "total_return": ("Return", percent),
}
HEADER = [label for label, _ in COLUMNS.values()]


def step_table(scores: Figures) -> Table:
    header = ["Step", "Squared error", "Absolute error", "Accuracy", "Always-up", "MCC", "Pinball, bp"]
    body = [
        [
            str(row.get("step", "All")),
            number(row["mse_ratio"], 4),
            number(row["mae_ratio"], 4),
            percent(row["accuracy"]),
            percent(row["always_up_on_calls"]),
            number(row["mcc"], 3),
            _basis_points(row["pinball"]),
            *(percent(row[f"coverage_{band}"]) for band in (50, 80, 90)),
        ]
        for row in (*scores["steps"], scores)
    ]
    return [[*header, "50% band", "80% band", "90% band"], *body]


def baseline_table(summary: Figures) -> Table:
    header = ["", "Squared error", "p", "Accuracy", "Pinball, bp", "Model's ratio", "p", "90% band"]
    body = []
    for name, scores in summary["scores"].items():
        tests = summary["comparisons"].get(name)
        body.append(
            [
                NAMES[name],
                number(scores["mse_ratio"], 4),
                p_value(tests["squared"]["p_better"]) if tests else "",
                percent(scores["accuracy"]),
                _basis_points(scores["pinball"]),
                number(tests["pinball"]["ratio"], 3) if tests else "",
                p_value(tests["pinball"]["p_better"]) if tests else "",
                percent(scores["coverage_90"]),
            ]
        )
    return [header, *body]


def extremes_table(extremes: Figures) -> Table:
    levels = ("low_q01", "low_q05", "high_q95", "high_q99", "q01", "q99")
    header = ["", *(cell for side in SIDES for cell in (f"{side.capitalize()}s, bp", "Model's ratio", "p")), *levels]
    body = []
    for name, row in extremes.items():
        body.append([NAMES[name]])
        for own in map(row.get, SIDES):
            tested = [number(own["ratio"], 3), p_value(own["p_better"])] if "ratio" in own else ["", ""]
            body[-1] += [_basis_points(own["pinball"]), *tested]
        body[-1] += [percent(row["passed"][level]) for level in levels]
    return [header, *body, ["Stated", *[""] * 6, *(percent(stated()[level]) for level in levels)]]


def extremes_line(summary: Figures) -> str:
    extremes = summary["extremes"]
    if extremes["model"]["passed"]["low_q05"] is None:
        return ""
    low, high = (percent(extremes["model"]["passed"][level]) for level in ("low_q05", "high_q95"))
    line = f"the 5% levels were passed in {low} of forecasts by the low, and in {high} by the high."
    if (atr := extremes.get("atr")) and atr["high"]["ratio"] and atr["low"]["ratio"]:
        highs, lows = (against(atr[side]["ratio"], "below", "above") for side in SIDES)
        line += f" Pinball loss is {highs} ATR(14)'s for highs, and {lows} it for lows."
    return line


def input_lines(summary: Figures) -> list[str]:
    """What each --feature, --context and --events was worth."""
    lines = []
    for row in summary["inputs"]:
        if not row["used"] or row["ratio"] is None:
            lines.append(f"{row['name']} {'is in use' if row['used'] else 'went unused, and changed no forecast'}.")
            continue
        line = f"with {row['name']}, pinball loss is {against(row['ratio'], 'below', 'above')} that without it"
        if "p_better" in row and row["ratio"] < 1:
            line += f" ({p_text(row['p_better'])})"
        if row.get("news_bars"):
            held, without = (percent(row[f"news_coverage_90{end}"]) for end in ("", "_without"))
            line += f". On {row['news_bars']:,} bars with news the 90% band held {held}, against {without} without"
        lines.append(f"{line}.")
    return lines


def _basis_points(value: float | None) -> str:
    return MISSING if value is None else number(1e4 * value, 3 if value < 1e-3 else 2)


def scheme_line(summary: Figures) -> str:
    settings = summary["settings"]
    kind = "rolling" if settings["rolling"] else "expanding"
    counts = (len(summary["symbols"]), "symbol"), (settings["folds"], f"{kind} fold"), (settings["seeds"], "seed")
    models = counted(summary["finished_jobs"], "model")
    done = "the pretrained model, with no training" if summary["pretrained"] else f"{models} trained"
    return f"{' × '.join(counted(*count) for count in counts)}: {done}"


def untrained_line(summary: Figures, own: Figures) -> str:
    """On the jobs that kept the network as it started."""
    kept = Counter(job["started_from"] for job in own["jobs"] if job["best_epoch"] == 0 and not summary["pretrained"])
    untrained = (
        "the untrained network on the validation bars. Such a model is the same for every seed, and its range comes "
        "from the fitted seasonal volatility model, not from the transformer."
    )
    return " ".join(
        f"In {count:,} of {counted(len(own['jobs']), 'job')} no epoch beat "
        + (f"{base} on the validation bars, so its weights were kept." if base else untrained)
        for base, count in kept.items()
    )


def symbol_table(summary: Figures) -> Table:
    body = [
        [symbol, *_cells(own["ensemble"]), percent(own["buy_and_hold"]["total_return"]), LABELS[own["best_baseline"]]]
        for symbol, own in summary["symbols"].items()
    ]
    below = [[*row, "", ""] for row in _spread_rows(summary["spread"], len(body))]
    return [["", *HEADER, "Buy-and-hold", "Best baseline"], *body, *below]


def fold_table(own: Figures) -> Table:
    body = [
        [
            str(fold["fold"]),
            *_cells(fold),
            *(when(fold[end], own["data"]["timeframe"]) for end in ("from", "to")),
            whole(fold["trained_bars"]),
        ]
        for fold in own["folds"]
    ]
    below = [[*row, "", "", ""] for row in _spread_rows(own["spread"]["folds"], len(body))]
    total = ["Joined", *_cells(own["ensemble"]), "", "", ""]
    return [["Fold", *HEADER, "Tested from", "To", "Bars trained on"], *body, *below, total]


def fold_results_table(summary: Figures) -> Table:
    """What a trader asks of each symbol's folds, those that failed included."""
    keys, rows = ("total_return", "coverage_90", "accuracy", "pinball_ratio"), []
    for symbol, own in summary["symbols"].items():
        folds = {
            each["fold"]: ["failed", *[MISSING] * (len(keys) + 1)]
            for each in summary["failures"]
            if each["symbol"] == symbol and each["fold"]
        }
        for fold in own["folds"]:
            dates = (when(fold[end], own["data"]["timeframe"]) for end in ("from", "to"))
            folds[fold["fold"]] = [*(COLUMNS[key][1](fold[key]) for key in keys), *dates]
        rows += [[symbol, str(number), *folds[number]] for number in sorted(folds)]
    table = [["Symbol", "Fold", "Return", "90% band held", "Accuracy", "Pinball", "From", "To"], *rows]
    return table if len(summary["symbols"]) > 1 else [row[1:] for row in table]


def seed_table(own: Figures) -> Table:
    folds = len(own["folds"])
    body = [
        [f"{row['seed']} ({row['folds']} of {folds} folds)" if row["folds"] < folds else str(row["seed"]), *_cells(row)]
        for row in own["seeds"]
    ]
    below = _spread_rows(own["spread"]["seeds"], len(body))
    return [["Seed", *HEADER], *body, *below, ["Ensemble", *_cells(own["ensemble"])]]


def range_table(own: Figures) -> Table:
    """The ensemble's figures, beside the least and the greatest of any fold and of any seed."""
    groups = [name for name in ("folds", "seeds") if len(own[name]) > 1]
    body = [
        [
            label,
            form(own["ensemble"][key]),
            *(
                " to ".join(dict.fromkeys(form(own["spread"][name][key][end]) for end in ("min", "max")))
                for name in groups
            ),
        ]
        for key, (label, form) in COLUMNS.items()
    ]
    return [["", "Ensemble", *(f"Over {name}" for name in groups)], *body]


def _cells(row: Figures) -> list[str]:
    return [form(row[key]) for key, (_, form) in COLUMNS.items()]


def _spread_rows(spread: Figures, count: int) -> Table:
    rows = {"mean": "Mean", "sd": "Std. deviation"} if count > 1 else {}
    return [[label, *_cells({key: spread[key][part] for key in COLUMNS})] for part, label in rows.items()]
