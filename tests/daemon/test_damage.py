"""Files that are damaged, removed or read-only, and what the commands say about them."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from tests.support.desk import ACCEPTED, DUPLICATE
from tests.support.rig import Rig
from wake_daemon.cli.app import build_app
from wake_daemon.errors import ConfigError
from wake_daemon.process.locks import holding_lock
from wake_daemon.storage.service_database import ServiceDatabase
from wake_daemon.storage.state.schema import STATE

pytestmark = pytest.mark.anyio


def spoil(path, table):
    """Overwrite a table's first page, and make open connections forget the pages they hold."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        found = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
        db.execute(f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]}")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with path.open("r+b") as file:
        file.seek((found[0] - 1) * 4096 if found else 100)
        file.write(b"\xff" * 3000)


def command(rig, *words):
    places = {"WAKE_STATE_DIR": str(rig.folder), "WAKE_GRAPH_DB": str(rig.graph.path)}
    result = CliRunner().invoke(build_app(words[0]), words, env=places)
    return f"{result.output} {result.exception}"


@pytest.mark.parametrize("table", ["sqlite_master", "events", "cursor", "events_by_source"])
async def test_a_state_file_found_damaged_at_the_start_is_rebuilt(rig, table):
    waiting = rig.graph.send("@builder")
    await rig.run(1)
    await rig.crash()
    spoil(rig.folder / "state.sqlite", table)
    await rig.start()
    await rig.run(300)
    assert rig.sent == [[waiting]]
    assert rig.logged("file.damaged", "path") == [(str(rig.folder / "state.sqlite"),)]
    assert (rig.folder / "state.sqlite.damaged").stat().st_mode & 0o777 == 0o600


async def test_a_row_that_cannot_be_decoded_is_damage(rig):
    waiting = rig.graph.send("@builder")
    await rig.run(1)
    with closing(sqlite3.connect(rig.store.file.path)) as db, db:
        db.execute("UPDATE events SET payload = CAST(x'7bff' AS TEXT)")
    await rig.restart()
    await rig.run(300)
    assert (rig.sent, len(rig.logged("file.damaged"))) == ([[waiting]], 1)


async def test_a_running_daemon_rebuilds_from_memory_and_repeats_nothing(rig):
    delivered = rig.graph.send("@builder")
    await rig.run(400)
    waiting = rig.graph.send("@builder")
    await rig.run(1)
    spoil(rig.folder / "state.sqlite", "events_by_source")
    late = rig.graph.send("@builder")
    await rig.run(1)
    assert len(rig.logged("file.damaged")) == 1
    await rig.restart()
    await rig.run(400)
    assert rig.sent == [[delivered], [waiting, late]]


async def test_a_disk_that_spoils_every_file_is_named_and_not_rebuilt_without_end(rig):
    for _ in range(4):
        spoil(rig.folder / "state.sqlite", "events_by_source")
        rig.graph.send("@builder")
        await rig.run(2)
    assert len(rig.logged("file.damaged")) == 3
    assert "state.sqlite" in rig.daemon.report.state.error


@pytest.mark.parametrize("pragma", ["user_version = 99", "application_id = 7"])
async def test_a_damaged_file_that_is_newer_or_foreign_is_refused_untouched(tmp_path, pragma):
    path = tmp_path / "state.sqlite"
    with closing(STATE.open(path)) as db:
        db.execute(f"PRAGMA {pragma}")
    spoil(path, "sqlite_master")
    before = path.read_bytes()
    with pytest.raises(ConfigError, match=r"upgrade|move it away"):
        async with ServiceDatabase(STATE, path):
            pass
    assert path.read_bytes() == before


async def test_a_damaged_record_is_set_aside_and_the_wake_goes_through(desk):
    desk.serve("print")
    spoil(desk.folder / "receiver.sqlite", "sqlite_autoindex_handed_1")
    assert [await desk.wake(["a"]), await desk.wake(["a"])] == [ACCEPTED, DUPLICATE]
    assert (desk.folder / "receiver.sqlite.damaged").exists()


@pytest.mark.parametrize(("name", "table"), [("state.sqlite", "cursor"), ("graph.sqlite", "Nodes")])
async def test_commands_that_read_name_the_damaged_file_and_leave_it(rig, name, table):
    await rig.crash()
    path = rig.folder / name
    spoil(path, table)
    before = path.read_bytes()
    for words in (["status"], ["why", "@builder"], ["doctor"], ["log"]):
        assert f"{path} is damaged" in command(rig, *words)
    assert path.read_bytes() == before


async def test_the_daemon_names_a_damaged_graph(rig):
    rig.graph.send("@builder")
    spoil(rig.graph.path, "Nodes")
    await rig.run(1)
    assert f"{rig.graph.path} is damaged" in rig.daemon.report.graph.error


async def test_why_names_a_full_disk(rig, monkeypatch):
    full = os.statvfs_result((4096, 4096, 100, 0, 0, 0, 0, 0, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda path: full)
    assert "is full, so no wake is sent" in " ".join(command(rig, "why", "@builder").split())


async def test_a_connection_that_cannot_write_is_replaced(rig):
    async with rig.store.file.using() as db:
        await db.execute("PRAGMA query_only = ON")
    sent = rig.graph.send("@builder", priority="high")
    await rig.run(10)
    assert rig.sent == [[sent]]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
async def test_a_state_file_that_was_read_only_is_opened_again(rig):
    await rig.crash()
    (rig.folder / "state.sqlite").chmod(0o400)
    await rig.start()
    sent = rig.graph.send("@builder", priority="high")
    await rig.run(1)
    assert rig.sent == []
    (rig.folder / "state.sqlite").chmod(0o600)
    await rig.run(10)
    assert rig.sent == [[sent]]


@pytest.mark.parametrize("removed", ["state.sqlite", "state.sqlite-wal", "state.sqlite*"])
async def test_a_removed_state_file_is_put_back_whole(tmp_path, logs, removed):
    async with Rig(tmp_path, logs) as rig:
        rig.graph.subscribe("@builder")
        await rig.run(0)
        sent = rig.graph.send("@builder")
        await rig.run(400)
        await rig.store.file.restore_if_deleted()
        for path in tmp_path.glob(removed):
            path.unlink()
        await rig.store.file.restore_if_deleted()
        await rig.store.file.restore_if_deleted()
        await rig.restart()
        await rig.run(400)
        assert (rig.sent, len(rig.logged("file.restored"))) == ([[sent]], 1)
        assert (tmp_path / "state.sqlite").stat().st_mode & 0o777 == 0o600


def test_a_removed_folder_is_made_and_locked_again(tmp_path, machine):
    folder = tmp_path / "state"
    folder.mkdir()
    with holding_lock(folder / "daemon.lock", "daemon") as lock:
        shutil.rmtree(folder)
        lock.restore_if_deleted()
        assert "another daemon" in machine.run("run", WAKE_STATE_DIR=folder).stderr
