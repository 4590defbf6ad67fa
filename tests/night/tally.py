"""Counts a night at the agents and in the graph. It reads none of the product's logs."""

import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

from tests.night.clock import HOUR, MINUTE
from wake_daemon.fields import short_id

# An agent notes a prompt some milliseconds after it was sent, which the fast clock magnifies.
_HOUR_AT_AN_AGENT = HOUR - MINUTE


def tally(graph, journal, budget):
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    happened = Counter(each["event"] for each in events)
    tasks = tasks_in(graph)
    jobs = [each for each in tasks if each["from"] == "@owner"]
    unfinished = {_job_of(job) for job in jobs if job["task"]["state"] != "Completed"}
    alerts = _messages(graph, "json_extract(data, '$.properties.from') = '@wake-daemon'")
    told = json.dumps(alerts)
    reported = {_job_of(task) for task in tasks if short_id(task["id"]) in told}
    return {
        "jobs": len(jobs),
        "jobs finished": len(jobs) - len(unfinished),
        "jobs neither finished nor reported": len(unfinished - reported),
        "hours over budget": _hours_over(events, budget),
        "two turns at once": happened.pop("overlap", 0),
        "hand-offs": len(tasks) - len(jobs),
        "thanks": len(_messages(graph, "json_extract(data, '$.properties.subject') = 'Thanks'")),
        **Counter(tag for alert in alerts for tag in alert["taggedConcepts"]),
        "turns": happened.pop("prompt", 0),
        **{f"turns: {event}": count for event, count in sorted(happened.items())},
    }


def tasks_in(graph):
    return _messages(graph, "json_extract(data, '$.properties.task') IS NOT NULL")


def _messages(graph, condition):
    with closing(sqlite3.connect(graph)) as db:
        found = db.execute(f"SELECT id, data FROM Nodes WHERE id LIKE 'MESSAGE:%' AND {condition}")
        return [json.loads(data)["properties"] | {"id": node_id} for node_id, data in found]


def _job_of(task):
    return task["subject"].split()[1]


def _hours_over(events, budget):
    """Each wake begins an hour, so one wake too many is counted several times."""
    wakes = defaultdict(list)
    for each in events:
        if each["event"] == "prompt" and "@owner" not in each["text"]:
            wakes[each["seat"]].append(each["at"])
    pairs = (pair for times in wakes.values() for pair in zip(times, times[budget:], strict=False))
    return sum(last - first < _HOUR_AT_AN_AGENT for first, last in pairs)


def broken_promises(counts):
    must_be_zero = ("jobs neither finished nor reported", "hours over budget", "two turns at once")
    broken = [name for name in must_be_zero if counts[name]]
    if counts["jobs finished"] < 0.99 * counts["jobs"]:
        broken.append("jobs finished")
    return broken
