"""What any service needs: the clock, settings, logs, signals, sockets and SQLite files."""
