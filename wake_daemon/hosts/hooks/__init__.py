"""Following an agent that a person has open, through the hooks of its host.

`wake-daemon hook` reads an event (`events`), finds out which agent sent it (`open_agents`), and
acts on it (`following`). Several agents may be open in one folder, but only one of them counts for
a seat. That one is the seat's holder, and what is known of it is kept in a small file (`holder`).
The receiver reads the file to know where and when to wake the agent, and ends the turns whose end
no hook reports (`adapter`).

The command runs after every tool call, so it must start fast. Apart from `adapter`, the modules
import only a light part of the standard library, and what only a rare event needs is imported where
it is used.
"""
