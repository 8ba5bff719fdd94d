"""A sandbox that no host has claimed can always be moved or ended."""

import pytest
from harness import wait_for
from harness.fleet import (age_heartbeat, expire_lease, join, pass_grace, pass_horizon, used,
                           wait_owner, wait_ticks)

MISHAPS = {
    "stale": lambda host: age_heartbeat(host.client.database, host.id),
    "expired": lambda host: expire_lease(host.client.database, host.id),
    "released": lambda host: host.release(),
    "fenced": lambda host: host.client.operate(host.id, "fence"),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_only_the_unclaimed_sandbox_leaves_a_faltering_host(steady, mishap):
    [host] = join(steady, "a")
    claimed, unclaimed = steady.place(), steady.place(cpu=2)
    assert host.report(claimed, "starting")["applied"]
    [spare] = join(steady, "spare")
    MISHAPS[mishap](host)

    moved = wait_owner(steady, unclaimed["id"], "spare")
    assert moved["fencing_token"] > unclaimed["fencing_token"]
    assert host.report(unclaimed, "starting")["reason"] == "not_owner"
    spare.run(moved)
    assert host.listed() == {claimed["id"]: "starting"}
    assert (used(steady, "a"), used(steady, "spare")) == ((1, 512), (2, 512))


def test_deleting_an_unclaimed_sandbox_frees_its_room_at_once(steady):
    [host] = join(steady, "a")
    sandbox = steady.place()
    steady.delete(f"/v1/sandboxes/{sandbox['id']}").expect(204)
    assert (steady.status(sandbox["id"]), used(steady, "a")) == ("deleted", (0, 0))
    assert host.report(sandbox, "starting")["reason"] == "bad_transition"


def test_sandbox_stopped_in_psql_before_its_start_ends(steady, database):
    [host] = join(steady, "a")
    sandbox = steady.place()
    database.execute("UPDATE sandboxes SET status = 'stopping' WHERE id = %s", sandbox["id"])
    assert not host.report(sandbox, "starting")["applied"]
    host.obey()
    assert (steady.status(sandbox["id"]), used(steady, "a")) == ("deleted", (0, 0))


def test_with_nowhere_to_go_it_fails_only_after_horizon_and_grace(steady, database):
    join(steady, "a")
    sandbox = steady.place()
    pass_horizon(database)
    wait_ticks(database)
    assert steady.status(sandbox["id"]) == "creating"
    pass_grace(database)
    steady.wait_status(sandbox["id"], "failed")
    assert used(steady, "a") == (0, 0)


def test_claim_timeout_moves_a_sandbox_only_while_its_caller_waits(start_controller, live_host,
                                                                   background):
    controller = start_controller(steady=True, claim_timeout="300ms")
    [deaf] = join(controller, "deaf")
    controller.place(id="patient")
    create = background(controller.post, "/v1/sandboxes", {"id": "awaited"})
    wait_for(lambda: "awaited" in deaf.listed())
    live_host(controller, "keen", obey=True)

    created = create.result().expect(201)
    assert (created["status"], created["owner_agent_id"]) == ("running", "keen")
    assert deaf.listed() == {"patient": "creating"}


def test_create_that_nobody_claims_fails_and_frees_its_room(start_controller):
    controller = start_controller(steady=True, create_timeout="500ms", claim_timeout="200ms")
    join(controller, "deaf")
    controller.post("/v1/sandboxes", {"id": "s"}).expect(503, "not_claimed")
    assert (controller.status("s"), used(controller, "deaf")) == ("failed", (0, 0))


def test_create_reports_a_failed_start_with_the_hosts_words(steady, background):
    [host] = join(steady, "a")
    create = background(steady.post, "/v1/sandboxes", {})
    [sandbox] = wait_for(lambda: host.work()["sandboxes"])
    host.report(sandbox, "starting")
    host.report(sandbox, "failed", detail="no such kernel")
    assert "no such kernel" in str(create.result().expect(502, "start_failed"))


def test_host_that_fails_its_starts_is_chosen_last_but_not_excluded(steady):
    [broken] = join(steady, "broken")
    for _ in range(3):
        sandbox = steady.place()
        broken.report(sandbox, "starting")
        broken.report(sandbox, "failed", detail="broken", fault="host")
    join(steady, "busy", cpu_used=7, memory_mb_used=7000)
    wait_for(lambda: steady.schedule(dry_run=True)["owner_agent_id"] == "busy")
    assert [steady.place()["owner_agent_id"] for _ in range(2)] == ["busy", "broken"]
