"""docs/limits.md is true: what it allows is taken, and one more is refused as it says."""

import base64
import collections
import contextlib
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, Host, wait_for
from harness.sockets import KIB, MIB, Wire, exchange, head

UNITS = {"": 1, "bytes": 1, "levels": 1, "KiB": KIB, "MiB": MIB, "s": 1, "d": 86400}
PAGE = (ROOT / "docs/limits.md").read_text()
ROWS = re.findall(r"^\| ([^|*]+) \| ([\d,]+) ?(\w*) \|([^|]*)\|$", PAGE, re.MULTILINE)
VALUE = {name: int(number.replace(",", "")) * UNITS[unit] for name, number, unit, _ in ROWS}
PAST = {name: past for name, _, _, past in ROWS}


def assert_refused_as_stated(reply, limit):
    status, code = re.search(r"(\d{3}) `(\w+)`", PAST[limit]).groups()
    reply.expect(int(status), code)


# A request within the limit goes on to its route, which may have a refusal of its own.
OK = (200, None)
NO_SANDBOX, NO_HOST = (404, "unknown_sandbox"), (404, "unknown_host")
LEASE_HELD = (409, "lease_held")

# send(controller, n) sends a request that has n of the thing; at_limit is its status and code.
Probe = collections.namedtuple("Probe", "send at_limit", defaults=[OK])


def answer_of(probe, controller, n):
    """The largest requests may miss the database's deadline on a busy machine, so it asks again."""
    for _ in range(5):
        reply = probe.send(controller, n)
        if reply.status != 503:
            break
    return reply


def post(path, make_body, at_limit=OK):
    return Probe(lambda controller, n: controller.post(path, make_body(n)), at_limit)


def get(path, at_limit=OK):
    return Probe(lambda controller, n: controller.get(path.format(n=n, text="x" * n)), at_limit)


def schedule(make_fields):
    return post("/v1/schedule", lambda n: {"dry_run": True, **make_fields(n)})


def heartbeat(make_fields):
    offer = {"cpu_total": 1, "memory_mb_total": 1}
    return post("/v1/agents/h1/heartbeat", lambda n: {**offer, **make_fields(n)})


def entries(count, value):
    return {f"k{number}": value for number in range(count)}


def padded(body):
    return lambda n: json.dumps(body).encode().ljust(n)


def long_header(controller, n):
    """Line endings do not count."""
    bare = head("GET", "/healthz", "Padding: ").replace(b"\r\n", b"")
    return exchange(controller, head("GET", "/healthz", "Padding: " + "x" * (n - len(bare))))


LEASE, INVENTORY = "/v1/agents/h1/lease", "/v1/agents/h1/inventory"
EXEC, FILE = "/v1/sandboxes/none/exec", "/v1/sandboxes/none/fs?path="
DRAIN = "/v1/agents/none/drain"

PROBES = {
    "URL and headers": [Probe(long_header)],
    "JSON body": [post(LEASE, padded({}))],
    "JSON body of an inventory or a command's result": [
        post(INVENTORY, padded({"lease_gen": 1, "sandboxes": []})),
        post("/v1/agents/h1/commands/none/result", padded({"lease_gen": 1}))],
    "JSON nesting": [post(LEASE, lambda n: b'{"a":' * n + b"0" + b"}" * n)],
    "Values in a JSON body": [post(LEASE, lambda n: {"a": [0] * (n - 1)})],
    "Id": [schedule(lambda n: {"id": "x" * n}), get("/v1/agents/{text}", NO_HOST)],
    "Region, template, artifact, holder, label key or value": [
        schedule(lambda n: {"region": "x" * n}), schedule(lambda n: {"template": "x" * n}),
        heartbeat(lambda n: {"artifacts": ["x" * n]}),
        post(LEASE, lambda n: {"holder": "x" * n}, LEASE_HELD),
        schedule(lambda n: {"labels": {"x" * n: ""}}),
        schedule(lambda n: {"labels": {"k": "x" * n}})],
    "Labels": [route(lambda n: {"labels": entries(n, "")}) for route in (schedule, heartbeat)],
    "Custom resources": [
        route(lambda n: {"resources": entries(n, 1)}) for route in (schedule, heartbeat)],
    "Artifacts of a host": [heartbeat(lambda n: {"artifacts": list(entries(n, ""))})],
    "Features of a host": [heartbeat(lambda n: {"features": list(entries(n, ""))})],
    "Features that a request needs": [schedule(lambda n: {"features": list(entries(n, ""))})],
    "Copies in an inventory": [post(INVENTORY, lambda n: {"lease_gen": 99, "sandboxes": [
        {"id": name, "fencing_token": 1, "cpu": 1, "memory_mb": 1} for name in entries(n, "")]})],
    "CPU": [schedule(lambda n: {"cpu": n}), heartbeat(lambda n: {"cpu_total": n})],
    "Memory or disk in MB, or a custom resource": [
        schedule(lambda n: {"disk_mb": n}), heartbeat(lambda n: {"disk_mb_total": n}),
        schedule(lambda n: {"memory_mb": n}), heartbeat(lambda n: {"memory_mb_total": n}),
        schedule(lambda n: {"resources": {"gpu": n}})],
    "Arguments of `command`": [schedule(lambda n: {"command": ["x"] * n})],
    "Variables in `env`": [schedule(lambda n: {"env": entries(n, "")})],
    "Entries in `metadata`": [schedule(lambda n: {"metadata": entries(n, "")})],
    "One argument, variable or metadata value": [
        schedule(lambda n: {"command": "x" * n}), schedule(lambda n: {"env": {"K": "x" * n}}),
        schedule(lambda n: {"metadata": {"k": "x" * n}})],
    "TTL, grace or drain deadline": [
        schedule(lambda n: {"ttl_seconds": n}), schedule(lambda n: {"grace_seconds": n}),
        post(DRAIN, lambda n: {"deadline_seconds": n}, NO_HOST)],
    "Grace of a stop": [schedule(lambda n: {"stop_grace_seconds": n})],
    "Time for which files are kept": [schedule(lambda n: {"keep_files_seconds": n})],
    "Shell line of an exec": [post(EXEC, lambda n: {"cmd": "x" * n}, NO_SANDBOX)],
    "Arguments of an exec": [post(EXEC, lambda n: {"cmd": ["x"] * n}, NO_SANDBOX)],
    "Timeout of an exec": [
        post(EXEC, lambda n: {"cmd": "true", "timeout_seconds": n}, NO_SANDBOX)],
    "Path of a file": [get(FILE + "{text}", NO_SANDBOX)],
    "Name of a drain hold": [post(DRAIN, lambda n: {"hold": "x" * n}, NO_HOST)],
    "An operator's reason": [post(DRAIN, lambda n: {"reason": "x" * n}, NO_HOST)],
    "Detail of a status": [post("/v1/agents/h1/sandboxes/none/status", lambda n: {
        "lease_gen": 1, "status": "failed", "detail": "x" * n})],
    "Items in a page": [get("/v1/sandboxes?limit={n}"), get("/v1/agents?limit={n}")],
    "Wait for work": [get("/v1/agents/h1/work?wait={n}s")],
}

# Reaching these exactly takes minutes or gigabytes. test_http_floods.py shows most of them at work.
CONSTANTS = {
    "File, in or out, [without a stream](streams.md#hosts-without-streams)": "TRANSFER_MAX_BYTES",
    "Request on an exec's WebSocket": "REQUEST_MAX_BYTES",
    "Any later text message there": "CONTROL_MAX_BYTES",
    "Output that is kept of an exec with a record": "RECENT_BYTES",
    "Streams of one host": "STREAMS_MAX",
    "Ended sandboxes whose files it keeps": "KEPT_FILES_MAX",
    "Log that a host keeps for a sandbox": "RING_KEPT_BYTES",
    "Unread bytes of one reply": "HTTP_MAX_STREAM_BACKLOG_BYTES",
    "Requests sent behind that of a stream": "HTTP_MAX_BEHIND_STREAM_BYTES",
    "To send a request, or read a reply": "HTTP_TRANSFER_DEADLINE_MS",
    "Bytes that earn it one more second": "HTTP_SLOWEST_BYTES_PER_SECOND",
    "Idle connection (at least two renewal intervals)": "IDLE_CONNECTION_MS",
    "Connections": "HTTP_MAX_CONNECTIONS",
    "Descriptors kept back from connections": "HTTP_RESERVED_DESCRIPTORS",
    "Client requests under way": "CLIENT_REQUESTS_MAX",
    "Writes waiting in one database queue": "QUEUE_MAX",
    "Listings waiting for the database": "LISTINGS_QUEUE_MAX",
    "Requests and replies in memory": "HTTP_BUFFER_BUDGET_BYTES",
    "Exec output and files being gathered": "GATHERED_MAX_BYTES",
}

EXEC_OUTPUT = "Exec output, each of stdout and stderr"
STREAMED_OUTPUT = "Streamed exec output, each, without a stream"


def test_every_row_is_checked():
    assert len(ROWS) == len(re.findall(r"^\| (?!\*|Limit )", PAGE, re.MULTILINE))
    assert set(VALUE) == {*PROBES, *CONSTANTS, EXEC_OUTPUT, STREAMED_OUTPUT, "Event streams"}


def test_a_request_at_each_limit_is_taken_and_one_past_it_refused(steady):
    steady.post(LEASE).expect()
    for limit, probes in PROBES.items():
        for probe in probes:
            taken = answer_of(probe, steady, VALUE[limit])
            assert (taken.status, taken.json.get("code")) == probe.at_limit, (limit, taken)
            assert_refused_as_stated(probe.send(steady, VALUE[limit] + 1), limit)


def test_the_limits_too_costly_to_reach_are_those_in_the_code():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    for limit, name in CONSTANTS.items():
        [(number, operator, operand)] = re.findall(rf"\b{name} = (\d+)(?: (<<|\*) (\d+))?", source)
        factor = {"": 1, "<<": 2 ** int(operand or 0), "*": int(operand or 1)}[operator]
        assert int(number) * factor == VALUE[limit] * (1000 if name.endswith("_MS") else 1), limit


def test_event_streams_stop_at_the_limit_and_a_closed_one_makes_room(steady):
    request = head("GET", "/v1/events", "Accept: text/event-stream")

    def subscribe():
        wire = stack.enter_context(Wire(steady, request))
        return wire if wire.recv(KIB).startswith(b"HTTP/1.1 200") else None

    with contextlib.ExitStack() as stack:
        streams = [subscribe() for _ in range(VALUE["Event streams"])]
        assert all(streams)
        assert_refused_as_stated(exchange(steady, request), "Event streams")
        streams[0].close()
        wait_for(subscribe)


@pytest.mark.parametrize("route, limit", [("exec", EXEC_OUTPUT), ("exec/stream", STREAMED_OUTPUT)])
def test_hosts_are_told_the_output_limit_and_a_full_result_arrives(steady, route, limit):
    host = Host(steady, "h1").join()
    host.run(steady.place(id="s1"))
    # JSON writes each of these bytes as six.
    output = base64.b64encode(b"\x01" * MIB).decode()
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(steady.post, f"/v1/sandboxes/s1/{route}", {"cmd": "true"})
        command = "commands/" + wait_for(lambda: host.work()["commands"])[0]["id"]
        claim = host.post(f"{command}/claim", lease_gen=host.lease_gen, attempt="1").expect()
        host.post(f"{command}/result", lease_gen=host.lease_gen, exit_code=0, stdout=output,
                  stderr=output).expect()
        answer = asked.result().body
    assert claim["max_output_bytes"] == VALUE[limit]
    assert answer.count(b"\\u0001") == 2 * MIB and b'"exit_code":0' in answer
