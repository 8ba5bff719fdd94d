"""Two machines, or two boots of one, under the same host id."""

import time

import pytest
from harness import Host, wait_for
from harness.fleet import (BRISK, BRISK_TTL_S, TTL_S, expire_lease, granted, join, pass_horizon,
                           pass_time, standing, used, wait_owner)


def test_clone_is_refused_with_the_reason_and_disturbs_nothing(steady):
    [original] = join(steady, "a")
    sandbox = original.run(steady.place())
    clone = Host(steady, "a", cpu_total=99)

    for refusal in (clone.lease(), clone.heartbeat()):
        assert "holder" in refusal.expect(409, "lease_held")["error"]
    work = clone.work()
    assert (work.get("term"), work["sandboxes"]) == (None, [])
    assert clone.report(sandbox, "deleted")["reason"] == "not_owner"
    assert not clone.release(original.lease_gen)["applied"]

    assert steady.host("a")["cpu_total"] == 8
    assert original.work()["term"] == original.term
    assert original.listed() == {sandbox["id"]: "running"}


@pytest.mark.parametrize("ending", ["release", "expiry", "fence"])
def test_clone_cannot_slip_in_before_the_horizon(steady, database, ending):
    [original] = join(steady, "a")
    sandbox = original.run(steady.place())
    if ending == "release":
        original.release()
    elif ending == "expiry":
        expire_lease(database, "a")
    else:
        steady.operate("a", "fence")
        steady.operate("a", "unfence")

    pass_time(database, TTL_S - 300)
    Host(steady, "a").lease().expect(409, "lease_held")
    Host(steady, "a").heartbeat().expect(409, "lease_held")
    assert original.join().listed() == {sandbox["id"]: "running"}


def test_rebooted_host_takes_its_lease_again_after_one_ttl(start_controller):
    controller = start_controller(**BRISK)
    asked_at = time.monotonic()
    before = granted(Host(controller, "a").lease)
    rebooted = Host(controller, "a")
    wait_for(lambda: rebooted.lease().status == 200)
    assert time.monotonic() - asked_at >= BRISK_TTL_S
    assert rebooted.term > before["lease_gen"]


def test_new_holder_is_stale_until_its_own_heartbeat(steady, database):
    [old] = join(steady, "a")
    pass_time(database, TTL_S - 300)
    old.heartbeat().expect()
    pass_time(database, 310)

    new = Host(steady, "a")
    new.lease().expect()
    assert standing(steady, "a") == {"stale"}
    new.heartbeat().expect()
    assert standing(steady, "a") == set()
    assert len(steady.events(agent_id="a", kind="holder_changed")) == 1


def test_stalled_former_holder_cannot_touch_its_successor(steady, database):
    [former] = join(steady, "a")
    pass_horizon(database)
    [successor] = join(steady, "a")
    before = database.rows("SELECT lease_gen, expires_at FROM agent_leases")

    former.lease(lease_gen=former.lease_gen).expect(409, "lease_held")
    former.lease().expect(409, "lease_held")
    former.heartbeat().expect(409, "lease_held")
    assert not former.release()["applied"]
    assert not former.release(successor.lease_gen)["applied"]
    assert database.rows("SELECT lease_gen, expires_at FROM agent_leases") == before


def test_sandboxes_of_a_rebooted_host_are_not_left_running(steady, database):
    [old] = join(steady, "a")
    kept = old.run(steady.place())
    replaced = old.run(steady.place(on_host_loss="replace"))
    pass_horizon(database)
    [new] = join(steady, "a")
    assert new.listed() == {}
    assert new.report(kept, "running")["reason"] == "not_owner"

    pass_time(database, 300, alive=[new])
    steady.wait_status(kept["id"], "failed")
    [item] = wait_for(lambda: new.work()["sandboxes"])
    assert (item["id"], item["status"]) == (replaced["id"], "creating")
    assert item["fencing_token"] > replaced["fencing_token"]
    assert used(steady, "a") == (1, 512)


def test_unclaimed_sandbox_passes_to_the_next_boot_of_its_host(steady, database):
    join(steady, "a")
    sandbox = steady.place()
    pass_horizon(database)
    [new] = join(steady, "a")
    [item] = wait_for(lambda: new.work()["sandboxes"])
    assert item["fencing_token"] > sandbox["fencing_token"]
    new.run(item)
    assert wait_owner(steady, sandbox["id"], "a")["status"] == "running"
    assert used(steady, "a") == (1, 512)


def test_holder_secret_is_never_stored_shown_or_logged(steady, database):
    [host] = join(steady, "a")
    host.run(steady.place())
    host.work()
    tables = ("agents", "agent_leases", "sandboxes", "events")
    stored = [database.column(f"SELECT t::text FROM {table} t") for table in tables]
    shown = [steady.items(path) for path in ("/v1/agents", "/v1/sandboxes", "/v1/events")]
    assert host.holder not in f"{stored}{shown}{steady.log()}"
