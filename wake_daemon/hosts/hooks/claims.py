"""Whether a hook comes from the agent that holds its seat, or from one that may take the seat."""

import os

from wake_daemon.hosts.hooks.agents import Agent, codex_windows
from wake_daemon.hosts.hooks.events import CODEX, HookEvent, Step
from wake_daemon.hosts.hooks.holder import Holder


def claim(seat: str, holder: Holder | None, agent: Agent, event: HookEvent) -> Agent | None:
    """The agent as it holds the seat from now on, or None if its hooks do not count."""
    if agent.headless and _is_for_another_seat(seat):
        return None  # it was started for another seat, and only shares this folder
    if agent.host == CODEX:
        return _claim_for_thread(holder, agent, event)
    if holder and holder.agent.process == agent.process:
        return agent  # perhaps in a new session, as after /clear
    return agent if _gives_way(holder, agent) else None


def _is_for_another_seat(seat: str) -> bool:
    started_for = os.environ.get("WAKE_AGENT_IDENTITY") or seat
    return started_for.lstrip("@").casefold() != seat.lstrip("@").casefold()


def _gives_way(holder: Holder | None, agent: Agent) -> bool:
    if holder is None or holder.closed or not holder.agent.is_alive():
        return True
    return holder.agent.headless and not agent.headless  # a headless one could never be woken


def _claim_for_thread(holder: Holder | None, agent: Agent, event: HookEvent) -> Agent | None:
    own = holder.agent if holder and holder.agent.host == CODEX else None
    is_own_thread = own is not None and own.session == agent.session
    may_have_moved = event.step in (Step.OPENED, Step.PROMPTED)  # to another window
    if own and is_own_thread and own.process == agent.process and not may_have_moved:
        return own
    if agent.headless:
        # A closed thread can still be woken, so a passing `codex exec` must not replace it.
        may_take_it = own is None or agent.is_for_a_wake()
        return agent if is_own_thread or (may_take_it and _gives_way(holder, agent)) else None
    windows = codex_windows(event.text("cwd") or ".")
    if own and is_own_thread:
        is_same_window = own.window in windows or not windows
        return agent._replace(window=own.window if is_same_window else windows[-1])
    if event.step is Step.CLOSED:
        return None  # the server closes a thread long after its window has gone
    agent = agent._replace(window=windows[-1] if windows else None)
    is_new_thread_of_own_window = own is not None and windows == [own.window]
    if is_new_thread_of_own_window and event.step is Step.OPENED:
        return agent
    return agent if _gives_way(holder, agent) else None
