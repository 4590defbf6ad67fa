"""Which tools a server offers. An agent pays for their schemas in every request to its model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wake_daemon.core.fields import Json
from wake_daemon.mcp.tools import Tools


@dataclass(frozen=True, slots=True)
class ToolSet:
    """Some of the tools. An argument that is `hidden` from a tool's schema still works."""

    names: tuple[str, ...]
    hidden: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def schema_of(self, tool: str, generated: Json) -> Json:
        """Without the hidden arguments, and the titles, which only repeat the names."""
        arguments = {
            name: _untitled(schema)
            for name, schema in generated["properties"].items()
            if name not in self.hidden.get(tool, ())
        }
        return _untitled(generated) | {"properties": arguments}


def _untitled(schema: Json) -> Json:
    return {key: value for key, value in schema.items() if key != "title"}


TOOL_SETS = {
    "all": ToolSet(tuple(name for name in vars(Tools) if not name.startswith("_"))),
    "core": ToolSet(
        ("check_inbox", "add_message", "get_message", "transition_task", "list_seats"),
        hidden={
            "add_message": (
                "partOfThread",
                "taggedConcepts",
                "wakeSuppressed",
                "originSessionId",
                "relatedSessions",
                "relatedTickets",
            )
        },
    ),
}
