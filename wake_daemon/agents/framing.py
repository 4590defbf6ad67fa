"""Finding the JSON-RPC messages in what a process writes, however untidy that is.

A message should have a line to itself. But a wrapper may print a terminal escape or a log line
around it, and a message may be too long or too broken to read. Its sender still waits for an
answer, so as much of it is recovered as is needed to give one.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from wake_daemon.fields import Json, Unreadable, load

MAX_LINE_BYTES = 8 * 2**20
END_BYTES = 2**14  # how much is kept of each end of a longer line

_MOST_FALSE_STARTS = 100  # in one line, since each costs time in proportion to the line's length
_DECODER = json.JSONDecoder(strict=False)
_OBJECT_START = re.compile(r'\{\s*"')
_PLAIN_FIELD = r'\s*"(?:jsonrpc|id|method)"\s*:\s*(?:"(?:[^"\\]|\\.){0,512}"|-?\d{1,20}|null)\s*'
_FIELDS_BEFORE_BODY = re.compile(rf'\{{((?:{_PLAIN_FIELD},){{0,3}})\s*"(params|result|error)"\s*:')
_FIELDS_AFTER_BODY = re.compile(rf"((?:,{_PLAIN_FIELD}){{1,3}})\}}[^{{}}]*\Z")


class LongLine(NamedTuple):
    """The two ends of a line that is over the limit."""

    head: bytes
    tail: bytes


class RpcMessage(NamedTuple):
    """One message. If it is not whole, its `fields` hold no more than its id and its method."""

    fields: Json
    is_whole: bool = True


def messages_in(line: bytes | LongLine) -> Iterator[RpcMessage]:
    if isinstance(line, bytes):
        yield from _search(line.decode(errors="replace"))
        return
    head, tail = (each.decode(errors="replace") for each in line)
    outline = _outline(head, tail)
    if outline:
        yield outline
    elif not _OBJECT_START.search(head):  # such as a progress bar, with a message after it
        yield from _search(tail)


def _search(text: str) -> Iterator[RpcMessage]:
    position = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS and (found := _OBJECT_START.search(text, position)):
        start = found.start()
        try:
            fields, position = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            false_starts += 1
            is_message = _FIELDS_BEFORE_BODY.match(text, start)
            if is_message and (outline := _outline(is_message[0], text[-END_BYTES:])):
                yield outline  # the rest of the line is its body, which the model may have written
                return
            # Two characters back, since a message's first quote ends an unfinished string.
            position = max(start + 1, getattr(error, "pos", len(text)) - 2)
        else:
            # Among other output, an object must say that it is a message, or it may be a log's.
            if "jsonrpc" in fields or (start == 0 and not text[position : position + 80].strip()):
                yield RpcMessage(fields)


def _outline(head: str, tail: str) -> RpcMessage | None:
    """The id and the method of a message, which may stand before its body or after it."""
    before, after = _FIELDS_BEFORE_BODY.search(head), _FIELDS_AFTER_BODY.search(tail)
    if before is None:
        return None
    try:
        fields = load(f'{{{before[1]}"{before[2]}":null{after[1] if after else ""}}}')
    except Unreadable:
        return None
    return RpcMessage(fields, is_whole=False) if "jsonrpc" in fields else None
