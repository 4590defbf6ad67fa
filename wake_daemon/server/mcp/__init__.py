"""The mailbox as MCP tools."""
