"""The agent against a controller whose messages are old, late, broken or missing."""

import contextlib
import re
import threading

import pytest

from harness import holds_for, wait_for
from harness.agent import state_of
from harness.scripted import ScriptedController

REPLACE = {"on_host_loss": "replace", "grace_seconds": 0}
NO_ANSWERS = {
    "error": b'HTTP/1.1 500 Oops\r\nContent-Length: 28\r\n\r\n{"error":"x","code":"fault"}',
    "page": b"HTTP/1.1 200 OK\r\nContent-Length: 20\r\n\r\n<html>Sign in</html>",
    "half": b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"term":1000,"sandboxes":[]',
    "other json": b'HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n{"term":1000}',
}


@pytest.fixture
def script(cleanup):
    return cleanup.enter_context(contextlib.closing(ScriptedController()))


@pytest.fixture
def agent(script, start_agent):
    agent = start_agent(script, wait=False)
    wait_for(lambda: script.bodies("inventory"))
    return agent


def listed(script):
    return [(copy["id"], copy["fencing_token"])
            for copy in script.bodies("inventory")[-1]["sandboxes"]]


def shorten_lease(script):
    """Call it once the copies run, since one whose deadline passes first is never started."""
    script.ttl_ms = 1500
    last_long = next(script.generations)
    wait_for(lambda: script.bodies("lease")[-1].get("lease_gen", 0) > last_long)
    script.wait_calls("work", 2)  # by when the shims have been told


def hold_claims(script, cleanup, apply=True):
    """Gives two events: one set when a claim has arrived, and one to set to have it answered."""
    arrived, answer = threading.Event(), threading.Event()
    cleanup.callback(answer.set)

    def hold(body):
        if body["status"] == "starting":
            arrived.set()
            answer.wait()
            return {"applied": True} if apply else None
    script.overrides["status"] = hold
    return arrived, answer


def test_errors_pages_and_half_replies_stop_nothing(script, agent):
    row = script.run(command="exec sleep 600")
    pids = agent.pids(row["id"])
    for reply in NO_ANSWERS.values():
        for route in "work", "lease", "heartbeat", "inventory", "status":
            script.overrides[route] = lambda _, reply=reply: reply
        script.wait_calls("work")
        script.wait_calls("lease", 1)
    script.overrides.clear()
    script.run()
    assert agent.pids(row["id"]) == pids
    assert row["status"] == "running"
    assert all(not body["sandboxes"] for body in script.bodies("inventory"))


def test_a_list_from_before_the_placement_stops_nothing(script, agent):
    old = script.work_list()
    row = script.run(command="exec sleep 600")
    pids = agent.pids(row["id"])
    script.overrides["work"] = lambda _: (script.wait_calls("lease", 1), old)[1]
    wait_for(lambda: listed(script) == [(row["id"], row["fencing_token"])])
    script.wait_calls("inventory", 2)
    script.overrides.clear()
    wait_for(lambda: listed(script) == [])
    assert agent.pids(row["id"]) == pids
    assert row["status"] == "running"


def test_only_a_verdict_on_that_very_copy_stops_it(script, agent):
    row = script.run()
    verdict = {"id": row["id"], "fencing_token": row["fencing_token"] + 1, "verdict": "stop"}
    script.overrides["inventory"] = lambda _: {"verdicts": [verdict]}
    del script.rows[row["id"]]
    script.wait_calls("inventory")
    assert agent.pids(row["id"])
    verdict["fencing_token"] = row["fencing_token"]
    wait_for(lambda: not agent.shims() and listed(script) == [])


def test_a_copy_outside_the_list_is_used_but_not_managed(script, agent):
    kept, stray = script.run(cpu=0.25, memory_mb=100), script.run(cpu=2, memory_mb=30)
    del script.rows[stray["id"]]
    wanted = {"cpu_used": 2.25, "memory_mb_used": 130, "net_slots_used": 2,
              "cpu_managed": kept["cpu"], "memory_mb_managed": 100, "net_slots_managed": 1}
    wait_for(lambda: wanted.items() <= script.bodies("heartbeat")[-1].items())


def test_a_list_of_another_term_starts_and_stops_nothing(script, agent):
    running = script.run()
    script.list_term = script.term - 1
    script.wait_calls("work", 2)
    script.put(running, status="stopping")
    waiting = script.place()
    script.wait_calls("work")
    assert (running["status"], waiting["status"]) == ("stopping", "creating")
    assert set(agent.shims()) == {(running["id"], running["fencing_token"])}


def test_renewals_do_not_move_a_deadline_without_a_list_of_their_term(script, agent):
    row = script.run(**REPLACE, command="exec sleep 600")
    shorten_lease(script)
    script.term = next(script.generations)
    wait_for(lambda: agent.frozen(row["id"]))
    script.wait_calls("lease")
    assert agent.frozen(row["id"])
    script.list_term = script.term
    wait_for(lambda: agent.pids(row["id"]) and not agent.frozen(row["id"]))


def test_renewals_do_not_move_the_deadline_of_an_orphan(script, agent):
    row = script.run(**REPLACE, command="exec sleep 600")
    shorten_lease(script)
    del script.rows[row["id"]]
    wait_for(lambda: agent.frozen(row["id"]))


def test_nothing_starts_before_its_claim_applies(script, agent):
    script.overrides["status"] = lambda _: {"applied": False, "reason": "lease_expired"}
    row = script.place(command="touch began; exec sleep 600")
    script.wait_calls("status")
    copy = agent.state_dir / "copies" / f"{row['id']}@{row['fencing_token']}"
    assert (copy / "claim").exists()
    holds_for(lambda: not (copy / "work/began").exists(), 0.5)
    script.overrides.clear()
    script.wait_status(row, "running")
    wait_for((copy / "work/began").exists)


@pytest.mark.parametrize("ending", ["moved", "stopped", "agent killed"])
def test_a_sandbox_built_for_a_claim_that_never_applies_goes_unused(script, agent, ending):
    script.overrides["status"] = lambda _: {"applied": False, "reason": "not_owner"}
    row = script.place(command="touch began; exec sleep 600")
    built = wait_for(lambda: agent.pids(row["id"]))
    if ending == "moved":
        del script.rows[row["id"]]
    elif ending == "stopped":
        script.put(row, status="stopping")
    else:
        agent.kill()
    wait_for(lambda: not any(map(state_of, built)) and not agent.shims())
    assert not list(agent.state_dir.glob("copies/*/work/began"))
    assert not list(agent.state_dir.glob("copies/*/state"))
    wait_for(lambda: ending == "agent killed" or not list(agent.state_dir.glob("copies/*/work")))


def test_a_claim_answered_after_the_stop_starts_nothing(script, agent, cleanup):
    arrived, answer = hold_claims(script, cleanup)
    row = script.place()
    assert arrived.wait(30)
    script.put(row, status="stopping")
    wait_for(lambda: not list(agent.state_dir.glob("copies/*")))
    answer.set()
    script.wait_status(row, "deleted")
    assert not list(agent.state_dir.glob("copies/*"))


def test_a_claim_answered_in_a_later_term_starts_nothing(script, agent, cleanup):
    arrived, answer = hold_claims(script, cleanup)
    row = script.place(**REPLACE)
    assert arrived.wait(30)
    script.term = next(script.generations)
    agent.wait_log(f"holding the lease.*term={script.term}")
    del script.rows[row["id"]]
    script.list_term = script.term
    answer.set()
    script.wait_calls("lease")
    assert not list(agent.state_dir.glob("copies/*/state"))


def test_a_claim_that_applied_as_the_agent_died_is_started_once(script, agent, cleanup):
    arrived, answer = hold_claims(script, cleanup, apply=False)
    row = script.place(command="exec sleep 600")
    assert arrived.wait(30)
    agent.kill()
    answer.set()
    script.wait_status(row, "starting")
    agent.start()
    script.wait_status(row, "running")
    assert len(agent.shims()) == 1


def test_a_copy_that_the_last_agent_gave_back_is_claimed_again_before_it_starts(script,
                                                                                start_agent):
    """That report may still be on its way. Only a write with a later generation shuts it out."""
    def reports(status):
        return [body for body in script.bodies("status") if body["status"] == status]

    agent = start_agent(script, wait=False, installed=True)
    wait_for(lambda: script.bodies("inventory"))
    script.overrides["status"] = lambda body: NO_ANSWERS["error"] if "fault" in body else None
    with agent.without_shim(stand_in="/bin/false"):
        row = script.place(command="exec sleep 600")
        wait_for(lambda: reports("failed"))
        script.overrides["status"] = lambda body: NO_ANSWERS["error"]
        agent.kill()
    claims = len(reports("starting"))
    agent.start()
    wait_for(lambda: len(reports("starting")) > claims + 1)
    assert not agent.shims(row["id"])
    assert reports("starting")[-1]["lease_gen"] > reports("failed")[-1]["lease_gen"]
    del script.overrides["status"]
    script.wait_status(row, "running")


def test_a_claimed_row_with_no_copy_is_reported_failed(script, agent):
    for status in "starting", "running", "lost":
        row = script.place(status=status)
        script.wait_status(row, "failed")
        assert row["detail"] == "this host has no copy of it"
    assert not agent.shims()


def test_a_row_that_disagrees_with_its_copy_is_corrected(script, agent):
    row = script.run()
    for status in "paused", "lost", "starting":
        script.put(row, status=status)
        script.wait_status(row, "running")


def test_a_fenced_agent_heartbeats_but_starts_and_stops_nothing(script, agent):
    running = script.run()
    shorten_lease(script)
    script.overrides["lease"] = lambda _: NO_ANSWERS["error"]
    script.wait_calls("lease", 2)
    wait_for(lambda: re.findall("msg=.(fenced|holding the lease)", agent.log())[-1] == "fenced")
    script.put(running, status="stopping")
    waiting = script.place()
    script.wait_calls("heartbeat")
    assert script.bodies("heartbeat")[-1]["net_slots_managed"] == 0
    holds_for(lambda: agent.pids(running["id"]) and waiting["status"] == "creating", 0.2)
    script.overrides.clear()
    script.wait_status(running, "deleted")
    script.wait_status(waiting, "running")


def test_heartbeats_go_on_while_renewals_hang_and_the_reverse(script, agent, cleanup):
    for hung, other in ("lease", "heartbeat"), ("heartbeat", "lease"):
        release = threading.Event()
        cleanup.callback(release.set)
        script.overrides = {hung: lambda _, release=release: release.wait() and None}
        script.wait_calls(hung, 2)
        script.wait_calls(other)
        release.set()


def test_a_list_of_some_parts_leaves_the_others_as_they_were(script, agent):
    kept = script.run(fencing_token=64 + 1)
    dropped = script.run(fencing_token=64 + 31)

    def only_the_last_part(query):
        assert query["changes"] == "true"
        if "after" not in query:  # as after a renewal that timed out
            return None
        script.wait_calls("lease", 1)
        return {**script.work_list(), "parts": [31], "sandboxes": []}
    script.overrides["work"] = only_the_last_part
    wait_for(lambda: listed(script) == [(dropped["id"], dropped["fencing_token"])])
    assert agent.pids(kept["id"])


def test_an_older_controller_is_offered_no_slots_while_nothing_can_start(script, start_agent):
    script.overrides["heartbeat"] = lambda body: {
        "interval_ms": 200, "ignored": [*{"cannot_start"} & set(body)]}
    agent = start_agent(script, wait=False, installed=True)
    script.wait_calls("heartbeat", 1)
    with agent.without_shim():
        wait_for(lambda: script.bodies("heartbeat")[-1]["net_slots_total"] == 0)
    wait_for(lambda: script.bodies("heartbeat")[-1]["net_slots_total"] > 0)


def test_a_list_that_names_a_path_as_an_id_is_ignored(script, agent):
    row = script.place(id="../escape")
    agent.wait_log("not a work list")
    assert row["status"] == "creating"
    assert not list(agent.home.rglob("escape*"))
