import pytest

from tests.support.graph import URL
from wake_daemon.mailbox import subscriptions as subs
from wake_daemon.mailbox.replies import to_json

HERE, THERE = {"url": URL}, {"url": f"{URL}/there"}


def key(team, result):
    return team.raw.properties(result.subscription_id)["harnessTargetMetadata"]["signingKey"]


def test_a_policy_is_written_to_the_whole_route_and_kept_when_left_out(team):
    def policies():
        found = subs.list_subscriptions(team.ann)
        return [{k: v for k, v in each.metadata.items() if k != "url"} for each in found]

    subs.subscribe(team.ann, "SENT_TO_ME", None, HERE | {"pace": "prompt", "followUp": 300})
    subs.subscribe(team.ann, "SENT_TO_ME", None, THERE)
    tasks = subs.subscribe(team.ann, "TASK_STATE_CHANGED", None, HERE | {"maxWakesPerHour": 60})
    subs.subscribe(team.ann, "TASK_STATE_CHANGED", None, HERE | {"followUp": 0, "pace": None})
    policy = {"pace": "prompt", "followUp": 0, "maxWakesPerHour": 60}
    assert policies() == [policy, {}, policy]
    subs.update(team.ann, tasks.subscription_id, None, None, {"pace": "timers", "followUp": None})
    policy = {"pace": "timers", "maxWakesPerHour": 60}
    assert policies() == [policy, {}, policy]


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("pace", ["fast", 1, []]),
        ("followUp", [-1, 86_401, "5", True, float("nan")]),
        ("maxWakesPerHour", [-1, 1.5, 3601, True]),
    ],
)
def test_a_bad_policy_is_refused_by_name(team, field, values):
    for value in values:
        with team.refused(field):
            subs.subscribe(team.ann, None, None, HERE | {field: value})


def test_a_route_has_one_key_that_is_shown_once_and_rotates_whole(team):
    mail = subs.subscribe(team.ann, "SENT_TO_ME", None, HERE)
    again = subs.subscribe(team.ann, "SENT_TO_ME", {}, HERE)
    tasks = subs.subscribe(team.ann, "TASK_STATE_CHANGED", None, HERE)
    other = subs.subscribe(team.ann, "SENT_TO_ME", None, THERE)
    assert to_json(again) == {"subscriptionId": mail.subscription_id, "status": "existing"}
    assert "signingKey" not in to_json(tasks)
    assert key(team, tasks) == mail.signing_key != other.signing_key
    assert mail.signing_key not in str(subs.list_subscriptions(team.ann))
    rotated = subs.rotate_key(team.ann, tasks.subscription_id).signing_key
    assert [key(team, each) for each in (mail, tasks, other)] == [
        rotated,
        rotated,
        other.signing_key,
    ]


def test_an_update_keeps_its_key_unless_it_joins_a_route(team):
    first = subs.subscribe(team.ann, "SENT_TO_ME", None, HERE)
    moved = subs.subscribe(team.ann, "SENT_TO_ME", None, THERE)
    subs.update(
        team.ann, moved.subscription_id, None, {"senderFilter": ["bob"]}, {"url": f"{URL}/3"}
    )
    assert key(team, moved) == moved.signing_key
    assert team.raw.properties(moved.subscription_id)["filters"] == {"senderFilter": ["@bob"]}
    subs.update(team.ann, moved.subscription_id, None, None, HERE)
    assert key(team, moved) == first.signing_key


def test_a_seat_manages_only_its_own(team):
    node_id = subs.subscribe(team.ann, "SENT_TO_ME", None, HERE).subscription_id
    for action in (subs.unsubscribe, subs.resume, subs.rotate_key):
        with team.refused("@bob has no subscription"):
            action(team.bob, node_id)
    subs.unsubscribe(team.ann, node_id)
    assert subs.list_subscriptions(team.ann) == []
    assert team.db.execute("SELECT * FROM Edges").fetchall() == []


@pytest.mark.parametrize(
    ("trigger", "filters", "metadata", "pattern"),
    [
        ("MAIL", None, HERE, "Invalid trigger"),
        ("SENT_TO_ME", None, {"url": "ftp://host"}, "http or https"),
        ("SENT_TO_ME", None, HERE | {"signingKey": "mine"}, "minted"),
        ("SENT_TO_ME", None, HERE | {"coalesceWindow": "5"}, "number of seconds"),
        ("SENT_TO_ME", {"sender": ["@bob"]}, HERE, "Invalid filter"),
        ("SENT_TO_ME", {"senderFilter": "@bob"}, HERE, "list of strings"),
        ("SENT_TO_ME", {"senderFilter": ["AGENT:*"]}, HERE, "Unknown seat"),
    ],
)
def test_what_could_never_wake_is_refused(team, trigger, filters, metadata, pattern):
    with team.refused(pattern):
        subs.subscribe(team.ann, trigger, filters, metadata)
