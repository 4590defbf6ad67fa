"""Finding and reading the files that a person edits: the env file and the manifest."""

import io
import os
import re
from pathlib import Path

from wake_daemon.config.paths import APP, config_folders, expand_home, user_config_file
from wake_daemon.errors import ConfigError
from wake_daemon.process.files import read_text

ENV_FILE_NAME = "wake-daemon.env"
SYSTEM_CONFIG_DIR = Path("/etc") / APP

_REFERENCE = r"\$(?:(?P<bare>[A-Za-z_]\w*)|\{(?P<name>[^}:]*)(?::-(?P<default>[^}]*))?\})"


def find_env_file() -> Path | None:
    chosen = expand_home(os.environ.get("WAKE_ENV_FILE", "").strip())
    if chosen:
        # `Path.is_file` would raise on a folder that we may not enter.
        if not os.path.isfile(chosen):  # noqa: PTH113
            raise ConfigError(f"WAKE_ENV_FILE={chosen!r}: no such file")
        return Path(chosen)
    candidates = (folder / ENV_FILE_NAME for folder in (*config_folders(), SYSTEM_CONFIG_DIR))
    return next(filter(os.path.isfile, candidates), None)


def read_env_file(path: Path) -> dict[str, str]:
    """The file's variables, with each `$NAME` filled in from an earlier line or the environment.

    Only python-dotenv's parser is used, because its loader would skip a broken line.
    """
    from dotenv.parser import parse_stream  # slow to import, and many users have no env file

    text = read_text(path)
    values: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            source = binding.original.string
            line = binding.original.line + source[: -len(source.lstrip())].count("\n")
            raise ConfigError(f"{path}, line {line}: expected NAME=value")
        if binding.key and binding.value is not None:
            is_quoted = binding.original.string.partition("=")[2].lstrip().startswith("'")
            known = {**os.environ, **values}
            values[binding.key] = _expand(binding.value, known, single_quoted=is_quoted)
    return values


def default_manifest() -> Path:
    return user_config_file("manifest.json")


def _expand(value: str, known: dict[str, str], *, single_quoted: bool) -> str:
    """Single quotes keep `$NAME` as it is. `${NAME}` has always been filled in there too."""

    def fill(found: re.Match[str]) -> str:
        if found["bare"]:
            return found[0] if single_quoted else known.get(found["bare"], found[0])
        unset = found[0] if single_quoted else ""
        return known.get(found["name"], unset if found["default"] is None else found["default"])

    return re.sub(_REFERENCE, fill, value)
