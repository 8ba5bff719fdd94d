"""A simulated host. It speaks the host routes a step at a time, or keeps itself alive."""

import contextlib
import secrets
import threading

from .waiting import wait_for

# What a well-behaved host reports about a sandbox that its work list shows in each status.
OBEDIENT_REPORTS = {"creating": "running", "lost": "running", "stopping": "deleted"}


class Host:
    """`client` is a Client or a Controller. Keywords are the offer that each heartbeat makes."""

    def __init__(self, client, host_id, holder=None, **offer):
        self.client = client
        self.id = host_id
        self.holder = holder or secrets.token_hex(16)
        self.offer = {"cpu_total": 8, "memory_mb_total": 8192, "can_freeze": True, **offer}
        self.lease_gen = None
        self.term = None
        self.thread = None
        self.silenced = threading.Event()

    def post(self, route, **body):
        return self.client.post(f"/v1/agents/{self.id}/{route}", {"holder": self.holder, **body})

    def heartbeat(self, **changes):
        return self.post("heartbeat", **{**self.offer, **changes})

    def lease(self, **body):
        reply = self.post("lease", **body)
        if reply.status == 200:
            self.term = reply["term"]
            self.learn(reply["lease_gen"])
        return reply

    def learn(self, generation):
        self.lease_gen = max(self.lease_gen or 0, generation)

    def join(self):
        """Takes the lease and heartbeats, after which it is eligible. Under a short lease it asks
        again after a 503, as a real host would."""
        for duty in self.lease, self.heartbeat:
            reply = duty()
            if reply.status == 503 and getattr(self.client, "has_short_lease", False):
                reply = wait_for(lambda: (again := duty()).status != 503 and again)
            reply.expect()
        return self

    def release(self, lease_gen=None):
        return self.post("lease/release", lease_gen=lease_gen or self.lease_gen).expect()

    def work(self, **query):
        work = self.client.get(f"/v1/agents/{self.id}/work", holder=self.holder, **query).expect()
        for sandbox in work.get("sandboxes", []):
            self.learn(sandbox["lease_gen"])
        return work

    def listed(self):
        """The work list, as a status for each id."""
        return {sandbox["id"]: sandbox["status"] for sandbox in self.work()["sandboxes"]}

    def report(self, sandbox, status, **fields):
        """Writes a status with the host's highest token. Returns the reply's body."""
        self.learn(sandbox["lease_gen"])
        body = {"lease_gen": self.lease_gen, "fencing_token": sandbox["fencing_token"], **fields}
        return self.post(f"sandboxes/{sandbox['id']}/status", status=status, **body).expect()

    def run(self, sandbox):
        """Claims a sandbox that was placed here, and returns it."""
        outcome = self.report(sandbox, "running")
        assert outcome["applied"], outcome
        return sandbox

    def inventory(self, *copies):
        """Reports copies that are not in its list. Returns the verdict for each id."""
        fields = ("id", "fencing_token", "cpu", "memory_mb", "disk_mb")
        listed = [{field: copy[field] for field in fields if field in copy} for copy in copies]
        reply = self.post("inventory", lease_gen=self.lease_gen, sandboxes=listed).expect()
        return {verdict["id"]: verdict["verdict"] for verdict in reply["verdicts"]}

    def obey(self):
        for sandbox in self.work()["sandboxes"]:
            if sandbox["status"] in OBEDIENT_REPORTS:
                self.report(sandbox, OBEDIENT_REPORTS[sandbox["status"]])

    def keep_alive(self, heartbeat=True, lease=True, obey=False, every=0.1):
        """Repeats the chosen duties in a thread, through errors and outages, until go_silent."""
        chosen = {self.lease: lease, self.heartbeat: heartbeat, self.obey: obey}

        def loop():
            while not self.silenced.is_set():
                for duty in filter(chosen.get, chosen):
                    with contextlib.suppress(OSError, AssertionError):
                        duty()
                self.silenced.wait(every)

        self.go_silent()
        self.silenced.clear()
        self.thread = threading.Thread(target=loop, daemon=True)
        self.thread.start()
        return self

    def go_silent(self):
        self.silenced.set()
        if self.thread:
            self.thread.join()
