"""A team that sends its jobs in waves, through both controllers at once, and lets them queue.

Each job takes seats, a custom resource of which every host has plenty and the project is allowed
few. So the quota is reached by every wave, and holds up none of the other users' sandboxes.
"""

import concurrent.futures
import itertools
import random
import threading
import time

from harness import Client, wait_for

from .checker import ENDED
from .wire import exchange

QUOTA = {"resources": {"seat": 4}, "queued": 5}
PACE_S = 0.25
# A wave is more than the quota can place and queue. The next comes when few jobs are left, so that
# there is room for its requests and the queue to race for.
WAVE, FEW = 9, 2
# How long a job is left in the queue, or looked for if its request had no clear answer.
PATIENCE_S = 10
# Small jobs fit beside a full load of other sandboxes. A large one waits for a host as well.
SMALL_CPU, LARGE_CPU = 0.25, 2


class Jobs:
    def __init__(self, fleet, seed):
        self.fleet = fleet
        self.chance = random.Random(f"jobs {seed}")
        self.clients = [Client(controller.url, timeout=2)
                        for controller in fleet.controllers.values()]
        self.serial = itertools.count(1)
        # When each job that has not been seen to end was sent, and when it is to be deleted.
        self.sent_at, self.done_at = {}, {}
        self.pool = concurrent.futures.ThreadPoolExecutor(WAVE + 1)
        wait_for(lambda: (reply := self.ask(0, "PUT", "/projects/default", QUOTA))
                 and reply.status == 200, "the quota to be set")
        self.leaving = threading.Event()
        self.working = self.pool.submit(self.work)

    def ask(self, controller, method, path, body=None):
        return exchange(self.fleet.history, self.clients[controller % len(self.clients)], None,
                        method, f"/v1{path}", body)

    def work(self):
        while not self.leaving.wait(PACE_S):
            if len(self.sent_at) <= FEW:
                self.send_wave([SMALL_CPU] * 7 + [LARGE_CPU])
            self.tend_all()

    def send_wave(self, cpus):
        requests = [{"id": f"job-{next(self.serial)}", "cpu": self.chance.choice(cpus),
                     "resources": {"seat": self.chance.choice([1, 1, 1, 2])},
                     "priority": self.chance.choice([0, 0, 1, 5]),
                     "queue_seconds": self.chance.choice([0.5, 3, 600, 600]),
                     "on_host_loss": self.chance.choice(["keep", "replace"]),
                     **self.fleet.sandbox_request} for _ in range(WAVE)]
        list(self.pool.map(self.send, range(WAVE), requests))

    def send(self, controller, request):
        """A request whose outcome is unknown is repeated through the other controller."""
        reply = self.ask(controller, "POST", "/schedule", request)
        if reply and reply.status == 429:
            return
        self.sent_at[request["id"]] = time.monotonic()
        if not reply or reply.status >= 500:
            self.ask(controller + 1, "POST", "/schedule", request)

    def tend_all(self):
        for job in list(self.sent_at):
            self.tend(self.chance.randrange(len(self.clients)), job)

    def tend(self, controller, job):
        """A job is deleted a little after it was placed. A few are given up while they wait."""
        reply, now = self.ask(controller, "GET", f"/sandboxes/{job}"), time.monotonic()
        if not reply or reply.status != 200:
            if reply and reply.status == 404 and now > self.sent_at[job] + PATIENCE_S:
                del self.sent_at[job]
            return
        if reply["status"] in ENDED:
            del self.sent_at[job]
            return
        if reply["status"] == "queued":
            is_unwanted = self.chance.random() < 0.03 or now > self.sent_at[job] + PATIENCE_S
        else:
            is_unwanted = now > self.done_at.setdefault(job, now + self.chance.uniform(0.3, 2))
        if is_unwanted and reply["status"] != "stopping":
            self.ask(controller, "DELETE", f"/sandboxes/{job}")

    def close(self):
        """Leaves a queue behind, and frees the seats that it waits for, for Tenure to settle."""
        self.leaving.set()
        with self.pool:
            self.working.result()
            earlier = list(self.sent_at)
            self.send_wave([SMALL_CPU])
        for job, controller in itertools.product(earlier, range(len(self.clients))):
            self.ask(controller, "DELETE", f"/sandboxes/{job}")
