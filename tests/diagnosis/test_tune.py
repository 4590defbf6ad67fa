import random
from contextlib import closing

import pytest

from tests.support.rig import START, TIMERS, Rig
from wake_daemon.diagnosis.tune import candidates, tune
from wake_daemon.graph.connection import open_graph
from wake_daemon.times import parse_time


@pytest.mark.parametrize("row", [0, 2, 4, 6])
async def test_tune_predicts_the_real_engine(tmp_path, logs, row):
    dice, timers = random.Random(row), candidates(TIMERS)[row]
    async with Rig(tmp_path, logs, timers=timers) as rig:
        rig.graph.subscribe("@builder")
        rig.graph.subscribe("@reviewer", filters={"senderFilter": ["@planner"]}, coalesceWindow=20)
        rig.graph.subscribe("@planner")
        for _ in range(200):
            await rig.run(dice.expovariate(1 / dice.choice([2, 60, 300])) + 0.001)
            rig.graph.send(
                dice.choice(["@builder", "@reviewer", "AGENT:*"]),
                dice.choice(["@planner", "@builder"]),
                priority=dice.choice(["normal"] * 5 + ["high"]),
                wakeSuppressed=dice.random() < 0.1,
            )
        await rig.run(2000)
        with closing(open_graph(rig.graph.path)) as db:
            predicted = tune(db, TIMERS, 30, rig.now)["rows"]
        sent = {
            message: parse_time(rig.graph.properties(message)["sentAt"])
            for ids in rig.sent
            for message in ids
        }
    delays = [post.at - (sent[each] - START) / 1000 for post in rig.posts for each in post.ids]
    assert predicted[row]["wakes"] == len(rig.posts)
    assert predicted[row]["meanDelaySeconds"] == pytest.approx(sum(delays) / len(delays), abs=0.001)
    assert predicted[row]["worstDelaySeconds"] == pytest.approx(max(delays))
    assert [each["current"] for each in predicted].index(True) == 4
