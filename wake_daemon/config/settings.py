"""Settings, from the environment and then from one env file."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wake_daemon.config.env_file import default_manifest, find_env_file, read_env_file
from wake_daemon.config.paths import GRAPH_NAME, default_state_dir, receiver_dir_of, user_path
from wake_daemon.config.teams import OWNER, Team, find_team
from wake_daemon.errors import ConfigError
from wake_daemon.process.network import Address, parse_address
from wake_daemon.scheduling.inputs.answers import Network
from wake_daemon.scheduling.inputs.identities import SEAT_NAME, normalise
from wake_daemon.scheduling.inputs.rules import (
    MAX_FOLLOW_UP_SECONDS,
    MAX_WAKES_PER_HOUR,
    Pace,
    Policy,
    period_of,
)
from wake_daemon.times import DAY, SECOND

if TYPE_CHECKING:
    from wake_daemon.scheduling.inputs.rules import Rules

RECEIVER_ADDRESS = "127.0.0.1:8787"

# OpenSSL reads these from the environment by itself, but knows nothing of the env file.
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")

_MAX_SECONDS = 365 * DAY // SECOND

# Mail is fresh for an hour, and news must go out with time left for a retry.
_MAX_NEWS_WAIT_SECONDS = 3300


def _seconds(text: str, at_most: int = _MAX_SECONDS) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ValueError(
            "Input should be a valid number, unable to parse string as a number"
        ) from None
    if not math.isfinite(value):
        raise ValueError("Input should be a finite number")
    if value < 0:
        raise ValueError("Input should be greater than or equal to 0")
    if value > at_most:
        raise ValueError(f"Input should be less than or equal to {at_most}")
    return value


def _positive_seconds(text: str) -> float:
    value = _seconds(text)
    if value == 0:
        raise ValueError("Input should be greater than 0")
    return max(value, 0.001)  # timers count milliseconds, and this one must not round to none


def _wakes(text: str) -> int:
    if not (
        text.isascii() and text.isdigit() and len(text) < 9 and int(text) <= MAX_WAKES_PER_HOUR
    ):
        raise ValueError(f"Input should be a whole number from 0 to {MAX_WAKES_PER_HOUR}")
    return int(text)


def _seat(text: str) -> str:
    if not SEAT_NAME.fullmatch(normalise(text)):
        raise ValueError("Input should be a seat, such as @owner")
    return normalise(text)


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            others = ", ".join(map(repr, choices[:-1]))
            raise ValueError(f"Input should be {others} or {choices[-1]!r}")
        return text.lower()

    return parse


def _items(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())


def _networks(text: str) -> tuple[Network, ...]:
    return tuple(ip_network(item, strict=False) for item in _items(text))


def _variable(parse: Callable[[str], object], default: object, *names: str) -> Any:
    """A setting that is read under any of `names`. `parse` raises `ValueError` on a bad value."""
    return field(default=default, metadata={"parse": parse, "names": names})


@dataclass(frozen=True, slots=True)
class Settings:
    """What the user has configured. `config/wake-daemon.env` describes each variable."""

    state_dir_setting: Path | None = _variable(user_path, None, "WAKE_STATE_DIR")
    graph_setting: Path | None = _variable(user_path, None, "WAKE_GRAPH_DB", "NEO_MEMORY_DB_PATH")
    window_seconds: float = _variable(
        _seconds, 150, "WAKE_COALESCE_WINDOW_SECONDS", "NEO_WAKE_COALESCE_WINDOW_SECONDS"
    )
    refractory_seconds: float = _variable(
        _seconds, 120, "WAKE_FLUSH_REFRACTORY_SECONDS", "NEO_WAKE_FLUSH_REFRACTORY_SECONDS"
    )
    hard_cap_seconds: float = _variable(
        _positive_seconds, 300, "WAKE_FLUSH_HARD_CAP_SECONDS", "NEO_WAKE_FLUSH_HARD_CAP_SECONDS"
    )
    urgent_refractory_seconds: float = _variable(_seconds, 5, "WAKE_URGENT_REFRACTORY_SECONDS")
    pace: str = _variable(_one_of(*map(str, Pace)), "timers", "WAKE_PACE")
    prompt_delay_seconds: float = _variable(
        partial(_seconds, at_most=_MAX_NEWS_WAIT_SECONDS), 2, "WAKE_PROMPT_DELAY_SECONDS"
    )
    news_wait_seconds: float = _variable(
        partial(_seconds, at_most=_MAX_NEWS_WAIT_SECONDS), 2700, "WAKE_NEWS_WAIT_SECONDS"
    )
    follow_up_seconds: float = _variable(
        partial(_seconds, at_most=MAX_FOLLOW_UP_SECONDS), 0, "WAKE_FOLLOW_UP_SECONDS"
    )
    max_wakes_per_hour: int = _variable(_wakes, 0, "WAKE_MAX_WAKES_PER_HOUR")
    owner: str | None = _variable(_seat, None, "WAKE_OWNER")
    attempt_timeout_seconds: float = _variable(
        _positive_seconds, 30, "WAKE_ATTEMPT_TIMEOUT_SECONDS"
    )
    retry_max_seconds: float = _variable(_positive_seconds, 60, "WAKE_RETRY_MAX_SECONDS")
    allowed_networks: tuple[Network, ...] = _variable(_networks, (), "WAKE_ALLOWED_NETWORKS")
    agent_identity: str | None = _variable(str, None, "WAKE_AGENT_IDENTITY", "NEO_AGENT_IDENTITY")
    reply_policy: str = _variable(
        _one_of("blocked", "open"),
        "blocked",
        "WAKE_REPLY_POLICY",
        "NEO_MAILBOX_DEFAULT_REPLY_POLICY",
    )
    heartbeat_targets: tuple[str, ...] = _variable(
        _items, (), "WAKE_HEARTBEAT_TARGETS", "NEO_ORCHESTRATOR_SWARM_HEARTBEAT_TARGETS"
    )
    heartbeat_source: str = _variable(
        str,
        "self",
        "WAKE_HEARTBEAT_TARGET_SOURCE",
        "NEO_ORCHESTRATOR_SWARM_HEARTBEAT_TARGET_SOURCE",
    )
    heartbeat_interval_seconds: float = _variable(
        _positive_seconds, 1200, "WAKE_HEARTBEAT_INTERVAL_SECONDS"
    )
    heartbeat_idle_seconds: float = _variable(_seconds, 1800, "WAKE_HEARTBEAT_IDLE_SECONDS")
    http_listen: Address | None = _variable(parse_address, None, "WAKE_HTTP_LISTEN")
    log_level: str = _variable(
        _one_of("debug", "info", "warning", "error", "critical"), "info", "WAKE_LOG_LEVEL"
    )
    log_format: str = _variable(_one_of("auto", "json", "console"), "auto", "WAKE_LOG_FORMAT")

    certificates: Mapping[str, str] = field(default_factory=dict, hash=False)  # the env file's
    team: Team | None = None  # the one that this command runs in or for

    @property
    def acting_seat(self) -> str | None:
        """Whom a command acts for without `--as`. The heartbeat does not take it for its own."""
        return self.agent_identity or (OWNER if self.team else None)

    @property
    def manifest_path(self) -> Path:
        return self.team.manifest if self.team else default_manifest()

    @property
    def state_dir(self) -> Path:
        return self.state_dir_setting or default_state_dir()

    @property
    def graph_path(self) -> Path:
        return self.graph_setting or self.state_dir / GRAPH_NAME

    @property
    def receiver_dir(self) -> Path:
        return receiver_dir_of(self.state_dir)

    @property
    def rules(self) -> "Rules":
        from wake_daemon.scheduling.inputs.rules import (
            Rules,  # the mail commands do no scheduling
            Timers,
        )

        timers = Timers(
            window=round(self.window_seconds * SECOND),
            refractory=round(self.refractory_seconds * SECOND),
            hard_cap=round(self.hard_cap_seconds * SECOND),
            urgent_refractory=round(self.urgent_refractory_seconds * SECOND),
            retry_max=round(self.retry_max_seconds * SECOND),
            prompt_delay=round(self.prompt_delay_seconds * SECOND),
            news_wait=round(self.news_wait_seconds * SECOND),
        )
        policy = Policy(Pace(self.pace), period_of(self.follow_up_seconds), self.max_wakes_per_hour)
        return Rules(timers, policy, self.owner)


_VARIABLE_FIELDS = {each.name: each for each in fields(Settings) if each.metadata}

# Each variable, with all the names that it is read under, its own first.
VARIABLES: dict[str, list[str]] = {
    each.metadata["names"][0]: list(each.metadata["names"]) for each in _VARIABLE_FIELDS.values()
}


def load_settings(team: Team | None = None) -> Settings:
    """With no `team`, it is found by the working folder, or by the paths in the environment."""
    env_file = find_env_file()
    in_file = read_env_file(env_file) if env_file else {}
    for name in (*VARIABLES["WAKE_GRAPH_DB"], "WAKE_STATE_DIR", *_CERTIFICATES):
        path = os.path.expanduser(in_file.get(name, "").strip())  # noqa: PTH111
        if path and not path.startswith("/"):
            raise ConfigError(
                f"{name} in {env_file} must be absolute, or commands would disagree on it:"
                f" it is {path!r}"
            )
    team = team or find_team(*paths_in_environment())
    # Each source stands under the words that name it in an error.
    sources: dict[str, Mapping[str, str]] = {"": os.environ}
    if env_file:
        sources[f" in {env_file}"] = in_file
    if team:
        sources[" in the team's defaults"] = team.defaults
    values = {name: _read(sources, e.default, **e.metadata) for name, e in _VARIABLE_FIELDS.items()}
    certificates = {
        name: str(user_path(in_file[name].strip()))
        for name in _CERTIFICATES
        if in_file.get(name, "").strip() and not os.environ.get(name)
    }
    settings = Settings(**values, certificates=certificates)
    if team is None:
        return settings
    # The env file's paths and seat are those of another graph, which the team does not share.
    return replace(
        settings,
        team=team,
        state_dir_setting=team.folder,
        graph_setting=team.graph,
        agent_identity=_in_environment("agent_identity"),
        owner=OWNER,
    )


def paths_in_environment() -> tuple[Path | None, Path | None]:
    """The state folder and the graph, as far as this process's own variables name them."""
    return _in_environment("state_dir_setting"), _in_environment("graph_setting")


def _in_environment(setting: str) -> Any:
    return _read({"": os.environ}, None, **_VARIABLE_FIELDS[setting].metadata)


def _read(
    sources: Mapping[str, Mapping[str, str]],
    default: object,
    parse: Callable[[str], object],
    names: tuple[str, ...],
) -> Any:
    """One setting, from the first source that has it under any name. Blanks mean its default."""
    for place, values in sources.items():
        for name in names:
            text = values.get(name)
            if not text:
                continue
            try:
                return parse(text.strip()) if text.strip() else default
            except ValueError as error:
                raise ConfigError(f"{name}={text!r}{place}: {error}") from None
    return default
