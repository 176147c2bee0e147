"""`--help` stands in panels, everyday things first, and fits 80 columns."""

import pytest

from aceformer.cli.app import run
from aceformer.config.commands import COMMANDS, Purpose
from aceformer.config.option import Panel


@pytest.fixture
def panels(monkeypatch, capsys):
    """The names under each heading."""
    monkeypatch.setenv("COLUMNS", "80")

    def panels(*command):
        assert run([*command, "--help"]) == 0
        text = capsys.readouterr().out
        assert max(map(len, text.splitlines())) <= 80 and "<" not in text
        blocks = [block.splitlines() for block in text.split("\n\n")]
        return " ".join(text.split()), {
            heading[:-1]: [row.split()[0] for row in rows if row[2] != " "]
            for heading, *rows in blocks
            if heading.endswith(":")
        }

    return panels


def test_the_everyday_commands_come_first_and_no_summary_is_cut_off(panels):
    text, found = panels()
    assert list(found) == [*Purpose, "Options"]
    assert found[Purpose.EVERYDAY] == ["train", "test", "study-online", "predict", "risk"]
    assert [name for name, own in COMMANDS.items() if f"{name} {own.help}" not in text] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_stands_once_in_the_panel_that_it_names(panels, name):
    found = panels(name)[1]
    found.pop("Argument", None)
    assert list(found) == [panel for panel in Panel if panel in found] and next(iter(found)) == Panel.EVERYDAY
    shown = [(flag, panel) for panel, flags in found.items() for flag in flags if flag not in ("--help", "--config")]
    declared = [(own.flag, own.panel) for own in COMMANDS[name].options.values() if not own.python_only]
    assert sorted(shown) == sorted(declared) and max(map(len, found.values())) <= 20


def test_what_a_first_test_needs_is_in_the_first_panel(panels):
    needed = {"--signal", "--strategy", "--spread", "--commission", "--cash", "--risk", "--from", "--out", "--verbose"}
    assert needed <= set(panels("test")[1][Panel.EVERYDAY])
