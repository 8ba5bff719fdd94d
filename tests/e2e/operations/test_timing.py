"""The fleet's one set of timers: who sets it, and what a change does to hosts."""

import json

import psycopg
import pytest
import tenure
from harness import BUILD, run, wait_for
from harness.fleet import (TTL_S, age_renewals, busy_hosts, join, pass_time, standing, wait_owner,
                           wait_ticks)
from harness.release import RELEASE_BUILD

MINUTE_MS = 60_000
SHORTER = {"lease_ttl_ms": 5 * MINUTE_MS, "stale_after_ms": 5 * MINUTE_MS}


def timing(controller):
    return controller.get("/v1/timing").expect()


def change(controller, **timers):
    """Under a short interval, a stall of the database can outlast the controller's deadline."""
    wait_for(lambda: (reply := controller.patch("/v1/timing", timers)).status != 503
             and reply).expect()


def tenure_timing(controller, *arguments):
    return run("tenure", "timing", *arguments, env={"TENURE_URL": controller.url})


def test_change_reaches_hosts_and_every_controller_and_outlasts_the_flags(steady, start_controller):
    other = start_controller(steady=True)
    [host] = join(other, "a")
    assert timing(steady)["set_by"] == "flags" and steady.events(kind="timing") == []

    done = tenure_timing(steady, "--renew-interval", "5.5s", "--lease-ttl", "20m",
                         "--stale-after", "10m", "--reclaim-grace", "7s", "--reason", "sooner")
    assert "10m; the earlier 30m holds for another" in done.stdout, done
    grant = host.lease().expect()
    assert (grant["interval_ms"], grant["ttl_ms"]) == (5500, 20 * MINUTE_MS)
    assert host.heartbeat()["interval_ms"] == 5500
    assert steady.place()["grace_seconds"] == 7
    wait_for(lambda: other.metric("tenure_renew_interval_seconds") == 5.5)
    [event] = wait_for(lambda: steady.events(kind="timing"))
    assert (event["cause"], event["detail"]["reason"]) == ("operator", "sooner")
    assert [event["detail"][when]["renew_interval_ms"] for when in ("before", "timers")] == [
        5000, 5500]

    other.stop()
    shown = json.loads(tenure_timing(steady.restart(), "--json").stdout)
    assert (shown["renew_interval_ms"], shown["set_by"], shown["disagreeing"]) == (
        5500, "operator", [])


def test_python_reads_and_changes_the_timers(steady):
    client = tenure.Client(steady.url)
    join(steady, "a")
    assert tenure.Timing.get(client=client) == tenure.Timing(
        5, 1800, 1800, 300, 1800.25, "flags", None, 0)
    assert tenure.Timing.update(stale_after=600.5, reclaim_grace=0, client=client) == tenure.Timing(
        5, 1800, 600.5, 0, 1800.25, "operator", 1800, 0)


def test_timers_that_cannot_work_are_refused_with_the_cause(steady, database):
    before = timing(steady)
    for body, cause in (({"renew_interval_ms": 11 * MINUTE_MS}, "use at least 33m"),
                        ({"lease_ttl_ms": 14999}, "use at least 15s"),
                        ({"stale_after_ms": 7500}, "use more than 7.5s"),
                        ({"renew_interval_ms": 49}, "renew_interval_ms"),
                        ({"lease_ttl_ms": "1h"}, "lease_ttl_ms"),
                        ({"lease_ttl_ms": None}, "at least one"),
                        ({"reason": "none"}, "at least one")):
        assert cause in steady.patch("/v1/timing", body).expect(400, "invalid_field")["error"]
    done = tenure_timing(steady, "--lease-ttl", "1s")
    assert done.returncode != 0 and "--lease-ttl 1s is under three times" in done.stderr
    with pytest.raises(psycopg.errors.RaiseException, match="tenure timing"):
        database.execute("UPDATE timers SET lease_ttl_ms = 1")
    assert timing(steady) == before


def test_shorter_timers_spare_hosts_that_have_not_heard_and_then_apply(steady, database):
    hosts = busy_hosts(steady, "abc")
    change(steady, **SHORTER)
    hosts[0].lease().expect()  # whose reply may have been lost
    pass_time(database, 600)
    wait_ticks(database)
    assert [standing(steady, host.id) for host in hosts] == [set()] * 3
    assert steady.get("/v1/brake")["silent"] == 0
    assert steady.place(region="b")["owner_agent_id"] == "b"

    # The hosts' rows stay as they are, so the snapshot must notice that the threshold has moved.
    database.execute("UPDATE fleet SET clock_ms = clock_ms + %s", TTL_S * 1000)
    assert "held" not in timing(steady)
    assert steady.get("/v1/fleet")["hosts"]["stale"] == 3


def test_longer_timers_do_not_lift_the_brake_from_hosts_that_are_cut_off(steady, database):
    busy_hosts(steady, "abc")
    pass_time(database, TTL_S // 2 + 1)
    wait_for(lambda: steady.get("/v1/brake")["engaged"])
    change(steady, lease_ttl_ms=600 * MINUTE_MS)
    assert steady.get("/v1/brake")["silent"] == 3


def test_host_cut_off_before_a_change_keeps_the_margin_of_its_tick(start_controller, database):
    """Ticks of 30 s mean that the fleet clock may have been 90 s behind at its last grant."""
    controller = start_controller(steady=True, interval="10m")
    [host] = join(controller, "a")
    host.run(controller.place(id="s", on_host_loss="replace", grace_seconds=3600))
    change(controller, renew_interval_ms=5000)
    [spare] = join(controller, "spare")
    pass_time(database, TTL_S + 3000, alive=[spare])
    controller.post("/v1/brake", {"mode": "hold"}).expect()

    def is_overdue_after(seconds):
        with database.connect() as transaction, transaction.transaction(force_rollback=True):
            transaction.execute("UPDATE fleet SET clock_ms = horizon_ms + %s FROM agent_leases"
                                " WHERE agent_id = 'a'", [seconds * 1000])
            return transaction.execute("SELECT is_overdue(s, l) FROM sandboxes s, agent_leases l"
                                       " WHERE agent_id = 'a'").fetchone()["is_overdue"]
    assert (is_overdue_after(3690), is_overdue_after(3691)) == (False, True)
    controller.post("/v1/brake", {"mode": "auto"}).expect()
    pass_time(database, 700, alive=[spare])
    wait_owner(controller, "s", "spare")


def test_controller_that_has_not_heard_grants_and_judges_as_the_others(start_controller, database):
    first, unaware = (start_controller(steady=True, interval="10m") for _ in range(2))
    [host] = join(unaware, "a")
    change(first, renew_interval_ms=60 * MINUTE_MS, lease_ttl_ms=360 * MINUTE_MS,
           stale_after_ms=180 * MINUTE_MS, reclaim_grace_ms=3_600_500)
    assert unaware.place()["grace_seconds"] == 3600.5
    assert host.lease()["ttl_ms"] == 360 * MINUTE_MS
    pass_time(database, 3600)
    assert standing(unaware, "a") == set()
    assert unaware.place()["owner_agent_id"] == "a"


def test_other_flags_are_reported_and_take_over_once_nobody_contests_them(start_controller,
                                                                          database):
    # Under these timers a controller is live for five minutes after a tick.
    first = start_controller(steady=True, interval="10m")
    odd = start_controller(steady=True)
    [host] = join(odd, "a")
    assert host.lease()["interval_ms"] == 10 * MINUTE_MS
    assert odd.metric("tenure_controllers_disagreeing") == 1
    odd.wait_log("flags are not the fleet's timers")
    assert "disagrees: it was started with --renew-interval 5s" in tenure_timing(first).stdout
    for command in "timing", "status":
        shown = run("tenure", command, env={"TENURE_URL": first.url}).stdout
        assert f"/pid-{odd.pid}/" in shown and f"/pid-{first.pid}/" not in shown

    first.kill()
    database.execute("UPDATE controllers SET live_since = live_since - interval '1 hour'")
    database.execute("UPDATE controllers SET seen_at = seen_at - interval '1 hour'"
                     " WHERE NOT disagrees")
    odd.operate("a", "undrain")  # which brings a tick forward
    wait_for(lambda: host.lease()["interval_ms"] == 5000)
    wait_for(lambda: odd.metric("tenure_renew_interval_seconds") == 5,
             "the controller to hear of it before its next tick, 30 s later", timeout=20)
    wait_for(lambda: odd.metric("tenure_controllers_disagreeing") == 0)
    wait_for(lambda: [event["cause"] for event in odd.events(kind="timing")]
             == ["disagreement", "flags"])
    assert "Disagreeing" not in run("tenure", "status", env={"TENURE_URL": odd.url}).stdout


def test_killed_controller_does_not_contest_its_successors_flags(start_controller, database):
    start_controller(steady=True, interval="10m").kill()
    wait_for(lambda: not database.value(
        "SELECT count(*) FROM controllers JOIN pg_stat_activity ON pid = backend_pid"))
    shown = timing(start_controller(steady=True))
    assert (shown["renew_interval_ms"], shown["disagreeing"]) == (5000, [])


def test_flags_apply_from_the_start_though_their_first_offer_fails(start_controller, database):
    assert run("tenure", "token", "list", "--database", database.conninfo).returncode == 0
    with database.holding("LOCK controllers IN SHARE MODE"):
        controller = start_controller(lease_ttl="1300ms", wait=False)
        controller.wait_log("database ready")
    controller.wait_ready()
    assert database.value("SELECT lease_ttl_ms FROM timers") == 1300


def test_controller_ticks_as_soon_as_it_hears_of_a_shorter_tick(start_controller, database):
    """Its last tick may be too old for the new timers, and until the next it would not be ready."""
    controller = start_controller(steady=True, interval="1h", lease_ttl="3h", stale_after="3h")
    change(controller, renew_interval_ms=30 * MINUTE_MS)
    wait_for(lambda: database.value("SELECT live_for = '15 minutes' FROM controllers"))


def test_tick_that_is_asked_for_during_another_follows_it(start_controller, database):
    """Left alone, this controller would tick every three minutes."""
    controller = start_controller(steady=True, interval="1h", lease_ttl="3h", stale_after="3h")
    busy_hosts(controller, "abc")
    database.execute("""
        CREATE TABLE public.gate AS SELECT;
        CREATE FUNCTION public.wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            WHILE EXISTS (SELECT FROM public.gate) LOOP PERFORM pg_sleep(0.01); END LOOP;
            RETURN NULL;
        END $$;
        CREATE TRIGGER wait_at_gate AFTER UPDATE ON fleet EXECUTE FUNCTION public.wait_at_gate()""")
    controller.operate("a", "undrain")
    wait_for(lambda: database.value("SELECT count(*) FROM pg_stat_activity WHERE"
                                    " datname = current_database() AND wait_event = 'PgSleep'"))

    age_renewals(database, 120)
    controller.operate("a", "undrain")
    assert controller.get("/v1/fleet")["brake"]["silent"] == 3
    database.execute("DELETE FROM gate")
    wait_for(lambda: database.value("SELECT brake_engaged FROM fleet"))


def test_dial_is_timed_by_the_fleets_ttl_and_not_the_flags(start_controller, start_proxy, postgres,
                                                           database):
    link = start_proxy(postgres.port)
    controller = start_controller(database=database.conninfo_at(link.port))
    change(controller, renew_interval_ms=5000, **SHORTER)
    link.cut()
    wait_for(lambda: not controller.ready())
    link.delay(0.6, "down")  # the flags would allow a dial 0.5 s
    link.refusing = False
    wait_for(lambda: controller.get("/v1/timing").status == 200)


@pytest.mark.slow
@pytest.mark.parametrize("build", [BUILD, RELEASE_BUILD], ids=["ours", "0.1.0"])
def test_agent_follows_changes_in_a_row_and_keeps_its_term(steady, start_agent, database, build):
    start_agent(steady, build=build)
    term = steady.host("a")["term"]

    def beats():
        return database.rows("SELECT heartbeat_at, renewed_at FROM agents, agent_leases")[0]

    for interval_ms in 100, 2000, 200:
        change(steady, renew_interval_ms=interval_ms, lease_ttl_ms=3000 + 3 * interval_ms,
               stale_after_ms=2 * interval_ms)
        for _ in range(2):
            before = beats()
            wait_for(lambda: all(moment != before[name] for name, moment in beats().items()))
    change(steady, renew_interval_ms=5000, lease_ttl_ms=MINUTE_MS, stale_after_ms=MINUTE_MS)
    assert steady.host("a")["term"] == term and steady.events(kind="host_stale") == []
