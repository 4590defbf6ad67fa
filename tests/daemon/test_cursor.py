import sqlite3
from contextlib import closing

import pytest

from tests.support.graph import SHAPES, GraphWriter
from tests.support.rig import Rig
from wake_daemon.scheduling.inputs.log_position import PositionLoss

pytestmark = pytest.mark.parametrize("shape", SHAPES)


def losses(rig):
    return [PositionLoss(reason) for (reason,) in rig.logged("cursor.placed", "reason")][1:]


def remove(rig, pattern):
    for path in rig.folder.glob(pattern):
        path.unlink()


async def test_lost_state_catches_up_on_mail_and_replays_no_history(rig):
    rig.graph.subscribe("@builder", "PERMISSION_GRANTED")
    await rig.crash()
    remove(rig, "state.sqlite*")
    grant = rig.graph.edge("@builder", "CAN_REPLY_TO", "@planner")
    rig.graph.pulse()
    rig.graph.send(readAt="x")
    unread = [rig.graph.send(), rig.graph.send("AGENT:*")]
    await rig.start()
    await rig.run(0)
    rig.graph.update(grant, weight=0.5)
    await rig.run(1000)
    assert (rig.sent, losses(rig)) == ([unread], [PositionLoss.NO_CURSOR])


@pytest.mark.parametrize("restart", [False, True])
async def test_a_compacted_log_goes_on_from_its_oldest_row(rig, restart):
    announced = rig.graph.send()
    await rig.run(200)
    in_the_gap = rig.graph.send()
    rig.graph.db.execute("DELETE FROM GraphLog")
    pulse = rig.graph.pulse()
    if restart:
        await rig.restart()
    await rig.run(1000)
    assert (rig.sent, losses(rig)) == ([[announced], [in_the_gap, pulse]], [PositionLoss.COMPACTED])


async def test_an_emptied_log_is_followed_when_it_grows_again(rig):
    rig.graph.db.execute("DELETE FROM GraphLog")
    await rig.run(10)
    await rig.restart()
    pulse = rig.graph.pulse()
    await rig.run(1000)
    assert (rig.sent, losses(rig)) == ([[pulse]], [PositionLoss.COMPACTED])


async def test_compaction_behind_the_cursor_changes_nothing(rig):
    rig.graph.db.execute("DELETE FROM GraphLog WHERE log_id < ?", [rig.graph.head])
    pulse = rig.graph.pulse()
    await rig.run(1000)
    assert (rig.sent, losses(rig)) == ([[pulse]], [])


@pytest.mark.parametrize("later_rows", [0, 20])
async def test_a_restored_graph_is_recognised_even_when_its_log_has_regrown(rig, later_rows):
    announced = rig.graph.send()
    with closing(sqlite3.connect(":memory:")) as backup:
        rig.graph.db.backup(backup)
        for _ in range(3):
            rig.graph.send("@reviewer")
        await rig.run(200)
        backup.backup(rig.graph.db)
    missed = rig.graph.send()
    for _ in range(later_rows):
        rig.graph.pulse()
    await rig.run(1000)
    assert (rig.sent, losses(rig)) == ([[announced], [missed]], [PositionLoss.OTHER_GRAPH])


async def test_a_graph_swapped_under_the_daemon_brings_its_own_routes(rig, shape):
    other = GraphWriter(rig.folder / "other.sqlite", shape, rig.graph.clock)
    other.subscribe("@reviewer")
    other.send()
    waiting = other.send("@reviewer")
    other.db.close()
    rig.graph.db.close()
    remove(rig, "graph.sqlite*")
    await rig.run(1)
    other.path.rename(rig.graph.path)
    await rig.run(1000)
    assert (rig.sent, losses(rig)) == ([[waiting]], [PositionLoss.OTHER_GRAPH])
    assert len(rig.logged("graph.unavailable")) == len(rig.logged("graph.recovered")) == 1


async def test_no_read_transaction_stays_open(rig):
    rig.graph.send()
    await rig.run(200)
    assert rig.graph.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)


async def test_a_head_that_falls_back_to_the_cursor_ends_the_lag(rig, monkeypatch):
    monkeypatch.setattr("wake_daemon.storage.graph.log.PAGE_ROWS", 3)
    for _ in range(10):
        rig.graph.pulse()
    await rig.step()
    rig.graph.db.execute(
        "DELETE FROM GraphLog WHERE log_id > ?", [rig.daemon.pump.position.cursor.log_id]
    )
    await rig.run(0)
    assert rig.daemon.pump.lag == 0


@pytest.mark.parametrize("trimmed", [False, True])
async def test_a_backup_restored_onto_a_fresh_install_replays_nothing(
    tmp_path, logs, shape, trimmed
):
    async with Rig(tmp_path, logs) as rig:
        await rig.run(0)
        backup = GraphWriter(tmp_path / "backup.sqlite", shape, rig.graph.clock)
        backup.subscribe("@builder")
        backup.db.execute("DELETE FROM GraphLog WHERE ?", [trimmed])
        backup.pulse()
        unread = backup.send()
        backup.db.backup(rig.graph.db)
        await rig.run(1000)
    assert (rig.sent, losses(rig)) == ([[unread]], [PositionLoss.OTHER_GRAPH])
