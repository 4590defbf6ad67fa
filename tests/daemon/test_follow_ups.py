"""Timelines under the prompt pace, with a period of 300 s."""

import itertools

import pytest

from tests.support.graph import SHAPES
from tests.support.rig import BUSY, FAILED, OK, SILENCE, Rig
from wake_daemon.times import format_time

HOUR, DAY = 3600, 86_400


@pytest.fixture(autouse=True)
async def _following(rig):
    await rig.configure(pace="prompt", follow_up=300)


def follow_ups(rig):
    return [(post.at, *post.sources) for post in rig.posts if post.sources]


def state(rig):
    [only] = rig.daemon.scheduler.census(rig.now)
    return only


async def read_in_a_turn(rig):
    message = rig.graph.send()
    await rig.run(3)
    turn = rig.graph.start_turn()
    await rig.run(1)
    rig.graph.read(message)
    await rig.run(6)
    return turn


async def test_the_gaps_double_to_twelve_periods_and_end_after_a_day(rig):
    rig.graph.send()
    before = rig.graph.dump()
    await rig.run(2 * DAY)
    gaps = [later - earlier for earlier, later in itertools.pairwise(rig.times)]
    assert gaps == [300, 600, 1200, 2400] + [3600] * 22
    assert {(post.mail["count"], *post.sources) for post in rig.posts[1:]} == {(0, "unread")}
    assert len({post.ids[0] for post in rig.posts}) == 27
    assert (rig.graph.dump(), state(rig)) == (before, "stuck")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("change", [{"readAt": "x"}, {"archivedAt": "x"}, {"retracted": True}])
async def test_stuck_from_the_third_until_the_cause_is_gone(rig, change):
    message = rig.graph.send()
    await rig.run(2101)
    assert state(rig) == "ok"
    await rig.run(1)
    assert state(rig) == "stuck"
    rig.graph.update(message, **change)
    await rig.run(60)
    assert state(rig) == "ok"
    await rig.run(DAY)
    assert rig.times == [2, 302, 902, 2102]


async def test_one_schedule_covers_all_and_runs_from_the_last_delivery(rig):
    first = rig.graph.send()
    await rig.run(400)
    second = rig.graph.send()
    await rig.run(700)
    rig.graph.read(first)
    await rig.run(1000)
    rig.graph.read(second)
    await rig.run(DAY)
    # The second message has had one follow-up when the first is read, so its gap is two periods.
    assert follow_ups(rig) == [(302, "unread"), (1002, "unread")]


async def test_a_new_message_after_all_was_read_starts_at_one_period(rig):
    message = rig.graph.send()
    await rig.run(3000)
    rig.graph.read(message)
    rig.graph.send()
    await rig.run(400)
    assert rig.times[-2:] == [3002, 3302]


async def test_broadcasts_and_routes_with_follow_ups_off_are_left_alone(rig):
    rig.graph.subscribe("@reviewer", followUp=0)
    rig.graph.send("AGENT:*", priority="high")
    rig.graph.send("@reviewer")
    await rig.run(DAY)
    assert (len(rig.posts), follow_ups(rig)) == (2, [])


async def test_the_schedule_survives_restarts_and_a_sleep_makes_one_due(rig):
    rig.graph.send()
    for _ in range(10):
        await rig.run(100)
        await rig.restart()
    rig.sleep(2 * DAY)
    await rig.run(2500)
    assert rig.times == [2, 302, 902, 1000 + 2 * DAY, 3400 + 2 * DAY]


@pytest.mark.parametrize("pace", ["prompt", "timers"])
async def test_none_goes_out_while_the_seat_is_working(rig, pace):
    await rig.configure(pace=pace, follow_up=300)
    rig.graph.send(priority="high")
    await rig.run(290)
    rig.script = [BUSY] * 3
    await rig.run(11)
    turn = rig.graph.start_turn()
    rig.script, rig.posts = [], []
    urgent = rig.graph.send(priority="high")
    await rig.run(699)
    rig.graph.end_turn(turn)
    await rig.run(1)
    assert (rig.sent[0], follow_ups(rig)) == ([urgent], [(1000, "unread")])


@pytest.mark.parametrize("refusal", [BUSY, FAILED, SILENCE])
async def test_a_follow_up_that_waits_is_dropped_once_the_mail_is_read(rig, refusal):
    message = rig.graph.send()
    await rig.run(10)
    rig.respond = lambda attempt: refusal
    await rig.run(400)
    assert len({post.ids[0] for post in rig.posts[1:]}) == 1
    rig.graph.read(message)
    rig.posts.clear()
    await rig.run(DAY)
    assert rig.posts == []


@pytest.mark.parametrize("obstacle", ["busy", "unreachable", "paused", "asleep", "stopped"])
async def test_mail_that_expired_unannounced_is_followed_up_at_the_first_chance(rig, obstacle):
    rig.respond = lambda attempt: {"busy": BUSY, "unreachable": FAILED}.get(obstacle, OK)
    rig.graph.seat("@builder", participationStatus="paused" if obstacle == "paused" else "active")
    if obstacle == "stopped":
        await rig.crash()
    message = rig.graph.send()
    if obstacle == "stopped":
        await rig.restart(down=2 * HOUR)
    elif obstacle == "asleep":
        await rig.run(0)
        rig.sleep(2 * HOUR)
    else:
        await rig.run(2 * HOUR)
    rig.respond, rig.posts = lambda attempt: OK, []
    rig.graph.seat("@builder")
    await rig.run(60)
    [post] = rig.posts
    assert (post.sources, message in str(post.digest)) == ({"unread": 1}, False)


@pytest.mark.parametrize("committed", ["before the sleep", "after the sleep"])
async def test_mail_that_was_being_written_as_the_machine_fell_asleep_is_followed_up(
    rig, committed
):
    await rig.run(0)  # the daemon reads all of the log between the mail's date and its commit
    if committed == "before the sleep":
        rig.graph.send(age=1, task={"state": "Submitted"})
    rig.sleep(2 * HOUR)
    await rig.run(1)
    if committed == "after the sleep":
        rig.graph.send(age=2 * HOUR + 2, task={"state": "Submitted"})
    await rig.run(HOUR)
    sources = [source for _, *sources in follow_ups(rig) for source in sources]
    assert (sources[:1], "task" in sources) == (["unread"], True)


@pytest.mark.parametrize("seconds_a_step", [0, 40])
async def test_such_mail_is_found_in_a_sifted_backlog(rig, monkeypatch, seconds_a_step):
    monkeypatch.setattr("wake_daemon.storage.graph.backlog_filter.FILTER_FROM", 10)
    monkeypatch.setattr("wake_daemon.storage.graph.log.PAGE_SPAN", 7)
    await rig.run(0)
    rig.sleep(2 * HOUR)
    await rig.run(1)
    for _ in range(21):
        rig.graph.send("@planner")
    rig.graph.send(age=2 * HOUR + 2)
    rig.graph.pulse("@planner")  # the mail must not end a page, whose last row is never sifted out
    for _ in range(4):
        await rig.step()
        rig.sleep(seconds_a_step)
    assert rig.reader.filtered_until == rig.graph.head
    await rig.run(1)
    assert follow_ups(rig) == [(2 * HOUR + 1 + 4 * seconds_a_step, "unread")]


async def test_old_mail_on_a_new_edge_or_with_a_time_that_proves_nothing_is_not_followed(rig):
    await rig.run(DAY)
    await rig.run(0)
    for fields in ({"age": 2 * HOUR}, {"sentAt": None}, {"age": -2 * HOUR}):
        rig.graph.send(**fields)
    await rig.restart()
    await rig.run(DAY)
    assert rig.posts == []


async def test_a_first_start_follows_up_a_dead_turn_and_a_task_but_no_old_mail(tmp_path, logs):
    (tmp_path / "new").mkdir()
    rig = Rig(tmp_path / "new", logs)
    rig.graph.subscribe("@builder", followUp=300)
    turn = rig.graph.start_turn()
    rig.graph.read(rig.graph.send())
    rig.graph.send(task={"state": "Submitted"})
    rig.graph.end_turn(turn, "aborted")
    rig.sleep(2 * HOUR)
    async with rig:
        await rig.run(1)
        rig.graph.end_turn(rig.graph.start_turn(), "blocked")
        await rig.run(DAY)
    assert follow_ups(rig) == [(2 * HOUR, "turn"), (2 * HOUR + 1800, "task")]


def finish_the_work(rig, message):
    """A turn is given the message again, and completes."""
    turn = rig.graph.start_turn()
    rig.graph.read(message)
    rig.graph.end_turn(turn)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("ending", "expected"),
    [("aborted", [(302, "turn")]), (None, [(1803, "turn")]), ("blocked", []), ("completed", [])],
)
async def test_a_turn_that_read_mail_and_died_is_followed_up(rig, ending, expected):
    turn = await read_in_a_turn(rig)
    if ending:
        rig.graph.end_turn(turn, ending)
    await rig.run(800 if ending else 1800)
    finish_the_work(rig, rig.sent[0][0])
    await rig.run(DAY)
    assert follow_ups(rig) == expected


async def test_turns_that_die_before_reading_do_not_end_it_and_do_not_start_it(rig):
    rig.graph.end_turn(rig.graph.start_turn(), "aborted")
    await rig.run(1000)
    assert rig.posts == []
    rig.graph.end_turn(await read_in_a_turn(rig), "aborted")
    for _ in range(5):
        await rig.run(500)
        rig.graph.end_turn(rig.graph.start_turn(), "aborted")
        await rig.restart()
    await rig.run(0)
    assert (rig.times, state(rig)) == ([1002, 1302, 1902, 3102], "stuck")
    await rig.run(1)
    finish_the_work(rig, rig.sent[0][0])
    await rig.run(0)
    assert state(rig) == "ok"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("daemon", ["running", "stopped"])
@pytest.mark.parametrize("last", ["reads and completes", "is interrupted"])
async def test_a_turn_that_completes_without_reading_does_not_end_it(rig, daemon, last):
    turn = await read_in_a_turn(rig)
    if daemon == "stopped":
        await rig.crash()
    rig.graph.end_turn(turn, "aborted")
    await rig.run(1) if daemon == "running" else rig.sleep(1)
    rig.graph.end_turn(rig.graph.start_turn())
    if daemon == "stopped":
        await rig.start()
    await rig.run(1000)
    if last == "is interrupted":
        rig.graph.end_turn(rig.graph.start_turn(), "blocked")
    else:
        finish_the_work(rig, rig.sent[0][0])
    await rig.run(DAY)
    assert follow_ups(rig) == [(302, "turn"), (902, "turn")]


async def test_a_dead_turn_is_noticed_although_a_later_turn_has_already_completed(rig):
    turn = await read_in_a_turn(rig)
    await rig.run(400)  # the daemon sees the read, and is left with no reason to follow up
    await rig.crash()
    rig.graph.end_turn(turn, "aborted")
    rig.sleep(1)
    rig.graph.end_turn(rig.graph.start_turn())
    await rig.start()
    await rig.run(1)
    assert follow_ups(rig) == [(411, "turn")]


async def test_a_turn_that_dies_while_the_daemon_is_stopped_is_followed_up(rig):
    turn = await read_in_a_turn(rig)
    await rig.crash()
    rig.graph.update(turn, readMailAt=format_time(rig.now))
    rig.graph.end_turn(turn, "aborted")
    await rig.restart(down=990)
    await rig.run(1)
    assert follow_ups(rig) == [(1000, "turn")]


async def test_none_is_made_while_the_graph_cannot_be_read(rig):
    rig.graph.send()
    await rig.run(300)
    rig.graph.db.execute("ALTER TABLE Edges RENAME TO Hidden")
    await rig.run(10)
    rig.graph.db.execute("ALTER TABLE Hidden RENAME TO Edges")
    await rig.run(10)
    assert [310 <= at <= 311 for at, _ in follow_ups(rig)] == [True]


async def test_an_unanswered_follow_up_is_not_repeated_into_a_turn(rig):
    rig.graph.send()
    await rig.run(300)
    rig.script = [SILENCE]
    await rig.run(2.5)
    rig.graph.start_turn()
    await rig.run(7.5)
    urgent = rig.graph.send(priority="high")
    await rig.run(100)
    assert rig.timeline[2:] == [(310.05, [urgent])]


async def test_an_unanswered_follow_up_that_got_the_mail_read_counts_against_the_budget(rig):
    rig.graph.retarget(rig.sub, maxWakesPerHour=2)
    message = rig.graph.send()
    await rig.run(300)
    rig.script = [SILENCE]
    await rig.run(2.5)
    rig.graph.read(message)
    await rig.run(100)
    assert rig.logged("alert.raised", "kind") == [("throttled",)]
    rig.graph.send()
    await rig.run(3300)
    assert rig.times == [2, 302, 3602]


async def test_a_dead_turn_is_still_followed_up_after_the_log_was_compacted(rig):
    rig.graph.end_turn(await read_in_a_turn(rig), "aborted")
    await rig.run(10)
    await rig.crash()
    for _ in range(3):
        rig.graph.seat("@reviewer")
    rig.graph.db.execute("DELETE FROM GraphLog WHERE log_id < ?", [rig.graph.head])
    await rig.start()
    await rig.run(300)
    assert follow_ups(rig) == [(302, "turn")]


async def test_new_mail_gives_turns_that_have_died_for_a_day_another_day(rig):
    await rig.configure(pace="prompt", follow_up=3000)
    rig.graph.end_turn(await read_in_a_turn(rig), "aborted")
    await rig.run(81_010)
    assert len(follow_ups(rig)) == 5
    rig.graph.end_turn(await read_in_a_turn(rig), "aborted")
    await rig.run(36_000)
    assert follow_ups(rig)[5:] == [(81_022 + 36_000, "turn")]


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize("change", [{"status": "paused"}, {"harnessTargetMetadata": {}}])
async def test_follow_ups_wait_for_a_subscription_that_is_not_served(rig, announced, change):
    served = rig.graph.properties(rig.sub) | {"status": "active"}
    rig.graph.send()
    await rig.run(10 if announced else 1)
    rig.graph.update(rig.sub, **change)
    await rig.run(2 * HOUR)
    await rig.restart()
    await rig.run(0)
    rig.graph.update(rig.sub, **served)
    await rig.run(1)
    assert [source for _, source in follow_ups(rig)] == ["unread"]
