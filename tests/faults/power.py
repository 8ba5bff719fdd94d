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
# From cutting a host off until an attempt, unless another fault is in the way.
ATTEMPT_S = 10

# Its `off` claims success whatever came of it. Only its `status` tells the truth.
# PLUG.trouble is a command that either action runs first, with the action in $action.
AGENT = """#!/bin/sh
cd "$(dirname "$0")"
input=$(cat)
plug=$(echo "$input" | sed -n 's/^plug=//p')
action=${input##*=}
eval "$(cat "$plug.trouble")"
if [ "$action" = status ]; then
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


def fencing_trouble(action, command, effect):
    """Cuts off a host that may be switched off. The fence agent's action first runs the command."""
    def fault(fleet, _, chance):
        with host_to_switch_off(fleet, chance) as host:
            trouble, met = (fleet.directory / f"{host}.{word}" for word in ("trouble", "met"))
            trouble.write_text(f"if [ $action = {action} ]; then touch {met.name}; {command}; fi")
            with fleet.turns[host, "wire"]:
                fleet.hosts[host].wire.trouble = "refuse"
                with contextlib.suppress(AssertionError):
                    wait_for(met.exists, timeout=ATTEMPT_S)
                yield
                fleet.hosts[host].wire.trouble = None
            trouble.unlink()
        was_met = met.exists()
        met.unlink(missing_ok=True)
        return {effect: int(was_met)}
    return fault


@contextlib.contextmanager
def host_to_switch_off(fleet, chance):
    """If it can, gives one with a `confirmed` sandbox and no `keep` one, and keeps it so."""
    users = fleet.users

    def rows():
        with contextlib.suppress(OSError, AssertionError):
            return chance.choice(users.clients).items("/v1/sandboxes", ended="false")
        return []

    def owners():
        return [row["owner_agent_id"] for row in rows() if row["id"] in users.wanted
                and row.get("replace_when") == "confirmed" and row["status"] == "running"]

    def clear():
        keep = [row["id"] for row in rows()
                if row.get("owner_agent_id") == host and row["on_host_loss"] == "keep"]
        for sandbox in keep:
            users.delete_now(sandbox)
        return not keep

    if not (hosts := owners()):
        users.create(on_host_loss="replace", replace_when="confirmed", cpu=0.125)
        with contextlib.suppress(AssertionError):
            hosts = wait_for(owners, timeout=3, every=0.3)
    host = chance.choice(hosts or list(fleet.hosts))
    users.ask("POST", f"/agents/{host}/drain", {"hold": "fencing"})
    with contextlib.suppress(AssertionError):
        wait_for(clear, timeout=3, every=0.3)
    yield host
    wait_for(lambda: users.ask("POST", f"/agents/{host}/undrain", {"hold": "fencing"})
             in (200, 404), timeout=120)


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
