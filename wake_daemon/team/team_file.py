"""Reading `wake.toml`. A mistake is refused with its key, before anything is changed."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from wake_daemon.config.teams import HOST_NAMES, OWNER, RUNNABLE
from wake_daemon.errors import ConfigError, Refused
from wake_daemon.fields import Json
from wake_daemon.hosts.connect.options import Choices, MissingSetting, route_settings
from wake_daemon.hosts.site import ConnectOptions, Site
from wake_daemon.process.files import read_text
from wake_daemon.scheduling.follow_ups.alerts import ALERT_SENDER
from wake_daemon.scheduling.inputs import rules
from wake_daemon.scheduling.inputs.identities import ME, SEAT_NAME, normalise
from wake_daemon.scheduling.inputs.routes import is_webhook_url

MAX_FILE_BYTES = 1024 * 1024
MAX_SEATS = 200
MAX_ROLE_CHARACTERS = 4000

# For each key that tunes a route: its field in a subscription, its variable, and a team's default.
_TUNING = {
    "pace": ("pace", "WAKE_PACE", "prompt"),
    "follow-up": ("followUp", "WAKE_FOLLOW_UP_SECONDS", 300),
    "max-wakes": ("maxWakesPerHour", "WAKE_MAX_WAKES_PER_HOUR", 60),
}
_TOP_KEYS = ("notify", "seats", *_TUNING)
_SEAT_KEYS = (
    *("host", "role", "cwd", "family", "target", "server", "command", "run", "allow"),
    *("subjects", "write", "url", "window", *_TUNING),
)


@dataclass(frozen=True, slots=True)
class SeatSpec:
    """One seat as the file wants it."""

    seat: str
    choices: Choices
    tuning: Json  # its subscriptions' metadata, with None for what the file leaves out
    role: str | None = None
    family: str | None = None
    url: str | None = None
    write: bool = True


@dataclass(frozen=True, slots=True)
class TeamFile:
    """The seats, the owner's seat if `notify` wakes it, and the defaults for the variables."""

    seats: list[SeatSpec]
    notify: SeatSpec | None
    defaults: dict[str, str]


class _Mistake(Exception):
    """What is wrong, beginning with the key."""


def read_team_file(path: Path) -> TeamFile:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is over the limit of 1 MiB")
    try:
        return _team(_Table(tomllib.loads(read_text(path)), "", _TOP_KEYS), path.parent)
    except (tomllib.TOMLDecodeError, _Mistake) as error:
        raise ConfigError(f"{path}: {error}") from None
    except (RecursionError, ValueError):
        raise ConfigError(
            f"{path}: a value is nested too deeply, or is too long a number"
        ) from None


class _Table:
    """One table of the file, whose values are checked as they are taken."""

    def __init__(self, values: object, place: str, keys: Collection[str] | None) -> None:
        if not isinstance(values, dict):
            raise _Mistake(f"{place} must be a table, as in [seats.builder]")
        self.values: Mapping[str, Any] = values
        self._prefix = f"{place}." if place else ""
        for key in values:
            if keys is not None and key not in keys:
                raise self.mistake(key, f"is no key.{_advice_on(key, keys)}")

    def mistake(self, key: str, problem: str) -> _Mistake:
        return _Mistake(f"{self._prefix}{key[:100]} {problem}")

    def text(self, key: str, limit: int = 4096) -> str | None:
        value = self.values.get(key)
        if value is not None and not (isinstance(value, str) and "\0" not in value):
            raise self.mistake(key, "must be text in quotes")
        if value and len(value) > limit:
            raise self.mistake(key, f"is over the limit of {limit:,} characters")
        return value or None

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        value = self.text(key)
        if value and value.lower() not in choices:
            raise self.mistake(key, f"cannot be {value[:100]!r}.{_advice_on(value, choices)}")
        return value and value.lower()

    def words(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        if not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
            raise self.mistake(key, 'must be a list of text, as in ["one", "two"]')
        return value

    def switch(self, key: str, *, default: bool) -> bool:
        value = self.values.get(key, default)
        if not isinstance(value, bool):
            raise self.mistake(key, "must be true or false, with no quotes")
        return value

    def seconds(self, key: str) -> float | None:
        value = self.values.get(key)
        if value is not None and not rules.is_follow_up(value):
            limit = rules.MAX_FOLLOW_UP_SECONDS
            raise self.mistake(
                key, f"must be a number of seconds from 0 to {limit}, with no quotes"
            )
        return value

    def tuning(self) -> Json:
        """By the file's keys."""
        wakes = self.values.get("max-wakes")
        if wakes is not None and not rules.is_budget(wakes):
            limit = rules.MAX_WAKES_PER_HOUR
            raise self.mistake(
                "max-wakes", f"must be a whole number from 0 to {limit}, with no quotes"
            )
        pace = self.choice("pace", [each.value for each in rules.Pace])
        return {"pace": pace, "follow-up": self.seconds("follow-up"), "max-wakes": wakes}


def _team(top: _Table, project: Path) -> TeamFile:
    tables = _Table(top.values.get("seats", {}), "seats", None)
    if not 0 < len(tables.values) <= MAX_SEATS:
        raise top.mistake("seats", f"must hold from 1 to {MAX_SEATS} tables, as in [seats.builder]")
    seats: dict[str, SeatSpec] = {}
    for name, values in tables.values.items():
        seat = normalise(name)
        if not SEAT_NAME.fullmatch(seat):
            raise tables.mistake(name, "is no name for a seat: use letters, digits, - and _")
        if seat.lower() in (ME, OWNER, ALERT_SENDER):
            raise tables.mistake(name, f"is a reserved name. {OWNER} is you, and needs no table")
        if seat.lower() in seats:
            raise tables.mistake(name, f"is the same seat as {seats[seat.lower()].seat}")
        place = f"seats.{name}"
        seats[seat.lower()] = _seat(seat, _Table(values, place, _SEAT_KEYS), project)
        _check_route(place, seats[seat.lower()])
    defaults = {
        _TUNING[key][1]: str(_TUNING[key][2] if value is None else value)
        for key, value in top.tuning().items()
    }
    return TeamFile(list(seats.values()), _notify(top, project), defaults)


def _seat(seat: str, table: _Table, project: Path) -> SeatSpec:
    host, target, url = table.choice("host", HOST_NAMES), table.text("target"), table.text("url")
    if host is None:
        raise table.mistake("host", f"is missing. Choose from {', '.join(HOST_NAMES)}")
    if url and not is_webhook_url(url):
        raise table.mistake("url", "must be an http or https URL")
    run = table.switch("run", default=host in RUNNABLE and not target)
    options = ConnectOptions(
        target=target,
        server=table.text("server"),
        command=table.words("command"),
        subjects=table.switch("subjects", default=False),
        run=run and host != "acp",  # which is always run by us
        allow=table.words("allow"),
    )
    cwd = table.text("cwd") or "."
    folder = (project / (Path.home() / cwd[2:] if cwd[:2] in ("~", "~/") else cwd)).resolve()
    tuning = {_TUNING[key][0]: value for key, value in table.tuning().items()}
    return SeatSpec(
        seat,
        Choices(host, options, folder),
        tuning | {"coalesceWindow": table.seconds("window")},
        role=table.text("role", MAX_ROLE_CHARACTERS),
        family=table.text("family", 64),
        url=url,
        write=table.switch("write", default=True),
    )


def _notify(top: _Table, project: Path) -> SeatSpec | None:
    command = top.words("notify")
    if not command:
        return None
    spec = SeatSpec(
        OWNER, Choices("exec", ConnectOptions(command=command, subjects=True), project), {}
    )
    _check_route("notify", spec)
    return spec


def _check_route(place: str, spec: SeatSpec) -> None:
    """Have `connect` check it, and put its complaint in the file's own words."""
    folder = spec.choices.folder
    try:
        route_settings(spec.choices, Site(spec.seat, folder, None, folder), None)
    except MissingSetting:
        return  # no mistake in the file, so the other seats can run
    except Refused as refusal:
        complaint = str(refusal).replace("command after --", "command")
        raise _Mistake(f"{place}: {re.sub(r'--(?=[a-z])', '', complaint)}") from None


def _advice_on(word: str, choices: Collection[str]) -> str:
    if word == "notify":
        return " It belongs at the top of the file, above the first [seats.…] line."
    near = get_close_matches(word[:100].lower(), choices, n=1)
    return f" Did you mean {near[0]}?" if near else f" Choose from {', '.join(choices)}."
