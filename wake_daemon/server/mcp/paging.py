"""Giving an agent a long listing or a long body in parts."""

import json
import threading
from dataclasses import replace

from mcp.types import CallToolResult, TextContent

from wake_daemon.fields import Json
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.reading import list_messages
from wake_daemon.mailbox.results import Page
from wake_daemon.storage.graph.mail import Selection
from wake_daemon.times import HOUR

PART_CHARACTERS = 32_000

_MAX_BOOKMARKS = 1000
_KEPT_FOR = HOUR


class Bookmarks:
    """Lists mail, and remembers at which message each page ended.

    When an agent passes a page's `nextOffset`, the next page starts after that message. The agent
    therefore misses nothing if it marks or archives mail between pages.
    """

    def __init__(self) -> None:
        # For each listing and offset: the id of the page's last message, and when it was listed.
        self._ends: dict[tuple[Selection, int], tuple[str, int]] = {}
        self._lock = threading.Lock()  # tools run on several threads

    def page(self, caller: Caller, asked: Selection, limit: int, offset: int) -> Page:
        before, noted_at = self._ends.get((asked, offset), (None, 0))
        if before and caller.clock() - noted_at < _KEPT_FOR:
            page = list_messages(caller, asked, limit, before=before)
        else:
            page = list_messages(caller, asked, limit, offset)
        if page.next_before is None:
            return page
        end = offset + len(page.messages)
        with self._lock:
            self._ends.pop((asked, end), None)  # so that it counts as the newest
            self._ends[asked, end] = (page.next_before, caller.clock())
            if len(self._ends) > _MAX_BOOKMARKS:
                del self._ends[next(iter(self._ends))]
        return replace(page, next_offset=end)


def with_part(message: Json, start: int) -> Json:
    """The message with one part of its body, and where the next begins if there is one."""
    body, end = str(message["body"]), start + PART_CHARACTERS
    part = message | {"body": body[start:end]}
    if end >= len(body):
        return part
    note = f"The body goes on. Call get_message with bodyOffset {end}."
    return part | {"nextBodyOffset": end, "note": note}


def shorten_text(result: CallToolResult) -> None:
    """Cut a long body to its first part in the result's text. `structuredContent` keeps it all."""
    reply = result.structured_content or {}
    if len(str(reply.get("body"))) > PART_CHARACTERS:
        text = json.dumps(with_part(reply, 0), indent=2, ensure_ascii=False)
        result.content[0] = TextContent(type="text", text=text)
