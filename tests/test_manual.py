"""The README and the guides, followed as a reader would: each page's examples run in order, in one folder."""

import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from aceformer.cli.app import run
from tests.feeds.conftest import NOW, prices_folder, services  # noqa: F401  fixtures
from tests.feeds.services import Listing, walk
from tests.metatrader.broker import Broker, hourly_rates
from tests.metatrader.sessions import FIRST, Session
from tests.metatrader.standin import StandIn
from tests.mql5.terminal import program_in
from tests.mql5.test_follow import after_history, trade

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("risk", "prices", "strategy", "forecast", "deals", "metatrader")),
]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)


def blocks(page):
    """The language and the text of each fenced block."""
    found = BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))
    return [(language, re.sub(rf"(?m)^{indent}", "", text)) for indent, language, text in found]


def commands(text):
    return [words for line in text.replace("\\\n", " ").splitlines() if (words := shlex.split(line, comments=True))]


def wording(text):
    """What a printed answer says, apart from its figures, which differ a little among devices and days."""
    return re.findall(r"[A-Za-z]{3,}", text)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class Reader:
    """Types commands in a folder with the samples, beside a stand-in for MetaTrader 5."""

    def __init__(self, folder, monkeypatch, tmp_path_factory):
        self.folder, self.monkeypatch, self.base = folder, monkeypatch, tmp_path_factory.getbasetemp()
        for name in ("data", "examples"):
            shutil.copytree(ROOT / name, folder / name)
        monkeypatch.chdir(folder)
        self.open_terminal()

    def open_terminal(self):
        package = StandIn(Broker(hourly_rates(FIRST + 20, seed=1), FIRST + 1))
        self.monkeypatch.setitem(sys.modules, "MetaTrader5", package)
        return Session(package, self.folder, self.monkeypatch, FIRST + 4)

    def type(self, program, *words):
        if program == "make":
            self.make(*words)
        elif program == "source":
            assert words == (".venv/bin/activate",) and "BIN := .venv/bin" in (ROOT / "Makefile").read_text()
        elif program == "python":
            self.monkeypatch.setattr(sys, "argv", list(words))
            runpy.run_path(words[0], run_name="__main__")
        else:
            assert program == "aceformer"
            runner = self.live if words[0] == "live" else self.follow_advisor if "--account" in words else self.command
            runner(*words)

    def command(self, *words):
        assert run(list(words)) == 0, words
        assert "--out" not in words or Path(words[words.index("--out") + 1]).exists()

    def make(self, target):
        """The commands of a target, but for the installing. `test` is what runs these tests."""
        makefile = (ROOT / "Makefile").read_text()
        recipe = re.search(rf"(?m)^{target}:.*\n((?:\t.*\n)+)", makefile)[1]
        for name, value in re.findall(r"(?m)^(\w+) := (.*)", makefile):
            recipe = recipe.replace(f"$({name})", value)
        for program, *words in commands(recipe):
            if program.endswith("/aceformer"):
                self.command(*words)

    def live(self, *words):
        session = self.open_terminal()
        self.command(*words)
        assert bool(session.deals) == ("--trade" in words)

    def follow_advisor(self, *words):
        with after_history(program_in(self.base), self.folder, symbol="EURUSD") as terminal:
            files = [
                terminal.path(".csv").name,
                "--account",
                terminal.path(".jsonl").name,
                "--out",
                terminal.path("").name,
            ]
            assert list(words[1:8]) == [*files, "--follow", "--resume"]
            trade(terminal, words[8:], 2)
        assert json.loads((terminal.path("") / "signal.json").read_text())["account"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", GUIDES)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, tmp_path_factory, capsys, services):  # noqa: F811
    services.listings["AAPL"] = Listing.daily("2026-03-18", 250.0)
    services.listings["GC=F"] = Listing.daily("2026-03-18", 4000.0, kind="FUTURE")
    services.candles["BTCUSDT", "1h"] = walk(pd.date_range(end=NOW, periods=900, freq="h"), 70_000.0, 2)
    reader, printed = Reader(tmp_path, monkeypatch, tmp_path_factory), ""
    monkeypatch.setenv("COLUMNS", "100")
    assert blocks(page)
    for language, text in blocks(page):
        if language == "sh":
            for words in commands(text):
                reader.type(*words)
            printed = "".join(reversed(capsys.readouterr()))
        elif language == "python":
            exec(text, {})
        elif language == "text":
            assert " ".join(wording(text)) in " ".join(wording(printed)), printed
        elif language == "csv":
            assert text in {path.read_text() for path in Path("examples").glob("*.csv")}
        else:  # Windows' two commands, which scripts/wine runs
            assert language == "bat" and text.split()[-1] in (ROOT / "scripts/wine").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\(([^)]+)\)", page.read_text(encoding="utf-8")):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), link
