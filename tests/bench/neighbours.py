"""What one client that asks too much, within the limits, costs everyone else."""

import base64
import collections
import contextlib
import itertools
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from figures import Bars, Figure, errors, show
from fleets import standing
from harness import Client
from load import CALLS, flood
from rates import SANDBOX
from rig import MB, Rig, memory_mb
from sandboxes import SMALL, create, timed

WATCHED = "creates", "renewals", "heartbeats"
TIMES_CALM, FLOOR_MS = 3, 50
BUDGET_MIB = 256
# How long a load waits for something that may never happen.
PATIENCE_SECONDS = 60
CROWDED = "crowded"
ON_CROWDED = {"labels": {"role": CROWDED}}
LISTINGS = "/v1/sandboxes", "/v1/agents", "/v1/events?last=100", "/v1/orphans", "/v1/fleet"

# The whole lives of sandboxes that have been forgotten since, five events each.
ADD_HISTORY = """
    WITH numbering AS (
        UPDATE event_numbering SET last_id = last_id + %(events)s RETURNING last_id)
    INSERT INTO events (id, kind, agent_id, sandbox_id, lease_gen, cause, detail)
    SELECT last_id - %(events)s + n + 1, 'sandbox_status', 'host-' || n / 5 %% %(hosts)s,
           md5((n / 5)::text)::uuid, 1, (ARRAY['client', 'host', 'host', 'client', 'host'])[step],
           jsonb_strip_nulls(jsonb_build_object('from', life[step - 1], 'to', life[step]))
    FROM numbering, generate_series(0, %(events)s - 1) AS n,
         LATERAL (SELECT n %% 5 + 1,
                         ARRAY['creating', 'starting', 'running', 'stopping', 'deleted'])
             AS known (step, life)"""
SLOW_STATEMENTS = """
    SELECT pid, query_start FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND state = 'active'
      AND query_start BETWEEN %s AND clock_timestamp() - interval '0.1 s'"""


def within(seconds, condition, every=0.02):
    """The first true value of condition(), or None: here a wait in vain is a result."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            return None
        time.sleep(every)
    return found


class Failed(Exception):
    """A call got no answer, or not the one that was wanted."""


def call(client, method, path, body=None, **query):
    try:
        reply = client.request(method, path, body, **query)
    except OSError as error:
        raise Failed(type(error.__cause__).__name__) from error
    if reply.status >= 300:
        raise Failed(f"{reply.status} {reply['code']}")
    return reply


class Attempts:
    """How long the successes of some action took, and why the others failed."""

    def __init__(self):
        self.times_ms, self.reasons = [], []

    def make(self, action, due=None):
        due = due or time.monotonic()
        try:
            action()
        except Failed as failure:
            self.reasons.append(str(failure))
            return False
        self.times_ms.append((time.monotonic() - due) * 1000)
        return True

    def repeat(self, action, seconds):
        """One after another, and at least once."""
        deadline = time.monotonic() + seconds
        self.make(action)
        while time.monotonic() < deadline:
            self.make(action)
        return self

    @contextlib.contextmanager
    def meanwhile(self, action, per_second, most=None):
        """At a steady rate, whether or not the earlier ones are done, and timed from when due."""
        over, started, made = threading.Event(), time.monotonic(), []

        def pace():
            for number in itertools.islice(itertools.count(), most):
                due = started + number / per_second
                if over.wait(due - time.monotonic()) and number:
                    return
                made.append(pool.submit(self.make, action, due))

        with ThreadPoolExecutor(128) as pool:
            pacing = pool.submit(pace)
            try:
                yield self
            finally:
                over.set()
            pacing.result()
        for attempt in made:
            attempt.result()

    def failures(self, name, target):
        return errors(f"  {name}", {"errors": collections.Counter(self.reasons)}, target=target)

    def figures(self, name, target="= 0"):
        return [Figure(f"  {name}, slowest of {len(self.times_ms)}",
                       max(self.times_ms, default=None), "ms"),
                self.failures(f"{name}, failures", target)]


class Street:
    """A controller, and those who should not notice a load: a fleet, and a client that creates."""

    def __init__(self, rig, controller, size, hosts, inventories=0):
        self.rig, self.controller, self.size = rig, controller, size
        self.fleet = rig.fleet(controller, hosts, min(size.polls, hosts), creates=size.creates,
                               inventories=inventories)
        self.calm = None

    def client(self, timeout=PATIENCE_SECONDS):
        return Client(self.controller.url, self.controller.token, self.controller.ca_file, timeout)

    def add_real_host(self):
        self.rig.agent(self.controller, CROWDED, "--label", f"role={CROWDED}")

    def statuses(self):
        """Of the real host's large sandboxes. Not from a listing, which is a load in itself."""
        with self.controller.session() as session:
            return collections.Counter(dict(session.execute(
                "SELECT status::text, count(*) FROM sandboxes WHERE id LIKE 'large-%' GROUP BY 1")))

    def crowd(self, path, count, env_bytes, connections):
        """Asks for large sandboxes on the real host, and repeats what is refused for a while."""
        client, attempts = self.client(), Attempts()
        # Random, since PostgreSQL would compress anything else to nothing.
        env = {f"V{number}": base64.b64encode(os.urandom(min(env_bytes, 62_500) * 3 // 4)).decode()
               for number in range(max(env_bytes // 62_500, 1))}
        model = json.dumps({"id": "large-#", **SMALL, **ON_CROWDED, "env": env}).encode()

        def ask(number):
            body = model.replace(b"#", b"%d" % number, 1)
            within(deadline - time.monotonic(),
                   lambda: attempts.make(lambda: call(client, "POST", path, body)), every=1)

        deadline = time.monotonic() + PATIENCE_SECONDS
        with ThreadPoolExecutor(connections) as pool:
            list(pool.map(ask, range(count)))
        return attempts

    def move_in(self, count, env_bytes, connections):
        self.add_real_host()
        attempts = self.crowd("/v1/sandboxes", count, env_bytes, connections)
        assert (found := self.statuses()) == {"running": count}, (found, set(attempts.reasons))

    def measure_calm(self):
        """First lets the setting up die down, since a slow calm would make for an easy target."""
        time.sleep(self.size.calm / 2)
        self.fleet.settled_report()
        time.sleep(self.size.calm)
        self.calm = self.fleet.settled_report()
        assert all(self.calm[kind]["count"] for kind in WATCHED), f"too short a calm: {self.calm}"

    def under(self, name, load):
        """Runs load(), which gives figures of its own. Yields all, and returns the report."""
        if not self.calm:
            self.measure_calm()
        self.fleet.report()
        own = load()
        report = self.fleet.settled_report()
        p99s, shares = [], []
        for kind in WATCHED:
            calm_ms, tally = self.calm[kind]["p99_ms"], report[kind]
            limit_ms = round(max(TIMES_CALM * calm_ms, FLOOR_MS), 1)
            shares.append(tally["p99_ms"] / limit_ms if tally["count"] else float("inf"))
            p99s.append(Figure(f"  {kind}, p99", tally["p99_ms"] if tally["count"] else None, "ms",
                               f"<= {limit_ms:g}", f"calm: {show(calm_ms)}"))
        yield Figure(f"{name}: worst p99 / its limit", max(shares), "x", "<= 1")
        yield from p99s
        yield errors("  others' requests that failed",
                     *(report[kind] for kind in (*CALLS, "creates")))
        yield Figure("  others' requests never answered", report["unanswered"], target="= 0")
        lapses = sum(figure.value for figure in standing(self.controller, report))
        yield Figure("  hosts falsely stale or fenced", lapses, target="= 0")
        yield Figure("  controller's peak memory",
                     memory_mb(self.controller.pid, "VmHWM") * MB / 2**20, "MiB",
                     f"<= {BUDGET_MIB}")
        yield from own
        return report


def starts(rig, controller, size):
    street = Street(rig, controller, size, size.hosts)
    street.add_real_host()
    neighbour = street.client(timeout=10)
    stays, *leaving = (create(controller, **ON_CROWDED) for _ in range(size.seconds + 1))

    def execute():
        call(neighbour, "POST", f"/v1/sandboxes/{stays}/exec", {"cmd": "true"})

    def delete():
        path = f"/v1/sandboxes/{leaving.pop()}"
        call(neighbour, "DELETE", path)
        if not within(10, lambda: call(neighbour, "GET", path)["status"] == "deleted"):
            raise Failed("still there after 10 s")

    def none_waiting():
        return not street.statuses().keys() & {"creating", "starting"}

    def load():
        with Attempts().meanwhile(execute, 2) as execs, \
                Attempts().meanwhile(delete, 1, most=len(leaving)) as deletes:
            began = time.monotonic()
            asked = street.crowd("/v1/schedule", size.starts, 1_000_000, size.connections)
            started = within(PATIENCE_SECONDS, none_waiting, every=0.5)
            took = time.monotonic() - began
        found = street.statuses()
        return [asked.failures("its own requests refused", ""),
                Figure("  until none waited to start", took if started else None, "s"),
                Figure("  left creating", found["creating"], target="= 0"),
                Figure("  not running", size.starts - found["running"], target="= 0"),
                *execs.figures("exec on that host"), *deletes.figures("delete on that host")]

    yield from street.under(f"{size.starts:,} starts with 1 MB of env", load)


def residents(rig, controller, size):
    street = Street(rig, controller, size, size.hosts)
    street.move_in(size.residents, 60_000, size.connections)
    client = street.client()

    def come_and_go():
        sandbox = call(client, "POST", "/v1/sandboxes", {**SMALL, **ON_CROWDED})
        call(client, "DELETE", f"/v1/sandboxes/{sandbox['id']}")

    def load():
        with Attempts().meanwhile(come_and_go, 5) as changes:
            time.sleep(size.seconds)
        return changes.figures("create and delete on that host", target="")

    yield from street.under(f"{size.residents:,} on a host with 60 KB of env", load)


def inventories(rig, controller, size):
    street = Street(rig, controller, size, max(size.hosts, size.inventories), size.inventories)

    def load():
        street.fleet.begin_inventories()
        time.sleep(size.seconds)
        return []

    report = yield from street.under(f"{size.inventories:,} first inventories", load)
    tally = report["inventories"]
    refused = sum(count for reason, count in tally["errors"].items() if reason.startswith("503"))
    yield Figure("  inventories that got 503", refused)
    yield errors("  inventories that failed in any way", tally, target="")
    yield Figure("  slowest first inventory", tally["max_ms"] / 1000, "s")
    yield Figure("  first inventories never answered", report["inventories_owed"], target="= 0")
    (orphans,) = controller.query("SELECT count(*) FROM orphans")
    yield Figure("  copies recorded", orphans)


def rankings(rig, controller, size):
    """These only read, so they share a fleet and its calm."""
    street = Street(rig, controller, size, size.large_hosts)
    requests = {
        "standing": ("get", {"path": "/v1/standing"}),
        "dry runs": ("post", {"path": "/v1/schedule", "body": {**SANDBOX, "dry_run": True}}),
        "refused creates": ("post", {"path": "/v1/schedule", "body": {**SANDBOX, "cpu": 100_000}}),
        "explain": ("post", {"path": "/v1/explain", "body": SANDBOX}),
    }
    for name, (workload, request) in requests.items():
        def load():
            tally = flood(controller, workload, seconds=size.seconds, connections=size.connections,
                          **request)
            return [Figure("  its own answers", tally["rate"], "/s"),
                    Figure("  its own p99", tally["p99_ms"] if tally["count"] else None, "ms"),
                    errors("  its own requests refused", tally, target="")]

        yield from street.under(f"{name} at {size.large_hosts:,} hosts", load)


def abandon_audit(street):
    """How long the database goes on with an audit after its caller has hung up."""
    name = "  audit goes on after a hang-up for"
    with street.controller.session() as session:
        (asked,) = session.execute("SELECT clock_timestamp()").fetchone()

        def slow_statements():
            return set(session.execute(SLOW_STATEMENTS, [asked]))

        token = street.controller.token
        with contextlib.closing(street.controller.connect()) as connection:
            connection.request("GET", "/v1/audit",
                               headers={"Authorization": f"Bearer {token}"} if token else {})
            running = within(2, slow_statements)
        if not running:
            return Figure(name, None, "s", "< 1", "none was seen running")
        seconds = timed(lambda: within(PATIENCE_SECONDS, lambda: not running & slow_statements()))
        return Figure(name, seconds, "s", "< 1")


def audit(rig, controller, size):
    with controller.session() as session:
        session.execute(ADD_HISTORY, {"events": size.events, "hosts": size.hosts})
        session.execute("VACUUM ANALYZE events")
    street = Street(rig, controller, size, size.hosts)
    client, paths = street.client(), itertools.cycle(LISTINGS)

    def load():
        with Attempts().meanwhile(lambda: call(client, "GET", next(paths)), 5) as listings:
            audits = Attempts().repeat(lambda: call(client, "GET", "/v1/audit"), size.seconds)
        fences = Attempts().repeat(lambda: call(client, "GET", "/v1/events", kind="fence"), 0)
        return [*audits.figures("audit", target=""), *listings.figures("other listings"),
                *fences.figures("events?kind=fence")]

    yield from street.under(f"audit of {size.events:,} events", load)
    yield abandon_audit(street)


def listing(rig, controller, size):
    street = Street(rig, controller, size, size.hosts)
    street.move_in(size.listed, 1_000_000, 2)
    client, page_bytes = street.client(), []

    def list_all():
        after, seen = None, 0
        while True:
            reply = call(client, "GET", "/v1/sandboxes", owner_agent_id=CROWDED, limit=1000,
                         after=after)
            page = reply.json
            page_bytes.append(len(reply.body))
            seen += len(page["items"])
            if not (after := page.get("next")):
                break
        assert seen == size.listed, seen

    def load():
        listings = Attempts().repeat(list_all, size.seconds)
        return [*listings.figures("whole listing", target=""),
                Figure("  largest page", max(page_bytes) / MB if page_bytes else None, "MB")]

    yield from street.under(f"listing {size.listed:,} with 1 MB of env", load)


LOADS = {load.__name__: load for load in (starts, residents, inventories, rankings, audit, listing)}


def choose(names):
    """The loads in a list with commas, or "all". Raises ValueError."""
    if names == "all":
        return list(LOADS.values())
    if not set(names.split(",")) <= LOADS.keys():
        raise ValueError(f"loads must be all, or some of {','.join(LOADS)}, not {names!r}")
    return [LOADS[name] for name in names.split(",")]


def measure(loads, **settings):
    """Each load has a controller of its own, so that it inherits no rows, backlog or memory."""
    size, shares = SimpleNamespace(**settings), {}
    for load in choose(loads):
        with Rig() as rig:
            for figure in load(rig, rig.controller(size.secure), size):
                if not figure.name.startswith(" ") and figure.value != float("inf"):
                    shares[figure.name.partition(":")[0]] = figure.value
                yield figure
    if shares:
        yield Bars("Worst p99 / its limit", shares)
