"""Finding messages in untidy lines."""

import json

import pytest

from wake_daemon.agents.framing import LongLine, messages_in

ONE, TWO = ({"jsonrpc": "2.0", "id": number, "result": {}} for number in (1, 2))
FIRST, SECOND = json.dumps(ONE).encode(), json.dumps(TWO).encode()


@pytest.mark.parametrize(
    "line",
    [
        b"\x1b]0;a {title} [1]\x07" + FIRST,
        b"\xef\xbb\xbf" + FIRST + b"\r\n",
        b"\xff\xfe\x00" + FIRST + b"\x1b[0m \xc3",
        b'{"level": "info", "id": 2}' + FIRST + b' {"id": 2}',
        b'{"log": "unfinished' + FIRST,
        b"[" + FIRST + b"]",
        LongLine(b"progress " * 9, b"progress " + FIRST),
    ],
)
def test_a_message_is_found_among_other_output(line):
    assert list(messages_in(line)) == [(ONE, True)]


def test_a_line_may_hold_two_messages():
    assert [each.fields for each in messages_in(FIRST + SECOND)] == [ONE, TWO]


def test_bad_bytes_in_a_text_do_not_cost_the_message():
    [message] = messages_in(b'{"jsonrpc": "2.0", "id": 1, "result": "a\xff\x1b"}')
    assert message.fields["result"] == "a\ufffd\x1b"


@pytest.mark.parametrize(
    "line",
    [
        LongLine(b'{"jsonrpc":"2.0","id":7,"method":"m","params":{"id":1,"a":"', b'","id":2}}\n'),
        LongLine(b'\x07{"method":"m","params":{"id":1,"a":"', b'"},"jsonrpc":"2.0","id":7}\r\n'),
        b'{"jsonrpc":"2.0","id":7,"method":"m","params":' + b"[" * 10**5 + b"]" * 10**5 + b"}",
        b'{"jsonrpc":"2.0","id":7,"method":"m","params":{"a":oops,"b":' + FIRST + b"}}",
    ],
    ids=["id first", "id last", "too deep", "broken"],
)
def test_a_request_that_cannot_be_read_keeps_its_own_id(line):
    outline = {"jsonrpc": "2.0", "id": 7, "method": "m", "params": None}
    assert list(messages_in(line)) == [(outline, False)]
