"""An opencode that a person has open, which is woken through its HTTP API."""
