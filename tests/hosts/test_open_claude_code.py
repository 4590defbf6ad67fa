from tests.hosts.opened import OpenAgent


class TestOpenClaudeCode(OpenAgent):
    host = "claude-code"
    headless = ("claude", "-p", "Hello")
    question = "Do you want to proceed?"

    def start(self, window):
        claude = window("claude", "--permission-mode", "default")
        claude.shows("Claude Code v")
        return claude
