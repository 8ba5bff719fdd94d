"""The hosts' power switches, which the controllers reach through a fence agent, and the operator
who sees to what power fencing leaves. The operator says only what is true."""

import contextlib
import random
import threading
import time

from harness import Client, wait_for

from .wire import exchange

FENCE_TIMEOUT = "5s"
PACE_S = 0.1
# An order that is this old is dropped, so none takes effect after its attempt.
ORDER_LASTS_S = 2
DEAF_SHARE = 0.3

# Its `off` claims success whatever came of it. Only its `status` tells the truth.
AGENT = """#!/bin/sh
cd "$(dirname "$0")"
input=$(cat)
plug=$(echo "$input" | sed -n 's/^plug=//p')
if [ "${input##*=}" = status ]; then
    [ -e "$plug.off" ] && echo 'Status: OFF' && exit 2
    exit 0
fi
touch "$plug.order"
while [ -e "$plug.order" ]; do sleep 0.05; done
"""


def write_fence_agent(directory):
    path = directory / "fence_agent"
    path.write_text(AGENT)
    path.chmod(0o700)
    return path


class Caretaker(threading.Thread):
    """One for each host. `fleet.turns` keeps other faults off its agent while it is off."""

    def __init__(self, fleet, host, seed):
        super().__init__()
        self.fleet, self.host = fleet, host
        self.chance = random.Random(f"{host} {seed}")
        self.clients = [Client(controller.url, timeout=1)
                        for controller in fleet.controllers.values()]
        self.order, self.off = (fleet.directory / f"{host}.{word}" for word in ("order", "off"))
        self.leaving = threading.Event()
        wait_for(lambda: (reply := self.ask("PUT", f"/agents/{host}/fence-target", {"plug": host}))
                 and reply.status == 200, f"{host} to have a fence target")
        self.start()

    def ask(self, method, path, body=None):
        return exchange(self.fleet.history, self.chance.choice(self.clients), None, method,
                        f"/v1{path}", body)

    def look(self, path, **query):
        with contextlib.suppress(OSError):
            reply = self.chance.choice(self.clients).get(f"/v1{path}", **query)
            if reply.status == 200:
                return reply.json
        return {}

    def run(self):
        look_at = 0
        while not self.leaving.wait(PACE_S):
            if self.order.exists():
                self.take_order()
            elif time.monotonic() > look_at:
                look_at = time.monotonic() + 1
                self.let_in()
                self.confirm_dead_copies()

    def take_order(self):
        left_s = self.order.stat().st_mtime + ORDER_LASTS_S - time.time()
        turn = self.fleet.turns[self.host, "process"]
        if self.chance.random() < DEAF_SHARE or left_s <= 0 or not turn.acquire(timeout=left_s):
            return self.order.unlink()
        try:
            began = time.monotonic()
            self.fleet.power_off(self.host)
            self.off.touch()
            while not self.leaving.wait(PACE_S):
                self.order.unlink(missing_ok=True)
                if self.let_in():
                    break
            self.off.unlink()
            self.fleet.process(self.host).start()
            self.fleet.history.record("switched_off", target=self.host, began=began)
        finally:
            turn.release()

    def let_in(self):
        """True once the host is known not to be barred."""
        host = self.look(f"/agents/{self.host}")
        if host.get("barred") and not host["power_fence"]["under_way"]:
            self.order.unlink(missing_ok=True)
            self.ask("POST", f"/agents/{self.host}/unfence")
        return host.get("barred") is False

    def confirm_dead_copies(self):
        """A power cut ends them, and the new holder cannot say so."""
        dead = self.fleet.hosts[self.host].dead_tokens
        page = self.look("/sandboxes", owner_agent_id=self.host, ended="false") if dead else {}
        for row in page.get("items", ()):
            if (row.get("replace_when") == "confirmed" and row["fencing_token"] in dead
                    and row["status"] in ("lost", "stopping")):
                self.ask("POST", f"/sandboxes/{row['id']}/confirm-stopped",
                         {"fencing_token": row["fencing_token"]})

    def close(self):
        self.leaving.set()
        self.join()
