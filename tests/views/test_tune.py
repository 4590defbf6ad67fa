import random
from contextlib import closing

import pytest

from tests.support.graph import GraphWriter
from tests.support.rig import START, TIMERS, Rig
from wake_daemon.scheduling.inputs.rules import Rules
from wake_daemon.storage.graph.connection import open_graph
from wake_daemon.times import parse_time
from wake_daemon.views.tune import candidates, tune


def assert_predicted(rig, row):
    with closing(open_graph(rig.graph.path)) as db:
        rows = tune(db, Rules(TIMERS, owner=rig.rules.owner), 30, rig.now)["rows"]
    delays = [
        post.at - (parse_time(rig.graph.properties(each)["sentAt"]) - START) / 1000
        for post in rig.posts
        for each in post.ids
    ]
    assert rows[row]["wakes"] == len(rig.posts)
    assert rows[row]["meanDelaySeconds"] == pytest.approx(sum(delays) / len(delays), abs=0.001)
    assert rows[row]["worstDelaySeconds"] == pytest.approx(max(delays))
    assert [each["current"] for each in rows] == [place == 4 for place in range(8)]


@pytest.mark.parametrize(
    ("row", "own_pace"), [(0, None), (2, None), (4, "prompt"), (6, None), (7, None), (7, "timers")]
)
async def test_tune_predicts_the_real_engine(tmp_path, logs, row, own_pace):
    dice, rules = random.Random(row), candidates(Rules(TIMERS))[row]
    async with Rig(tmp_path, logs, timers=rules.timers) as rig:
        rig.graph.subscribe("@builder")
        rig.graph.subscribe("@reviewer", filters={"senderFilter": ["@planner"]}, coalesceWindow=20)
        rig.graph.subscribe("@planner", pace=own_pace)
        await rig.configure(pace=rules.policy.pace)
        for _ in range(200):
            await rig.run(dice.expovariate(1 / dice.choice([2, 60, 300])) + 0.001)
            rig.graph.send(
                dice.choice(["@builder", "@reviewer", "AGENT:*"]),
                dice.choice(["@planner", "@builder"]),
                priority=dice.choice(["normal"] * 4 + ["low", "high"]),
                wakeSuppressed=dice.random() < 0.1,
            )
        await rig.run(4000)
        assert_predicted(rig, row)


@pytest.mark.parametrize(("owner", "wakes"), [(None, 14), ("@planner", 30), ("@builder", 30)])
async def test_tune_predicts_the_loop_cut(rig, owner, wakes):
    await rig.configure(pace="prompt", owner=owner)
    for number in range(30):
        sender = "@reviewer" if number == 15 else "@planner"
        rig.graph.send(sender=sender, priority="high" if number % 3 else "normal")
        await rig.run(10)
    await rig.run(4000)
    assert len(rig.posts) == wakes
    assert_predicted(rig, row=7)


def test_a_row_sets_the_pace_where_it_has_to(machine):
    GraphWriter(machine.graph_path).send("AGENT:*", age=60)
    table = machine.ok("tune", WAKE_PACE="prompt", WAKE_COALESCE_WINDOW_SECONDS=150)
    assert "8 *  prompt 2/2700" in table
    assert "5    150/120/300" in table
    assert max(map(len, table.splitlines())) < 80
    assert machine.ok("tune", "--row", 8, WAKE_COALESCE_WINDOW_SECONDS=150).splitlines()[3:] == [
        "WAKE_PACE=prompt",
        "WAKE_PROMPT_DELAY_SECONDS=2",
        "WAKE_NEWS_WAIT_SECONDS=2700",
    ]
    assert machine.ok("tune", "--row", 1, WAKE_PACE="prompt").endswith("WAKE_PACE=timers\n")
    assert "WAKE_PACE" not in machine.ok("tune", "--row", 1)
