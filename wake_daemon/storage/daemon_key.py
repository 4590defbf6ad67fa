"""The daemon's Ed25519 key: a private file in its state folder, and the public half for others.

A command does not always have the daemon's state folder, as when the daemon runs under another
account. A daemon whose graph lies outside its state folder therefore publishes its public key in a
file beside the graph, where every user of the graph finds it.
"""

import json
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from wake_daemon.config.settings import Settings
from wake_daemon.errors import ConfigError
from wake_daemon.process.files import make_private_folder, read_text
from wake_daemon.wire import ed25519

KEY_FILE = "signing.key"


class KeyUnusable(ConfigError):
    """A key's file cannot be used. The `problem` is a clause, and the `remedy` is a sentence."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}. {remedy}")
        self.problem, self.remedy = problem, remedy


class DaemonKey:
    """The key of the daemon that serves the graph of these settings.

    The file is read each time, so a running daemon signs with a new key as soon as it is replaced.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.path = settings.state_dir / KEY_FILE
        self._published = Path(f"{settings.graph_path.resolve()}.pub")

    def read(self) -> Ed25519PrivateKey | None:
        """The private key in this state folder, or None if there is none."""
        try:
            return ed25519.parse_private_key(self.path.read_text("utf-8-sig").strip())
        except FileNotFoundError:
            return None
        except OSError as error:
            problem, remedy = f"cannot be read ({error.strerror})", "Mend that"
        except ValueError:
            problem, remedy = "is damaged", "Restore it from a backup"
        raise KeyUnusable(
            f"the daemon's key {self.path} {problem}", f"{remedy}, or run `wake-daemon key rotate`."
        )

    def read_or_create(self) -> Ed25519PrivateKey:
        """If several processes create the key at once, they all end up with the first one."""
        if key := self.read():
            return key
        # Unlike a rename, a link fails if the name is taken.
        with self._new_key() as draft, suppress(FileExistsError):
            self.path.hardlink_to(draft)
        if key := self.read():
            return key
        raise KeyUnusable(f"the daemon's key {self.path} is a link to nothing", "Mend the link.")

    def rotate(self) -> None:
        """Replace the key, even a damaged one."""
        if command := self.command_for_daemon("key rotate"):
            raise KeyUnusable("the daemon's key is not in your state folder", f"Run `{command}`.")
        with self._new_key() as draft:
            draft.replace(self.path)
        if self._published.exists():
            self.publish(self.read_or_create())

    def public_key(self) -> str:
        """The key for a manifest, as `whpk_…`. A key that is ours and is missing is created."""
        if published := self._published_elsewhere():
            return published[0]
        if self._is_another_accounts():
            raise KeyUnusable(
                f"the daemon has not yet published its public key in {self._published}",
                "Start the daemon, and try again.",
            )
        return ed25519.format_public_key(self.read_or_create())

    def publish(self, key: Ed25519PrivateKey) -> None:
        """Put the public key beside the graph, unless the private key is in that folder too."""
        folder = self._settings.state_dir.resolve()
        try:
            if self._published.parent == folder:
                self._published.unlink(missing_ok=True)  # a daemon with another folder left it
                return
            notice = {"publicKey": ed25519.format_public_key(key), "stateDir": str(folder)}
            with _draft(self._published.parent, json.dumps(notice), 0o644) as draft:
                draft.replace(self._published)
        except OSError as error:
            raise _unwritable(self._published, error) from None

    def command_for_daemon(self, arguments: str) -> str | None:
        """How to run a command so that it has the private key. None if this process has it."""
        words = []
        if published := self._published_elsewhere():
            folder = published[1]
            words = [
                "env",
                f"WAKE_STATE_DIR={folder}",
                f"WAKE_GRAPH_DB={self._settings.graph_path}",
            ]
        elif self._is_another_accounts():
            folder = self._settings.state_dir
        else:
            return None
        with suppress(OSError, KeyError):
            if folder.stat().st_uid != os.geteuid():
                words = ["sudo", "-u", folder.owner(), *words]
        return f"{shlex.join([*words, 'wake-daemon'])} {arguments}"

    def _is_another_accounts(self) -> bool:
        return self._settings.receiver_dir != self._settings.state_dir

    def _published_elsewhere(self) -> tuple[str, Path] | None:
        """The published key and its daemon's state folder, unless that folder is our own."""
        if not self._published.exists():
            return None
        try:
            notice = json.loads(read_text(self._published))
            public_key, folder = str(notice["publicKey"]), Path(notice["stateDir"])
            ed25519.parse_public_key(public_key)
        except (ConfigError, ValueError, LookupError, TypeError, RecursionError):
            raise KeyUnusable(
                f"{self._published} cannot be read", "Restart the daemon, which writes it again."
            ) from None
        is_ours = folder == self._settings.state_dir.resolve() and not self._is_another_accounts()
        return None if is_ours else (public_key, folder)

    @contextmanager
    def _new_key(self) -> Iterator[Path]:
        """A draft of the key file, with a fresh key."""
        make_private_folder(self.path.parent)
        text = ed25519.format_private_key(Ed25519PrivateKey.generate())
        try:
            with _draft(self.path.parent, text, 0o600) as draft:
                yield draft
        except OSError as error:
            raise _unwritable(self.path, error) from None


def _unwritable(path: Path, error: OSError) -> KeyUnusable:
    return KeyUnusable(f"cannot write {path}: {error.strerror}", "Mend that, and try again.")


@contextmanager
def _draft(folder: Path, line: str, mode: int) -> Iterator[Path]:
    """A temporary file whose text is on the disk, so that no crash leaves half of it in place."""
    descriptor, name = tempfile.mkstemp(dir=folder)
    try:
        with os.fdopen(descriptor, "w") as file:
            os.fchmod(descriptor, mode)
            print(line, file=file, flush=True)
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
