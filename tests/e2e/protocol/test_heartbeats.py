"""Heartbeats: registration, the offer, and their independence from leases."""

from harness import Host, wait_for
from harness.fleet import (age_heartbeat, expire_lease, granted, in_parallel, join, standing,
                           wait_ticks)


def test_first_heartbeat_registers_a_host_that_is_fresh_but_fenced(steady):
    reply = Host(steady, "a", region="eu").heartbeat().expect()
    assert reply == {"draining": False, "fenced": True, "interval_ms": 5000}
    assert standing(steady, "a") == {"fenced"}
    assert steady.host("a")["region"] == "eu"


def test_first_lease_registers_a_host_that_is_leased_but_stale(steady):
    Host(steady, "a").lease().expect()
    assert standing(steady, "a") == {"stale"}
    assert "heartbeat_at" not in steady.host("a")


def test_plain_curl_needs_no_holder_and_no_body(steady):
    steady.post("/v1/agents/a/heartbeat", b'{"cpu_total": 2, "memory_mb_total": 1024}',
                headers={"Content-Type": "application/x-www-form-urlencoded"}).expect()
    steady.post("/v1/agents/a/lease").expect()
    sandbox = steady.post("/v1/schedule").expect(201)
    work = steady.get("/v1/agents/a/work").expect()
    assert [item["id"] for item in work["sandboxes"]] == [sandbox["id"]]
    Host(steady, "a").lease().expect(409, "lease_held")


def test_heartbeat_replaces_the_whole_offer(steady):
    host = Host(steady, "a")
    offer = {"cpu_total": 2.5, "region": "eu", "labels": {"disk": "ssd"}, "artifacts": ["base"],
             "resources": {"gpu": 2}, "stream_memory": True, "net_slots_total": 7}
    host.heartbeat(**offer).expect()
    shown = steady.host("a")
    assert {field: shown[field] for field in offer} == offer

    host.heartbeat().expect()
    shown = steady.host("a")
    assert (shown["cpu_total"], shown["net_slots_total"]) == (8, 16384)
    assert not any(map(shown.get, ["region", "labels", "artifacts", "resources", "stream_memory"]))


def test_heartbeats_do_not_renew_the_lease(controller):
    host = Host(controller, "a")
    granted(host.lease)
    wait_for(lambda: granted(host.heartbeat)["fenced"])
    wait_for(lambda: host.heartbeat() and standing(controller, "a") == {"fenced"})


def test_renewals_do_not_freshen_the_heartbeat(controller):
    host = Host(controller, "a")
    granted(host.lease)
    granted(host.heartbeat)
    wait_for(lambda: host.lease() and standing(controller, "a") == {"stale"})


def test_heartbeat_leaves_the_lease_row_as_it_was(steady, database):
    [host] = join(steady, "a")
    query = "SELECT lease_gen, expires_at FROM agent_leases"
    before = database.rows(query)
    host.heartbeat().expect()
    assert database.rows(query) == before


def test_unknown_fields_from_a_newer_agent_are_listed_as_ignored(steady):
    host = Host(steady, "a")
    assert host.heartbeat(humidity=40).expect()["ignored"] == ["humidity"]
    assert host.lease(mood="good").expect()["ignored"] == ["mood"]


def test_repeats_of_one_new_host_in_one_batch_all_succeed(steady):
    hosts = [Host(steady, f"h{number % 4}", holder="same") for number in range(64)]
    assert {reply.status for reply in in_parallel(Host.heartbeat, hosts)} == {200}
    generations = [reply.expect()["lease_gen"] for reply in in_parallel(Host.lease, hosts)]
    assert len(set(zip((host.id for host in hosts), generations))) == 64
    assert len(steady.events(kind="host_registered")) == 4


def test_hosts_are_listed_in_pages_and_by_filter(steady, database):
    join(steady, "a", "b", "c", region="eu", labels={"disk": "ssd", "rack": "1"})
    join(steady, "d", "e", region="us", labels={"disk": "ssd"})
    age_heartbeat(database, "a")
    expire_lease(database, "b")
    steady.operate("d", "drain")

    def listed(**filters):
        return "".join(host["id"] for host in steady.items("/v1/agents", **filters))

    assert len(steady.get("/v1/agents", limit=2)["items"]) == 2
    assert listed(limit=2) == "abcde"
    assert (listed(stale=True), listed(fenced=True), listed(draining=True)) == ("a", "b", "d")
    assert listed(stale=False, fenced=False, region="eu") == "c"
    assert listed(labels="disk=ssd,rack=1") == "abc"
    steady.get("/v1/agents/nobody").expect(404, "unknown_host")


def test_hovering_heartbeats_count_as_flaps_and_evict_nothing(steady, database):
    [host] = join(steady, "a")
    sandbox = host.run(steady.place(on_host_loss="replace", grace_seconds=0))
    join(steady, "spare")
    for flaps in (1, 2, 3):
        wait_ticks(database, 2)
        age_heartbeat(database, "a")
        wait_for(lambda: len(steady.events(agent_id="a", kind="host_stale")) == flaps)
        wait_for(lambda: steady.metric("tenure_hosts_excluded", reason="stale_heartbeat") == 1)
        host.heartbeat().expect()
        wait_for(lambda: steady.metric("tenure_host_flaps_total") == flaps)
    assert host.listed() == {sandbox["id"]: "running"}
