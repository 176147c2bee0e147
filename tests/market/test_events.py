"""Scheduled news, and the clock that it is put on."""

import pandas as pd
import pytest

from aceformer.errors import AceformerError
from aceformer.market.events import read_calendar
from aceformer.market.follow import Follower
from aceformer.market.options import ReadOptions
from aceformer.market.read import bars_from_frame, read_bars

TIMES = ["2024-01-05 13:30", "2024-03-21 12:00"]
NAMES = ["USD Non-Farm Employment Change", "GBP Official Bank Rate"]
ZONED = pd.DataFrame({"DateTime": [f"{time}+00:00" for time in TIMES]})


@pytest.fixture
def calendar(tmp_path):
    def save_and_read(content, **options):
        (tmp_path / "news.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_calendar(ReadOptions(events=tmp_path / "news.csv", **options), utc=False)

    return save_and_read


def listed(calendar):
    return list(pd.to_datetime(calendar.times).strftime("%F %H:%M")), calendar.names.tolist()


PLAIN = "time,currency,event,actual\n2024-01-05 13:30,USD,Non-Farm Employment Change,216K\n"
PLAIN += "2024-03-21 12:00,GBP,Official Bank Rate,oops\n"
SAVED = {
    "plain": PLAIN,
    "twice, with other results": PLAIN + PLAIN.replace("216K", "1"),
    "utf-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "title and empty rows": "Calendar\nExported,2024-04-01\n\n" + PLAIN.replace("\n", "\n\n,,,\n"),
    "date and time": "Date;Time;Cur.;Title\n01/01/2024;All Day;EUR;Holiday\n21/03/2024;12:00pm;gbp;Official Bank Rate\n"
    "05/01/2024;1:30pm;USD; Non-Farm  Employment Change\n",
    "no header": "2024.01.05,13:30,USD,Non-Farm Employment Change\n2024.03.21,12:00,GBP,Official Bank Rate\n",
    "names alone": f'name,when\n{NAMES[0]},"Jan 5, 2024 13:30"\n{NAMES[1]},"Mar 21, 2024 12:00"\n',
}


@pytest.mark.parametrize("kind", SAVED)
def test_calendars_as_saved(kind, calendar):
    assert listed(calendar(SAVED[kind])) == (TIMES, NAMES)


@pytest.mark.parametrize("header", ["time\n", ""])
def test_times_alone(header, calendar):
    assert listed(calendar(header + "\n".join(TIMES))) == (TIMES, ["news", "news"])


@pytest.mark.parametrize(
    ("clock", "hours"),
    [("NY+7", [15, 15]), ("ny-1", [7, 7]), ("europe/athens", [15, 14]), ("UTC", [13, 12]), ("GMT+3", [16, 15])],
)
def test_offsets_go_on_the_bars_clock(clock, hours):
    """On 21 March New York has summer time, and Europe not yet."""
    options = ReadOptions(events=ZONED, clock=clock)
    assert list(pd.to_datetime(read_calendar(options, utc=False).times).hour) == hours
    assert listed(read_calendar(options, utc=True))[0] == TIMES


def test_offsets_need_a_clock_unless_the_bars_are_daily(make_bars):
    with pytest.raises(AceformerError, match="--clock"):
        bars_from_frame(make_bars(), ReadOptions(events=ZONED))
    bars = bars_from_frame(make_bars(step="D"), ReadOptions(events=ZONED))
    assert listed(bars.events)[0] == TIMES
    assert "--clock" in bars.warnings[0]


def test_files_and_followers_carry_the_calendar_and_keep_their_times(make_bars, tmp_path):
    make_bars().to_csv(tmp_path / "gold.csv")
    options = ReadOptions(events=ZONED, clock="NY+7")
    for bars in read_bars(tmp_path / "gold.csv", options), Follower(tmp_path / "gold.csv", options).poll():
        assert listed(bars.events)[0] == ["2024-01-05 15:30", "2024-03-21 15:00"]
        assert bars.table.index.equals(make_bars().index)
    assert read_bars(tmp_path / "gold.csv").events is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("event\nCPI\n", "no rows with a date"),
        (PLAIN + "2024-02-30 10:00,USD,CPI,1\n", "line 4.*not a date"),
        ("date,event\n01/02/2024,CPI\n", "--date-format"),
        ("2024-01-05 13:30,USD,High,Payrolls,216\n", "no header"),
    ],
)
def test_refusals(content, message, calendar):
    with pytest.raises(AceformerError, match=f"--events .*news.csv: .*{message}"):
        calendar(content)


def test_an_unknown_clock_is_refused(make_bars):
    with pytest.raises(AceformerError, match="--clock 'Mars/Olympus' is not a clock"):
        bars_from_frame(make_bars(), ReadOptions(clock="Mars/Olympus"))


def test_a_frame_with_events_at_no_set_hour():
    days, hours = ["2024-01-01", "2024-01-05", "2024-03-21"], ["All Day", "13:30", "12:00"]
    found = read_calendar(ReadOptions(events=pd.DataFrame({"date": days, "time": hours})), utc=False)
    assert listed(found)[0] == TIMES
    assert found.warnings == ("Events: Rows without a time, skipped: 1 (first at row 1).",)
