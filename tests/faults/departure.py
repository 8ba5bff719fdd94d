"""A host that leaves the fleet, and a new machine that then takes its id."""

import contextlib

from harness import Client, run, wait_for

from .wire import exchange

PATIENCE_S = 120
# Of those that could move. The fleet is crowded, and a host would otherwise seldom get to leave.
DELETED_SHARE = 0.6


def leave_and_reuse_id(fleet, host, chance):
    """If the host cannot be emptied in time, it stays."""
    agent = fleet.hosts[host].agent
    urls = [controller.url for controller in fleet.controllers.values()]

    def ask(method, path, body=None):
        reply = exchange(fleet.history, Client(chance.choice(urls), timeout=2), None, method,
                         f"/v1{path}", body)
        return reply and reply.status

    def make_way():
        with contextlib.suppress(OSError, AssertionError):
            client = Client(chance.choice(urls), timeout=2)
            for row in client.items("/v1/sandboxes", owner_agent_id=host, ended="false"):
                if row["on_host_loss"] == "keep" or chance.random() < DELETED_SHARE:
                    ask("DELETE", f"/sandboxes/{row['id']}")

    ask("POST", f"/agents/{host}/drain", {"hold": "leaving"})
    make_way()
    done = run(*agent.argv, "--leave", "--leave-timeout=4s", timeout=2 * PATIENCE_S)
    if done.returncode == 0:
        fleet.power_off(host)
        fleet.history.record("left", target=host)
    else:
        agent.stop()
    yield
    agent.start()
    for method, route, body in (("PUT", "fence-target", {"plug": host}),
                                ("POST", "undrain", {"hold": "leaving"})):
        wait_for(lambda: ask(method, f"/agents/{host}/{route}", body) == 200, timeout=PATIENCE_S)
