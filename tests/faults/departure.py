"""A host that leaves the fleet, and a new machine that then takes its id."""

import contextlib

from harness import Client, run, wait_for

from .wire import exchange

PATIENCE_S = 120


def leave_and_reuse_id(fleet, host, chance):
    """If the host cannot be emptied in time, it stays. The requests of `--leave` go around the
    host's wire, which would repeat them long after the operator had changed their mind."""
    agent = fleet.hosts[host].agent
    urls = [controller.url for controller in fleet.controllers.values()]

    def ask(method, path, body=None):
        reply = exchange(fleet.history, Client(chance.choice(urls), timeout=2), None, method,
                         f"/v1{path}", body)
        return reply and reply.status

    def delete_what_cannot_move():
        with contextlib.suppress(OSError, AssertionError):
            client = Client(chance.choice(urls), timeout=2)
            for row in client.items("/v1/sandboxes", owner_agent_id=host, ended="false"):
                if row["on_host_loss"] == "keep":
                    ask("DELETE", f"/sandboxes/{row['id']}")

    ask("POST", f"/agents/{host}/drain", {"hold": "leaving"})
    delete_what_cannot_move()
    done = run(*agent.argv, "--controller", ",".join(urls), "--leave", "--leave-timeout=4s",
               timeout=2 * PATIENCE_S)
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
