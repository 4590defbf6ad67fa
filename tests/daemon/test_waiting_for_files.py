"""What goes on, and what must not be lost, while the state file or the record is being written."""

import sqlite3
import threading
from contextlib import closing, contextmanager

import anyio
import pytest

from tests.support.desk import ACCEPTED, DUPLICATE
from tests.support.rig import HANG, OK, START
from wake_daemon.storage.record import RECORD, open_record
from wake_daemon.storage.service_database import ServiceDatabase

ADD = "INSERT INTO handed (seat, source_id, at) VALUES ('@builder', ?, 0)"


@pytest.fixture(autouse=True)
def long_patience(monkeypatch):
    """A write that waited on the event loop would give up before the test could end its lock."""
    monkeypatch.setattr("wake_daemon.storage.sqlite._PATIENCE_SECONDS", 20)


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        yield


async def next_write(file):
    """An event that is set when the file's next transaction asks for the write lock."""
    began = threading.Event()
    async with file.using() as db:
        await db.set_trace_callback(lambda sql: sql.startswith("BEGIN") and began.set())
    return began


async def happened(event):
    assert await anyio.to_thread.run_sync(event.wait, 20)


def handed(folder):
    with closing(sqlite3.connect(folder / "receiver.sqlite")) as db:
        return sorted(each for (each,) in db.execute("SELECT source_id FROM handed"))


async def test_the_receiver_works_while_the_daemon_waits_for_its_state_file(rig, desk):
    desk.serve("print")
    rig.graph.retarget(rig.sub, coalesceWindow=0)
    message = rig.graph.send()
    write = await next_write(rig.store.file)
    async with anyio.create_task_group() as group:
        with locked(rig.store.file.path):
            group.start_soon(rig.run, 0)
            await happened(write)
            assert (await desk.wake(), rig.sent) == (ACCEPTED, [])
    assert (rig.sent, rig.logged("state.unavailable")) == ([[message]], [])


async def test_the_daemon_works_while_the_receiver_waits_for_its_record(rig, desk):
    desk.serve("print")
    async with anyio.create_task_group() as group:
        with locked(desk.folder / "receiver.sqlite"):
            group.start_soon(desk.wake, ["a"])
            await anyio.wait_all_tasks_blocked()
            message = rig.graph.send()
            await rig.run(150)
            assert (rig.sent, handed(desk.folder)) == ([[message]], [])
    assert (handed(desk.folder), rig.logged("record.unavailable")) == (["a"], [])
    assert await desk.wake(["a"]) == DUPLICATE


async def test_an_answer_that_comes_during_a_commit_is_kept(rig):
    rig.script = [HANG]
    message = rig.graph.send()
    await rig.run(150)
    rig.graph.seat("@newcomer")
    write = await next_write(rig.store.file)
    async with anyio.create_task_group() as group:
        with locked(rig.store.file.path):
            group.start_soon(rig.run, 0)
            await happened(write)
            rig.answer(rig.posts[0], OK)
    await rig.restart()
    await rig.run(1000)
    assert rig.sent == [[message]]


async def test_a_commit_that_is_cancelled_is_made_once(rig):
    message = rig.graph.send()
    write = await next_write(rig.store.file)
    async with anyio.create_task_group() as group:
        with locked(rig.store.file.path):
            group.start_soon(rig.step)
            await happened(write)
            group.cancel_scope.cancel()
    await rig.daemon.finish()
    await rig.restart()
    await rig.run(1000)
    assert (rig.timeline, rig.logged("state.unavailable")) == ([(150, [message])], [])


async def test_a_failed_transaction_neither_spoils_nor_joins_another(tmp_path):
    async def write(*source_ids):
        await file.run(lambda db: file.write_all(db, [(ADD, [(each,)]) for each in source_ids]))

    async def fail():
        with pytest.raises(sqlite3.OperationalError, match="NOT NULL"):
            await write("x", "y", None)

    async with (
        ServiceDatabase(RECORD, tmp_path / "receiver.sqlite") as file,
        anyio.create_task_group() as group,
    ):
        group.start_soon(fail)
        group.start_soon(write, "a")
        group.start_soon(write, "b", "c", "d", "e")
    assert handed(tmp_path) == ["a", "b", "c", "d", "e"]


async def test_events_that_are_added_during_a_write_outlast_their_own_failed_write(tmp_path, logs):
    async with open_record(tmp_path, lambda: START) as record:
        async with record.file.using() as db:
            await db.execute(
                "CREATE TRIGGER no BEFORE INSERT ON handed WHEN new.source_id = 'b'"
                " BEGIN SELECT RAISE(ABORT, 'full'); END"
            )
        async with anyio.create_task_group() as group:
            group.start_soon(record.add, "@builder", ["a"])
            group.start_soon(record.add, "@builder", ["b"])
        assert (handed(tmp_path), await record.holds_all("@builder", ["a", "b"])) == (["a"], True)


async def test_a_closed_file_leaves_no_thread_and_starts_none(tmp_path):
    async with open_record(tmp_path, lambda: START) as record:
        before = set(threading.enumerate())
        await record.add("@builder", ["a"])
        [thread] = set(threading.enumerate()) - before
    thread.join(20)
    assert not thread.is_alive()
    with pytest.raises(sqlite3.OperationalError, match="closed"):
        await record.holds_all("@builder", ["a"])
