"""The audit passes an honest fleet, and each of its checks catches a violation planted for it."""

import pytest
from harness import wait_for
from harness.fleet import age_heartbeat, join

MOVE_TO_B = ("UPDATE sandboxes SET owner_agent_id = 'b', status = 'creating', cause = 'reclaimed',"
             " (lease_gen, fencing_token) = (SELECT lease_gen, lease_gen FROM agent_leases"
             " WHERE agent_id = 'b') WHERE id = '{}'")
UNGUARDED = "ALTER TABLE sandboxes DISABLE TRIGGER {}; {}"

# What a faulty controller might do, the check that must notice, and the name that it must give.
PLANTED = [
    ("writes_under_a_lease", "orphaned",
     "UPDATE sandboxes SET status = 'paused', cause = 'host' WHERE id = 'orphaned'"),
    ("restarts_under_a_lease", "orphaned",
     "UPDATE sandboxes SET exits = 1, restarts = 1 WHERE id = 'orphaned'"),
    ("restarts_under_a_lease", "kept", "UPDATE sandboxes SET exits = 1 WHERE id = 'kept';"
     " UPDATE sandboxes SET exits = 2, restarts = 2 WHERE id = 'kept'"),
    ("writes_by_the_owner", "kept",
     "INSERT INTO events (kind, agent_id, sandbox_id, cause, detail) VALUES ('sandbox_status', 'b',"
     """ 'kept', 'host', '{"from": "running", "to": "running"}')"""),
    ("placed_on_eligible_hosts", "misplaced",
     "INSERT INTO sandboxes (id, status, owner_agent_id, lease_gen, cpu, memory_mb)"
     " VALUES ('misplaced', 'creating', 'stale', 1, 1, 1)"),
    ("reservations_match_rows", "stale", "UPDATE agents SET cpu_reserved = 7 WHERE id = 'stale'"),
    ("no_host_overbooked", "b",
     "INSERT INTO sandboxes (id, status, owner_agent_id, lease_gen, cpu, memory_mb)"
     " VALUES ('huge', 'creating', 'b', 1, 9, 1)"),
    ("reservations_match_rows", "default", "UPDATE project_accounts SET queued = 7"),
    ("no_project_over_quota", "default",
     "INSERT INTO projects (name, cpu, updated_at) VALUES ('default', 2, 'epoch')"),
    ("members_kept_apart", "twin",
     "INSERT INTO sandboxes (id, status, owner_agent_id, lease_gen, cpu, memory_mb,"
     " group_name, spread)"
     " SELECT unnest('{twin,other}'::text[]), 'creating', 'b', 1, 1, 1, 'web', 'host'"),
    ("queued_placed_once", "kept", MOVE_TO_B.format("kept").replace("reclaimed", "placed")),
    ("legal_transitions", "kept", UNGUARDED.format(
        "guard_sandbox", "UPDATE sandboxes SET status = 'starting' WHERE id = 'kept'")),
    ("keep_never_copied", "kept", MOVE_TO_B.format("kept")),
    ("replaced_only_after_reclaim", "replaced", MOVE_TO_B.format("replaced")),
    ("confirmed_only_on_word", "sure",
     UNGUARDED.format("guard_confirmed", MOVE_TO_B.format("sure"))),
    ("generations_rise", "kept", UNGUARDED.format(
        "guard_sandbox",
        "UPDATE sandboxes SET status = 'paused', lease_gen = 1 WHERE id = 'kept'")),
    ("generations_were_issued", "kept", UNGUARDED.format(
        "guard_updated_generations",
        "UPDATE sandboxes SET lease_gen = lease_gen * 2 WHERE id = 'kept'")),
]


@pytest.fixture
def honest(steady, database):
    [fenced] = join(steady, "fenced")
    fenced.run(steady.place(id="orphaned"))
    steady.operate("fenced", "fence")
    [host] = join(steady, "a", features=["replace_when"])
    host.run(steady.place(id="kept"))
    host.run(steady.place(id="replaced", on_host_loss="replace"))
    host.run(steady.place(id="sure", on_host_loss="replace", replace_when="confirmed"))
    join(steady, "b", "stale")
    age_heartbeat(database, "stale")
    wait_for(lambda: steady.events(kind="host_stale"))
    assert steady.violations() == {}
    return steady


def test_every_check_has_a_violation_planted_for_it(steady):
    checks = steady.get("/v1/audit")["checks"]
    assert {check["name"] for check in checks} == {name for name, _, _ in PLANTED}


@pytest.mark.parametrize("check, culprit, sql", PLANTED, ids=[name for name, _, _ in PLANTED])
def test_planted_violation_is_caught_and_named(honest, database, check, culprit, sql):
    database.execute(f"SET LOCAL tenure.controller = on; {sql}")
    [example, *_] = wait_for(lambda: honest.violations().get(check))["examples"]
    assert culprit in example.replace(",", "").split()


def test_host_that_shrinks_its_offer_was_not_overbooked(steady):
    [host] = join(steady, "a", resources={"gpu": 2})
    host.run(steady.place(cpu=4, resources={"gpu": 2}))
    host.heartbeat(cpu_total=2, resources={"gpu": 1}).expect()
    assert steady.violations() == {}

    host.heartbeat(resources={"gpu": 1}).expect()
    steady.place()
    assert steady.violations() == {}
