"""What the scheduler is told, as plain values: events, routes, turns, facts and answers."""
