"""What a user says about an agent's sandbox, in `wake.toml` or to `connect`."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wake_daemon.config.paths import expand_home


@dataclass(frozen=True, slots=True)
class Access:
    """Whether an agent has a sandbox, and what is opened up beyond what every sandbox has."""

    sandbox: bool | None = None  # None leaves it to WAKE_SANDBOX
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    env: tuple[str, ...] = ()  # the names of variables, in which * stands for any text


USUAL_ACCESS = Access()


def read_paths(given: Iterable[str], start: Path) -> tuple[Path, ...]:
    """Absolute paths. Links are kept, since the sandbox must know where an agent could bend one."""
    paths = []
    for text in given:
        if not text.strip():
            raise ValueError("has an empty path")
        if (expanded := expand_home(text)).startswith("~"):
            raise ValueError(f"has {text[:100]!r}, which names no user's home folder")
        paths.append(Path(os.path.normpath(start / expanded)))
    return tuple(paths)


def read_names(given: Iterable[str]) -> tuple[str, ...]:
    """A refusal shows no more than the name, since what follows an equals sign may be a secret."""
    names = tuple(given)
    for name in names:
        if "=" in name:
            shown = name.partition("=")[0][:100]
            raise ValueError(f"takes names without values: set {shown!r} in the environment")
        if not re.fullmatch(r"[A-Za-z_*][A-Za-z0-9_*]*", name):
            raise ValueError(f"has {name[:100]!r}, which is no name of a variable")
    return names
