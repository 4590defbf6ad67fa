"""`make night`. Each field of the plan is an option, as in ARGS='--follow-up 0'."""

import argparse
import sys
import tempfile
from dataclasses import fields
from pathlib import Path

from tests.night.night import Night, Plan
from tests.night.tally import broken_promises
from tests.support.processes import Machine

parser = argparse.ArgumentParser(description=__doc__)
for field in fields(Plan):
    parser.add_argument(f"--{field.name.replace('_', '-')}", type=field.type, default=field.default)
plan = Plan(**vars(parser.parse_args()))
with tempfile.TemporaryDirectory() as folder, Machine(Path(folder)) as machine:
    counts = Night(machine, plan).run()
for name, count in counts.items():
    print(f"{count:>7}  {name}")
broken = broken_promises(counts)
sys.exit(f"Broken: {', '.join(broken)}" if broken else 0)
