"""A long body travels once. MCP gives each result twice, as an object and as that object's text."""

import json

from mcp.types import CallToolResult, TextContent

from wake_daemon.core.fields import Json

PART_CHARACTERS = 32_000


def with_part(message: Json, start: int) -> Json:
    """The message with one part of its body, and where the next begins if there is one."""
    body, end = str(message["body"]), start + PART_CHARACTERS
    part = message | {"body": body[start:end]}
    if end >= len(body):
        return part
    note = f"The body goes on. Call get_message with bodyOffset {end}."
    return part | {"nextBodyOffset": end, "note": note}


def shorten_text(result: CallToolResult) -> None:
    """The object keeps the whole body. The text gets its first part."""
    reply = result.structured_content or {}
    if len(str(reply.get("body"))) > PART_CHARACTERS:
        text = json.dumps(with_part(reply, 0), indent=2, ensure_ascii=False)
        result.content[0] = TextContent(type="text", text=text)
