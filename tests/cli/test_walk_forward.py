import pandas as pd
import pytest

from aceformer.cli.app import run
from tests.report.browsing import PHONE, browser, column, opened, unfold  # noqa: F401
from tests.workflows.walk_forward.small import SIGNAL, SMALL, STILL_AT_FIRST

NAME = '=<b id=injected>[red]{{ 7 * 7 }},"&'
OPTIONS = [
    "--folds=2",
    "--seeds=2",
    "--verbose",
    *(f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()),
]


@pytest.mark.slow
def test_one_file_then_resumed(device, tmp_path, capsys):
    SIGNAL.to_csv(tmp_path / "AR.csv")
    command = ["walk-forward", str(tmp_path / "AR.csv"), "--out", str(tmp_path / "out"), *OPTIONS]
    assert run(command) == 0
    first = capsys.readouterr()
    assert "1 symbol × 2 expanding folds × 2 seeds" in first.out and "Direction: an edge" in first.out
    assert f"Device: {device.name}" in first.err

    assert run([*command, "--resume"]) == 0
    second = capsys.readouterr()
    assert second.out == first.out and "5 of 5 jobs" in second.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--holdout=0.95"], "AR: The first fold would train on"),
        (["missing.csv"], "missing.csv"),
        (["--scheduler="], "empty"),
    ],
)
def test_bad_usage_exits_2_before_any_work(tmp_path, capsys, options, message):
    SIGNAL.to_csv(tmp_path / "AR.csv")
    assert run(["walk-forward", str(tmp_path / "AR.csv"), "--out", str(tmp_path / "out"), *options]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_several_files_with_a_failure_and_their_page(device, browser, tmp_path, capsys):  # noqa: F811
    files, out = [tmp_path / f"{NAME}.csv", tmp_path / "still.csv"], tmp_path / "out"
    SIGNAL.tz_localize("UTC").to_csv(files[0])
    STILL_AT_FIRST.to_csv(files[1])
    assert run(["walk-forward", *map(str, files), "--out", str(out), *OPTIONS]) == 1
    printed = capsys.readouterr()
    assert (
        "still, fold 1, seed 1: The close of still.csv never changes" in printed.err
        and f"An edge: {NAME}" in printed.out
    )
    is_utc = (
        pd.read_csv(out / "forecasts.csv")
        .groupby("symbol")["time"]
        .agg(lambda times: times.str.endswith("+00:00").mean())
    )
    assert is_utc.to_dict() == {f"'{NAME}": 1, "still": 0}

    with opened(browser, out / "report.html", **PHONE) as page:
        assert column(page, "Return", "#folds")[2] == "failed" and page.locator(".banner").is_visible()
        drawn = unfold(page)
        assert {"price", "symbols", "folds-0", "lead-1", "equity-0"} <= drawn.keys() and all(drawn.values())
        assert page.locator("#injected").count() == 0 and NAME in page.locator("h1").text_content()
        assert page.locator("#failures li").count() == 2
