"""`hook --wait`: the background hook through which an idle Claude Code is woken.

No hook fires when a person presses Esc, so this one must already be waiting by then. It therefore
keeps running during a turn, and the receiver gives it no wake until that turn has ended.
"""

import os
import threading
import time
from collections.abc import Callable

from wake_daemon.hosts.hooks.events import HookEvent
from wake_daemon.hosts.hooks.holder import HolderFile, claim
from wake_daemon.hosts.hooks.open_agents import OpenAgent
from wake_daemon.hosts.waiters.client import wait_for_wake, waiter_name

_LOOK_EVERY_SECONDS = 1
_CLAIM_WITHIN_SECONDS = 10


def wait_as_holder(
    file: HolderFile, agent: OpenAgent, event: HookEvent, show: Callable[[str], None]
) -> bool:
    """Wait for a wake if this agent holds the seat. Returns whether a wake was shown."""

    def holds_the_seat() -> bool:
        holder = file.read()
        is_own = holder is not None and holder.agent.process == agent.process and not holder.closed
        return is_own and agent.is_alive()

    def leave_with_the_agent() -> None:
        while holds_the_seat():
            time.sleep(_LOOK_EVERY_SECONDS)
        os._exit(0)

    def show_to_own_agent(text: str) -> None:
        if not holds_the_seat():
            os._exit(0)  # without confirming, so the wake is sent again
        show(text)

    if agent.headless:
        return False  # `claude -p` runs this hook in the foreground, and would hang on it
    # The ordinary hook for this event runs at the same time, and may be about to claim the seat.
    deadline = time.monotonic() + _CLAIM_WITHIN_SECONDS
    while not holds_the_seat():
        if time.monotonic() > deadline or not claim(file.seat, file.read(), agent, event):
            return False
        time.sleep(0.02)
    threading.Thread(target=leave_with_the_agent, daemon=True).start()
    name = waiter_name(file.seat, file.key)
    return wait_for_wake(file.folder, name, show_to_own_agent, lambda: None)
