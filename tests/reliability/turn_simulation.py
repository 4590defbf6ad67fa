"""Random histories with follow-ups on, and turns, sleeps and budgets, held to the turn model."""

import random

from tests.reliability.model import HOUR, Violation
from tests.reliability.turn_model import DAY, Mail, SeatModel
from tests.support.rig import BUSY, FAILED, OK, SILENCE

OWNER = "@owner"

# The pace, the period in seconds and the budget of each seat's route. A whole day of the long
# period takes few steps, so that is the route which is followed to the end of its schedule.
SHORT, LONG = 120, 12_000
ROUTES = [
    {"@builder": ("prompt", SHORT, 0), "@reviewer": ("timers", LONG, 2)},
    {"@builder": ("prompt", SHORT, 3), "@reviewer": ("prompt", LONG, 0)},
    {"@builder": ("timers", SHORT, 3), "@reviewer": ("prompt", LONG, 1)},
    {"@builder": ("timers", SHORT, 0), "@reviewer": ("prompt", LONG, 2)},
]


class TurnSimulation:
    def __init__(self, rig, seed):
        self.rig, self.graph, self.dice = rig, rig.graph, random.Random(seed)
        self.models, self.subscriptions, self.turns = {}, {}, {}
        for seat, (pace, period, budget) in ROUTES[seed % len(ROUTES)].items():
            self.models[seat] = SeatModel(pace == "prompt", period * 1000, budget)
            self.subscriptions[seat] = self.graph.subscribe(
                seat, pace=pace, followUp=period, maxWakesPerHour=budget
            )
        self.moods = dict.fromkeys(self.models, OK)
        self.graph.seat(OWNER, accountType="human")
        rig.respond = self.receive

    async def run(self, steps):
        actions = {
            self.send: 20,
            self.read: 12,
            self.work: 12,
            self.end_turn: 14,
            self.wait: 28,
            self.sleep: 2,
            self.crash: 3,
            self.change_route: 2,
            self.change_mood: 8,
            self.toggle_pause: 1,
        }
        await self.rig.configure(owner=OWNER)
        for action in self.dice.choices(list(actions), list(actions.values()), k=steps):
            await action(self.dice.choice(["@builder", "@builder", "@reviewer"]))
            await self.pass_time(1)  # a read belongs to a turn by its time, so no two may tie
        await self.settle_up()

    def receive(self, attempt):
        model, now = self.models[attempt.route.seat], self.rig.now
        ids = [entry.event.source_id for entry in attempt.wake.entries]
        is_follow_up = any(id_.startswith(("unread.", "turn.")) for id_ in ids)
        model.check_post(ids, is_follow_up, now)
        answer = self.moods[attempt.route.seat]
        if answer is BUSY and model.handed.issuperset(ids):
            answer = OK  # a receiver knows a duplicate before it asks the agent
        if answer is OK or (answer is SILENCE and self.dice.random() < 0.5):
            model.hand_over(ids, now)
        if answer is SILENCE:
            model.unanswered.update(ids)
        if answer is OK:
            model.confirm(ids, is_follow_up, now)
        else:
            model.refused(now)
        return answer

    async def pass_time(self, seconds):
        await self.rig.run(seconds)
        for model in self.models.values():
            model.check_deadline(self.rig.now)

    async def send(self, seat):
        priority = self.dice.choice(["low", "normal", "normal", "high"])
        sender = OWNER if self.dice.random() < 0.1 else "@planner"
        message = self.graph.send(seat, sender, priority=priority)
        self.models[seat].unread[message] = Mail(
            sent=self.rig.now, urgent=priority == "high", from_owner=sender == OWNER
        )

    async def read(self, seat):
        self.read_mail(seat, share=self.dice.choice([0.5, 1, 1]))

    def read_mail(self, seat, share):
        for message in list(self.models[seat].unread):
            if self.dice.random() < share:
                self.graph.read(message)
                self.models[seat].read(message)

    async def work(self, seat):
        if self.models[seat].working_until is None:
            self.turns[seat] = self.graph.start_turn(seat)
        else:
            self.graph.progress(self.turns[seat])
        self.models[seat].progress(self.rig.now)
        self.read_mail(seat, share=self.dice.choice([0, 0, 1]))

    async def end_turn(self, seat, ending=None):
        if self.models[seat].working_until is not None:
            ending = ending or self.dice.choice(["completed", "aborted", "aborted", "blocked"])
            self.graph.end_turn(self.turns[seat], ending)
            self.models[seat].end_turn(ending, self.rig.now)

    async def wait(self, _):
        await self.pass_time(self.dice.choice([2, 10, 60, 130, 130, 300, 600, 1900]))

    async def sleep(self, seat):
        if self.dice.random() < 0.5:
            await self.send(seat)
        self.rig.sleep(self.dice.choice([30, 1000, 4000, 100_000]))

    async def crash(self, seat):
        await self.rig.crash()
        await self.sleep(seat)
        await self.rig.start()

    async def change_route(self, seat):
        url = f"http://127.0.0.1:9/{self.dice.randrange(3)}"
        self.graph.retarget(self.subscriptions[seat], url=url)

    async def change_mood(self, seat):
        self.moods[seat] = self.dice.choice([OK] * 6 + [BUSY, FAILED, SILENCE, SILENCE])

    async def toggle_pause(self, seat):
        model = self.models[seat]
        model.paused = not model.paused
        self.graph.seat(seat, participationStatus="paused" if model.paused else "active")

    async def settle_up(self):
        """With every obstacle gone, one seat catches up, and the other never reads again."""
        self.moods = dict.fromkeys(self.models, OK)
        for seat, model in self.models.items():
            await self.end_turn(seat, "aborted")
            if model.paused:
                await self.toggle_pause(seat)
        await self.send("@reviewer")
        await self.pass_time(1)
        await self.work("@builder")
        self.read_mail("@builder", share=1)
        await self.end_turn("@builder", "completed")
        for _ in range(3 * DAY // HOUR):
            await self.pass_time(HOUR / 1000)
            if all(model.owed_by(self.rig.now) is None for model in self.models.values()):
                return
        raise Violation("the follow-ups never reached the end of their schedule")
