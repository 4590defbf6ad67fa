"""The types of a command and a path that a user writes in a file, where no shell reads them."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from wake_daemon.config.paths import expand_home

# Text that can be passed to a program: the operating system would end it at a NUL.
Argument = Annotated[str, Field(pattern=r"^[^\x00]*$")]


def expand_command(command: Sequence[str]) -> list[str]:
    """Expand `~` in the program, and in each argument that starts with `~/`."""
    return [
        expand_home(word) if place == 0 or word.startswith("~/") else word
        for place, word in enumerate(command)
    ]


PathArgument = Annotated[Argument, AfterValidator(expand_home)]
CommandArguments = Annotated[list[Argument], AfterValidator(expand_command)]
