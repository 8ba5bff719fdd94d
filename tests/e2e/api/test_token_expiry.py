"""Tokens that expire, wherever a token counts."""

import json

import pytest
import tenure
from harness import Client, Host, run, wait_for
from harness.metrics import parse_metrics
from harness.tokens import client_for, first_token, secure

DAY_S = 86400


@pytest.fixture
def secured(steady):
    return secure(steady)


def age(database, client, left_s=0):
    """Moves a token's life back, until that much of it is left."""
    with database.connect() as transaction:
        transaction.execute("ALTER TABLE tokens DISABLE TRIGGER refuse_change")
        transaction.execute(
            "UPDATE tokens SET (created_at, expires_at) = (SELECT created_at - (expires_at - ends),"
            " ends FROM (SELECT now() + make_interval(secs => %s)) AS new (ends)) WHERE name = %s",
            [left_s, client.token_name])
        transaction.execute("ALTER TABLE tokens ENABLE TRIGGER refuse_change")


def test_token_stops_working_when_its_time_is_up(secured):
    brief = client_for(secured, "operator", ttl_seconds=1)
    wait_for(lambda: brief.get("/v1/agents").status == 401)
    assert "the token has expired" in brief.get("/v1/agents").text


def test_expiry_ends_a_stream_and_a_held_poll_on_every_controller(secured, start_controller,
                                                                  database, background):
    other = start_controller(steady=True)
    watcher = client_for(secured, "read-only", ttl_seconds=DAY_S)
    own = client_for(secured, "host", agent_id="a", ttl_seconds=DAY_S)
    host = Host(own, "a").join()
    poll = background(own.get, "/v1/agents/a/work", holder=host.holder, wait="60s",
                      after=host.work()["cursor"])
    with Client(other.url, watcher.token).stream("/v1/events") as events:
        age(database, own)
        age(database, watcher)
        list(events)
    wait_for(lambda: own.get("/version").status == 401)
    secured.place(id="s")
    poll.result().expect(401, "unauthorized")


def test_remembered_token_expires_while_the_database_is_down(database, start_proxy,
                                                             start_controller):
    proxy = start_proxy(database.cluster.port)
    controller = start_controller(database=database.conninfo_at(proxy.port),
                                  token=first_token(database), steady=True)
    brief = client_for(controller, "read-only", ttl_seconds=2)
    brief.get("/version")
    proxy.cut()
    wait_for(lambda: brief.get("/metrics").status == 503)


def test_host_outlives_the_join_token_that_admitted_it(secured, database):
    joiner = client_for(secured, "join", ttl_seconds=DAY_S)
    own = Client(secured.url, joiner.post("/v1/agents/a/join").expect(201)["token"])
    age(database, joiner)
    wait_for(lambda: joiner.get("/version").status == 401)
    joiner.post("/v1/agents/b/join").expect(401)
    Host(own, "a").join()


def test_others_are_looked_up_again_only_if_a_token_may_have_ended_unnamed(secured, database):
    """A token whose hash has been changed works for as long as it is not looked up."""
    marked, revoked, expired, hidden = (
        client_for(secured, "read-only", ttl_seconds=DAY_S) for _ in range(4))
    database.execute("""INSERT INTO tokens (name, hash, role, revoked_at)
                        SELECT 'old-' || n, encode(sha256(n::text::bytea), 'hex'),
                               'read-only', now()
                        FROM generate_series(1, 1000) AS n""")

    def await_end(client, end):
        client.get("/version").expect()
        end()
        wait_for(lambda: client.get("/version").status == 401)

    def revoke(client, when):
        await_end(client, lambda: database.execute(
            f"UPDATE tokens SET revoked_at = {when} WHERE name = '{client.token_name}'"))

    revoke(client_for(secured, "read-only"), "now()")
    marked.get("/version").expect()
    with database.connect() as transaction:
        transaction.execute("ALTER TABLE tokens DISABLE TRIGGER refuse_change")
        transaction.execute("UPDATE tokens SET hash = reverse(hash) WHERE name = %s",
                            [marked.token_name])
        transaction.execute("ALTER TABLE tokens ENABLE TRIGGER refuse_change")
    revoke(revoked, "now()")
    await_end(expired, lambda: age(database, expired))
    marked.get("/version").expect()

    revoke(hidden, "now() - interval '1 day'")
    marked.get("/version").expect(401)


def test_revoking_thousands_at_once_ends_the_streams_of_them_all(secured, database):
    """These have the lowest hashes, so they fill the list of the tokens that ended last."""
    database.execute("""INSERT INTO tokens (name, hash, role)
                        SELECT 'many-' || n, lpad(n::text, 64, '0'), 'read-only'
                        FROM generate_series(1, 2000) AS n""")
    with client_for(secured, "read-only").stream("/v1/events", kind="token_created") as events:
        assert secured.post("/v1/tokens/revoke-all").expect()["revoked"] == 2001
        # Each new token is an event, so that a stream which goes on keeps no look waiting.
        wait_for(lambda: client_for(secured, "client") and not next(events, None))


def test_metric_counts_the_tokens_that_should_be_replaced(secured, database):
    def expiring():
        return parse_metrics(secured.get("/metrics").text)["tenure_tokens_expiring"]

    for life_days, left_days in (365, 15), (8, 3), (0.5, 0.1), (8, 0):
        age(database, client_for(secured, "client", ttl_seconds=life_days * DAY_S),
            left_days * DAY_S)
    due = [client_for(secured, "client", ttl_seconds=days * DAY_S) for days in (365, 8)]
    age(database, due[0], 13 * DAY_S)
    age(database, due[1], DAY_S)
    wait_for(lambda: expiring() == 2)
    for client in due:
        secured.delete(f"/v1/tokens/{client.token_name}").expect(204)
    wait_for(lambda: expiring() == 0)


def test_command_line_makes_such_tokens_and_names_what_is_wrong(secured, database):
    def token(*arguments):
        return run("tenure", "token", *arguments, "--database", database.conninfo)

    made = json.loads(token("create", "--role=join", "--ttl=30d", "--ephemeral", "--json").stdout)
    assert made["ephemeral"] and made["expires_at"] > made["created_at"]
    assert "EXPIRES" in token("list").stdout
    assert "only a join token" in token("create", "--role=admin", "--ephemeral").stderr
    for words in ["--role=host"], ["--role=admin", "--agent=a"], ["--role=host", "--agent=a b"]:
        assert "--agent" in token("create", *words).stderr
    assert "from 1 s to ten years" in token("create", "--role=admin", "--ttl=0s").stderr
    secured.post("/v1/tokens", {"role": "join", "ttl_seconds": 0}).expect(400, "invalid_field")


def test_python_makes_and_revokes_such_a_token(secured):
    admin = tenure.Client(secured.url, token=secured.token)
    made = tenure.create_token("join", ttl_seconds=DAY_S, ephemeral=True, client=admin)
    assert made.expires_at and made.token not in repr(made)
    joiner = Client(secured.url, made.token)
    joiner.post("/v1/agents/a/join").expect(201)
    assert secured.host("a")["ephemeral"]
    tenure.revoke_token(made.name, client=admin)
    wait_for(lambda: joiner.get("/version").status == 401)
