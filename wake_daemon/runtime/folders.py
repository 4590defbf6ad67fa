"""The platform's folders for our settings and state.

Importing platformdirs would be a fifth of a hook's time. So Linux's plain cases are spelled out
here, and it is asked about all others.
"""

import os
import sys
from pathlib import Path

APP = "wake-daemon"


def user_config() -> Path:
    return _folder("XDG_CONFIG_HOME", "~/.config", "user_config_path")


def site_config() -> Path:
    return _folder("XDG_CONFIG_DIRS", "/etc/xdg", "site_config_path")


def user_state() -> Path:
    return _folder("XDG_STATE_HOME", "~/.local/state", "user_state_path")


def _folder(variable: str, default: str, function: str) -> Path:
    base = os.environ.get(variable, os.path.expanduser(default))  # noqa: PTH111
    if sys.platform == "linux" and base.startswith("/") and not {":", " "} & set(base):
        return Path(base, APP)
    import platformdirs

    path: Path = getattr(platformdirs, function)(APP)
    return path
