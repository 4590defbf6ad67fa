"""Fitting the output of the mail commands to the terminal."""

import shutil
from collections.abc import Iterator

from wake_daemon.process.wrapping import wrap

_WIDEST, _NARROWEST = 80, 60  # a whole id fits within the narrowest line


def fit(text: str, indent: str = "") -> list[str]:
    """Break a line at its spaces. The lines that follow the first begin with `indent`."""
    return wrap(text, max(_NARROWEST, min(shutil.get_terminal_size().columns, _WIDEST)), indent)


def fit_body(body: str, indent: str) -> Iterator[str]:
    """Indent and fit a message's body. A fenced block and a line that is a command stay whole."""
    is_fenced = False
    for line in body.expandtabs().splitlines():
        is_fenced ^= line.lstrip().startswith("```") and line.count("```") == 1
        is_code = is_fenced or line.lstrip().startswith(("$ ", "wake-daemon "))
        yield from [indent + line] if is_code else fit(indent + line, indent)
