"""Breaking plain text into lines. `send` must start fast, so this does not use rich."""

import re
import unicodedata
from collections.abc import Iterator

from wake_daemon.fields import printable

# A word, with the spaces before it. A command in backticks counts as one word.
_WORD = re.compile(r"( *)((?:`[^`]+`|[^ ])+)")


def wrap(text: str, limit: int, indent: str = "") -> list[str]:
    """Break text at its spaces, to `limit` columns. Lines after the first begin with `indent`.

    A command in backticks, a path and a URL stay whole, so that they can be copied.
    """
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
