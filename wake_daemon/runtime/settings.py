"""Settings, from the environment and then from one env file."""

import os
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
)
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from wake_daemon.core.coalescing import Timers
from wake_daemon.core.networks import Network
from wake_daemon.errors import ConfigError
from wake_daemon.runtime.config_files import APP, find_env_file, read_env_file
from wake_daemon.runtime.listening import Address, parse_address
from wake_daemon.times import SECOND

RECEIVER_ADDRESS = "127.0.0.1:8787"


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _networks(text: str) -> list[Network]:
    return [ip_network(item, strict=False) for item in _items(text)]


def _default_state_dir() -> Path:
    from_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    return Path(from_systemd) if from_systemd else platformdirs.user_state_path(APP)


def _variable(default: object, *names: str) -> Any:
    return Field(default, validation_alias=AliasChoices(*names), validate_default=False)


Seconds = Annotated[float, Field(ge=0, le=365 * 86400, allow_inf_nan=False)]
PositiveSeconds = Annotated[Seconds, Field(gt=0), AfterValidator(lambda value: max(value, 0.001))]
FilePath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)).absolute())]  # noqa: PTH111 - Path's own raises on an unknown user
AnyCase = BeforeValidator(str.lower)


class Settings(BaseSettings):
    """`config/wake-daemon.env` describes each variable."""

    model_config = SettingsConfigDict(
        case_sensitive=True,
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
    )

    state_dir_setting: FilePath | None = _variable(None, "WAKE_STATE_DIR")
    graph_setting: FilePath | None = _variable(None, "WAKE_GRAPH_DB", "NEO_MEMORY_DB_PATH")
    window_seconds: Seconds = _variable(
        150, "WAKE_COALESCE_WINDOW_SECONDS", "NEO_WAKE_COALESCE_WINDOW_SECONDS"
    )
    refractory_seconds: Seconds = _variable(
        120, "WAKE_FLUSH_REFRACTORY_SECONDS", "NEO_WAKE_FLUSH_REFRACTORY_SECONDS"
    )
    hard_cap_seconds: PositiveSeconds = _variable(
        300, "WAKE_FLUSH_HARD_CAP_SECONDS", "NEO_WAKE_FLUSH_HARD_CAP_SECONDS"
    )
    urgent_refractory_seconds: Seconds = _variable(5, "WAKE_URGENT_REFRACTORY_SECONDS")
    attempt_timeout_seconds: PositiveSeconds = _variable(30, "WAKE_ATTEMPT_TIMEOUT_SECONDS")
    retry_max_seconds: PositiveSeconds = _variable(60, "WAKE_RETRY_MAX_SECONDS")
    allowed_networks: Annotated[tuple[Network, ...], NoDecode, BeforeValidator(_networks)] = (
        _variable((), "WAKE_ALLOWED_NETWORKS")
    )
    agent_identity: str | None = _variable(None, "WAKE_AGENT_IDENTITY", "NEO_AGENT_IDENTITY")
    reply_policy: Annotated[Literal["blocked", "open"], AnyCase] = _variable(
        "blocked", "WAKE_REPLY_POLICY", "NEO_MAILBOX_DEFAULT_REPLY_POLICY"
    )
    heartbeat_targets: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_items)] = _variable(
        (), "WAKE_HEARTBEAT_TARGETS", "NEO_ORCHESTRATOR_SWARM_HEARTBEAT_TARGETS"
    )
    heartbeat_source: str = _variable(
        "self", "WAKE_HEARTBEAT_TARGET_SOURCE", "NEO_ORCHESTRATOR_SWARM_HEARTBEAT_TARGET_SOURCE"
    )
    heartbeat_interval_seconds: PositiveSeconds = _variable(1200, "WAKE_HEARTBEAT_INTERVAL_SECONDS")
    heartbeat_idle_seconds: Seconds = _variable(1800, "WAKE_HEARTBEAT_IDLE_SECONDS")
    http_listen: Annotated[Address | None, NoDecode, BeforeValidator(parse_address)] = _variable(
        None, "WAKE_HTTP_LISTEN"
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error", "critical"], AnyCase] = (
        _variable("info", "WAKE_LOG_LEVEL")
    )
    log_format: Annotated[Literal["auto", "json", "console"], AnyCase] = _variable(
        "auto", "WAKE_LOG_FORMAT"
    )

    @field_validator("*", mode="before")
    @classmethod
    def _trimmed(cls, value: str) -> str:
        if not value.strip():
            raise PydanticUseDefault
        return value.strip()

    @property
    def state_dir(self) -> Path:
        return self.state_dir_setting or _default_state_dir()

    @property
    def graph_path(self) -> Path:
        return self.graph_setting or self.state_dir / "graph.sqlite"

    @property
    def receiver_dir(self) -> Path:
        """The state folder, unless it is another account's, as a system service's is."""
        with suppress(OSError):
            if self.state_dir.stat().st_uid != os.geteuid():
                return platformdirs.user_state_path(APP)
        return self.state_dir

    @property
    def timers(self) -> Timers:
        return Timers(
            window=round(self.window_seconds * SECOND),
            refractory=round(self.refractory_seconds * SECOND),
            hard_cap=round(self.hard_cap_seconds * SECOND),
            urgent_refractory=round(self.urgent_refractory_seconds * SECOND),
            retry_max=round(self.retry_max_seconds * SECOND),
        )


# Each variable, with all the names that it is read under, its own first.
VARIABLES: dict[str, list[str]] = {
    str(alias.choices[0]): [str(name) for name in alias.choices]
    for field in Settings.model_fields.values()
    if isinstance(alias := field.validation_alias, AliasChoices)
}


def load_settings() -> Settings:
    env_file = find_env_file()
    in_file = read_env_file(env_file) if env_file else {}
    for name in (*VARIABLES["WAKE_GRAPH_DB"], "WAKE_STATE_DIR"):
        if in_file.get(name, "").strip()[:1] not in ("", "/", "~", "$"):
            raise ConfigError(
                f"{name} in {env_file} must be absolute, or commands would disagree on it"
            )
    try:
        return Settings(_env_file=env_file)
    except ValidationError as error:
        problem = error.errors()[0]
        names = VARIABLES[str(problem["loc"][0])]
        sources: list[tuple[Mapping[str, str], str]] = [
            (os.environ, ""),
            (in_file, f" in {env_file}"),
        ]
        culprit = next(
            f"{name}={values[name]!r}{place}"
            for values, place in sources
            for name in names
            if values.get(name)
        )
        raise ConfigError(f"{culprit}: {problem['msg'].removeprefix('Value error, ')}") from None
