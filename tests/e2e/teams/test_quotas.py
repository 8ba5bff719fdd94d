"""Projects' limits."""

import collections
import json
import random

import psycopg
import pytest
from harness import wait_for
from harness.fleet import in_parallel, join, pass_grace, wait_owner
from harness.tokens import client_for

ROOMY = {"cpu_total": 1000, "memory_mb_total": 10**6, "disk_mb_total": 10**6,
         "resources": {"gpu": 1000}, "features": ["disk_limit"]}
REQUEST = {"cpu": 1.5, "memory_mb": 100, "disk_mb": 10, "resources": {"gpu": 2}}


def limit(admin, name="red", **limits):
    return admin.put(f"/v1/projects/{name}", limits).expect()


@pytest.mark.parametrize("limits, name, quota, used, needed", [
    ({"cpu": 4}, "cpu", 4, 3, 1.5),
    ({"memory_mb": 200}, "memory_mb", 200, 200, 100),
    ({"disk_mb": 29}, "disk_mb", 29, 20, 10),
    ({"resources": {"gpu": 5, "tpu": 0}}, "gpu", 5, 4, 2),
    ({"sandboxes": 2}, "sandboxes", 2, 2, 1)])
def test_request_over_a_limit_is_refused_or_waits(admin, red, blue, limits, name, quota, used,
                                                  needed):
    join(admin, "a", **ROOMY)
    limit(admin, **limits)
    red.place("one", **REQUEST), red.place("two", **REQUEST)
    refusal = red.ask(**REQUEST).expect(429, "quota_exceeded")
    assert [refusal[key] for key in ("project", "limit", "quota", "used", "needed", "retryable")] \
        == ["red", name, quota, used, needed, True]
    assert f"{name}: it uses {used} of {quota}" in refusal["error"]
    assert red.ask(dry_run=True, **REQUEST)["over_quota"] == refusal
    red.ask("two", **REQUEST).expect(200)
    blue.place(**REQUEST)

    red.queue("three", **REQUEST)
    assert red.why("three")["waits_for"]["limit"] == name
    red.end("one")
    assert red.placed("three")["owner_agent_id"] == "a"


def test_limit_of_zero_forbids_and_holds_up_nothing_else(admin, red):
    join(admin, "a", **ROOMY)
    assert limit(admin, resources={"gpu": 0})["resources"] == {"gpu": 0}
    assert red.ask(resources={"gpu": 1}).expect(429)["retryable"] is False
    red.place()


def test_burst_through_two_controllers_never_exceeds_a_quota(admin, second, red):
    join(admin, *"abcdefgh", **ROOMY)
    teams = [red, red.at(second)]
    for size in 1, 7, 20, 21, 50:
        limit(admin, cpu=size, queued=size)
        in_parallel(lambda n: teams[n % 2].ask().status, range(60))
        in_parallel(lambda n: teams[n % 2].ask(queue_seconds=600, region="mars").status, range(60))
        used = red.get("/v1/projects/red")["used"]
        assert (used["cpu"], used["queued"], len(red.having("creating"))) == (size, size, size)
    assert red.ask(queue_seconds=600).expect(429)["limit"] == "queued"


def test_lowering_a_quota_stops_nothing_and_a_replacement_keeps_its_place(admin, red, database):
    [doomed] = join(admin, "doomed")
    doomed.run(red.place("service", on_host_loss="replace"))
    limit(admin, sandboxes=1)
    red.queue("job")
    pass_grace(database)
    admin.wait_status("service", "lost")
    limit(admin, sandboxes=0)
    join(admin, "heir")
    wait_owner(admin, "service", "heir")
    assert red.having("queued") == ["job"]
    admin.delete("/v1/projects/red").expect(204)
    red.placed("job")


def test_operators_set_limits_and_a_team_reads_only_its_own(admin, red, blue, database):
    join(admin, "a", **ROOMY)
    blue.place(**REQUEST)
    limit(client_for(admin, "operator"), cpu=2, share=0.5)
    assert limit(admin, queued=3) == red.get("/v1/projects/red").expect() == {
        "name": "red", "share": 1, "queued": 3, "used": {
            "cpu": 0, "memory_mb": 0, "disk_mb": 0, "resources": {}, "sandboxes": 0, "queued": 0}}
    assert blue.get("/v1/projects/blue")["used"] == {**REQUEST, "sandboxes": 1, "queued": 0}
    assert [each["name"] for each in admin.items("/v1/projects", limit=1)] == ["blue", "red"]
    assert [each["name"] for each in red.items("/v1/projects")] == ["red"]
    red.get("/v1/projects/blue").expect(403, "forbidden")
    red.put("/v1/projects/red", {}).expect(403, "forbidden")
    admin.delete("/v1/projects/blue").expect(404, "unknown_project")
    for bad in {"share": 0}, {"cpu": -1}, {"cpus": 1}, {"resources": {"gpu": "1"}}:
        admin.put("/v1/projects/red", bad).expect(400, "invalid_field")
    with pytest.raises(psycopg.Error, match="PUT /v1/projects"):
        database.execute("UPDATE projects SET cpu = 1")


def test_open_transaction_on_one_sandbox_holds_up_no_other_of_its_project(admin, red, database):
    [one] = join(admin, "one")
    limit(admin, cpu=5)
    red.place("held")
    admin.operate("one", "drain")
    join(admin, "two")
    with database.connect() as transaction:
        transaction.execute("UPDATE sandboxes SET status = 'deleted' WHERE id = 'held'")
        red.end(red.place()["id"])
    wait_for(lambda: red.get("/v1/projects/red")["used"]["cpu"] == 0)


def test_database_and_controller_agree_on_what_is_within_a_quota(admin, red, database):
    join(admin, "a", **ROOMY)
    dice, outcomes = random.Random(15), collections.Counter()

    def some(**amounts):
        return {name: value for name, value in amounts.items() if dice.random() < 0.6}
    for _ in range(80):
        used = red.get("/v1/projects/red")["used"]
        near = {name: max(0, used[name] + dice.randint(-1, 4))
                for name in ("cpu", "memory_mb", "disk_mb", "sandboxes")}
        gpus = max(0, used["resources"].get("gpu", 0) + dice.randint(-1, 4))
        limit(admin, **some(**near, resources={"gpu": gpus}))
        request = {"cpu": dice.choice([0.5, 1, 2]), "memory_mb": dice.randint(1, 2),
                   **some(disk_mb=dice.randint(1, 2), resources={"gpu": dice.randint(1, 2)})}
        beyond = database.value(
            "SELECT beyond_quota('red', false, '{x}', ARRAY[%s::numeric], ARRAY[%s::bigint],"
            " ARRAY[%s::bigint], ARRAY[%s::jsonb])", request["cpu"], request["memory_mb"],
            request.get("disk_mb"),
            json.dumps(request["resources"]) if "resources" in request else None)
        assert red.ask(**request).status == (429 if beyond else 201), request
        outcomes[bool(beyond)] += 1
    assert min(outcomes[True], outcomes[False]) > 10


def test_kept_files_hold_their_disk_in_the_quota(admin, red):
    [host] = join(admin, "a", **{**ROOMY, "features": ["disk_limit", "keep_files"]})
    limit(admin, disk_mb=10)
    job = host.run(red.place("job", disk_mb=10, keep_files_seconds=600))
    host.report(job, "deleted", exit_code=0, files_kept_ms=600000)
    red.queue("next", disk_mb=1)
    assert admin.violations() == {}
    red.delete("/v1/sandboxes/job/kept-files").expect(204)
    red.placed("next")
