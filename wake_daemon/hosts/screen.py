"""Telling from an agent's screen whether typing into it would disturb a person.

A screen that is wrongly judged busy could block wakes for ever. So only known layouts count: an
input line that starts with a prompt sign or a bar, and the menus in which agents ask questions.
"""

import re
from collections.abc import Sequence

from rich.ansi import AnsiDecoder
from rich.style import Style
from rich.text import Text

_PROMPT = re.compile(r"[ │]{0,4}[\w>]*[>\u276f\u203a](\s|$)")  # "> ", "aider> ", and the like
_BAR = re.compile(r" *┃ {0,2}")  # opencode draws one beside each line of its input
_RULE = re.compile(r" ?[╭─▄]{3}")
_FURTHER_LINE = re.compile(r"[ │]{2}|$")
_PLACEHOLDER = re.compile(r'\s*(Type your message|Ask anything|Ask Codex|Try "|Press up to edit)')

_YES_OR_NO = re.compile(r"(\by(es)?/no?\b\W*|\(y\)es\b.*:|\?)\s*$", re.IGNORECASE)
_MENU = re.compile(
    r"^[ │]*[>\u276f\u203a●] \d+\. .*\n[ │]*\d+\. "  # the chosen item, above another
    r"|^[ │]*\d+\. .*\n[ │]*[>\u276f\u203a●] \d+\. "  # or below one
    r"|^[ │]*(press )?enter (to )?(confirm|select|continue)\b",
    re.IGNORECASE | re.MULTILINE,
)
_MENU_LINES = 14  # a menu further from the bottom has been answered
_OPENCODE_QUESTION = re.compile(r"^ *┃ +(Allow once  |.*enter \w+ +esc dismiss)", re.MULTILINE)


def why_busy(capture: str, column: int, row: int) -> str | None:
    """`capture` is the screen with its colours, and the cursor is at `column` and `row`."""
    lines = list(AnsiDecoder().decode(capture))
    lines += [Text()] * (row + 1 - len(lines))
    plain = [line.plain.rstrip() for line in lines]
    if _OPENCODE_QUESTION.search("\n".join(plain)):
        return "its pane shows a question"
    top = _top_of_input(plain, row)
    if top is None:
        bottom = "\n".join([line for line in plain if line][-_MENU_LINES:])
        asks = _YES_OR_NO.search(plain[row]) or _MENU.search(bottom)
        return "its pane shows a question" if asks else None
    sign = _PROMPT.match(plain[top]) or _BAR.match(plain[top])
    start = sign.end() if sign else 0
    # A sidebar may share these rows, so only what begins where the input begins is looked at.
    before_cursor = [line[start : start + 8] for line in plain[top:row]]
    before_cursor.append(plain[row][start:column])
    has_colours = "\x1b[" in capture  # without them, a placeholder looks like any text
    if "".join(before_cursor).strip() or (has_colours and _is_typed(lines[row][column:])):
        return "its pane shows unsent text or a question"
    return None


def _top_of_input(lines: Sequence[str], row: int) -> int | None:
    """The first row of the input that the cursor is in, if it is in one."""
    if _PROMPT.match(lines[row]):
        return row
    top = row
    if _BAR.match(lines[row]):
        while top and _BAR.match(lines[top - 1]):
            top -= 1
        return top
    while top and _FURTHER_LINE.match(lines[top]) and not _PROMPT.match(lines[top]):
        top -= 1
    is_boxed = top and _PROMPT.match(lines[top]) and _RULE.match(lines[top - 1])
    return top if is_boxed else None


def _is_typed(from_cursor: Text) -> bool:
    """Whether a person wrote the text that starts at the cursor. A placeholder is faint."""
    if not from_cursor.plain[:2].strip() or _PLACEHOLDER.match(from_cursor.plain):
        return False
    # The first character is left out, since agents colour it to draw their cursor.
    styles = [span.style for span in from_cursor.spans if span.start <= 1 < span.end]
    return not any(isinstance(style, Style) and _is_faint(style) for style in styles)


def _is_faint(style: Style) -> bool:
    if style.dim or style.color is None:
        return bool(style.dim)
    shades = style.color.get_truecolor()
    return min(shades) > 70 and max(shades) < 190 and max(shades) - min(shades) < 32
