"""The programs that agents live in, one file each. `base` says what such a file holds.

Nothing is imported here, so that `waiting` and `registry` stay cheap to load.
"""
