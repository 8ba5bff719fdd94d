"""When a `replace` sandbox is placed again, for each replace_when."""

import psycopg
import pytest
from harness import Host, run
from harness.fleet import join, pass_grace, pass_horizon, wait_owner, wait_ticks

OFFER = {"features": ["replace_when"], "can_freeze": False}


@pytest.fixture
def steady(start_controller):
    return start_controller(steady=True, interval="200ms", reclaim_rate=1000)


def start(controller, when="confirmed"):
    """`web` runs on host a, and b has room for it."""
    [a] = join(controller, "a", **OFFER)
    web = a.run(controller.place(id="web", on_host_loss="replace", replace_when=when))
    return a, *join(controller, "b", **OFFER), web


def stays(controller, database, status):
    controller.wait_status("web", status)
    wait_ticks(database, 4)
    row = controller.sandbox("web")
    assert (row["status"], row["owner_agent_id"], row["moves"]) == (status, "a", 0)


def moves(controller):
    wait_owner(controller, "web", "b")
    assert controller.violations() == {}


def test_request_is_checked_and_needs_the_feature_but_no_freezer(steady):
    error = steady.schedule(replace_when="silent").expect(400, "invalid_field")["error"]
    assert error == "replace_when needs on_host_loss=replace"
    steady.schedule(on_host_loss="replace", replace_when="never").expect(400, "invalid_field")

    join(steady, "old")
    plain = steady.place(id="plain", on_host_loss="replace")
    assert plain["replace_when"] == "frozen" and "replace_when" not in steady.place()
    steady.schedule(id="plain", on_host_loss="replace", replace_when="frozen").expect(200)
    request = {"on_host_loss": "replace", "replace_when": "confirmed"}
    assert "replace_when" in steady.schedule(**request).expect(503)["error"]

    steady.schedule(id="web", queue_seconds=600, **request).expect(202)
    [new] = join(steady, "new", **OFFER)
    new.run(steady.wait_status("web", "creating"))
    assert new.work(brief=True)["sandboxes"][0]["replace_when"] == "confirmed"


def test_confirmed_sandbox_waits_until_its_host_is_confirmed_dead(steady, database):
    _, b, _ = start(steady)
    pass_grace(database, alive=[b])
    stays(steady, database, "lost")
    assert "waiting for word" in steady.sandbox("web")["detail"]
    why = run("tenure", "why", "web", env={"TENURE_URL": steady.url}).stdout
    assert "tenure confirm-dead a\n" in why and "tenure confirm-stopped web --fencing-token" in why
    steady.delete("/v1/agents/a").expect(409, "host_in_use")
    steady.operate("a", "fence")
    stays(steady, database, "lost")

    steady.operate("a", "confirm-dead")
    moves(steady)


def test_drain_and_its_deadline_wait_for_the_host_to_say_stopped(steady, database):
    a, b, web = start(steady)
    steady.operate("a", "drain", move=True, deadline_seconds=0)
    steady.wait_status("web", "stopping")
    pass_grace(database, alive=[b])
    stays(steady, database, "stopping")

    assert a.join().report(web, "deleted")["applied"]
    moves(steady)


def test_word_on_a_new_holder_says_nothing_of_the_one_before(steady, database):
    _, b, web = start(steady)
    pass_grace(database, alive=[b])
    Host(steady, "a", **OFFER).join()
    stays(steady, database, "lost")
    steady.operate("a", "confirm-dead")
    stays(steady, database, "lost")

    steady.post("/v1/sandboxes/web/confirm-stopped", {"fencing_token": 1}).expect(409)
    done = run("tenure", "confirm-stopped", "web", "--yes", "--fencing-token", web["fencing_token"],
               env={"TENURE_URL": steady.url})
    assert done.returncode == 0, done.stderr
    moves(steady)
    assert database.value("SELECT count(*) FROM ended_copies") == 1


@pytest.mark.parametrize("rebooted", [True, False])
def test_word_outlasts_an_unfence_and_a_reboot_but_not_that_holders_return(steady, database,
                                                                           rebooted):
    a, b, web = start(steady)
    steady.operate("b", "drain")
    steady.operate("a", "drain")
    steady.operate("a", "confirm-dead")
    steady.wait_status("web", "lost")
    steady.operate("a", "unfence")
    pass_horizon(database, alive=[b])
    if rebooted:
        Host(steady, "a", **OFFER).join()
    else:
        a.join().run(web)
    pass_grace(database, alive=[b])

    steady.operate("b", "undrain")
    if rebooted:
        moves(steady)
    else:
        stays(steady, database, "lost")


def test_sandbox_that_never_ran_moves_without_confirmation(steady, database):
    [a] = join(steady, "a", **OFFER)
    web = steady.place(id="web", on_host_loss="replace", replace_when="confirmed")
    a.report(web, "starting")
    join(steady, "b", **OFFER)
    a.report(web, "failed", fault="host")
    moves(steady)

    join(steady, "c", **OFFER)
    steady.operate("b", "fence")
    wait_owner(steady, "web", "c")


def test_no_adoption_or_statement_takes_it_from_a_copy_that_may_run(steady, database):
    _, b, web = start(steady)
    b.inventory({"id": "web", "fencing_token": web["fencing_token"] + 10})
    assert steady.post("/v1/orphans/adopt", {"id": "web"})["refused"][0]["code"] == "id_conflict"
    stays(steady, database, "running")

    for change in ("holder = NULL, status = 'lost'", "replace_when = 'silent'",
                   "owner_agent_id = 'b', status = 'creating', cause = 'reclaimed'"):
        with pytest.raises(psycopg.errors.RaiseException, match="replace_when"):
            database.execute(f"SET LOCAL tenure.controller = on; UPDATE sandboxes SET {change}")


def test_silent_copy_that_a_drain_gave_up_is_stopped_though_it_has_no_successor(steady, database):
    a, b, web = start(steady, "silent")
    steady.operate("b", "drain")
    steady.operate("a", "drain", move=True, deadline_seconds=0)
    steady.wait_status("web", "stopping")
    pass_grace(database, alive=[b])
    steady.wait_status("web", "lost")
    assert a.join().inventory(web) == {"web": "stop"}
