"""Copies that are in no work list: the verdicts on them, and adopting or stopping them."""

import pytest
from harness.fleet import expire_lease, join, used, wait_ticks

VM = {"id": "vm", "cpu": 2, "memory_mb": 1024}


@pytest.fixture
def host(steady):
    return join(steady, "a")[0]


def orphans(controller, **filters):
    return [(item["agent_id"], item["id"]) for item in controller.items("/v1/orphans", **filters)]


def act(controller, action, **selection):
    return controller.post(f"/v1/orphans/{action}", selection).expect()


def test_only_a_stop_on_record_or_a_newer_copy_is_a_verdict(steady, host):
    copies = {name: host.run(steady.place(id=name))
              for name in ("stopping", "deleted", "failed", "superseded", "newer")}
    steady.delete("/v1/sandboxes/stopping")
    host.report(copies["deleted"], "deleted")
    host.report(copies["failed"], "failed")
    host.report(copies["newer"], "deleted")
    copies["superseded"]["fencing_token"] -= 1
    copies["newer"]["fencing_token"] += 1
    unknown = {**VM, "fencing_token": 5}

    assert host.inventory(*copies.values(), unknown) == {
        "stopping": "stop", "deleted": "stop", "superseded": "stop",
        "failed": "leave", "newer": "leave", "vm": "leave"}
    assert sorted(orphans(steady)) == [("a", "failed"), ("a", "newer"), ("a", "vm")]


def test_import_is_never_stopped_by_a_row_that_shares_its_id(steady, host):
    host.report(host.run(steady.place(id="vm")), "deleted")
    assert host.inventory(VM) == {"vm": "leave"}
    outcome = act(steady, "adopt", agent_id="a", id="vm")
    assert (outcome["applied"], [item["id"] for item in outcome["refused"]]) == (0, ["vm"])
    assert steady.status("vm") == "deleted"


def test_inventory_without_a_live_lease_gives_no_verdict(steady, host):
    copy = host.run(steady.place(id="s"))
    host.report(copy, "deleted")
    expire_lease(steady.database, "a")
    assert host.inventory(copy, VM) == {"s": "leave", "vm": "leave"}
    assert orphans(steady) == []


def test_inventory_replaces_the_hosts_own_orphans_only(steady, host):
    join(steady, "b")[0].inventory(VM)
    host.inventory(VM, {**VM, "id": "other"})
    host.inventory(VM, VM)
    assert sorted(orphans(steady)) == [("a", "vm"), ("b", "vm")]
    host.inventory()
    assert (orphans(steady), orphans(steady, agent_id="a")) == ([("b", "vm")], [])
    assert len(steady.events(kind="orphan_found")) == 3


def test_operator_stops_one_orphan_or_all(steady, host):
    copies = [VM, {**VM, "id": "other", "fencing_token": 7}]
    host.inventory(*copies)
    assert act(steady, "stop", agent_id="a", id="vm")["applied"] == 1
    for _ in range(2):
        assert host.inventory(*copies) == {"vm": "stop", "other": "leave"}
    act(steady, "stop", all=True)
    assert host.inventory(*copies) == {"vm": "stop", "other": "stop"}


def test_stop_does_not_pass_to_a_later_copy_of_the_same_name(steady, host):
    host.inventory(VM)
    act(steady, "stop", id="vm")
    host.inventory()
    assert host.inventory(VM) == {"vm": "leave"}


def test_acting_on_every_orphan_must_be_asked_for(steady, host):
    host.inventory(VM)
    for action in ("stop", "adopt"):
        steady.post(f"/v1/orphans/{action}").expect(400)
    assert host.inventory(VM) == {"vm": "leave"}


def test_adopted_import_gets_a_token_and_is_then_like_any_sandbox(steady, host):
    host.inventory(VM)
    assert act(steady, "adopt", agent_id="a") == {"applied": 1, "refused": []}
    [item] = host.work()["sandboxes"]
    assert (item["status"], item["adopted"], item["on_host_loss"]) == ("running", True, "keep")
    assert item["fencing_token"] > host.term
    assert (orphans(steady), used(steady, "a")) == ([], (2, 1024))

    # An inventory sent before the host saw that list.
    assert host.inventory(VM) == {"vm": "leave"}
    steady.delete("/v1/sandboxes/vm").expect(204)
    host.obey()
    assert (steady.status("vm"), used(steady, "a")) == ("deleted", (0, 0))


def test_adoption_keeps_the_token_and_supersedes_a_failed_row(steady, host):
    copy = host.run(steady.place(id="s"))
    steady.operate("a", "confirm-dead")
    steady.wait_status("s", "failed")
    steady.operate("a", "unfence")
    assert host.join().inventory(copy) == {"s": "leave"}
    assert act(steady, "adopt", id="s")["applied"] == 1
    adopted = steady.sandbox("s")
    assert (adopted["status"], adopted["fencing_token"]) == ("running", copy["fencing_token"])
    assert host.report(adopted, "paused")["applied"]
    assert steady.violations() == {}


def test_one_name_on_two_hosts_is_adopted_once(steady, host):
    host.inventory(VM)
    join(steady, "b")[0].inventory(VM)
    outcome = act(steady, "adopt", all=True)
    assert (outcome["applied"], len(outcome["refused"]), len(orphans(steady))) == (1, 1, 1)


def test_running_fleet_of_3000_vms_is_imported_without_touching_one(steady, database):
    hosts = join(steady, *(f"h{number}" for number in range(10)), cpu_total=301,
                 memory_mb_total=10**6, cpu_used=300, cpu_managed=0)
    for host in hosts:
        vms = [{"id": f"{host.id}-vm{number}", "cpu": 1, "memory_mb": 64} for number in range(300)]
        assert set(host.inventory(*vms).values()) == {"leave"}
    assert len(orphans(steady)) == 3000

    assert act(steady, "adopt", all=True) == {"applied": 3000, "refused": []}
    wait_ticks(database)
    for host in hosts:
        assert list(host.listed().values()) == ["running"] * 300
        host.heartbeat(cpu_managed=300).expect()
        assert used(steady, host.id) == (300, 300 * 64)
    assert orphans(steady) == [] and steady.violations() == {}
    steady.place()
