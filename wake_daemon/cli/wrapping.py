"""Fitting plain text to the terminal. `send` must start fast, so this does not use rich."""

import re
import shutil
import unicodedata
from collections.abc import Iterator

from wake_daemon.fields import printable

_WIDEST, _NARROWEST = 80, 60  # a whole id fits within the narrowest line

# A word, with the spaces before it. A command in backticks counts as one word.
_WORD = re.compile(r"( *)((?:`[^`]+`|[^ ])+)")


def fit(text: str, indent: str = "") -> list[str]:
    """Break a line at its spaces. The lines that follow the first begin with `indent`.

    An id, a command in backticks, a path and a URL stay whole, so that they can be copied.
    """
    limit = max(_NARROWEST, min(shutil.get_terminal_size().columns, _WIDEST))
    lines, line, used = [], "", 0
    for found in _WORD.finditer(printable(text).rstrip()):
        gap = found[1][: limit // 2]
        for word in _pieces(found[2], limit - max(len(indent), 0 if line else len(gap))):
            width = _width(word)
            if line and used + len(gap) + width > limit:
                lines.append(line)
                line, used, gap = indent, len(indent), ""
            line, used, gap = line + gap + word, used + len(gap) + width, ""
    return [*lines, line]


def fit_body(body: str, indent: str) -> Iterator[str]:
    """Indent and fit a message's body. A fenced block and a line that is a command stay whole."""
    is_fenced = False
    for line in body.expandtabs().splitlines():
        is_fenced ^= line.lstrip().startswith("```") and line.count("```") == 1
        is_code = is_fenced or line.lstrip().startswith(("$ ", "wake-daemon "))
        yield from [indent + line] if is_code else fit(indent + line, indent)


def _pieces(word: str, room: int) -> Iterator[str]:
    """Cut up a word that is wider than a line, as a sentence in Chinese or Japanese may be."""
    is_copied = "`" in word or (word.isascii() and "/" in word)
    start = used = 0
    if not is_copied and _width(word) > room:
        for end, width in enumerate(map(_width, word)):
            if used + width > room:
                yield word[start:end]
                start, used = end, 0
            used += width
    yield word[start:]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)
