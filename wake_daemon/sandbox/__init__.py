"""Turning a command and a policy into a confined command.

`access` works out an agent's `SandboxPolicy`, with the help of `toolchains`, `repository` and
`commits`. `confine` tries the sandbox, and then gives the command to run. On macOS that is
`sandbox-exec`, with the profile from `macos`. On Linux it is the `warden`, a small process that
starts bubblewrap with the mounts from `linux`, stays outside, and does what bubblewrap cannot.
"""
