"""An agent written from docs/host-protocol.md, with nothing but the standard library.

Usage: small_agent.py CONTROLLER_URL HOST_ID

A sandbox is a process group, with no isolation. Copies die with the agent, so each run is a new
holder and nothing is kept on disk. Of the commands it does only exec, which runs beside the sandbox
and so is not frozen with it.
"""

import base64
import contextlib
import http.client
import json
import math
import os
import random
import secrets
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from urllib.parse import urlsplit


def now():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def exit_code(returncode):
    return returncode if returncode >= 0 else 128 - returncode


def guard(channel):
    """A process for each copy, which alone starts, freezes and ends it. Exits with its code."""
    main, started, until, order = None, math.inf, 0, {}
    while not main or main.poll() is None:
        if select.select([channel], [], [], 0.01)[0]:
            order = json.loads(channel.recv(1 << 20) or "null")
            if not order:
                break
            until = max(until, order["until"])
        if not main and now() < until:
            main = subprocess.Popen(order["argv"], env=order["env"], start_new_session=True,
                                    stdin=subprocess.DEVNULL)
            started, frozen = now(), False
        if main and now() > started + order["ttl_seconds"]:
            os.killpg(main.pid, signal.SIGKILL)
            return 0
        if main and frozen != (now() >= until - 0.01):
            frozen = not frozen
            os.killpg(main.pid, signal.SIGSTOP if frozen else signal.SIGCONT)
    if not main:
        return 1
    with contextlib.suppress(ProcessLookupError):
        os.killpg(main.pid, signal.SIGKILL)
    return exit_code(main.wait())


class Copy:
    def __init__(self, item):
        self.name = {"id": item["id"], "fencing_token": item["fencing_token"]}
        self.size = {"cpu": item["cpu"], "memory_mb": item["memory_mb"]}
        command = item.get("command", "exec sleep infinity")
        self.argv = ["sh", "-c", command] if isinstance(command, str) else command
        self.env = {"PATH": os.defpath, **item.get("env", {}), "TENURE_SANDBOX_ID": item["id"],
                    "TENURE_FENCING_TOKEN": str(item["fencing_token"])}
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self.guard = subprocess.Popen([sys.executable, __file__, "guard"], stdin=theirs)

    def allow(self, until, ttl_seconds):
        order = {"argv": self.argv, "env": self.env, "until": until, "ttl_seconds": ttl_seconds}
        with contextlib.suppress(OSError):
            self.channel.send(json.dumps(order).encode(), socket.MSG_DONTWAIT)

    def state(self):
        code = self.guard.poll()
        if code is None:
            return {"status": "running"}
        return {"status": "failed" if code else "deleted", "exit_code": exit_code(code)}

    def stop(self):
        self.channel.close()
        self.guard.wait()


def key(item):
    return item["id"], item.get("fencing_token")


class Agent:
    def __init__(self, url, host_id):
        self.address, self.id, self.holder = urlsplit(url).netloc, host_id, secrets.token_hex(16)
        self.interval_s = 1
        self.lease = self.work = None
        self.copies, self.claims, self.commands = {}, set(), set()
        self.inventoried = None

    def call(self, route, body=None, intervals=1):
        """The JSON of an answer or a refusal. No answer is {}."""
        link = http.client.HTTPConnection(self.address, timeout=intervals * self.interval_s)
        data = None if body is None else json.dumps({"holder": self.holder, **body})
        with contextlib.closing(link), contextlib.suppress(OSError, ValueError,
                                                           http.client.HTTPException):
            link.request("POST" if data else "GET", f"/v1/agents/{self.id}/{route}", data)
            reply = link.getresponse()
            return json.load(reply) if reply.status < 500 else {}
        return {}

    def current(self):
        """The lease and a list of its term, while we may act. Otherwise two Nones."""
        lease, work = self.lease, self.work
        if lease and work and work.get("term") == lease["term"]:
            if now() < lease["sent"] + 0.98 * lease["ttl_ms"] / 1000:
                return lease, work
        return None, None

    def write(self, route, **body):
        lease, work = self.current()
        if not lease:
            return {}
        generation = max(given["lease_gen"] for given in [lease, *work["sandboxes"]])
        return {**self.call(route, {"lease_gen": generation, **body}), "lease_gen": generation}

    def report(self, item, **state):
        return self.write(f"sandboxes/{item['id']}/status", fencing_token=item["fencing_token"],
                          **state).get("applied")

    def heartbeat(self):
        _, work = self.current()
        listed, copies = set(map(key, work["sandboxes"] if work else [])), dict(self.copies)
        offer = {"cpu_total": 4, "memory_mb_total": 4096, "can_freeze": True, "artifacts": ["base"]}
        for size in ("cpu", "memory_mb"):
            offer[f"{size}_used"] = sum(copy.size[size] for copy in copies.values())
            offer[f"{size}_managed"] = sum(copies[k].size[size] for k in listed & set(copies))
        self.call("heartbeat", offer)
        time.sleep(self.interval_s)

    def renew(self):
        sent = now()
        reply = self.call("lease", {"lease_gen": self.lease and self.lease["lease_gen"]})
        if "term" in reply:
            self.lease, self.interval_s = {**reply, "sent": sent}, reply["interval_ms"] / 1000
            time.sleep(random.uniform(0.5, 1.5) * self.interval_s)
            return
        if "code" in reply:
            self.lease = None
        if reply.get("code") != "released":
            time.sleep(random.random() * self.interval_s)

    def poll(self):
        _, work = self.current()
        held = f"&after={work['cursor']}&wait={round(self.interval_s * 1000)}ms" if work else ""
        reply = self.call(f"work?holder={self.holder}{held}", intervals=2)
        if "sandboxes" in reply:
            self.work = reply
        if "sandboxes" not in reply or not self.current()[0]:
            time.sleep(self.interval_s / 4)

    def reconcile(self):
        time.sleep(self.interval_s / 10)
        lease, work = self.current()
        if not lease:
            return
        for item in work["sandboxes"]:
            self.follow(item, lease)
        self.take_inventory(lease["term"], set(self.copies) - set(map(key, work["sandboxes"])))
        for command in work["commands"]:
            if command["id"] not in self.commands:
                threading.Thread(target=self.obey, args=(command,), daemon=True).start()
        self.commands = {command["id"] for command in work["commands"]}

    def follow(self, item, lease):
        copy = self.copies.get(key(item))
        if item["status"] == "stopping":
            self.claims.discard(key(item))
            self.stop(key(item))
            self.report(item, status="deleted")
        elif copy:
            copy.allow(self.deadline(item, lease), item.get("ttl_seconds", math.inf))
            if copy.state()["status"] != item["status"]:
                self.report(item, **copy.state())
        elif item["status"] == "creating" or key(item) in self.claims:
            self.claims.add(key(item))
            if self.report(item, status="starting"):
                self.claims.remove(key(item))
                self.copies[key(item)] = Copy(item)
        else:
            self.report(item, status="failed", detail="this host has no such copy")

    def deadline(self, item, lease):
        if item["on_host_loss"] == "keep":
            return math.inf
        tick = max(0.05, lease["interval_ms"] / 20_000)
        return lease["sent"] + 0.98 * (lease["ttl_ms"] / 1000 + item["grace_seconds"]) - tick

    def stop(self, name):
        if name in self.copies and self.current()[0]:
            self.copies.pop(name).stop()

    def take_inventory(self, term, unlisted):
        for name in [name for name in unlisted if self.copies[name].guard.poll() is not None]:
            unlisted.remove(name)
            self.stop(name)
        news = (term, unlisted, unlisted and now() // self.interval_s)
        if news == self.inventoried:
            return
        reply = self.write("inventory", sandboxes=[
            {**self.copies[name].name, **self.copies[name].size} for name in unlisted])
        if "verdicts" in reply and reply.get("applied", True):
            self.inventoried = news
            for verdict in reply["verdicts"]:
                if verdict["verdict"] == "stop":
                    self.stop(key(verdict))

    def obey(self, command):
        route, attempt = f"commands/{command['id']}", secrets.token_hex(8)
        for _ in range(10):
            claim = self.write(f"{route}/claim", attempt=attempt)
            if "applied" in claim and claim.get("reason") != "stale_generation":
                break
            time.sleep(self.interval_s / 2)
        if claim.get("applied"):
            result = {"lease_gen": claim["lease_gen"], **self.run(command, claim)}
            for _ in range(10):
                if self.call(f"{route}/result", result):
                    break

    def run(self, command, claim):
        copy = self.copies.get((command["sandbox_id"], command["fencing_token"]))
        if command["kind"] != "exec":
            return {"code": "unsupported", "error": f"this agent cannot do {command['kind']}"}
        if not copy:
            return {"code": "not_running", "error": "this host has no such copy"}
        began, limit = now(), min(claim["max_output_bytes"], 1 << 20)
        done = subprocess.run(["timeout", "-sKILL", str(claim["timeout_seconds"]), "sh", "-c",
                               claim["cmd"]], env=copy.env, input=b"", capture_output=True)
        return {"exit_code": exit_code(done.returncode), "duration_ms": int((now() - began) * 1000),
                "timed_out": now() - began >= claim["timeout_seconds"],
                "truncated": max(len(done.stdout), len(done.stderr)) > limit,
                "stdout": base64.b64encode(done.stdout[:limit]).decode(),
                "stderr": base64.b64encode(done.stderr[:limit]).decode()}


def forever(step):
    while True:
        step()


def main(url, host_id):
    agent = Agent(url, host_id)
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    for step in (agent.heartbeat, agent.renew, agent.poll, agent.reconcile):
        threading.Thread(target=forever, args=(step,), daemon=True).start()
    stopped.wait()
    agent.write("lease/release")


if __name__ == "__main__":
    sys.exit(guard(socket.socket(fileno=0)) if sys.argv[1:] == ["guard"] else main(*sys.argv[1:]))
