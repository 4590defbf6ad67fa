"""Agents that the receiver runs itself, through the Agent Client Protocol (ACP).

    adapter -> agents -> agent -> conversation -> child

The `adapter` is a route's settings. `agents` keeps one `agent` for each seat, which starts, takes
turns and stops. Its `conversation` speaks the protocol, over the pipes of a `child` process.
What is special to one program is its `Quirks`, in that host's `run.py`.
"""
