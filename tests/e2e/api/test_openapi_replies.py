"""docs/openapi.yaml describes the real replies, and the harness notices when it does not."""

import contextlib
import copy
import json
import re
import sys

import jsonschema
import pytest
from harness import ROOT, Client, Host, Reply, run, wait_for
from harness.fleet import age_heartbeat
from harness.openapi import CONTRACT, DOCUMENT, JSON, Contract, Mismatch
from harness.sandbox import Sandbox
from harness.tokens import client_for, secure
from harness.websocket import HANDSHAKE

SCHEMAS = DOCUMENT["components"]["schemas"]
API_PAGE = (ROOT / "docs/api.md").read_text()


@pytest.fixture
def use_document(monkeypatch):
    """use_document(document) has every Client checked against it, by a new Contract."""
    def use(document):
        contract = Contract(document)
        monkeypatch.setattr("harness.client.CONTRACT", contract)
        return contract
    return use


def work_inside(controller, sandbox):
    def switch(path, **headers):
        with contextlib.closing(controller.connect()) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            controller.check("GET", path, Reply(response.status, response.headers, b""))

    server = sandbox.post("exec", cmd="/usr/bin/python3 -um http.server 8000", detach=True)
    path = f"{sandbox.path}/execs/{server.expect(201)['exec_id']}"
    wait_for(lambda: "Serving" in controller.get(path)["stdout"])
    for route in f"{path}/attach", f"{sandbox.path}/exec", f"{sandbox.path}/forward?port=8000":
        switch(route, **HANDSHAKE)
    for route in "execs", "fs/dir?path=.", "fs/stat?path=note", "stats":
        controller.get(f"{sandbox.path}/{route}").expect()
    controller.post(f"{path}/signal").expect(204)
    controller.delete(path).expect(204)
    note = f"{sandbox.path}/fs?path=note"
    assert controller.get(note, headers={"Range": "bytes=1-"}).status == 206
    controller.delete(note).expect(204)


def use_a_sandbox(controller):
    controller.put("/v1/templates/base", {"cpu": 0.1, "memory_mb": 64}).expect()
    request = {"id": "real", "template": "base", "ttl_seconds": 600}
    sandbox = Sandbox(controller, **request)
    controller.post("/v1/sandboxes", request).expect(200)
    sandbox.out("true")
    with sandbox.stream("true") as events:
        assert [event["event"] for event in events] == ["exit"]
    sandbox.write("note", b"words").expect()
    assert sandbox.read("note").body == b"words"
    sandbox.logs()
    work_inside(controller, sandbox)
    controller.get(f"{sandbox.path}/lifecycle").expect()
    controller.patch(f"{sandbox.path}/lifecycle", {"persistent": True}).expect()
    sandbox.post("pause").expect()
    sandbox.post("resume").expect()
    sandbox.delete()
    controller.delete(f"{sandbox.path}/kept-files").expect(204)


def be_a_host(controller, background):
    host = Host(controller, "simulated", region="simulated").join()
    controller.schedule(dry_run=True).expect(200)
    sandbox = host.run(controller.place(region="simulated"))

    result = background(controller.post, f"/v1/sandboxes/{sandbox['id']}/exec", {"cmd": "true"})
    [command] = wait_for(lambda: host.work(brief=True)["commands"])
    for step, fields in [("claim", {}), ("output", {"seq": 1}), ("result", {"exit_code": 0})]:
        assert host.post(f"commands/{command['id']}/{step}", lease_gen=host.lease_gen,
                         **fields).expect()["applied"]
    result.result().expect()

    controller.delete(f"/v1/sandboxes/{sandbox['id']}").expect(204)
    controller.post(f"/v1/sandboxes/{sandbox['id']}/confirm-stopped").expect()
    host.inventory({"id": "wanted", "fencing_token": 1}, {"id": "unwanted"})
    host.post("orphans/wanted", lease_gen=host.lease_gen, fencing_token=1, running_ms=1,
              project="default", request={"template": "base"}).expect()
    return host


def operate(controller, host):
    controller.operate(host.id, "drain", reason="a test", deadline_seconds=600)
    for path in ["sandboxes", "templates", "agents", "orphans", "events", "standing"]:
        assert controller.get(f"/v1/{path}").expect()["items"], path
    for path in ["/v1/fleet", "/v1/brake", "/v1/audit", "/v1/advice", f"/v1/agents/{host.id}",
                 "/metrics", "/", "/page.css", "/page.js", "/page/dom.js",
                 "/healthz", "/readyz", "/version"]:
        assert controller.get(path).status == 200, path
    controller.get("/v1/refused-hosts").expect()
    controller.get("/v1/after-restore").expect()
    controller.post("/v1/explain").expect()
    controller.post("/v1/brake", {"mode": "auto"}).expect()
    grace_ms = controller.get("/v1/timing").expect()["reclaim_grace_ms"]
    controller.patch("/v1/timing", {"reclaim_grace_ms": grace_ms}).expect()
    controller.post("/v1/orphans/adopt", {"id": "wanted"}).expect()
    controller.post("/v1/orphans/stop", {"id": "unwanted"}).expect()
    controller.delete("/v1/templates/base").expect(204)
    host.release()
    controller.put("/v1/agents/a/fence-target",
                   {"ip": "127.0.0.1", "ipport": 1, "plug": "a"}).expect()
    controller.delete("/v1/agents/a/fence-target").expect(204)
    for action in ["undrain", "fence", "unfence", "confirm-dead"]:
        controller.operate(host.id, action)

    Host(controller, "retired").join().release()
    age_heartbeat(controller.database, "retired")
    controller.delete("/v1/agents/retired").expect(204)


def share_the_fleet(controller):
    controller.put("/v1/projects/default", {"sandboxes": 0}).expect()
    for route in "/v1/schedule", "/v1/sandboxes":
        controller.post(route, {"id": "queued", "queue_seconds": 600}).expect(202)
    for path in "projects", "projects/default", "usage", "endpoints", "sandboxes/queued/queue":
        controller.get(f"/v1/{path}").expect()
    controller.get("/v1/sandboxes/queued/wait", timeout="0").expect(202)
    controller.delete("/v1/sandboxes/queued").expect(204)
    controller.get("/v1/sandboxes/queued/wait").expect()
    controller.delete("/v1/projects/default").expect(204)


def manage_tokens(controller):
    joiner = client_for(secure(controller), "join")
    joiner.post("/v1/agents/newcomer/join").expect(201)
    newcomer = Client(joiner.url, joiner.post("/v1/agents/brief/join").expect(201)["token"])
    newcomer.get("/v1/agents/brief/leave").expect()
    newcomer.post("/v1/agents/brief/leave").expect()
    controller.delete(f"/v1/tokens/{joiner.token_name}").expect(204)
    assert controller.get("/v1/tokens").expect()["items"]
    controller.post("/v1/tokens/revoke-all").expect()


def test_every_documented_success_is_seen_and_checked(steady, start_agent, background,
                                                      use_document):
    contract = use_document(DOCUMENT)
    start_agent(steady)
    use_a_sandbox(steady)
    operate(steady, be_a_host(steady, background))
    share_the_fleet(steady)
    manage_tokens(steady)

    documented = {(method, path, int(status))
                  for (method, path), responses in contract.responses.items()
                  for status in responses if status != "default"}
    documented.remove(("GET", "/v1/streams/{id}", 101))  # which only the agent sees
    assert {seen for seen in contract.seen if seen[2] < 400} == documented


def test_client_raises_on_a_real_reply_that_the_document_forbids(steady, use_document):
    document = copy.deepcopy(DOCUMENT)
    del document["components"]["schemas"]["Brake"]["properties"]["silent"]
    use_document(document)
    with pytest.raises(Mismatch, match="GET /v1/brake .*'silent' was unexpected"):
        steady.get("/v1/brake")
    assert Client(steady.url, checked=False).get("/v1/brake")["silent"] == 0


EVENT = {"id": 1, "at": "2030-01-01T00:00:00.5+00:00", "kind": "drain", "cause": "operator"}


def events(*items, status=200, media_type=JSON):
    body = json.dumps({"items": [EVENT, *items, EVENT], "next": 1}).encode()
    return Reply(status, {"Content-Type": media_type}, body)


def error(status, **body):
    return Reply(status, {"Content-Type": JSON}, json.dumps(body).encode())


MISTAKES = {
    "'cause' is a required property": events({"id": 1, "at": EVENT["at"], "kind": "drain"}),
    "'drained' is not one of": events({**EVENT, "kind": "drained"}),
    "'running' is not one of": events({**EVENT, "kind": "running"}),
    "'colour' was unexpected": events({**EVENT, "colour": "red"}),
    "1.5 is not of type 'integer'": events({**EVENT, "id": 1.5}),
    "True is not of type 'integer'": events({**EVENT, "id": True}),
    "None is not of type 'string'": events({**EVENT, "actor": None}),
    "'today' is not a 'date-time'": events({**EVENT, "at": "today"}),
    "status 201 is not documented": events(status=201),
    "'text/html' is not documented": events(media_type="text/html"),
    "not JSON": Reply(200, {"Content-Type": JSON}, b'{"items":'),
    "'broken' is not one of": error(503, error="it broke", code="broken"),
    "'error' is a required property": error(503, code="overloaded"),
}


@pytest.mark.parametrize("complaint", MISTAKES)
def test_planted_mistake_is_caught_after_good_replies_and_again(complaint):
    CONTRACT.check("GET", "/v1/events?last=2", events())
    CONTRACT.check("GET", "/v1/events", error(503, error="try again", code="overloaded"))
    for _ in range(2):
        with pytest.raises(Mismatch, match=complaint):
            CONTRACT.check("GET", "/v1/events", MISTAKES[complaint])


def test_route_that_is_not_documented_may_only_refuse():
    CONTRACT.check("GET", "/v1/nothing", error(404, error="no route", code="not_found"))
    with pytest.raises(Mismatch, match="status 200"):
        CONTRACT.check("GET", "/v1/nothing", events())


def subschemas(schema):
    yield schema
    inner = [schema.get(key) for key in ("items", "additionalProperties", "propertyNames")]
    for part in [*inner, *schema.get("properties", {}).values(), *schema.get("anyOf", [])]:
        if isinstance(part, dict):
            yield from subschemas(part)


def test_replies_name_their_required_members_and_need_only_a_shape_to_be_judged():
    by_shape = {"description", "type", "format", "enum", "items", "properties", "required",
                "additionalProperties", "propertyNames", "anyOf", "if", "then", "else"}
    replies = [response["content"][JSON]["schema"] for responses in CONTRACT.responses.values()
               for response in responses.values() if JSON in response.get("content", {})]
    for reply in {json.dumps(reply): reply for reply in replies}.values():
        jsonschema.Draft202012Validator.check_schema(reply)
        for schema in subschemas(reply):
            assert set(schema) <= by_shape, schema
            if "properties" in schema:
                assert set() < set(schema["required"]) <= set(schema["properties"]), schema


def words_in_table(heading):
    """The quoted words in the second column of the table under that heading of docs/api.md."""
    section = API_PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\|[^|]*\|([^|]*)\|", section))))


def test_api_page_has_the_same_error_codes_and_event_kinds():
    assert words_in_table("Errors") == set(SCHEMAS["ErrorCode"]["enum"])
    assert words_in_table("Events") == set(SCHEMAS["EventKind"]["enum"])


def test_every_error_code_in_the_source_is_documented():
    source = "".join(path.read_text() for part in ("controller", "http")
                     for path in (ROOT / "src" / part).rglob("*.c"))
    codes = set(re.findall(r'\b[45]\d\d,\s+(?:"[A-Z][\w ]+",\s+)?"([a-z_]+)"', source))
    assert len(codes) > 30 and codes <= set(SCHEMAS["ErrorCode"]["enum"])


def test_harness_loads_no_checker_outside_the_tests():
    done = run(sys.executable, "-c", "import harness, sys; print(*sys.modules)",
               env={"PYTHONPATH": ROOT / "tests/e2e"})
    loaded = set(done.stdout.split())
    assert "harness.client" in loaded and not loaded & {"jsonschema", "yaml"}
