"""Which host a request goes to, and what a refusal says."""

from collections import Counter

import pytest
from harness import Host
from harness.fleet import age_heartbeat, expire_lease, in_parallel, join, used

REASONS = ["draining", "stale_heartbeat", "expired_lease", "cannot_start", "constraint",
           "missing_feature", "missing_artifact", "spread", "insufficient_capacity", "kept_room"]


def only(reason, count=1):
    return {**dict.fromkeys(REASONS, 0), reason: count}


def test_placement_issues_a_generation_without_extending_the_lease(steady, database):
    [host] = join(steady, "a")
    expires_at = database.value("SELECT expires_at FROM agent_leases")
    sandbox = steady.place()
    assert (sandbox["status"], sandbox["owner_agent_id"]) == ("creating", "a")
    assert sandbox["fencing_token"] == sandbox["lease_gen"] > host.lease_gen
    assert database.rows("SELECT lease_gen, expires_at FROM agent_leases") == [
        {"lease_gen": sandbox["lease_gen"], "expires_at": expires_at}]


def test_empty_fleet_refuses_and_says_when_to_retry(steady):
    reply = steady.schedule()
    assert reply.expect(503, "no_eligible_host")["excluded"] == dict.fromkeys(REASONS, 0)
    assert int(reply.headers["Retry-After"]) >= 1


def test_refusal_counts_each_host_under_its_first_reason(steady, database):
    # Each host has its own fault and every later one.
    join(steady, "h0", "h1", "h2", "h3", region="us", memory_mb_total=1, cannot_start="no shim")
    join(steady, "h4", region="us", memory_mb_total=1)
    join(steady, "h5", region="eu", memory_mb_total=1)
    join(steady, "h6", region="eu", memory_mb_total=1, features=["f"])
    join(steady, "h7", region="eu", memory_mb_total=1, features=["f"], artifacts=["base"])
    steady.place(group="g", template="base", memory_mb=1)
    join(steady, "h8", region="eu", memory_mb_total=1, features=["f"], artifacts=["base"])
    join(steady, "h9", region="eu", features=["f"], artifacts=["base"], cpu_total=2)
    steady.place(region="eu")
    steady.schedule(region="eu", cpu=2, queue_seconds=600).expect(202)
    steady.operate("h0", "drain")
    for host_id in ("h0", "h1"):
        age_heartbeat(database, host_id)
    for host_id in ("h0", "h1", "h2"):
        expire_lease(database, host_id)

    request = {"region": "eu", "template": "base", "features": ["f"], "group": "g",
               "spread": "host"}
    refusal = steady.schedule(**request).expect(503, "no_eligible_host")
    assert refusal["excluded"] == dict.fromkeys(REASONS, 1)
    nearest = refusal["nearest_miss"]
    assert nearest["id"] in refusal["error"]
    assert steady.metric("tenure_refusals_total", reason=nearest["reason"]) == 1

    explained = steady.post("/v1/explain", request).expect()
    assert {host["id"]: host["verdict"] for host in explained["hosts"]} == {
        f"h{number}": reason for number, reason in enumerate(REASONS)}
    assert explained["hosts"][0]["id"] == nearest["id"]


@pytest.mark.parametrize("demand, short, enough, reason", [
    ({"region": "eu"}, {"region": "us"}, {"region": "eu"}, "constraint"),
    ({"labels": {"disk": "ssd", "os": "x"}}, {"labels": {"disk": "ssd", "os": "y"}},
     {"labels": {"disk": "ssd", "os": "x", "more": "z"}}, "constraint"),
    ({"stream_memory": True}, {}, {"stream_memory": True}, "constraint"),
    ({"on_host_loss": "replace"}, {"can_freeze": False}, {}, "constraint"),
    ({"features": ["f", "g"]}, {"features": ["f"]}, {"features": ["g", "h", "f"]},
     "missing_feature"),
    ({"disk_mb": 5}, {"disk_mb_total": 5}, {"disk_mb_total": 5, "features": ["disk_limit"]},
     "missing_feature"),
    ({"template": "py"}, {"artifacts": ["python"]}, {"artifacts": ["a", "py"]}, "missing_artifact"),
    ({"cpu": 2.001}, {"cpu_total": 2}, {"cpu_total": 2.001}, "insufficient_capacity"),
    ({"memory_mb": 8193}, {}, {"memory_mb_total": 8193}, "insufficient_capacity"),
    ({"resources": {"gpu": 2}}, {"resources": {"gpu": 1}}, {"resources": {"gpu": 2}},
     "insufficient_capacity"),
    ({}, {"net_slots_total": 0}, {"net_slots_total": 1}, "insufficient_capacity"),
], ids=["region", "labels", "streaming", "freezing", "features", "disk", "artifact", "cpu",
        "memory", "gpu", "slots"])
def test_request_goes_only_to_a_host_that_meets_it(steady, demand, short, enough, reason):
    join(steady, "short", **short)
    assert steady.schedule(**demand).expect(503, "no_eligible_host")["excluded"] == only(reason)
    join(steady, "enough", **enough)
    assert steady.place(**demand)["owner_agent_id"] == "enough"


def test_default_score_spreads(steady):
    join(steady, "a", "b", "c")
    owners = Counter(steady.place()["owner_agent_id"] for _ in range(9))
    assert owners == {"a": 3, "b": 3, "c": 3}


def test_burst_is_spread_too(steady):
    join(steady, "a", "b", "c", "d", cpu_total=64, memory_mb_total=65536)
    owners = Counter(in_parallel(lambda _: steady.place()["owner_agent_id"], range(64)))
    assert len(owners) == 4 and min(owners.values()) >= 12


def test_pack_fills_one_host_before_the_next(start_controller):
    controller = start_controller(steady=True, placement="pack")
    join(controller, "a", "b", "c", cpu_total=4)
    owners = Counter(controller.place()["owner_agent_id"] for _ in range(6))
    assert sorted(owners.values()) == [2, 4]


def test_host_that_streams_memory_wins_a_tie(steady):
    join(steady, "a", "z")
    join(steady, "m", stream_memory=True)
    steady.schedule(dry_run=True).expect()
    assert steady.place()["owner_agent_id"] == "m"


def test_template_sets_default_sizes_which_a_request_may_override(steady):
    join(steady, "a", artifacts=["big"])
    assert steady.put("/v1/templates/big", {"cpu": 2.5, "memory_mb": 2048}).status in (200, 201)
    assert steady.items("/v1/templates") == [{"name": "big", "cpu": 2.5, "memory_mb": 2048}]

    def sizes(**request):
        sandbox = steady.place(template="big", **request)
        return sandbox["cpu"], sandbox["memory_mb"]

    assert sizes() == (2.5, 2048)
    assert sizes(cpu=1) == (1, 2048)
    steady.delete("/v1/templates/big").expect(204)
    assert sizes() == (1, 512)


def test_dry_run_ranks_hosts_and_places_nothing(steady):
    assert steady.schedule(dry_run=True).expect().get("owner_agent_id") is None
    join(steady, "busy", cpu_used=6, memory_mb_used=6000)
    join(steady, "idle", "drained")
    steady.operate("drained", "drain")

    plan = steady.schedule(dry_run=True).expect()
    assert (plan["owner_agent_id"], plan["excluded"]) == ("idle", only("draining"))
    assert [host["id"] for host in plan["candidates"]] == ["idle", "busy"]
    assert plan["candidates"][0]["score"] > plan["candidates"][1]["score"]
    assert steady.items("/v1/sandboxes") == [] and used(steady, "idle") == (0, 0)


def test_cached_no_is_never_served(start_controller):
    # Ticks are 30 s apart, so only a read made for the request can show the host to `unaware`.
    steady, unaware = (start_controller(steady=True, interval="10m") for _ in range(2))
    for number in range(5):
        unaware.schedule(region=f"r{number}").expect(503, "no_eligible_host")
        Host(steady, f"h{number}", region=f"r{number}").join()
        assert unaware.place(region=f"r{number}")["owner_agent_id"] == f"h{number}"
    assert unaware.metric("tenure_negative_rereads_total", outcome="placed") == 5
    assert unaware.metric("tenure_negative_rereads_total", outcome="refused") == 5


def test_cached_yes_is_rechecked_when_placing(start_controller, database):
    steady, unaware = (start_controller(steady=True, interval="10m") for _ in range(2))
    spoilers = [
        lambda host: steady.operate(host.id, "drain"),
        lambda host: age_heartbeat(database, host.id),
        lambda host: host.release(),
        lambda host: host.heartbeat(labels={}),
        lambda host: host.heartbeat(region="elsewhere"),
        lambda host: host.heartbeat(can_freeze=False),
        lambda host: host.heartbeat(stream_memory=False),
        lambda host: host.heartbeat(artifacts=[]),
        lambda host: host.heartbeat(cpu_used=8, cpu_managed=0),
        lambda host: host.heartbeat(memory_mb_total=600),
        lambda host: host.heartbeat(net_slots_total=1),
        lambda host: host.heartbeat(resources={"gpu": 1}),
        lambda host: host.heartbeat(features=["f"]),
        lambda host: host.heartbeat(features=["disk_limit"]),
        lambda host: host.heartbeat(disk_mb_total=19),
    ]
    for number, spoil in enumerate(spoilers):
        shared = {"region": f"r{number}", "labels": {"a": "b"}, "stream_memory": True}
        [host] = join(steady, f"h{number}", artifacts=["t"], resources={"gpu": 2},
                      features=["f", "disk_limit"], disk_mb_total=20, **shared)
        request = {"template": "t", "on_host_loss": "replace", "resources": {"gpu": 1},
                   "features": ["f"], "disk_mb": 10, **shared}
        host.run(unaware.place(**request))
        spoil(host)
        assert unaware.schedule(**request).json.get("code") == "no_eligible_host", number
