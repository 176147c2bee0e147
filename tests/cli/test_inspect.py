import json

from aceformer.cli.app import run

BARS = """<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>
2024.01.05\t22:00:00\t1.10001\t1.10009\t1.10000\t1.10005\t9\t0\t10
2024.01.05\t23:00:00\t1.10005\t1.10009\t1.10000\t1.10002\t9\t0\t10
2024.01.06\t00:00:00\t1.10002\t1.10002\t1.10002\t1.10002\t0\t0\t10
2024.01.08\t00:00:00\t1.10002\t1.10009\t1.10000\t1.10007\t9\t0\t40
"""


def inspect(tmp_path, text, *options):
    (tmp_path / "prices.csv").write_text(text)
    return run(["inspect", str(tmp_path / "prices.csv"), *options])


def test_json(tmp_path, capsys):
    assert inspect(tmp_path, BARS, "--json") == 0
    facts = json.loads(capsys.readouterr().out)
    expected = {"kind": "bars", "rows": 4, "bars": 3, "timeframe": "H1", "volume": "tick_volume", "point": 1e-5}
    expected |= {"first_time": "2024-01-05T22:00:00", "last_time": "2024-01-08T00:00:00"}
    expected |= {"first_close": 1.10005, "last_close": 1.10007, "cleaning": {"filler": 1}}
    expected["gaps"] = {"count": 1, "longest_from": "2024-01-06T00:00:00", "longest_to": "2024-01-08T00:00:00"}
    assert {key: facts[key] for key in expected} == expected
    assert len(facts["warnings"]) == 1


def test_text_with_warnings_on_standard_error(tmp_path, capsys):
    assert inspect(tmp_path, BARS) == 0
    shown = capsys.readouterr()
    assert "H1, 3 bars" in shown.out
    assert "0.0002 on average, from points of 1e-05" in shown.out
    assert shown.err.startswith("Warning: Flat filler bars")


def test_ticks_need_no_time_frame(tmp_path, capsys):
    ticks = "time,bid,ask\n2024-01-02T03:00:00.5+03:00,1.5,1.6\n2024-01-02T03:02:01+03:00,1.4,1.6\n"
    assert inspect(tmp_path, ticks, "--json") == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["kind"], facts["timeframe"], facts["last_close"]) == ("ticks", None, 1.4)
    assert facts["first_time"] == "2024-01-02T00:00:00.500000+00:00"
    assert inspect(tmp_path, ticks, "--timeframe", "M1") == 0
    assert "M1, 2 bars" in capsys.readouterr().out


def test_a_doubt_exits_2_and_its_option_settles_it(tmp_path, capsys):
    text = "date,close\n01/02/2024,1.5\n02/02/2024,1.6\n"
    assert inspect(tmp_path, text) == 2
    assert "--date-format" in capsys.readouterr().err
    assert inspect(tmp_path, text, "--date-format", "%d/%m/%Y") == 0
    assert "2024-02-01" in capsys.readouterr().out


def test_a_long_table_lists_its_symbols_and_one_is_picked(tmp_path, capsys):
    text = "date,ticker,close\n" + "".join(f"2024-01-0{day},S{i},{i}\n" for day in (2, 3) for i in range(1, 21))
    assert inspect(tmp_path, text) == 2
    assert "--symbol. Its 20 symbols are 'S1', 'S2'" in (message := capsys.readouterr().err)
    assert "'S20'" in message
    (tmp_path / "news.csv").write_text("time\n2024-01-03T04:00Z\n2024-01-03T23:00Z\n")
    news = "--events", str(tmp_path / "news.csv"), "--clock", "NY+7"
    assert inspect(tmp_path, text, "--symbol", "s7", "--json", *news) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["symbol"], facts["last_close"], facts["events"]) == ("S7", 7, 1)
