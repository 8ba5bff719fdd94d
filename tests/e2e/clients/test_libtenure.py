"""libtenure, worked through tests/libtenure/probe.c against a controller and scripted servers."""

import contextlib
import http.server
import json
import re
import ssl
import subprocess
import threading
from pathlib import Path
from typing import Any

import pytest

from harness import BUILD, free_port, holds_for, run, wait_for

PROGRAMS = BUILD / "tests" / "libtenure"
GRANT = {"term": 7, "lease_gen": 7, "interval_ms": 200, "ttl_ms": 600_000}


def response(status, body, content_type="application/json"):
    body = body if isinstance(body, str) else json.dumps(body)
    return (f"HTTP/1.1 {status} X\r\nContent-Type: {content_type}\r\n"
            f"Content-Length: {len(body.encode())}\r\n\r\n{body}")


NOT_ANSWERS = {
    "a 500": response(500, {"code": "released", "error": "oops"}),
    "a proxy's error page": response(502, "<html>Bad gateway</html>", "text/html"),
    "a portal's page": response(200, "<html>Sign in</html>", "text/html"),
    "a 409 in another form": response(409, {"message": "released"}),
    "a redirect": response(302, ""),
    "an empty 200": response(200, ""),
    "half a body": response(200, GRANT)[:-9],
    "half the headers": "HTTP/1.1 200 OK\r\nContent-Le",
    "half a body of no stated length": 'HTTP/1.1 200 OK\r\n\r\n{"term": 7, "lease_',
}


class Scripted(http.server.BaseHTTPRequestHandler):
    """Sends whatever server.answer(handler) gives, and hangs up if server.hang_up says so."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers, self.body))
        with contextlib.suppress(OSError):
            text = self.server.answer(self)
            self.wfile.write(text.encode())
            self.close_connection = self.server.hang_up or not text

    do_POST = do_CONNECT = do_GET


@pytest.fixture
def serve(cleanup):
    def start(answer, hang_up=False, tls=None, address=("127.0.0.1", 0)):
        server = http.server.ThreadingHTTPServer(address, Scripted)
        server.answer = answer if callable(answer) else lambda _: answer
        server.hang_up, server.requests = hang_up, []
        server.url = f"http://{address[0]}:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        cleanup.callback(server.server_close)
        cleanup.callback(server.shutdown)
        return server
    return start


class Probe:
    def __init__(self, process):
        self.process = process
        self.taken = 0

    def order(self, **order):
        self.process.child.stdin.write(json.dumps(order).encode())
        self.process.child.stdin.flush()

    def events(self, name=None):
        lines = [json.loads(line) for line in self.process.log().split("\n")[:-1]]
        return [line for line in lines if name in (None, line["event"])]

    def next(self, name):
        """The first such event after the one that this returned last."""
        def find():
            return [(place, event) for place, event in enumerate(self.events())
                    if place >= self.taken and event["event"] == name]
        place, event = wait_for(find, f"the event {name}")[0]
        self.taken = place + 1
        return event

    def call(self, path="/x", **order):
        self.order(path=path, **order)
        return self.next("reply")

    def look(self):
        self.order(look=True)
        return self.next("look")

    def finish(self):
        self.process.child.stdin.close()
        assert self.process.wait() == 0


@pytest.fixture
def probe(processes):
    started = []

    def start(mode, *arguments, env=None):
        process = processes.start(PROGRAMS / "probe", mode, *arguments, env=env,
                                  stdin=subprocess.PIPE)
        started.append(Probe(process))
        return started[-1]

    yield start
    for each in started:
        each.finish()


@pytest.mark.parametrize("library, flag", [("libtenure.so", "-D"), ("libtenure.a", "-g")])
def test_only_public_names_are_exported(library, flag):
    listing = run("/usr/bin/nm", flag, "--defined-only", BUILD / library).stdout
    names = re.findall(r"^\w+ [B-Z] (\w+)", listing, re.M)
    assert "tenure_may_act" in names
    assert [name for name in names if not name.startswith("tenure_")] == []


def test_what_is_not_a_controllers_reply_is_no_answer(serve, probe):
    server = serve("", hang_up=True)
    client = probe("client", server.url)
    for name, text in NOT_ANSWERS.items():
        server.answer = lambda _: text
        reply = client.call()
        assert (reply["status"], reply["code"], reply["json"]) == (0, "", None), name
        assert not reply["unsent"] and server.url in reply["error"], name


def test_answers_carry_their_body_or_their_code(serve, probe):
    server = serve(lambda request: response(200, request.body.decode()))
    client = probe("client", server.url + "/")
    assert client.call(body={"é": 1})["json"] == {"é": 1}
    server.answer = lambda _: response(200, "plain", "text/plain")
    assert client.call(raw=True)["body"] == "plain"
    server.answer = lambda _: response(409, {"code": "lease_held", "error": "taken"})
    reply = client.call()
    assert (reply["status"], reply["code"], reply["error"]) == (409, "lease_held", "taken")
    assert {path for path, _, _ in server.requests} == {"/x"}


def test_a_request_moves_on_only_if_nothing_was_sent(serve, probe):
    mute, good = serve(""), serve(response(200, {}))
    client = probe("client", f"http://127.0.0.1:{free_port()}, {mute.url},{good.url}")
    assert client.call()["status"] == 0
    assert (len(mute.requests), len(good.requests)) == (1, 0)
    assert [client.call()["status"] for _ in range(2)] == [200, 200]
    assert len(mute.requests) == 1
    assert probe("client", f"http://127.0.0.1:{free_port()}").call()["unsent"]


def test_a_tunnel_that_a_proxy_refuses_has_sent_nothing(serve: Any, probe: Any) -> None:
    proxy, good = serve(response(403, "")), serve(response(200, {}))
    env = {"https_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
    tunnelled = "https://controller.test:7420"
    assert probe("client", tunnelled, env=env).call()["unsent"]
    client = probe("client", f"{tunnelled},{good.url}", env=env)
    assert client.call(body={}, at_most_once=True)["status"] == 200
    assert [path for path, _, _ in proxy.requests] == ["controller.test:7420"] * 2
    assert len(good.requests) == 1


def test_a_name_is_looked_up_again_after_a_failure(serve: Any, probe: Any, tmp_path: Path) -> None:
    old = serve(response(200, {"at": "old"}))
    serve(response(200, {"at": "new"}), address=("127.0.0.2", old.server_port))
    address = tmp_path / "address"
    address.symlink_to("127.0.0.1")
    client = probe("client", f"http://moving.test:{old.server_port}", env={
        "LD_PRELOAD": BUILD / "tests/e2e/fake_resolver.so", "MOVING_ADDRESS": address,
        "ASAN_OPTIONS": "verify_asan_link_order=0", "no_proxy": "*"})
    assert client.call()["json"] == {"at": "old"}
    address.unlink()
    address.symlink_to("127.0.0.2")
    old.answer = lambda _: response(502, "")
    assert client.call()["status"] == 0
    assert client.call()["json"] == {"at": "new"}


def test_a_controller_without_its_database_is_left_for_the_next(serve, probe):
    sick = serve(response(503, {"code": "store_unavailable", "error": "down"}))
    client = probe("client", f"{sick.url},{serve(response(200, {})).url}")
    assert [client.call()["status"] for _ in range(2)] == [503, 200]


def test_one_timeout_drops_every_kept_connection(serve, probe, start_proxy):
    together = threading.Barrier(4)

    def answer(request):
        if request.path == "/together":
            together.wait(30)
        return response(200, {})

    server = serve(answer)
    proxy = start_proxy(server.server_port)
    client = probe("client", proxy.url)
    for _ in range(4):
        client.order(path="/together")
    assert [client.next("reply")["status"] for _ in range(4)] == [200] * 4

    proxy.blackhole(new_connections=False)
    assert client.call(timeout_ms=200)["status"] == 0
    assert client.call(timeout_ms=20_000)["status"] == 200


def test_at_most_once_is_not_repeated_when_a_connection_dies(serve, probe):
    server = serve(lambda request: response(200, {}) if request.path == "/x" else "")
    client = probe("client", server.url)
    assert client.call()["status"] == 200
    assert client.call("/exec", body={}, at_most_once=True)["status"] == 0
    assert [path for path, _, _ in server.requests] == ["/x", "/exec"]


def test_a_stream_arrives_as_it_is_sent_and_can_be_cancelled(serve, probe):
    closed = threading.Event()

    def drip(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
        request.rfile.read(1)
        closed.set()
        return ""

    client = probe("client", serve(drip).url)
    client.order(path="/x", stream=True)
    assert client.next("piece")["text"] == "hi"
    client.order(cancel=True)
    assert closed.wait(30) and not client.events("reply")
    assert client.call(stream=True, timeout_ms=300)["status"] == 0


def test_the_token_can_be_replaced_but_cannot_add_a_header(serve, probe):
    server = serve(response(200, {}))
    client = probe("client", server.url)
    client.call()
    for token in ("first\n", "bad\r\nX-Evil: 1", "second"):
        client.order(token=token)
        client.call()
    assert [headers["Authorization"] for _, headers, _ in server.requests] == [
        None, "Bearer first", "Bearer first", "Bearer second"]


def test_loopback_never_goes_through_a_proxy(serve, probe):
    server, proxy = serve(response(200, {})), serve(response(200, {}))
    for host in ("127.0.0.1", "localhost"):
        client = probe("client", f"http://{host}:{server.server_port}",
                       env={"http_proxy": proxy.url, "all_proxy": proxy.url})
        assert client.call()["status"] == 200
    assert (len(server.requests), proxy.requests) == (2, [])


def test_the_certificates_chain_and_name_are_verified(serve, probe, tmp_path):
    def certificate(name):
        path = tmp_path / name
        assert run("/usr/bin/openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                   f"/CN={name}", "-addext", "subjectAltName=DNS:localhost",
                   "-keyout", f"{path}.key", "-out", path).returncode == 0
        return path

    ours, other = certificate("ours"), certificate("other")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(ours, f"{ours}.key")
    server = serve(response(200, {}), tls=tls)
    numbered = server.url.replace("http:", "https:")
    named = numbered.replace("127.0.0.1", "localhost")
    for arguments in ([named], [named, other], [numbered, ours]):
        reply = probe("client", *arguments).call()
        assert reply["unsent"] and "certificate" in reply["error"]
    assert server.requests == []
    assert probe("client", named, ours).call()["status"] == 200


@pytest.mark.parametrize("urls, words", [
    ("", "no controller URL"), ("127.0.0.1:1", "not like"), ("file:///x", "not like"),
    ("http://", "not like"), ("http://user:secret@127.0.0.1:1", "not like"),
    (",".join(["http://127.0.0.1:1"] * 17), "more than 16"),
])
def test_a_bad_url_is_refused_at_once(urls, words):
    done = run(PROGRAMS / "probe", "client", urls)
    assert done.returncode == 2 and words in done.stderr and "secret" not in done.stderr


def test_no_answer_does_not_fence(serve, probe):
    server = serve(response(200, GRANT), hang_up=True)
    leaser = probe("loop", server.url)
    leaser.next("regained")
    texts = [*NOT_ANSWERS.values(), response(200, {"term": 9, "lease_gen": 9})]
    server.answer = lambda _: texts.pop() if texts else response(200, GRANT)
    wait_for(lambda: not texts)
    assert leaser.look()["may_act"] and leaser.next("renewed")["term"] == 7
    assert len(leaser.events("failed")) > len(NOT_ANSWERS) and not leaser.events("fenced")


def test_late_grant_does_not_allow_acting(serve, probe):
    def slow(request):
        threading.Event().wait(0.15)
        return response(200, {**GRANT, "interval_ms": 100, "ttl_ms": 100})

    leaser = probe("thread", serve(slow).url)
    assert not leaser.next("renewed")["may_act"]
    assert not leaser.look()["may_act"] and not leaser.events("regained")


def test_a_stalled_process_wakes_up_fenced(serve, probe):
    grant = response(200, {**GRANT, "ttl_ms": 1000})
    server = serve(grant)
    leaser = probe("loop", server.url)
    leaser.next("regained")
    leaser.process.pause()
    server.answer = lambda _: response(502, "")  # or a renewal could get in before the look
    holds_for(leaser.process.running, 1.1)
    leaser.order(look=True)
    leaser.process.resume()
    assert not leaser.next("look")["may_act"]
    assert wait_for(lambda: leaser.events("fenced"))[-1]["cause"] == "expired"
    server.answer = lambda _: grant
    assert leaser.next("regained")["may_act"]


def test_the_leaser_takes_a_new_token(serve, probe):
    refusal = response(401, {"code": "unauthorized", "error": "no"})
    server = serve(lambda request: response(200, GRANT)
                   if request.headers["Authorization"] == "Bearer new" else refusal)
    leaser = probe("thread", server.url)
    assert leaser.next("failed")["status"] == 401
    leaser.order(token="new")
    assert leaser.next("regained")["may_act"]


@pytest.mark.parametrize("mode", ["loop", "thread"])
def test_holds_the_lease_and_releases_it_on_stop(start_controller, probe, mode):
    controller = start_controller(lease_ttl="30m")
    leaser = probe(mode, controller.url)
    first, later = leaser.next("renewed"), leaser.next("renewed")
    assert later["term"] == first["term"] == controller.host("probe")["term"]
    assert later["generation"] > first["generation"]
    assert (later["interval_ms"], later["ttl_ms"]) == (200, 1_800_000)
    assert 0 <= later["latency_ms"] <= later["now_ms"] - later["sent_ms"]

    leaser.finish()
    stopped = leaser.next("stopped")
    assert stopped["released"] and not stopped["may_act"]
    assert controller.host("probe")["released"]


def test_an_operators_fence_is_told_and_so_is_its_end(start_controller, probe):
    controller = start_controller(lease_ttl="30m")
    leaser = probe("thread", controller.url)
    term = leaser.next("regained")["term"]
    controller.operate("probe", "fence")
    fenced = leaser.next("fenced")
    assert (fenced["cause"], fenced["may_act"]) == ("fenced_by_operator", False)
    controller.operate("probe", "unfence")
    assert leaser.next("regained")["term"] > term


def test_a_silent_connection_is_given_up_inside_one_term(start_controller, start_proxy, probe):
    controller = start_controller(lease_ttl="20s")
    proxy = start_proxy(controller.port)
    leaser = probe("loop", proxy.url)
    term = leaser.next("renewed")["term"]
    proxy.blackhole(new_connections=False)
    assert leaser.next("failed")["status"] == 0
    assert leaser.next("renewed")["term"] == term and not leaser.events("fenced")


def test_the_lease_outlives_one_of_two_controllers(start_controller, probe):
    first, second = (start_controller(lease_ttl="20s") for _ in range(2))
    leaser = probe("thread", f"{first.url},{second.url}")
    term = leaser.next("renewed")["term"]
    first.kill()
    leaser.look()
    assert [leaser.next("renewed")["term"] for _ in range(3)] == [term] * 3
    assert not leaser.events("fenced")


def test_a_predecessors_late_release_costs_one_request(start_controller, probe):
    controller = start_controller(lease_ttl="30m")
    old = controller.post("/v1/agents/probe/lease", {"holder": "this-boot"}).expect()
    leaser = probe("loop", controller.url)
    assert leaser.next("regained")["term"] == old["term"]
    assert controller.post("/v1/agents/probe/lease/release",
                           {"holder": "this-boot", "lease_gen": old["lease_gen"]})["applied"]
    assert leaser.next("fenced")["cause"] == "released"
    assert leaser.next("regained")["term"] > old["term"]
    assert [event["code"] for event in leaser.events("failed") if event["status"]] == ["released"]


def test_the_agent_in_the_manual_runs_and_stops_workloads(steady, processes, tmp_path):
    hook = tmp_path / "hook"
    hook.write_text(f'#!/bin/sh\nf={tmp_path}/$2.$3\n'
                    'case $1 in start) touch $f;; stop) rm -f $f;; check) test -e $f;; esac\n')
    hook.chmod(0o755)
    agent = processes.start(PROGRAMS / "agent", steady.url, "mine", "boot-1", hook)
    wait_for(lambda: steady.get("/v1/fleet")["hosts"]["eligible"])

    kept, dying = (steady.post("/v1/sandboxes", {"id": name}).expect(201) for name in "ab")
    (tmp_path / f"b.{dying['fencing_token']}").unlink()
    steady.wait_status("b", "failed")
    assert (tmp_path / f"a.{kept['fencing_token']}").exists()
    steady.delete("/v1/sandboxes/a").expect(204)
    steady.wait_status("a", "deleted")
    assert list(tmp_path.glob("a.*")) == []
    assert agent.stop() == 0 and steady.host("mine")["released"]
