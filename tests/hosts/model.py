"""A mock model that says "ok", in the two dialects that the agents speak."""

import json
import time

from tests.support.sink import reply

WAKE = (
    "Wake for @builder: 1 new message, from @planner. Check your inbox. Use the check_inbox tool."
)


def _stream(*events):
    text = "".join(
        f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n" for event in events
    )
    return reply(200, text.encode(), Content_Type="text/event-stream")


def act_as_model(sink):
    choice = {"index": 0, "delta": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
    sink.paths["/v1/chat/completions"] = _stream({"id": "1", "choices": [choice]}, "[DONE]")
    message = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "ok"}],
    }
    sink.paths["/v1/responses"] = _stream(
        {"type": "response.created", "response": {"id": "1"}},
        {"type": "response.output_item.done", "item": message},
        {"type": "response.completed", "response": {"id": "1"}},
    )


def request_with(sink, text):
    deadline = time.monotonic() + 90
    while text not in (
        body := sink.requests.get(timeout=deadline - time.monotonic()).body.decode()
    ):
        pass
    return body
