"""Eligibility has two homes: src/core/host.c chooses, and sql/logic/31_eligibility.sql checks. On
seeded random fleets and requests, the two must give every host the same verdict."""

import json
import random

import pytest
from harness.fleet import age_heartbeat, expire_lease, in_parallel, join

VERDICT_IN_SQL = """
    SELECT a.id, coalesce(
        host_exclusion(a, l, f.stale_after, s.region, s.labels, s.template, s.stream_memory,
                       coalesce(s.on_host_loss, 'keep'), needed_features(s.features, s.disk_mb)),
        CASE WHEN NOT is_apart(a, 'default', s.group_name, s.spread, NULL) THEN 'spread' END,
        CASE WHEN host_has_room(a, coalesce(s.cpu, default_cpu()),
                                coalesce(s.memory_mb, default_memory_mb()), 1, s.resources)
                  AND host_has_disk(a, s.disk_mb)
             THEN 'eligible' ELSE 'insufficient_capacity' END) AS verdict
    FROM agents AS a JOIN agent_leases AS l ON l.agent_id = a.id, fleet AS f,
         json_populate_record(NULL::sandboxes, %s::json) AS s"""

# Sizes lie on and about the boundaries, the default size's among them.
OFFERS = {
    "cpu_total": [0.999, 1, 2, 2], "cpu_used": [0, 0, 0.001, 1], "cpu_managed": [0],
    "memory_mb_total": [511, 512, 1024, 1024], "net_slots_total": [0, 1, 1, 1, 9],
    "region": [None, "", "eu", "eu", "us"],
    "labels": [{}, {"a": "1"}, {"a": "1", "b": ""}, {"a": "2"}],
    "artifacts": [[], ["x"], ["x", "y", "base"]], "stream_memory": [False, True],
    "cannot_start": [*[None] * 9, "no shim"],
    "can_freeze": [False, True, True], "resources": [{}, {"gpu": 0.5}, {"gpu": 2, "tpu": 1}],
    "disk_mb_total": [None, 99, 100, 200, 200], "disk_mb_used": [None, 0, 0, 100, 300],
    "features": [None, ["f"], ["disk_limit"], *[["g", "disk_limit", "f"]] * 3],
}
REQUESTS = {
    "cpu": [0.001, 0.999, 1, 2], "memory_mb": [1, 512, 513, 1024], "region": ["eu", "mars"],
    "labels": [{"a": "1"}, {"a": "1", "b": ""}], "template": ["x", "y"],
    "stream_memory": [False, True], "on_host_loss": ["keep", "replace"],
    "resources": [{"gpu": 0.5}, {"gpu": 0.501}, {"gpu": 1, "tpu": 1}],
    "disk_mb": [1, 100, 101, 200], "features": [[], ["f"], ["f", "g", "f"], ["disk_limit"]],
    "spread": ["host", "region", "a", "b"],
}
GROUPS = ["one", "few", "many", "none"]


@pytest.mark.parametrize("seed", [1, 2])
def test_c_and_sql_agree_on_every_host(steady, database, seed):
    chance = random.Random(seed)
    offers = {f"h{number}": {name: chance.choice(values) for name, values in OFFERS.items()}
              for number in range(60)}
    hosts = dict(zip(offers, in_parallel(lambda name: join(steady, name, **offers[name])[0],
                                         offers, threads=8)))
    for group in ["one", *["few"] * 3, *["many"] * 20]:
        member = steady.place(group=group, cpu=0.001, memory_mb=1)
        hosts[member["owner_agent_id"]].run(member)  # or it would move between two verdicts
    for harm in (lambda name: steady.operate(name, "drain"),
                 lambda name: age_heartbeat(database, name),
                 lambda name: expire_lease(database, name)):
        for name in chance.sample(sorted(offers), 9):
            harm(name)

    def by_id(rows):
        return {row["id"]: row["verdict"] for row in rows}

    seen = set()
    for _ in range(100):
        request = {name: chance.choice(values) for name, values in REQUESTS.items()
                   if chance.random() < 0.3}
        request["group"] = chance.choice(GROUPS)
        row = json.dumps({**request, "group_name": request["group"]})
        in_c = by_id(steady.post("/v1/explain", request).expect()["hosts"])
        assert in_c == by_id(database.rows(VERDICT_IN_SQL, row)), request
        seen |= set(in_c.values())
    assert len(seen) == 10

    default = {"cpu": database.value("SELECT default_cpu()"),
               "memory_mb": database.value("SELECT default_memory_mb()")}
    assert steady.put("/v1/templates/x", {}).expect() == {"name": "x", **default}
    for sizes in None, {}, {"cpu": 2, "memory_mb": 1024}, {"disk_mb": 100}:
        request = {} if sizes is None else {"template": "base"}
        if request:
            steady.put("/v1/templates/base", sizes).expect()
        standing = steady.get("/v1/standing", limit=1000, **request)
        assert steady.get("/v1/fleet")["hosts"]["eligible"] == standing["hosts"]["eligible"]
        assert by_id(standing["items"]) \
            == by_id(steady.post("/v1/explain", request)["hosts"]) \
            == by_id(database.rows("TABLE host_standing"))
