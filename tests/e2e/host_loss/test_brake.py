"""When most hosts fall silent together the fault is probably ours, and nothing is reclaimed."""

import time

import pytest
from harness import Host, holds_for, wait_for
from harness.fleet import (BRISK, BRISK_TAKEOVER_S, age_renewals, busy_hosts, fleet_clock_s,
                           granted, in_parallel, join, pass_time, run_on, wait_fleet_time,
                           wait_owner, wait_ticks)

# Longer than a reclaim would take to come, counted from the moment the brake engages.
PAST_TAKEOVER_S = BRISK_TAKEOVER_S


@pytest.fixture
def live_hosts(live_host):
    """live_hosts(controller, names) gives hosts that renew, each with a sandbox named like it."""
    def start(controller, names):
        hosts = [live_host(controller, name, region=name) for name in names]
        for host in hosts:
            run_on(host, id=host.id, region=host.id)
        return hosts
    return start


def silence(hosts):
    in_parallel(Host.go_silent, hosts)
    in_parallel(Host.lease, hosts)


def brake(controller):
    return controller.get("/v1/brake").expect()


def wait_engaged(controller, hosts):
    """A stall may have engaged it earlier, for a moment."""
    wait_for(lambda: (now := brake(controller))["engaged"] and now["silent"] == len(hosts))


def engage(controller, hosts):
    silence(hosts)
    wait_engaged(controller, hosts)


def set_brake(controller, mode):
    return controller.post("/v1/brake", {"mode": mode}).expect()


def lost(controller):
    return {sandbox["id"] for sandbox in controller.items("/v1/sandboxes", status="lost")}


def test_brake_holds_while_no_host_gets_through_and_spares_the_last_to_return(
        start_controller, live_hosts, database):
    controller = start_controller(**{**BRISK, "reclaim_grace": "1500ms"})
    hosts = live_hosts(controller, "abcde")
    engage(controller, hosts)
    holds_for(lambda: not lost(controller), 4)
    assert brake(controller) == {"engaged": True, "mode": "auto", "counted": 5, "silent": 5}

    for host in hosts[:3]:
        host.keep_alive()
    wait_for(lambda: not brake(controller)["engaged"])
    wait_ticks(database)
    for host in hosts[3:]:
        host.keep_alive()
    wait_ticks(database)
    assert not lost(controller)
    assert len(controller.events(kind="brake")) >= 2


def test_brake_holds_when_heartbeats_arrive_but_renewals_do_not(start_controller, live_hosts,
                                                                database):
    controller = start_controller(**BRISK, brake_max="500ms")
    hosts = live_hosts(controller, "abc")
    in_parallel(lambda host: host.keep_alive(lease=False), hosts)
    wait_engaged(controller, hosts)
    stopped_at = fleet_clock_s(database)
    # With no host renewing at all, not even brake-max lifts it.
    holds_for(lambda: not lost(controller), PAST_TAKEOVER_S)
    assert fleet_clock_s(database) - stopped_at < 0.2


def test_brake_survives_a_restart(start_controller, live_hosts):
    controller = start_controller(**BRISK)
    engage(controller, live_hosts(controller, "abc"))
    controller.restart(kill=True)
    holds_for(lambda: brake(controller)["engaged"] and not lost(controller), PAST_TAKEOVER_S)


@pytest.mark.parametrize("silent, renewing", [("ab", ""), ("abc", "def")],
                         ids=["fewer than three", "no more than half"])
def test_ordinary_losses_do_not_engage_it(start_controller, live_hosts, silent, renewing):
    controller = start_controller(**BRISK, reclaim_rate=100)
    live_hosts(controller, renewing)
    silence(live_hosts(controller, silent))
    wait_for(lambda: lost(controller) >= set(silent))


def test_hosts_that_left_on_purpose_or_run_nothing_are_not_counted(steady, database):
    hosts = busy_hosts(steady, "abcd")
    join(steady, "e")
    steady.operate("a", "drain")
    steady.operate("b", "fence")
    hosts[2].release()
    pass_time(database, 1000)
    wait_for(lambda: brake(steady) == {"engaged": False, "mode": "auto", "counted": 1, "silent": 1})


def test_database_judges_silence_as_the_controller_does(steady, database):
    """It has a verdict of its own, to which it holds a controller of 0.1.0."""
    def assert_both_say(tripped, silent, counted):
        wait_for(lambda: brake(steady) == {"engaged": tripped, "mode": "auto", "silent": silent,
                                           "counted": counted})
        assert database.value("SELECT most_hosts_are_silent()") == tripped

    renewing = busy_hosts(steady, "abcdef")[3:]
    join(steady, "idle")
    age_renewals(database, 14)  # of a TTL of 30 minutes
    assert_both_say(False, silent=0, counted=6)
    for host in renewing:
        host.lease().expect()
    age_renewals(database, 2)
    assert_both_say(False, silent=3, counted=6)
    steady.operate("d", "drain")
    assert_both_say(True, silent=3, counted=5)
    steady.operate("d", "undrain")
    steady.operate("e", "fence")
    assert_both_say(True, silent=3, counted=5)
    steady.operate("c", "drain")
    assert_both_say(False, silent=2, counted=4)
    renewing[0].release()
    assert_both_say(False, silent=2, counted=3)


@pytest.mark.slow
def test_hosts_scaled_away_do_not_hold_it_for_ever(start_controller, live_hosts, live_host):
    controller = start_controller(**BRISK, brake_max="1s", reclaim_rate=1000)
    set_brake(controller, "hold")
    [survivor] = live_hosts(controller, ["survivor"])

    def come_and_go(name):
        host = Host(controller, name, region=name)
        wait_for(lambda: granted(host.lease) and granted(host.heartbeat)
                 and controller.schedule(id=name, region=name).status in (200, 201)
                 and host.report(controller.sandbox(name), "running")["applied"])

    gone = {f"gone{number}" for number in range(200)}
    in_parallel(come_and_go, gone, threads=8)
    set_brake(controller, "auto")
    wait_for(lambda: lost(controller) >= gone, timeout=60, every=0.2)
    assert "brake_max" in [event["cause"] for event in controller.events(kind="brake")]
    wait_for(lambda: not brake(controller)["engaged"] and brake(controller)["silent"] == 0)
    run_on(survivor)


def test_every_host_holds_its_lease_again_after_a_power_cut(start_controller, live_hosts):
    controller = start_controller(**BRISK, reclaim_rate=100)
    engage(controller, live_hosts(controller, "abcd"))

    rebooted = [Host(controller, name) for name in "abcd"]
    wait_for(lambda: {reply.status for reply in map(Host.lease, rebooted)} == {200})
    wait_for(lambda: [host.lease() for host in rebooted]
             and len(controller.items("/v1/sandboxes", status="failed")) == 4)


def test_operator_can_release_it_and_it_rearms(start_controller, live_hosts):
    controller = start_controller(**BRISK, reclaim_rate=100)
    engage(controller, live_hosts(controller, "abc"))
    assert set_brake(controller, "release")["mode"] == "release"
    wait_for(lambda: lost(controller) == set("abc"))
    wait_for(lambda: brake(controller)["mode"] == "auto")


def test_unclaimed_sandboxes_move_and_confirm_dead_works_under_it(start_controller, live_hosts,
                                                                  live_host):
    controller = start_controller(**BRISK)
    engage(controller, live_hosts(controller, "abcd"))
    deaf = live_host(controller, "deaf", region="r")
    wait_for(lambda: controller.schedule(id="s", region="r").status in (200, 201))
    live_host(controller, "spare", region="r")
    deaf.go_silent()
    deaf.release()
    wait_owner(controller, "s", "spare")

    controller.operate("a", "confirm-dead")
    controller.wait_status("a", "failed")
    assert brake(controller)["engaged"]


def test_operators_hold_stops_the_clock_and_even_unclaimed_moves(start_controller, database):
    controller = start_controller(steady=True, interval="200ms")
    [host] = join(controller, "a")
    controller.place(id="s")
    [spare] = join(controller, "spare")
    assert set_brake(controller, "hold")["engaged"]
    held_at = fleet_clock_s(database)
    host.release()
    controller.restart(kill=True)
    holds_for(lambda: spare.listed() == {} and fleet_clock_s(database) == held_at, 1)

    lifted_at = time.monotonic()
    set_brake(controller, "auto")
    wait_owner(controller, "s", "spare")
    wait_fleet_time(database, 0.1)
    assert fleet_clock_s(database) - held_at < time.monotonic() - lifted_at + 0.2
