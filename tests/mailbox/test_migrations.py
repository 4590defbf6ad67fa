"""The graph's migrations, tried with a second format that exists only here."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.rig import START
from wake_daemon.config.settings import Settings
from wake_daemon.delivery.daemon.service import running_daemon
from wake_daemon.storage.graph import connection, schema
from wake_daemon.storage.graph.connection import create_graph, migrate_if_allowed, open_graph
from wake_daemon.storage.graph.mail import Selection, count_mail
from wake_daemon.storage.sqlite import Format

NEW_MAIL_ROWS = f"SELECT *, NULL AS novel FROM ({schema.MAIL_ROWS})"
SECOND_FORMAT = f"""
ALTER TABLE Mail ADD novel;
DROP VIEW MailRows;
CREATE VIEW MailRows AS {NEW_MAIL_ROWS};
CREATE TABLE Runs AS SELECT 'one; only' AS note
"""


@pytest.fixture
def old(team, tmp_path, monkeypatch):
    """A graph with one message, written before the second format came."""
    team.send(team.ann, "@bob")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, SECOND_FORMAT])
    monkeypatch.setattr(schema, "MAIL_ROWS", NEW_MAIL_ROWS)
    return tmp_path / "team.sqlite"


def is_migrated(path):
    with closing(sqlite3.connect(path)) as db:
        return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'Runs'").fetchone())


@pytest.mark.parametrize("write", [False, True])
def test_a_writer_migrates_and_a_reader_sees_the_new_shape_without(old, write):
    for _ in range(2):
        with closing(open_graph(old, write=write)) as db:
            assert count_mail(db, Selection("@bob")) == 1
            assert db.execute("SELECT novel FROM Mail").fetchall() == [(None,)]
            assert db.schema_cookie == db.execute("PRAGMA schema_version").fetchone()[0]
    assert is_migrated(old) == write


def test_a_new_graph_has_run_every_migration(old, tmp_path):
    create_graph(tmp_path / "new", START)
    assert is_migrated(tmp_path / "new")


def test_the_loser_of_a_race_does_not_migrate_again(old, monkeypatch):
    def after_a_rival(self, db, path):
        monkeypatch.setattr(Format, "migrate", migrate)
        open_graph(old, write=True).close()
        migrate(self, db, path)

    migrate = Format.migrate
    monkeypatch.setattr(Format, "migrate", after_a_rival)
    with closing(open_graph(old, write=True)) as db:
        assert db.execute("SELECT note FROM Runs").fetchall() == [("one; only",)]


def test_a_failed_migration_changes_nothing(old):
    schema.MIGRATIONS[-1] += "; nonsense"
    with pytest.raises(sqlite3.OperationalError):
        open_graph(old, write=True)
    assert not is_migrated(old)


async def test_the_daemon_migrates_as_it_starts(old, tmp_path, logs):
    async with running_daemon(Settings(state_dir_setting=tmp_path / "state", graph_setting=old)):
        assert is_migrated(old)


def test_a_graph_that_we_may_only_read_is_left_as_it_is(old, monkeypatch):
    connect = sqlite3.connect  # file modes would not stop a test that runs as root

    def read_only(name, **options):
        return connect(str(name).replace("mode=rw", "mode=ro"), **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    migrate_if_allowed(old)
    assert not is_migrated(old)


@pytest.mark.parametrize("shape", ["neo-3"])
def test_neos_graph_is_never_migrated(old, monkeypatch):
    open_graph(old, write=True).close()
    assert not is_migrated(old)

    def for_reading_only(path, patience):
        return open_graph(path, patience=patience)

    monkeypatch.setattr(connection, "open_graph", for_reading_only)
    migrate_if_allowed(old)
