"""`python -m tests.picture` redraws the README's picture from the output of real commands.

Scripted agents work through two hours on the real daemon and mailbox, with a clock that is moved.
"""

import re
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import anyio
import structlog
from rich.console import Console
from rich.text import Text

from tests.support.processes import Machine
from tests.support.rig import Rig
from wake_daemon.config.teams import Team
from wake_daemon.mailbox import checking, sending, tasks, turns
from wake_daemon.mailbox.caller import Caller
from wake_daemon.process.clock import wall_clock
from wake_daemon.process.locks import holding_lock
from wake_daemon.scheduling.inputs.turn_state import Ending
from wake_daemon.storage.graph.connection import open_graph
from wake_daemon.storage.state.schema import LOCK_FILE
from wake_daemon.times import MINUTE

SEATS = ("@planner", "@builder", "@reviewer", "@tests")
# Shown in place of the scratch folder.
FOLDER = "/home/you/.local/state/wake-daemon/teams/shop-5f0c2a9e41d7"


class Stage:
    """Agents that do as the script says."""

    def __init__(self, rig, db):
        self.rig, self.db, self.given = rig, db, defaultdict(list)

    def caller(self, seat):
        return Caller(self.db, seat, lambda: self.rig.now, "open")

    def send(self, sender, to, subject, task=True):
        draft = sending.Draft(to, subject, task={} if task else None)
        sent = sending.send(self.caller(sender), draft)
        self.given[to] += [sent.message_id] * task

    async def begin(self, *seats):
        await self.rig.run(3)
        for seat in seats:
            turns.start(self.db, seat, self.rig.now)
            checking.check(self.caller(seat))
        await self.rig.run(1)

    def move(self, seat, *states):
        for state in states:
            tasks.transition(self.caller(seat), self.given[seat][-1], state)

    async def end(self, seat, tokens=None, ending=Ending.COMPLETED):
        await self.rig.run(2)
        turns.end(self.db, seat, self.rig.now, ending, details={"tokens": {"total": tokens}})

    async def hand(self, sender, to, subject, minutes, tokens=None):
        """A task is handed out, done, and its end is seen."""
        self.send(sender, to, subject)
        await self.end(sender, 9_400)
        await self.begin(to)
        self.move(to, "Working")
        await self.rig.run(minutes * 60)
        self.move(to, "Completed")
        await self.end(to, tokens)
        await self.begin(sender)
        await self.rig.run(50)

    async def play(self):
        run = self.rig.run
        self.send("@owner", "@planner", "Add a dark theme")
        await self.begin("@planner")
        self.move("@planner", "Working")
        await run(7 * 60)
        await self.hand("@planner", "@builder", "Move the colours into variables", 24, 81_200)
        await self.hand("@planner", "@reviewer", "Review the variables", 11, 30_500)
        self.send("@planner", "@builder", "Add the dark palette")
        await self.end("@planner", 7_100)
        await self.begin("@builder")
        self.move("@builder", "Working")
        await run(13 * 60)
        await self.end("@builder", ending=Ending.ABORTED)
        await run(3)
        await self.begin("@builder")
        await run(22 * 60)
        await self.hand("@builder", "@tests", "Run the visual tests", 9)
        await run(17 * 60)
        self.move("@builder", "Completed")
        await self.end("@builder", 64_900)
        await self.begin("@planner")
        await run(95)
        self.send("@planner", "@reviewer", "Review the dark palette")
        await run(20)
        self.send("@planner", "@owner", "Should dark follow the system setting?", task=False)
        await self.end("@planner", 11_800)
        await self.begin("@reviewer")
        self.move("@reviewer", "Working")
        await run(4 * 60)
        turns.progress(self.db, "@reviewer", self.rig.now)
        await run(0)


async def draw(machine):
    folder = machine.folder / "team"
    folder.mkdir()
    rig = Rig(folder, [])
    rig.now = wall_clock() - 113 * MINUTE
    Team(folder, machine.folder, rig.graph.path, SEATS).save()
    rig.graph.seat("@owner", accountType="human")
    for seat in SEATS:
        rig.graph.seat(seat)
        for trigger in ("SENT_TO_ME", "TASK_STATE_CHANGED"):
            rig.graph.subscribe(seat, trigger)
    machine.env |= {"WAKE_STATE_DIR": str(folder), "FORCE_COLOR": "1", "COLUMNS": "96"}
    console = Console(record=True, width=96, highlight=False)
    async with rig:
        await rig.configure(pace="prompt", follow_up=300, owner="@owner")
        with closing(open_graph(rig.graph.path, write=True)) as db:
            await Stage(rig, db).play()
        assert rig.now <= wall_clock(), "the script runs past the present"
        with holding_lock(folder / LOCK_FILE, "daemon"):
            for command in (["status"], ["log", "--since", "9m"]):
                console.print(f"$ wake-daemon {' '.join(command)}", style="bold")
                console.print(Text.from_ansi(machine.ok(*command).replace(str(folder), FOLDER)))
    return console.export_svg(title="wake-daemon")


with tempfile.TemporaryDirectory() as scratch, Machine(Path(scratch)) as machine:
    with structlog.testing.capture_logs():
        svg = anyio.run(draw, machine)
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    (Path(__file__).parents[1] / "docs/status.svg").write_text(
        svg.replace("<svg ", '<svg xml:space="preserve" ')
    )
