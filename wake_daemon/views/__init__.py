"""Explaining what the daemon did and did not do, to the person who runs it."""
