"""Which of the ways to sign in that an agent offers can be used with nobody at the keyboard."""

import os
import re

from wake_daemon.errors import HandoverFailed
from wake_daemon.fields import Json, clip, mapping, printable

# With these in its `_meta`, a method wants a terminal, or wants us to supply a key or an address.
_NEEDS_INPUT = {"terminal-auth", "api-key", "gateway"}
_OPENS_A_BROWSER = re.compile(r"oauth|browser", re.IGNORECASE)
_USES_A_STORED_SECRET = re.compile(r"key|token|env|cached", re.IGNORECASE)


class SignInNeeded(HandoverFailed):
    """The agent cannot start until a person signs it in. The text says how."""

    def __init__(self, program: str, offered: list[Json]) -> None:
        ways = "; ".join(filter(None, map(_describe, offered[:5])))
        super().__init__(
            f"the agent is not signed in: sign in to {program} in a terminal, or set its API key"
            " where wake-daemon runs" + (f". It offers: {ways}" if ways else "")
        )


def unattended_methods(offered: list[Json]) -> list[str]:
    """The ids of the methods that are worth trying.

    One of several is tried only if it plainly uses a secret that is already there, because an agent
    may forget its present sign-in when it is told to use another.
    """
    return [
        method["id"]
        for method in offered
        if isinstance(method.get("id"), str) and _is_unattended(method, len(offered) == 1)
    ]


def _is_unattended(method: Json, is_the_only_one: bool) -> bool:
    if method.get("type") == "env_var":
        return all(os.environ.get(name) for name in _variables(method))
    names = f"{method['id']} {clip(method.get('name'))}"
    if method.get("type") == "terminal" or _NEEDS_INPUT & mapping(method.get("_meta")).keys():
        return False
    if _OPENS_A_BROWSER.search(f"{names} {clip(method.get('description'))}"):
        return False
    return is_the_only_one or bool(_USES_A_STORED_SECRET.search(names))


def _variables(method: Json) -> list[str]:
    listed = method.get("vars")
    wanted = map(mapping, listed if isinstance(listed, list) else [])
    return [clip(each.get("name")) or "" for each in wanted if not each.get("optional")]


def _describe(method: Json) -> str:
    name = clip(method.get("name"), 60) or clip(method.get("id"), 60) or ""
    how = clip(", ".join(_variables(method)) or method.get("description"), 160)
    return printable(f"{name} ({how})" if how else name)
