"""Every kind of fault. Each is a generator that does the harm, yields while it lasts, and heals.
One that can miss then returns how often it had each of its effects."""

import collections
import contextlib
import time

import psycopg
from harness import Client

from .departure import leave_and_reuse_id
from .disks import fill_database_disk, fill_host_disk
from .power import fencing_trouble
from .shims import hang_shims, stop_shims
from .wire import exchange

HOUR_S = 3600
# BRIEF is shorter than a TTL, and LONG outlasts TTL plus grace.
INSTANT, BRIEF, ANY, LONG = (0, 0), (0.1, 1.0), (0.1, 3.0), (3.0, 4.5)
# The renew interval, the TTL and the stale threshold, in milliseconds. USUAL is as in fleet.py,
# and no threshold is above that one's TTL, which eligibility.py relies on.
SLOW, FAST, USUAL = (1200, 3600, 2000), (200, 2000, 600), (500, 2000, 1500)


def trouble(word):
    def fault(fleet, host, chance):
        wire = fleet.hosts[host].wire
        wire.longest_delay_s, wire.trouble = chance.choice([0.2, 0.6, 3]), word
        yield
        wire.trouble = None
    return fault


def cut_streams(fleet, host, chance):
    wire = fleet.hosts[host].wire
    wire.trouble, wire.streams_cut = "cut_streams", 0
    yield
    wire.trouble = None
    return {"streams cut at a host": wire.streams_cut}


def abandon_upload(fleet, host, chance):
    here = sorted({sandbox for sandbox, _ in fleet.hosts[host].agent.shims()}
                  & set(fleet.users.wanted))
    abandoned = [sandbox for sandbox in here[:2] if fleet.users.abandon_upload(sandbox)]
    yield
    for sandbox in abandoned:
        fleet.users.download(sandbox)
    return {"uploads abandoned": len(abandoned)}


def repeat_messages(fleet, host, chance):
    wire = fleet.hosts[host].wire
    routes = list(wire.sent)
    for route in {"status", *chance.sample(routes, min(2, len(routes)))}:
        wire.send_again(list(wire.sent[route]), chance)
    yield


def retry_with_new_lease(fleet, host, chance):
    """What a careless agent does: old reports about copies that have left, under today's lease."""
    wire = fleet.hosts[host].wire
    wire.send_again([(path, {**body, "lease_gen": wire.lease_gen})
                     for path, body in list(wire.sent["status"])
                     if body["fencing_token"] not in wire.listed and "fault" not in body], chance)
    yield


def kill(fleet, name, chance):
    fleet.process(name).kill()
    yield
    fleet.process(name).start()


def restart(fleet, name, chance):
    fleet.process(name).stop()
    yield
    fleet.process(name).start()


def pause(fleet, name, chance):
    fleet.process(name).pause()
    yield
    fleet.process(name).resume()


def reboot_host(fleet, host, chance):
    fleet.power_off(host)
    yield
    fleet.process(host).start()


def break_starts(fleet, host, chance):
    """The shim is still there but does not work, so the agent learns of it by failing a start."""
    with fleet.hosts[host].agent.without_shim(stand_in="/bin/false"):
        yield


def jump_clock(fleet, name, chance):
    fleet.clocks[name].set(chance.choice([-HOUR_S, HOUR_S]))
    yield
    fleet.clocks[name].set(0)


def database_link(harm):
    def fault(fleet, controller, chance):
        for link in fleet.store.links[controller]:
            harm(link)
        yield
        for link in fleet.store.links[controller]:
            link.heal()
    return fault


def halve_pipelines(fleet, controller, chance):
    halved = collections.Counter()
    for link in fleet.store.links[controller]:
        link.halved = halved
    yield
    for link in fleet.store.links[controller]:
        link.halved = None
    return {f"{what} {how} halfway": halved[direction, how == "cut"]
            for direction, what in (("up", "batches"), ("down", "results"))
            for how in ("cut", "silenced")}


def lose_standby(fleet, _, chance):
    standby = fleet.store.servers[1]
    standby.stop(crash=True)
    yield
    waiting = fleet.store.primary.admin(
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
    standby.start()
    fleet.store.wait_synchronous()
    return {"commits that waited for a standby": waiting}


def pause_database(fleet, _, chance):
    fleet.store.primary.pause()
    yield
    fleet.store.primary.resume()


def crash_database(fleet, _, chance):
    fleet.store.primary.stop(crash=True)
    yield
    fleet.store.primary.start()
    fleet.store.wait_synchronous()


def fail_over(fleet, _, chance):
    with fleet.store.failing_over():
        yield


def hold_lease_row(fleet, host, chance):
    """Somebody's forgotten psql session. A fault of the database may end it, or prevent it."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction):
            session = held.enter_context(contextlib.closing(psycopg.connect(fleet.store.conninfo)))
            session.execute("SELECT FROM agent_leases WHERE agent_id = %s FOR UPDATE", (host,))
        yield


def return_at_the_last_moment(fleet, host, chance):
    """The host renews and thaws while a controller's decision to reclaim it is on its way to the
    database, and is then cut off again."""
    wire = fleet.hosts[host].wire
    wire.trouble = "refuse"
    with fleet.store.holding_reclaim_of(host) as held:
        held.wait(4)
        wire.trouble = None
        time.sleep(1)
        wire.trouble = "refuse"
    yield
    wire.trouble = None


def change_timers(fleet, _, chance):
    """Three changes in a row. After the second, hosts are still at a pace that it would not allow,
    so that is when they are looked at."""
    clients = [Client(controller.url, timeout=2) for controller in fleet.controllers.values()]

    def ask(method, path, body=None):
        return exchange(fleet.history, chance.choice(clients), None, method, path, body)

    def change(timers):
        names = "renew_interval_ms", "lease_ttl_ms", "stale_after_ms"
        reply = ask("PATCH", "/v1/timing", dict(zip(names, timers)))
        return reply and reply.status == 200

    change(SLOW)
    yield
    change(FAST)
    for _ in range(10):
        time.sleep(0.1)
        ask("GET", "/v1/agents")
    for _ in range(10):  # after which the run goes on with whichever it has
        if change(USUAL):
            break
        time.sleep(0.3)


# Two faults that disturb the same part of the same target never overlap. All others do.
Kind = collections.namedtuple("Kind", "targets part weight lasts_s harm")
QUICK_KINDS = {
    "refuse_connections": Kind("hosts", "wire", 3, LONG, trouble("refuse")),
    "lose_requests": Kind("hosts", "wire", 2, LONG, trouble("lose_requests")),
    "lose_replies": Kind("hosts", "wire", 3, ANY, trouble("lose_replies")),
    "lose_renewals": Kind("hosts", "wire", 1, LONG, trouble("lose_renewals")),
    "bad_gateway": Kind("hosts", "wire", 4, BRIEF, trouble("bad_gateway")),
    "delay_requests": Kind("hosts", "wire", 6, BRIEF, trouble("delay_requests")),
    "delay_replies": Kind("hosts", "wire", 6, BRIEF, trouble("delay_replies")),
    "return_at_the_last_moment": Kind("hosts", "wire", 1, BRIEF, return_at_the_last_moment),
    "repeat_messages": Kind("hosts", "echo", 12, INSTANT, repeat_messages),
    "retry_with_new_lease": Kind("hosts", "echo", 6, INSTANT, retry_with_new_lease),
    "kill_agent": Kind("hosts", "process", 4, ANY, kill),
    "restart_agent": Kind("hosts", "process", 3, BRIEF, restart),
    "pause_agent": Kind("hosts", "process", 3, ANY, pause),
    "reboot_host": Kind("hosts", "process", 1, BRIEF, reboot_host),
    "leave_and_reuse_id": Kind("hosts", "process", 1, BRIEF, leave_and_reuse_id),
    "break_starts": Kind("hosts", "process", 4, LONG, break_starts),
    "jump_host_clock": Kind("hosts", "clock", 8, ANY, jump_clock),
    "hold_lease_row": Kind("hosts", "row", 2, BRIEF, hold_lease_row),
    "kill_controller": Kind("controllers", "process", 2, BRIEF, kill),
    "restart_controller": Kind("controllers", "process", 1, BRIEF, restart),
    "pause_controller": Kind("controllers", "process", 2, ANY, pause),
    "jump_controller_clock": Kind("controllers", "clock", 3, ANY, jump_clock),
    "cut_database": Kind("controllers", "link", 2, BRIEF, database_link(lambda link: link.cut())),
    "lose_queries": Kind("controllers", "link", 1, BRIEF,
                         database_link(lambda link: link.blackhole("up"))),
    "lose_results": Kind("controllers", "link", 1, BRIEF,
                         database_link(lambda link: link.blackhole("down"))),
    "lose_commit": Kind("controllers", "link", 1, BRIEF,
                        database_link(lambda link: link.lose_commit('"holder"'))),
    "delay_database": Kind("controllers", "link", 2, ANY,
                           database_link(lambda link: link.delay(0.08))),
    "jump_database_clock": Kind("database", "clock", 2, ANY, jump_clock),
    "change_timers": Kind("database", "timers", 1, ANY, change_timers),
    "pause_database": Kind("database", "process", 0.5, ANY, pause_database),
    "crash_database": Kind("database", "process", 0.5, BRIEF, crash_database),
    "fail_over": Kind("database", "process", 0.8, BRIEF, fail_over),
}
DISK_KINDS = {
    "fill_host_disk": Kind("hosts", "process", 2, ANY, fill_host_disk),
    "fill_database_disk": Kind("database", "process", 0.5, LONG, fill_database_disk),
}
# The short run of `make test` has only the quick ones.
KINDS = {
    **QUICK_KINDS,
    **DISK_KINDS,
    "stop_shims": Kind("hosts", "shims", 1, ANY, stop_shims),
    "hang_shims": Kind("hosts", "shims", 1, ANY, hang_shims),
    "cut_streams": Kind("hosts", "wire", 2, LONG, cut_streams),
    "abandon_upload": Kind("hosts", "client", 2, BRIEF, abandon_upload),
    "halve_pipelines": Kind("controllers", "link", 1.5, ANY, halve_pipelines),
    "lose_standby": Kind("database", "process", 0.5, ANY, lose_standby),
    "fail_fencing": Kind("database", "fencing", 0.3, LONG, fencing_trouble(
        "off", "exit 1", "orders to switch off that failed")),
    "fail_power_status": Kind("database", "fencing", 0.3, LONG, fencing_trouble(
        "status", "exit 2", "power checks that failed")),
    "slow_fencing": Kind("database", "fencing", 0.3, ANY, fencing_trouble(
        "off", "sleep 2", "orders to switch off that were slow")),
    "hang_fencing": Kind("database", "fencing", 0.3, (7, 8), fencing_trouble(
        "off", "sleep 30", "orders to switch off that hung")),
}
