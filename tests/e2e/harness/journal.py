"""A workload that writes its fencing token to a file outside Tenure."""

import itertools

from .waiting import wait_for


class Journal:
    def __init__(self, path):
        self.path = path
        path.touch()
        loop = f"while :; do echo $TENURE_FENCING_TOKEN >> {path}; sleep 0.03; done"
        self.command = f"(setsid sh -c '{loop}' &); exec sleep 600"

    def tokens(self):
        """A read can see half of a line that is being written."""
        return [int(line) for line in self.path.read_text().split("\n")[:-1]]

    def writers(self):
        """A copy is named again each time that it writes after another."""
        return [token for token, _ in itertools.groupby(self.tokens())]

    def wait_for_writer(self, token):
        count = self.tokens().count(token)
        wait_for(lambda: self.tokens().count(token) > count, f"copy {token} to write")
