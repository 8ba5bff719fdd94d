"""Placements of the real mix (mix.py), with sandboxes ending as fast as they start."""

import datetime
import itertools
import json
import re
import statistics
import time

import mix
from figures import Bars, Figure, errors, show
from harness import wait_for
from load import Fleet, flood, line, play, write_lines
from peers import Kubernetes, missing, version
from queues import as_project
from rates import middle
from rig import CpuMeter, Rig

FURNISH = """
    WITH given AS MATERIALIZED (
        SELECT * FROM json_to_recordset(%s) AS r (
            name text, cpu_total numeric, memory_mb_total bigint, region text, labels jsonb,
            id text, cpu numeric, memory_mb bigint)
    ), offered AS (
        UPDATE agents AS a SET cpu_total = g.cpu_total, memory_mb_total = g.memory_mb_total,
                               region = g.region, labels = g.labels
        FROM given AS g WHERE a.id = g.name)
    INSERT INTO sandboxes (id, status, owner_agent_id, holder, lease_gen, fencing_token, cpu,
                           memory_mb)
    SELECT g.id, 'creating', g.name, l.holder, 1, 1, g.cpu, g.memory_mb
    FROM given AS g JOIN agent_leases AS l ON l.agent_id = g.name"""


def start_fleet(rig, controller, count):
    hosts = list(mix.draw_hosts(count))
    rows = json.dumps([{**host.resident.sandbox(), **host.offer(), "name": host.name}
                       for host in hosts])
    offers = write_lines(rig.directory, (json.dumps(host.offer())[1:-1] for host in hosts))
    controller.enrol(count)
    with controller.session() as session:
        session.execute(FURNISH, [rows])
    fleet = rig.start(Fleet(rig.directory, controller, count, lines=offers))
    fleet.wait_joined()
    wait_for(lambda: not controller.query("SELECT EXISTS (SELECT FROM events WHERE id IS NULL)")[0],
             "the residents' events to be numbered", timeout=120, every=1)
    return fleet


def create(request, tokens):
    return line("POST", "/v1/schedule", request.sandbox(), tokens[request.project])


def turn_over(running, requests, tokens, turns):
    """Each key in turn ends its sandbox, or starts one if it has none."""
    for key in itertools.islice(itertools.cycle(range(len(running))), turns * len(running)):
        ended, running[key] = running[key], None if running[key] else next(requests)
        yield (line("DELETE", f"/v1/sandboxes/{ended.id}", token=tokens[ended.project]) if ended
               else create(running[key], tokens))


def tenure(secure, hosts, placements, connections, meter=CpuMeter):
    """A tally whose rate and processor times are for a placement and an ending together."""
    requests = mix.draw_requests(hosts)
    running = [next(requests) if key % 2 else None for key in range(2 * mix.live(hosts))]
    with Rig() as rig:
        controller = rig.controller(secure)
        if not secure:
            controller.require_token()
        tokens = {project: as_project(controller, project).token for project in mix.projects()}
        for project in mix.projects()[::2]:
            controller.put(f"/v1/projects/{project}", {"cpu": 100_000}).expect()
        fleet = start_fleet(rig, controller, hosts)
        play(rig.directory, controller, [create(each, tokens) for each in running if each])
        count = 2 * placements + len(running)
        script = write_lines(rig.directory,
                             turn_over(running, requests, tokens, count // len(running) + 2))
        fleet.report()
        used = meter(controller)
        tally = flood(controller, "script", lines=script, hosts=len(running), count=count,
                      warm_up=len(running), connections=connections)
        cpu_us = {part: seconds * 2e6 / count for part, seconds in used.seconds().items()}
        (full,) = controller.query("SELECT 100 * sum(cpu_used) / sum(cpu_total) FROM agents")
        return {**tally, "rate": tally["rate"] / 2, "cpu_us": cpu_us, "full": float(full),
                "hosts": fleet.report()}


def report(name, tally):
    yield Figure(name, tally["rate"], "/s")
    yield Figure("  latency p99", tally["p99_ms"], "ms")
    for part, cpu_us in tally["cpu_us"].items():
        yield Figure(f"  {part} CPU for each", cpu_us, "us")
    yield Figure("  CPUs reserved", tally["full"], "%")
    yield Figure("  heartbeat p99", tally["hosts"]["heartbeats"]["p99_ms"], "ms")
    yield Figure("  hosts falsely stale", tally["hosts"]["stale"], "", "= 0")
    yield errors("  errors", tally)


def pods_of(project):
    return f"/api/v1/namespaces/{project}/pods"


def kubernetes(hosts, pods):
    """Binds a second, once as many pods are bound as Tenure has sandboxes live."""
    nodes, live = list(mix.draw_hosts(hosts)), mix.live(hosts)
    waiting = itertools.islice(mix.draw_requests(hosts), live + pods)
    with Rig() as rig:
        cluster = Kubernetes(rig)
        for lines in (
            [line("POST", "/api/v1/namespaces", {"metadata": {"name": project}})
             for project in mix.projects()],
            [line("POST", "/api/v1/nodes", host.node()) for host in nodes],
            [line("POST", pods_of("default"), host.resident.pod(nodeName=host.name))
             for host in nodes],
            [line("POST", pods_of(request.project), request.pod()) for request in waiting],
        ):
            play(rig.directory, cluster, lines)
        scheduler, bound, ended = cluster.start_scheduler(), [], 0
        deadline = time.monotonic() + 900
        while len(bound) < live + pods:
            assert time.monotonic() < deadline, f"only {len(bound)} pods were bound"
            time.sleep(0.5)
            bound = re.findall(r'^I\d+ (\S+) .*Successfully bound.* pod="(.*?)/(.*?)"',
                               scheduler.log(), re.MULTILINE)
            if oldest := bound[ended:-live]:
                play(rig.directory, cluster,
                     [line("DELETE", f"{pods_of(project)}/{name}?gracePeriodSeconds=0")
                      for _, project, name in oldest], connections=8)
                ended += len(oldest)
    first, last = (datetime.datetime.strptime(bound[at][0], "%H:%M:%S.%f") for at in (live - 1, -1))
    return pods / ((last - first) % datetime.timedelta(days=1)).total_seconds()


def beside_peer(hosts, pods, rounds, **load):
    """The two take turns, so that a busy spell slows both, and each gets its median."""
    note = missing("kube-apiserver", "kube-scheduler", "etcd")
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(tenure(hosts=hosts, **load))
        theirs += [] if note else [kubernetes(hosts, pods)]
    rates = {"Tenure": middle(ours)["rate"]}
    yield from report(f"Tenure, {hosts:,} hosts", middle(ours))
    if note:
        yield Figure("Tenure / kube-scheduler", None, note=note)
    else:
        peer = rates["kube-scheduler"] = statistics.median_high(theirs)
        each = ", ".join(show(tally["rate"] / rate) for tally, rate in zip(ours, theirs))
        yield Figure(f"kube-scheduler {version('kube-scheduler', '--version')}", peer, "/s")
        yield Figure("Tenure / kube-scheduler", rates["Tenure"] / peer, "x", ">= 40",
                     f"by round: {each}")
    yield Bars("Durable placements of the real mix a second", rates)


def by_fleet_size(hosts, large_hosts, rounds, **load):
    tallies = [[tenure(hosts=size, **load) for size in (hosts, large_hosts)] for _ in range(rounds)]
    small, large = map(middle, zip(*tallies))
    named = {f"Tenure, {hosts:,} hosts": small, f"Tenure, {large_hosts:,} hosts": large}
    for name, tally in named.items():
        yield from report(name, tally)
    yield Figure(f"Tenure at {large_hosts:,} / at {hosts:,}", large["rate"] / small["rate"], "x",
                 ">= 0.7")
    yield Bars("Durable placements of the real mix a second",
               {name: tally["rate"] for name, tally in named.items()})
