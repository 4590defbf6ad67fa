"""Keeping a host's sign-in, in the sandbox, equal to the user's own.

A host replaces that file when it refreshes its token, and the old token then stops working. A file
that is mounted cannot be replaced, so each side has its own, and a change is copied to the other.
"""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path

_MOST_BYTES = 16 * 2**20


class Mirror:
    """One JSON file outside, and its twin in a scratch folder."""

    def __init__(self, inside: Path, outside: Path) -> None:
        # The agent may put links anywhere in its scratch folder. So the file is only ever reached
        # through this descriptor, which is opened before the agent starts.
        self._inside = _Side(inside)
        outside.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._outside = _Side(Path(os.path.realpath(outside)))

    def update(self) -> None:
        # A file that is missing, or that is no JSON because it is half written, is not copied.
        with suppress(OSError, ValueError, RecursionError):
            if self._outside.has_changed():
                self._inside.write(self._outside.read())
        with suppress(OSError, ValueError, RecursionError):
            if self._inside.has_changed() and self._is_a_refresh(content := self._inside.read()):
                self._outside.write(content)

    def _is_a_refresh(self, content: bytes) -> bool:
        """Only OAuth tokens are ever refreshed, so no other type of sign-in may come from inside.

        Some types say where the user's own copy fetches its settings, or which file it sends.
        """
        fixed = _fixed_sign_ins(content)
        return not fixed or fixed == _fixed_sign_ins(self._outside.read())


def _fixed_sign_ins(content: bytes) -> dict[str | None, object]:
    """A file holds one sign-in, or one for each provider."""
    whole = json.loads(content)
    entries = [(None, whole), *whole.items()] if isinstance(whole, dict) else []
    return {
        name: each
        for name, each in entries
        if isinstance(each, dict) and each.get("type", "oauth") != "oauth"
    }


class _Side:
    def __init__(self, path: Path) -> None:
        self._folder, self._name = os.open(path.parent, os.O_RDONLY), path.name
        self._seen: tuple[int, ...] = ()

    def has_changed(self) -> bool:
        found = os.stat(self._name, dir_fd=self._folder, follow_symlinks=False)
        seen, self._seen = self._seen, _stamp(found)
        return seen != self._seen and stat.S_ISREG(found.st_mode)

    def read(self) -> bytes:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(self._name, flags, dir_fd=self._folder), "rb") as file:  # noqa: PTH123
            content = file.read(_MOST_BYTES) or b""
        json.loads(content)
        return content

    def write(self, content: bytes) -> None:
        draft = f".{self._name}.{os.urandom(8).hex()}"
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(draft, flags, 0o600, dir_fd=self._folder), "wb", buffering=0) as file:  # noqa: PTH123
            if file.write(content) != len(content):
                raise OSError("the disk is full")
            os.replace(draft, self._name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
            self._seen = _stamp(os.fstat(file.fileno()))


def _stamp(found: os.stat_result) -> tuple[int, ...]:
    return found.st_ino, found.st_size, found.st_mtime_ns
