"""What each pace costs a team of five, on the real engine and mailbox with an injected clock.

Only the agents and their receiver are modelled. docs/performance.md states the assumptions.
"""

import asyncio
import heapq
import itertools
import math
import random
import statistics
from collections import deque
from contextlib import closing
from dataclasses import dataclass, replace

import structlog

from tests.benchmarks.gauges import percentile
from tests.support.rig import BUSY, OK, Rig
from wake_daemon.mailbox import tasks, turns
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.checking import check
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.storage.graph.connection import open_graph
from wake_daemon.times import HOUR, SECOND

SEED, JOBS = 1, 200
PERSON, PLANNER, REVIEWER = "@person", "@planner", "@reviewer"
BUILDERS = ("@builder", "@builder-2", "@builder-3")
AGENTS = (PLANNER, *BUILDERS, REVIEWER)
EMPTY_TURN_SECONDS = 10
WAKES_LIMIT, WAIT_LIMIT = 0.85, 0.2


@dataclass(frozen=True)
class Setup:
    """How the team is woken and how it behaves. The defaults are the release."""

    pace: str = "timers"
    reads_between_steps: bool = False
    thanks: str = "low"
    moves_wake: bool = False  # seats subscribe to their tasks' moves as well as to mail


@dataclass(frozen=True)
class Step:
    """One seat's part of a job. It is drawn beforehand, so every setup does the same work."""

    seat: str
    seconds: float
    thanks: bool
    broadcasts: bool
    second_message_after: float | None


@dataclass(frozen=True)
class HandOff:
    """A task on its way, with the steps that are left of its job."""

    sender: str
    sent_at: int
    steps: list[Step]


def draw_step(dice, seat):
    mean, spread = 180 if seat in BUILDERS else 50, 0.5
    return Step(
        seat,
        seconds=dice.lognormvariate(math.log(mean) - spread**2 / 2, spread),
        thanks=dice.random() < 0.3,
        broadcasts=dice.random() < 0.15,
        second_message_after=dice.uniform(1, 10) if dice.random() < 0.3 else None,
    )


def draw_jobs(dice):
    """Each job as the seconds since the one before, and its steps."""
    for _ in range(JOBS):
        rounds = 2 if dice.random() < 0.4 else 1
        seats = [PLANNER, *[dice.choice(BUILDERS), REVIEWER] * rounds, PLANNER]
        yield dice.expovariate(6 / 3600), [draw_step(dice, seat) for seat in seats]


class Team:
    """The agents and their receiver. An activity is a generator that yields seconds to wait."""

    def __init__(self, rig, db, setup):
        self.rig, self.db, self.setup = rig, db, setup
        self.callers = {
            seat: Caller(db, seat, lambda: rig.now, "open") for seat in (PERSON, *AGENTS)
        }
        self.agenda, self.order = [], itertools.count()
        self.working, self.hand_offs = set(), {}
        self.wakes, self.waits, self.jobs_done = 0, [], 0

    async def work_through(self, jobs):
        """Goes on for an hour after the last activity, so that waiting news is paid for too."""
        rig = self.rig
        self.resume(self.bring(jobs), rig.now)
        while True:
            while self.agenda and self.agenda[0][0] <= rig.now:
                activity, end = heapq.heappop(self.agenda)[-1], rig.now + HOUR
                seconds = next(activity, None)
                if seconds is not None:
                    self.resume(activity, rig.now + round(seconds * SECOND))
            await rig.run(0)
            if not self.agenda and rig.now >= end:
                return
            ours, rest = self.agenda[0][0] if self.agenda else end, rig.daemon.rest()
            rig.now = ours if rest is None else min(ours, rig.now + rest)

    def resume(self, activity, at):
        heapq.heappush(self.agenda, (at, next(self.order), activity))

    def receive(self, attempt):
        seat = attempt.route.seat
        if seat in self.working:
            return BUSY
        self.wakes += 1
        self.working.add(seat)
        self.resume(self.turn(seat), self.rig.now)
        return OK

    def bring(self, jobs):
        for gap, steps in jobs:
            yield gap
            self.hand_off(PERSON, steps)

    def turn(self, seat):
        # The release knows nothing of turns, and a recorded one would end its back-off early.
        recorded = self.setup.pace == "prompt"
        if recorded:
            turns.start(self.db, seat, self.rig.now)
        todo = deque(self.read(seat))
        if not todo:
            yield EMPTY_TURN_SECONDS
        while todo:
            yield from self.step(todo.popleft())
            if recorded:
                turns.progress(self.db, seat, self.rig.now)
            if self.setup.reads_between_steps:
                todo.extend(self.read(seat))
        if recorded:
            turns.end(self.db, seat, self.rig.now)
        self.working.remove(seat)

    def read(self, seat):
        """Reads all the mail, and yields the tasks in it."""
        more = True
        while more:
            checked = check(self.callers[seat])
            ids = (given.message.summary.message_id for given in checked.messages)
            yield from (each for each in ids if each in self.hand_offs)
            more = checked.more

    def step(self, task_id):
        handed = self.hand_offs.pop(task_id)
        step, *rest = handed.steps
        caller = self.callers[step.seat]
        self.waits.append((self.rig.now - handed.sent_at) / SECOND)
        tasks.transition(caller, task_id, "Working")
        yield step.seconds
        tasks.transition(caller, task_id, "Completed")
        if step.thanks:
            send(caller, Draft(handed.sender, "Thanks", priority=self.setup.thanks))
        if step.broadcasts:
            send(caller, Draft("AGENT:*", "For your information"))
        if not rest:
            self.jobs_done += 1
            return
        self.hand_off(step.seat, rest)
        if step.second_message_after:
            yield step.second_message_after
            send(caller, Draft(rest[0].seat, "One more thing"))

    def hand_off(self, sender, steps):
        sent = send(self.callers[sender], Draft(steps[0].seat, "Your turn", task={}))
        self.hand_offs[sent.message_id] = HandOff(sender, self.rig.now, steps)


async def simulate(folder, setup):
    async with Rig(folder, logs=[]) as rig:
        rig.graph.seat(PERSON, accountType="human")
        for seat in AGENTS:
            rig.graph.seat(seat)
            rig.graph.subscribe(seat)
            if setup.moves_wake:
                rig.graph.subscribe(seat, "TASK_STATE_CHANGED")
        await rig.configure(pace=setup.pace)
        with closing(open_graph(rig.graph.path, write=True)) as db:
            db.execute("PRAGMA synchronous = OFF")
            team = Team(rig, db, setup)
            rig.respond = team.receive
            await team.work_through(draw_jobs(random.Random(SEED)))
    assert team.jobs_done == JOBS, f"only {team.jobs_done} of {JOBS} jobs were done under {setup}"
    return team


def compare(scratch, title, release, others):
    """Prints each setup against the release, and returns the two ratios of the last."""
    print(f"  {title}")
    baseline = None
    for name, changes in {"the release": {}, **others}.items():
        with scratch() as folder, structlog.testing.capture_logs():
            team = asyncio.run(simulate(folder, replace(release, **changes)))
        wakes, wait = team.wakes / JOBS, statistics.mean(team.waits)
        baseline = baseline or (wakes, wait)
        ratios = wakes / baseline[0], wait / baseline[1]
        print(
            f"    {name:<27} {wakes:5.2f} wakes a job ({ratios[0]:.2f}),"
            f" wait {wait:3.0f} s ({ratios[1]:.2f}), p95 {percentile(team.waits, 95):3.0f} s"
        )
    return ratios


def run(scratch):
    print(f"Team, {JOBS} jobs; the wait is the mean at a hand-off, and brackets hold ratios")
    prompt, reading = {"pace": "prompt"}, {"reads_between_steps": True}
    both = {"both changes": prompt | reading}
    alone = {"the prompt pace alone": prompt, "reading between steps alone": reading}
    wakes, wait = compare(scratch, "Thanks are low", Setup(), alone | both)
    verdict = "met" if wakes <= WAKES_LIMIT and wait <= WAIT_LIMIT else "MISSED"
    print(f"    The limits of {WAKES_LIMIT} for wakes and {WAIT_LIMIT} for the wait are {verdict}")
    compare(scratch, "Thanks are not low", Setup(thanks="normal"), both)
    compare(scratch, "Thanks are low, and task moves wake too", Setup(moves_wake=True), both)
