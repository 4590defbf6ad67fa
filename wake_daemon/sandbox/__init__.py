"""Turning a command and a policy into a confined command.

    access -> Policy -> confine -> linux (bubblewrap, started by the warden) or macos (sandbox-exec)

`access` works out what an agent gets, with the help of `toolchains` and `repository`. `confine`
gives the command to run, and tries the sandbox first. On Linux that command is the `warden`, a
small process that stays outside the sandbox and does what bubblewrap cannot do alone.
"""
