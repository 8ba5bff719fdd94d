"""Groups, and the spread that keeps their members apart at every placement."""

import json
import re

import pytest
from harness import run, wait_for
from harness.fleet import in_parallel, join, pass_grace, wait_owner, wait_ticks
from harness.metrics import parse_metrics
from harness.source import STATEMENTS

WEB = {"group": "web", "spread": "zone"}
SERVICE = {**WEB, "on_host_loss": "replace"}


def zones(controller, *names, **offer):
    """Hosts that are each in the zone of their name's first letter."""
    return {name: join(controller, name, labels={"zone": name[0]}, **offer)[0] for name in names}


def zones_of(sandboxes):
    return sorted(sandbox["owner_agent_id"][0] for sandbox in sandboxes)


def test_spread_refuses_with_a_reason_of_its_own_and_only_within_a_project(admin, red, blue):
    join(admin, "a", "b", region="eu")
    join(admin, "c")
    assert {red.place(group="web", spread="host")["owner_agent_id"] for _ in "abc"} == set("abc")
    refusal = red.ask(group="web", spread="host").expect(503, "no_eligible_host")
    assert refusal["excluded"]["spread"] == 3 and refusal["retryable"]
    assert refusal["error"].endswith("already has a member of the group web")
    assert red.ask(group="web", spread="host", dry_run=True).expect()["excluded"]["spread"] == 3
    assert parse_metrics(admin.get("/metrics").body.decode())[
        'tenure_refusals_total{reason="spread"}'] == 1

    blue.place(group="web", spread="region")
    why = run("tenure", "why", "--group", "web", "--spread", "region",
              env={"TENURE_URL": admin.url, "TENURE_TOKEN": admin.token}).stdout
    assert "has no region to spread by" in why and "eligible hosts: 2" in why
    assert "is in region eu, where the group web already has a member" \
        in blue.ask(group="web", spread="region").expect(503)["error"]

    red.place(group="other", spread="host")
    red.place(group="web")
    assert len(red.items("/v1/sandboxes", group="web")) == 4
    for route in "schedule", "sandboxes", "explain":
        refusal = admin.post(f"/v1/{route}", {"spread": "host"}).expect(400)
        assert "needs a group" in refusal["error"]
    assert "key of a label" in red.ask(group="web", spread="zone=a").expect(400)["error"]


def test_burst_through_two_controllers_puts_one_member_in_each_zone(admin, red, second):
    zones(admin, *(zone + number for zone in "abc" for number in "123"))
    clients = [red, red.at(second)]
    replies = in_parallel(lambda n: clients[n % 2].ask(group=f"g{n // 8}", spread="zone"),
                          range(64))
    for start in range(0, 64, 8):
        batch = replies[start:start + 8]
        assert zones_of(reply.json for reply in batch if reply.status == 201) == list("abc")
        assert [reply["excluded"]["spread"] for reply in batch if reply.status != 201] == [9] * 5


def as_controller(connection, database, name, *items):
    """Runs a statement that places, without the controller's choice before it."""
    timers = dict.fromkeys(("renew_interval_ms", "lease_ttl_ms", "stale_after_ms", "tick_ms",
                            "claim_timeout_ms", "deadline_ms"), "1800000")
    version = str(database.value("SELECT version FROM schema_logic"))
    for each, argument in (("begin", {**timers, "scans": "false", "lane": "writes",
                                      "logic_version": version}),
                           ("lock_quotas", items), (name, items)):
        sql = STATEMENTS[each].replace("%", "%%").replace("$1", "%(items)s::json")
        cursor = connection.execute(re.sub(r"\$[2-5]", "'{}'::text[]", sql),
                                    {"items": json.dumps(argument)})
    return cursor.rowcount


def new_member(name, host):
    return {"id": name, "agent_id": host, "project": "red", "cpu": 1, "memory_mb": 1,
            "on_host_loss": "keep", "grace_seconds": 1, **WEB}


def test_member_that_is_not_yet_committed_is_neither_joined_nor_a_reason_to_refuse(
        admin, red, database, background):
    zones(admin, "a1", "a2")
    for outcome, status in ("rollback", 201), ("commit", 503):
        with database.connect() as first:
            assert as_controller(first, database, "place", new_member("first", "a2")) == 1
            with database.connect() as other:
                assert as_controller(other, database, "place", new_member("other", "a1")) == 0
            asked = background(red.ask, outcome, **WEB)
            wait_ticks(database, 2)
            assert not asked.done()
            getattr(first, outcome)()
        asked.result().expect(status)
        red.delete(f"/v1/sandboxes/{outcome}")


@pytest.mark.parametrize("statement", ["place", "dequeue", "move"])
def test_each_statement_that_places_checks_the_spread_within_its_batch(
        admin, red, database, statement):
    hosts = zones(admin, "x1", "y1")
    if statement == "move":
        members = [red.place(**SERVICE) for _ in hosts]
        for name in hosts:
            admin.operate(name, "drain")
    else:
        members = [red.queue(region="mars", **WEB) for _ in hosts]
    zones(admin, "a1", "a2")
    admin.stop()
    database.execute("UPDATE agents SET region = 'mars', stale_noted = id > 'b'")
    items = [new_member(host, host) if statement == "place" else {**member, "agent_id": host}
             for member, host in zip(members, ("a1", "a2"))]
    with database.connect() as connection:
        assert as_controller(connection, database, statement, *items) == 1
    with database.connect() as connection:
        assert as_controller(connection, database, statement, *items[::-1]) == 0
    admin.start().wait_ready()


def test_lost_member_holds_its_place_against_others_but_not_against_itself(admin, red, database):
    hosts = zones(admin, "a1", "b1")
    members = {member["owner_agent_id"]: member for member in (red.place(**SERVICE) for _ in hosts)}
    for name, member in members.items():
        hosts[name].run(member)
    lost = members["a1"]["id"]
    spare = zones(admin, "b2", cpu_total=64)["b2"]
    small = zones(admin, "a2", cpu_total=0.5)["a2"]
    pass_grace(database, alive=[hosts["b1"], spare, small])
    admin.wait_status(lost, "lost")
    assert red.why_lost(lost)["waits_for"]["excluded"]["spread"] == 2
    assert red.ask(cpu=0.5, **WEB).expect(503)["excluded"]["spread"] == 3
    small.heartbeat(cpu_total=1).expect()
    wait_owner(admin, lost, "a2")


def test_queued_member_keeps_no_room_and_is_placed_when_another_leaves_its_zone(admin, red, blue):
    hosts = zones(admin, "a1", cpu_total=1)
    red.place("first", **WEB)
    hosts |= zones(admin, "a2", cpu_total=2)
    for name in "second", "third":
        red.queue(name, cpu=2, **WEB)
    waiting = red.why("second")
    assert waiting["waits_for"]["excluded"]["spread"] == 2 and "kept_on" not in waiting
    blue.end(blue.place(cpu=2)["id"])

    red.end("first")
    assert red.placed("second")["owner_agent_id"] == "a2"
    zones(admin, "a3")
    assert red.why("third")["waits_for"]["excluded"]["spread"] == 3
    hosts["a2"].heartbeat(labels={"zone": "b"}).expect()
    assert red.placed("third")["owner_agent_id"] == "a3"


# Drains.

def serve_from_each(client, hosts, **request):
    """A running member on each host, by the host's id."""
    members = [client.place(group="web", spread="host", on_host_loss="replace", **request)
               for _ in hosts]
    return {each["owner_agent_id"]: hosts[each["owner_agent_id"]].run(each) for each in members}


def test_drains_move_one_member_at_a_time_and_wait_until_it_serves(admin, red, second, database):
    offer = {"features": ["ports"], "resources": {"published_ports": 9}}
    hosts = zones(admin, "a", "b", "c", **offer)
    members = serve_from_each(red, hosts, ports=[80])
    for name in hosts:
        admin.operate(name, "drain", move=True)
    assert admin.host("a")["drain_waits"] == [
        {"sandbox_id": members["a"]["id"], "group": "web", "waits_for": "room"}]
    spares = zones(admin, "x", "y", "z", **offer)

    while hosts:
        [moving] = wait_for(lambda: red.having("stopping"))
        old = red.sandbox(moving)["owner_agent_id"]
        wait_ticks(database, 2)
        assert red.having("stopping") == [moving]
        hosts.pop(old).obey()
        moved = wait_for(lambda: red.items("/v1/sandboxes", status="creating"))[0]
        spare = spares.pop(moved["owner_agent_id"])
        spare.run(moved)
        wait_ticks(database, 2)
        assert red.having("stopping") == []
        for name in hosts:
            assert f"waits for {moving} of the group web to serve again" in run(
                "tenure", "why", name,
                env={"TENURE_URL": admin.url, "TENURE_TOKEN": admin.token}).stdout
        assert spare.report(moved, "running", accepting=True,
                            endpoints=[{"port": 80, "address": "127.0.0.1:1"}])["applied"]


def test_deadline_does_not_wait_for_a_members_turn(admin, red):
    hosts = zones(admin, "a", "b")
    members = serve_from_each(red, hosts)
    zones(admin, "x", "y")
    admin.operate("a", "drain", move=True)
    admin.wait_status(members["a"]["id"], "stopping")
    admin.operate("b", "drain", move=True, deadline_seconds=0.2)
    assert admin.wait_status(members["b"]["id"], "stopping")["cause"] == "drain_deadline"


def test_queue_does_not_take_the_room_that_a_drain_waits_for(admin, red, blue, database):
    [old] = join(admin, "old", cpu_total=2)
    old.run(red.place("service", cpu=2, on_host_loss="replace"))
    join(admin, "new", cpu_total=2)
    jobs = [blue.place()["id"] for _ in range(2)]
    blue.queue("next")
    admin.operate("old", "drain", move=True)
    wait_for(lambda: red.get("/v1/sandboxes/service/queue").json.get("kept_on") == "new")
    for job in jobs:
        blue.end(job)
    admin.wait_status("service", "stopping")
    wait_ticks(database, 2)
    old.obey()
    wait_owner(admin, "service", "new")
    assert blue.having("queued") == ["next"]
