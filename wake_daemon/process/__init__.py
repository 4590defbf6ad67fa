"""What any service needs: the clock, logs, signals, sockets, locks and child processes."""
