"""All SQL: on the graph, the daemon's state file and the receiver's record."""
