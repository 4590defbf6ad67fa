"""Placeholders: what stands at a guarded path that does not exist, so that it can be mounted on.

One is an empty folder or, where a program would trip over a folder, a file that sets nothing. It is
known by its sticky bit, so one that a killed warden left is removed by the next. Sandboxes may
share it, and the last to end removes it. Meanwhile it is in git's list of files to ignore.
"""

import fcntl
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wake_daemon.sandbox.policy import Policy, is_within, real

_OPENCODE = b'{"$schema": "https://opencode.ai/config.json"}\n'  # it would add that key itself
_FILES = {
    ".claude.json": b"{}\n",
    ".gitconfig": b"",
    ".mcp.json": b'{"mcpServers": {}}\n',
    "commondir": b".\n",
    "config.worktree": b"",
    "opencode.json": _OPENCODE,
    "opencode.jsonc": _OPENCODE,
}
_FILE_MODE, _FOLDER_MODE = stat.S_ISVTX | 0o600, stat.S_ISVTX | 0o700


@contextmanager
def holding(path: Path, git_excludes: tuple[Path, Path] | None) -> Iterator[None]:
    """See to it that the path exists during the block, and leave nothing of ours behind."""
    with _taking_turns(path.parent):
        if not os.path.lexists(path):
            _set_ignored(path, git_excludes, ignored=True)
            _make(path)
        held = os.open(path, os.O_RDONLY) if _is_placeholder(path) else None
        if held is not None:
            fcntl.flock(held, fcntl.LOCK_SH)
    try:
        yield
    finally:
        if held is not None:
            # Removing it under another sandbox would take that one's mount away.
            with suppress(OSError), _taking_turns(path.parent):
                try:
                    fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(path)
                    _set_ignored(path, git_excludes, ignored=False)
                finally:
                    os.close(held)


def sweep(policy: Policy) -> None:
    """Remove the placeholders that a killed warden left, unless another sandbox holds them."""
    writable = [real(each) for each in policy.writable]
    for guarded in map(real, policy.guarded):
        path = next(filter(os.path.lexists, (guarded, *guarded.parents)))
        if is_within(path.parent, writable) and _is_placeholder(path):
            with suppress(OSError), holding(path, policy.git_excludes):
                pass


def _make(path: Path) -> None:
    if path.name in _FILES:
        # Git reads `commondir` at any moment, and would fail on an empty one.
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        with draft.open("xb") as file:
            file.write(_FILES[path.name])
            os.fchmod(file.fileno(), _FILE_MODE)
        draft.replace(path)
    else:
        path.mkdir()
        path.chmod(_FOLDER_MODE)


def _remove(path: Path) -> None:
    """If the owner has put something of their own there meanwhile, it stays."""
    if not _is_placeholder(path):
        return
    if path.is_dir() and not any(path.iterdir()):
        path.rmdir()
    elif path.is_file() and path.read_bytes() == _FILES.get(path.name):
        path.unlink()
    else:
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~stat.S_ISVTX)


def _is_placeholder(path: Path) -> bool:
    return os.path.lexists(path) and stat.S_IMODE(path.lstat().st_mode) in (
        _FILE_MODE,
        _FOLDER_MODE,
    )


def _set_ignored(path: Path, git_excludes: tuple[Path, Path] | None, *, ignored: bool) -> None:
    if git_excludes is None:
        return
    top, file = git_excludes
    if not path.is_relative_to(top) or path.is_relative_to(file.parents[1]):
        return
    pattern = re.sub(r"([][*?\\ ])", r"\\\1", str(path.relative_to(top))).replace("\n", "?")
    entry = os.fsencode(f"\n# While wake-daemon runs an agent: {str(path)!r}\n/{pattern}\n")
    file.parent.mkdir(exist_ok=True)
    with file.open("a+b") as excludes:
        fcntl.flock(excludes, fcntl.LOCK_EX)
        excludes.seek(0)
        before = excludes.read()
        if ignored and entry not in before:
            excludes.write(entry)
        elif not ignored and entry in before:
            excludes.truncate(before.index(entry))
            excludes.write(before.partition(entry)[2])


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """Wardens that start and end at the same time make and remove a placeholder one at a time."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
