"""What the protocol leaves open, and each agent does in its own way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from wake_daemon.fields import Json
from wake_daemon.sandbox.access import HostNeeds


class Joining(Enum):
    """How urgent mail is added to a running turn without losing the agent's work."""

    NEVER = auto()
    STEERING = auto()  # by the extension `_session/steering`, if the agent offers it
    PROMPT = auto()  # by a second prompt


class AnswerCheck:
    """Follows the updates of one prompt, for an agent whose answer alone may hide a failure."""

    def note(self, update: Json) -> None:
        """Take in the next update."""

    def has_failed(self, answer: Json) -> bool:
        return False


def _never(message: Json) -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Vendor:
    """How to start one agent program, and how to read what it reports."""

    command: tuple[str, ...] = ()
    install: str | None = None  # the command that installs it
    variables: Mapping[str, str] = field(default_factory=dict)
    # What its sandbox must let through, given the user's variables and its working folder.
    needs: Callable[[Mapping[str, str], Path], HostNeeds] = lambda variables, folder: HostNeeds()
    session_meta: Json = field(default_factory=dict)  # `_meta`, when a conversation is opened
    mode: str | None = None  # the session mode in which it asks before it acts
    joining: Joining = Joining.NEVER

    # Whether it fills in `${NAME}` in a mail server's headers and variables from its own.
    expands_variables: bool = False

    # Whether the title of a request to run a command is that command, which it gives nowhere else.
    titles_are_commands: bool = False

    # Whether a tool call is for a mail tool. It must rest on nothing that the model can write.
    is_mail_tool: Callable[[Json], bool] = _never

    # Whether an update says that the model failed, though the prompt will end normally.
    reports_model_error: Callable[[Json], bool] = _never

    new_answer_check: Callable[[], AnswerCheck] = AnswerCheck

    # The methods of its own notifications, whose parameters are read like an update.
    notices: tuple[str, ...] = ()

    # A turn outside a prompt ends with an update that says so, or after this long a silence.
    # None for an agent that takes no such turns.
    own_turn_silence: int | None = None
    ends_own_turn: Callable[[Json], bool] = _never
