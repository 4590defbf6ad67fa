"""The rules of waking. Each is a function of its arguments: no IO, clock or randomness.

Start with `scheduler.py`.
"""
