"""How another program, such as systemd or a hook, can start this installation."""

import sys
from pathlib import Path


def own_command() -> list[str]:
    script = Path(sys.argv[0]).absolute()
    if script.name == "wake-daemon":
        return [str(script)]
    return [sys.executable, "-m", "wake_daemon"]
