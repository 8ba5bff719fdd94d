"""The contract between C and SQL. Items travel as JSON, so no compiler notices a field that one
side has forgotten. Here a controller is made to submit every operation with every field, and what
it sent is held against what the statements read."""

import collections
import contextlib
import json
import re

import psycopg
import pytest
from harness import Client, Host, wait_for
from harness.fleet import join, pass_grace, wait_owner
from harness.source import OPERATIONS, ROUTES, STATEMENTS, fields_of, found, read
from harness.tokens import client_for, secure

# Who is asking. Every item of a request carries these, whether or not its statements care.
ENVELOPE = {"key", "actor", "project", "all_projects", "redacted"}

SAMPLES = {"PORTS": [1], "RECORD": {},
           "ID": "a", "TEXT": "a", "SECRET": "holder", "BASE64": "YQ==", "FLAG": True, "INTEGER": 1,
           "AMOUNT": 1, "MEASURE": 1, "DURATION": "0", "NAMES": ["a"], "LABELS": {"a": "a"},
           "STRINGS": {"a": "a"}, "ENV": {"A": "a"}, "RESOURCES": {"a": 1}, "ARGV": "true",
           "CMD": "true", "RECORDS": [], "TIME": "2020-01-01", "LIMITS": {"a": 1}}


def read_by(sql):
    """The fields of an item that a statement declares and then uses, or picks out by name."""
    sql = re.sub(r"--.*", "", sql)
    declarations = re.findall(r"json_to_recordset\((?:locked\()?\$1\)+\s+AS r \(([^)]*)\)", sql)
    names = {column.split()[0].strip('"') for text in declarations for column in text.split(",")}
    if not re.search(r"SELECT \* FROM json_to_recordset|to_json\(r\)", sql):
        names = {name for name in names if len(re.findall(rf"\b{name}\b", sql)) > 1}
    names |= set(re.findall(r"\$1 -> 0 ->>? '(\w+)'", sql))
    arrays = {"$3": "agent_id", "$4": "id", "$5": "project"}
    return names | {name for number, name in arrays.items() if number in sql}


def chain(name):
    """An operation's statements, and those of any that its item may go on to."""
    operation = OPERATIONS[name]
    return operation.statements + (chain(operation.otherwise) if operation.otherwise else [])


def breaches(sent, statements):
    """`sent` has the fields that each operation's items had."""
    offered, faults = collections.defaultdict(set), set()
    for name, fields in sent.items():
        wanted = set().union(*(read_by(statements[each]) for each in chain(name)))
        faults |= {f"{name} is sent {field}, which is never read"
                   for field in fields - wanted - ENVELOPE}
        for each in chain(name):
            offered[each] |= fields
    return faults | {f"{each}.sql reads {field}, which is never sent"
                     for each in {each for name in OPERATIONS for each in chain(name)}
                     for field in read_by(statements[each]) - offered[each]
                     if not each.startswith(("lock_", "wait_")) or field not in ("agent_id", "id")}


def whole(table, **overrides):
    """A value for each field of the table."""
    if table == "sandbox_fields":
        overrides = {"on_host_loss": "replace", **overrides}  # which replace_when needs
    return {**{field.name: (field.choices or ["eligible"])[0] if field.type == "CHOICE"
               else SAMPLES[field.type] for field in fields_of(table)}, **overrides}


def call_every_route(clients, host):
    """Most find nothing to act on, but each submits its operation."""
    for route in ROUTES:
        path = re.sub(r"\{\w+\}", "a", route.path)
        fields = {name: value for table in route.tables for name, value in whole(table).items()}
        fields.update({name: value for name, value in {
            "holder": host.holder, "dry_run": False, "follow": False, "role": "client",
            "mode": "auto", "stdin": "", "detach": False, "ephemeral": False,
            "renew_interval_ms": 5000, "lease_ttl_ms": 1800000, "stale_after_ms": 1800000,
            "expires_in_seconds": None, "queue_seconds": 0}.items() if name in fields})
        if "/fs" in path:
            path, options = path + "?path=a", {}
        elif route.method in ("GET", "DELETE"):
            options = {**fields, **{name: "a=a" for name in ("labels",
                                                             "metadata") if name in fields}}
        else:
            options = {"body": {name: value for name, value in fields.items() if name != "limit"}}
        if path == "/v1/tokens" and route.method == "POST":
            clients[0].post(path, whole("token_fields", role="host", project=None, name="b",
                                        ephemeral=False))
            del options["body"]["agent_id"]
        for client in clients:
            assert client.request(route.method, path, **options).status != 400, route


def change_under_a_stream(controller, client, host):
    """The stream is never claimed, but each change to its sandbox has it look at the copy."""
    def looked():
        before = controller.log().count("check_copy")
        with contextlib.closing(client.connect()) as waiting:
            waiting.request("GET", "/v1/sandboxes/streamed/stats",
                            headers={"Authorization": f"Bearer {client.token}"})
            for status in "paused", "running":
                host.report(controller.sandbox("streamed"), status)
            waiting.getresponse()
        return controller.log().count("check_copy") > before
    wait_for(looked)


@pytest.fixture
def sent(start_controller, database):
    controller = secure(start_controller(steady=True, log_level="debug", create_timeout="100ms",
                                         fence_command="/bin/false", reclaim_rate=1000))
    offer = whole("heartbeat_fields", cpu_total=64, memory_mb_total=65536, net_slots_total=64,
                  resources={"a": 64, "published_ports": 64}, holder="holder", cannot_start=None,
                  disk_mb_total=64,
                  features=["a", "stop_grace", "disk_limit", "ports", "keep_files"])
    host = Host(controller, "a", **offer).join()
    host.run(controller.place(id="a"))
    controller.post("/v1/sandboxes", whole("sandbox_fields", id="unclaimed", dry_run=False,
                                           queue_seconds=0))
    client_for(controller, "client").post("/v1/schedule", whole("sandbox_fields", id="whole",
                                                                dry_run=False))
    for client in controller, client_for(controller, "client"):
        client.post("/v1/schedule", {"id": "too-big", "cpu": 999})
    controller.patch("/v1/sandboxes/a/lifecycle", {"expires_in_seconds": 600}).expect()
    host.report(controller.sandbox("a"), "running", running_ms=1, end_reason="exited", exit_code=0)
    controller.put("/v1/sandboxes/a/fs?path=big", bytes(100000))
    [streaming] = join(controller, "streaming", features=["streams"])
    streaming.run(controller.place(id="streamed", features=["streams"]))
    for client in controller, client_for(controller, "client"):
        change_under_a_stream(controller, client, streaming)
    for action in "stop", "adopt":
        host.inventory({"id": action})
        controller.post(f"/v1/orphans/{action}", {"id": action}).expect()
    host.inventory({"id": "of-a-project"})
    controller.post("/v1/orphans/adopt", {"id": "of-a-project", "project": "a"}).expect()

    for name, seconds in ("dequeued", 600), ("expired", 0.001):
        client_for(controller, "client").post(
            "/v1/schedule", {"id": name, "region": name, "queue_seconds": seconds}).expect(202)
    [late] = join(controller, "late", region="dequeued", cpu_total=1)
    late.run(controller.wait_status("dequeued", "creating"))
    controller.schedule(region="dequeued", queue_seconds=600).expect(202)
    controller.wait_log('statements="?keep_room')
    controller.wait_status("expired", "failed")

    # What housekeeping does: an eviction, a silence, a reclaim, a move and a loss.
    [doomed] = join(controller, "doomed", labels={"doomed": "yes"})
    for policy in "keep", "replace":
        doomed.run(controller.place(id=policy, labels={"doomed": "yes"}, on_host_loss=policy))
    [heir] = join(controller, "heir", labels={"doomed": "yes"})
    [switched] = join(controller, "switched", region="switched", features=["replace_when"])
    switched.run(controller.place(region="switched", on_host_loss="replace",
                                  replace_when="confirmed"))
    controller.put("/v1/agents/switched/fence-target", {"plug": "a"}).expect()
    client_for(controller, "join", ephemeral=True).post("/v1/agents/gone/join").expect(201)
    pass_grace(database, alive=[host, heir, late, streaming])
    heir.run(wait_owner(controller, "replace", "heir"))
    controller.operate("heir", "drain", deadline_seconds=0)
    controller.wait_status("replace", "stopping")
    controller.get("/v1/standing").expect()

    own = Client(controller.url, controller.post(
        "/v1/tokens", {"role": "host", "agent_id": "a"}).expect(201)["token"])
    call_every_route([controller, client_for(controller, "client"), own,
                      client_for(controller, "operator")], host)
    controller.wait_log('statements="?end_abandoned')
    controller.wait_log('statements="?note_refused_hosts')
    controller.wait_log('statements="?lock_all note_silence forget')
    controller.wait_log("power fence failed")

    names = collections.defaultdict(list)
    for name, operation in OPERATIONS.items():
        names[" ".join(operation.statements)].append(name)
    items = collections.defaultdict(set)
    for statements, fields in re.findall(r'msg=item statements="?([\w ]+?)"? fields="?([\w ]+)',
                                         controller.log()):
        for name in names[statements]:
            items[name] |= set(fields.split())
    return items


def test_every_field_that_is_sent_is_read_and_every_field_that_is_read_is_sent(sent):
    reached = set(sent) | {OPERATIONS[name].otherwise for name in sent}
    assert set(OPERATIONS) - reached == {"OP_CHECK_DATABASE"}, "have `sent` bring these about"
    assert breaches(sent, STATEMENTS) == set()

    # The check itself: a new field that place.sql lacks, or only declares, and one that C lacks.
    place = STATEMENTS["place"]
    declared = {**STATEMENTS, "place": place.replace("id text,", "id text, unheard_of text,", 1)}
    for statements in STATEMENTS, declared:
        assert breaches({**sent, "OP_PLACE": sent["OP_PLACE"] | {"unheard_of"}}, statements) \
            == {"OP_PLACE is sent unheard_of, which is never read"}
    assert breaches({**sent, "OP_PLACE": sent["OP_PLACE"] - {"env"}}, STATEMENTS) \
        == {"place.sql reads env, which is never sent"}


def test_every_field_of_a_create_is_stored_and_shown(steady):
    join(steady, "a", region="a", labels={"a": "a"}, resources={"a": 1, "published_ports": 1},
         artifacts=["a"], stream_memory=True, disk_mb_total=1,
         features=["a", "stop_grace", "disk_limit", "ports", "keep_files"])
    request = whole("sandbox_fields", on_host_loss="replace", cpu=2,
                    resources={"a": 1, "published_ports": 1})
    del request["dry_run"]
    shown = steady.sandbox(steady.place(**request)["id"])
    assert {name: shown.get(name) for name in request} == request


def test_every_refusal_is_given_somewhere():
    """That the statements give no other is checked in every test: see harness/process.py."""
    sql = "".join([*STATEMENTS.values(), *(path.read_text() for path in found("sql/logic/*.sql"))])
    c = "".join(path.read_text() for path in found("src/**/*.c") if path.stem != "error_replies")
    listed = re.findall(r"X\((\w+), (\w+)\)", read("src/store/refusal.h").split("#define", 1)[1])
    assert len(listed) > 40
    assert [word for name, word in listed
            if f"'{word}'" not in sql and f"REFUSAL_{name}" not in c] == []


def run_statements(connection, name, item):
    """As the store would, for an operation that gives its statements an item and nothing else."""
    connection.execute("SELECT set_config('tenure.left_out', '{}', true),"
                       " set_config('tenure.controller', 'on', true)")
    sql = STATEMENTS[name].replace("%", "%%").replace("$1", "%(items)s::json")
    return connection.execute(sql, {"items": json.dumps([item])}).fetchall()


@pytest.mark.parametrize(
    "name", sorted(name for name, sql in STATEMENTS.items() if "may_see(" in sql))
def test_item_that_names_no_project_finds_no_sandbox(steady, database, name):
    join(steady, "a")[0].run(secret := steady.place(id="secret"))
    item = {"fencing_token": secret["fencing_token"],
            "id": "secret", "limit": 9, "persistent": True, "kind": "exec", "payload": {},
            "command_id": "secret", "claim_within_ms": 9999, "run_within_ms": 9999}

    def sees(**scope):
        with contextlib.closing(psycopg.connect(database.conninfo)) as connection:
            return "secret" in str(run_statements(connection, name, {**item, **scope}))

    assert not sees() and not sees(all_projects=False) and not sees(project="other")
    assert not sees(project="other", all_projects=True)
    assert sees(project="default") and sees(all_projects=True)


def test_every_statement_that_a_client_reaches_asks_whose_the_sandbox_is(steady, database):
    reached = {"OP_PLACE", "OP_ADD_COMMAND", "OP_ADD_UPLOAD"} | {
        route.operation for route in ROUTES if "ROLE_CLIENT" in route.roles and route.operation}
    unscoped = {each for name in reached for each in chain(name)
                if re.search(r"\bsandboxes AS", STATEMENTS[each])
                and not re.search(r"may_see\(|project_for\(", STATEMENTS[each])}
    assert unscoped == {"lock_all"}  # which changes nothing, and shows nothing
    assert database.value("SELECT project_for(NULL, NULL)") is None
