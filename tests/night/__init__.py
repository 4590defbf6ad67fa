"""A team's night under `up`, with faults. docs/reliability.md has the method."""
