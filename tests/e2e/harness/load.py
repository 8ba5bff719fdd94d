"""Clients that keep using a sandbox, and never repeat a call that fails."""

import threading

from .waiting import wait_for


class Load:
    """In a `with`, runs execs and file calls in each sandbox, and short jobs through `creator`.
    `failures` has what went wrong."""

    def __init__(self, *boxes, creator=None):
        self.calls, self.failures = 0, []
        self.over = threading.Event()
        self.threads = [threading.Thread(target=self.repeat, args=(call, box))
                        for box in boxes for call in (self.run, self.run, self.copy)]
        if creator:
            self.threads += [threading.Thread(target=self.repeat, args=(self.create, creator))
                             for _ in range(2)]

    def create(self, client):
        client.post("/v1/sandboxes", {"command": ["true"]}).expect(201)

    def run(self, box):
        assert box.out("sleep 0.2; echo done") == "done\n"

    def copy(self, box):
        box.write("load", b"x" * 100000).expect()
        assert box.read("load").body == b"x" * 100000

    def repeat(self, call, box):
        while not self.over.wait(0.1):
            try:
                call(box)
            except (AssertionError, OSError) as error:
                self.failures.append(error)
            self.calls += 1

    def wait_calls(self, count=6):
        goal = self.calls + count
        wait_for(lambda: self.calls >= goal, timeout=120)

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.over.set()
        for thread in self.threads:
            thread.join()
