import gc
import sqlite3
from contextlib import closing

import pytest

from tests.support.rig import FAILED, OK
from wake_daemon.config.settings import load_settings
from wake_daemon.delivery.daemon.heartbeat import Heartbeat
from wake_daemon.delivery.daemon.report import Health


def ask_state(rig, query):
    with closing(sqlite3.connect(rig.folder / "state.sqlite")) as db:
        return db.execute(query).fetchone()[0]


async def test_a_month_of_traffic_stops_growing(rig):
    rig.graph.subscribe("@reviewer")
    rig.graph.subscribe(rig.graph.seat("@paused", participationStatus="paused"))
    rig.respond = lambda attempt: FAILED if rig.now % 3 == 0 else OK
    sizes = []
    for day in range(30):
        for _ in range(4):
            passing = rig.graph.subscribe("@planner", url=f"http://127.0.0.1:9/{rig.now}")
            for _ in range(8):
                rig.graph.send("AGENT:*", "@builder")
            rig.graph.pulse()
            await rig.run(6 * 3600)
            rig.graph.delete(passing)
        rig.posts.clear()
        rig.logs.clear()
        if day in (14, 29):
            gc.collect()
            ours = sum(
                str(type(each).__module__).startswith("wake_daemon") for each in gc.get_objects()
            )
            sizes.append(
                (
                    ask_state(rig, "SELECT count(*) FROM events"),
                    ours,
                    ask_state(rig, "PRAGMA page_count"),
                )
            )
    assert sizes[1][:2] == sizes[0][:2]
    assert sizes[1][2] <= sizes[0][2] * 1.05


async def test_history_is_bounded_by_rows_but_never_forgets_too_soon(rig, monkeypatch):
    monkeypatch.setattr("wake_daemon.storage.state.store.HISTORY_ROWS", 3)
    for _ in range(10):
        rig.graph.send()
    counts = []
    for seconds in (1800, 1801):
        await rig.run(seconds)
        await rig.run(0)
        counts.append(ask_state(rig, "SELECT count(*) FROM events"))
    assert counts == [10, 3]
    assert ask_state(rig, "SELECT count(payload) FROM events") == 0


@pytest.mark.parametrize(("shape", "trimmed"), [("ours", True), ("neo-5", False)])
async def test_only_our_own_log_is_trimmed_and_only_behind_the_cursor(rig, monkeypatch, trimmed):
    monkeypatch.setenv("WAKE_STATE_DIR", str(rig.folder))
    monkeypatch.setattr("wake_daemon.storage.graph.log.KEEP_ROWS", 0)
    monkeypatch.setattr("wake_daemon.storage.graph.log._TRIM_BATCH", 2)
    cursor = rig.graph.head
    unread = rig.graph.pulse()
    Heartbeat(load_settings(), lambda: rig.now).beat()
    assert rig.graph.db.execute("SELECT min(log_id) FROM GraphLog").fetchone() == (
        cursor if trimmed else 1,
    )
    await rig.restart()
    await rig.run(1000)
    assert (rig.sent, len(rig.logged("cursor.placed"))) == ([[unread]], 1)


async def test_health_fails_when_a_loop_stalls(rig):
    now = [0]
    health = Health(rig.daemon.report, lambda: now[0])
    health.expect("heartbeat", within=1200)
    problems = []
    for now[0], turning in ((30, False), (31, False), (1800, True), (1801, True)):
        if turning:
            health.expect("main")
        problems.append(health.problem)
    assert problems == [None, "the main loop has stalled", None, "the heartbeat loop has stalled"]
