"""A large simulated fleet at the default timing: left alone, and under every kind of pressure."""

import time

from figures import Bars, Curve, Figure, errors, show
from load import CALLS, flood, populate
from rates import SANDBOX
from rig import MB, CpuMeter, Rig, memory_mb

HOST_TABLES = ["agents", "agent_leases"]
PERIOD_SECONDS = 5


def watch(fleet, seconds):
    time.sleep(seconds)
    return fleet.report()


def watch_periods(fleet, seconds):
    return [watch(fleet, PERIOD_SECONDS) for _ in range(max(seconds // PERIOD_SECONDS, 1))]


def period_curve(title, origin, samples):
    return Curve(title, f"seconds since {origin}",
                 [((at + 1) * PERIOD_SECONDS, sample) for at, sample in enumerate(samples)])


def standing(controller, *reports):
    """A host counts if either it or the controller saw it lapse, however briefly."""
    for name, kind in ("stale", "host_stale"), ("fenced", "term_ended"):
        (recorded,) = controller.query(
            "SELECT count(DISTINCT agent_id) FROM events WHERE kind = %s", kind)
        seen = max(report[name] for report in reports)
        yield Figure(f"hosts falsely {name}", max(recorded, seen), target="= 0")


def call_errors(*reports, target="= 0"):
    tallies = [report[call] for report in reports for call in CALLS]
    return errors("hosts' requests that failed", *tallies, target=target)


def cpu_shares(meter, seconds, suffix=""):
    return [Figure(f"{part} CPU{suffix}", 100 * used / seconds, "% core")
            for part, used in meter.seconds().items()]


def in_a_row(measure):
    """The same case, done `runs` times or until a host lapses or renewals are slow. It gives the
    figures of the run that did not hold, or else of the worst: by targets missed, then by p99."""
    def repeated(runs, **settings):
        held, results = 0, []
        while held == len(results) < runs:
            found = list(measure(**settings))
            figures = [each for each in found if isinstance(each, Figure)]
            stale, fenced, p99 = (
                next(each for each in figures if each.name.startswith(name))
                for name in ("hosts falsely stale", "hosts falsely fenced", "renewal p99"))
            results.append((sum(each.verdict() == "MISSED" for each in figures), p99.value, found))
            held += stale.verdict() == fenced.verdict() == p99.verdict() == "met"
        yield Figure("runs in a row that held", held, target=f">= {runs}",
                     note="renewal p99 by run: " + ", ".join(show(p99) for _, p99, _ in results))
        yield from found if held < runs else max(results, key=lambda result: result[:2])[2]
    return repeated


def steady(secure, hosts, polls, seconds, p99_ms, controller_mb=None):
    with Rig() as rig:
        controller = rig.controller(secure)
        fleet = rig.fleet(controller, hosts, polls)
        meter = CpuMeter(controller, fleet)
        reports = watch_periods(fleet, seconds)
        elapsed = sum(report["seconds"] for report in reports)
        renewals = reports[-1]["renewals"]["since_joining"]
        heartbeats = reports[-1]["heartbeats"]["since_joining"]
        yield from cpu_shares(meter, elapsed)
        yield from standing(controller, *reports)
        yield call_errors(*reports)
        yield Figure("renewals", renewals["count"] / elapsed, "/s")
        yield Figure("renewal p50", renewals["p50_ms"], "ms")
        yield Figure("renewal p99", renewals["p99_ms"], "ms", f"< {p99_ms}")
        yield Figure("slowest renewal", renewals["max_ms"], "ms")
        yield Figure("heartbeats", heartbeats["count"] / elapsed, "/s")
        yield Figure("heartbeat p99", heartbeats["p99_ms"], "ms")
        yield Figure("controller's peak memory", memory_mb(controller.pid, "VmHWM"), "MB",
                     f"< {controller_mb}" if controller_mb else "")
        for name, call in ("Renewal", "renewals"), ("Heartbeat", "heartbeats"):
            yield period_curve(f"{name} p99 in each {PERIOD_SECONDS} s, ms", "joining",
                               [report[call]["p99_ms"] for report in reports])


def idle_polls(secure, hosts, seconds):
    """Reads of `sandboxes` show what a poll costs, since heartbeats and renewals need none."""
    def reads(controller):
        return controller.query("SELECT seq_scan + idx_scan FROM pg_stat_user_tables "
                                "WHERE relname = 'sandboxes'")[0]

    memories = {}
    for polls in 0, hosts:
        with Rig() as rig:
            controller = rig.controller(secure)
            fleet = rig.fleet(controller, hosts, polls)
            watch(fleet, 3)  # A backend publishes its statistics late.
            meter, before = CpuMeter(controller), reads(controller)
            report = watch(fleet, seconds)
            yield from cpu_shares(meter, report["seconds"], f", {polls:,} polls")
            yield Figure("  reads of sandboxes", (reads(controller) - before) / seconds, "/s")
            memory = memories[f"{polls:,} polls"] = memory_mb(controller.pid)
            yield Figure("  controller's memory", memory, "MB")
    yield Bars("Controller's memory, MB", memories)


def reconnect(secure, hosts, polls, seconds):
    """The controller is killed, and the moment it is back every host calls."""
    with Rig() as rig:
        controller = rig.controller(secure)
        fleet = rig.fleet(controller, hosts, polls)
        watch(fleet, 15)
        killed = time.monotonic()
        controller.restart(kill=True)
        yield Figure("controller and database ready again after", time.monotonic() - killed, "s")
        outage = fleet.report(rush=True)
        storm = watch_periods(fleet, seconds)
        stale, fenced = standing(controller, outage, *storm)
        yield Figure("hosts stale for a while", stale.value)
        yield fenced
        waits = [report["renewals"]["max_ms"] / 1000 for report in storm]
        yield Figure("longest that a host waited to renew", max(waits), "s")
        yield call_errors(*storm, target="")
        yield Figure("controller's peak memory", memory_mb(controller.pid, "VmHWM"), "MB")
        yield period_curve("Slowest renewal, s", "the restart", waits)


def under_storm(controller, fleet, name, seconds, **load):
    calm = watch(fleet, 2 * PERIOD_SECONDS)
    tally = flood(controller, "post", seconds=seconds, **load)
    storm = fleet.report()
    yield Figure(name, tally["rate"], "/s")
    yield Figure("  latency p99", tally["p99_ms"], "ms")
    yield errors("  errors", tally)
    yield Figure("renewal p99 before", calm["renewals"]["p99_ms"], "ms")
    yield Figure("renewal p99 during", storm["renewals"]["p99_ms"], "ms", "< 100")
    yield from standing(controller, calm, storm)
    yield call_errors(calm, storm)
    yield Bars("Renewal p99, ms", {"before": calm["renewals"]["p99_ms"],
                                   f"during the {name}": storm["renewals"]["p99_ms"]})


def create_storm(secure, hosts, polls, seconds, connections):
    """Each create waits until a simulated host has been woken and has claimed it."""
    with Rig() as rig:
        controller = rig.controller(secure)
        fleet = rig.fleet(controller, hosts, polls)
        yield from under_storm(controller, fleet, "creates", seconds, connections=connections,
                               path="/v1/sandboxes", body={**SANDBOX, "labels": {"polls": "yes"}},
                               expect=201)


def refusal_storm(secure, hosts, polls, seconds, connections):
    whole_host = {"path": "/v1/schedule", "body": {"cpu": 64, "memory_mb": 128},
                  "connections": connections}
    with Rig() as rig:
        controller = rig.controller(secure)
        fleet = rig.fleet(controller, hosts, polls)
        populate(controller, "post", hosts, expect=201, **whole_host)
        fleet.report()
        yield from under_storm(controller, fleet, "refusals", seconds, expect=503,
                               code="no_eligible_host", **whole_host)


def add_ended_sandboxes(controller, count, hosts):
    """Copies one that really ended, over all the hosts. Triggers would refuse such rows."""
    ended = controller.place(**SANDBOX)["id"]
    controller.delete(f"/v1/sandboxes/{ended}").expect(204)
    controller.wait_status(ended, "deleted")
    with controller.session() as session:
        session.execute("BEGIN; ALTER TABLE sandboxes DISABLE TRIGGER USER")
        session.execute(
            "INSERT INTO sandboxes OVERRIDING SYSTEM VALUE SELECT copy.* "
            "FROM sandboxes model, generate_series(1, %s) n, jsonb_populate_record(model, "
            "jsonb_build_object('id', md5(n::text)::uuid, 'owner_agent_id', 'host-' || n %% %s)) "
            "copy WHERE model.id = %s", (count, hosts, ended))
        session.execute("ALTER TABLE sandboxes ENABLE TRIGGER USER; COMMIT")
        session.execute("VACUUM ANALYZE sandboxes")


def million_ended(secure, hosts, polls, ended, seconds, connections):
    with Rig() as rig:
        controller = rig.controller(secure)
        fleet = rig.fleet(controller, hosts, polls)
        add_ended_sandboxes(controller, ended, hosts)
        (size,) = controller.query("SELECT pg_total_relation_size('sandboxes')")
        yield Figure(f"size of {ended:,} ended sandboxes", size / MB, "MB")
        for path in "/v1/sandboxes", "/v1/sandboxes?ended=false", "/v1/fleet", "/metrics":
            started = time.monotonic()
            assert controller.get(path).status == 200, path
            yield Figure(f"GET {path}", (time.monotonic() - started) * 1000, "ms")
        fleet.report()
        yield from under_storm(controller, fleet, "placements", seconds, connections=connections,
                               path="/v1/schedule", body=SANDBOX, expect=201)


def host_tables(controller):
    """Their size with indexes in MB, and how many of their updates there were, and how many HOT."""
    size, updates, hot = controller.query(
        "SELECT sum(pg_total_relation_size(relid)), sum(n_tup_upd), sum(n_tup_hot_upd) "
        "FROM pg_stat_user_tables WHERE relname = ANY(%s)", HOST_TABLES)
    return int(size) / MB, int(updates), int(hot)


def follow(controller, fleet, seconds, windows, pinned=None):
    """Samples the fleet over time. A `pinned` session is closed two thirds of the way through."""
    size_before, updates_before, hot_before = host_tables(controller)
    reports, sizes, memories = [], [], []
    for window in range(windows):
        if pinned and window == windows * 2 // 3:
            pinned.close()
        reports.append(watch(fleet, seconds / windows))
        size, updates, hot = host_tables(controller)
        sizes.append(size)
        memories.append(memory_mb(controller.pid))
    p99s = [report["renewals"]["p99_ms"] for report in reports]
    yield from standing(controller, *reports)
    yield call_errors(*reports)
    if pinned:
        yield Figure(f"renewal p99 in the worst of {windows} periods", max(p99s), "ms", "< 100")
    yield Figure("updates of the host tables that were HOT",
                 100 * (hot - hot_before) / (updates - updates_before), "%",
                 "" if pinned else ">= 95")
    yield Figure("host tables at the start", size_before, "MB")
    for name, samples in ("host tables", sizes), ("controller's memory", memories):
        yield Figure(f"{name} halfway", samples[windows // 2], "MB")
        yield Figure(f"{name} at the end", samples[-1], "MB")
    minutes = [(window + 1) * seconds / windows / 60 for window in range(windows)]
    curves = {"Renewal p99, ms": p99s} if pinned else {"Controller's memory, MB": memories}
    for title, samples in {"Host tables with indexes, MB": sizes, **curves}.items():
        yield Curve(title, "minutes", list(zip(minutes, samples)))


def soak(secure, hosts, polls, seconds):
    with Rig() as rig:
        controller = rig.controller(secure)
        yield from follow(controller, rig.fleet(controller, hosts, polls), seconds, 30)


def long_transaction(secure, hosts, polls, seconds):
    with Rig() as rig:
        controller = rig.controller(secure)
        fleet = rig.fleet(controller, hosts, polls)
        with controller.session() as session:
            session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            session.execute("SELECT count(*) FROM agents")
            yield from follow(controller, fleet, seconds, 12, pinned=session)


def scaling(secure, hosts, seconds):
    """A hundredth of the hosts, a tenth, and all. A fifth of each fleet polls."""
    costs = {}
    for size in hosts // 100, hosts // 10, hosts:
        with Rig() as rig:
            controller = rig.controller(secure)
            fleet = rig.fleet(controller, size, size // 5)
            meter = CpuMeter(controller)
            report = watch(fleet, seconds)
            figures = [*cpu_shares(meter, report["seconds"]),
                       Figure("controller's memory", memory_mb(controller.pid), "MB"),
                       Figure("host tables", host_tables(controller)[0], "MB")]
        for figure in figures:
            costs.setdefault((figure.name, figure.unit), {})[f"{size:,} hosts"] = figure.value
        yield Figure(f"renewal p99, {size:,} hosts", report["renewals"]["p99_ms"], "ms")
    for (name, unit), by_size in costs.items():
        yield from (Figure(f"{name}, {size}", cost, unit) for size, cost in by_size.items())
        values = list(by_size.values())
        growth = max(larger / smaller for smaller, larger in zip(values, values[1:]))
        yield Figure("  most growth for ten times the hosts", growth, "x", "<= 10")
        yield Bars(f"{name[0].upper()}{name[1:]}, {unit}", by_size)
