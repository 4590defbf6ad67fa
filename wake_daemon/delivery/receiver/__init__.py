"""The receiver, which runs on an agent's machine and hands wakes over. It needs no graph."""
