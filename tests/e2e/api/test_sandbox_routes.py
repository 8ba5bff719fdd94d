"""Storing, repeating, reading, listing and deleting sandboxes."""

import uuid
from datetime import datetime

from harness.fleet import in_parallel, join, used

AWKWARD = "'; DROP TABLE x; -- \\ \" {a,b} NULL $1 %s \n\t é 🙂"


def test_defaults_are_filled_in(steady):
    join(steady, "a")
    sandbox = steady.place()
    assert str(uuid.UUID(sandbox["id"])) == sandbox["id"]
    assert datetime.fromisoformat(sandbox["created_at"]).tzinfo
    assert (sandbox["cpu"], sandbox["memory_mb"]) == (1, 512)
    assert (sandbox["on_host_loss"], sandbox["grace_seconds"]) == ("keep", 300)


def test_every_field_is_stored_and_text_stays_text(steady):
    shared = {"region": "eu", "labels": {"k": "a \"b\" {c}"}, "stream_memory": True,
              "resources": {"gpu": 1}}
    [host] = join(steady, "a", artifacts=["py"], **shared)
    request = {"id": "A.b_c-1", "template": "py", "cpu": 0.125, "memory_mb": 64, **shared,
               "command": ["echo", AWKWARD, ""], "env": {"X": AWKWARD}, "ttl_seconds": 90,
               "on_host_loss": "replace", "grace_seconds": 1.5,
               "metadata": {AWKWARD: AWKWARD, "big": "1e30"}}
    placed = steady.place(**request)
    steady.restart(kill=True)
    for view in (placed, steady.sandbox("A.b_c-1"), steady.items("/v1/sandboxes")[0]):
        assert {field: view[field] for field in request} == request
    assert host.work()["sandboxes"][0]["env"] == {"X": AWKWARD}


def test_shell_line_and_persistence_are_stored(steady):
    join(steady, "a")
    sandbox = steady.sandbox(steady.place(command=AWKWARD, persistent=True)["id"])
    assert (sandbox["command"], sandbox["persistent"]) == (AWKWARD, True)
    assert "ttl_seconds" not in sandbox


def test_repeated_request_gives_the_same_sandbox_even_on_a_full_fleet(steady):
    join(steady, "a", cpu_total=1)
    first = steady.place(id="s", env={"A": "1", "B": "2"}, cpu=1)
    steady.restart(kill=True)
    assert steady.schedule(cpu=1.0, env={"B": "2", "A": "1"}, id="s").expect(200) == first
    assert used(steady, "a") == (1, 512)


def test_repeated_id_with_other_contents_conflicts(steady):
    join(steady, "a")
    first = steady.place(id="s")
    for other in ({"cpu": 2}, {"command": "true"}, {"metadata": {"a": "b"}}, {"region": "none"}):
        steady.schedule(id="s", **other).expect(409, "id_conflict")
    assert steady.sandbox("s") == first


def test_repeat_is_recognised_after_its_template_changed(steady):
    join(steady, "a", artifacts=["py"])
    first = steady.place(id="s", template="py")
    steady.put("/v1/templates/py", {"cpu": 4, "memory_mb": 64})
    assert steady.schedule(id="s", template="py").expect(200) == first


def test_repeat_does_not_revive_an_ended_sandbox(steady):
    join(steady, "a")
    steady.place(id="s")
    steady.delete("/v1/sandboxes/s").expect(204)
    assert steady.schedule(id="s").expect(200)["status"] == "deleted"


def test_simultaneous_repeats_through_two_controllers_make_one_sandbox(start_controller):
    controllers = [start_controller(steady=True) for _ in range(2)]
    join(controllers[0], "a", "b", "c")
    for name in ("s1", "s2", "s3", "s4"):
        replies = in_parallel(lambda controller: controller.schedule(id=name), controllers * 8)
        assert sorted(reply.status for reply in replies) == [200] * 15 + [201], replies
        assert len({reply["fencing_token"] for reply in replies}) == 1
    assert sum(used(controllers[0], host)[0] for host in "abc") == 4


def test_delete_records_the_stop_and_may_be_repeated(steady):
    [host] = join(steady, "a")
    host.run(steady.place(id="s"))
    for status in ("stopping", "stopping", "deleted", "deleted"):
        if status == "deleted":
            host.obey()
        steady.delete("/v1/sandboxes/s").expect(204)
        assert steady.status("s") == status


def test_delete_is_recorded_while_the_host_is_fenced(steady):
    [host] = join(steady, "a")
    host.run(steady.place(id="s"))
    host.release()
    steady.delete("/v1/sandboxes/s").expect(204)
    assert host.join().listed() == {"s": "stopping"}


def test_unknown_things_are_named(steady):
    steady.get("/v1/sandboxes/ghost").expect(404, "unknown_sandbox")
    steady.delete("/v1/sandboxes/ghost").expect(404, "unknown_sandbox")
    steady.get("/v1/nothing").expect(404, "not_found")
    steady.get("/v1/schedule").expect(405)


def test_sandboxes_are_listed_in_pages_and_by_filter(steady):
    [host] = join(steady, "a", region="eu", artifacts=["py"])
    join(steady, "b", region="us")
    host.run(steady.place(id="1", region="eu", template="py"))
    for name, region in ("2", "eu"), ("3", "us"), ("4", "us"), ("5", "us"):
        steady.place(id=name, region=region)
    steady.delete("/v1/sandboxes/4").expect(204)

    def listed(**filters):
        return "".join(sorted(item["id"] for item in steady.items("/v1/sandboxes", **filters)))

    assert len(steady.get("/v1/sandboxes", limit=2)["items"]) == 2
    assert steady.get("/v1/sandboxes").json.get("next") is None
    assert listed(limit=2) == "12345"
    assert listed(status="running") == listed(template="py") == "1"
    assert listed(owner_agent_id="a") == listed(region="eu") == "12"
    assert (listed(ended=True), listed(ended=False, region="us", limit=1)) == ("4", "35")
