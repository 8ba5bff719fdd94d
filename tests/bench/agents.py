"""Simulated hosts that behave as tenure-agent does, over as many controllers as they need."""

import math
import resource
import time

import psutil

from figures import Figure, errors
from fleets import PERIOD_SECONDS, cpu_shares, period_curve, standing
from load import CALLS, Agents, issue_tokens
from rig import CpuMeter, Rig, Tenured, memory_mb

CONNECTIONS_EACH = 3  # two, and one for writes
CONNECTIONS_MAX = 100_000  # of one controller
# For the database, for the client that creates, and for hosts whose calls overlap.
SPARE_DESCRIPTORS = 640
DATABASE_CONNECTIONS_EACH = 20


def share_out(hosts, at_least, descriptors):
    """The hosts' numbers for each controller: as few as can hold them, but at least so many."""
    each = min(descriptors - SPARE_DESCRIPTORS, CONNECTIONS_MAX) // CONNECTIONS_EACH
    if each < 1:
        raise ValueError(f"`ulimit -Hn` is {descriptors}, which leaves no room for a host")
    count = min(max(math.ceil(hosts / each), at_least), hosts)
    return [range(hosts * at // count, hosts * (at + 1) // count) for at in range(count)]


def start_database(rig, controllers):
    """Returns the controller that runs it. The usual max_connections is too few for a dozen."""
    owner = rig.controller(secure=True)
    [settings] = (rig.directory / "data").glob("**/postgresql.conf")
    with settings.open("a") as file:
        print(f"max_connections = {100 + controllers * DATABASE_CONNECTIONS_EACH}", file=file)
    return owner.restart()


def start_controller(rig, first):
    controller = rig.start(Tenured(rig.directory, first.conninfo, token=first.token,
                                   tls_cert=rig.certificate, tls_key=rig.key,
                                   ca_file=rig.certificate))
    return controller.wait_ready()


def memory_figures(hosts, idle_mb, growths_mb, bystander_mb):
    """Every controller keeps a copy of every host's state, which the bystander's growth shows. A
    host is charged for one such copy, and for all the rest."""
    connected_kb = 1000 * (sum(growths_mb) - (len(growths_mb) - 1) * bystander_mb) / hosts
    yield Figure("controller's memory for each connected host", connected_kb, "kB", "<= 20")
    yield Figure("  for each host of another controller", 1000 * bystander_mb / hosts, "kB")
    yield Figure("  all controllers' growth, for each host", 1000 * sum(growths_mb) / hosts, "kB")
    most = CONNECTIONS_MAX // CONNECTIONS_EACH
    yield Figure(f"extrapolated: one controller's memory with {most:,} hosts",
                 idle_mb + most * connected_kb / 1000, "MB")


def call_figures(periods):
    """Each period is a report from every generator."""
    reports = [report for period in periods for report in period]
    yield errors("hosts' requests that failed",
                 *(report[call] for report in reports for call in (*CALLS, "inventories")))
    yield Figure("calls never answered", sum(last["unanswered"] for last in periods[-1]),
                 target="= 0")
    for name, call, target in (("renewal", "renewals", "< 100"), ("heartbeat", "heartbeats", ""),
                               ("create", "creates", "")):
        totals = [last[call]["since_joining"] for last in periods[-1]]
        if any(total["count"] for total in totals):
            yield Figure(f"{name} p99, at the worst controller",
                         max(total["p99_ms"] for total in totals), "ms", target)


def steady(hosts, controllers, creates, seconds):
    """One more controller has the database and no hosts."""
    shares = share_out(hosts, controllers, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    with Rig() as rig:
        bystander = start_database(rig, len(shares))
        with bystander.session() as session:
            issue_tokens(session, bystander.token, hosts)
        serving = [start_controller(rig, bystander) for _ in shares]
        idle_mb = {each: memory_mb(each.pid) for each in [bystander, *serving]}

        began, fleets, joining = time.monotonic(), [], []
        for controller, share in zip(serving, shares):
            fleets.append(rig.start(Agents(rig.directory, controller, share,
                                           creates=creates if share is shares[-1] else 0)))
            joining.append(fleets[-1].wait_joined(timeout=600))
        yield Figure("hosts connected", bystander.get("/v1/fleet")["hosts"]["total"])
        yield Figure("  controllers that hold them, each with a generator", len(serving))
        yield Figure("  all had joined after", time.monotonic() - began, "s")
        joining += [fleet.restart_totals() for fleet in fleets]

        began, meter, periods = time.monotonic(), CpuMeter(bystander, *fleets, others=serving), []
        for _ in range(max(seconds // PERIOD_SECONDS, 1)):
            time.sleep(PERIOD_SECONDS)
            periods.append([fleet.report() for fleet in fleets])
        periods.append([fleet.settled_report() for fleet in fleets])
        yield from cpu_shares(meter, time.monotonic() - began)

        yield from standing(bystander, *({name: sum(report[name] for report in period)
                                          for name in ("stale", "fenced")}
                                         for period in [joining, *periods]))
        yield from call_figures(periods)
        growth_mb = {each: memory_mb(each.pid) - idle for each, idle in idle_mb.items()}
        yield from memory_figures(hosts, idle_mb[serving[0]], [growth_mb[each] for each in serving],
                                  growth_mb[bystander])
        yield Figure("connections for each host, at the end",
                     sum(psutil.Process(each.pid).num_fds() for each in fleets) / hosts)
        yield Figure("load generators' memory", sum(memory_mb(each.pid) for each in fleets), "MB")
        yield period_curve(f"Renewal p99 at the worst controller in each {PERIOD_SECONDS} s, ms",
                           "joining", [max(report["renewals"]["p99_ms"] for report in period)
                                       for period in periods[:-1]])
