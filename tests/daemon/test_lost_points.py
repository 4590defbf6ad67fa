"""Queued events that have lost their point, or would lose their place."""

import pytest

from tests.support.graph import SHAPES
from tests.support.rig import BUSY, OK, START
from wake_daemon.scheduling.inputs.answers import read_answer


def many(rig, count, write):
    with rig.graph.db:
        rig.graph.db.execute("BEGIN")
        return [write(n) for n in range(count)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("stir", "wakes"),
    [
        (lambda graph: graph.send("@planner", "@builder"), 0),
        (
            lambda graph: graph.send(
                sender="@builder", taggedConcepts=["sunset-protocol-handover"]
            ),
            0,
        ),
        (lambda graph: graph.start_turn(), 0),
        (lambda graph: graph.send("@reviewer"), 1),
    ],
)
async def test_a_nudge_that_waits_is_dropped_once_its_seat_stirs(rig, stir, wakes):
    rig.graph.send("@planner", "@builder", age=5000)
    rig.respond = lambda attempt: BUSY
    rig.graph.pulse(pulse_id="idle-out-nudge.1")
    await rig.run(160)
    stir(rig.graph)
    rig.respond, rig.posts = lambda attempt: OK, []
    await rig.run(1000)
    assert len(rig.posts) == wakes


async def test_urgent_mail_is_in_the_first_digest_of_a_queue_that_needs_two(rig):
    pulses = many(rig, 700, lambda n: rig.graph.pulse(pulse_id=f"p.{n:0500}"))
    urgent = rig.graph.send(priority="high")
    await rig.run(1000)
    assert (rig.posts[0].at, rig.sent[0][-1]) == (0.05, urgent)
    assert rig.sent[0][:-1] + rig.sent[1] == pulses


@pytest.mark.parametrize(
    ("status", "code", "in_doubt"),
    [(502, None, True), (504, None, True), (502, "adapter-failed", False), (500, None, False)],
)
async def test_a_proxys_error_leaves_a_wake_in_doubt(rig, status, code, in_doubt):
    rig.script = [read_answer(status, code, None, START)]
    first = rig.graph.send()
    await rig.run(150.5)
    second = rig.graph.send()
    await rig.run(1000)
    assert rig.sent[1:] == ([[first], [second]] if in_doubt else [[first, second]])


async def test_a_busy_seat_is_polled_with_the_front_of_a_long_queue_and_its_urgent_mail(rig):
    mail = many(rig, 450, lambda _: rig.graph.send())
    rig.respond = lambda attempt: BUSY
    await rig.run(151)
    urgent = rig.graph.send(priority="high")
    await rig.run(2)
    assert rig.sent[1] == [*mail[:200], urgent]
    many(rig, 210, lambda n: rig.graph.read(mail[n]))
    rig.respond, rig.posts = lambda attempt: OK, []
    await rig.run(1000)
    assert sorted(each for ids in rig.sent for each in ids) == sorted([*mail[210:], urgent])
