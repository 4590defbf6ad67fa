"""When a queue is due, and what holds it back."""
