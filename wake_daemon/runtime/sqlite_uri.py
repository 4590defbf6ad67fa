"""Naming a SQLite file by URI, which is the only way to open one without creating it."""

import os
from pathlib import Path
from typing import Literal
from urllib.parse import quote


def sqlite_uri(path: Path, mode: Literal["ro", "rw"]) -> str:
    """From Python 3.14, `Path.as_uri` imports an HTTP client, which is too slow for a hook."""
    return f"file://{quote(os.fsencode(path.absolute()))}?mode={mode}"
