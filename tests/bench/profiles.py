"""Where the processor time goes, under the loads whose targets are missed. It needs perf, and the
right to sample the whole machine."""

import collections
import re
import signal
import subprocess
import tempfile
import threading

import fleets
import rates
import turnover
import waiting
from figures import Figure, show
from harness import ROOT
from peers import missing
from rig import Rig

SAMPLES_PER_SECOND = 499
LIBRARIES = {"kernel": r"\[kernel", "OpenSSL": "libssl|libcrypto", "jansson": "libjansson",
             "allocator, libc and GLib": r"libjemalloc|libc\.|libglib"}
# pg_stat_activity cuts a long statement short.
STATEMENTS = {path.read_text()[:200]: path.stem for path in ROOT.glob("sql/statements/*/*.sql")}
RUNNING = """SELECT pid, CASE backend_type WHEN 'client backend' THEN left(query, 200) END
             FROM pg_stat_activity
             WHERE state = 'active' AND wait_event IS NULL AND pid <> pg_backend_pid()"""
SMALL_SHARE = 0.04


class Profile:
    """Stands in for a CpuMeter. perf says what each process used, and in which library. A backend's
    time is shared among its statements by how often it is seen running each."""

    def __init__(self, controller):
        self.controller, self.postmaster = controller.pid, controller.postmaster()
        self.backends = {each.pid for each in self.postmaster.children()}
        self.seen = collections.defaultdict(collections.Counter)
        self.session, self.over = controller.session(), threading.Event()
        self.watcher = threading.Thread(target=self.watch, daemon=True)
        self.samples = tempfile.NamedTemporaryFile()
        self.perf = subprocess.Popen(["perf", "record", "--quiet", "--all-cpus", "--output=-",
                                      "--event=cpu-clock", f"--freq={SAMPLES_PER_SECOND}"],
                                     stdout=self.samples)
        self.watcher.start()

    def watch(self):
        while not self.over.wait(0.01):
            for pid, query in self.session.execute(RUNNING):
                self.seen[pid][STATEMENTS.get(query, "the rest")] += 1

    def shares(self, name, pid, library):
        if pid == self.controller:
            kinds = [kind for kind, pattern in LIBRARIES.items() if re.search(pattern, library)]
            return {("controller", kinds[0] if kinds else "the rest"): 1}
        if pid in self.backends or pid in self.seen:
            seen = self.seen.get(pid) or collections.Counter(["the rest"])
            return {("PostgreSQL", each): count / seen.total() for each, count in seen.items()}
        return {({"load": "load generators", "swapper": "idle"}.get(name, "others"), ""): 1}

    def seconds(self):
        """By program and part."""
        self.over.set()
        self.watcher.join()
        self.perf.send_signal(signal.SIGINT)
        self.perf.wait()
        self.backends |= {each.pid for each in self.postmaster.children()}
        self.backends.discard(self.session.info.backend_pid)
        used = collections.Counter()
        with self.session, self.samples, open(self.samples.name) as samples:
            lines = subprocess.run(["perf", "script", "--input=-", "--fields=comm,pid,ip,dso"],
                                   stdin=samples, capture_output=True, text=True, check=True).stdout
            for name, pid, library in re.findall(r"(?m)^ *(.*?) +(\d+) +\w+ \((.*)\)$", lines):
                for part, share in self.shares(name, int(pid), library).items():
                    used[part] += share / SAMPLES_PER_SECOND
        return used


def describe(name, cpu_us):
    total = sum(us for (program, _), us in cpu_us.items() if program not in ("idle", "others"))
    yield Figure(name, total, "us")
    for program in "controller", "PostgreSQL", "load generators", "others", "idle":
        parts = {part: us for (of, part), us in cpu_us.items() if of == program}
        whole = sum(parts.values())
        large = [(part, us) for part, us in collections.Counter(parts).most_common()
                 if part not in ("", "the rest") and us >= SMALL_SHARE * whole]
        yield Figure(f"  {program}", whole, "us",
                     note=", ".join(f"{part} {show(us)}" for part, us in large))


def steady(hosts, seconds):
    with Rig() as rig:
        controller = rig.controller(secure=True)
        fleet = rig.fleet(controller, hosts, hosts // 5)
        profile = Profile(controller)
        renewals = fleets.watch(fleet, seconds)["renewals"]["count"]
        return {"cpu_us": {part: 1e6 * used / renewals for part, used in profile.seconds().items()}}


def measure(hosts, large_hosts, placements, seconds, connections):
    if note := missing("perf"):
        yield Figure("profiles", None, note=note)
        return
    load = {"connections": connections, "meter": Profile}
    for name, tally in (
        ("a renewal", lambda: rates.tenure_renewals(True, 5 * hosts, seconds=seconds, **load)),
        (f"a renewal and a heartbeat, {large_hosts:,} hosts",
         lambda: steady(large_hosts, 2 * seconds)),
        (f"a placement and an ending, {hosts:,} hosts",
         lambda: turnover.tenure(True, hosts, placements, **load)),
        (f"a placement and an ending, {large_hosts:,} hosts",
         lambda: turnover.tenure(True, large_hosts, placements, **load)),
        ("a placement of one size", lambda: waiting.placements(hosts, seconds=seconds, **load)),
        ("a create that waits", lambda: waiting.creates(hosts, seconds=seconds, **load)),
    ):
        yield from describe(name, tally()["cpu_us"])
