"""What seats do to the graph. Each operation is one transaction, and a refused one writes nothing.

Operations return the classes in `results`, which also define the JSON that the MCP tools and the
commands give.
"""
