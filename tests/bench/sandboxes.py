"""Real sandboxes under bubblewrap: how soon they run and answer, and what they weigh."""

import contextlib
import random
import statistics
import time

import psutil

from figures import Bars, Curve, Figure
from harness import wait_for
from peers import Nomad, missing, version
from rig import MB, Rig, memory_mb

SMALL = {"cpu": 0.01, "memory_mb": 32}
# The workload notes when it began, so no system is timed by how soon it owns up.
STAMP_AND_IDLE = "date +%s.%N {redirect}; exec sleep 3600"


def sample_ms(samples, action):
    """Calls action(), which gives seconds, at uneven moments so as not to fall in with a tick."""
    found = []
    for _ in range(samples):
        time.sleep(random.uniform(0.02, 0.1))
        found.append(action() * 1000)
    return found


def timed(action):
    started = time.monotonic()
    action()
    return time.monotonic() - started


def spread(name, samples_ms, target=""):
    yield Figure(f"{name}, p50", statistics.median(samples_ms), "ms", target)
    yield Figure(f"  slowest of {len(samples_ms)}", max(samples_ms), "ms")


def create(controller, **request):
    sandbox = controller.post("/v1/sandboxes", {**SMALL, **request}).expect(201)
    assert sandbox["status"] == "running", sandbox
    return sandbox["id"]


def remove(controller, *sandboxes):
    for sandbox in sandboxes:
        controller.delete(f"/v1/sandboxes/{sandbox}").expect(204)
    for sandbox in sandboxes:
        controller.wait_status(sandbox, "deleted")


def latency(samples):
    with Rig() as rig:
        controller = rig.controller()
        rig.agent(controller, "host")
        path = f"/v1/sandboxes/{create(controller)}/exec"

        def execute():
            assert controller.post(path, {"cmd": "echo here"}).expect()["stdout"] == "here\n"

        creates = sample_ms(samples, lambda: timed(lambda: create(controller)))
        yield from spread("create to running", creates, "< 30")
        execs = sample_ms(samples, lambda: timed(execute))
        yield from spread("exec round trip", execs, "< 15")
        for name, found in ("Create to running", creates), ("Exec round trip", execs):
            yield Curve(f"{name}, ms", "percentile",
                        [(100 * (at + 1) / samples, ms) for at, ms in enumerate(sorted(found))])


class Scales:
    """Weighs what an agent adds from now on: its growth, and each process but the workloads."""

    def __init__(self, agent):
        self.agent = psutil.Process(agent.pid)
        self.before = set(psutil.Process().children(recursive=True))
        self.agent_bytes = self.agent.memory_full_info().pss

    def helpers(self):
        started = set(psutil.Process().children(recursive=True)) - self.before
        return [process for process in started if process.status() != psutil.STATUS_ZOMBIE
                and process.name() not in ("sleep", "postgres")]

    def mb_each(self, count):
        total = sum(process.memory_full_info().pss for process in [self.agent, *self.helpers()])
        return (total - self.agent_bytes) / count / MB


def weights(agent, scales, count):
    shims = [psutil.Process(pid) for pid in agent.shims().values()]
    assert len(shims) == count
    yield Figure("agent's memory", memory_mb(agent.pid), "MB", "< 30")
    yield Figure("private memory of the largest shim",
                 max(shim.memory_full_info().uss for shim in shims) / MB, "MB", "< 1")
    yield Figure("processes for each sandbox, besides its workload", len(scales.helpers()) / count)
    yield Figure("memory for each sandbox, with those and the agent", scales.mb_each(count),
                 "MB", "< 1")


def density(count, samples):
    """The empty host is timed before it fills and after it is emptied, so that a machine whose
    speed drifts meanwhile favours neither side."""
    with Rig() as rig:
        controller = rig.controller()
        agent = rig.agent(controller, "host")
        scales = Scales(agent)
        made = []

        def add():
            return timed(lambda: made.append(create(controller)))

        def add_and_remove():
            seconds = add()
            remove(controller, made.pop())
            return seconds

        empty = sample_ms(samples // 2, add_and_remove)
        filling = [add() * 1000 for _ in range(count)]
        yield from weights(agent, scales, count)
        full = sample_ms(samples, add_and_remove)
        remove(controller, *made)
        emptied = sample_ms(samples - len(empty), add_and_remove)

    tenth = count // 10 or 1
    yield from spread("create to running on an empty host", empty + emptied)
    yield Figure("  before it filled", statistics.median(empty), "ms")
    yield Figure("  after it was emptied", statistics.median(emptied), "ms")
    yield from spread(f"create to running on a host that runs {count}", full)
    yield Figure(f"with {count} / empty",
                 statistics.median(full) / statistics.median(empty + emptied), "x", "<= 1.1")
    yield from spread("filling without a pause, the first tenth", filling[:tenth])
    yield from spread("filling without a pause, the last tenth", filling[-tenth:])
    yield Curve("Create to running, ms", "sandboxes on the host", list(enumerate(filling)))


def tenure_starts(secure, samples):
    with Rig() as rig:
        controller = rig.controller(secure)
        scales = Scales(rig.agent(controller, "host"))

        def start():
            asked = time.time()
            sandbox = create(controller, command=STAMP_AND_IDLE.format(redirect=""))
            stamp = wait_for(lambda: controller.get(f"/v1/sandboxes/{sandbox}/logs").text)
            return float(stamp) - asked

        return sample_ms(samples, start), scales.mb_each(samples)


def nomad_starts(samples):
    with Rig() as rig, contextlib.closing(Nomad(rig)) as nomad:
        scales = Scales(nomad.process)

        def start():
            stamp = rig.directory / f"stamp-{len(nomad.jobs)}"
            asked = time.time()
            nomad.submit(STAMP_AND_IDLE.format(redirect=f"> {stamp}"))
            started = float(wait_for(stamp.read_text))
            nomad.wait_running()
            return started - asked

        return sample_ms(samples, start), scales.mb_each(samples)


def beside_nomad(secure, samples):
    results = {"Tenure, bubblewrap": tenure_starts(secure, samples)}
    if not (note := missing("nomad")):
        results[f"Nomad {version('nomad', 'version')}, raw_exec"] = nomad_starts(samples)
    for name, (starts_ms, mb_each) in results.items():
        yield from spread(f"{name}: create to process running", starts_ms)
        yield Figure("  memory for each", mb_each, "MB", "< 1" if "Tenure" in name else "")
    medians = {name: statistics.median(starts_ms) for name, (starts_ms, _) in results.items()}
    ours, *peer = medians.values()
    yield Figure("Nomad's time / Tenure's", peer[0] / ours if peer else None, "x", ">= 25", note)
    yield Bars("Create to process running, p50, ms", medians)
    yield Bars("Memory for each sandbox, MB", {name: mb for name, (_, mb) in results.items()})
