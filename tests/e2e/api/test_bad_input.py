"""Bad input gets a 4xx that names the cause and changes nothing. Odd but sound input works."""

import json

import pytest
from harness.fleet import in_parallel, join, wait_ticks

TABLES = ["agents", "agent_leases", "sandboxes", "drain_holds", "templates", "orphans", "events"]

NOT_TEXT = [7, True, [], {}]
NOT_AN_AMOUNT = ["1", True, [], {}, -1, 1e30, 2**63 - 1]
NOT_A_FLAG = ["yes", 1, []]
NOT_A_GENERATION = ["1", -1, 1.5, 1e30, True]
NOT_AN_ID = NOT_TEXT + ["", "-a", ".", "a b", "a/b", "é", "a\n", "x" * 129]
NOT_A_MAP_OF_TEXT = ["a=b", [], {"a": 1}, {"a": {"b": "c"}}]
NOT_RESOURCES = [2, [], {"gpu": "2"}, {"gpu": -1}, {"gpu": 1e30}]

REQUEST_FIELDS = {
    "id": NOT_AN_ID, "template": NOT_TEXT, "cpu": NOT_AN_AMOUNT + [0, 0.0001],
    "memory_mb": NOT_AN_AMOUNT + [0, 1.5], "resources": NOT_RESOURCES, "region": NOT_TEXT,
    "labels": NOT_A_MAP_OF_TEXT, "stream_memory": NOT_A_FLAG, "command": [7, {}, [], ["ls", 1]],
    "env": NOT_A_MAP_OF_TEXT + [{"A=B": "c"}, {"": "c"}], "ttl_seconds": NOT_AN_AMOUNT,
    "persistent": NOT_A_FLAG, "on_host_loss": NOT_TEXT + ["restart"],
    "grace_seconds": NOT_AN_AMOUNT, "metadata": NOT_A_MAP_OF_TEXT, "dry_run": NOT_A_FLAG,
    "memory": [512],
}
OFFER_FIELDS = {
    "cpu_total": NOT_AN_AMOUNT + [None], "memory_mb_total": NOT_AN_AMOUNT + [None, 1.5],
    **dict.fromkeys(["cpu_used", "memory_mb_used", "cpu_managed", "memory_mb_managed",
                     "net_slots_total", "net_slots_used", "net_slots_managed",
                     "renew_latency_ms"], NOT_AN_AMOUNT),
    "region": NOT_TEXT, "stream_memory": NOT_A_FLAG, "can_freeze": NOT_A_FLAG, "holder": NOT_TEXT,
    "artifacts": ["base", {}, [1], [None]], "labels": NOT_A_MAP_OF_TEXT, "resources": NOT_RESOURCES,
}

# A route, a sound body for it, and the values that each field must refuse.
ROUTES = [
    ("POST", "/v1/schedule", {}, REQUEST_FIELDS),
    ("POST", "/v1/sandboxes", {}, {"cpu": NOT_AN_AMOUNT, "memory": [512]}),
    ("POST", "/v1/agents/new/heartbeat", {"cpu_total": 1, "memory_mb_total": 1}, OFFER_FIELDS),
    ("POST", "/v1/agents/new/lease", {}, {"lease_gen": NOT_A_GENERATION, "holder": NOT_TEXT}),
    ("POST", "/v1/agents/a/lease/release", {}, {"lease_gen": NOT_A_GENERATION + [None]}),
    ("POST", "/v1/agents/a/sandboxes/s/status", {"status": "failed", "lease_gen": 1}, {
        "status": NOT_TEXT + [None, "dancing"], "lease_gen": NOT_A_GENERATION + [None],
        "fencing_token": NOT_A_GENERATION, "exit_code": ["0", 1.5, 2**40],
        "detail": NOT_TEXT + ["x" * 5000]}),
    ("POST", "/v1/agents/a/inventory", {"lease_gen": 1, "sandboxes": []}, {
        "lease_gen": NOT_A_GENERATION + [None],
        "sandboxes": [{}, [1], [{}], [{"id": "a b"}], [{"id": "v", "cpu": -1}]]}),
    ("POST", "/v1/agents/a/drain", {}, {
        "hold": NOT_TEXT + [""], "reason": NOT_TEXT, "register": NOT_A_FLAG, "move": NOT_A_FLAG,
        "deadline_seconds": NOT_AN_AMOUNT, "hodl": ["x"]}),
    ("POST", "/v1/brake", {}, {"mode": NOT_TEXT + ["off", None]}),
    ("PUT", "/v1/templates/t", {"cpu": 1, "memory_mb": 1},
     {"cpu": NOT_AN_AMOUNT, "memory_mb": NOT_AN_AMOUNT}),
]

# A body, and a word that the error must hold.
BROKEN_BODIES = [
    (b'{"cpu": 1', "json"), (b"cpu=1", "json"), (b"{} {}", "json"), (b'{"cpu": NaN}', "json"),
    (b"[]", "object"), (b"7", "object"), (b'"text"', "object"),
    (b'{"cpu": 1, "cpu": 2}', "duplicate"), (b'{"env": {"A": "1", "A": "2"}}', "duplicate"),
    (b'{"region": "a\\u0000b"}', "nul"), (b'{"env": {"a\\u0000": "b"}}', "nul"),
    (b'{"region": "a\x00b"}', "json"), (b"{}\x00{", "json"),
    (b'{"region": "\xff\xfe"}', "utf-8"), (b'{"region": "\xe2\x82"}', "utf-8"),
    (b'{"region": "\\ud800"}', "unicode"),
    (b'{"cpu": 99999999999999999999}', "too large"), (b'{"cpu": 1e999}', "too large"),
    (b'{"x": ' + b"[" * 2000 + b"]" * 2000 + b"}", ""), (b"[" * 100_000, ""),
]


@pytest.fixture
def untouched(steady, database):
    """A controller with a host and a sandbox, whose tables the test must leave as they were."""
    def contents():
        return {table: database.column(f"SELECT t::text FROM {table} t ORDER BY 1")
                for table in TABLES}

    join(steady, "a")[0].run(steady.place(id="s"))
    wait_ticks(database)
    steady.events()  # which gives each its id
    before = contents()
    yield steady
    assert contents() == before


def names(reply, word):
    return reply.status == 400 and word in reply["error"].lower()


def test_bad_field_is_refused_by_name(untouched):
    wrong = []
    for method, path, sound, fields in ROUTES:
        for field, values in fields.items():
            for value in values:
                reply = untouched.request(method, path, {**sound, field: value})
                if not names(reply, field) or reply["code"] != "invalid_field":
                    wrong.append((path, field, str(value)[:30], reply))
    assert not wrong, "\n".join(map(str, wrong))


def test_broken_json_is_refused_with_its_cause(untouched):
    paths = ["/v1/schedule", "/v1/agents/new/heartbeat", "/v1/agents/a/drain"]
    wrong = [(path, body[:40], reply) for path in paths for body, word in BROKEN_BODIES
             if not names(reply := untouched.post(path, body), word)]
    assert not wrong, "\n".join(map(str, wrong))


def test_bad_id_in_a_path_is_refused(untouched):
    for bad in ("-a", "a%20b", "a%2Fb", "a%00b", "%ff", "a%0Ab", "x" * 129):
        for reply in (untouched.post(f"/v1/agents/{bad}/lease"),
                      untouched.post(f"/v1/agents/{bad}/drain", {"register": True}),
                      untouched.put(f"/v1/templates/{bad}", {"cpu": 1, "memory_mb": 1}),
                      untouched.delete(f"/v1/sandboxes/{bad}")):
            assert reply.status == 400 and reply["error"], (bad, reply)


def test_bad_query_is_refused_by_name(untouched):
    wrong = [(path, query, reply) for path, query in [
        ("/v1/sandboxes", "limit=0"), ("/v1/sandboxes", "limit=1001"), ("/v1/sandboxes", "limit=x"),
        ("/v1/sandboxes", "status=dancing"), ("/v1/sandboxes", "ended=maybe"),
        ("/v1/sandboxes", "statsu=running"), ("/v1/agents", "stale=maybe"),
        ("/v1/agents", "labels=novalue"), ("/v1/agents", "region=%ff"), ("/v1/events", "after=x"),
        ("/v1/events", "after=99999999999999999999"), ("/v1/agents/a/work", "wait=soon"),
        ("/v1/agents/a/work", "wait=-1s"),
    ] if not names(reply := untouched.get(f"{path}?{query}"), query.partition("=")[0])]
    assert not wrong, "\n".join(map(str, wrong))


def test_body_over_the_limit_is_refused(untouched):
    assert untouched.schedule(metadata={"a": "x" * 2**20}).status == 413


def test_request_that_a_web_page_could_forge_is_refused(untouched):
    for headers in ({"Origin": "http://evil.example"}, {"Host": "evil.example"}):
        assert untouched.post("/v1/schedule", headers=headers).expect(403)["error"]


def test_error_about_a_long_multibyte_name_is_still_valid_json(untouched):
    for padding in range(4):
        assert untouched.schedule(**{"x" * padding + "🙂" * 500: 1}).expect(400)["error"]


def test_odd_but_sound_input_is_ordinary(steady):
    [host] = join(steady, "x" * 128, cpu_total=64.0, memory_mb_total=1e5)
    for path, body in [
        ("/v1/schedule", b'\xef\xbb\xbf{"memory_mb": 2}'),
        ("/v1/schedule", b'{"memory_mb": 2.0}'),
        ("/v1/schedule", b'{"memory_mb": 0.2e1, "region": null, "id": null}'),
        ("/v1/schedule", b'\r\n {"memory_mb": 2}\r\n'),
        ("/v1/schedule/", b'{"memory_mb": 2}'),
    ]:
        sandbox = steady.post(path, body).expect(201)
        assert sandbox["memory_mb"] == 2
    assert host.report(sandbox, "running", lease_gen=float(sandbox["lease_gen"]))["applied"]


def test_bad_and_extreme_requests_never_fail_their_neighbours(steady):
    join(steady, "a", cpu_total=1000, memory_mb_total=10**6)
    offer = {"cpu_total": 1, "memory_mb_total": 1}
    extremes = [10**power for power in (3, 6, 9, 12, 15, 18)] + [2**31 - 1, 2**31, 2**53]
    suspects = [("/v1/schedule", body) for body, _ in BROKEN_BODIES]
    for number in extremes:
        suspects += [("/v1/schedule", {field: number, "memory_mb": 1})
                     for field in ("ttl_seconds", "grace_seconds")]
        suspects += [(f"/v1/agents/{field}/heartbeat", {**offer, field: number})
                     for field, bad in OFFER_FIELDS.items() if -1 in bad]
        suspects += [("/v1/agents/b/lease", {"lease_gen": number})]

    def send_pair(suspect):
        reply = steady.post(*suspect)
        assert reply.status < 500, (json.dumps(suspect, default=str)[:200], reply)
        steady.post("/v1/agents/c/heartbeat", offer).expect()
        steady.place(cpu=0.001, memory_mb=2)

    in_parallel(send_pair, suspects)
    steady.items("/v1/agents")
    steady.items("/v1/sandboxes")
