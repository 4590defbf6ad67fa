"""Claude Code: `opened` by a person, or `run` by us."""
