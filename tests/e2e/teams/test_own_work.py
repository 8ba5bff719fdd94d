"""A team sees its own work, and nothing of anyone else's."""

import contextlib

from harness import wait_for
from harness.fleet import join
from harness.tokens import client_for


def test_team_reads_only_its_own_events_usage_and_queue(admin, red, blue):
    [host] = join(admin, "a")
    host.run(red.place("mine"))
    host.run(blue.place("secret"))
    blue.queue("secret-2", cpu=99)
    host.inventory({"id": "orphan"})
    admin.put("/v1/projects/blue", {"cpu": 200}).expect()

    assert {(event["sandbox_id"], event["project"]) for event in red.items("/v1/events")} \
        == {("mine", "red")}
    assert red.items("/v1/events", sandbox_id="secret") == []
    assert red.items("/v1/events", agent_id="a", sandboxes=False) == []
    assert [each["project"] for each in red.get("/v1/usage")["items"]] == ["red"]
    for route in "/v1/events", "/v1/usage", "/v1/sandboxes":
        red.get(route, project="blue").expect(403, "forbidden")
        assert {each["project"] for each in admin.get(route, project="blue")["items"]} == {"blue"}
    for route in "wait", "queue":
        red.get(f"/v1/sandboxes/secret-2/{route}").expect(404, "unknown_sandbox")


def test_team_streams_its_own_events_and_cannot_take_every_stream(admin, red, blue):
    join(admin, "a")
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(red.stream("/v1/events")) for _ in range(16)]
        red.get("/v1/events", headers={"Accept": "text/event-stream"}).expect(503, "overloaded")
        other = stack.enter_context(blue.stream("/v1/events"))
        blue.place("secret"), red.place("mine")
        assert {next(stream)["data"]["sandbox_id"] for stream in streams} == {"mine"}
        assert next(other)["data"]["sandbox_id"] == "secret"


def test_wait_returns_when_the_sandbox_ends(admin, second, red, background):
    red.queue("job", env={"SECRET": "x"})
    waits = [background(client.get, "/v1/sandboxes/job/wait")
             for client in (red, red.at(second), client_for(admin, "read-only"))]
    [host] = join(admin, "a")
    sandbox = host.run(red.placed("job"))
    assert red.get("/v1/sandboxes/job/wait", timeout="50ms").expect(202)["status"] == "running"
    assert not any(wait.done() for wait in waits)
    host.report(sandbox, "failed", exit_code=7)
    ended = [wait.result().expect() for wait in waits]
    assert [(each["exit_code"], "env" in each) for each in ended] == [(7, True), (7, True), (7,
                                                                                             False)]
    assert red.get("/v1/sandboxes/job/wait", timeout="0").expect() == ended[0]


def test_wait_tells_a_revoked_token_nothing(admin, background):
    join(admin, "a")
    client = client_for(admin, "client", project="red")
    client.post("/v1/schedule", {"id": "job"}).expect(201)
    wait = background(client.get, "/v1/sandboxes/job/wait")
    admin.delete(f"/v1/tokens/{client.token_name}").expect(204)
    wait_for(lambda: client.get("/version").status == 401)
    admin.delete("/v1/sandboxes/job").expect(204)
    wait.result().expect(401)


def test_lists_filter_by_metadata(admin, red, blue):
    join(admin, "a")
    red.place("one", metadata={"repo": "x", "run": "1"})
    red.place("two", metadata={"repo": "x", "run": "2"})
    red.place("bare")
    blue.place("other", metadata={"repo": "x"})

    def listed(client, metadata):
        return [each["id"] for each in client.items("/v1/sandboxes", metadata=metadata)]
    assert listed(red, "repo=x") == ["one", "two"]
    assert listed(red, "repo=x,run=2") == ["two"]
    assert listed(admin, "repo=x") == ["one", "other", "two"]
    red.get("/v1/sandboxes", metadata="repo").expect(400, "invalid_field")
