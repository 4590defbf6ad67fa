"""What the agents do with their mail.

The planner hands each job to a builder, then to the reviewer and then to the tester. An agent acts
only on what a check gives it as mail or as a task's move. It never looks through its open tasks for
forgotten work, which would hide a wake that was lost.
"""

SEATS = ("@planner", "@builder-1", "@builder-2", "@reviewer", "@tester")
THANKS = "Thanks"

_STEP_SECONDS = 15


class Worker:
    def __init__(self, agent):
        self.agent, self.call = agent, agent.call
        # What a resumed conversation would remember: each job's task, and what was sent for it.
        self.memory = agent.folder / "memory"

    def work(self):
        more = True
        while more:
            inbox = self.call("check_inbox")
            more = inbox["more"]
            tasks = [each for each in inbox["messages"] if each.get("task")]
            for task in tasks:
                self._take(task["messageId"], task["subject"], task["task"]["state"])
            for task in inbox["tasks"]:
                if task["originator"] == self.agent.seat and task["state"] == "Completed":
                    self._hand_on(*map(int, task["subject"].split()[1::2]))
            thankers = {each["from"] for each in inbox["messages"] if each["subject"] == THANKS}
            for seat in thankers:
                self.call("add_message", to=seat, subject=THANKS, body="No, thank you.")

    def _take(self, task_id, subject, state):
        if state not in ("Submitted", "Working"):
            return
        if state == "Submitted":
            self._move(task_id, "Working")
        if self.agent.seat == SEATS[0]:
            job = int(subject.split()[1])
            (self.memory / f"{job}").write_text(task_id)
            self._hand_on(job, 0)
        else:
            self.agent.clock.sleep(_STEP_SECONDS)
            self._move(task_id, "Completed")

    def _hand_on(self, job, steps_done):
        done = self.memory / f"{job}.{steps_done}"
        if done.exists():
            return
        seats = (SEATS[1 + job % 2], *SEATS[3:])
        if steps_done < len(seats):
            subject = f"Job {job} step {steps_done + 1}"
            task = {"state": "Submitted"}
            self.call("add_message", to=seats[steps_done], subject=subject, body="Go", task=task)
        else:
            self._move((self.memory / f"{job}").read_text(), "Completed")
        done.touch()

    def _move(self, task_id, state):
        before = {"Working": "Submitted", "Completed": "Working"}[state]
        self.call("transition_task", taskId=task_id, newState=state, expectedCurrentState=before)
