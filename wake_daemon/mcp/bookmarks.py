"""Where each page of a listing ended.

An agent marks or archives a page, and then asks for the next by its offset. By then the list is
shorter, so counting from its top would skip as many messages as the agent has dealt with.
"""

import threading
from dataclasses import replace

from wake_daemon.graph.mail import Selection
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.reading import list_messages
from wake_daemon.mailbox.results import Page
from wake_daemon.times import HOUR

_MOST = 1000
_KEPT_FOR = HOUR


class Bookmarks:
    """Lists mail so that an offset which it gave out goes on behind the message where it ended."""

    def __init__(self) -> None:
        self._ends: dict[tuple[Selection, int], tuple[str, int]] = {}  # a message's id, and when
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
            if len(self._ends) > _MOST:
                del self._ends[next(iter(self._ends))]
        return replace(page, next_offset=end)
