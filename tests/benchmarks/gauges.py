"""Readings of another process, on Linux."""

import re
import statistics
import time
from pathlib import Path


def cpu_seconds(pid):
    """From the process's CPU clock, which unlike /proc also counts the threads that have ended."""
    return time.clock_gettime(~pid << 3 | 2)  # the id that `clock_getcpuclockid` gives on Linux


def peak_mb(pid):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    )


def percentile(values, which):
    return statistics.quantiles(values, n=100)[which - 1]
