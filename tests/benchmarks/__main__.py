"""`python -m tests.benchmarks [name ...]` runs the named benchmarks, or all of them."""

import importlib
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

NAMES = [
    "latency",
    "burst",
    "backlog",
    "idle",
    "receiver",
    "mailbox",
    "startup",
    "team",
    "seeing",
    "up",
    "prompt",
]


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="wake-bench-") as folder:
        yield Path(folder)


sys.stdout.reconfigure(line_buffering=True)
for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"No benchmark {name!r}; there are {', '.join(NAMES)}")
    importlib.import_module(f"tests.benchmarks.{name}").run(scratch)
