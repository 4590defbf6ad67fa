"""Agents that we start and drive ourselves, through the Agent Client Protocol (ACP)."""
