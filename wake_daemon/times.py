"""Times and durations are integer milliseconds; this converts them to and from text."""

import re
from datetime import UTC, datetime, timedelta

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_CANONICAL = re.compile(r"\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d\.\d{3}Z", re.ASCII)
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}
_LENGTH_PART = r"(\d{1,9}(?:\.\d+)?)([smhd])"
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
    """Read a length of time such as `90s`, `1.5h` or `1h30m`. Anything else gives None."""
    if not re.fullmatch(f"(?:{_LENGTH_PART})+", text):
        return None
    return round(sum(float(count) * _UNITS[unit] for count, unit in re.findall(_LENGTH_PART, text)))


def format_time(ms: int) -> str:
    return (_EPOCH + ms * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def epoch_ms(moment: datetime) -> int:
    """A moment without a zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND
