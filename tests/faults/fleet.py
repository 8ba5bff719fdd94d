"""The fleet under test: real controllers, agents and PostgreSQL, each with a clock of its own."""

import collections
import contextlib
import signal
import threading
import time

from harness import BUILD, Controller, Processes
from harness.agent import Agent
from harness.release import RELEASE_BUILD, load_unused

from .clock import Clock
from .database import ReplicatedDatabase
from .disks import HOST_MB, Disk
from .history import CONTROL, History
from .journal import Journal
from .power import FENCE_TIMEOUT, write_fence_agent
from .wire import Wire

TIMING = {"interval": "500ms", "lease_ttl": "2s", "reclaim_grace": "300ms",
          "claim_timeout": "1s", "reclaim_rate": 5}
# Longer than a TTL, so that a program which stopped renewing meanwhile would show.
SHUTDOWN_GRACE = {"TENURE_SHUTDOWN_GRACE": "3s"}
DRIVERS = ["bubblewrap", "process"] * 3
# The users' sandboxes take whole CPUs, which leaves the half to small jobs.
OFFER = {"cpu": 4.5, "memory_mb": 1024, "resource": "seat=100"}


class Host:
    def __init__(self, agent, wire, disk):
        self.agent, self.wire, self.disk = agent, wire, disk
        self.dead_tokens = set()

    def power_off(self):
        """Everything on it dies, and it will come back as a new holder."""
        self.agent.kill()
        self.agent.end_sandboxes(signal.SIGKILL)
        (self.agent.state_dir / "secrets/holder").unlink(missing_ok=True)


class Fleet:
    """Everything that it starts is stopped when `cleanup`, an ExitStack, unwinds. Settings that
    the release lacks are given as variables, which it ignores."""

    def __init__(self, directory, cleanup, has_disks, has_release):
        self.directory, self.cleanup = directory, cleanup
        self.has_disks, self.has_release = has_disks, has_release
        self.build = RELEASE_BUILD if has_release else BUILD
        self.users = None
        self.history = self.closing(History(directory / "history.jsonl"))
        journal = self.journal = self.closing(Journal(self.history))
        self.sandbox_request = {"command": journal.workload, "template": "online", "memory_mb": 64}
        (directory / "online.conf").write_text("network = true\n")
        self.fence_agent = write_fence_agent(directory)
        # By (target, part). Two faults that disturb the same one take turns.
        self.turns = collections.defaultdict(threading.Lock)

        self.store = ReplicatedDatabase(directory, cleanup, has_disks)
        if has_release:
            load_unused(self.store.database, directory)
        self.clocks = {"database": self.store.clock}
        # The programs stop first, while their networks and clocks are still there.
        self.surroundings = cleanup.enter_context(contextlib.ExitStack())
        self.processes = self.closing(Processes(directory))
        self.processes.start(*journal.workload, name=CONTROL,
                             env={"TENURE_SANDBOX_ID": CONTROL, "TENURE_FENCING_TOKEN": 0})
        self.controllers = {name: self.add_controller(name)
                            for name in ("controller-1", "controller-2")}
        self.hosts = {f"host-{number}": self.add_host(f"host-{number}", driver)
                      for number, driver in enumerate(DRIVERS, 1)}
        for host in self.hosts.values():
            host.agent.wait_eligible(self.controllers["controller-1"])
        self.targets = {"hosts": list(self.hosts), "controllers": list(self.controllers),
                        "database": ["database"]}

    def closing(self, thing):
        return self.cleanup.enter_context(contextlib.closing(thing))

    def outlasting_processes(self, thing):
        return self.surroundings.enter_context(contextlib.closing(thing))

    def own_clock(self, name):
        self.clocks[name] = self.outlasting_processes(Clock())
        return self.clocks[name].env

    def add_controller(self, name):
        conninfo = self.store.conninfo_for(name)
        env = {**self.own_clock(name), **SHUTDOWN_GRACE,
               "TENURE_FENCE_COMMAND": self.fence_agent, "TENURE_FENCE_TIMEOUT": FENCE_TIMEOUT}
        controller = Controller(self.directory, conninfo, env=env, build=self.build, **TIMING)
        return self.processes.add(controller).start().wait_ready()

    def add_host(self, name, driver):
        urls = [controller.url for controller in self.controllers.values()]
        wire = self.outlasting_processes(Wire(self.history, name, urls))
        # Half of the hosts prefer each controller.
        dialled = wire.urls if len(self.processes) % 4 < 2 else reversed(wire.urls)
        disk = self.outlasting_processes(Disk(HOST_MB)) if self.has_disks else None
        agent = Agent(self.directory, ",".join(dialled), name, "--label", f"name={name}",
                      env={**self.own_clock(name), **SHUTDOWN_GRACE}, **OFFER, driver=driver,
                      templates=self.directory, build=self.build, installed=not self.has_release,
                      state_dir=disk and disk.path / "state", label=f"zone={int(name[-1]) % 3}")
        return Host(self.processes.add(agent).start(), wire, disk)

    def process(self, name):
        return self.controllers.get(name) or self.hosts[name].agent

    def power_off(self, name):
        """No copy that the host has been told of so far can run after this."""
        self.hosts[name].power_off()
        self.hosts[name].dead_tokens |= {
            item["fencing_token"] for record in list(self.history)
            if record.get("host") == name and record["route"] == "/work" and record["status"] == 200
            for item in record["reply"].get("sandboxes", ())}

    def survey(self):
        controller = self.controllers["controller-1"]
        return {"kind": "final", "at": time.monotonic(), "hosts": controller.items("/v1/agents"),
                "sandboxes": controller.items("/v1/sandboxes"),
                "orphans": controller.items("/v1/orphans"),
                "audit": controller.get("/v1/audit").expect()}
