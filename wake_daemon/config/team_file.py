"""`wake.toml`, as a model. A mistake is refused with its key, before anything is changed."""

import os
import shutil
import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from wake_daemon.config.access import Access, read_names, read_paths
from wake_daemon.config.arguments import Argument, expand_command
from wake_daemon.config.paths import user_path
from wake_daemon.config.rules import read_rules
from wake_daemon.config.settings import FollowUpSeconds, WakeBudget
from wake_daemon.config.teams import HOST_NAMES, OWNER, RUNNABLE
from wake_daemon.config.toml_errors import explain_syntax_error, line_of, lookalike_in, typo_in_path
from wake_daemon.errors import ConfigError
from wake_daemon.fields import Json
from wake_daemon.process.files import read_text
from wake_daemon.scheduling.follow_ups.alerts import ALERT_SENDER
from wake_daemon.scheduling.inputs.identities import ME, SEAT_NAME, normalise
from wake_daemon.scheduling.inputs.routes import is_webhook_url
from wake_daemon.scheduling.inputs.rules import Pace

MAX_FILE_BYTES = 1024 * 1024
MAX_SEATS = 200
MAX_ROLE_CHARACTERS = 4000


def _text(limit: int = 4096) -> Any:
    """An operating system would end an argument or a path at a NUL."""
    description = f"text in quotes, of at most {limit:,} characters"
    return Field(None, max_length=limit, pattern=r"^[^\x00]*$", description=description)


def _one_of(choices: Collection[str]) -> BeforeValidator:
    def check(value: object) -> str:
        word = str(value)[:100]
        if word.lower() not in choices:
            raise ValueError(f"cannot be {word!r}.{_advice_on(word, choices)}")
        return word.lower()

    return BeforeValidator(check)


def _url(url: str) -> str:
    if url and not is_webhook_url(url):
        raise ValueError("must be an http or https URL")
    return url


def _command(words: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    command = tuple(expand_command(words))
    if command and (typo := typo_in_path(command[0])):
        folder = Path(info.data.get("cwd") or str(info.context))
        if not (shutil.which(command[0]) or shutil.which(folder / command[0])):
            raise ValueError(f"names a program that is not found. It has {typo}")
    return command


def _paths(words: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    """Like `cwd`, they start from the file's folder."""
    if lookalike := lookalike_in("".join(each[:1] + each[-1:] for each in words)):
        raise ValueError(f"has {lookalike}")
    return tuple(map(str, read_paths(words, Path(str(info.context)))))


def _rules(words: tuple[str, ...]) -> tuple[str, ...]:
    if lookalike := lookalike_in("".join(words)):
        raise ValueError(f"has {lookalike}")
    return read_rules(words)


# The kinds of value. When a value is refused, the message says "must be" and then the description.
_Words = Annotated[
    tuple[Argument, ...],
    Field(description='a list of text, as in ["one", "two"]'),
]
_Command = Annotated[_Words, AfterValidator(_command)]
_Paths = Annotated[_Words, AfterValidator(_paths)]
_Rules = Annotated[_Words, AfterValidator(_rules)]
_Switch = Annotated[StrictBool, Field(description="true or false, with no quotes")]
_Pace = Annotated[Pace, _one_of([each.value for each in Pace])]
_Seconds = Annotated[FollowUpSeconds, Field(strict=True)]
_Budget = Annotated[WakeBudget, Field(strict=True)]


class _Table(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), extra="forbid", frozen=True
    )


class _SharedKeys(_Table):
    """The keys that may stand in a seat and at the top. A seat's lists add to those of the top."""

    allow: _Rules = ()
    deny: _Rules = ()
    sandbox: _Switch | None = None
    readable: _Paths = ()
    writable: _Paths = ()
    env: Annotated[_Words, AfterValidator(read_names)] = ()


class SeatTable(_SharedKeys):
    """One `[seats.…]` table. A tuning key that is None is left to the top of the file."""

    host: Annotated[str, _one_of(HOST_NAMES)]
    role: str | None = _text(MAX_ROLE_CHARACTERS)
    cwd: Path = Field(Path(), validate_default=True, description="a folder in quotes")
    family: str | None = _text(64)
    target: str | None = _text()
    server: str | None = _text()
    command: _Command = ()
    run: _Switch | None = None
    subjects: _Switch = False
    write: _Switch = True
    url: Annotated[str, AfterValidator(_url)] | None = _text()
    window: _Seconds | None = None
    pace: _Pace | None = None
    follow_up: _Seconds | None = None
    max_wakes: _Budget | None = None

    @property
    def is_run_by_us(self) -> bool:
        """A `target` names an agent that a person has open."""
        by_default = self.host in RUNNABLE and not self.target
        return self.host == "acp" or (by_default if self.run is None else self.run)

    @property
    def tuning(self) -> Json:
        """The keys that tune its route, under their names in a subscription."""
        return {
            "pace": self.pace,
            "followUp": self.follow_up,
            "maxWakesPerHour": self.max_wakes,
            "coalesceWindow": self.window,
        }

    @field_validator("cwd")
    @classmethod
    def _start_at_the_project(cls, cwd: Path, info: ValidationInfo) -> Path:
        if "\0" in str(cwd):
            raise ValueError("must be a folder in quotes")
        project = Path(str(info.context))
        folder = (user_path(str(cwd)) if str(cwd).startswith("~") else project / cwd).resolve()
        if (typo := typo_in_path(str(cwd))) and not os.path.isdir(folder):  # noqa: PTH112
            raise ValueError(f"names a folder that does not exist. It has {typo}")
        return folder

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if not self.is_run_by_us:
            if self.sandbox:
                raise ValueError("has sandbox = true, but only an agent that we run gets a sandbox")
            return self
        if self.host not in (*RUNNABLE, "acp"):
            raise ValueError(f"has run = true, which goes with {', '.join(RUNNABLE)}")
        if self.target or self.server:
            raise ValueError("is run by us, so it takes no target or server")
        if self.host == "acp" and not self.command:
            raise ValueError("needs a command, since its host is acp")
        return self


class TeamFile(_SharedKeys):
    """The whole file. Its seats are keyed by their names, such as `@builder`."""

    notify: _Command = ()
    seats: dict[str, SeatTable] = Field(
        {},
        min_length=1,
        max_length=MAX_SEATS,
        validate_default=True,
        description=f"from 1 to {MAX_SEATS} tables, as in [seats.builder]",
    )
    pace: _Pace = Pace.PROMPT
    follow_up: _Seconds = 300
    max_wakes: _Budget = 60

    @property
    def defaults(self) -> dict[str, str]:
        """The top of the file, as values for the variables that the user has not set."""
        return {
            "WAKE_PACE": self.pace.value,
            "WAKE_FOLLOW_UP_SECONDS": f"{self.follow_up:.10g}",
            "WAKE_MAX_WAKES_PER_HOUR": str(self.max_wakes),
            **({"WAKE_SANDBOX": "false"} if self.sandbox is False else {}),
        }

    def access_of(self, seat: SeatTable) -> Access:
        readable = tuple(map(Path, self.readable + seat.readable))
        writable = tuple(map(Path, self.writable + seat.writable))
        return Access(seat.sandbox, readable, writable, self.env + seat.env)

    @field_validator("seats")
    @classmethod
    def _names_are_seats(cls, tables: dict[str, SeatTable]) -> dict[str, SeatTable]:
        seen: dict[str, str] = {}
        for name in tables:
            seat, key = normalise(name), f".{name[:100]}"
            if not SEAT_NAME.fullmatch(seat):
                lookalike = lookalike_in(name)
                advice = f"it has {lookalike}" if lookalike else "use letters, digits, - and _"
                raise ValueError(f"{key} is no name for a seat: {advice}")
            if seat.lower() in (ME, OWNER, ALERT_SENDER):
                raise ValueError(f"{key} is a reserved name. {OWNER} is you, and needs no table")
            if seat.lower() in seen:
                raise ValueError(f"{key} is the same seat as {seen[seat.lower()]}")
            seen[seat.lower()] = seat
        return dict(zip(seen.values(), tables.values(), strict=True))


def read_team_file(path: Path) -> TeamFile:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is over the limit of 1 MiB")
    return parse_team_file(read_text(path), path)


def parse_team_file(text: str, path: Path) -> TeamFile:
    try:
        return TeamFile.model_validate(tomllib.loads(text), context=path.parent)
    except ValidationError as error:
        # A misspelt key also makes the right one missing. Naming the misspelling helps more.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        line = line_of(text, [name for name in first["loc"] if isinstance(name, str)][:3])
        place = f"{path}, line {line}" if line else path
        raise ConfigError(f"{place}: {_in_plain_words(first)}") from None
    except tomllib.TOMLDecodeError as error:
        line, cause = explain_syntax_error(text, error)
        raise ConfigError(f"{path}, line {line}: {cause}") from None
    except (RecursionError, ValueError):
        raise ConfigError(
            f"{path}: a value is nested too deeply, or is too long a number"
        ) from None


def _in_plain_words(error: ErrorDetails) -> str:
    """One line that begins with the key."""
    names = [name[:100] for name in error["loc"] if isinstance(name, str)][:3]
    key, table = ".".join(names), SeatTable if len(names) > 1 else TeamFile
    fields = {str(field.alias): field for field in table.model_fields.values()}
    if error["type"] == "value_error":
        words = str(error["ctx"]["error"])
        return f"{key}{words}" if words.startswith(".") else f"{key} {words}"
    if error["type"] == "extra_forbidden" and names[-1] == "notify":
        return (
            f"{key} is no key. It belongs at the top of the file, above the first [seats.…] line."
        )
    if error["type"] == "extra_forbidden":
        return f"{key} is no key.{_advice_on(names[-1], fields)}"
    if error["type"] == "missing":
        return f"{key} is missing. Choose from {', '.join(HOST_NAMES)}"
    if len(names) == 2:
        return f"{key} must be a table, as in [seats.builder]"
    schema = table.model_json_schema()["properties"][names[-1]]
    expected = schema.get("description") or schema["anyOf"][0]["description"]
    is_quoted_number = error["type"] == "int_type"
    return f"{key} must be {expected}" + ", with no quotes" * is_quoted_number


def _advice_on(word: str, choices: Collection[str]) -> str:
    if lookalike := lookalike_in(word):
        return f" It has {lookalike}."
    near = get_close_matches(word.lower(), choices, n=1)
    return f" Did you mean {near[0]}?" if near else f" Choose from {', '.join(choices)}."
