"""Who may call what, once a token exists."""

import json
import re

import pytest
from harness import Client, Host, free_port, run, wait_for
from harness.fleet import join, run_on
from harness.source import ROUTES
from harness.tokens import client_for, first_token, secure

ROLES = ("admin", "operator", "client", "read-only", "host", "join")
WATCHERS = "operator read-only"
PUBLIC = None

# Who may call each route, besides an admin.
ALLOWED = {
    "POST /v1/agents/{agent_id}/lease": "host",
    "POST /v1/agents/{agent_id}/heartbeat": "host",
    "POST /v1/agents/{agent_id}/lease/release": "host",
    "GET /v1/agents/{agent_id}/work": "host",
    "POST /v1/agents/{agent_id}/sandboxes/{id}/status": "host",
    "POST /v1/agents/{agent_id}/inventory": "host",
    "POST /v1/agents/{agent_id}/orphans/{id}": "host",
    "POST /v1/agents/{agent_id}/commands/{command_id}/claim": "host",
    "POST /v1/agents/{agent_id}/commands/{command_id}/output": "host",
    "POST /v1/agents/{agent_id}/commands/{command_id}/result": "host",
    "POST /v1/agents/{agent_id}/join": "join",
    "GET /v1/agents/{agent_id}/leave": "host " + WATCHERS,
    "POST /v1/agents/{agent_id}/leave": "host",
    "POST /v1/schedule": "client",
    "POST /v1/sandboxes": "client",
    "GET /v1/sandboxes": "client " + WATCHERS,
    "GET /v1/sandboxes/{id}": "client " + WATCHERS,
    "DELETE /v1/sandboxes/{id}": "client",
    "POST /v1/sandboxes/{id}/exec": "client",
    "POST /v1/sandboxes/{id}/exec/stream": "client",
    "PUT /v1/sandboxes/{id}/fs": "client",
    "GET /v1/sandboxes/{id}/fs": "client",
    "GET /v1/sandboxes/{id}/exec": "client",
    "GET /v1/sandboxes/{id}/execs": "client",
    "GET /v1/sandboxes/{id}/execs/{exec_id}": "client",
    "DELETE /v1/sandboxes/{id}/execs/{exec_id}": "client",
    "POST /v1/sandboxes/{id}/execs/{exec_id}/signal": "client",
    "GET /v1/sandboxes/{id}/execs/{exec_id}/attach": "client",
    "GET /v1/sandboxes/{id}/forward": "client",
    "DELETE /v1/sandboxes/{id}/fs": "client",
    "DELETE /v1/sandboxes/{id}/kept-files": "client",
    "GET /v1/sandboxes/{id}/fs/dir": "client",
    "GET /v1/sandboxes/{id}/fs/stat": "client",
    "GET /v1/sandboxes/{id}/logs": "client",
    "GET /v1/sandboxes/{id}/stats": "client " + WATCHERS,
    "GET /v1/sandboxes/{id}/lifecycle": "client " + WATCHERS,
    "PATCH /v1/sandboxes/{id}/lifecycle": "client",
    "POST /v1/sandboxes/{id}/pause": "client",
    "POST /v1/sandboxes/{id}/resume": "client",
    "GET /v1/templates": "client " + WATCHERS,
    "PUT /v1/templates/{name}": "operator",
    "DELETE /v1/templates/{name}": "operator",
    "GET /v1/agents": WATCHERS,
    "GET /v1/agents/{agent_id}": "host " + WATCHERS,
    "GET /v1/fleet": WATCHERS,
    "POST /v1/explain": WATCHERS,
    "GET /v1/brake": WATCHERS,
    "GET /v1/timing": WATCHERS,
    "GET /v1/orphans": WATCHERS,
    "GET /v1/refused-hosts": WATCHERS,
    "GET /v1/events": "client " + WATCHERS,
    "GET /v1/usage": "client " + WATCHERS,
    "GET /v1/endpoints": "client " + WATCHERS,
    "GET /v1/projects": "client " + WATCHERS,
    "GET /v1/projects/{name}": "client " + WATCHERS,
    "GET /v1/sandboxes/{id}/wait": "client " + WATCHERS,
    "GET /v1/sandboxes/{id}/queue": "client " + WATCHERS,
    "PUT /v1/projects/{name}": "operator",
    "DELETE /v1/projects/{name}": "operator",
    "GET /v1/audit": WATCHERS,
    "GET /v1/advice": WATCHERS,
    "GET /v1/standing": WATCHERS,
    "GET /metrics": WATCHERS,
    "POST /v1/agents/{agent_id}/drain": "operator host",
    "POST /v1/agents/{agent_id}/undrain": "operator host",
    "POST /v1/agents/{agent_id}/fence": "operator",
    "POST /v1/agents/{agent_id}/unfence": "operator",
    "POST /v1/agents/{agent_id}/confirm-dead": "operator",
    "PUT /v1/agents/{agent_id}/fence-target": "operator",
    "DELETE /v1/agents/{agent_id}/fence-target": "operator",
    "POST /v1/sandboxes/{id}/confirm-stopped": "operator",
    "DELETE /v1/agents/{agent_id}": "operator",
    "POST /v1/brake": "operator",
    "PATCH /v1/timing": "operator",
    "POST /v1/orphans/adopt": "operator",
    "POST /v1/orphans/stop": "operator",
    "POST /v1/tokens": "",
    "GET /v1/tokens": "",
    "DELETE /v1/tokens/{name}": "",
    "POST /v1/tokens/revoke-all": "",
    "GET /v1/after-restore": "",
    "GET /version": " ".join(ROLES),
    "GET /v1/streams/{id}": PUBLIC,  # but for its ticket
    "GET /": PUBLIC,
    "GET /page.css": PUBLIC,
    "GET /page.js": PUBLIC,
    "GET /page/{name}": PUBLIC,
    "GET /healthz": PUBLIC,
    "GET /readyz": PUBLIC,
}


@pytest.fixture
def secured(steady):
    return secure(steady)


def tenure(*arguments, **env):
    return run("tenure", *arguments, env=env)


def test_every_route_is_in_the_table_of_roles():
    assert {f"{route.method} {route.path}" for route in ROUTES} == set(ALLOWED)


def test_each_route_admits_exactly_its_roles(secured):
    clients = {role: client_for(secured, role, **({"agent_id": "x"} if role == "host" else {}))
               for role in ROLES}
    strangers = [Client(secured.url), Client(secured.url, "tenure_admin_" + "0" * 64)]
    for route, allowed in ALLOWED.items():
        method, pattern = route.split()
        path = re.sub(r"\{\w+\}", "dom.js" if pattern.startswith("/page/") else "x", pattern)
        # An admitted request is then refused for this, and so changes nothing.
        query = {"unheard_of": "1"} if path.startswith("/v1") and allowed not in ("host", "join") \
            else {}
        body = b"{" if method != "GET" else None
        for stranger in strangers:
            reply = stranger.request(method, path, body, **query)
            assert reply.status == (401 if allowed is not PUBLIC else 404 if query else 200), route
        for role, client in clients.items():
            status = client.request(method, path, body, **query).status
            may = allowed is PUBLIC or role == "admin" or role in allowed.split()
            admitted = (404,) if allowed is PUBLIC and query else (200, 400)
            assert status in (admitted if may else (403,)), (route, role)


def test_authorization_is_ignored_until_a_token_exists_and_http_cannot_make_the_first(steady):
    Client(steady.url, "anything").get("/v1/agents").expect()
    steady.post("/v1/tokens", {"role": "admin"}).expect(403, "forbidden")
    secure(steady)
    refused = Client(steady.url).get("/v1/agents")
    assert refused.expect(401, "unauthorized") and "Bearer" in refused.headers["WWW-Authenticate"]


def test_client_neither_sees_nor_touches_another_project(secured):
    (host,) = join(secured, "a")
    red, blue = (client_for(secured, "client", project=name) for name in ("red", "blue"))
    host.run(red.post("/v1/schedule", {"id": "s"}).expect(201))

    assert [item["project"] for item in red.items("/v1/sandboxes")] == ["red"]
    assert blue.items("/v1/sandboxes") == []
    for method, suffix, body in [
        ("GET", "", None), ("DELETE", "", None), ("POST", "/exec", {"cmd": "true"}),
        ("POST", "/exec/stream", {"cmd": "true"}), ("GET", "/fs?path=f", None),
        ("PUT", "/fs?path=f", b"x"), ("GET", "/logs", None), ("GET", "/lifecycle", None),
        ("PATCH", "/lifecycle", {"ttl_seconds": 1}), ("POST", "/pause", {}),
        ("POST", "/resume", {}),
    ]:
        blue.request(method, "/v1/sandboxes/s" + suffix, body).expect(404, "unknown_sandbox")
    assert "red" not in json.dumps(blue.post("/v1/schedule", {"id": "s"}).expect(409))
    blue.post("/v1/schedule", {"project": "red"}).expect(400)

    assert host.work()["commands"] == []
    assert secured.status("s") == "running" and "ttl_seconds" not in secured.sandbox("s")


def test_watchers_do_not_see_a_sandboxs_environment(secured):
    join(secured, "a")
    secured.place(id="s", env={"KEY": "hunter2"})
    for role in WATCHERS.split():
        watcher = client_for(secured, role)
        for path in ("/v1/sandboxes/s", "/v1/sandboxes", "/v1/events"):
            assert "hunter2" not in json.dumps(watcher.get(path).expect())
    assert secured.sandbox("s")["env"] == {"KEY": "hunter2"}


def test_host_token_speaks_for_one_host(secured):
    own = client_for(secured, "host", agent_id="a")
    Host(own, "a").join()
    Host(own, "b").heartbeat().expect(403, "forbidden")
    own.post("/v1/agents/b/drain", {"register": True}).expect(403, "forbidden")
    assert [host["id"] for host in secured.items("/v1/agents")] == ["a"]


def test_host_lifts_its_own_hold_and_no_other(secured):
    own = client_for(secured, "host", agent_id="a")
    Host(own, "a").join()
    secured.operate("a", "drain")
    secured.operate("a", "drain", hold="repair", reason="disk")

    own.post("/v1/agents/a/drain").expect()
    own.post("/v1/agents/a/drain", {"hold": "reboot"}).expect()
    own.post("/v1/agents/a/drain", {"hold": "repair"}).expect(403, "forbidden")
    own.post("/v1/agents/a/undrain", {"hold": "repair"}).expect(403, "forbidden")
    own.post("/v1/agents/a/undrain").expect()
    own.post("/v1/agents/a/undrain", {"hold": "reboot"}).expect()

    holds = {hold["name"]: hold.get("reason") for hold in secured.host("a")["holds"]}
    assert holds == {"default": None, "repair": "disk"}


def test_join_token_gives_a_new_host_its_own_and_takes_over_none(secured):
    joiner = client_for(secured, "join")
    join(secured, "old")
    secured.operate("new", "drain", register=True)
    joiner.post("/v1/agents/old/join", {"holder": "h"}).expect(409, "host_exists")

    lost = joiner.post("/v1/agents/new/join", {"holder": "h"}).expect(201)["token"]
    joiner.post("/v1/agents/new/join", {"holder": "other"}).expect(409, "host_exists")
    token = joiner.post("/v1/agents/new/join", {"holder": "h"}).expect(201)["token"]
    Host(Client(secured.url, lost), "new").heartbeat().expect(401)
    Host(Client(secured.url, token), "new").join()
    joiner.post("/v1/agents/new/join", {"holder": "h"}).expect(409, "host_exists")


def test_forgetting_a_host_revokes_its_token(secured):
    own = client_for(secured, "host", agent_id="a")
    host = Host(own, "a")
    host.lease().expect()
    host.release()
    secured.delete("/v1/agents/a").expect(204)
    wait_for(lambda: own.get("/version").status == 401)


def test_revocation_reaches_every_controller_and_ends_a_stream(secured, start_controller):
    other = start_controller(steady=True)
    watcher = client_for(secured, "read-only")
    elsewhere = Client(other.url, watcher.token)
    with elsewhere.stream("/v1/events") as events:
        secured.delete(f"/v1/tokens/{watcher.token_name}").expect(204)
        assert list(events)
    for client in (watcher, elsewhere):
        wait_for(lambda: client.get("/version").status == 401)


def test_token_works_at_once_on_a_controller_that_has_never_seen_it(secured, start_controller):
    other = start_controller(steady=True)
    Client(other.url, client_for(secured, "operator").token).get("/v1/agents").expect()


def test_with_the_database_down_no_token_is_called_invalid(database, start_proxy, start_controller):
    proxy = start_proxy(database.cluster.port)
    token = first_token(database)
    controller = start_controller(database=database.conninfo_at(proxy.port), token=token,
                                  steady=True)
    seen, unseen, revoked, client = (
        client_for(controller, role) for role in ("read-only", "read-only", "read-only", "client"))
    for known in (seen, revoked, client):
        known.get("/version").expect()
    controller.delete(f"/v1/tokens/{revoked.token_name}").expect(204)
    wait_for(lambda: revoked.get("/version").status == 401)

    proxy.cut()
    wait_for(lambda: not controller.ready())
    assert seen.get("/metrics").status == 200
    seen.get("/v1/agents").expect(503, "store_unavailable")
    client.get("/metrics").expect(403)
    for unknown in (unseen, revoked):
        unknown.get("/metrics").expect(503, "store_unavailable")

    proxy.heal()
    wait_for(lambda: unseen.get("/metrics").status == 200)


def test_events_name_the_token_and_nothing_holds_its_text(secured, database):
    (host,) = join(secured, "a")
    run_on(host, id="s")
    operator = client_for(secured, "operator", name="on-call")
    operator.post("/v1/agents/a/drain").expect()
    operator.post("/v1/agents/a/fence").expect()
    operator.post("/v1/brake", {"mode": "hold"}).expect()

    actors = {event["kind"]: event.get("actor") for event in secured.events()}
    assert [actors[kind] for kind in ("drain", "fence", "brake")] == ["on-call"] * 3
    stored = str(database.rows("SELECT t::text FROM tokens t UNION SELECT e::text FROM events e"))
    shown = json.dumps(secured.items("/v1/tokens")) + secured.log()
    for secret in (operator.token[-32:], secured.token[-32:], host.holder):
        assert secret not in stored + shown


def test_command_line_manages_tokens_by_database_and_by_http(database, start_controller):
    admin = first_token(database)
    assert re.fullmatch(r"tenure_admin_[0-9a-f]{64}", admin)
    controller = start_controller(steady=True, token=admin)
    by_http = {"TENURE_URL": controller.url, "TENURE_TOKEN": admin}

    made = tenure("token", "create", "--role", "client", "--project", "p", "--name", "ci",
                  **by_http)
    client = Client(controller.url, made.stdout.strip())
    client.get("/v1/sandboxes").expect()
    assert tenure("token", "create", "--role", "join", "--name", "ci", **by_http).returncode == 1

    assert tenure("token", "revoke", "ci", "--database", database.conninfo).returncode == 0
    wait_for(lambda: client.get("/v1/sandboxes").status == 401)
    for listed in (tenure("token", "list", "--json", **by_http),
                   tenure("token", "list", "--json", "--database", database.conninfo)):
        assert {token["role"]: "revoked_at" in token for token in json.loads(listed.stdout)} \
            == {"admin": False, "client": True}


@pytest.mark.parametrize("arguments, cause", [
    ([], "role must be"), (["--role", "boss"], "role must be"), (["--role", "host"], "--agent"),
    (["--role", "admin", "--project", "p"], "project"),
    (["--role", "join", "--name", "a b"], "name"),
])
def test_bad_token_is_refused_with_its_cause(arguments, cause):
    refused = tenure("token", "create", *arguments)
    assert refused.returncode == 2 and cause in refused.stderr and not refused.stdout


def test_listening_beyond_loopback_needs_tls_and_a_token(database):
    def start(*flags):
        return run("tenured", "--listen", f"0.0.0.0:{free_port()}", "--database",
                   database.conninfo, "--check", *flags)

    plain = start()
    assert plain.returncode == 2 and "--tls-proxy" in plain.stderr
    tokenless = start("--tls-proxy")
    assert tokenless.returncode == 1 and "needs a token" in tokenless.stderr
    first_token(database)
    assert start("--tls-proxy").returncode == 0


def test_check_tests_the_database_and_changes_nothing(database):
    checked = run("tenured", "--check", "--database", database.conninfo)
    assert checked.returncode == 0 and "takes writes" in checked.stdout
    assert "may have other timers" in checked.stdout
    assert database.value("SELECT to_regclass('agents')") is None

    unreachable = run("tenured", "--check", "--database", database.conninfo_at(free_port()))
    assert unreachable.returncode == 1 and "cannot use the database" in unreachable.stderr

    first_token(database)
    database.execute("INSERT INTO schema_migrations VALUES (9999)")
    newer = run("tenured", "--check", "--database", database.conninfo)
    assert newer.returncode == 1 and "newer" in newer.stderr


def test_controller_will_not_serve_beyond_loopback_without_a_token(database):
    refused = run("tenured", "--listen", "0.0.0.0:0", "--tls-proxy",
                  "--database", database.conninfo)
    assert refused.returncode == 2 and "no token exists" in refused.stderr


def test_hosts_holds_are_bounded_and_crowd_out_no_operators(secured):
    own = client_for(secured, "host", agent_id="a")
    Host(own, "a").join()
    for number in range(64):
        own.post("/v1/agents/a/drain", {"hold": str(number)}).expect()
    own.post("/v1/agents/a/drain", {"hold": "more"}).expect(409, "too_many_holds")
    own.post("/v1/agents/a/drain", {"hold": "0"}).expect()
    assert len(secured.operate("a", "drain")["holds"]) == 65


def test_the_first_token_works_the_moment_that_it_exists(steady, database):
    steady.token = first_token(database)
    steady.post("/v1/tokens", {"role": "client"}).expect(201)
