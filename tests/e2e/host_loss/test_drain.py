"""Named holds, and drains that move or stop what a host runs."""

from harness import Host, wait_for
from harness.fleet import join, pass_horizon, standing, used, wait_owner, wait_ticks


def holds(controller, host_id):
    return sorted(hold["name"] for hold in controller.host(host_id)["holds"])


def test_drain_stops_new_work_and_nothing_else(steady):
    [host] = join(steady, "a")
    term = host.term
    sandbox = host.run(steady.place(on_host_loss="replace"))
    [hold] = steady.operate("a", "drain", reason="new kernel")["holds"]
    assert (hold["name"], hold["reason"]) == ("default", "new kernel")

    assert steady.schedule().expect(503)["excluded"]["draining"] == 1
    join(steady, "spare")
    wait_ticks(steady.database)
    assert host.lease().expect()["term"] == term
    assert host.heartbeat().expect()["draining"]
    assert standing(steady, "a") == {"draining"}
    assert host.listed() == {sandbox["id"]: "running"}
    assert host.report(sandbox, "paused")["applied"]


def test_host_drains_while_any_hold_stands_through_reboots_and_restarts(steady, database):
    join(steady, "a")
    steady.operate("a", "drain", hold="kernel")
    steady.operate("a", "drain", hold="disk")
    steady.operate("a", "undrain", hold="kernel")
    pass_horizon(database)
    join(steady, "a")
    steady.restart(kill=True)

    assert (standing(steady, "a"), holds(steady, "a")) == ({"draining"}, ["disk"])
    steady.schedule().expect(503, "no_eligible_host")
    assert not steady.operate("a", "undrain", hold="disk")["draining"]
    steady.place()


def test_drain_and_undrain_may_be_repeated(steady):
    join(steady, "a")
    for action, expected in [("drain", ["default"])] * 2 + [("undrain", [])] * 2:
        steady.operate("a", action)
        assert holds(steady, "a") == expected


def test_lifting_the_wrong_hold_shows_those_that_stand(steady):
    join(steady, "a")
    steady.operate("a", "drain", hold="kernel")
    host = steady.operate("a", "undrain")
    assert host["draining"] and [hold["name"] for hold in host["holds"]] == ["kernel"]


def test_host_can_be_drained_before_its_first_contact_but_not_by_a_typo(steady):
    for action in ("drain", "undrain", "fence", "unfence", "confirm-dead"):
        steady.post(f"/v1/agents/new/{action}").expect(404, "unknown_host")
    steady.operate("new", "drain", register=True)
    assert Host(steady, "new").join().heartbeat()["draining"]
    steady.schedule().expect(503, "no_eligible_host")


def test_moving_drain_places_again_only_after_the_copy_is_seen_stopped(steady, database):
    [host] = join(steady, "a")
    host.run(steady.place(id="kept"))
    moving = host.run(steady.place(id="moving", on_host_loss="replace"))
    [spare] = join(steady, "spare")
    steady.operate("a", "drain", move=True)

    wait_for(lambda: host.listed() == {"kept": "running", "moving": "stopping"})
    wait_ticks(database)
    assert spare.listed() == {}

    assert host.report(moving, "deleted")["applied"]
    moved = wait_owner(steady, "moving", "spare")
    assert moved["fencing_token"] > moving["fencing_token"]
    spare.run(moved)
    assert not host.report(moving, "deleted")["applied"]
    assert (host.listed(), spare.listed()) == ({"kept": "running"}, {"moving": "running"})
    assert used(steady, "a") == used(steady, "spare") == (1, 512)
    assert steady.violations() == {}


def test_moving_drain_does_not_give_up_a_sandbox_that_fits_nowhere(steady, database, live_host):
    live_host(steady, "a", obey=True)
    steady.place(id="moving", on_host_loss="replace")
    steady.wait_status("moving", "running")
    steady.operate("a", "drain", move=True)
    wait_ticks(database, 5)
    assert steady.status("moving") not in ("deleted", "failed")
    join(steady, "spare")
    wait_owner(steady, "moving", "spare")


def test_sandbox_deleted_while_it_is_being_moved_stays_deleted(steady, database):
    [host] = join(steady, "a")
    host.run(steady.place(id="moving", on_host_loss="replace"))
    [spare] = join(steady, "spare")
    steady.operate("a", "drain", move=True)
    steady.wait_status("moving", "stopping")
    steady.delete("/v1/sandboxes/moving").expect(204)
    host.obey()
    wait_ticks(database)
    assert (steady.status("moving"), spare.listed()) == ("deleted", {})


def test_deadline_stops_what_is_left_and_only_on_that_host(steady, database):
    [early] = join(steady, "early", region="early")
    [late] = join(steady, "late", region="late")
    early.run(steady.place(id="e", region="early"))
    late.run(steady.place(id="l", region="late"))
    steady.operate("late", "drain", deadline_seconds=3600)
    steady.operate("early", "drain", deadline_seconds=1)
    steady.restart(kill=True)

    steady.wait_status("e", "stopping")
    early.obey()
    assert (steady.status("e"), steady.status("l")) == ("deleted", "running")
