import numpy as np
import pandas as pd

from aceformer.cli.app import run


def write_closes(path):
    close = 100 + np.random.default_rng(0).standard_normal(90).cumsum().round(2)
    pd.DataFrame({"date": pd.bdate_range("2024-01-01", periods=90), "close": close}).to_csv(path, index=False)
    return str(path)


def test_denoise_writes_a_table_and_a_page_and_warns_of_hindsight(device, tmp_path, capsys):
    data, out = write_closes(tmp_path / "<b>.csv"), tmp_path / "out"
    assert run(["denoise", data, "--out", str(out), "--causal"]) == 0
    printed = capsys.readouterr()
    assert printed.out.split() == [str(out / "denoised.csv"), str(out / "denoised.html")]
    assert device.name in printed.err
    assert "sees the future" in printed.err

    table = pd.read_csv(out / "denoised.csv")
    assert list(table) == ["time", "close", "denoised", "removed", "causal"]
    assert table["time"][0] == "2024-01-01T00:00:00"
    assert table["denoised"].diff().std() < table["close"].diff().std()
    page = (out / "denoised.html").read_text(encoding="utf-8")
    assert "<h1>&lt;b&gt;.csv</h1>" in page
    assert "sees the future" in page


def test_denoise_does_not_replace_its_input(tmp_path, capsys):
    data = write_closes(tmp_path / "denoised.csv")
    assert run(["denoise", data, "--out", str(tmp_path)]) == 2
    assert "Give another --out" in capsys.readouterr().err
    assert list(pd.read_csv(data)) == ["date", "close"]
