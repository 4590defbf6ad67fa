"""The systemd files, with this installation's path. `files` links to the top-level `systemd/`."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import platformdirs

from wake_daemon.errors import Refused
from wake_daemon.runtime.config_files import ENV_FILE_NAME, SYSTEM_CONFIG_DIR
from wake_daemon.runtime.program import own_command
from wake_daemon.runtime.teams import folder_for

_SYSTEM = {
    "wake-daemon.service": Path("/etc/systemd/system/wake-daemon.service"),
    "wake-daemon.sysusers.conf": Path("/etc/sysusers.d/wake-daemon.conf"),
    "wake-daemon.tmpfiles.conf": Path("/etc/tmpfiles.d/wake-daemon.conf"),
    "wake-daemon.env": SYSTEM_CONFIG_DIR / ENV_FILE_NAME,
}
_USER = ("wake-daemon.service", "wake-receiver.service")

# Settings that may be made in a shell's profile, which systemd does not read.
_INHERITED = ("PATH", "TMUX_TMPDIR", "WAKE_ENV_FILE", "XDG_CONFIG_HOME", "XDG_STATE_HOME")


@dataclass(frozen=True, slots=True)
class UnitFile:
    """One file for systemd, and where it belongs."""

    path: Path
    text: str

    def install(self, root: Path) -> str:
        """An env file that is there holds someone's settings, and is kept."""
        target = root / self.path.relative_to("/")
        if target.name == ENV_FILE_NAME and target.exists():
            return f"Kept {target}"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(self.text)
        return f"Wrote {target}"


def system_files() -> Iterator[UnitFile]:
    for name, path in _SYSTEM.items():
        yield UnitFile(path, _render(name))


def user_files() -> Iterator[UnitFile]:
    for name in _USER:
        yield _user_unit(name, _render(f"user/{name}"), _INHERITED)


def team_file(project: Path) -> UnitFile:
    """Each project has a unit of its own, named as its team's folder is."""
    folder = str(project).replace("%", "%%")
    if not folder.isprintable() or folder != folder.rstrip("\\ "):
        raise Refused(f"A systemd unit cannot name the folder {folder!r}")
    text = _render("user/wake-team.service").replace("PROJECT", folder)
    name = f"wake-team-{folder_for(project).name}.service"
    return _user_unit(name, text, (*_INHERITED, "WAKE_STATE_DIR", "WAKE_GRAPH_DB"))


def next_steps(files: Sequence[UnitFile], *, system: bool) -> list[str]:
    if not system:
        names = " ".join(file.path.stem for file in files)
        return ["systemctl --user daemon-reload", f"systemctl --user enable --now {names}"]
    return [
        "systemd-sysusers && systemd-tmpfiles --create wake-daemon.conf",
        f"runuser -u wake-daemon -- {shlex.join(own_command())} init",
        "systemctl daemon-reload && systemctl enable --now wake-daemon",
    ]


def hidden_from_the_service() -> bool:
    """The system unit cannot see home folders, or another /tmp than its own."""
    needed = (Path(own_command()[0]).resolve(), Path(sys.executable).resolve())
    return any(path.parts[1] in ("home", "root", "tmp") for path in needed)


def _user_unit(name: str, text: str, inherited: Sequence[str]) -> UnitFile:
    settings = [f"{each}={os.environ[each]}" for each in inherited if os.environ.get(each)]
    environment = "".join(f"Environment={_quoted(each)}\n" for each in settings)
    path = platformdirs.user_config_path("systemd") / "user" / name
    return UnitFile(path, text.replace("\nRestart=", f"\n{environment}Restart=", 1))


def _render(name: str) -> str:
    text = (files(__name__) / "files" / name).read_text()
    return text.replace("/usr/bin/env wake-daemon", " ".join(map(_quoted, own_command())))


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"' if re.search(r"[\s'\"\\]", word) else escaped
