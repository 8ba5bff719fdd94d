"""One caller's volume is bounded, and keeps off the paths that others need. `make bench
CASES=neighbours` measures what that is worth."""

import contextlib
import json
import random
import socket

from harness import Host, wait_for
from harness.fleet import in_parallel, join

MIB = 1 << 20
LARGE_ENV = {f"V{number}": "x" * 65000 for number in range(15)}
ROOMY = {"cpu_total": 1000, "memory_mb_total": 10 ** 6}


def test_large_sandboxes_are_listed_and_handed_to_their_host_a_few_at_a_time(steady):
    [host] = join(steady, "a", **ROOMY)
    names = [steady.place(id=f"large-{number}", env=LARGE_ENV)["id"] for number in range(8)]
    names.append(steady.place(id="small")["id"])

    page = steady.get("/v1/sandboxes", limit=100)
    assert len(page.body) < 5 * MIB and len(page["items"]) == 5 and page["next"]
    assert [row["id"] for row in steady.items("/v1/sandboxes")] == names
    assert steady.sandbox("large-7")["env"] == LARGE_ENV

    first = host.work(brief=True)["sandboxes"]
    assert [row["id"] for row in first] == [*names[:5], "small"]
    for sandbox in first:
        host.run(sandbox)
    assert [row["id"] for row in host.work(brief=True)["sandboxes"] if "env" in row] == names[5:8]
    assert list(host.listed()) == names


def test_large_requests_wait_or_are_refused_while_small_ones_pass(steady, database):
    join(steady, "a", **ROOMY)
    body = json.dumps({"env": LARGE_ENV}).encode()
    request = b"POST /v1/schedule HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (
        len(body), body)
    with contextlib.ExitStack() as stack:
        callers = [stack.enter_context(socket.create_connection(("127.0.0.1", steady.port), 30))
                   for _ in range(64)]
        for part in request[:-1], request[-1:]:
            for caller in callers:
                caller.sendall(part)
        wait_for(lambda: steady.metric("tenure_overloaded_total"))
        steady.place(id="small")
        wait_for(lambda: database.value("SELECT count(*) > 1 FROM sandboxes"))
        steady.stop()
        statuses = set()
        for caller in callers:
            with contextlib.suppress(ConnectionResetError):  # it was still being read
                statuses.add(caller.recv(12)[9:])
    assert statuses - {b""} == {b"201", b"503"}


def test_page_of_large_hosts_is_bounded_too(steady):
    artifacts = [f"{number:0250}" for number in range(3900)]
    join(steady, *"abcdefg", artifacts=artifacts)
    assert len(steady.get("/v1/agents").body) < 5 * MIB
    assert [host["id"] for host in steady.items("/v1/agents")] == list("abcdefg")


def test_host_that_takes_only_changes_always_has_the_whole_list(steady):
    [host] = join(steady, "a", **ROOMY)
    chance, known, cursor, sent = random.Random(1), {}, None, []

    def summary(sandboxes):
        return {row["id"]: (row["status"], row["fencing_token"], row.get("ttl_seconds"))
                for row in sandboxes}

    live = in_parallel(lambda _: host.run(steady.place()), range(64), threads=1)
    for step in range(40):
        sandbox = chance.choice(live)
        chance.choice([
            lambda: live.append(steady.place()),
            lambda: steady.delete(f"/v1/sandboxes/{sandbox['id']}"),
            lambda: host.report(sandbox, chance.choice(["paused", "deleted"])),
            lambda: steady.patch(f"/v1/sandboxes/{sandbox['id']}/lifecycle",
                                 {"ttl_seconds": 999 + step}),
        ])()
        work = host.work(changes=True, after=cursor, wait="0")
        cursor = work["cursor"]
        if "sandboxes" in work:
            known = {name: row for name, row in known.items()
                     if row[1] % 32 not in work.get("parts", range(32))}
            known |= summary(work["sandboxes"])
            sent.append(len(work["sandboxes"]))
        assert known == summary(host.work()["sandboxes"]) and len(cursor) <= 512
    assert sent[0] >= 63 and max(sent[1:]) < 16

    host.release()
    assert "parts" not in host.join().work(changes=True, after=cursor)


def test_inventories_that_arrive_together_keep_apart(steady):
    hosts = join(steady, *(f"h{number}" for number in range(12)))
    hosts[0].release()

    def report(host):
        return host.inventory({"id": "shared"}, {"id": f"own-{host.id}"})

    for host, verdicts in zip(hosts, in_parallel(report, hosts)):
        assert verdicts == {"shared": "leave", f"own-{host.id}": "leave"}
    in_parallel(lambda host: host.inventory() if host is hosts[1] else report(host), hosts)
    assert {(orphan["agent_id"], orphan["id"]) for orphan in steady.items("/v1/orphans")} \
        == {(host.id, name) for host in hosts[2:] for name in ("shared", f"own-{host.id}")}


def test_audit_delays_no_listing_and_ends_when_its_caller_hangs_up(steady, database):
    join(steady, "a")
    steady.place()
    # From here on this is slow for the audit, so it can stand in for a million events.
    database.execute("""CREATE OR REPLACE FUNCTION add_resources(a jsonb, b jsonb) RETURNS jsonb
                        LANGUAGE sql AS $$ SELECT '{}'::jsonb FROM pg_sleep(
                            CASE current_setting('tenure.lane') WHEN 'reports' THEN 100 END) $$""")

    def auditing():
        return database.value("SELECT count(*) FROM pg_stat_activity"
                              " WHERE wait_event = 'PgSleep' AND datname = current_database()")

    with socket.create_connection(("127.0.0.1", steady.port)) as caller:
        caller.sendall(b"GET /v1/audit HTTP/1.1\r\nHost: localhost\r\n\r\n")
        wait_for(auditing)
        assert steady.items("/v1/agents") and steady.get("/v1/fleet").status == 200
    wait_for(lambda: not auditing())
    assert steady.metric("tenure_store_errors_total", **{"class": "outage"}) == 0


def test_fleet_of_several_slices_is_ranked_as_a_whole(steady, database):
    database.execute("""
        WITH leases AS (INSERT INTO agent_leases (agent_id)
                        SELECT 'idle-' || n FROM generate_series(1000, 5999) AS n
                        RETURNING agent_id)
        INSERT INTO agents (id) SELECT agent_id FROM leases""")
    Host(steady, "ready").join()
    standing, explained, fleet = in_parallel(lambda call: call().expect(), [
        lambda: steady.get("/v1/standing", limit=3), lambda: steady.post("/v1/explain", limit=2),
        lambda: steady.get("/v1/fleet")])
    assert [row["id"] for row in standing["items"]] == ["idle-1000", "idle-1001", "idle-1002"]
    assert standing["matched"] == fleet["hosts"]["total"] == steady.metric("tenure_hosts") == 5001
    assert explained["owner_agent_id"] == "ready"
    assert explained["excluded"]["stale_heartbeat"] == 5000
