import json
import random
import socket
import sqlite3
from contextlib import closing

import anyio
import pytest

from tests.support.desk import ACCEPTED, DUPLICATE, FAILED, TEXT, signed_wake
from tests.support.graph import KEY
from tests.support.sink import hang, reply
from wake_daemon.scheduling.queues.admission import GIVE_UP_AFTER
from wake_daemon.times import DAY, MINUTE
from wake_daemon.wire.signing import signed_headers


@pytest.fixture(autouse=True)
def _printing(desk):
    desk.serve("print")


def head(headers, **extra):
    lines = [f"{name}: {value}" for name, value in (headers | extra).items()]
    return "\r\n".join(["POST /wake HTTP/1.1", "Host: x", *lines, "", ""]).encode()


async def test_the_checks_come_in_order_and_hand_nothing_over(desk, capfd):
    good = signed_wake(desk.now)
    named = {"X-Neo-Wake-Subscription-Id": "WAKE_SUB:@builder"}
    replayed = signed_wake(desk.now - 6 * MINUTE, seat="@other", route="WAKE_SUB:@builder")
    misrouted = signed_wake(desk.now, seat="@other", route="WAKE_SUB:@builder")
    huge = b"x" * (256 * 1024 + 1)
    assert [
        await desk.post(good.body, good.headers, method="PUT"),
        await desk.post(huge, {}, path="/wake/"),
        await desk.post(huge, {}),
        await desk.post(huge, named),
        await desk.post(huge[1:], named),
        await desk.post(b"{", named | signed_headers(KEY, "id", b"{", desk.now)),
        await desk.post(replayed.body, replayed.headers),
        await desk.post(misrouted.body, misrouted.headers),
    ] == [
        (404, "not-found"),
        (404, "not-found"),
        (404, "unknown-subscription"),
        (413, "body-too-large"),
        (401, "invalid-signature"),
        (400, "invalid-json"),
        (401, "stale-signature"),
        (409, "signed-route-mismatch"),
    ]
    assert capfd.readouterr().out == ""


async def test_neos_signature_alone_is_enough(desk, capfd):
    wake = signed_wake(desk.now, sentAt="2001-01-01T00:00:00.000Z")
    headers = {name: value for name, value in wake.headers.items() if "webhook" not in name}
    assert await desk.post(wake.body, headers) == ACCEPTED
    assert capfd.readouterr().out == f"{TEXT}\n"


async def test_endless_and_dripping_bodies_are_cut_off(desk, monkeypatch):
    headers = signed_wake(desk.now).headers
    assert await desk.raw(head(headers, **{"Content-Length": 10**12})) == 413
    chunk = b"50000\r\n" + b"x" * 0x50000 + b"\r\n"
    assert await desk.raw(head(headers, **{"Transfer-Encoding": "chunked"}) + chunk) == 413
    monkeypatch.setattr("wake_daemon.delivery.receiver.handler.READ_DEADLINE_SECONDS", 0.05)
    assert await desk.raw(head(headers, **{"Content-Length": 100}) + b"{") == 413


async def test_no_mangled_request_gives_a_500(desk, monkeypatch):
    monkeypatch.setattr("wake_daemon.delivery.receiver.handler.READ_DEADLINE_SECONDS", 0.01)
    dice, wake = random.Random(7), signed_wake(desk.now, ["MESSAGE:1"])
    start = head(wake.headers, **{"Content-Length": len(wake.body)})
    statuses = set()
    for _ in range(400):
        request = bytearray(start + wake.body + b"\r\n\r\n")
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(start) if dice.random() < 0.8 else len(request) - 4)
            request[at : at + dice.randint(0, 2)] = dice.randbytes(dice.randint(0, 2))
        statuses.add(await desk.raw(bytes(request)))
    assert {400, 401, 404} <= statuses <= {200, 202, 400, 401, 404, 409, 413}


async def test_no_signed_nonsense_gives_a_500(desk):
    dice, statuses = random.Random(7), set()
    oddities = [
        None,
        -1,
        1e400,
        10**40,
        "",
        "\ud800",
        "\0",
        [],
        [[]],
        ["\0"],
        {},
        {"test": -5},
        True,
    ]

    def mangle(value):
        if isinstance(value, dict) and value and dice.random() < 0.9:
            name = dice.choice([*value, *["payload"] * 6 * ("payload" in value)])
            return value | {name: mangle(value[name])}
        return dice.choice(oddities)

    for _ in range(400):
        wake = signed_wake(desk.now)
        body = json.dumps(mangle(json.loads(wake.body))).encode()
        headers = wake.headers | signed_headers(KEY, wake.event_id, body, desk.now)
        statuses.add((await desk.post(body, headers))[0])
    assert {202, 400} <= statuses <= {200, 202, 400, 401, 409}


async def test_an_event_wakes_each_seat_once_across_restarts(desk, capfd):
    desk.serve("print", "@reviewer")
    assert [await desk.wake(["a"], seat=seat) for seat in ("@builder", "@reviewer")] == [
        ACCEPTED
    ] * 2
    await desk.restart()
    assert await desk.wake(["a"]) == DUPLICATE
    assert await desk.wake(["a", "b"]) == ACCEPTED
    assert await desk.wake(["b"]) == DUPLICATE
    assert len(capfd.readouterr().out.splitlines()) == 3


async def test_a_digest_without_source_ids_is_known_by_its_event_id(desk):
    def without_source_ids(source_id):
        wake = signed_wake(desk.now, [source_id])
        digest = json.loads(wake.body)
        del digest["payload"]["sourceEventIds"]
        body = json.dumps(digest).encode()
        return body, wake.headers | signed_headers(KEY, wake.event_id, body, desk.now)

    answers = [await desk.post(*without_source_ids(each)) for each in "aab"]
    assert answers == [ACCEPTED, DUPLICATE, ACCEPTED]


async def test_the_record_outlasts_the_daemons_retries(desk):
    assert await desk.wake(["a"]) == ACCEPTED
    desk.now += GIVE_UP_AFTER + 5 * MINUTE  # the last retry, as late as its signature allows
    assert await desk.wake(["b"]) == ACCEPTED  # a write is what prunes the record
    assert await desk.wake(["a"]) == DUPLICATE


async def test_the_same_digest_many_times_at_once_wakes_once(desk):
    answers = []

    async def send():
        answers.append(await desk.wake(["a"]))

    async with anyio.create_task_group() as group:
        for _ in range(10):
            group.start_soon(send)
    assert sorted(answers) == [DUPLICATE] * 9 + [ACCEPTED]


async def test_the_record_is_bounded_by_age_and_by_rows(desk, monkeypatch):
    def kept():
        with closing(sqlite3.connect(desk.folder / "receiver.sqlite")) as db:
            return [each for (each,) in db.execute("SELECT source_id FROM handed ORDER BY id")]

    for source_id in "abc":
        await desk.wake([source_id])
        desk.now += 5 * DAY
    assert kept() == ["b", "c"]
    monkeypatch.setattr("wake_daemon.storage.record.KEEP_ROWS", 1)
    await desk.wake(["d"])
    assert kept() == ["d"]


async def test_a_record_that_cannot_be_written_still_prevents_a_repeat(desk):
    with closing(
        sqlite3.connect(desk.folder / "receiver.sqlite", isolation_level=None)
    ) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        assert [await desk.wake(["a"]), await desk.wake(["a"])] == [ACCEPTED, DUPLICATE]
    await desk.wake(["b"])
    await desk.restart()
    assert await desk.wake(["a"]) == DUPLICATE


async def test_a_failed_hand_over_is_not_recorded(desk, sink):
    async def attempt(respond, timeout_ms=600_000):
        desk.serve("openclaw", baseUrl=sink.origin, token="t", attemptTimeoutMs=timeout_ms)
        sink.paths["/hooks/wake"] = respond
        return await desk.wake(["a"])

    assert [await attempt(reply(500)), await attempt(hang, timeout_ms=100)] == [FAILED, FAILED]
    assert [await attempt(reply(200)), await attempt(reply(200))] == [ACCEPTED, DUPLICATE]


async def test_a_hung_adapter_delays_no_other_seat(desk, sink):
    desk.serve("openclaw", "@hung", baseUrl=sink.origin, token="t", attemptTimeoutMs=600_000)
    sink.script = [hang]
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: desk.wake(seat="@hung"))
        await anyio.to_thread.run_sync(sink.next)
        assert await desk.wake() == ACCEPTED
        sink.closing.set()


async def test_a_wake_whose_sender_stopped_waiting_is_left_to_its_retry(desk, sink):
    desk.serve("openclaw", baseUrl=sink.origin, token="t", attemptTimeoutMs=600_000)
    sink.script = [hang, reply(200)]
    async with anyio.create_task_group() as group:
        group.start_soon(desk.wake)
        await anyio.to_thread.run_sync(sink.next)
        wake = signed_wake(desk.now, ["a"])
        with socket.create_connection(("127.0.0.1", desk.port)) as impatient:
            impatient.sendall(head(wake.headers, **{"Content-Length": len(wake.body)}) + wake.body)
            await desk.post(b"", {})  # by its answer, the receiver has read the other request
        await desk.post(b"", {})
        sink.closing.set()
    assert await desk.wake(["a"]) == ACCEPTED
