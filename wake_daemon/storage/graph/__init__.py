"""The graph, which holds seats, mail, tasks, turns and subscriptions."""
