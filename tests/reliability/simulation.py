"""Random histories for the real daemon on real files and an injected clock, held to the model."""

import random
import sqlite3
from contextlib import closing

from tests.reliability.model import CAP, HOUR, RETRY_MAX, Item, Model, Violation
from tests.support.rig import BUSY, FAILED, GONE, HANG, OK, SILENCE

SEATS = ["@planner", "@builder", "@reviewer"]


class Simulation:
    def __init__(self, rig, seed):
        self.rig, self.graph, self.dice, self.model = rig, rig.graph, random.Random(seed), Model()
        self.skew = rig.now  # the wall clock less true time
        self.subscriptions = {seat: self.graph.subscribe(seat) for seat in SEATS}
        self.moods = dict.fromkeys(SEATS, OK)
        self.held = set()  # (seat, why)
        self.edges = {}  # the row that holds a message's read state, and its mail edge
        rig.respond = self.receive

    @property
    def time(self):
        return self.rig.now - self.skew

    async def run(self, steps):
        actions = {
            self.send: 30,
            self.pulse: 4,
            self.read: 8,
            self.rewrite: 10,
            self.wait: 25,
            self.crash: 5,
            self.step_clock: 1,
            self.change_route: 4,
            self.change_mood: 8,
            self.toggle_pause: 2,
        }
        await self.pass_time(0)
        for action in self.dice.choices(list(actions), list(actions.values()), k=steps):
            await action(self.dice.choice(SEATS))
        await self.settle_up()

    def receive(self, attempt):
        """A receiver that deduplicates, as ours does."""
        seat, ids = attempt.route.seat, [entry.event.source_id for entry in attempt.wake.entries]
        self.model.check_digest(seat, ids, self.rig.now)
        answer = self.moods[seat]
        acts = answer is OK or (answer in (SILENCE, HANG) and self.dice.random() < 0.5)
        if self.model.is_duplicate(seat, ids):
            answer = OK if answer is BUSY else answer
        elif acts:
            self.model.hand_over(seat, ids)
        if answer is OK:
            self.model.confirm(seat, ids, self.time)
        else:
            self.model.excuse(seat, self.time + RETRY_MAX)
        if answer in (GONE, HANG):
            self.held.add((seat, answer))
        return answer

    async def pass_time(self, seconds):
        await self.rig.run(seconds)
        for seat in SEATS:
            if not any(held == seat for held, _ in self.held):
                self.model.check_deadlines(seat, self.time, self.rig.now)

    def release(self, seat, why):
        if (seat, why) in self.held:
            self.held.remove((seat, why))
            self.model.excuse(seat, self.time + RETRY_MAX)

    async def send(self, seat):
        age = self.dice.choice([0] * 12 + [3500, 4000, 90_000])
        urgent, broadcast = self.dice.random() < 0.15, self.dice.random() < 0.2
        seats = self.dice.sample(SEATS, 2) if broadcast else [seat]
        fields = {
            "age": age,
            "priority": "high" if urgent else "normal",
            "receipts": seats * broadcast,
        }
        message = self.graph.send("AGENT:*" if broadcast else seat, **fields)
        for each in seats:
            self.model.items[each][message] = Item(self.rig.now - age * 1000, self.time, urgent)
            edge = self.graph.edge_of(message, "DELIVERED_TO" if broadcast else "SENT_TO", each)
            self.edges[each, message] = (edge if broadcast else message, edge)

    async def pulse(self, seat):
        self.model.items[seat][self.graph.pulse(seat)] = Item(None, self.time)

    def recent(self, seat):
        mail = [message for owner, message in self.edges if owner == seat][-12:]
        return self.dice.sample(mail, min(1, len(mail)))

    async def read(self, seat):
        for message in self.recent(seat):
            self.graph.read(self.edges[seat, message][0])
            self.model.items[seat][message].read = True

    async def rewrite(self, seat):
        for message in self.recent(seat):
            self.graph.update(self.edges[seat, message][1], weight=self.dice.random())

    async def wait(self, _):
        await self.pass_time(self.dice.choice([0, 0.02, 1, 10, 10, 100, 100, 200, 400]))

    async def crash(self, seat):
        await self.rig.crash()
        if self.dice.random() < 0.5:
            await self.send(seat)
        self.rig.now += self.dice.choice([0, 0, 1, 30, 30, 500, 3000, 4000]) * 1000
        await self.rig.start()
        self.model.started = self.time
        for each in SEATS:
            self.release(each, HANG)

    async def step_clock(self, _):
        await self.pass_time(0)
        step = self.dice.choice([-600_000, -5_000, 5_000, 600_000])
        self.rig.now += step
        self.skew += step
        for items in self.model.items.values():
            for item in items.values():
                if item.sent_at is not None and item.sent_at > self.rig.now:
                    item.sent_at += step  # it was stamped before the step, and keeps its age
                # Mail that a step makes fresh again is queued anew, and so has a new deadline.
                item.timely &= (
                    item.sent_at is None or self.rig.now - min(step, 0) - item.sent_at <= HOUR
                )
        await self.pass_time(0)

    async def change_route(self, seat):
        url = f"http://127.0.0.1:9/{self.dice.randrange(3)}"
        change = self.dice.choice(
            [{"url": url}, {"coalesceWindow": self.dice.choice([0, 5, None])}]
        )
        self.graph.retarget(self.subscriptions[seat], **change)
        self.release(seat, GONE)

    async def change_mood(self, seat):
        await self.pass_time(0)
        for post in self.rig.posts:
            if post.seat == seat and post.answer is HANG and post.daemon is self.rig.daemon:
                self.rig.answer(post, SILENCE)
        self.release(seat, HANG)
        self.moods[seat] = self.dice.choice([OK] * 6 + [BUSY, BUSY, FAILED, SILENCE, HANG, GONE])

    async def toggle_pause(self, seat):
        paused = (seat, "paused") in self.held
        self.graph.seat(seat, participationStatus="active" if paused else "paused")
        self.release(seat, "paused") if paused else self.held.add((seat, "paused"))

    async def settle_up(self):
        """With every obstacle gone, all that is unheard must have expired, and been logged."""
        self.moods = dict.fromkeys(SEATS, OK)
        await self.rig.restart()
        self.model.started = self.time
        for seat in SEATS:
            self.graph.seat(seat)
            self.graph.update(self.subscriptions[seat], status="active")
        for seat, why in list(self.held):
            self.release(seat, why)
        await self.pass_time(3 * CAP / 1000)
        with closing(sqlite3.connect(self.rig.folder / "state.sqlite")) as state:
            fates = {
                (seat, id_): fate
                for seat, id_, fate in state.execute("SELECT seat, source_id, outcome FROM events")
            }
        for seat in SEATS:
            logged = self.rig.logged("wake.suppressed", "seat", "reason", "count")
            counted = sum(count for *key, count in logged if key == [seat, "stale"])
            if counted < sum(
                fate == "stale" for (owner, _), fate in fates.items() if owner == seat
            ):
                raise Violation(f"mail for {seat} expired without a log line")
            for source_id, item in self.model.unheard(seat).items():
                too_old_to_queue = item.sent_at is not None and self.rig.now - item.sent_at > HOUR
                if fates.get((seat, source_id), "stale" if too_old_to_queue else None) != "stale":
                    raise Violation(f"an event for {seat} was lost")
