"""An exchange's holidays and half days, in the target times and in the range."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aceformer.config.reading import ReadOptions
from aceformer.config.trading import Policy
from aceformer.market.holidays import calendar_of, trading_days
from aceformer.market.read.bars import bars_from_frame
from aceformer.model.forecaster import Forecaster
from aceformer.model.model import pretrained
from aceformer.report.tables import forecast_table
from aceformer.trading.schedule import Timetable
from tests.model.test_sessions import hits, quarter_hours, share, widths


def new_york(start, end):
    days = pd.bdate_range(start, end)
    return days[np.is_busday(days.to_numpy("M8[D]"), busdaycal=trading_days("XNYS").open_days)]


def with_half_days(days):
    """Bars from 12:00 to 16:00, or to 13:00."""
    times = quarter_hours(days).union(quarter_hours(days) - pd.Timedelta("1h"))
    half = ["2021-11-26", "2022-11-25", "2023-07-03", "2023-11-24", "2024-07-03", "2024-11-29", "2024-12-24"]
    return times[~times.normalize().isin(pd.DatetimeIndex(half)) | (times.hour < 13)]


def named(name, times, seed=0, **reading):
    return replace(bars_from_frame(share(times, seed), ReadOptions(**reading)), name=name)


@pytest.mark.parametrize(
    ("name", "days", "calendar"),
    [
        ("QXA_D1.csv", "new york", "XNYS"),
        ("QXA.US.csv", "new york", "XNYS"),
        ("QXA_D1.csv", "weekdays", None),
        ("QXA.US.csv", "weekdays", None),
        ("QXA.L.csv", "new york", None),  # it was traded on Easter Monday
        ("QXA.SS.csv", "new york", None),
        ("QXA.US.csv", "every day", None),
        ("EURUSD_D1.csv", "new york", None),
        ("data", "new york", None),
    ],
)
def test_the_name_tells_the_exchange_and_the_bars_must_bear_it_out(name, days, calendar):
    ranges = {"new york": new_york, "weekdays": pd.bdate_range, "every day": pd.date_range}
    assert calendar_of(named(name, ranges[days]("2023-01-03", "2023-12-01"))) == calendar


@pytest.mark.parametrize(
    ("times", "last", "expected"),
    [
        (lambda days: days, "2024-03-27", ["2024-03-28 00:00", "2024-04-01 00:00", "2024-04-02 00:00"]),
        (with_half_days, "2024-07-03 12:30", ["2024-07-03 12:45", "2024-07-05 12:00", "2024-07-05 12:15"]),
        (with_half_days, "2024-05-24 15:45", ["2024-05-28 12:00", "2024-05-28 12:15", "2024-05-28 12:30"]),
    ],
)
def test_target_times_skip_holidays_and_end_with_a_half_day(device, times, last, expected):
    times = times(new_york("2023-09-01", "2024-07-31"))
    bars = named("QXA.csv", times[times <= last])
    made = Forecaster.fitted(pretrained(3), bars, len(bars), device).forecast(np.array([len(bars) - 1]))
    assert forecast_table(bars, made)["target_time"].tolist() == [*map(pd.Timestamp, expected)]
    opens = Timetable("QXA", Policy(), bars).next_opens(pd.Timestamp(last).value, 3)
    assert opens == [pd.Timestamp(time).value for time in expected]


def test_stops_keep_their_odds_at_a_half_days_close(device):
    times = with_half_days(new_york("2021-09-01", "2024-12-31"))
    closes = np.flatnonzero((times.hour[:-1] == 12) & (np.diff(times) > pd.Timedelta("1h")))
    tables = []
    for seed in range(2):
        forecaster = Forecaster.fitted(pretrained(), named("QXA.csv", times, seed), 800, device)
        tables.append(forecaster.forecast(closes).to_frame())
        assert widths(forecaster.forecast(closes - 1).to_frame())[:, 0].max() < 1.8
    table = pd.concat(tables)
    assert len(closes) == 7 and widths(table)[:, 0].mean() == pytest.approx(5.1, rel=0.2)
    # Seven closes are too few to count hits on, so each stop meets many gaps and bars as the series makes them.
    frame, first = share(with_half_days(new_york("2015-01-01", "2020-12-31")), 9), table.query("step == 1")
    moves = frame.div(frame["close"].shift(), axis=0).at_time("12:00").dropna()
    met = first.merge(moves.add_prefix("by_"), how="cross")
    met = met.assign(actual_low=met["close"] * met["by_low"], actual_high=met["close"] * met["by_high"])
    assert 0.03 < hits(met, 1) < 0.08


def test_results_after_a_holiday_fall_on_the_next_bar(device):
    days = new_york("2021-01-04", "2024-05-24")
    dates = days[20::30].append(pd.DatetimeIndex(["2024-05-28", "2024-08-01"]))
    frame = share(days, night=0, weekend=0)
    frame.loc[dates[:-2], ["high", "low"]] *= [1.02, 0.98]
    events = pd.DataFrame({"time": dates, "name": "Results"})
    bars = replace(bars_from_frame(frame, ReadOptions(events=events)), name="QXA.csv")
    made = Forecaster.fitted(pretrained(), bars, len(bars), device).forecast(np.arange(len(bars) - 2, len(bars)))
    thursday, friday = widths(made.to_frame())[:, 0]
    assert friday > 2 * thursday


def test_a_calendar_is_kept_on_disk_and_made_anew_if_that_is_damaged(tmp_path, monkeypatch):
    whole, made = trading_days("XNYS"), []
    monkeypatch.setattr("aceformer.market.holidays.user_cache_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr("aceformer.market.holidays._published", lambda *given: made.append(given) or whole)
    _, kept = (trading_days.__wrapped__("XNYS") for _ in range(2))
    assert len(made) == 1 and kept.first == whole.first and (kept.early == whole.early).all()
    assert (kept.open_days.holidays == whole.open_days.holidays).all()
    (path,) = tmp_path.rglob("*.npz")
    content = path.read_bytes()
    length = str(whole.early.shape).encode()
    headers = [content.replace(length, wrong + length[2:]) for wrong in (b"( ", b"[1")]
    for count, damaged in enumerate([b"", content[:5000], content[:5000] + b"wrong" + content[5005:], *headers], 2):
        path.write_bytes(damaged)
        assert trading_days.__wrapped__("XNYS") is whole and len(made) == count
