"""Files as format version 1 stored them. `v1/` is never edited: a new version gets a new folder."""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from tests.support.desk import ACCEPTED, DUPLICATE, Desk
from tests.support.rig import START, Rig
from wake_daemon.hosts.manifest import parse_manifest
from wake_daemon.mailbox import reading, sending, tokens
from wake_daemon.mailbox.caller import Caller
from wake_daemon.scheduling.inputs.answers import Cause, Failure, read_answer
from wake_daemon.storage.graph.connection import create_graph, open_graph
from wake_daemon.storage.graph.mail import Selection
from wake_daemon.storage.record import RECORD
from wake_daemon.storage.state.history import open_history
from wake_daemon.storage.state.saved import read_queues
from wake_daemon.storage.state.schema import STATE
from wake_daemon.storage.state.store import nudged_stretch

V1 = Path(__file__).with_name("v1")
SAVED_AT = START + 210_000

DELIVERED = "MESSAGE:74ff0cb4-f2e7-4ef8-824d-707b9e235d5e"
IN_DOUBT = "MESSAGE:f31df772-3e63-4506-98ec-a26da118a83f"
IN_DOUBT_AS = "wake-digest:a359965f464e38cee31dce038218c773ac3b4f8aedc40a0ffdceefd691d9cd20"
QUEUED = "MESSAGE:7b88f428-5b00-435b-b931-fab5f81c1440"
TOKEN = "wake_eb1G0RW-7JoEAvL74V1GKdNgBikSHBSkAlHGQ2EV208"


@pytest.fixture
def stored(tmp_path):
    for dump in V1.glob("*.sql"):
        with closing(sqlite3.connect(tmp_path / f"{dump.stem}.sqlite")) as db:
            db.executescript(dump.read_text(encoding="utf-8"))
    return tmp_path


def test_the_graph_opens_whole_and_takes_more_mail(stored):
    with closing(open_graph(stored / "graph.sqlite", write=True)) as db:
        ann, bob = (Caller(db, seat, lambda: SAVED_AT) for seat in ("@ann", "@bob"))
        sending.send(ann, sending.Draft("@bob", "New"))
        inbox = reading.list_messages(bob, Selection("@bob")).messages
        assert [(each.subject, bool(each.read_at)) for each in inbox] == [
            ("New", False),
            ("Queued", False),
            ("Read", True),
            ("Delivered", False),
        ]
        assert reading.get_message(bob, inbox[2].message_id).task["state"] == "Working"
        assert reading.get_message(bob, DELIVERED).body == "Grüße\n"
        assert tokens.seat_of(db, TOKEN) == "@bob"


async def test_the_daemon_goes_on_where_the_state_file_stopped(stored, logs):
    rig = Rig(stored, logs)
    rig.now = SAVED_AT
    async with rig:
        rig.graph.update(rig.graph.edge_of(DELIVERED), weight=0.5)
        await rig.run(1000)
    assert sorted((post.at, post.seat, post.ids) for post in rig.posts) == [
        (210, "@cat", [IN_DOUBT]),
        (350, "@bob", [QUEUED]),
        (350, "@cat", [QUEUED]),
    ]
    assert rig.posts[0].digest["eventId"] == IN_DOUBT_AS
    assert not rig.logged("cursor.placed")
    with closing(STATE.open(stored / "state.sqlite")) as db:
        assert nudged_stretch(db, "@bob") == START


async def test_the_receiver_remembers_what_its_record_holds(stored, logs):
    async with Desk(stored) as desk:
        desk.now = SAVED_AT
        desk.serve("print")
        assert await desk.wake(["MESSAGE:handed"]) == DUPLICATE
        assert await desk.wake(["MESSAGE:new"]) == ACCEPTED


def test_every_setting_in_the_manifest_is_read():
    document, routes = parse_manifest((V1 / "manifest.json").read_text(), "manifest.json")
    assert len(routes) == 6
    for subscription_id, entry in document["routes"].items():
        route = routes[subscription_id]
        read = route.adapter.model_dump(by_alias=True, exclude_unset=True, mode="json")
        written = entry["harnessTargetMetadata"] | entry["adapterConfig"]
        assert read | {"adapter": route.adapter.name} == written
        assert (route.seat, route.key) == (entry["agentIdentity"], entry["signingKey"])


@pytest.mark.parametrize(
    ("name", "opener"),
    [("graph", partial(open_graph, write=True)), ("state", STATE.open), ("receiver", RECORD.open)],
)
def test_an_old_file_once_opened_has_the_schema_of_a_new_one(stored, name, opener):
    def schema(path):
        with closing(opener(path)) as db:
            return sorted(db.execute("SELECT name, coalesce(sql, '') FROM sqlite_master"))

    if name == "graph":
        create_graph(stored / "new", START)
    assert schema(stored / f"{name}.sqlite") == schema(stored / "new")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("no connection: the address is outside WAKE_ALLOWED_NETWORKS", Cause.ADDRESS_NOT_ALLOWED),
        ("no connection: link-local addresses are refused", Cause.LINK_LOCAL),
        ("no connection: connection refused", Cause.NO_CONNECTION),
        ("the url is malformed", Cause.MALFORMED_URL),
        ("no answer: timed out", Cause.NO_ANSWER),
        ("HTTP 404 unknown-subscription", Cause.UNKNOWN_ROUTE),
        ("HTTP 404 not-found", Cause.WRONG_PATH),
        ("HTTP 409 signed-route-mismatch", Cause.WRONG_SEAT),
        ("HTTP 401 stale-signature", Cause.CLOCKS_DIFFER),
        ("HTTP 401 invalid-signature", Cause.WRONG_KEY),
        ("HTTP 502 adapter-failed", Cause.HAND_OVER_FAILED),
        ("HTTP 410", Cause.GONE),
        ("HTTP 500", Cause.REFUSED),
    ],
)
def test_an_old_state_file_is_read_untouched_and_its_failures_gain_a_cause(stored, error, cause):
    with closing(sqlite3.connect(stored / "state.sqlite")) as db, db:
        db.execute("UPDATE routes SET pacing = json_set(pacing, '$.error', ?)", [error])
    before = (stored / "state.sqlite").read_bytes()
    with closing(open_history(stored)) as db:
        assert {each.delivery.failure for each in read_queues(db).routes} == {Failure(cause, error)}
    assert (stored / "state.sqlite").read_bytes() == before
    if error.startswith("HTTP"):
        _, status, code, *_ = [*error.split(), None]
        assert read_answer(int(status), code, None, START).failure == Failure(cause, error)


async def test_a_stored_route_is_not_taken_for_a_changed_one(stored, logs):
    def fingerprints():
        with closing(open_history(stored)) as db:
            return {each.ref: each.backfilled_for for each in read_queues(db).routes}

    before, rig = fingerprints(), Rig(stored, logs)
    rig.now = SAVED_AT
    async with rig:
        await rig.run(0)
    assert fingerprints() == before
