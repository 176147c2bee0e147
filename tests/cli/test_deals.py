"""`research --deals` on the command line."""

from pathlib import Path

import pandas as pd
import pytest

from aceformer.cli.app import run
from tests.deals.histories import HOUR, PRIVATE, as_csv, mt5_report, positions, walk

BARS, PATH = walk(2000)
TABLE = positions(BARS, PATH, first=500)
LATE = TABLE.assign(entry_time=TABLE.entry_time - 3 * HOUR, exit_time=TABLE.exit_time - 3 * HOUR)


@pytest.fixture
def research(tmp_path, monkeypatch, capsys, device):
    monkeypatch.chdir(tmp_path)

    def research(options, table=TABLE, count=None):
        BARS.table[:count].to_csv("GBPUSD.csv")
        as_csv(mt5_report(table), Path("deals.csv"))
        code, printed = run(f"research GBPUSD.csv --pretrained --cash 10000 {options}".split()), capsys.readouterr()
        return code, *(" ".join(text.split()) for text in printed)

    return research


def written(folder):
    return {path.name for path in Path(folder).iterdir()}


@pytest.mark.slow
def test_the_review_alone_finds_the_historys_clock(research):
    code, out, err = research("--deals deals.csv --review-only --out a", LATE)
    assert code == 0 and "read as with --deals-clock -3." in err and written("a") == {"deals.csv", "deals.html"}
    code, out, err = research("--deals deals.csv --review-only --out b --deals-clock -3 --verbose", LATE)
    assert Path("a/deals.csv").read_bytes() == Path("b/deals.csv").read_bytes()
    assert code == 0 and "clock" not in err and f"netted {TABLE.net.sum():,.2f} as you traded" in out
    assert "hindsight" in out and "Value at risk: the loss" in out
    assert pd.read_csv("b/deals.csv", parse_dates=["entry_time"]).entry_time.tolist() == TABLE.entry_time.tolist()


def test_the_review_stays_when_the_bars_are_too_few_for_a_policy(research):
    code, out, err = research("--deals deals.csv --out a --holdout 0.9")
    assert code == 2 and "add --review-only" in err and "40 positions" in out and "deals.html" in written("a")


@pytest.mark.slow
def test_the_experience_follows_the_review_and_holds_nothing_private(research):
    code, out, err = research("--deals deals.csv --out a --passes 1 --deals-clock +1 --verbose")
    assert (
        code == 0 and out.index("Review:") < out.index("your deals' sides") and err.count("Give --deals-clock 0") == 1
    )
    stored = "".join(pd.read_parquet(path).to_csv() for path in Path("a").glob("*.parquet"))
    assert "deals" in stored and PRIVATE[0] not in stored and f",{PRIVATE[1]}," not in stored


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("--review-only", "goes with --deals"),
        ("--deals deals.csv --out .", "written over"),
        ("--deals GBPUSD.csv", "no table of closed positions"),
        ("--deals none.htm", "none.htm: cannot read it"),
        ("--deals deals.csv --deals-clock UTC", "Give it with --clock"),
    ],
)
def test_a_slip_gets_one_message(research, options, problem):
    code, out, err = research(options, count=600)
    assert code == 2 and problem in err and not out
