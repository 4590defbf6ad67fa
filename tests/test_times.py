import pytest

from wake_daemon.times import (
    format_time,
    local_time,
    parse_length,
    parse_time,
    time_after,
    time_before,
)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("5 min", 300), (" 1 Hour 30 mins ", 5400), ("1.5d", 129_600), ("500ms", 0.5)],
)
def test_a_length(text, seconds):
    assert parse_length(text) == seconds * 1000


@pytest.mark.parametrize("text", ["", "5", "1h30", "5 months", "-5m", "24:00", "7:60", "13pm"])
def test_neither_a_length_nor_a_clock_time(text):
    assert (time_before(text, 10**12), time_after(text, 10**12)) == (None, None)


@pytest.mark.parametrize(
    ("now", "text", "last", "following"),
    [
        ("07-01T22:30", "07:00", "07-01T05:00", "07-02T05:00"),  # it is July 2 by the local clock
        ("07-01T05:00", "7am", "07-01T05:00", "07-02T05:00"),
        ("07-01T12:00", "12:30 AM", "06-30T22:30", "07-01T22:30"),
        ("03-30T22:00", "22:00", "03-30T21:00", "03-31T20:00"),  # a day of 23 hours
        ("03-30T22:00", "02:30", "03-30T01:30", "03-31T01:30"),  # skipped, so it is 03:30
        ("10-27T00:45", "02:30", "10-27T00:30", "10-27T01:30"),  # the clock shows it twice
    ],
)
def test_a_clock_time_is_local(berlin, now, text, last, following):
    moment = parse_time(f"2030-{now}:00.000Z")
    found = [format_time(find(text, moment))[5:16] for find in (time_before, time_after)]
    assert found == [last, following]


def test_a_time_is_shown_with_its_year_only_if_that_differs(berlin):
    now = parse_time("2030-07-01T00:00:00.000Z")
    assert local_time("2029-12-31T23:30:00.000Z", now) == "Jan 01 00:30:00"
    assert local_time("2029-12-31T22:30:00.000Z", now) == "Dec 31 2029 23:30:00"
    assert local_time("yesterday", now) == "yesterday"
