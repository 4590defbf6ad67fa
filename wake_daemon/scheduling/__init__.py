"""The rules of waking. Each is a function of its arguments: no IO, clock or randomness.

Start with `scheduler.py`. Each of these imports only from those above it:

    inputs/       what the scheduler is told, as plain values
    follow_ups/   when to wake a seat again, and what to tell the owner
    queues/       one route's queue, and the wake that it becomes
    timing/       when a queue is due, and what holds it back
    the files at the top, where the scheduler puts these together
"""
