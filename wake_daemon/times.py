"""Times and durations are integer milliseconds; this converts them to and from text."""

import re
from datetime import UTC, datetime, time, timedelta

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_CANONICAL = re.compile(r"\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d\.\d{3}Z", re.ASCII)
_UNITS = {
    name: length
    for length, names in (
        (1, "ms"),
        (SECOND, "s sec secs second seconds"),
        (MINUTE, "m min mins minute minutes"),
        (HOUR, "h hr hrs hour hours"),
        (DAY, "d day days"),
        (7 * DAY, "w week weeks"),
    )
    for name in names.split()
}
_LENGTH_PART = rf"(\d{{1,9}}(?:\.\d+)?)\s*({'|'.join(_UNITS)})(?![a-z])\s*"
_CLOCK_TIME = r"(\d\d?)(?::([0-5]\d)(?::([0-5]\d))?)?\s*(am|pm)?"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def parse_time(value: object) -> int | None:
    """Read a canonical time such as `2026-08-10T20:09:25.453Z`. Anything else gives None."""
    if not isinstance(value, str) or not _CANONICAL.fullmatch(value):
        return None
    try:
        return (datetime.fromisoformat(value) - _EPOCH) // _MILLISECOND
    except ValueError:
        return None


def parse_length(text: str) -> int | None:
    """Read a length of time such as `90s`, `1.5h`, `1h30m` or `5 min`. Anything else gives None."""
    text = text.strip().lower()
    if not re.fullmatch(f"(?:{_LENGTH_PART})+", text):
        return None
    return round(sum(float(count) * _UNITS[unit] for count, unit in re.findall(_LENGTH_PART, text)))


def parse_seconds(text: str) -> float:
    """Read a length, or a bare number of seconds. Anything else raises `ValueError`."""
    length = parse_length(text)
    return float(text) if length is None else length / SECOND


def time_before(text: str, now: int) -> int | None:
    """Read `8h` as that long ago, and `22:00` as the last time that the local clock showed it."""
    length = parse_length(text)
    if length is not None:
        return now - length
    return max((each for each in _clock_times(text, now) if each <= now), default=None)


def time_after(text: str, now: int) -> int | None:
    """Read `8h` as that long from now, and `07:00` as the next time that the clock shows it."""
    length = parse_length(text)
    if length is not None:
        return now + length
    return min((each for each in _clock_times(text, now) if each > now), default=None)


def _clock_times(text: str, now: int) -> list[int]:
    """Each moment from yesterday to tomorrow at which the local clock shows this time.

    When daylight saving ends, the clock shows some times twice, and both count. When it begins,
    a time that is skipped, such as 02:30, is read as 03:30.
    """
    shown = _parse_clock_time(text)
    if shown is None:
        return []
    today, moments = _local(now).date(), []
    for days in (-1, 0, 1):
        wanted = datetime.combine(today + timedelta(days), shown)
        first, second = (round(wanted.replace(fold=fold).timestamp()) * SECOND for fold in (0, 1))
        moments += [first, max(first, second)]
    return moments


def _parse_clock_time(text: str) -> time | None:
    """Read `22:00`, `7:05:30`, `7:30 pm` or `7am`. A bare number is not a clock time."""
    found = re.fullmatch(_CLOCK_TIME, text.strip().lower())
    if not found or not (found[2] or found[4]):
        return None
    hour, minute, second = (int(each or 0) for each in found.groups()[:3])
    if hour not in (range(1, 13) if found[4] else range(24)):
        return None
    return time(hour % 12 + 12 * (found[4] == "pm") if found[4] else hour, minute, second)


def _local(ms: int) -> datetime:
    return (_EPOCH + ms * _MILLISECOND).astimezone()


def format_time(ms: int) -> str:
    return (_EPOCH + ms * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def local_time(stamp: object, now: int) -> str:
    """A stored time as people are shown it: by the local clock, with its year if that differs."""
    try:
        moment = _local(epoch_ms(datetime.fromisoformat(str(stamp))))
    except (ValueError, OverflowError):  # another program may have stored anything
        return str(stamp or "")
    year = "" if moment.year == _local(now).year else f" {moment.year}"
    return f"{moment:%b %d}{year} {moment:%H:%M:%S}"


def epoch_ms(moment: datetime) -> int:
    """A moment without a zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND
