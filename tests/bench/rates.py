"""How many durable renewals and placements a second, alone and beside the peers."""

import socket
import statistics
import struct
import subprocess
from functools import partial
from types import SimpleNamespace

from figures import Bars, Figure, errors, show
from harness import BUILD, free_port, wait_for
from load import flood, populate
from peers import Etcd, Kubernetes, missing, version
from rig import CpuMeter, Rig

CONNECTIONS = 32, 128, 512
WARM_UP = 5000
# A simulated host has 64 CPUs and 256 GiB, so it holds 640 of these.
SANDBOX = {"cpu": 0.1, "memory_mb": 128}
POD = {"metadata": {"name": "pod-{n}"}, "spec": {"containers": [
    {"name": "main", "image": "none",
     "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}]}}
NODE_SIZE = {"cpu": "64", "memory": "256Gi", "pods": "640"}
NODE = {"metadata": {"name": "node-{n}"},
        "status": {"capacity": NODE_SIZE, "allocatable": NODE_SIZE,
                   "conditions": [{"type": "Ready", "status": "True"}]}}


def report_rate(name, tally, target=""):
    """Yields the figures of a flood, and returns its rate."""
    yield Figure(name, tally["rate"], "/s", target)
    yield Figure("  latency p99", tally["p99_ms"], "ms")
    for part, cpu_us in tally.get("cpu_us", {}).items():
        yield Figure(f"  {part} CPU for each", cpu_us, "us")
    yield errors("  errors", tally)
    if "unstored" in tally:
        yield Figure("  acknowledged but not stored", tally["unstored"], "", "= 0")
    return tally["rate"]


def metered_flood(controller, workload, meter=CpuMeter, **load):
    """The tally, with the processor time that each request took. Handshakes fall in the warm-up."""
    used = meter(controller)
    tally = flood(controller, workload, warm_up=WARM_UP, **load)
    return {**tally, "cpu_us": {part: seconds * 1e6 / (tally["count"] + WARM_UP)
                                for part, seconds in used.seconds().items()}}


def best_of(name, measure):
    """Reports the fastest of measure(connections), which gives a tally. Returns its rate."""
    tallies = {connections: measure(connections=connections) for connections in CONNECTIONS}
    best = max(tallies, key=lambda connections: tallies[connections]["rate"])
    return (yield from report_rate(f"{name}, {best} connections", tallies[best]))


def tenure_renewals(secure, hosts, **load):
    with Rig() as rig:
        controller = rig.controller(secure)
        controller.enrol(hosts)
        return metered_flood(controller, "renew", hosts=hosts, **load)


def place(controller, **load):
    tally = metered_flood(controller, "post", path="/v1/schedule", body=SANDBOX, expect=201, **load)
    (stored,) = controller.query("SELECT count(*) FROM sandboxes")
    return {**tally, "unstored": max(tally["count"] + WARM_UP - stored, 0)}


def placements(secure, hosts, **load):
    with Rig() as rig:
        controller = rig.controller(secure)
        rig.fleet(controller, hosts)
        yield from report_rate("placements", place(controller, **load), ">= 2000")


def renewals_beside_bare(hosts, seconds, connections):
    load = {"hosts": hosts, "seconds": seconds, "connections": connections}
    with Rig() as rig:
        bare = SimpleNamespace(port=free_port(), token=None, ca_file=None)
        rig.processes.start(BUILD / "tests/bench/bare_server", bare.port)
        wait_for(lambda: socket.create_connection(("127.0.0.1", bare.port))).close()
        ceiling = yield from report_rate("bare llhttp and jansson",
                                         flood(bare, "renew", warm_up=WARM_UP, **load))
    ours = yield from report_rate("Tenure, durable, no TLS", tenure_renewals(False, **load))
    yield Figure("Tenure / bare server", ours / ceiling, "x", ">= 0.5")
    yield Bars("Renewals a second, no TLS", {"Tenure, durable": ours, "bare server": ceiling})


def kubernetes_renewals(hosts, seconds, connections):
    """The warm-up creates the Leases."""
    with Rig() as rig:
        return flood(Kubernetes(rig), "kubelet", hosts=hosts, warm_up=hosts, seconds=seconds,
                     connections=connections)


def etcd_writes(seconds):
    """Raw gRPC puts of 100 bytes, 512 in flight, with neither TLS nor a token."""
    with Rig() as rig:
        etcd = Etcd(rig)
        put = b"\x0a\x01k\x12\x64" + bytes(100)
        (rig.directory / "put").write_bytes(struct.pack(">?I", False, len(put)) + put)
        before = etcd.revision()
        subprocess.run(["h2load", "-c1", "-m512", f"-D{seconds}", "-d", rig.directory / "put",
                        "-H", "content-type: application/grpc", "-H", "te: trailers",
                        f"{etcd.url}/etcdserverpb.KV/Put"], check=True, stdout=subprocess.DEVNULL)
        return (etcd.revision() - before) / seconds


def renewals_beside_peers(secure, hosts, seconds):
    ours = partial(tenure_renewals, secure, hosts, seconds=seconds)
    rates = {"Tenure": (yield from best_of("Tenure", ours))}
    if note := missing("kube-apiserver", "etcd"):
        yield Figure("Tenure / kube-apiserver", None, note=note)
    else:
        peer = rates["kube-apiserver"] = yield from best_of(
            f"kube-apiserver {version('kube-apiserver', '--version')}",
            partial(kubernetes_renewals, hosts, seconds))
        yield Figure("Tenure / kube-apiserver", rates["Tenure"] / peer, "x", ">= 20")
    if note := missing("etcd", "h2load"):
        yield Figure("Tenure / etcd", None, note=note)
    else:
        peer = rates["etcd, raw gRPC, no TLS"] = etcd_writes(seconds)
        yield Figure(f"etcd {version('etcd', '--version')}, raw gRPC puts, no TLS", peer, "/s")
        yield Figure("Tenure / etcd", rates["Tenure"] / peer, "x", ">= 1")
    yield Bars("Durable renewals a second", rates)


def kubernetes_placements(hosts, pods):
    with Rig() as rig:
        kubernetes = Kubernetes(rig)
        populate(kubernetes, "post", hosts, path="/api/v1/nodes", body=NODE, expect=201)
        populate(kubernetes, "post", pods, path="/api/v1/namespaces/default/pods", body=POD,
                 expect=201)
        return kubernetes.bind_rate(pods)


def inert_placements(secure, hosts, **load):
    """Like the peer's nodes, these hosts are rows that stay fresh, and make no calls."""
    with Rig() as rig:
        controller = rig.controller(secure, lease_ttl="1h", stale_after="30m")
        controller.enrol(hosts)
        return place(controller, **load)


def middle(tallies):
    return sorted(tallies, key=lambda tally: tally["rate"])[len(tallies) // 2]


def placements_beside_peers(secure, hosts, large_hosts, pods, rounds, **load):
    """The two take turns, so that a busy spell slows both, and each gets its median."""
    note = missing("kube-apiserver", "kube-scheduler", "etcd")
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(inert_placements(secure, hosts, **load))
        theirs += [] if note else [kubernetes_placements(hosts, pods)]
    rates = {}
    for size, tally in (hosts, middle(ours)), (large_hosts,
                                               inert_placements(secure, large_hosts, **load)):
        name = f"Tenure, {size:,} hosts"
        rates[name] = yield from report_rate(name, tally)
    small, large = rates[f"Tenure, {hosts:,} hosts"], rates[name]
    yield Figure(f"Tenure at {large_hosts:,} / at {hosts:,}", large / small, "x", ">= 0.5")
    if note:
        yield Figure("Tenure / kube-scheduler", None, note=note)
    else:
        peer = rates[f"kube-scheduler, {hosts:,} nodes"] = statistics.median_high(theirs)
        each = ", ".join(show(tally["rate"] / rate) for tally, rate in zip(ours, theirs))
        yield Figure(f"kube-scheduler {version('kube-scheduler', '--version')}", peer, "/s")
        yield Figure(f"Tenure / kube-scheduler, {hosts:,} hosts", small / peer, "x", ">= 25",
                     f"by round: {each}")
        yield Figure(f"Tenure at {large_hosts:,} / kube-scheduler at {hosts:,}", large / peer, "x",
                     ">= 12.5")
    yield Bars("Durable placements a second", rates)
