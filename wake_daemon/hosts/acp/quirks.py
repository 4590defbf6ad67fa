"""What the protocol leaves open, and each agent does in its own way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache

from wake_daemon.core.fields import Json, mapping
from wake_daemon.hosts.registry import RUNNABLE, load_quirks
from wake_daemon.times import SECOND


class Joining(Enum):
    """How urgent mail is added to a running turn without losing the agent's work."""

    NEVER = auto()
    STEERING = auto()  # by the extension `_session/steering`, if the agent offers it
    PROMPT = auto()  # by a second prompt


def _never(message: Json) -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Quirks:
    """How to start one agent program, and how to read what it reports."""

    command: tuple[str, ...] = ()
    install: str | None = None  # the command that installs it
    variables: Mapping[str, str] = field(default_factory=dict)
    session_meta: Json = field(default_factory=dict)  # `_meta`, when a conversation is opened
    mode: str | None = None  # the session mode in which it asks before it acts
    joining: Joining = Joining.NEVER

    # Whether it fills in `${NAME}` in a mail server's headers from its own variables.
    expands_headers: bool = False

    # Whether a tool call is for a mail tool. It must rest on nothing that the model can write.
    is_mail_tool: Callable[[Json], bool] = _never

    # Whether an update says that the model failed, though the prompt will end normally.
    reports_model_error: Callable[[Json], bool] = _never

    # A turn outside a prompt ends with an update that says so, or after this long a silence.
    # None for an agent that takes no such turns.
    own_turn_silence: int | None = None
    ends_own_turn: Callable[[Json], bool] = _never


@cache
def quirks_of(host: str | None) -> Quirks:
    """An unknown agent may be a known one in disguise, so the marks of those are read for it."""
    if host:
        return load_quirks(host)
    known = [load_quirks(name) for name in RUNNABLE]
    return Quirks(
        joining=Joining.STEERING,
        is_mail_tool=lambda call: any(each.is_mail_tool(call) for each in known),
        reports_model_error=lambda update: any(each.reports_model_error(update) for each in known),
        own_turn_silence=30 * SECOND,
        ends_own_turn=lambda update: any(each.ends_own_turn(update) for each in known),
    )


def dig(value: object, *names: str) -> object:
    """A field of nested objects. None if the agent sent anything else on the way to it."""
    for name in names:
        value = mapping(value).get(name)
    return value
