"""Lock files, which keep a second copy of a service off a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wake_daemon.errors import ConfigError, WakeDaemonError

# A POSIX lock belongs to the whole process, and closing any descriptor of its file releases it.
# So the files that this process has locked are listed here, and are never opened a second time.
_held: set[Path] = set()


@contextmanager
def holding_lock(path: Path, holder: str) -> Iterator[None]:
    """Hold `path` for the block. The kernel releases it if the process is killed."""
    taken = WakeDaemonError(
        f"another {holder} is already running on the state folder {path.parent};"
        " stop it, or set another WAKE_STATE_DIR"
    )
    real_path = path.resolve()
    if real_path in _held:
        raise taken
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise ConfigError(f"cannot write in {path.parent}: {error.strerror}") from None
    try:
        try:
            os.lockf(descriptor, os.F_TLOCK, 0)
        except (BlockingIOError, PermissionError):
            raise taken from None
        _held.add(real_path)
        yield
    finally:
        _held.discard(real_path)
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    """Asks without taking the lock, since that could make a starting service give up."""
    if path.resolve() in _held:
        return True
    try:
        lock = path.open("rb")
    except FileNotFoundError:
        return False
    with lock:
        try:
            os.lockf(lock.fileno(), os.F_TEST, 0)
        except (BlockingIOError, PermissionError):
            return True
    return False
