"""Agents that we start and drive ourselves, through the Agent Client Protocol (ACP).

    supervisor -> agent -> turns -> conversation -> rpc -> process
                     \\--> permissions, timers

The `supervisor` keeps one `agent` for each seat, as its `config` describes it, and starts it when
it is woken. An agent's `turns` are its prompts and what came of them. Its `conversation` speaks ACP
as `rpc` messages, over the pipes of its `process`. What is special to one program is in `vendors`.
"""
