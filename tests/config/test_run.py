"""An option's one declaration serves the command line, a TOML file and Python alike."""

import inspect
from pathlib import Path

import pytest

import aceformer
from aceformer import AceformerError, Costs, Policy, api
from aceformer.cli.app import run
from aceformer.config.commands import COMMANDS, LiveOptions, ModelChoice, RunOptions
from aceformer.config.model import Settings
from aceformer.config.run import RunConfig
from aceformer.workflows.request import Request

TAKE = {flag: [name for name, own in COMMANDS.items() if flag in own.options] for flag in ("fee", "leverage")}


@pytest.fixture
def typed(monkeypatch, tmp_path):
    """The options that the API gets from a command line, and from a TOML file beside it."""

    def parse(line, toml=None):
        name, *words = line.split()
        calls = []
        monkeypatch.setattr(api, name.replace("-", "_"), lambda *_, settled, console: calls.append(settled))
        if toml is not None:
            (tmp_path / "c.toml").write_text(toml)
            words += ["--config", str(tmp_path / "c.toml")]
        assert run([name, "DATA", *words]) == 0
        return calls[0]

    return parse


@pytest.mark.parametrize("name", COMMANDS)
def test_help_and_python_list_every_option(name, capsys):
    assert run([name, "--help"]) == 0
    shown, options = capsys.readouterr().out.split(), COMMANDS[name].options
    assert [own for own, each in options.items() if (each.flag in shown) == each.python_only] == []
    if COMMANDS[name].takes_config:
        keywords = inspect.signature(getattr(aceformer, name.replace("-", "_"))).parameters
        assert options.keys() - keywords.keys() <= {"json", "verbose"}


@pytest.mark.parametrize(
    ("name", "option", "text", "value"),
    [
        *((name, "fee", "0.1%", 0.001) for name in TAKE["fee"]),
        *((name, "leverage", "1:30", 30) for name in TAKE["leverage"]),
    ],
)
def test_a_value_is_read_alike_everywhere(name, option, text, value, typed):
    configs = (
        typed(f"{name} --{option} {text}"),
        typed(name, f"{option} = '{text}'"),
        Request.of(name, **{option: text}).config,
    )
    assert "live" in TAKE[option]
    assert [(own[Costs].flat() | own[Policy].flat())[option] for own in configs] == [value] * 3


def test_typed_beats_a_table_and_that_the_top(typed):
    toml = "risk = 0.02\nstop-odds = 0.1\ntrail = true\n[symbols.A]\nrisk = 0.03\nstop-odds = 0.2"
    config = typed("test --risk 0.01", toml)  # its default, which still counts
    assert config[Policy] == Policy(stop_odds=0.1, trail=True)
    assert config.with_table("A")[Policy] == Policy(stop_odds=0.2, trail=True)


def test_an_option_sets_aside_those_below_it_that_it_conflicts_with(typed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.safetensors").touch()
    assert typed("test")[ModelChoice].model == Path("model.safetensors")
    assert typed("test", "model = 'mine'")[ModelChoice].model == tmp_path / "mine"
    assert typed("test --pretrained", "model = 'mine'")[ModelChoice] == ModelChoice(pretrained=True)
    config = typed("test", "spread = 0.5\n[symbols.A]\nspread-points = 8")
    assert (config[Costs], config.with_table("A")[Costs]) == (Costs(spread=0.5), Costs(spread_points=8))


def test_a_name_means_what_its_command_declares(typed, tmp_path):
    toml = "model = 'mine'\nlearning-rate = 0.01\nspread = 0.5"
    assert (
        typed("train", toml)[RunOptions].out == tmp_path / "mine"
        and typed("train", toml)[Settings].learning_rate == 0.01
    )
    assert typed("live", toml)[Costs] == Costs()  # the broker tells the spread


def test_a_file_never_makes_a_program_trade_or_write():
    with pytest.warns(UserWarning, match="Left out: trade, out"):
        config = Request.of("live", config={"trade": True, "out": "runs", "risk": "2%"}).config
    assert (config.values(LiveOptions), config[RunOptions].out, config[Policy].risk) == ({}, None, 0.02)


def test_an_unknown_keyword_is_refused():
    with pytest.raises(AceformerError, match="Unknown setting 'spred'"):
        RunConfig.called("test", {"spred": 1}, [], None)


def test_the_point_of_the_costs_does_not_rescale_a_files_spread():
    request = Request.of("test", costs=Costs(point=0.001))
    assert (request.reading_of("A").point, request.terms({"A": "A"}).costs.point) == (None, 0.001)
    assert Request.of("test", reading=aceformer.ReadOptions(point=0.1)).terms({"A": "A"}).costs.point == 0.1


def test_a_file_may_spell_a_number_or_a_switch_loosely(typed):
    config = typed("test", "horizon = 3.0\nlong-only = 1\npretrained = 'yes'")
    assert (config[ModelChoice], config[Policy]) == (ModelChoice(pretrained=True, horizon=3), Policy(long_only=True))


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        ({"hours": [8, 17]}, {}, "`config`: --hours cannot be"),
        ({"trail": True}, {"stops": "none"}, "`config`: --trail moves"),
        ({"risk": [0.01, 0.02]}, {}, r"`config`: `risk` cannot be \[0.01, 0.02\]. Give a number"),
        ({"trail": True}, {"hours": "late"}, "^--hours cannot be"),
    ],
)
def test_an_error_names_the_file_if_that_has_a_part_in_it(config, options, words):
    with pytest.raises(AceformerError, match=words):
        Request.of("test", config=config, **options)
