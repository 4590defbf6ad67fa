"""Gemini CLI: `opened` by a person, or `run` by us."""
