"""A hook must not disturb its agent, so it leaves its last failure in a file for `doctor`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wake_daemon.fields import printable
from wake_daemon.process.files import make_private_folder

_MOST_CHARACTERS = 500
_STANDING, _PAST = "hook-failure", "past-hook-failure"


class HookFailure(NamedTuple):
    """The last failure of one seat's hooks."""

    path: Path
    seat: str | None  # None if the hook did not get as far as knowing it
    cause: str
    at: int
    is_past: bool  # a hook of that seat has worked since


def note_failure(folder: Path, seat: str | None, cause: str) -> None:
    make_private_folder(folder)
    path = _path(folder, _STANDING, seat)
    path.touch(mode=0o600)
    path.write_text(printable(cause[:_MOST_CHARACTERS]), encoding="utf-8")


def note_success(folder: Path, seat: str) -> None:
    with suppress(FileNotFoundError):
        _path(folder, _STANDING, seat).replace(_path(folder, _PAST, seat))


def read_failures(folder: Path) -> list[HookFailure]:
    failures = []
    for path in sorted(folder.glob(f"*{_STANDING}*")):
        with suppress(OSError):
            kind, at_sign, name = path.name.partition("@")
            cause = path.read_text(encoding="utf-8", errors="replace")
            at = int(path.stat().st_mtime * 1000)
            failures.append(HookFailure(path, at_sign + name or None, cause, at, kind == _PAST))
    return failures


def _path(folder: Path, kind: str, seat: str | None) -> Path:
    return folder / (kind + (seat or "")[:100].replace(os.sep, "_"))
