import pytest

from tests.support.graph import SHAPES
from tests.support.rig import BUSY, FAILED, GONE, OK
from wake_daemon.errors import Refused
from wake_daemon.views.doctor import doctor
from wake_daemon.views.status import status
from wake_daemon.views.why import why_message, why_seat


@pytest.fixture
def outcomes(ask):
    return lambda message: {
        r["seat"]: r["outcome"] for r in ask(why_message, message)["recipients"]
    }


@pytest.mark.parametrize("shape", SHAPES)
async def test_one_broadcast_with_a_different_fate_for_each_seat(rig, ask, outcomes):
    graph = rig.graph
    fates = [
        "delivered",
        "queued",
        "busy",
        "retrying",
        "paused",
        "read",
        "archived",
        "blocked",
        "filtered",
        "no-route",
    ]
    seats = [graph.seat(f"@{fate}") for fate in fates]
    for seat in seats[:-1]:
        filters = {"priority": "high"} if seat == "@filtered" else None
        graph.subscribe(seat, filters=filters, coalesceWindow=200 if seat == "@queued" else 10)
    graph.seat("@paused", participationStatus="paused")
    graph.edge("@planner", "BLOCKED_BY", "@blocked")
    answers = {"@busy": BUSY, "@retrying": FAILED}

    rig.respond = lambda attempt: answers.get(attempt.route.seat, OK)
    message = graph.send("AGENT:*", receipts=seats)
    graph.read(graph.edge_of(message, "DELIVERED_TO", "@read"))
    graph.update(graph.edge_of(message, "DELIVERED_TO", "@archived"), archivedAt="x")
    await rig.run(30)
    assert outcomes(message) == dict(zip(seats, fates, strict=True))
    routes = {route["seat"]: route for route in ask(status)["routes"]}
    states = [routes[seat]["state"] for seat in seats[:5]]
    assert states == ["ok", "ok", "busy", "degraded", "paused"]
    assert routes["@queued"]["nextAttemptAt"] == "2026-08-06T07:10:00.000Z"
    assert routes["@delivered"]["lastDeliveryAt"] == "2026-08-06T07:06:50.000Z"

    await rig.run(4000)
    graph.read(graph.edge_of(message, "DELIVERED_TO", "@delivered"))
    later = outcomes(message)
    assert [later[seat] for seat in seats[:5]] == [
        "delivered",
        "delivered",
        "stale",
        "stale",
        "stale",
    ]


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"wakeSuppressed": True}, "quiet"),
        ({"retracted": True}, "retracted"),
        ({"age": 40 * 86_400}, "stale"),
        ({"age": -9000}, "stale"),
        ({"sentAt": 5}, "stale"),
    ],
)
@pytest.mark.parametrize("seconds", [0, 1000])
async def test_policy_and_record_agree(rig, outcomes, fields, outcome, seconds):
    message = rig.graph.send(**fields)
    await rig.run(seconds)
    assert outcomes(message) == {"@builder": outcome}


async def test_the_record_outlives_a_message_and_admits_when_it_has_forgotten(rig, outcomes):
    kept, deleted = rig.graph.send(), rig.graph.send()
    await rig.run(1000)
    rig.graph.delete(deleted)
    assert outcomes(deleted) == {"@builder": "delivered"}
    await rig.run(8 * 86_400)
    await rig.run(0)
    assert outcomes(kept) == {"@builder": "unknown"}
    with pytest.raises(Refused, match="not found"):
        outcomes(deleted)


async def test_a_seats_story_ends_in_what_to_do(rig, ask):
    rig.graph.send()
    await rig.run(200)
    assert ask(why_seat, "builder")["advice"] == "Nothing."
    rig.script = [GONE]
    rig.graph.send()
    await rig.run(200)
    told = ask(why_seat, "@builder")
    assert told["timeline"][0] == {"at": "2026-08-06T07:09:10.000Z", "text": "Woken for 1 event."}
    assert f"subscription resume {rig.sub}" in told["advice"]


def findings(ask):
    return [(each["level"], each["problem"]) for each in ask(doctor)["findings"]]


async def test_doctor_reports_mail_that_expired_unheard_until_it_is_read(rig, ask):
    rig.respond = lambda attempt: BUSY
    message = rig.graph.send()
    await rig.run(4000)
    assert findings(ask) == [
        ("fault", "@builder was never woken for 1 message, which expired while the seat was busy.")
    ]
    rig.graph.read(message)
    await rig.run(0)
    assert findings(ask) == []


async def test_doctors_notes_are_no_faults(rig, ask, tmp_path, monkeypatch):
    rig.graph.send("@reviewer")
    rig.graph.send(rig.graph.node("role:qa", "ROLE"))
    rig.graph.delete(rig.graph.edge_of(rig.graph.send()))
    (tmp_path / "env").write_text("WAKE_LOG_LEVL=debug")
    monkeypatch.setenv("WAKE_ENV_FILE", str(tmp_path / "env"))
    await rig.run(0)
    signs = ["@reviewer has 1 unread message and no route", "Orphaned", "role:qa", "WAKE_LOG_LEVL"]
    for (level, problem), sign in zip(findings(ask), signs, strict=True):
        assert (level, sign in problem) == ("note", True)


@pytest.mark.parametrize(
    ("folder", "file", "ok"),
    [(0o700, 0o600, True), (0o2770, 0o660, True), (0o755, 0o640, False), (0o2770, 0o664, False)],
)
async def test_doctor_minds_who_can_read_the_keys(rig, ask, folder, file, ok):
    rig.folder.chmod(folder)
    rig.graph.path.chmod(file)
    assert ask(doctor)["ok"] is ok


async def test_why_foresees_what_the_next_attempt_will_do(rig, outcomes):
    vanished, early, lost = rig.graph.send(), rig.graph.send(age=-30), rig.graph.send("AGENT:*")
    await rig.run(1)
    rig.graph.delete(vanished)
    rig.graph.edge(lost, "DELIVERED_TO", "@reviewer")
    for seconds, fate in ((0, "queued"), (1000, "delivered")):
        await rig.run(seconds)
        assert [outcomes(each)["@builder"] for each in (vanished, early, lost)] == [
            fate,
            fate,
            "filtered",
        ]


@pytest.mark.parametrize("value", ["", 0, False, "benched"])
async def test_whatever_pauses_the_daemon_shows_as_paused(rig, ask, value):
    rig.graph.seat("@builder", participationStatus=value)
    rig.graph.send()
    await rig.run(1000)
    assert (rig.posts, ask(status)["routes"][0]["state"]) == ([], "paused")


async def test_a_seat_whose_route_takes_no_mail_is_told_so(rig, ask):
    rig.graph.update(rig.sub, trigger="SENT_TO_MEE")
    assert "wake-daemon connect @builder" in ask(why_seat, "@builder")["advice"]


async def test_mail_that_another_route_delivered_or_a_pause_held_is_no_fault(rig, ask):
    rig.graph.subscribe("@builder", url="http://127.0.0.1:9/busy")
    resting = rig.graph.subscribe("@reviewer")
    rig.respond = lambda attempt: BUSY if "busy" in attempt.route.leader.url else OK
    rig.graph.send("AGENT:*")
    await rig.run(1)
    rig.graph.update(resting, status="paused")
    await rig.run(4000)
    assert ask(doctor)["ok"] is True
