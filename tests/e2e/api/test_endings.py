"""What a client is told holds on the host too, and a sandbox that has ended says why."""

from datetime import datetime

import pytest
from harness import wait_for
from harness.fleet import expire_lease, join, wait_owner


def test_each_way_of_ending_has_its_reason(steady, database):
    [host] = join(steady, "a", cpu_total=64, memory_mb_total=65536)

    def reason(end, run=True, **request):
        sandbox = steady.place(**request)
        assert not {"end_reason", "ended_at"} & set(sandbox)
        end(host.run(sandbox) if run else sandbox)
        row = wait_for(lambda: (row := steady.sandbox(sandbox["id"])).get("ended_at") and row)
        assert row["ended_at"] >= row["created_at"]
        return row["end_reason"]

    def reports(status, **fields):
        return lambda sandbox: host.report(sandbox, status, **fields)

    def delete(sandbox):
        steady.delete(f"/v1/sandboxes/{sandbox['id']}").expect(204)
        host.report(sandbox, "deleted", exit_code=137, end_reason="exited")

    def drain(sandbox):
        steady.operate("a", "drain", deadline_seconds=0)
        steady.wait_status(sandbox["id"], "stopping")
        host.report(sandbox, "deleted")
        steady.operate("a", "undrain")

    assert reason(reports("failed", exit_code=137, end_reason="out_of_memory")) == "out_of_memory"
    assert [reason(delete), reason(delete, run=False), reason(drain)] \
        == ["deleted", "deleted", "drain"]
    # An agent of the first release gives no reason of its own.
    assert reason(reports("deleted", exit_code=0), ttl_seconds=9) == "exited"
    assert reason(reports("failed", exit_code=3)) == "exited"
    assert reason(reports("deleted"), ttl_seconds=9) == "ttl"
    assert reason(reports("failed")) == "host_lost"
    assert reason(lambda _: steady.operate("a", "confirm-dead")) == "host_lost"


def test_create_whose_sandbox_is_deleted_says_so(steady, background):
    [host] = join(steady, "a")
    for name, claimed in ("waiting", False), ("claimed", True):
        create = background(steady.post, "/v1/sandboxes", {"id": name})
        [sandbox] = wait_for(lambda: host.work()["sandboxes"])
        if claimed:
            host.report(sandbox, "starting")
        steady.delete(f"/v1/sandboxes/{name}").expect(204)
        assert "deleted before it had started" in create.result().expect(409, "deleted")["error"]


def test_expiry_counts_from_now_however_old_the_sandbox(steady, database):
    [host] = join(steady, "a")
    sandbox = steady.place(id="s")
    database.execute("UPDATE sandboxes SET placed_at = now() - interval '1 hour'")
    host.report(sandbox, "running", running_ms=34000)
    before = database.value("SELECT now()")
    lifecycle = steady.patch("/v1/sandboxes/s/lifecycle", {"expires_in_seconds": 5}).expect()
    asked_at = datetime.fromisoformat(lifecycle["expires_at"]).timestamp() - 5
    after = database.value("SELECT now()")
    assert before.timestamp() - 0.001 <= asked_at <= after.timestamp() + 0.001
    assert lifecycle["ttl_seconds"] >= 39
    steady.patch("/v1/sandboxes/s/lifecycle",
                 {"expires_in_seconds": 5, "ttl_seconds": 5}).expect(400)


def test_new_lifetime_is_acknowledged_only_once_its_host_has_it(steady, start_controller, database,
                                                                background):
    impatient = start_controller(steady=True, create_timeout="100ms")
    [host] = join(steady, "a", features=["confirm"])
    host.run(steady.place(id="s", ttl_seconds=60))

    unheard = impatient.patch("/v1/sandboxes/s/lifecycle", {"ttl_seconds": 120})
    assert unheard.expect(503, "not_confirmed") and "Retry-After" in unheard.headers
    wait_for(lambda: not database.rows("TABLE commands"))

    change = background(steady.patch, "/v1/sandboxes/s/lifecycle", {"ttl_seconds": 180})
    work = wait_for(lambda: (work := host.work())["commands"] and work)
    assert (work["commands"][0]["kind"], work["sandboxes"][0]["ttl_seconds"]) == ("confirm", 180)
    for step in "claim", "result":
        assert not change.done()
        assert host.post(f"commands/{work['commands'][0]['id']}/{step}",
                         lease_gen=host.lease_gen)["applied"]
    assert change.result().expect()["ttl_seconds"] == 180


def test_host_that_cannot_confirm_must_be_in_touch(steady, database):
    [host] = join(steady, "a")
    host.run(steady.place(id="s", ttl_seconds=60))
    steady.patch("/v1/sandboxes/s/lifecycle", {"persistent": True}).expect()
    expire_lease(database, "a")
    steady.patch("/v1/sandboxes/s/lifecycle", {"ttl_seconds": 600}).expect(503, "not_confirmed")


def test_log_of_an_ended_sandbox_whose_host_is_away_is_refused_at_once(steady, database):
    [host] = join(steady, "a")
    host.report(host.run(steady.place(id="s")), "deleted", exit_code=0)
    host.release()
    refused = steady.get("/v1/sandboxes/s/logs")
    assert "not in touch" in refused.expect(503, "host_away")["error"]
    assert "Retry-After" in refused.headers and database.rows("TABLE commands") == []


def test_command_that_no_host_claimed_is_worth_repeating(start_controller):
    controller = start_controller(steady=True, create_timeout="100ms")
    join(controller, "a")[0].run(controller.place(id="s"))
    refused = controller.post("/v1/sandboxes/s/exec", {"cmd": "true"})
    assert refused.expect(503, "not_claimed") and "Retry-After" in refused.headers


@pytest.mark.parametrize("ending", ["a", "d", "abcd"])
def test_row_that_ends_during_a_listing_appears_once(steady, ending):
    join(steady, "host")
    for name in ["old", *"abcd"]:
        steady.place(id=name)
    steady.delete("/v1/sandboxes/old").expect(204)
    first = steady.get("/v1/sandboxes", limit=2).expect()
    for name in ending:
        steady.delete(f"/v1/sandboxes/{name}").expect(204)
    rest = steady.items("/v1/sandboxes", limit=2, after=first["next"])
    assert " ".join(row["id"] for row in first["items"] + rest) == "a b c d old"
    assert [row["id"] for row in steady.items("/v1/sandboxes", after="~c!mangled")][-1] == "old"


def test_operator_can_end_a_sandbox_that_its_host_cannot_stop(steady):
    [stuck] = join(steady, "stuck", cpu_total=64)
    kept, moving = (stuck.run(steady.place(id=policy, on_host_loss=policy))
                    for policy in ("keep", "replace"))
    steady.post("/v1/sandboxes/keep/confirm-stopped").expect(409, "not_stopping")
    join(steady, "spare")
    steady.delete("/v1/sandboxes/keep").expect(204)
    steady.operate("stuck", "drain", move=True)
    steady.wait_status("replace", "stopping")
    stuck.report(kept, "stopping", detail="its stop hook fails")
    assert steady.sandbox("keep")["detail"] == "its stop hook fails"

    ended = steady.post("/v1/sandboxes/keep/confirm-stopped", {"reason": "I looked"}).expect()
    assert (ended["status"], ended["end_reason"], ended["cause"]) \
        == ("deleted", "deleted", "operator")
    steady.post("/v1/sandboxes/replace/confirm-stopped").expect()
    wait_owner(steady, "replace", "spare")
    assert stuck.inventory(kept, moving) == {"keep": "stop", "replace": "stop"}
    assert steady.violations() == {}
