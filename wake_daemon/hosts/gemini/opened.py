"""Gemini CLI, as a person opens it: in a tmux pane."""

from wake_daemon.hosts import tmux

HOST = tmux.HOST
