"""A chaos run's sender: real mail, some of it a day old, and rewrites of recent rows."""

import random
import sys
import time

from wake_daemon.config.settings import load_settings
from wake_daemon.mailbox.caller import Caller, acting_as
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.process.clock import wall_clock
from wake_daemon.times import DAY

dice, seats, settings = random.Random(sys.argv[1]), sys.argv[2:], load_settings()
while True:
    with acting_as(settings, dice.choice(seats)) as caller:
        stale = dice.random() < 0.05
        sender = Caller(caller.db, caller.seat, lambda age=DAY * stale: wall_clock() - age, "open")
        priority = dice.choice(["normal"] * 9 + ["high"])
        send(
            sender,
            Draft(
                dice.choice([*seats, "AGENT:*"]), "stale" if stale else "fresh", priority=priority
            ),
        )
        caller.db.execute(
            "UPDATE Edges SET data = data WHERE rowid = (SELECT max(rowid) FROM Edges) - ?",
            [dice.randrange(200)],
        )
    time.sleep(dice.expovariate(5))
