"""What becomes of a process's last log lines. `test_floods.py` covers the lines that it drops."""

import json
import subprocess
import sys

from tests.support.sink import PATIENCE

SET_UP = """
import sys
from wake_daemon.process.logs import configure_logs, log
configure_logs("info", "json")
"""


def start(code):
    command = [sys.executable, "-c", SET_UP + code]
    return subprocess.Popen(command, env={}, text=True, stderr=subprocess.PIPE)


def test_a_line_is_out_before_the_error_that_follows_it():
    with start("log.info('last'); sys.exit('fatal')") as process:
        logged, fatal = process.stderr.read().splitlines()
    assert (json.loads(logged)["event"], fatal) == ("last", "fatal")


def test_queued_lines_get_out_in_order_at_exit():
    # A line that is too long for one write always goes through the queue.
    with start("log.info('long', text='x' * 20_000); log.info('last')") as process:
        assert [json.loads(line)["event"] for line in process.stderr] == ["long", "last"]


def test_a_stuck_stderr_does_not_prevent_the_exit():
    with start("for _ in range(12_000): log.info('line')") as process:
        try:
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
