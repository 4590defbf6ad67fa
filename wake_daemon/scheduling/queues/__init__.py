"""A route's queue: what waits in it, what is dropped from it, and the wake that it becomes."""
