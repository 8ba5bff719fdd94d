"""What a case starts, all of it stopped and removed when the case ends."""

import contextlib
import ctypes
import os
import tempfile
from pathlib import Path

import psutil
import psycopg

from harness import Controller, Processes, run, wait_for
from harness.agent import Agent
from load import Fleet

MB = 1e6
PR_SET_CHILD_SUBREAPER = 36
ENROL = """
    WITH lease AS (
        INSERT INTO agent_leases (agent_id, holder, term, lease_gen, ended, renewed_at, expires_at)
        SELECT 'host-' || n, left(encode(sha256(lpad(n::text, 32, '0')::bytea), 'hex'), 32), 1, 1,
               NULL, now(), now() + (SELECT lease_ttl FROM fleet)
        FROM generate_series(0, %s - 1) AS n RETURNING agent_id, holder)
    INSERT INTO agents (id, holder, heartbeat_at, stale_noted, out_since, cpu_total,
                        memory_mb_total, net_slots_total)
    SELECT agent_id, holder, now(), false, NULL, 64, 262144, 16384 FROM lease"""


def end_descendants():
    """Sandboxes are made to outlive their agent, and then become children of this process."""
    left = psutil.Process().children(recursive=True)
    for process in left:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(left, timeout=10)


class Rig(contextlib.ExitStack):
    """One at a time in a process, since it ends all of that process's descendants."""

    def __enter__(self):
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.directory.chmod(0o711)  # PostgreSQL does not run as root, and must get in.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.callback(end_descendants)
        self.processes = Processes(self.directory)
        self.certificate, self.key = self.directory / "tls.crt", self.directory / "tls.key"
        made = run("/usr/bin/openssl", "req", "-x509", "-newkey", "ec", "-noenc", "-days", "2",
                   "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=bench",
                   "-addext", "subjectAltName=IP:127.0.0.1",
                   "-out", self.certificate, "-keyout", self.key)
        assert made.returncode == 0, made.stderr
        return self

    def __exit__(self, kind, *details):
        if kind and kind is not KeyboardInterrupt:
            for process in self.processes:
                print(f"--- end of the log of {process.name}\n{process.log()[-1500:]}")
        self.callback(self.processes.close)
        return super().__exit__(kind, *details)

    def start(self, process):
        return self.processes.add(process).start()

    def controller(self, secure=False, database=None, **settings):
        """At default settings but for those given. Secure is with TLS and a token."""
        tls = {"tls_cert": self.certificate, "tls_key": self.key, "ca_file": self.certificate}
        controller = self.start(Tenured(self.directory, database, **(tls if secure else {}),
                                        **settings))
        controller.wait_ready()
        if secure:
            controller.require_token()
        return controller

    def agent(self, controller, name, *flags):
        if controller.token:
            (self.directory / "token").write_text(controller.token)
            flags += "--token-file", self.directory / "token", "--ca-file", self.certificate
        agent = self.start(Agent(self.directory, controller.url, name, *flags))
        return agent.wait_eligible(controller)

    def fleet(self, controller, hosts, polls=0, **options):
        controller.enrol(hosts)
        fleet = self.start(Fleet(self.directory, controller, hosts, polls, **options))
        fleet.wait_joined()
        return fleet


class Tenured(Controller):
    """Without a database it runs its own, as it does for a user: durable, with its own tuning."""

    def __init__(self, directory, database, interval="10s", **settings):
        super().__init__(directory, database, interval=interval, **settings)
        if database is None:
            at = self.argv.index("--database")
            self.argv[at:at + 2] = ["--data-dir", str(directory / "data")]

    @property
    def conninfo(self):
        return self.database or self.wait_log('msg="embedded database".* conninfo="([^"]*)"')[1]

    def require_token(self):
        made = run("tenure", "token", "create", "--role", "admin", "--database", self.conninfo)
        assert made.returncode == 0, made.stderr
        wait_for(lambda: self.get("/v1/brake").status == 401)
        self.token = made.stdout.strip()

    def enrol(self, hosts):
        """Writes the rows of simulated hosts that have just joined, which saves minutes."""
        with self.session() as session:
            session.execute(ENROL, [hosts])
        wait_for(lambda: self.get("/v1/fleet")["hosts"]["eligible"] >= hosts)

    def session(self):
        return psycopg.connect(self.conninfo, autocommit=True)

    def query(self, sql, *parameters):
        """The first row."""
        with self.session() as session:
            return session.execute(sql, parameters or None).fetchone()

    def postmaster(self):
        with self.session() as session:
            return psutil.Process(session.info.backend_pid).parent()


def memory_mb(pid, field="VmRSS"):
    """VmRSS is the resident size now, and VmHWM the most that it has been."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").open())
    return int(status[field].split()[0]) * 1024 / MB


def cpu_seconds(process, family=False):
    """With family, its children too, living or not."""
    times = process.cpu_times()
    total = times.user + times.system
    if family:
        total += times.children_user + times.children_system
        for child in process.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += cpu_seconds(child)
    return total


class CpuMeter:
    """The processor time that a controller, its database and any load generators have used since
    it was made. Other controllers of that database count with the first."""

    def __init__(self, controller, *fleets, others=()):
        self.parts = {"controller": [psutil.Process(each.pid) for each in (controller, *others)],
                      "PostgreSQL": [controller.postmaster()]}
        if fleets:
            self.parts["load generator"] = [psutil.Process(each.pid) for each in fleets]
        self.before = self.totals()

    def totals(self):
        return {name: sum(cpu_seconds(each, family=name == "PostgreSQL") for each in processes)
                for name, processes in self.parts.items()}

    def seconds(self):
        return {name: total - self.before[name] for name, total in self.totals().items()}


def describe_machine():
    with open("/proc/cpuinfo") as lines:
        model = next((line.split(":")[1].strip() for line in lines if "model name" in line), None)
    return {"processor": model, "cores": len(os.sched_getaffinity(0)),
            "memory_gib": round(psutil.virtual_memory().total / 2**30),
            "kernel": os.uname().release, "load_average": os.getloadavg()[0]}
