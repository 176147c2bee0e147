import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from aceformer.compute.device import open_device
from aceformer.errors import AceformerError
from aceformer.report.terminal.plain import note
from aceformer.storage.files import write_atomically
from benchmarks.results import (
    ablations,
    chronos,
    closes,
    direction,
    inputs,
    lookahead,
    paper,
    paths,
    policy,
    recent,
    series,
    stops,
    timing,
    training,
)
from benchmarks.results.cache import FOLDER
from benchmarks.results.data import Panel, read_panels, read_series
from benchmarks.results.page import make_page
from benchmarks.results.runs import KEEPS, Runs
from benchmarks.results.text import Section

PAGE = Path(__file__).parents[2] / "docs/results.md"


def sections(given: argparse.Namespace, cases: recent.Cases, panels: list[Panel], runs: Runs) -> Iterator[Section]:
    variants = ablations.variants(given.models, given.corpus, given.device)
    files = [read_series(path) for path in sorted(given.series.glob("*.csv"))]
    yield recent.odds(cases, runs)
    yield recent.losses(cases, runs)
    yield from paths.sections(paths.markets(panels, cases), runs.device)
    for measure in (closes.section, stops.section, direction.section, closes.horizons, training.section):
        yield measure(panels, runs)
    yield policy.section(panels[0], runs, given.device)
    yield inputs.section(given.series, given.events, runs)
    yield series.section(files, runs)
    yield chronos.section(panels, runs)
    yield timing.section(given.cache)
    yield ablations.section(panels, variants, runs)
    yield paper.section(given.series, runs)
    yield lookahead.section(files, given.device)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.results", description="Measure forecast quality.")
    parser.add_argument("recent", type=Path, help="the folder of the recent years' files, and earnings.csv")
    parser.add_argument("panels", type=Path, help="the folder of the three panels")
    parser.add_argument("series", type=Path, help="CSV files, with EURUSD_H1, XAUUSD_H1 and the paper's two")
    parser.add_argument("events", type=Path, help="a calendar of news, with a column Currency")
    parser.add_argument("--models", type=Path, default=FOLDER / "variants", help="default: build/results/variants")
    parser.add_argument("--corpus", type=Path, help="the pretraining data's folder, to train what --models lacks")
    parser.add_argument("--page", type=Path, default=PAGE, help="default: docs/results.md")
    parser.add_argument("--cache", type=Path, default=FOLDER, help="default: build/results")
    parser.add_argument("--keep", choices=KEEPS, help="what to use again although the source code has changed")
    parser.add_argument("--device", help="as for aceformer")
    given, started, done = parser.parse_args(), time.monotonic(), []
    try:
        panels, runs = read_panels(given.panels), Runs(given.cache, open_device(given.device), given.keep)
        cases = recent.read_cases(given.recent)
        for section in sections(given, cases, panels, runs):
            done.append(section)
            note(f"{time.monotonic() - started:.0f} s: {section[0].lstrip('# ')}")
        write_atomically(given.page, make_page(done, cases, panels, runs.device.name))
    except (AceformerError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")
    note(f"Wrote {given.page}.")


if __name__ == "__main__":
    main()
