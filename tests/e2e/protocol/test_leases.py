"""Terms, generations, releases and the operator's fence."""

import time
from datetime import datetime

from harness import Host, wait_for
from harness.fleet import expire_lease, fleet_clock_s, granted, join, standing, wait_fleet_time


def test_renewal_raises_the_generation_within_one_term(steady, database):
    host = Host(steady, "a")
    first = host.lease().expect()
    assert (first["term"], first["ttl_ms"], first["interval_ms"]) == (
        first["lease_gen"], 1_800_000, 5000)

    second = host.lease(lease_gen=first["lease_gen"]).expect()
    third = host.lease().expect()
    assert first["lease_gen"] < second["lease_gen"] < third["lease_gen"]
    assert first["term"] == second["term"] == third["term"]
    [row] = database.rows("SELECT lease_gen, expires_at FROM agent_leases")
    assert row["lease_gen"] == third["lease_gen"]
    assert abs(datetime.fromisoformat(third["expires_at"]) - row["expires_at"]).total_seconds() < 1


def test_generations_are_at_least_the_database_clock(steady, database):
    now_us = database.value("SELECT (extract(epoch FROM now()) * 1e6)::bigint")
    assert Host(steady, "a").lease()["lease_gen"] >= now_us


def test_generations_rise_from_a_row_that_is_ahead_of_the_clock(steady, database):
    [host] = join(steady, "a")
    ahead = host.lease_gen + 10**12
    database.execute("UPDATE agent_leases SET lease_gen = %s", ahead)
    assert host.lease()["lease_gen"] == ahead + 1
    assert steady.place()["fencing_token"] == ahead + 2


def test_lease_after_expiry_starts_a_new_term(controller, steady):
    host = Host(controller, "a")
    first = granted(host.lease)
    wait_for(lambda: controller.host("a")["fenced"])
    host.client = steady  # which gives the database time to answer
    second = host.lease(lease_gen=first["lease_gen"]).expect()
    assert second["term"] == second["lease_gen"] > first["lease_gen"]


def test_release_by_any_generation_of_the_term_fences_at_once(steady):
    [host] = join(steady, "a")
    host.lease().expect()
    assert host.release(host.term)["applied"]
    assert standing(steady, "a") == {"fenced"}
    assert steady.host("a")["released"]


def test_late_renewal_does_not_undo_a_release(steady):
    [host] = join(steady, "a")
    released = host.lease_gen
    host.release()
    host.lease(lease_gen=released).expect(409, "released")
    assert standing(steady, "a") == {"fenced"}
    assert host.lease().expect()["term"] > released


def test_late_release_does_not_end_a_later_term(steady, database):
    [host] = join(steady, "a")
    for end_term in (host.release, lambda: expire_lease(database, "a")):
        old = host.lease_gen
        end_term()
        host.lease().expect()
        assert not host.release(old)["applied"]
        assert standing(steady, "a") == set()


def test_release_of_a_generation_never_issued_does_nothing(steady):
    [host] = join(steady, "a")
    assert not host.release(host.lease_gen + 1)["applied"]
    assert standing(steady, "a") == set()


def test_fence_ends_the_lease_and_bars_a_new_one_across_restarts(steady):
    [host] = join(steady, "a")
    old_term = host.term
    sandbox = host.run(steady.place())
    fenced = steady.operate("a", "fence", reason="bad disk")
    assert fenced["fenced"] and fenced["barred"] and not fenced["stale"]

    steady.restart(kill=True)
    host.lease().expect(409, "fenced_by_operator")
    assert host.heartbeat().expect()["fenced"]
    assert host.report(sandbox, "deleted")["reason"] == "lease_expired"

    assert steady.operate("a", "unfence")["fenced"]
    assert host.lease().expect()["term"] > old_term
    assert host.listed() == {sandbox["id"]: "running"}


def test_acknowledged_lease_survives_a_killed_controller(steady):
    [host] = join(steady, "a")
    term, generation = host.term, host.lease_gen
    steady.restart(kill=True)
    renewed = host.lease(lease_gen=generation).expect()
    assert renewed["term"] == term and renewed["lease_gen"] > generation


def test_fleet_clock_stands_still_while_no_controller_runs(controller, database):
    wait_fleet_time(database, 0.2)
    controller.pause()
    paused_at = database.value("SELECT now()")
    before = fleet_clock_s(database)
    wait_for(lambda: (database.value("SELECT now()") - paused_at).total_seconds() > 1.5)
    controller.resume()
    wait_fleet_time(database, 0.2)
    advanced = fleet_clock_s(database) - before
    elapsed = (database.value("SELECT now()") - paused_at).total_seconds()
    assert advanced < elapsed - 1


def test_renewals_that_come_one_by_one_are_committed_at_intervals(start_controller):
    host = Host(start_controller(steady=True, interval="10s"), "a")
    host.lease().expect()
    began = time.monotonic()
    for _ in range(21):
        host.lease().expect()
    # They are 20 ms apart, less what the controller's coarse timers lose on a busy machine.
    assert time.monotonic() - began > 20 * 0.010
