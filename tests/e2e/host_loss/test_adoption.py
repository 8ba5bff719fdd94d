"""Adoption restores what a host says of an orphan, and its project only on an operator's word."""

from datetime import datetime, timedelta

import psycopg
import pytest
from harness import Host, run
from harness.fleet import join
from harness.source import fields_of
from harness.terminal import answering
from harness.tokens import client_for, secure

HOUR_MS = 3600000

REQUEST = {
    "template": "big", "cpu": 2, "memory_mb": 64, "disk_mb": 5, "region": "eu",
    "resources": {"gpu": 1, "published_ports": 1}, "labels": {"a": "b"}, "group": "web",
    "spread": "host", "features": ["cpu_limit"], "stream_memory": True, "command": "serve 'it'",
    "env": {"KEY": "secret"}, "ports": [80], "restart": "always", "stop_grace_seconds": 7,
    "ttl_seconds": 7200, "keep_files_seconds": 9, "persistent": True, "on_host_loss": "replace",
    "replace_when": "confirmed", "grace_seconds": 11, "metadata": {"job": "1"},
    "queue_seconds": 13, "priority": -3}


def report(host, token=7, ids=("x",)):
    copies = [{"id": name, "fencing_token": token, "cpu": 2, "memory_mb": 64, "disk_mb": 5}
              for name in ids]
    return host.post("inventory", lease_gen=host.lease_gen, describes=True,
                     sandboxes=copies).expect()["verdicts"]


def describe(host, name="x", token=7, **fields):
    return host.post(f"orphans/{name}", **{
        "lease_gen": host.lease_gen, "fencing_token": token, "running_ms": HOUR_MS,
        "project": "red", "request": REQUEST, **fields})


def adopt(controller, **body):
    reply = controller.post("/v1/orphans/adopt", body).expect()
    return reply["applied"], [item["code"] for item in reply["refused"]]


def test_adoption_restores_every_field_of_a_create(steady, database):
    assert set(REQUEST) == {field.name for field in fields_of("sandbox_fields")} - {"id", "dry_run"}
    [host] = join(steady, "a")
    steady.put("/v1/projects/red", {"cpu": 1}).expect()
    assert report(host)[0]["describe"]
    assert describe(host, created_at="2020-01-01T00:00:00+00:00").expect()["applied"]
    assert "describe" not in report(host)[0]
    [orphan] = steady.items("/v1/orphans")
    assert (orphan["project"], orphan["template"]) == ("red", "big") and "secret" not in str(orphan)

    assert adopt(steady, all=True, project="red") == (1, [])
    shown = steady.sandbox("x")
    assert {name: shown.get(name) for name in REQUEST} == REQUEST
    assert (shown["project"], shown["started_at"]) == ("red", orphan["started_at"])
    assert datetime.fromisoformat(shown["created_at"]).timestamp() == 1577836800
    assert set(database.value("SELECT implied_features FROM sandboxes")) == {
        "replace_when", "restart", "stop_grace", "keep_files", "ports"}
    assert database.value("SELECT least_version FROM schema_logic") >= 8
    assert steady.get("/v1/projects/red")["used"]["resources"] == REQUEST["resources"]
    assert database.value("SELECT cpu_seconds FROM sandbox_usage WHERE project = 'red'") >= 7200
    assert database.column("SELECT fencing_token FROM sandbox_usage") == [7]
    assert steady.violations() == {}


def test_project_is_taken_only_on_the_operators_word(steady):
    secure(steady)
    host = Host(steady, "a").join()
    report(host, ids=["x", "y", "unknown"])
    for name in "x", "y":
        describe(host, name, request={**REQUEST, "persistent": False}).expect()
    describe(host, "unknown", project=None, request={}).expect()
    environment = {"TENURE_URL": steady.url, "TENURE_TOKEN": steady.token}

    assert adopt(steady, all=True, project="blue") == (0, ["project_differs"] * 2)
    mistyped = run("tenure", "adopt", "--all", "--project", "rde", env=environment)
    assert mistyped.returncode == 0
    assert "claims the project rde; by project they are: (none) 1, red 2" in mistyped.stderr
    with answering("n\n") as terminal:
        asked = run("tenure", "adopt", "--all", env=environment, stdin=terminal)
    assert asked.returncode == 1 and " red " in asked.stderr
    assert steady.items("/v1/sandboxes") == []

    # As Tenure 0.1.0 asks. The default project gets nothing that is red's own.
    assert adopt(steady, id="x") == (1, [])
    bare = client_for(steady, "client").get("/v1/sandboxes/x").expect()
    assert (bare["env"], bare["metadata"], bare["on_host_loss"]) == ({}, {}, "keep")
    assert not {"command", "group", "ports"} & set(bare) and bare["ttl_seconds"] == 7200

    for words in ["--all", "--project", "red"], ["unknown", "--project", "blue"]:
        assert run("tenure", "adopt", *words, env=environment).stdout == "1 of 1 adopted\n"
    assert {item["id"]: item["project"] for item in steady.items("/v1/sandboxes")} == {
        "x": "default", "y": "red", "unknown": "blue"}


def test_script_that_confirms_no_project_adopts_into_the_default_one_and_is_warned(steady):
    [host] = join(steady, "a")
    report(host)
    describe(host).expect()
    done = run("tenure", "adopt", "--all", env={"TENURE_URL": steady.url}, input="y\n")
    assert (done.returncode, done.stdout) == (0, "1 of 1 adopted\n")
    assert "x is not given the project red" in done.stderr
    assert (steady.sandbox("x")["project"], steady.sandbox("x")["env"]) == ("default", {})


def test_read_only_role_finds_no_orphans_environment(steady, database):
    [host] = join(steady, "a")
    report(host)
    describe(host).expect()
    reader = f"reader_{database.name}"
    database.cluster.admin(f"CREATE ROLE {reader} LOGIN")
    database.execute("SELECT grant_read_only(%s)", reader)
    with psycopg.connect(database.conninfo, user=reader, autocommit=True) as connection:
        assert "secret" not in str(connection.execute("TABLE orphans").fetchone())
        for refused in "TABLE orphan_requests", "SELECT restored_request(o, 'red') FROM orphans o":
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(refused)


def test_one_host_cannot_fill_the_database_with_requests(steady, database):
    host, other = join(steady, "a", "b")
    report(host, ids=["large", "x"])
    report(other, ids=["y"])
    describe(host, "large").expect()
    database.execute("UPDATE orphan_requests SET bytes = 64 * 1024 * 1024")
    describe(host).expect()
    describe(other, "y").expect()
    assert adopt(steady, all=True, project="red") == (3, [])
    assert (steady.sandbox("x")["env"], steady.sandbox("x")["ttl_seconds"]) == ({}, 7200)
    assert steady.sandbox("y")["env"] == REQUEST["env"]
    assert database.value("SELECT count(*) FROM orphan_requests") == 0


def test_description_is_fenced_checked_and_of_one_copy(steady, database):
    host, other = join(steady, "a", "b")
    report(host)
    assert describe(other).status == describe(host, token=8).status == 404
    assert not describe(host, lease_gen=1).expect()["applied"]
    for request, words in [({"cpu": -1}, "request.cpu"), ({"spread": "host"}, "needs a group"),
                           ([], "request must be an object")]:
        assert words in describe(host, request=request).expect(400)["error"]

    for until, count in ("infinity", 0), ("epoch", 1):
        database.execute(f"UPDATE orphans SET awaited_until = '{until}'")
        assert len(steady.items("/v1/orphans")) == count

    describe(host).expect()
    host.inventory({"id": "x", "fencing_token": 8})
    assert "project" not in steady.items("/v1/orphans")[0]
    assert adopt(steady, id="x", project="red") == (1, [])
    assert steady.sandbox("x")["env"] == {}


@pytest.mark.parametrize("project, outcome", [("default", (1, [])), ("red", (0, ["id_conflict"]))])
def test_copy_that_supersedes_a_row_brings_only_its_start_and_lifetime(steady, database, project,
                                                                       outcome):
    [first] = join(steady, "first")
    token = first.run(steady.place(id="x", ttl_seconds=5, env={"A": "b"}))["fencing_token"]
    database.execute("UPDATE sandboxes SET placed_at = placed_at - interval '3 hours'")
    middle, last = join(steady, "middle", "last")
    for later, host in enumerate([middle, last], 1):
        report(host, token + later)
        describe(host, token=token + later, project=project).expect()

    assert adopt(steady, agent_id="middle") == (0, ["id_conflict"])
    assert adopt(steady, agent_id="last") == outcome
    if project == "default":
        shown = steady.sandbox("x")
        assert (shown["env"], shown["ttl_seconds"]) == ({"A": "b"}, 7200)
        old, new = database.rows("SELECT * FROM sandbox_usage ORDER BY fencing_token")
        assert old["ended_at"] == new["started_at"] == datetime.fromisoformat(shown["started_at"])
        assert datetime.fromisoformat(shown["updated_at"]) - new["started_at"] >= timedelta(hours=1)
