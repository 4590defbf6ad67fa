from tests.hosts.opened import OpenAgent


class TestOpenGemini(OpenAgent):
    host = "gemini"
    headless = ("gemini", "-p", "Hello")
    question = "Allow execution"

    def start(self, window):
        gemini = window("gemini")
        gemini.shows("Type your message")
        return gemini
