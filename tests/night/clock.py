"""A wall clock that several processes share, which runs fast and can be stepped."""

import mmap
import struct
import time
from pathlib import Path

MINUTE, HOUR = 60, 3600

_LAYOUT = struct.Struct("dd")  # the speed, and the time at which the monotonic clock read zero


class SharedClock:
    def __init__(self, folder):
        with (Path(folder) / "clock").open("r+b") as file:
            self._memory = mmap.mmap(file.fileno(), _LAYOUT.size)
        self.speed = _LAYOUT.unpack(self._memory)[0]

    @classmethod
    def start(cls, folder, speed):
        (folder / "clock").write_bytes(_LAYOUT.pack(speed, time.time() - speed * time.monotonic()))
        return cls(folder)

    def now(self):
        """Seconds since the epoch."""
        return _LAYOUT.unpack(self._memory)[1] + self.speed * time.monotonic()

    def sleep(self, seconds):
        time.sleep(seconds / self.speed)

    def step(self, seconds):
        """As after a suspend: the wall clock jumps, and no timer has seen the time pass."""
        origin = _LAYOUT.unpack(self._memory)[1]
        self._memory[8:] = struct.pack("d", origin + seconds)
