"""Lock files, which keep a second copy of a service off a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wake_daemon.errors import ConfigError, WakeDaemonError
from wake_daemon.process.files import make_private_folder

# A POSIX lock belongs to the whole process, and closing any descriptor of its file releases it.
# So the files that this process has locked are listed here, and are never opened a second time.
_held: set[Path] = set()


class Lock:
    """A lock file that this process holds. The kernel releases it if the process is killed."""

    def __init__(self, path: Path, holder: str) -> None:
        self._path = path
        self._taken = (
            f"another {holder} is already running on the state folder {path.parent};"
            " stop it, or set another WAKE_STATE_DIR"
        )
        if path.resolve() in _held:
            raise WakeDaemonError(self._taken)
        self._descriptor = self._take()

    def restore_if_deleted(self) -> None:
        """Lock a new file if ours was removed. Raises if a second copy has been quicker."""
        with suppress(FileNotFoundError):
            if os.path.samestat(self._path.stat(), os.fstat(self._descriptor)):
                return
        make_private_folder(self._path.parent)
        removed, self._descriptor = self._descriptor, self._take()
        os.close(removed)

    def release(self) -> None:
        os.close(self._descriptor)

    def _take(self) -> int:
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise ConfigError(f"cannot write in {self._path.parent}: {error.strerror}") from None
        try:
            os.lockf(descriptor, os.F_TLOCK, 0)
        except (BlockingIOError, PermissionError):
            os.close(descriptor)
            raise WakeDaemonError(self._taken) from None
        return descriptor


@contextmanager
def holding_lock(path: Path, holder: str) -> Iterator[Lock]:
    lock, real_path = Lock(path, holder), path.resolve()
    _held.add(real_path)
    try:
        yield lock
    finally:
        _held.discard(real_path)
        lock.release()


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
