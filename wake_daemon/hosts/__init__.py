"""The programs that agents live in, one file each. `base` says what such a file holds.

Nothing is imported here, so that the hooks and the `wait` command stay fast to start.
"""
