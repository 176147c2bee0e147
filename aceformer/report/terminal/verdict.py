"""What `test`, `walk-forward` and `study-online` print at their end: the answer, the main figures and the warnings."""

import textwrap

from rich.console import Console
from rich.text import Text
from typer import echo

from aceformer.config.commands import RunOptions
from aceformer.report import accounts, answers, figures, policy, score_tables
from aceformer.report.basis import model_line
from aceformer.report.figures import LABELS, Figures
from aceformer.report.terminal.answer import print_short
from aceformer.report.terminal.plain import WIDEST, note, print_more, print_notices, print_warnings
from aceformer.report.terminal.text import COLOURS, paragraph, print_table, print_terms
from aceformer.report.verdict import RATINGS
from aceformer.workflows.outputs import MODELS
from aceformer.workflows.result import PAGE, Assessment, WalkForward

MAIN_FIGURES = ("net_profit", "total_return", "cagr", "sharpe", "max_drawdown", "volatility", "trades", "win_rate")
END_ROWS = 5  # of a large portfolio, the best symbols and the worst
MOST_FAILURES = 2  # that a short answer names


def print_assessment(result: Assessment, run: RunOptions) -> None:
    """What undoes the result, the short answer or the full text, and where its files are."""
    summary = result.summary
    if failures := [f"\n  {failure['message']}" for failure in summary.get("failures", ())]:
        if len(failures) > MOST_FAILURES + 1 and not run.verbose:
            failures[MOST_FAILURES:] = [f"\n  and {len(failures) - MOST_FAILURES:,} more"]
        note(f"The report is incomplete. These failed, and --resume tries them again:{''.join(failures)}")
    if run.verbose:
        print_verdict(summary)
    else:
        print_notices(result.notices, verbose=False)
        print_short(summary)
        print_more("more figures and the forecast's scores; the report has them too")
    if isinstance(result, WalkForward) and result.models:
        echo(f"Trained up to the last bar, for --model: {run.path / MODELS}")
    echo(f"Report: {run.path / PAGE}")


def print_verdict(summary: Figures) -> None:
    """The full text: the answer first and last, the figures between, and then the warnings."""
    out = Console(highlight=False, record=True)
    if summary["command"] == "walk-forward":
        _print_folds(out, summary)
    else:
        _print_test(out, summary)
    print_terms(out)
    paragraph(out, "\nIn short: ", (f"{RATINGS[summary['verdict']['rating']][0].lower()}.", "bold"), "\n")
    print_warnings(summary["warnings"])


def _print_test(out: Console, summary: Figures) -> None:
    _print_answer(out, summary, figures.period_line(summary), model_line(summary["settings"].get("model")))
    _print_account(out, summary)
    _print_claims(out, summary["verdict"])
    if "symbols" not in summary and (line := score_tables.extremes_line(summary)):
        paragraph(out, ("Highs and lows: ", "bold"), line)
    for symbol, own in figures.symbols_of(summary).items():
        for line in score_tables.input_lines(own):
            paragraph(out, (f"Input of {symbol}: " if "symbols" in summary else "Input: ", "bold"), line)


def _print_folds(out: Console, summary: Figures) -> None:
    first, *others = summary["symbols"].values()
    whole = summary if others else first
    _print_answer(
        out, summary, figures.period_line(whole) if "period" in whole else "", score_tables.scheme_line(summary)
    )
    if "trading" in whole:
        _print_account(out, whole)
    if others:
        rows, baseline = [row[:-2] for row in score_tables.symbol_table(summary)], "the best baseline"
    else:
        rows, baseline = score_tables.range_table(first), LABELS[first["best_baseline"]]
    _print_claims(out, summary["verdict"])
    out.print()
    print_table(out, rows, f"Pinball loss is a multiple of {baseline}'s, and squared error of no-change's.")
    for symbol, own in summary["symbols"].items():
        for line in filter(None, [score_tables.untrained_line(summary, own), *score_tables.input_lines(own)]):
            out.print(Text(f"{symbol}: {line}\n"))


def _print_claims(out: Console, verdict: Figures) -> None:
    for topic, claim in verdict["claims"].items():
        words = (f"{claim['words']}.", f"bold {COLOURS[claim['outcome']]}")
        out.print(Text.assemble((f"{topic.capitalize()}: ", "bold"), words), soft_wrap=True)
        detail = textwrap.fill(claim["detail"], max(min(out.width, WIDEST) - 2, 20), break_on_hyphens=False)
        out.print(Text(textwrap.indent(detail, "  ")))


def _print_answer(out: Console, summary: Figures, *scope: str) -> None:
    """What was run, the answer in one sentence, and whether the range held."""
    mark, name = "IN-SAMPLE  " if summary["in_sample"] else "", figures.title(summary)
    out.print(Text.assemble("\n", (mark, "bold red"), (name, "bold"), ": ", "\n".join(filter(None, scope))))
    paragraph(out, accounts.units_line(summary), "\n")
    short, colon, rest = summary["verdict"]["advice"].partition(":")
    paragraph(out, (short + colon, "bold"), rest, "\n")
    if line := accounts.lot_step_line(summary):
        paragraph(out, (line, "yellow"), "\n")
    _print_odds(out, answers.range_odds(summary))
    if rows := answers.moment_table(summary):
        legend = "How often the band held, and a buyer's and a seller's 5% stop were hit."
        print_table(out, rows, f"{legend} {answers.MOMENTS_NOTE}")


def _print_odds(out: Console, lines: list[answers.Odds]) -> None:
    for line in lines:
        paragraph(out, f"{line.fact}: ", (line.words, COLOURS[line.tone]), f" ({line.chance})." if line.chance else ".")
    out.print()


def _print_account(out: Console, own: Figures) -> None:
    """What it made, from which symbols and hours, and how its stops did."""
    if "policy" in own:
        paragraph(out, ("Learned policy: ", "bold"), policy.result_line(own), "\n")
    if not own["trading"]["trades"]:
        return
    lines = accounts.sizing_line, accounts.break_even_line, accounts.profit_hours_line
    below = " ".join(line(own["trading"]) for line in lines)
    print_table(out, accounts.account_table(own, MAIN_FIGURES), below.strip())
    if line := accounts.limits_line(own):
        paragraph(out, line, "\n")
    if "portfolio" in own:
        rows = accounts.share_table(own)
        if (left_out := len(rows) - 1 - 2 * END_ROWS) > 1:
            rows[1 + END_ROWS : -END_ROWS] = [[f"{left_out} more"]]
        print_table(out, rows, accounts.correlation_line(own["portfolio"]))
    if rows := accounts.stops_table(own):
        print_table(out, rows, f"{accounts.stops_line(own)} {accounts.stop_hours_line(own)}".strip())
        _print_odds(out, accounts.stop_odds(own))
