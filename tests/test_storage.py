import sqlite3
from contextlib import closing

import pytest

from wake_daemon.errors import ConfigError
from wake_daemon.storage.sqlite import Format, sqlite_uri

FIRST = "CREATE TABLE t (a); INSERT INTO t VALUES (1)"


def test_migrations_run_once_each_and_keep_the_data(tmp_path):
    Format("test file", 7, [FIRST]).open(tmp_path / "db").close()
    for _ in range(2):
        newer = Format("test file", 7, [FIRST, "ALTER TABLE t ADD b DEFAULT 2"])
        with closing(newer.open(tmp_path / "db")) as db:
            assert db.execute("SELECT * FROM t").fetchall() == [(1, 2)]


def test_a_failed_migration_leaves_the_old_version(tmp_path):
    with pytest.raises(sqlite3.OperationalError):
        Format("test file", 7, [FIRST, "DELETE FROM t; nonsense"]).open(tmp_path / "db")
    with closing(Format("test file", 7, [FIRST]).open(tmp_path / "db")) as db:
        assert db.execute("SELECT * FROM t").fetchall() == [(1,)]


def test_a_foreign_or_damaged_file_is_refused(tmp_path):
    Format("other file", 8, [FIRST]).open(tmp_path / "foreign").close()
    (tmp_path / "damaged").write_bytes(b"x" * 4096)
    for name in ("foreign", "damaged"):
        with pytest.raises(ConfigError, match="is damaged or is no test file"):
            Format("test file", 7, [FIRST]).open(tmp_path / name)


def test_a_file_name_is_never_taken_for_uri_syntax(tmp_path):
    path = tmp_path / "a b?mode=rwc#%41é.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 7")
    with closing(sqlite3.connect(sqlite_uri(path, "ro"), uri=True)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (7,)
