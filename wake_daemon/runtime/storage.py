"""Opening the SQLite files that are ours alone: private, versioned and migrated."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wake_daemon.errors import ConfigError

_NO_DATABASE = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    application_id: int
    migrations: Sequence[str]  # the format's version is their number; released ones never change

    def version_of(self, db: sqlite3.Connection, path: Path) -> int:
        """The file's version, 0 for an empty one. Refuses what this release cannot read."""
        foreign = ConfigError(f"{path} is damaged or is no {self.name}; move it away to start anew")
        try:
            owner, version, tables = db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master)"
                " FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in _NO_DATABASE:
                raise foreign from None
            raise
        if version > len(self.migrations):
            raise ConfigError(
                f"{path} has format version {version}, newer than this release's"
                f" {len(self.migrations)}; upgrade wake-daemon"
            )
        if tables and owner != self.application_id:
            raise foreign
        return int(version)

    def open(self, path: Path) -> sqlite3.Connection:
        """Open for writing, creating or migrating the file as needed."""
        if not path.exists():
            path.touch(mode=0o600)
        db = sqlite3.connect(
            path, timeout=0.25, isolation_level="IMMEDIATE", check_same_thread=False
        )
        try:
            found = self.version_of(db, path)
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            for version, script in enumerate(self.migrations[found:], start=found + 1):
                db.executescript(
                    f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {self.application_id};"
                    f" PRAGMA user_version = {version}; COMMIT"
                )
        except BaseException:
            db.close()
            raise
        return db


def make_private_folder(path: Path) -> None:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"cannot create the folder {path}: {error.strerror}") from None
