from dataclasses import replace

from tests.night.night import Night, Plan
from tests.night.tally import broken_promises

SHORT = Plan(jobs=12, hours=0.5, speed=400, kills=1, outages=1, outage_hours=0.3, sleeps=1)


def test_a_short_night_finishes_every_job(machine):
    counts = Night(machine, SHORT).run()
    assert (counts["jobs finished"], broken_promises(counts)) == (12, []), counts
    assert counts["hand-offs"] >= 36


def test_without_follow_ups_a_job_stalls_unreported(machine):
    plan = replace(SHORT, jobs=1, hours=0.1, morning=1, kills=0, outages=0, loops=0, follow_up=0)
    assert "jobs neither finished nor reported" in broken_promises(Night(machine, plan).run())
