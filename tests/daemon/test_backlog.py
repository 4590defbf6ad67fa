import pytest

from tests.support.graph import SHAPES

pytestmark = pytest.mark.parametrize("shape", SHAPES)


async def test_a_backlog_is_read_in_pages(rig, monkeypatch):
    monkeypatch.setattr("wake_daemon.storage.graph.log.PAGE_SPAN", 7)
    monkeypatch.setattr("wake_daemon.storage.graph.log.PAGE_ROWS", 3)
    messages = [rig.graph.send() for _ in range(20)]
    rig.graph.db.execute("UPDATE sqlite_sequence SET seq = seq + 1000")
    messages.append(rig.graph.send())
    await rig.step()
    assert rig.daemon.pump.lag > 1000
    await rig.run(1000)
    assert rig.sent == [messages]


async def test_a_sifted_backlog_gives_the_same_events(rig, monkeypatch):
    monkeypatch.setattr("wake_daemon.storage.graph.backlog_filter.FILTER_FROM", 10)
    monkeypatch.setattr("wake_daemon.storage.graph.backlog_filter.EDGES_A_STEP", 12)
    monkeypatch.setattr("wake_daemon.storage.graph.log.PAGE_SPAN", 7)
    rig.graph.subscribe("@builder", "PERMISSION_GRANTED")
    revoked = rig.graph.edge("@builder", "CAN_REPLY_TO", "@planner")
    row = rig.graph.find(revoked)
    await rig.run(1000)
    rig.graph.delete(revoked)
    ids = [rig.graph.edge("@builder", "CAN_REPLY_TO", "@reviewer"), rig.graph.pulse()]
    ids += [rig.graph.send() for _ in range(10)]
    await rig.restart()
    for _ in range(4):
        await rig.step()
    assert rig.reader.filtered_until == rig.graph.head
    ids.append(rig.graph.send())
    await rig.run(0)
    ids.append(rig.graph.upsert(*row))
    await rig.run(1000)
    assert rig.sent[1:] == [ids]


async def test_a_sifted_backlog_counts_the_mail_that_went_stale_in_it(rig, monkeypatch):
    monkeypatch.setattr("wake_daemon.storage.graph.backlog_filter.FILTER_FROM", 10)
    rig.graph.subscribe("@builder")
    await rig.run(1)
    rig.graph.send(age=3600.001 + 1)  # stale before the daemon last read the log
    rig.graph.send(age=3600 + 1)
    rig.graph.send()
    rig.graph.send(sentAt=12345)
    await rig.restart(down=7200)
    fresh = rig.graph.send(age=3600 - 300)
    rig.graph.pulse("@planner")
    await rig.run(1000)
    assert rig.sent == [[fresh]]
    assert rig.logged("wake.suppressed", "reason", "count") == [("stale", 3)]


async def test_without_room_for_a_sieve_a_backlog_is_read_all_the_same(rig, monkeypatch):
    monkeypatch.setattr("wake_daemon.storage.graph.backlog_filter.FILTER_FROM", 10)
    rig.graph.subscribe("@builder")
    await rig.run(1)
    ids = [rig.graph.send() for _ in range(200)]
    await rig.restart()
    await rig.step()
    rig.reader.rows("PRAGMA temp.max_page_count = 2")
    await rig.run(1000)
    assert (rig.sent, rig.reader.filtered_until) == ([ids], 0)


async def test_an_edge_that_a_sifted_backlog_logs_again_is_read_once(rig, monkeypatch):
    monkeypatch.setattr("wake_daemon.storage.graph.backlog_filter.FILTER_FROM", 10)
    monkeypatch.setattr("wake_daemon.storage.graph.log.PAGE_SPAN", 7)
    await rig.run(1)
    rig.graph.send()
    again = "INSERT INTO GraphLog (entity_id, entity_type) SELECT id, 'edges' FROM Edges"
    for _ in range(30):
        rig.graph.db.execute(again)
    rig.graph.pulse("@planner")
    await rig.restart(down=7200)
    await rig.run(1000)
    [(_, count)] = rig.logged("wake.suppressed", "reason", "count")
    assert count == 5  # of 31: those on the pages that were read before it was struck
