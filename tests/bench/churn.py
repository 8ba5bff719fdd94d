"""Real agents under a steady stream of visits (visits.py): do the programs stop growing?"""

import collections
import contextlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from figures import Curve, Figure
from harness import wait_for
from harness.serving import own_address
from harness.tokens import client_for
from rig import MB, Rig, memory_mb
from visits import Visit

PROJECTS, SAMPLES, VISITS_AT_ONCE = 10, 120, 100
GROWTH_TARGETS = {"memory": "< 1", "descriptors": "< 10"}
UNITS = {"memory": "MB", "state directory": "MB"}


class Steps:
    """Counts the visits' steps by name, and prints each failure."""

    def __init__(self):
        self.lock = threading.Lock()
        self.done, self.failed = collections.Counter(), collections.Counter()

    def attempt(self, step, *arguments):
        name, counts = step.__name__.replace("_", " "), self.done
        try:
            step(*arguments)
        except Exception as error:
            print(f"{time.strftime('%T')} {name} failed: {error!r}", flush=True)
            counts = self.failed
        with self.lock:
            counts[name] += 1
        return counts is self.done

    def figures(self):
        yield Figure("steps done", self.done.total())
        yield from (Figure(f"  {name}", count) for name, count in sorted(self.done.items()))
        yield Figure("steps that failed", self.failed.total(), "", "= 0",
                     ", ".join(f"{name}: {count}" for name, count in self.failed.items()))


def disk_mb(directory):
    blocks = 0
    for parent, _, names in os.walk(directory):
        for name in ".", *names:
            with contextlib.suppress(FileNotFoundError):
                blocks += os.lstat(f"{parent}/{name}").st_blocks
    return blocks * 512 / MB


def descriptors(program):
    return psutil.Process(program.pid).num_fds()


def sample(controller, agents):
    """By whose it is, and what."""
    found = {}
    for name, program in {"controller": controller, **agents}.items():
        found[name, "memory"] = memory_mb(program.pid)
        found[name, "descriptors"] = descriptors(program)
    for name, agent in agents.items():
        found[name, "state directory"] = disk_mb(agent.state_dir)
        found[name, "copies on disk"] = len(os.listdir(agent.state_dir / "copies"))
    return found


def paced(count, seconds, interrupted):
    """Counts to `count` evenly in that time."""
    began = time.monotonic()
    for number in range(1, count + 1):
        if interrupted.wait(began + seconds * number / count - time.monotonic()):
            return
        yield number


def watch(controller, agents, seconds, interrupted):
    samples = []
    for number in paced(SAMPLES, seconds, interrupted):
        samples.append(sample(controller, agents))
        if number % 4 == 0:
            print(f"{seconds * number // SAMPLES} s:", ", ".join(
                f"{name} {what} {value:.4g}" for (name, what), value in samples[-1].items()),
                flush=True)
    return samples


def growth(samples, seconds):
    """Each level is the lowest in a tenth of the run: work in flight passes, and a leak stays."""
    for name, what in samples[0]:
        values, unit = [each[name, what] for each in samples], UNITS.get(what, "")
        halfway, end = (min(values[at - SAMPLES // 10:at]) for at in (SAMPLES // 2, SAMPLES))
        yield Figure(f"{name}'s {what}: growth in the second half", end - halfway, unit,
                     GROWTH_TARGETS.get(what, ""))
        yield Figure("  to", end, unit)
        if name in ("controller", "agent-1"):
            yield Curve(f"{name}'s {what}" + (unit and f", {unit}"), "seconds",
                        [(seconds * (at + 1) / SAMPLES, value) for at, value in enumerate(values)])


def leftovers(agents):
    found = {"processes": 0, "workspaces": 0, "items in the trash": 0}
    for agent in agents:
        found["processes"] += len(agent.shims()) + len(agent.publishers())
        found["workspaces"] += len(list(agent.state_dir.glob("copies/*/work")))
        found["items in the trash"] += len(list(agent.state_dir.glob("trash/*")))
    return found


def cpu_seconds_of_all():
    """Of this process and all below it, living or not."""
    total = 0
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def measure(agents, per_minute, seconds):
    with Rig() as rig:
        controller = rig.controller(secure=True, retention="10m")
        hosts = {name: rig.agent(controller, name, "--region", "here", "--label", "pool=churn",
                                 "--advertise-address", own_address())
                 for name in (f"agent-{number + 1}" for number in range(agents))}
        tokens = [client_for(controller, "client", project=f"team-{number}").token
                  for number in range(PROJECTS)]
        programs, steps = {"controller": controller, **hosts}, Steps()
        idle = {name: descriptors(program) for name, program in programs.items()}
        cpu_before, interrupted = cpu_seconds_of_all(), threading.Event()

        with ThreadPoolExecutor(1 + VISITS_AT_ONCE) as pool:
            try:
                watching = pool.submit(watch, controller, hosts, seconds, interrupted)
                visits = [pool.submit(Visit(controller, tokens, number, steps.attempt).make)
                          for number in paced(per_minute * seconds // 60, seconds, interrupted)]
                samples = watching.result()
            finally:
                interrupted.set()
        yield Figure("visits", len(visits))
        yield Figure("  CPU of the clients, Tenure, PostgreSQL and the sandboxes",
                     100 * (cpu_seconds_of_all() - cpu_before) / seconds, "% core")
        yield Figure("  that could not tidy up", sum(bool(visit.exception()) for visit in visits),
                     "", "= 0")
        yield from steps.figures()
        yield from growth(samples, seconds)

        with contextlib.suppress(AssertionError):  # What stays is then a figure.
            wait_for(lambda: not any(leftovers(hosts.values()).values()), timeout=60, every=1)
        for what, count in leftovers(hosts.values()).items():
            yield Figure(f"{what} left afterwards", count, "", "= 0")
        yield Figure("streams left afterwards", controller.metric("tenure_streams"), "", "= 0")
        for name, program in programs.items():
            yield Figure(f"{name}'s descriptors afterwards", descriptors(program),
                         note=f"before: {idle[name]}")
