"""A sandbox goes only to a host that declares what it needs, at every placement, move and claim."""

import json

import pytest
from harness.fleet import age_heartbeat, join, pass_grace, wait_owner
from harness.schema import logic_version
from harness.source import STATEMENTS

ABLE = {"features": ["memory_limit", "disk_limit"], "disk_mb_total": 100}
NEEDS = [{"features": ["memory_limit"]}, {"disk_mb": 60}]


def test_refusal_names_what_is_lacking_and_says_whether_to_wait(steady):
    def refusal(**request):
        reply = steady.schedule(**request)
        body = reply.expect(503, "no_eligible_host")
        assert body["retryable"] == ("Retry-After" in reply.headers)
        return body["retryable"], body["error"]

    join(steady, "a", features=["pids_limit", "gpu_reset"])
    for request, words in (({"features": ["gpu_rest"]}, 'did you mean "gpu_reset"?'),
                           ({"features": ["keep-files"]}, 'did you mean "keep_files"?'),
                           ({"features": ["memory-limit"]}, 'did you mean "memory_limit"?'),
                           ({"features": ["pids_limit", "teleport"]}, 'feature "teleport"; GET'),
                           ({"disk_mb": 1}, '"disk_limit", which disk_mb needs; GET')):
        retryable, error = refusal(**request)
        assert not retryable and words in error

    join(steady, "b", **ABLE)
    steady.operate("b", "drain")
    assert refusal(disk_mb=1) == (
        True, "no eligible host among 2; the nearest miss is b, which is draining")
    explained = steady.post("/v1/explain", {"features": ["disk_limit", "pids_limit", "streams"],
                                            "disk_mb": 1}).expect()
    assert {host["id"]: host["detail"] for host in explained["hosts"]}["a"] \
        == "lacks the features disk_limit, streams"
    steady.place(features=[])


def test_move_is_rechecked_under_the_lock(steady, database):
    """move.sql is given hosts as a scheduler with an old snapshot might choose them."""
    join(steady, "a", **ABLE)
    sandbox = steady.place(id="s", disk_mb=60, features=["memory_limit"])
    join(steady, "lax", features=["disk_limit"], disk_mb_total=100)
    join(steady, "small", **{**ABLE, "disk_mb_total": 59})
    join(steady, "fit", **ABLE)
    sql = STATEMENTS["move"].replace("$1", "%s::json")
    settings = {"left_out": "{}", "controller": "on", "logic_version": logic_version(),
                "stale_after_ms": 60000, "claim_timeout_ms": 60000, "lease_ttl_ms": 60000}
    with database.connect() as transaction:
        for name, value in settings.items():
            transaction.execute("SELECT set_config(%s, %s, true)", [f"tenure.{name}", str(value)])
        transaction.execute("UPDATE agents SET stale_noted = true WHERE id = 'a'")
        for host, moves in ("lax", 0), ("small", 0), ("fit", 1):
            item = {**sandbox, "agent_id": host}
            assert transaction.execute(sql, [json.dumps([item])]).rowcount == moves, host


@pytest.mark.parametrize("cause", ["reclaim", "drain", "host_fault", "unclaimed"])
def test_move_goes_only_to_a_host_with_the_features_and_the_disk(steady, database, cause):
    [host] = join(steady, "a", **ABLE)
    sandbox = steady.place(id="s", on_host_loss="replace", disk_mb=60, features=["memory_limit"])
    unfit = [*join(steady, "old", cpu_total=99),
             *join(steady, "lax", cpu_total=99, features=["disk_limit"], disk_mb_total=100),
             *join(steady, "small", cpu_total=99, **{**ABLE, "disk_mb_total": 59})]
    [fit] = join(steady, "fit", **ABLE)
    if cause == "reclaim":
        host.run(sandbox)
        pass_grace(database, alive=[*unfit, fit])
    elif cause == "drain":
        host.run(sandbox)
        steady.operate("a", "drain", move=True)
        steady.wait_status("s", "stopping")
        host.obey()
    elif cause == "host_fault":
        host.report(sandbox, "starting")
        host.report(sandbox, "failed", fault="host")
    else:
        age_heartbeat(database, "a")
    fit.run(wait_owner(steady, "s", "fit"))
    assert steady.sandbox("s")["moves"] == 1
    assert [steady.host(name)["disk_mb_used"] for name in ("a", "fit")] == [0, 60]
    assert steady.violations() == {}


@pytest.mark.parametrize("needs", NEEDS)
def test_host_that_drops_a_feature_cannot_claim_and_the_sandbox_moves_on(steady, needs):
    [host] = join(steady, "a", **{**ABLE, "disk_mb_total": 200})
    running = host.run(steady.place(**needs))
    unclaimed, plain = steady.place(**needs), steady.place()
    host.heartbeat(features=None, disk_mb_total=None).expect()
    for status in "starting", "running":
        assert host.report(unclaimed, status)["reason"] == "missing_feature"
    assert host.report(running, "paused")["applied"] and host.report(plain, "starting")["applied"]

    [spare] = join(steady, "spare", **ABLE)
    moved = wait_owner(steady, unclaimed["id"], "spare")
    assert moved["cause"] == "missing_feature"
    [listed] = spare.work(changes=True)["sandboxes"]
    assert {name: listed[name] for name in needs} == needs
    spare.run(moved)
    assert steady.sandbox(running["id"])["owner_agent_id"] == "a"


def test_list_in_the_form_of_the_releases_agent_has_no_limited_sandbox_to_start(steady):
    [host] = join(steady, "a", **ABLE)
    limited = {name: steady.place(id=name, disk_mb=1) for name in ("new", "claimed", "ran", "gone")}
    steady.place(id="plain", features=[])
    for name, status in ("claimed", "starting"), ("gone", "starting"), ("ran", "running"):
        assert host.report(limited[name], status)["applied"]
    steady.delete("/v1/sandboxes/gone").expect(204)
    assert {each["id"] for each in host.work(brief=True)["sandboxes"]} == {"plain", "ran", "gone"}
    assert len(host.work(brief=True, changes=True)["sandboxes"]) == len(host.listed()) == 5
