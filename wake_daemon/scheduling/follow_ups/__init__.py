"""Seeing to it that mail is read and tasks move, and telling the owner when they do not."""
