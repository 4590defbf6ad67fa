"""The daemon's state file, which holds the queues and their history."""
