"""What becomes of the sandboxes of a host that has gone silent."""

import time

from harness import Host, wait_for
from harness.fleet import (BRISK, BRISK_TAKEOVER_S, GRACE_S, TTL_S, age_heartbeat, granted, join,
                           pass_grace, pass_horizon, pass_time, run_on, used, wait_owner,
                           wait_ticks)


def test_keep_sandbox_is_only_marked_lost_and_comes_back(steady, database):
    [host] = join(steady, "a")
    sandbox = host.run(steady.place(id="s"))
    [spare] = join(steady, "spare")
    pass_time(database, TTL_S + GRACE_S - 120, alive=[spare])
    wait_ticks(database)
    assert steady.status("s") == "running"

    pass_time(database, 130, alive=[spare])
    assert steady.wait_status("s", "lost")["owner_agent_id"] == "a"
    assert used(steady, "a") == (1, 512)

    assert host.join().listed() == {"s": "lost"}
    host.run(sandbox)
    assert steady.sandbox("s")["fencing_token"] == sandbox["fencing_token"]
    assert steady.violations() == {}


def test_replacement_comes_no_sooner_than_ttl_and_grace(start_controller, live_host):
    controller = start_controller(**BRISK)
    host = live_host(controller, "a")
    run_on(host, id="s", on_host_loss="replace")
    live_host(controller, "spare", obey=True)
    host.go_silent()
    renewed_at = time.monotonic()
    granted(host.lease)

    wait_owner(controller, "s", "spare")
    assert time.monotonic() - renewed_at > BRISK_TAKEOVER_S
    controller.wait_status("s", "running")
    assert controller.violations() == {}


def test_returning_host_cannot_touch_the_replacement_and_is_told_to_stop(steady, database):
    [host] = join(steady, "a")
    old_copy = host.run(steady.place(id="s", on_host_loss="replace"))
    [spare] = join(steady, "spare")
    join(steady, "cannot-freeze", can_freeze=False, cpu_total=64, memory_mb_total=10**6)
    pass_grace(database, alive=[spare])
    new_copy = spare.run(wait_owner(steady, "s", "spare"))
    assert new_copy["fencing_token"] > max(old_copy["fencing_token"], host.lease_gen)
    assert (used(steady, "a"), used(steady, "spare")) == ((0, 0), (1, 512))

    assert host.join().listed() == {}
    assert host.report(old_copy, "failed")["reason"] == "not_owner"
    assert host.inventory(old_copy) == {"s": "stop"}
    assert steady.status("s") == "running"


def test_replacement_ends_a_term_that_the_wall_clock_still_shows_as_live(steady, database):
    [host] = join(steady, "a", cpu_total=1)
    old_term = host.term
    host.run(steady.place(id="s", on_host_loss="replace"))
    [spare] = join(steady, "spare")
    age_heartbeat(database, "a")
    for _ in range(4):
        database.execute("UPDATE fleet SET clock_ms = clock_ms + 600000")
        spare.join()
    wait_owner(steady, "s", "spare")
    assert host.lease(lease_gen=host.lease_gen).expect()["term"] > old_term


def test_each_sandbox_waits_out_its_own_grace(steady, database):
    [host] = join(steady, "a")
    for name, grace_seconds in ("hasty", 0), ("patient", 3600):
        host.run(steady.place(id=name, on_host_loss="replace", grace_seconds=grace_seconds))
    [spare] = join(steady, "spare")
    pass_horizon(database, alive=[spare])
    wait_owner(steady, "hasty", "spare")
    wait_ticks(database)
    assert host.listed() == {"patient": "running"}


def test_release_and_fence_do_not_hasten_a_replacement(steady, database):
    hosts = join(steady, "released", "fenced", cpu_total=1)
    for _ in hosts:
        steady.place(on_host_loss="replace", grace_seconds=0)
    for host in hosts:
        host.obey()
    [spare] = join(steady, "spare")
    hosts[0].release()
    steady.operate("fenced", "fence")
    pass_time(database, TTL_S - 120, alive=[spare])
    wait_ticks(database)
    assert spare.listed() == {}
    pass_time(database, 130, alive=[spare])
    wait_for(lambda: len(spare.listed()) == 2)


def test_shorter_ttl_does_not_shorten_a_horizon_already_granted(steady, start_controller, database):
    [host] = join(steady, "a")
    host.run(steady.place(id="s", on_host_loss="replace", grace_seconds=0))
    [spare] = join(steady, "spare")
    steady.stop()
    host.client = spare.client = shorter = start_controller(steady=True, lease_ttl="1m",
                                                            stale_after="1m")
    host.lease().expect()
    pass_time(database, 600, alive=[spare])
    wait_ticks(database)
    assert shorter.sandbox("s")["owner_agent_id"] == "a"


def test_stopping_sandbox_of_a_dead_host_is_deleted(steady, database):
    [host] = join(steady, "a")
    copy = host.run(steady.place(id="s", on_host_loss="replace"))
    steady.delete("/v1/sandboxes/s").expect(204)
    pass_grace(database, alive=join(steady, "spare"))
    assert steady.wait_status("s", "deleted")["owner_agent_id"] == "a"
    assert used(steady, "a") == (0, 0)
    assert host.join().inventory(copy) == {"s": "stop"}


def test_deleting_a_lost_sandbox_frees_its_room_without_its_host(steady, database):
    join(steady, "a")[0].run(steady.place(id="s"))
    pass_grace(database)
    steady.wait_status("s", "lost")
    steady.delete("/v1/sandboxes/s").expect(204)
    steady.wait_status("s", "deleted")
    assert used(steady, "a") == (0, 0)


def test_replacement_that_fits_nowhere_waits_and_is_not_given_up(steady, database):
    join(steady, "a")[0].run(steady.place(id="s", on_host_loss="replace"))
    pass_grace(database)
    steady.wait_status("s", "lost")
    pass_time(database, 24 * 3600)
    wait_ticks(database)
    assert steady.status("s") == "lost"

    join(steady, "also-dies")
    wait_owner(steady, "s", "also-dies")
    pass_grace(database)
    wait_ticks(database, 5)
    assert steady.status("s") not in ("failed", "deleted")
    join(steady, "lives")
    wait_owner(steady, "s", "lives")


def test_ignored_replacement_moves_on_after_the_claim_timeout(start_controller, database,
                                                              live_host):
    controller = start_controller(steady=True, claim_timeout="300ms")
    join(controller, "a")[0].run(controller.place(id="s", on_host_loss="replace"))
    pass_grace(database, alive=join(controller, "deaf"))
    wait_owner(controller, "s", "deaf")
    live_host(controller, "keen", obey=True)
    assert controller.wait_status("s", "running")["owner_agent_id"] == "keen"


def test_lost_sandbox_waits_for_the_new_horizon_of_a_host_that_came_back(steady, database):
    [host] = join(steady, "a")
    host.run(steady.place(id="s", on_host_loss="replace"))
    pass_grace(database)
    steady.wait_status("s", "lost")

    # It renews and thaws its copy, but is cut off again before it can say so.
    host.lease().expect()
    assert host.listed() == {"s": "lost"}
    [spare] = join(steady, "spare")
    pass_time(database, TTL_S + GRACE_S - 120, alive=[spare])
    wait_ticks(database, 6)
    assert spare.listed() == {}
    pass_time(database, 130, alive=[spare])
    wait_owner(steady, "s", "spare")


def test_sandbox_that_moves_back_is_a_new_copy(steady, database):
    [first] = join(steady, "first")
    old_copy = first.run(steady.place(id="s", on_host_loss="replace"))
    [second] = join(steady, "second")
    pass_grace(database, alive=[second])
    second.run(wait_owner(steady, "s", "second"))
    pass_grace(database, alive=[first])
    first.run(wait_owner(steady, "s", "first"))

    assert first.inventory(old_copy) == {"s": "stop"}
    assert first.report(old_copy, "failed")["reason"] == "not_owner"
    assert steady.status("s") == "running"
    assert steady.violations() == {}


def test_confirm_dead_reclaims_at_once_and_bars_the_host(steady):
    [host] = join(steady, "a")
    for name, policy in ("kept", "keep"), ("replaced", "replace"), ("stopped", "keep"):
        host.run(steady.place(id=name, on_host_loss=policy))
    steady.delete("/v1/sandboxes/stopped")
    [spare] = join(steady, "spare")

    assert steady.operate("a", "confirm-dead", reason="unplugged")["confirmed_dead"]
    spare.run(wait_owner(steady, "replaced", "spare"))
    steady.wait_status("kept", "failed")
    steady.wait_status("stopped", "deleted")
    assert used(steady, "a") == (0, 0)

    steady.restart(kill=True)
    host.lease().expect(409, "fenced_by_operator")
    Host(steady, "a").lease().expect(409)
    steady.operate("a", "unfence")
    assert host.join().listed() == {}
    assert steady.violations() == {}


def test_revived_host_is_not_reclaimed_on_the_strength_of_an_old_confirmation(steady, database):
    [host] = join(steady, "a")
    steady.operate("a", "confirm-dead")
    steady.operate("a", "unfence")
    host.join().run(steady.place(id="s"))
    wait_ticks(database)
    assert steady.status("s") == "running"


def test_only_a_silent_host_that_owns_nothing_can_be_forgotten(steady, database):
    [host] = join(steady, "a")
    steady.delete("/v1/agents/a").expect(409, "host_in_use")
    host.run(steady.place(id="s"))
    pass_grace(database)
    steady.wait_status("s", "lost")
    steady.delete("/v1/agents/a").expect(409, "host_in_use")

    steady.operate("a", "confirm-dead")
    steady.wait_status("s", "failed")
    steady.delete("/v1/agents/a").expect(204)
    steady.get("/v1/agents/a").expect(404, "unknown_host")
    assert Host(steady, "a").lease().expect()["lease_gen"] > host.lease_gen
    assert steady.violations() == {}


def test_hosts_are_reclaimed_at_a_bounded_rate(start_controller, database):
    controller = start_controller(steady=True, reclaim_rate=2)
    for name in "abcdef":
        join(controller, name, region=name)[0].run(controller.place(region=name))
        controller.operate(name, "drain")
    started = time.monotonic()
    pass_grace(database)
    wait_for(lambda: len(controller.items("/v1/sandboxes", status="lost")) == 6)
    # A second's worth may go at once; the other four take half a second each.
    assert time.monotonic() - started >= 1.9
