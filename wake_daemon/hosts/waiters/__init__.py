"""The socket on which a process waits until its seat is woken.

The `client` is such a process: `wake-daemon wait`, or Claude Code's waiting hook. The `server` is
the receiver's end.
"""
