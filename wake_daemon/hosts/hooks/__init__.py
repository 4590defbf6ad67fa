"""Following an agent that a person has open, through the hooks of its host.

`wake-daemon hook` reads an event (`events`), finds out whose it is (`agents`), and acts on it
(`following`). What it knows of a seat is in one small file (`holder`). The receiver reads that file
to know where and when to wake the agent, and ends the turns that no hook ends (`adapter`).

The command runs after every tool call. So all but `adapter` and `settings` import only a light part
of the standard library, and what only a rare event needs is imported where it is used.
"""
