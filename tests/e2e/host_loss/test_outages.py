"""Controllers and the database come and go, and no host loses its work for it."""

import itertools
import time

import pytest
from harness import Host, holds_for, wait_for
from harness.fleet import (BRISK, BRISK_TAKEOVER_S, fleet_clock_s, join, pass_grace, run_on,
                           wait_fleet_time, wait_ticks)


def two_sandboxes(controller, live_host):
    host = live_host(controller, "a")
    run_on(host, id="kept")
    run_on(host, id="replaced", on_host_loss="replace")
    live_host(controller, "spare")
    return host


def assert_undisturbed(controller, host, database):
    wait_fleet_time(database, 1)
    assert host.listed() == {"kept": "running", "replaced": "running"}
    assert len(controller.events(sandbox_id="kept")) == 2
    assert controller.violations() == {}


@pytest.mark.slow
def test_long_database_outage_loses_moves_and_stops_nothing(start_cluster, start_controller,
                                                            live_host):
    cluster = start_cluster()
    database = cluster.create_database()
    controller = start_controller(database=database, **BRISK)
    host = two_sandboxes(controller, live_host)

    started, clock_before = time.monotonic(), fleet_clock_s(database)
    cluster.stop()
    wait_for(lambda: not controller.ready())
    holds_for(lambda: controller.schedule()["code"] == "store_unavailable" and controller.metrics(),
              seconds=4.5)
    # The host comes back last, so that only the fleet clock protects it.
    host.go_silent()
    cluster.start()
    controller.wait_ready()
    wait_ticks(database, 5)
    assert fleet_clock_s(database) - clock_before < time.monotonic() - started - 4
    assert_undisturbed(controller, host.keep_alive(), database)


def test_dead_host_is_reclaimed_though_the_controller_keeps_restarting(start_controller, live_host,
                                                                       database):
    controller = start_controller(**BRISK)
    two_sandboxes(controller, live_host).go_silent()

    def restart_and_look():
        controller.restart(kill=True)
        wait_fleet_time(database, BRISK_TAKEOVER_S / 5)
        return controller.sandbox("replaced")["owner_agent_id"] == "spare"

    wait_for(restart_and_look, timeout=60)
    controller.wait_status("kept", "lost")


@pytest.mark.parametrize("decision", ["spacing_ms", "contested"],
                         ids=["to reclaim the host", "to move its sandbox"])
def test_stale_decision_of_a_stalled_controller_touches_no_row(start_controller, start_proxy,
                                                               database, decision):
    # It serves the hosts, and its own decision never reaches the database.
    dead_end = start_proxy(database.cluster.port)
    bystander = start_controller(steady=True, database=database.conninfo_at(dead_end.port))
    [host] = join(bystander, "a")
    host.run(bystander.place(id="contested", on_host_loss="replace"))
    [spare] = join(bystander, "spare")
    link = start_proxy(database.cluster.port)
    stalled = start_controller(steady=True, database=database.conninfo_at(link.port))

    dead_end.hold_back(decision)
    link.hold_back(decision)
    pass_grace(database, alive=[spare])
    assert link.trapped.wait(30)
    stalled.pause()
    host.lease().expect()
    link.heal()
    stalled.resume()

    wait_ticks(database, 5)
    assert (host.listed(), spare.listed()) == ({"contested": "running"}, {})
    assert not bystander.host("a")["fenced"]


@pytest.mark.slow
def test_any_controller_can_be_killed_with_no_host_fenced(start_controller, database, background):
    controllers = [start_controller(interval="500ms", lease_ttl="10s") for _ in range(3)]
    [host] = join(controllers[0], "a", cpu_total=1000, memory_mb_total=10**6)
    term, acknowledged, finished = host.term, [], []

    def work():
        for number, host.client in enumerate(itertools.cycle(controllers)):
            if finished:
                return
            try:
                host.lease()
                host.heartbeat()
                if host.client.schedule(id=f"s{number}").status == 201:
                    acknowledged.append(f"s{number}")
            except OSError:
                continue

    worker = background(work)
    try:
        for controller in controllers * 2:
            enough = len(acknowledged) + 10
            wait_for(lambda: len(acknowledged) >= enough)
            controller.restart(kill=True)
    finally:
        finished.append(True)
    worker.result()
    assert host.term == term
    assert set(acknowledged) <= set(database.column("SELECT id FROM sandboxes"))
    assert controllers[0].violations() == {}


def test_create_and_poll_may_wait_on_different_controllers(start_controller, background):
    first, second = (start_controller(steady=True) for _ in range(2))
    host = Host(second, "a").join()
    poll = background(host.work, after=host.work()["cursor"], wait="60s")
    create = background(first.post, "/v1/sandboxes", {})
    host.run(poll.result(20)["sandboxes"][0])
    assert create.result().expect(201)["status"] == "running"


def test_several_controllers_do_not_speed_up_the_fleet_clock(start_controller, database):
    for _ in range(3):
        start_controller()
    started, before = time.monotonic(), fleet_clock_s(database)
    wait_fleet_time(database, 2)
    assert fleet_clock_s(database) - before <= time.monotonic() - started + 0.15


def test_several_controllers_replace_a_sandbox_once(start_controller, database):
    controllers = [start_controller(steady=True) for _ in range(3)]
    join(controllers[0], "a")[0].run(controllers[0].place(id="s", on_host_loss="replace"))
    spares = join(controllers[1], "spare1", "spare2")
    pass_grace(database, alive=spares)
    wait_for(lambda: any(spare.listed() for spare in spares))
    wait_ticks(database, 6)
    assert len(controllers[2].events(kind="sandbox_moved")) == 1
