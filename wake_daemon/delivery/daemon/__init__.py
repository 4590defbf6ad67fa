"""The daemon: one loop that reads the graph's log, runs the scheduler and sends wakes."""
