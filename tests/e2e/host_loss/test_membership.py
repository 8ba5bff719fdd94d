"""Hosts that come and go: joining under a used id, leaving, and being forgotten."""

import pytest
from harness import Client, Host, wait_for
from harness.fleet import (age_heartbeat, expire_lease, join, pass_grace, pass_horizon, wait_owner,
                           wait_ticks)
from harness.tokens import client_for, secure


@pytest.fixture
def fleet(start_controller):
    """Steady, but with a round of forgetting five times a second."""
    return secure(start_controller(steady=True, interval="200ms", reclaim_rate=1000))


@pytest.fixture
def joiner(fleet):
    return client_for(fleet, "join", ephemeral=True)


def ask_to_join(joiner, host_id, holder):
    return joiner.post(f"/v1/agents/{host_id}/join", {"holder": holder})


def admit(joiner, host_id, holder="first", **offer):
    token = ask_to_join(joiner, host_id, holder).expect(201)["token"]
    return Host(Client(joiner.url, token), host_id, holder, **offer).join()


def is_known(fleet, host_id):
    return fleet.get(f"/v1/agents/{host_id}").status == 200


def await_a_round(fleet, joiner, database, alive=()):
    """Passes TTL and grace, and waits until a host that never made contact has been forgotten."""
    ask_to_join(joiner, "witness", "w").expect(201)
    pass_grace(database, alive)
    wait_for(lambda: not is_known(fleet, "witness"))


def test_ephemeral_host_is_forgotten_only_when_gone_and_empty(fleet, joiner, database):
    busy = admit(joiner, "busy")
    busy.run(fleet.place(id="s"))
    empty, alive = admit(joiner, "empty"), admit(joiner, "alive")
    admit(client_for(fleet, "join"), "lasting")
    await_a_round(fleet, joiner, database, [alive])
    wait_for(lambda: not is_known(fleet, "empty"))
    assert {host["id"]: host.get("ephemeral") for host in fleet.items("/v1/agents")} \
        == {"busy": True, "alive": True, "lasting": None}

    wait_for(lambda: empty.lease().status == 401)
    empty.heartbeat().expect(401, "host_forgotten")
    assert not is_known(fleet, "empty")
    fleet.delete("/v1/sandboxes/s").expect(204)
    wait_for(lambda: not is_known(fleet, "busy"))
    assert fleet.violations() == {}


def test_wall_clock_alone_makes_no_host_gone(fleet, joiner, database):
    admit(joiner, "a")
    expire_lease(database, "a")
    age_heartbeat(database, "a")
    wait_ticks(database, 10)
    ask_to_join(joiner, "a", "second").expect(409, "host_exists")
    assert fleet.host("a")["stale"]


def test_reused_id_repeats_no_generation_though_the_clock_is_behind(fleet, joiner, database):
    old = admit(joiner, "a")
    database.execute("UPDATE agent_leases SET lease_gen = lease_gen + 1e12")
    old.join().post("leave").expect()
    assert admit(joiner, "a", "second").term > old.lease_gen
    assert fleet.place()["fencing_token"] > old.lease_gen


def test_fresh_disk_gets_the_id_only_once_the_old_host_is_gone(fleet, database):
    joiner = client_for(fleet, "join")
    old = admit(joiner, "a")
    copy = old.run(fleet.place(id="s", on_host_loss="replace"))
    old.client.post("/v1/agents/a/drain").expect()
    fleet.put("/v1/agents/a/fence-target", {"plug": "old-machine"}).expect()
    assert "live host" in ask_to_join(joiner, "a", "second").text
    old.release()
    ask_to_join(joiner, "a", "second").expect(409, "host_exists")

    pass_horizon(database)
    new = admit(joiner, "a", "second")
    ask_to_join(joiner, "a", "third").expect(409, "host_exists")
    wait_for(lambda: old.lease().status == 401)
    assert not fleet.host("a")["draining"] and "power_fence" not in fleet.host("a")
    wait_ticks(database)
    assert new.listed() == {}  # the old copy has its grace

    pass_grace(database, [new])
    wait_for(lambda: fleet.sandbox("s")["fencing_token"] > copy["fencing_token"])
    assert fleet.violations() == {}


def test_join_token_cannot_end_a_silent_hosts_work_or_replace_an_admins_token(fleet, joiner,
                                                                              database):
    admit(joiner, "keeps").run(fleet.place(id="s"))
    Host(client_for(fleet, "host", agent_id="given"), "given").join()
    admit(client_for(fleet, "join"), "barred")
    fleet.operate("barred", "fence")
    pass_grace(database)
    for host_id, cause in ("keeps", "confirm-dead"), ("given", "an admin"), ("barred", "unfence"):
        assert cause in str(ask_to_join(joiner, host_id, "second").expect(409, "host_exists"))
    fleet.wait_status("s", "lost")


def test_host_leaves_only_when_nothing_can_be_running_on_it(fleet, joiner, database):
    host = admit(joiner, "a")
    copy = host.run(fleet.place(id="s", on_host_loss="replace"))
    host.inventory({"id": "stray"})
    assert host.client.get("/v1/agents/a/leave").expect() == {"copies": 2, "waits": [
        {"sandbox_id": "s", "waits_for": "room"}, {"sandbox_id": "stray", "waits_for": "operator"}]}
    host.inventory()
    host.post("leave").expect(409, "host_in_use")

    host.client.post("/v1/agents/a/drain", {"move": True, "deadline_seconds": 0}).expect()
    fleet.wait_status("s", "stopping")
    host.post("leave").expect(409, "host_in_use")
    host.report(copy, "deleted")
    assert host.post("leave").expect()["forgotten"] is False

    [heir] = join(fleet, "heir")
    heir.run(wait_owner(fleet, "s", "heir"))
    pass_horizon(database, [heir])
    wait_for(lambda: not is_known(fleet, "a"))
    assert fleet.violations() == {}


def test_host_that_has_left_is_not_registered_again_by_a_late_request(fleet, joiner):
    host = admit(joiner, "a")
    assert host.post("leave").expect()["forgotten"]
    wait_for(lambda: host.heartbeat().status == 401, every=0)
    assert not is_known(fleet, "a")
    wait_for(lambda: ("forget", "left") in {(event["kind"], event["cause"])
                                            for event in fleet.events()})


def test_leaving_sheds_no_fence(fleet, joiner):
    host = admit(joiner, "a")
    fleet.operate("a", "fence")
    host.post("leave").expect(409, "fenced_by_operator")
    assert fleet.host("a")["barred"]


def test_forget_just_after_confirm_dead_works_or_says_what_to_wait_for(steady):
    [host] = join(steady, "a")
    host.run(steady.place(id="s", on_host_loss="replace"))
    steady.operate("a", "confirm-dead")
    assert "wait until they have" in str(steady.delete("/v1/agents/a").expect(409, "host_in_use"))

    join(steady, "b", "idle", cpu_total=1)
    wait_for(lambda: steady.delete("/v1/agents/a").status == 204)
    [idle] = {"b", "idle"} - {steady.sandbox("s")["owner_agent_id"]}
    steady.operate(idle, "confirm-dead")
    steady.delete(f"/v1/agents/{idle}").expect(204)
