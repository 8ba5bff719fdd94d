"""A service: what its users see of a round of drains, and how long a killed host takes it away."""

import contextlib
import signal
import statistics
import time

from figures import Figure
from harness import wait_for
from harness.serving import WEB, fetch, listed, own_address, serve
from harness.traefik import Traefik, Visitors
from peers import NomadFleet, missing, version
from rig import Rig

REPLICA = {"group": "web", "spread": "host", "on_host_loss": "replace", "cpu": 0.1}

# Nomad's hosts report every 1 to 2 s, and have the grace on top of that.
INTERVAL_S, SILENCE_S, LEASE_S = 1.5, 10, 6


def start_hosts(rig, controller, count):
    return {name: rig.agent(controller, name, "--advertise-address", own_address())
            for name in (f"host-{number}" for number in range(count))}


def drain_every_host(rate):
    """At the default timers."""
    with Rig() as rig:
        controller = rig.controller()
        hosts = start_hosts(rig, controller, 4)
        for _ in range(3):
            serve(controller, **REPLICA)
        traefik = rig.start(Traefik(rig.directory, controller))
        wait_for(lambda: len({fetch(traefik.address, "web.localhost") for _ in range(6)}) == 3)

        began = time.monotonic()
        with Visitors(traefik.address, "web.localhost", 4, rate / 4) as visitors:
            for name in hosts:
                controller.operate(name, "drain", move=True)
                wait_for(lambda: not controller.items("/v1/sandboxes", owner_agent_id=name)
                         and len(listed(controller)) == 3, timeout=120, every=0.1)
                controller.operate(name, "undrain")
            visitors.wait_requests(3 * rate)
        reasons = ", ".join(f"{reason}: {count}" for reason, count in visitors.failures.items())
        yield Figure("requests failed while four hosts are drained in turn",
                     sum(visitors.failures.values()), "", "= 0", reasons)
        yield Figure("  requests", len(visitors.seconds))
        yield Figure("  moves", sum(row["moves"] for row in controller.items("/v1/sandboxes")))
        yield Figure("  time", time.monotonic() - began, "s")
        percentiles = statistics.quantiles(visitors.seconds, n=100)
        yield Figure("  latency p50", 1000 * percentiles[49], "ms")
        yield Figure("  latency p99", 1000 * percentiles[98], "ms")


def time_takeovers(rounds, find, kill, revive):
    """`find` gives the host and the address of each copy that the system says is running."""
    def answering(but=None):
        return next((host for host, address in find() if host != but and fetch(address)), None)

    for _ in range(rounds):
        host = wait_for(answering, timeout=120)
        began = time.monotonic()
        kill(host)
        wait_for(lambda: answering(but=host), timeout=120, every=0.05)
        yield time.monotonic() - began
        revive(host)


def tenure_takeovers(rounds):
    with Rig() as rig:
        controller = rig.controller(interval=f"{1000 * INTERVAL_S:.0f}ms", lease_ttl=f"{LEASE_S}s",
                                    reclaim_grace=f"{SILENCE_S - LEASE_S}s")
        hosts = start_hosts(rig, controller, 2)
        serve(controller, **REPLICA)

        def find():
            return [(item["owner_agent_id"], item["address"])
                    for item in controller.get("/v1/endpoints")["items"]]

        def kill(name):
            hosts[name].kill()
            hosts[name].end_sandboxes(signal.SIGKILL)

        return list(time_takeovers(rounds, find, kill,
                                   lambda name: hosts[name].start().wait_eligible(controller)))


def nomad_takeovers(rounds):
    with Rig() as rig, contextlib.closing(NomadFleet(rig, 2, SILENCE_S - INTERVAL_S)) as nomad:
        nomad.serve(WEB.replace("TENURE_SANDBOX_ID", "NOMAD_ALLOC_ID")
                    .replace("8080", "$NOMAD_ADDR_http"))
        return list(time_takeovers(rounds, nomad.find, nomad.kill, nomad.revive))


def measure(rate, rounds):
    if note := missing("traefik"):
        yield Figure("requests failed while four hosts are drained in turn", None, note=note)
    else:
        yield from drain_every_host(rate)

    results = {"Tenure": tenure_takeovers(rounds)}
    if not (note := missing("nomad")):
        results[f"Nomad {version('nomad', 'version')}"] = nomad_takeovers(rounds)
    for name, seconds in results.items():
        yield Figure(f"{name}: host killed to replacement serving, p50", statistics.median(seconds),
                     "s", note=f"{min(seconds):.1f} to {max(seconds):.1f}")
    if note:
        yield Figure("Nomad: host killed to replacement serving, p50", None, note=note)
    yield Figure("silence after which each gives a host up", SILENCE_S, "s")
