"""The benchmarks' `--agents` must send what tenure-agent sends, on the same connections."""

import re
import sys
from collections import Counter

import pytest

from harness import ROOT, free_port, run, wait_for
from harness.certificates import Pair
from harness.recorder import Recorder
from harness.sandbox import Sandbox
from harness.tokens import secure

sys.path.append(str(ROOT / "tests/bench"))
from load import LOAD, Agents, host_token, issue_tokens  # noqa: E402


def kind_of(request):
    route = request.route
    return {"status": request.body.get("status"),
            "work": "held poll" if "wait" in request.query else "first poll",
            "lease": "renewal" if "lease_gen" in request.body else "first lease"}.get(route, route)


def shape_of(request):
    """All but the values that differ from one host or moment to the next."""
    headers = {name: name == "Content-Length" or re.sub(r":\d+$|[0-9a-f]{64}$", "", value)
               for name, value in request.headers.items()}
    return {"line": (request.method, re.sub("host-[0-9]+|box-[0-9]+", "*", request.path)),
            "headers": headers,
            "query": {name: name in ("holder", "after") or value
                      for name, value in request.query.items()},
            "body": {name: type(value) for name, value in request.body.items()}}


class Life:
    """The requests of a host that joins, runs one sandbox, deletes it and comes to rest."""

    def __init__(self, controller, pair, number, start):
        with Recorder(controller.port, pair, self.hold_writes) as recorder:
            self.requests = recorder.requests
            host = start(recorder)
            wait_for(lambda: any(each.answered for each in self.of_kind("inventory")), timeout=60)
            box = Sandbox(controller, id=f"box-{number}", command=["sleep", "600"], cpu=1.5,
                          memory_mb=300, labels={"name": f"host-{number}"})
            self.usage = wait_for(self.usage_with_a_sandbox, timeout=60)
            controller.delete(box.path)
            box.wait("deleted")
            wait_for(lambda: not self.of_kind("heartbeat")[-1].body["net_slots_used"], timeout=60)
            for kind in "renewal", "heartbeat", "held poll":
                wait_for(lambda: self.has_used_a_connection_twice(kind), timeout=60)
            wait_for(recorder.is_at_rest, timeout=60)
            self.requests = list(self.requests)
            host.close()

    def of_kind(self, kind):
        return [request for request in self.requests if kind_of(request) == kind]

    def hold_writes(self, request):
        """A host gets nowhere unless it holds a poll while it writes on another connection."""
        def overlaps():
            polling = any(poll.is_awaited() for poll in self.of_kind("held poll"))
            return "abandoned" if not request.is_awaited() else polling

        if request.route in ("inventory", "status") and wait_for(overlaps) == "abandoned":
            raise ConnectionError

    def usage_with_a_sandbox(self):
        body = self.of_kind("heartbeat")[-1].body
        return body["net_slots_managed"] and {name: value for name, value in body.items()
                                              if name.endswith(("_used", "_managed"))}

    def has_used_a_connection_twice(self, kind):
        return any(uses > 1 for uses in Counter(r.connection for r in self.of_kind(kind)).values())

    def shapes(self):
        return {kind_of(request): shape_of(request) for request in self.requests}

    def sharers(self):
        """For each connection, whether it carried the host's assertions, its work, or both."""
        uses = {}
        for request in self.requests:
            uses.setdefault(request.connection, set()).add(
                "assertions" if request.route in ("lease", "heartbeat") else "work")
        return {frozenset(each) for each in uses.values()}

    def tokens(self):
        return {request.headers["Authorization"].split()[1] for request in self.requests}


@pytest.mark.slow
def test_a_simulated_agent_sends_what_a_real_one_does(start_controller, start_agent, database,
                                                      processes):
    controller = secure(start_controller(steady=True, interval="1s"))
    directory, pair = processes.directory, Pair.issue(processes.directory, "recorder")
    with database.connect(autocommit=True) as session:
        issue_tokens(session, controller.token, 8)
    (directory / "token").write_text(host_token(controller.token, "host-0"))

    def start_real(recorder):
        return start_agent(controller, "host-0", url=recorder.url, ca_file=pair.certificate,
                           token_file=directory / "token", label="name=host-0", region="region-0",
                           wait=False)

    def start_simulated(recorder):
        recorder.token = controller.token
        return processes.add(Agents(directory, recorder, range(7, 8))).start()

    real = Life(controller, pair, 0, start_real)
    simulated = Life(controller, pair, 7, start_simulated)

    assert real.shapes().keys() == {"first lease", "renewal", "heartbeat", "first poll",
                                    "held poll", "inventory", "starting", "running", "deleted"}
    assert simulated.shapes() == real.shapes()
    assert simulated.sharers() == real.sharers() == {frozenset(["assertions"]), frozenset(["work"])}
    assert simulated.usage == real.usage
    assert simulated.tokens() == {host_token(controller.token, "host-7")}


def test_generators_of_agents_share_a_fleet(steady, start_controller, processes):
    other = start_controller(steady=True)
    fleets = [processes.add(Agents(processes.directory, controller, numbers)).start()
              for controller, numbers in [(steady, range(70)), (other, range(70, 73))]]
    for fleet in fleets:
        assert fleet.wait_joined(timeout=60)["inventories"]["count"] == fleet.hosts
    assert {host["id"]: host["labels"]["name"] for host in steady.items("/v1/agents")} == {
        f"host-{number}": f"host-{number}" for number in range(73)}

    wait_for(lambda: fleets[0].report()["renewals"]["count"])
    fleets[0].restart_totals()
    renewals = fleets[0].report()["renewals"]
    assert renewals["since_joining"]["count"] == renewals["count"]


@pytest.mark.parametrize("arguments, complaint", [
    (["--agents", "--polls=1"], "--agents cannot go with"),
    (["--first=1"], "needs --agents"),
    (["--agents", "--first=-1"], "--first must be"),
    (["--agents", "--hosts=2000000000"], "descriptors"),
])
def test_misuse_of_agents_is_refused(arguments, complaint):
    done = run(LOAD, "fleet", *arguments, f"--port={free_port()}")
    assert done.returncode == 2 and complaint in done.stderr
