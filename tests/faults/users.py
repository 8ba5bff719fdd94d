"""The clients and the operator, who keep using the fleet whatever is happening to it."""

import collections
import contextlib
import itertools
import random
import select
import threading
import time

from harness import Client, wait_for
from harness.fleet import in_parallel

from .history import FILE_BYTES
from .wire import exchange

PACE_S = 0.3
# As many sandboxes as fill most of the fleet, and more than fit when some hosts are away.
CROWD = 16
RESTARTING_SHARE = 0.3
REPLACE_WHEN = ["frozen", "frozen", "confirmed", "confirmed", "silent"]
UPLOAD = "fs?path=file&mode=600"


def version(serial):
    return b"%09d\n" % serial * (FILE_BYTES // 10)


class Users:
    def __init__(self, fleet, seed):
        self.fleet = fleet
        self.chance = random.Random(f"users {seed}")
        self.clients = [Client(controller.url, timeout=2)
                        for controller in fleet.controllers.values()]
        self.serial = itertools.count(1)
        self.wanted, self.unwanted = {}, collections.deque()
        self.left_draining = set()
        self.leaving = threading.Event()
        self.threads = [threading.Thread(target=job)
                        for job in (self.work, self.work, self.work_inside, self.work_inside)]
        for thread in self.threads:
            thread.start()

    def ask(self, method, path, body=None, client=None):
        reply = exchange(self.fleet.history, client or self.chance.choice(self.clients), None,
                         method, f"/v1{path}", body)
        return reply and reply.status

    def work(self):
        actions = {self.create: 8, self.create_group: 4, self.delete: 2, self.pause: 2,
                   self.drain: 0.3}
        for _ in range(CROWD // 2):
            self.create()
        while not self.leaving.wait(PACE_S):
            self.chance.choices(list(actions), list(actions.values()))[0]()
            self.tidy()

    def work_inside(self):
        while not self.leaving.wait(PACE_S):
            if not self.fleet.has_release and (sandbox := self.pick("keep", *REPLACE_WHEN)):
                self.chance.choice([self.execute, self.transfer])(sandbox, next(self.serial))

    def stream(self, sandbox, method, route, body=None):
        """The reply, if it is a whole 200."""
        reply = None
        with contextlib.suppress(OSError):
            reply = self.chance.choice(self.clients).request(
                method, f"/v1/sandboxes/{sandbox}/{route}", body)
        if reply and reply.status == 200:
            return reply
        self.fleet.history.record("cut", sandbox=sandbox, status=reply and reply.status)

    def execute(self, sandbox, serial):
        """With input, so that only a stream can serve it. It shows how often it has run, by empty
        files, which a full disk still takes."""
        began, code = time.monotonic(), serial % 100
        line = (f"echo $TENURE_FENCING_TOKEN >&2; word=$(cat); : > ran.{serial}.$$; sleep 0.2;"
                f"for run in ran.{serial}.*; do printf %s $word; done; exit {code}")
        if reply := self.stream(sandbox, "POST", "exec", {"cmd": line, "stdin": "once"}):
            self.fleet.history.record(
                "exec", sandbox=sandbox, began=began, token=int(reply["stderr"] or 0),
                wanted=["once", code], got=[reply["stdout"], reply["exit_code"]])

    def transfer(self, sandbox, serial):
        """Whatever became of the upload, the file must be one whole version."""
        self.stream(sandbox, "PUT", UPLOAD, version(serial))
        self.download(sandbox)

    def abandon_upload(self, sandbox):
        """Hangs up part of the way through. True if the controller had not refused it by then."""
        with contextlib.suppress(OSError), contextlib.closing(
                self.chance.choice(self.clients).connect()) as connection:
            connection.request("PUT", f"/v1/sandboxes/{sandbox}/{UPLOAD}",
                               version(next(self.serial))[:self.chance.randrange(FILE_BYTES)],
                               {"Content-Length": FILE_BYTES})
            return not select.select([connection.sock], [], [], 0.5)[0]
        return False

    def download(self, sandbox):
        if reply := self.stream(sandbox, "GET", "fs?path=file"):
            self.fleet.history.record("file", sandbox=sandbox, size=len(reply.body),
                                      lines=len(set(reply.body.splitlines())))

    def create_group(self):
        """A member through each controller, at the same moment."""
        apart = {"group": f"group-{next(self.serial)}",
                 "spread": self.chance.choice(["host", "zone"])}
        if len(self.wanted) < CROWD and not self.fleet.has_release:
            in_parallel(lambda client: self.create(client, **apart), self.clients)

    def create(self, client=None, **fields):
        if len(self.wanted) >= CROWD and not fields:
            return
        request = {"id": f"box-{next(self.serial)}", "cpu": self.chance.choice([1, 1, 1, 2]),
                   "on_host_loss": self.chance.choice(["keep", "replace", "replace"]),
                   **self.fleet.sandbox_request, **fields}
        policy = "keep"
        if request["on_host_loss"] == "replace":
            policy = "frozen" if self.fleet.has_release else request.setdefault(
                "replace_when", self.chance.choice(REPLACE_WHEN))
        if self.chance.random() < RESTARTING_SHARE and not self.fleet.has_release:
            request.update(restart="on_failure", env={"CRASHES": "3"})
        # A careful client repeats a create whose outcome it does not know.
        if any(self.ask("POST", "/schedule", request, client) in (200, 201) for _ in range(2)):
            self.wanted[request["id"]] = policy
        else:
            self.unwanted.append(request["id"])

    def pick(self, *policies):
        fitting = [sandbox for sandbox, policy in list(self.wanted.items()) if policy in policies]
        return self.chance.choice(fitting) if fitting else None

    def delete(self):
        if sandbox := self.pick("keep", *REPLACE_WHEN):
            self.wanted.pop(sandbox, None)
            self.unwanted.append(sandbox)

    def tidy(self):
        with contextlib.suppress(IndexError):
            self.delete_now(self.unwanted.popleft())

    def delete_now(self, sandbox):
        self.wanted.pop(sandbox, None)
        if self.ask("DELETE", f"/sandboxes/{sandbox}") not in (204, 404):
            self.unwanted.append(sandbox)

    def pause(self):
        """Only `frozen` sandboxes, so that any silence of another is Tenure's doing."""
        if sandbox := self.pick("frozen"):
            self.ask("POST", f"/sandboxes/{sandbox}/pause")
            self.ask("POST", f"/sandboxes/{sandbox}/resume")

    def drain(self):
        host = self.chance.choice(list(self.fleet.hosts))
        self.ask("POST", f"/agents/{host}/drain", {"move": True})
        self.probe(host)
        self.leaving.wait(0.5)
        if not self.undrain(host):
            self.left_draining.add(host)
        self.probe(host)

    def undrain(self, host):
        return self.ask("POST", f"/agents/{host}/undrain") in (200, 404)

    def probe(self, host):
        """Asks each controller for that very host, before it can have heard of the change."""
        def ask_for_it(client):
            request = {"id": f"probe-{next(self.serial)}", "cpu": 0.125, "on_host_loss": "keep",
                       "labels": {"name": host}, **self.fleet.sandbox_request}
            self.ask("POST", "/schedule", request, client)
            self.unwanted.append(request["id"])
        in_parallel(ask_for_it, self.clients)

    def close(self):
        """No host is left draining, or a sandbox that it gave up might find no room."""
        self.leaving.set()
        for thread in self.threads:
            thread.join()
        for host in self.left_draining:
            wait_for(lambda: self.undrain(host))
