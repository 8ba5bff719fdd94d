"""What a long queue and a quota cost, and how soon the queue uses room that is freed."""

import random
import statistics
import time
from types import SimpleNamespace

from figures import Bars, Figure, errors, show
from harness import Host, wait_for
from load import flood, populate
from rates import SANDBOX, WARM_UP
from rig import CpuMeter, Rig

PROJECTS, SIZES, FULL_HOSTS = 10, 10, 20
ROOMY_QUOTA = {"cpu": 10**6, "memory_mb": 10**9, "sandboxes": 10**7, "queued": 10}


def as_project(controller, name):
    token = controller.post("/v1/tokens", {"role": "client", "project": name}).expect(201)["token"]
    return SimpleNamespace(port=controller.port, token=token, ca_file=None)


def start(rig, hosts, queued):
    """A fleet with room, beside a region that is full, for which every queued request waits."""
    controller = rig.controller()
    controller.require_token()
    rig.fleet(controller, hosts)
    full = [Host(controller, f"full-{n}", region="full", cpu_total=4).join()
            for n in range(FULL_HOSTS)]
    for host in full:
        host.keep_alive(every=10)
        rig.callback(host.go_silent)
    for _ in range(4 * FULL_HOSTS):
        controller.place(region="full")
    for project in range(PROJECTS if queued else 0):
        client = as_project(controller, f"team-{project}")
        for size in range(SIZES):
            populate(client, "post", queued // PROJECTS // SIZES, path="/v1/schedule", expect=202,
                     connections=256,
                     body={"region": "full", "memory_mb": 512 + size, "queue_seconds": 86400})
    wait_for(lambda: controller.metric("tenure_queue_length") == queued)
    return controller, full


def idle_cpu(controller, seconds):
    """In percent of a core. The wait beforehand lets the numbering of events catch up."""
    wait_for(lambda: not controller.query("SELECT EXISTS (SELECT FROM events WHERE id IS NULL)")[0])
    meter = CpuMeter(controller)
    time.sleep(seconds)
    return {part: 100 * used / seconds for part, used in meter.seconds().items()}


def refill_ms(host):
    """From sending the report of an end, until the host's work list has another sandbox."""
    work = host.work()
    had = {sandbox["id"] for sandbox in work["sandboxes"]}
    ending = host.run(work["sandboxes"][0])
    time.sleep(random.uniform(0.05, 0.1))
    began = time.monotonic()
    assert host.report(ending, "deleted", exit_code=0)["applied"]
    while not {sandbox["id"] for sandbox in work["sandboxes"]} - had:
        work = host.work(after=work["cursor"])
    return 1000 * (time.monotonic() - began)


def place(controller, quota, **load):
    if quota:
        controller.put("/v1/projects/placing", ROOMY_QUOTA).expect()
    return flood(as_project(controller, "placing"), "post", path="/v1/schedule", body=SANDBOX,
                 expect=201, warm_up=WARM_UP, **load)


def measure(queued, hosts, rounds, idle_seconds, samples, **load):
    kinds = {"no queue, no quota": (0, False), f"{queued:,} queued": (queued, False),
             "under a quota": (0, True)}
    tallies, idle, refills = {kind: [] for kind in kinds}, {}, []
    for _ in range(rounds):
        for kind, (length, quota) in kinds.items():
            with Rig() as rig:
                controller, full = start(rig, hosts, length)
                if length not in idle:
                    idle[length] = idle_cpu(controller, idle_seconds)
                if length and not refills:
                    refills = [refill_ms(full[n % FULL_HOSTS]) for n in range(samples)]
                tallies[kind].append(place(controller, quota, **load))

    rates = {kind: statistics.median(tally["rate"] for tally in some)
             for kind, some in tallies.items()}
    plain = rates["no queue, no quota"]
    for kind, some in tallies.items():
        note = "by round: " + ", ".join(show(tally["rate"]) for tally in some)
        yield Figure(f"placements, {kind}", rates[kind], "/s", note=note)
        yield errors("  errors", *some)
    for kind in list(kinds)[1:]:
        yield Figure(f"rate, {kind} / plain", rates[kind] / plain, "x", ">= 0.8")
    yield Figure("freed room is used, p50", statistics.median(refills), "ms", "< 50")
    yield Figure(f"  slowest of {samples}", max(refills), "ms")
    yield Figure("idle controller's CPU, with the queue / without",
                 idle[queued]["controller"] / idle[0]["controller"], "x", "< 1.2")
    for length, parts in idle.items():
        for part, percent in parts.items():
            yield Figure(f"  {part}, {length:,} queued", percent, "% core")
    yield Bars("Placements a second", rates)
