"""What the user has configured: the settings, the team file, and where our files are."""
