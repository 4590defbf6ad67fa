"""Runs `up`, gives it jobs as the owner, and breaks things on a seeded schedule."""

import json
import random
import signal
import sys
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.night.clock import HOUR, MINUTE, SharedClock
from tests.night.tally import tally, tasks_in
from tests.night.work import SEATS, THANKS
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.storage.graph.connection import open_graph

_CHECKOUT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Plan:
    jobs: int = 300
    hours: float = 8  # in which the jobs are given
    morning: float = 6  # the most hours that the team then has
    speed: int = 120
    kills: int = 8
    outages: int = 2
    outage_hours: float = 1.5
    sleeps: int = 2
    loops: int = 1  # pairs of seats that thank each other without end
    budget: int = 60
    follow_up: int = 300
    seed: int = 1


class Night:
    def __init__(self, machine, plan):
        self.machine, self.plan, self.folder = machine, plan, machine.folder
        self.clock = SharedClock.start(self.folder, plan.speed)
        self.faults = Counter()
        self._slept = 0
        (self.folder / "memory").mkdir()
        (self.folder / "journal").touch()
        agent = json.dumps([sys.executable, "-S", "-m", "tests.night.agent", str(self.folder)])
        seats = "".join(f'[seats.{seat[1:]}]\nhost = "acp"\ncommand = {agent}\n' for seat in SEATS)
        top = f"follow-up = {plan.follow_up}\nmax-wakes = {plan.budget}\n"
        (machine.cwd / "wake.toml").write_text(top + seats)
        machine.program = [sys.executable, "-m", "tests.night.on_the_clock", str(self.folder)]
        machine.env |= {"PYTHONPATH": str(_CHECKOUT), "NIGHT_SEED": str(plan.seed)}

    def run(self):
        self._start()
        with closing(open_graph(self.graph, write=True)) as self.db:
            began = self.clock.now()
            for due, action in self._schedule():
                self.clock.sleep(max(0, began + self._slept + due - self.clock.now()))
                action()
            morning = self.clock.now() + self.plan.morning * HOUR
            while self.clock.now() < morning and not self._all_jobs_are_done():
                time.sleep(0.2)
        self.up.stop()
        counts = tally(self.graph, self.folder / "journal", self.plan.budget)
        return counts | self.faults | {"hours": round((self.clock.now() - began) / HOUR, 1)}

    def _schedule(self):
        """The times are in seconds that the machine is awake."""
        plan, luck = self.plan, random.Random(self.plan.seed)
        end = plan.hours * HOUR
        sometime = partial(luck.uniform, 0, end)
        events = [(sometime(), partial(self._give, job)) for job in range(1, plan.jobs)]
        events += [(sometime(), self._kill) for _ in range(plan.kills)]
        events += [(sometime(), self._sleep) for _ in range(plan.sleeps - 1)]
        for _ in range(plan.loops):
            events += [(sometime() / 2, partial(self._start_thanks, *luck.sample(SEATS, 2)))]
        for seat in luck.sample(SEATS, plan.outages):
            flag, start = self.folder / f"{seat}.down", sometime()
            events += [(start, flag.touch), (start + plan.outage_hours * HOUR, flag.unlink)]
        # A lull comes first, since any other mail for the planner would bring this job to light.
        events += [(1.25 * end, self._give_last_job_and_close_the_lid)]
        return sorted(events, key=lambda event: event[0])

    def _start(self):
        self.up = self.machine.spawn("up")
        self.graph = Path(self.up.expect("team.ready")["folder"]) / "graph.sqlite"

    def _give(self, job):
        self._send("@owner", Draft(SEATS[0], f"Job {job}", task={"state": "Submitted"}))

    def _give_last_job_and_close_the_lid(self):
        """`up` is frozen meanwhile, so the job's mail expires before any wake."""
        with self.db.transaction():  # so that `up` is not frozen while it holds the write lock
            self.up.freeze()
        self._give(self.plan.jobs)
        self._sleep()
        self.up.send_signal(signal.SIGCONT)

    def _start_thanks(self, one, other):
        self._send(one, Draft(other, THANKS))

    def _send(self, sender, draft):
        send(Caller(self.db, sender, clock=lambda: int(self.clock.now() * 1000)), draft)

    def _kill(self):
        self.faults["kills of up"] += 1
        self.up.kill()
        self.up.wait()
        self._start()

    def _sleep(self):
        self.faults["sleeps"] += 1
        self._slept += 70 * MINUTE
        self.clock.step(70 * MINUTE)

    def _all_jobs_are_done(self):
        jobs = (each for each in tasks_in(self.graph) if each["from"] == "@owner")
        return all(job["task"]["state"] == "Completed" for job in jobs)
