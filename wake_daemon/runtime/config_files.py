"""Finding and reading the files that a person edits: the env file and the manifest."""

import io
import os
from pathlib import Path

from wake_daemon.errors import ConfigError
from wake_daemon.runtime.folders import APP, site_config, user_config

ENV_FILE_NAME = "wake-daemon.env"
SYSTEM_CONFIG_DIR = Path("/etc") / APP


def find_env_file() -> Path | None:
    chosen = os.environ.get("WAKE_ENV_FILE", "").strip()
    if chosen:
        # `Path.is_file` would raise on a folder that we may not enter.
        if not os.path.isfile(chosen):  # noqa: PTH113
            raise ConfigError(f"WAKE_ENV_FILE={chosen!r}: no such file")
        return Path(chosen)
    folders = (user_config(), site_config())
    candidates = (folder / ENV_FILE_NAME for folder in (*folders, SYSTEM_CONFIG_DIR))
    return next(filter(os.path.isfile, candidates), None)


def read_env_file(path: Path) -> dict[str, str]:
    """The file's variables. The library would skip a broken line in silence; we refuse it."""
    from dotenv.parser import parse_stream  # slow to import, and many users have no env file

    text = read_text(path)
    values = {}
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            source = binding.original.string
            line = binding.original.line + source[: -len(source.lstrip())].count("\n")
            raise ConfigError(f"{path}, line {line}: expected NAME=value")
        if binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values


def expand_env_file(path: Path) -> dict[str, str]:
    """The file's variables with each `${NAME}` filled in, from earlier lines or the environment."""
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(path)))
    return {name: value or "" for name, value in values.items()}


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def default_manifest() -> Path:
    return user_config() / "manifest.json"
